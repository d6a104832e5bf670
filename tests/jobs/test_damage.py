"""A damaged source is never taken for a short one, and salvage gets all that is left."""

import os
import struct

import av
import numpy as np
import pytest
from PIL import Image

import pixveil
from footage import ffmpeg, read_frames, scene, write_clip
from format.surgery import flipped
from pixveil.format.sealed import ORIGINAL_SLICE
from support import run_cli


def packet_spans(path):
    with av.open(path) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize("target", ["p.mkv", "p.mp4"])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".flv"])
def test_a_cut_source_is_reported(suffix, target, small, key, tmp_path):
    source = tmp_path / f"cut{suffix}"
    ffmpeg("-i", small.clip, "-bf", 0, "-movflags", "faststart", source)
    source.write_bytes(source.read_bytes()[: packet_spans(source)[15][0]])
    summary = pixveil.protect(source, tmp_path / target, key.public, boxes=small.picture_boxes)
    assert (summary.frames, len(summary.warnings)) == (15, 1)


@pytest.mark.parametrize("target", ["p.mkv", "p.mp4"])
def test_decoding_goes_on_past_a_damaged_packet(target, small, key, tmp_path):
    source = write_clip(tmp_path / "damaged.mp4", frames=40)
    data = bytearray(source.read_bytes())
    start, size = packet_spans(source)[8]
    data[start : start + size] = b"\xff" * size
    source.write_bytes(data)
    summary = pixveil.protect(source, tmp_path / target, key.public, boxes=small.picture_boxes)
    assert summary.frames >= 37 and len(summary.warnings) == 1
    assert pixveil.inspect(summary.target, key.path)["seconds"] == 4


@pytest.mark.parametrize(
    ("mode", "frame"), [("regions", 12), ("frames", 12), ("sealed", 12), ("sealed", 13)]
)
def test_damage_that_the_decoder_conceals_is_reported(mode, frame, small, key, tmp_path):
    """Frame 12 is a keyframe."""
    source = tmp_path / "concealed.avi"
    ffmpeg("-i", small.clip, "-c:v", "mpeg4", "-q:v", 2, "-g", 12, "-bf", 0, source)
    data = bytearray(source.read_bytes())
    start, size = packet_spans(source)[frame]
    data[start + size // 2 : start + size] = bytes(size - size // 2)
    source.write_bytes(data)
    target = tmp_path / ("p.mp4" if mode == "sealed" else "p.mkv")
    summary = pixveil.protect(source, target, key.public, mode=mode, boxes=small.clip_boxes)
    assert (summary.frames, len(summary.warnings)) == (25, 1)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_corrupt_exif_shows_no_python_warning(suffix, key, tmp_path):
    tags = Image.Exif()
    tags.update({0x10F: "Maker", 0x8769: {0x9003: "2020:01:02 03:04:05"}})
    Image.fromarray(scene()).save(source := tmp_path / f"a{suffix}", exif=tags.tobytes())
    order = "<" if suffix == ".tif" else ">"
    whole, overlong = (struct.pack(f"{order}HHI", 0x9003, 2, size) for size in (20, 1 << 20))
    assert whole in source.read_bytes()
    source.write_bytes(source.read_bytes().replace(whole, overlong))
    options = "-r", key.public, "--mode", "frames", "--keep-metadata", "make"
    result = run_cli("protect", source, "-o", tmp_path / "p.png", *options)
    assert result.returncode == 0 and "Warning" not in result.stderr


def salvaged_frames(path, key):
    summary = pixveil.reveal(path, path.with_name("back.mkv"), key.path, salvage=True)
    with av.open(summary.target) as video:
        frames = {f.pts // 100: f.to_ndarray(format="bgr24") for f in video.decode(video=0)}
    return summary, frames


@pytest.mark.parametrize("mode", ["regions", "frames"])
@pytest.mark.parametrize("fault", ["pixels", "first sector", "hole", "cut", "last byte"])
def test_salvage_returns_the_intact_frames_at_their_times(fault, mode, key, small, tmp_path):
    source, path = write_clip(tmp_path / "clip.mp4", frames=50), tmp_path / "p.mkv"
    pixveil.protect(source, path, key.public, mode=mode, boxes=small.clip_boxes)
    data, spans = path.read_bytes(), packet_spans(path)
    at = spans[23][0] + spans[23][1] // 2
    damaged, may_lose = {
        "pixels": (flipped(data, at), range(23, 30 if mode == "regions" else 24)),
        "first sector": (bytes(4096) + data[4096:], range(10)),
        "hole": (data[:at] + bytes(40_000) + data[at + 40_000 :], range(23, 30)),
        "cut": (data[:at], range(23, 50)),
        "last byte": (data[:-1], ()),
    }[fault]
    path.write_bytes(damaged)
    summary, frames = salvaged_frames(path, key)
    missing = set(range(50)) - set(frames)
    assert summary.damage and missing <= set(may_lose)
    assert missing == {n for gap in summary.gaps for n in range(gap.start, gap.stop or 50)}
    originals = read_frames(source)
    assert all(np.array_equal(frame, originals[n]) for n, frame in frames.items())


def test_salvaging_a_whole_file_reports_nothing(small, key, tmp_path):
    pixveil.protect(small.clip, tmp_path / "p.mkv", key.public, boxes=small.clip_boxes)
    summary, frames = salvaged_frames(tmp_path / "p.mkv", key)
    assert (summary.damage, summary.gaps, len(frames)) == (None, [], 25)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".mp4"])
