"""Padding, regions only, AES-256, large keyframes and batches."""

import shutil

import av
import pytest

import pixveil
from footage import boxes_in, read_frames, same_frames
from pixveil.batch.recipe import Recipe
from pixveil.batch.run import BatchRun
from pixveil.detect import DetectSettings
from pixveil.errors import UsageError
from pixveil.format.header import Mode
from pixveil.jobs.options import Options
from pixveil.storage.stream import seal
from pixveil.storage.stream.pictures import open_piece
from pixveil.storage.stream.settings import parse_bitrate
from streams import SOUND, X264, copy, decoded, packets, protect, write_source


def record_sizes(path):
    with open_piece(path) as piece:
        return [len(picture.envelope.record) for picture in piece.pictures()]


def test_padding_makes_every_record_the_same_size(h264, key, tmp_path):
    summary = protect(h264.source, tmp_path / "padded.mp4", key, pad_to="200k")
    assert len(set(record_sizes(h264.path))) > 20
    (size,) = set(record_sizes(summary.target))
    assert 0 < size - 200_000 / 8 / 10 < 100 and not summary.warnings
    target = pixveil.reveal(summary.target, tmp_path / "a.mp4", key.path).target
    assert packets(target) == packets(h264.source)
    assert packets(target, "audio") == packets(h264.source, "audio")


def test_too_little_padding_warns_and_loses_nothing(h264, key, tmp_path):
    summary = protect(h264.source, tmp_path / "padded.mp4", key, pad_to="8k")
    assert ["--pad-to" in warning for warning in summary.warnings] == [True]
    target = pixveil.reveal(summary.target, tmp_path / "a.mp4", key.path).target
    assert packets(target) == packets(h264.source)
    with pixveil.Reader(summary.target, key.path) as reader:
        assert [frame.regions[0].track for frame in reader] == [1] * 50
    cut = copy(summary.target, tmp_path / "cut.mp4", "-frames:v", 15)
    assert "cut off" in pixveil.verify(cut, key.path).warnings[0]


@pytest.mark.parametrize("text", ["", "fast", "-1M", "1e6", "2G", "100", "nan"])
def test_a_bitrate_that_makes_no_sense_is_refused(text):
    with pytest.raises(UsageError):
        parse_bitrate(text)


def test_a_large_keyframe_is_spread_over_its_group(h264, key, tmp_path, monkeypatch):
    monkeypatch.setattr(seal, "_CATCH_UP_BYTES", 800)
    path = protect(h264.source, tmp_path / "spread.mp4", key).target
    assert max(record_sizes(path)[::10]) < 900 < min(record_sizes(h264.path)[::10])
    assert packets(pixveil.reveal(path, tmp_path / "a.mp4", key.path).target) == packets(
        h264.source
    )


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_regions_only_brings_people_back_and_always_says_what_it_is(codec, key, tmp_path):
    source = write_source(tmp_path / "source.mp4", X264, frames=30, sound=SOUND)
    made = protect(source, tmp_path / "a.mp4", key, frames=30, keep="regions", codec=codec)
    cut = pixveil.trim(made.target, tmp_path / "cut.ts", start=2)
    back = pixveil.reveal(cut.target, tmp_path / "b.mkv", key.path)
    one = pixveil.reveal(cut.target, tmp_path / "c.mkv", key.path, tracks=[1])
    checks = [pixveil.verify(cut.target, key.path), pixveil.verify(cut.target, keyless=True)]
    for summary in (made, cut, back, one, *checks):
        assert any("not the original" in warning for warning in summary.warnings)
    assert "not the original" in pixveil.inspect(cut.target)["keeps"]
    for number, (frame, original) in enumerate(
        zip(decoded(back.target), decoded(source)[20:], strict=True), 21
    ):
        left, top, width, height = boxes_in(number)[0]
        error = frame.astype(int) - original
        assert abs(error[top : top + height, left : left + width]).mean() < 6
        assert abs(error).mean() < 8
    with av.open(str(back.target)) as container:
        assert len(container.streams.audio) == 1


def test_aes_256_works_wherever_no_format_is_preserved(small, key, tmp_path):
    options = {"cipher": "aes-256", "boxes": small.clip_boxes}
    for mode, name in (("stream", "a.ts"), ("sealed", "b.mp4"), ("frames", "c.mkv")):
        made = pixveil.protect(small.clip, tmp_path / name, key.public, mode=mode, **options)
        back = pixveil.reveal(made.target, tmp_path / f"{mode}.mkv", key.path)
        assert (back.cipher, back.backend) == ("aes-256", "openssl")
        assert same_frames(read_frames(back.target), read_frames(small.clip))
    with pytest.raises(UsageError):
        pixveil.protect(small.clip, tmp_path / "d.mkv", key.public, **options)


def test_a_batch_passes_over_streams_and_finished_work(h264, small, key, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(small.clip, tmp_path / "in/door.mp4")
    shutil.copy(h264.path, tmp_path / "in/done.mp4")
    recipe = Recipe.of(Options(Mode.STREAM), DetectSettings(boxes=small.clip_boxes), key.public)
    for expected in ("protected", "skipped"):
        batch = BatchRun([tmp_path / "in"], tmp_path / "out", recipe)
        batch.run(jobs=1)
        assert [item.status for item in batch.items] == ["ignored", expected]
    back = pixveil.reveal(tmp_path / "out/door.mp4", tmp_path / "back.mp4", key.path)
    assert packets(back.target) == packets(small.clip)
