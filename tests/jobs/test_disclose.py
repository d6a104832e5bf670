"""`reveal --track`: the chosen people show exactly, and nobody else at all."""

import json
import runpy
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import pixveil
from footage import SIZE, boxes_in, ffmpeg, ffprobe, frame_times, read_frames, write_boxes
from pixveil.errors import DamagedFile, OutputError, UsageError
from pixveil.format.record_body import FrameEntry
from pixveil.format.sealed import SealedRecordWriter
from pixveil.frame import NO_TRACK
from support import run_cli, shared

GREY = 127
KINDS = [".mkv", ".mp4", ".png", ".jpg"]


def protect(small, key, folder, suffix, source=None):
    video = suffix in (".mkv", ".mp4")
    source = source or (small.clip if video else small.picture)
    boxes = small.clip_boxes if video else small.picture_boxes
    pixveil.protect(source, folder / f"protected{suffix}", key.public, boxes=boxes)
    return folder / f"protected{suffix}"


def covered(source, hidden):
    """The frames of `source`, with the tracks in `hidden` painted over."""
    frames = np.array(read_frames(source))
    for number, frame in enumerate(frames, 1):
        for track in hidden:
            left, top, width, height = boxes_in(number)[track - 1]
            frame[top : top + height + 1, left : left + width + 1] = GREY  # as --boxes grows it
    return frames


def with_entries(monkeypatch, change):
    """Makes `protect` store other entries, as a recorder or another writer may."""
    made = FrameEntry.of
    monkeypatch.setattr(FrameEntry, "of", lambda *arguments: change(made(*arguments)))


@pytest.mark.parametrize("suffix", KINDS)
@pytest.mark.parametrize(("tracks", "hidden"), [([1], [2]), (2, [1]), ([2, 1], [])])
def test_the_chosen_are_exact_and_the_others_covered(small, key, tmp_path, suffix, tracks, hidden):
    video = suffix in (".mkv", ".mp4")
    target = tmp_path / ("out.mkv" if video else "out.png")
    summary = pixveil.reveal(protect(small, key, tmp_path, suffix), target, key.path, tracks=tracks)
    assert np.array_equal(
        read_frames(target), covered(small.clip if video else small.picture, hidden)
    )
    assert (summary.frames, summary.people) == (25 if video else 1, 2 - len(hidden))
    assert target.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_a_region_with_no_track_stays_covered(small, key, tmp_path, monkeypatch, suffix):
    def untracked(entry):
        return replace(entry, regions=[entry.regions[0], replace(entry.regions[1], track=NO_TRACK)])

    with_entries(monkeypatch, untracked)
    path, target = protect(small, key, tmp_path, suffix), tmp_path / "out.mkv"
    with pytest.raises(UsageError):
        pixveil.reveal(path, target, key.path, tracks=[1, NO_TRACK])
    pixveil.reveal(path, target, key.path, tracks=[1])
    assert np.array_equal(read_frames(target), covered(small.clip, [2]))


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
@pytest.mark.parametrize("output", ["out.mkv", "out.mp4"])
def test_the_output_holds_nothing_but_pixels(small, key, tmp_path, suffix, output):
    source, target = tmp_path / "private-name.mp4", tmp_path / output
    sound = "-f", "lavfi", "-i", "sine=duration=2.5"
    ffmpeg("-i", small.clip, *sound, "-c:v", "copy", "-metadata", "title=private-title", source)
    pixveil.reveal(protect(small, key, tmp_path, suffix, source), target, key.path, tracks=[1])
    probe, data = ffprobe(target), target.read_bytes()
    assert [stream["codec_type"] for stream in probe["streams"]] == ["video"]
    assert frame_times(probe) == [Fraction(n, 10) for n in range(25)]
    assert not any(text in data for text in (b"private-", b"pxvH", b"pxvR", b"pxvl", b"pixveil"))
    error = np.abs(np.array(read_frames(target), int) - covered(small.clip, [2]))
    assert error.mean() < 8


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
@pytest.mark.parametrize(
    ("start", "end", "kept"),
    [(1.2, "0:01.7", slice(12, 17)), ("2.05", None, slice(20, 25)), (None, 0.1, slice(0, 1))],
)
def test_a_range_keeps_the_frames_on_screen_in_it(small, key, tmp_path, suffix, start, end, kept):
    path, target = protect(small, key, tmp_path, suffix), tmp_path / "out.mkv"
    pixveil.reveal(path, target, key.path, tracks=[1], start=start, end=end)
    assert np.array_equal(read_frames(target), covered(small.clip, [2])[kept])
    assert ffprobe(target)["frames"][0]["pts"] == 0


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_a_bad_request_writes_and_logs_nothing(small, key, tmp_path, log, suffix):
    path = protect(small, key, tmp_path, suffix)
    for name, options in [
        ("out.mkv", {"tracks": [1, 3]}),
        ("out.mkv", {"tracks": []}),
        ("out.mkv", {"tracks": "12"}),
        ("out.mkv", {"start": 1}),
        ("out.mkv", {"tracks": [1], "start": 2, "end": 1}),
        ("out.mkv", {"tracks": [1], "start": 60}),
        ("out.mkv", {"tracks": [1], "end": "soon"}),
        ("out.mkv", {"tracks": [1], "start": float("nan")}),
        ("out.avi", {"tracks": [1]}),
        ("out.png", {"tracks": [1]}),
    ]:
        with pytest.raises(UsageError):
            pixveil.reveal(path, tmp_path / name, key.path, **options)
    assert list(tmp_path.iterdir()) == [path]
    assert not log.exists()