@pytest.mark.parametrize("fault", ["public", "header", "slice", "cut"])
def test_salvage_of_a_sealed_file(fault, suffix, small, key, tmp_path):
    source, path = tmp_path / "long.png", tmp_path / f"p{suffix}"
    source.write_bytes(original := small.picture.read_bytes() + os.urandom(3 * ORIGINAL_SLICE))
    pixveil.protect(source, path, key.public, mode="sealed", boxes=small.picture_boxes)
    data, second = path.read_bytes(), (ORIGINAL_SLICE, 2 * ORIGINAL_SLICE)
    damaged, gaps = {
        "public": (bytes(300) + data[300:], []),
        "header": (flipped(data, data.index(b"pxvH") + 99), []),
        "slice": (flipped(data, len(data) // 2), [second]),
        "cut": (data[: len(data) // 2], [(ORIGINAL_SLICE, None)]),
    }[fault]
    path.write_bytes(damaged)
    summary = pixveil.reveal(path, tmp_path / "back.png", key.path, salvage=True)
    assert summary.damage and [(gap.start, gap.stop) for gap in summary.gaps] == gaps
    expected = bytearray(original)
    for start, stop in gaps:
        expected[start:stop] = bytes(stop - start if stop else 0)
    assert summary.target.read_bytes() == expected


def test_salvage_with_nothing_intact_or_the_wrong_key_writes_nothing(
    small, key, other_key, tmp_path
):
    path = pixveil.protect(small.picture, tmp_path / "p.png", key.public, mode="frames").target
    path.write_bytes(flipped(path.read_bytes(), 5000))
    for identity, error in ((key, pixveil.DamagedFile), (other_key, pixveil.WrongKey)):
        with pytest.raises(error):
            pixveil.reveal(path, tmp_path / "back.png", identity.path, salvage=True)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("target", ["p.mkv", "p.mp4"])
def test_boxes_still_fit_after_a_lost_frame(target, small, key, tmp_path):
    source, boxes = tmp_path / "damaged.avi", tmp_path / "boxes.txt"
    ffmpeg("-i", small.clip, "-c:v", "mjpeg", source)
    data = bytearray(source.read_bytes())
    start, size = packet_spans(source)[3]
    data[start : start + size] = bytes(size)
    source.write_bytes(data)
    boxes.write_text("21,7,1,1,50,50\n")
    pixveil.protect(source, tmp_path / target, key.public, boxes=boxes)
    (track,) = pixveil.inspect(tmp_path / target, key.path)["tracks"]
    assert track["start"] == 2