def test_frames_mode_has_no_tracks(small, key, tmp_path):
    pixveil.protect(small.picture, tmp_path / "noise.png", key.public, mode="frames")
    with pytest.raises(UsageError):
        pixveil.reveal(tmp_path / "noise.png", tmp_path / "out.png", key.path, tracks=[1])


@pytest.mark.parametrize("options", [{}, {"tracks": [1]}, {"salvage": True}])
def test_nothing_is_revealed_without_a_line_in_the_log(small, key, tmp_path, log, options):
    path = protect(small, key, tmp_path, ".mkv")
    log.mkdir()
    with pytest.raises(OutputError):
        pixveil.reveal(path, tmp_path / "out.mkv", key.path, **options)
    assert list(tmp_path.iterdir()) == [path]


def test_the_command_logs_and_lists_the_known_tracks(small, key, tmp_path, log):
    path, target = protect(small, key, tmp_path, ".mkv"), tmp_path / "out.mkv"
    reveal = "reveal", path, "-o", target, "-i", key.path
    unknown = run_cli(*reveal, "--track", 7)
    assert unknown.returncode == 2
    assert "1, 2" in unknown.stderr
    options = "--track", 2, "--track", 1, "--start", "0:01", "--reason", "case 7"
    assert run_cli(*reveal, *options).returncode == 0
    assert np.array_equal(read_frames(target), read_frames(small.clip)[10:])
    line = json.loads(log.read_text())
    assert (line["action"], line["tracks"], line["reason"]) == ("reveal", [1, 2], "case 7")
    assert line["detail"] == {"output": str(target), "start": 1}
    assert run_cli("reveal", path, "-o", key.path, "-i", key.path, "--force").returncode == 2


def test_damage_outside_the_range_is_refused_unless_salvaged(small, key, tmp_path, log):
    path, target = protect(small, key, tmp_path, ".mkv"), tmp_path / "out.mkv"
    data = bytearray(path.read_bytes())
    data[data.rindex(b"pxvR", 0, data.rindex(b"pxvR")) + 100] ^= 1
    path.write_bytes(data)
    with pytest.raises(DamagedFile):
        pixveil.reveal(path, target, key.path, tracks=[1], end=1)
    assert not target.exists()
    log.unlink()
    summary = pixveil.reveal(path, target, key.path, tracks=[1], salvage=True)
    assert [(gap.start, gap.stop) for gap in summary.gaps] == [(23, 24)]
    assert np.array_equal(read_frames(target), np.delete(covered(small.clip, [2]), 23, 0))
    assert len(log.read_text().splitlines()) == 1


def test_a_sealed_file_with_bytes_added_can_be_salvaged(small, key, tmp_path):
    path, target = protect(small, key, tmp_path, ".mp4"), tmp_path / "out.mkv"
    path.write_bytes(path.read_bytes() + b"added")
    with pytest.raises(DamagedFile):
        pixveil.reveal(path, target, key.path, tracks=[1])
    assert pixveil.reveal(path, target, key.path, tracks=[1], salvage=True).damage
    assert np.array_equal(read_frames(target), covered(small.clip, [2]))


@pytest.mark.parametrize(
    ("timed", "dropped", "blank"),
    [(True, {0, 7, 8, 24}, {0, 7, 8, 24}), (False, set(), set()), (False, {7}, set(range(25)))],
)
def test_sealed_frames_with_no_entry_are_wholly_covered(
    small, key, tmp_path, monkeypatch, timed, dropped, blank
):
    add = SealedRecordWriter.add_frame
    monkeypatch.setattr(
        SealedRecordWriter, "add_frame", lambda v, e: e.index in dropped or add(v, e)
    )
    with_entries(monkeypatch, lambda entry: entry if timed else replace(entry, source_pts=None))
    path, target = protect(small, key, tmp_path, ".mp4"), tmp_path / "out.mkv"
    summary = pixveil.reveal(path, target, key.path, tracks=[1])
    expected = covered(small.clip, [2])
    expected[list(blank)] = GREY
    assert np.array_equal(read_frames(target), expected)
    assert frame_times(ffprobe(target)) == [Fraction(n, 10) for n in range(25)]
    assert bool(summary.warnings) == bool(blank)


def test_a_sealed_original_of_another_size_is_wholly_covered(small, key, tmp_path, monkeypatch):
    larger = tmp_path / "larger.mp4"
    ffmpeg("-i", small.clip, "-vf", "scale=192:128", larger)
    monkeypatch.setattr("pixveil.jobs.protect.open_file", lambda _: larger.open("rb"))
    path, target = protect(small, key, tmp_path, ".mp4"), tmp_path / "out.mkv"
    pixveil.reveal(path, target, key.path, tracks=[1])
    assert np.array_equal(read_frames(target), np.full((25, *SIZE[::-1], 3), GREY))


def test_a_sideways_sealed_video_is_covered_upright(small, key, tmp_path):
    stored, source, target = tmp_path / "stored.mp4", tmp_path / "phone.mp4", tmp_path / "out.mkv"
    ffmpeg("-i", small.clip, "-vf", "transpose=1", stored)
    ffmpeg("-i", stored, "-c", "copy", "-metadata:s:v", "rotate=90", source)
    boxes = write_boxes(tmp_path / "boxes.txt", 25)
    pixveil.protect(source, tmp_path / "sealed.mp4", key.public, boxes=boxes)
    pixveil.reveal(tmp_path / "sealed.mp4", target, key.path, tracks=[1], start=1.5)
    assert np.array_equal(read_frames(target), covered(source, [2])[15:])


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_one_person_of_pets(key, tmp_path, suffix):
    """The first 12 seconds, judged by the data set's labels and the shared measure."""
    tool = runpy.run_path(str(shared("tools/hidden.py")))
    source, boxes, target = tmp_path / "pets.avi", tmp_path / "gt.txt", tmp_path / "out.mkv"
    ffmpeg("-i", shared("data/pets09-s2l1/video.avi"), "-frames:v", 120, "-c", "copy", source)
    labels = np.loadtxt(shared("data/pets09-s2l1/gt.txt"), delimiter=",")
    labels = labels[labels[:, 0] <= 120]
    np.savetxt(boxes, labels, "%.10g", ",")
    pixveil.protect(source, tmp_path / f"p{suffix}", key.public, boxes=boxes)
    pixveil.reveal(tmp_path / f"p{suffix}", target, key.path, tracks=[15])

    hidden, others, _ = tool["measure"](str(source), str(target), labels[labels[:, 1] != 15])
    assert hidden == others > 200
    exact = 0
    pairs = zip(tool["frames"](str(source)), tool["frames"](str(target)), strict=True)
    for number, (plain, shown) in enumerate(pairs, 1):
        rows = labels[labels[:, 0] == number]
        own = np.zeros(plain.shape[:2], bool)
        for x, y, w, h in rows[rows[:, 1] == 15, 2:6]:
            tool["crop"](own, x, y, w, h)[:] = True
        for x, y, w, h in rows[rows[:, 1] != 15, 2:6]:
            tool["crop"](own, x - 2, y - 2, w + 4, h + 4)[:] = False  # Regions are whole pixels.
        assert np.array_equal(plain[own], shown[own])
        exact += own.sum()
    assert exact > 100_000
