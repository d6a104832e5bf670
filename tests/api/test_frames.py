"""`Writer` and `Reader`, judged by the caller's own arrays, by OpenCV and by the command."""

import json
import subprocess
import sys
import textwrap
import threading
from fractions import Fraction

import numpy as np
import pytest

import pixveil
from footage import SIZE, ffprobe, frame_times, read_frames, same_frames, scene
from format.surgery import flipped
from pixveil import Reader, Region, Writer
from pixveil.errors import ModelError, OutputExists, UsageError
from pixveil.media.orientation import Orientation
from support import ROOT, run_cli

BOX = Region(10, 8, 40, 50, track=3)


def written(path, key, frames, regions=(BOX,), **options):
    with Writer(path, [key.public], **options) as writer:
        for frame in frames:
            writer.write(frame, regions=regions)
    return path


def read(path, key):
    with Reader(path, identity=key.path) as reader:
        return [frame.pixels for frame in reader]


def changed(before, after):
    return (before != after).any(axis=2)


def test_only_the_regions_change_and_the_key_holder_gets_every_pixel(key, tmp_path):
    frames = [scene(n) for n in range(30)]
    path = written(tmp_path / "out.mkv", key, frames, fps=12.5)
    assert same_frames(frames, [scene(n) for n in range(30)]), "the caller's arrays were changed"
    for frame, public in zip(frames, read_frames(path), strict=True):
        differs = changed(frame, public)
        assert differs[BOX.window].mean() > 0.99 and differs.sum() <= BOX.area
    assert frame_times(ffprobe(path)) == [Fraction(n * 2, 25) for n in range(30)]
    assert run_cli("verify", path, "-i", key.path).returncode == 0
    with Reader(path, key.path) as reader:
        back = list(reader)
    assert same_frames([frame.pixels for frame in back], frames)
    assert [(frame.index, frame.seconds) for frame in back[:2]] == [(0, 0), (1, 0.08)]
    assert (reader.width, reader.height, back[0].regions) == (*SIZE, [BOX])


def test_a_buffer_can_be_reused_at_once(key, tmp_path):
    def reusing():
        buffer = np.empty_like(scene())
        for n in range(20):
            buffer[:] = scene(n)
            yield buffer

    path = written(tmp_path / "out.mkv", key, reusing())
    assert same_frames(read(path, key), [scene(n) for n in range(20)])


@pytest.mark.parametrize("name", ["out.mkv", "out.png"])
@pytest.mark.parametrize("mode", ["regions", "frames"])
@pytest.mark.parametrize(
    "frame",
    [
        scene()[::-1, ::2],
        np.asfortranarray(scene()[:63, :95]),
        scene()[..., 0],
        np.dstack([scene(), scene()[..., 0]]),
        (scene() * np.uint16(250)).astype(">u2"),
    ],
    ids=["a view", "odd and column-major", "grey", "bgra", "big-endian 16-bit"],
)
def test_any_array_of_pixels_comes_back(frame, mode, name, key, tmp_path):
    (back,) = read(written(tmp_path / name, key, [frame], mode=mode), key)
    assert np.array_equal(back.reshape(frame.shape), frame)


def test_a_detectors_float_boxes_are_rounded_outwards_and_clipped(key, tmp_path):
    boxes = np.array([[10.6, 8.2, 20.1, 30.9], [-5, 50, 8, 900], [500, 0, 600, 9]], np.float32)
    with Reader(written(tmp_path / "out.png", key, [scene()], boxes), key.path) as reader:
        (frame,) = reader
    assert frame.regions == [Region(10, 8, 21, 31), Region(0, 50, 8, 64)]


@pytest.mark.parametrize(
    ("frame", "regions"),
    [
        (scene(), [(60, 10, 20, 40)]),  # a width in place of the right edge
        (scene(), [(0.1, 0.2, 0.5, 0.9)]),
        (scene(), [(0.3, -0.01, 0.9, 1.02)]),  # shares that pass the frame's edge
        (scene(), np.array([(0, 0, 1, 1)], np.float32)),  # the whole frame, in shares
        (scene(), BOX),
        (scene(), [(0, 0, np.nan, 9)]),
        (scene(), [(0, 0, 9, 9, 0.8)]),
        (scene(), (0, 0, 9, 9)),
        (scene(), [Region(0, 0, 9, 9, track=1 << 31)]),
        (scene() / 255, []),
        (scene().transpose(2, 0, 1), []),
        (scene()[:32], []),
        (None, []),
    ],
)
def test_what_might_be_misread_is_refused_and_leaves_no_file(frame, regions, key, tmp_path):
    threads = threading.active_count()
    with pytest.raises(UsageError), Writer(tmp_path / "out.mkv", key.public) as writer:
        writer.write(scene(), [BOX])
        writer.write(frame, regions)
    assert list(tmp_path.iterdir()) == [] and threading.active_count() <= threads


def test_boxes_that_miss_the_frame_get_a_warning(key, tmp_path):
    with Writer(tmp_path / "out.png", key.public) as writer:
        writer.write(scene(), [BOX, (0, 0, 1, 1), (900, 500, 990, 700)])
    (warning,) = writer.summary.warnings
    assert "outside the frame" in warning and "(1)" in warning


def test_a_writer_that_is_never_closed_says_so_at_exit(key, tmp_path):
    program = """
        import sys
        import numpy as np
        import pixveil

        closed, forgotten = (pixveil.Writer(name, sys.argv[1]) for name in ("a.mkv", "b.mkv"))
        for writer in (closed, forgotten):
            writer.write(np.zeros((32, 32, 3), np.uint8), [(0, 0, 9, 9)])
        closed.close()
    """
    command = [sys.executable, "-c", textwrap.dedent(program), key.path]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert said.startswith("b.mkv") and said.count("never closed") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["a.mkv"]


def test_a_writer_refuses_before_the_first_frame(key, tmp_path):
    (tmp_path / "taken.mkv").touch()
    with pytest.raises(OutputExists):
        Writer(tmp_path / "taken.mkv", key.public)
    for name, options in [("a.mp4", {}), ("a.mp4", {"mode": "sealed"}), ("a.mkv", {"fps": 0})]:
        with pytest.raises(UsageError):
            Writer(tmp_path / name, key.public, **options)
    with pytest.raises(UsageError):
        Writer(tmp_path / "a.mkv", key.public).close()
    assert [path.name for path in tmp_path.iterdir()] == ["taken.mkv"]


def test_a_missing_model_lets_no_frame_out(key, tmp_path):
    with pytest.raises(ModelError):
        written(tmp_path / "out.mkv", key, [scene()], None, model=tmp_path / "absent.onnx")
    assert list(tmp_path.iterdir()) == []


def test_a_failure_to_store_reaches_the_caller(key, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(pixveil.errors.OutputError):
        written(tmp_path / "file" / "out.mkv", key, [scene()] * 20)


def test_the_detector_takes_the_frames_that_come_without_regions(tiny_path, key, tmp_path):
    frames = read_frames(ROOT / "samples" / "street.mp4")[:9]
    with Writer(tmp_path / "out.mkv", key.public, fps=10, model=tiny_path) as writer:
        for number, frame in enumerate(frames):
            writer.write(frame, [BOX] if number == 4 else None)
    with Reader(tmp_path / "out.mkv", key.path) as reader:
        back = list(reader)
    assert same_frames([frame.pixels for frame in back], frames)
    before, given, after = ({r.track for r in back[n].regions} - {-1} for n in (3, 4, 5))
    assert len(before) > 1 and given == {3} and len(after) > 1 and min(after) > max(before | given)
    assert changed(frames[0], read_frames(tmp_path / "out.mkv")[0]).mean() > 0.01
    assert 3 in before and any("both used track 3," in text for text in writer.summary.warnings)


def test_a_reader_takes_a_sealed_file_and_is_logged(small, key, tmp_path, monkeypatch):
    monkeypatch.setenv("PIXVEIL_LOG", str(log := tmp_path / "log.jsonl"))
    path = pixveil.protect(
        small.clip, tmp_path / "p.mp4", key.public, boxes=small.clip_boxes
    ).target
    with Reader(path, key.path, reason="case 7") as reader:
        assert same_frames([frame.pixels for frame in reader], read_frames(small.clip))
    line = json.loads(log.read_text())
    assert (line["action"], line["reason"], line["tracks"]) == ("read", "case 7", None)


def test_an_original_that_decodes_to_another_size_is_blank_with_a_warning(
    small, key, tmp_path, monkeypatch, caplog
):
    path = tmp_path / "p.mp4"
    pixveil.protect(small.clip, path, key.public, boxes=small.clip_boxes)
    # As if a later FFmpeg found a rotation that this one did not.
    monkeypatch.setattr("pixveil.media.video.read.Orientation", lambda: Orientation(transpose=True))
    frames = read(path, key)
    assert len(frames) == 25 and not np.any(frames) and "another size" in caplog.text


def test_a_reader_stops_at_the_first_altered_frame(key, other_key, tmp_path):
    path = written(tmp_path / "out.mkv", key, map(scene, range(20)), mode="frames")
    with pytest.raises(pixveil.WrongKey):
        Reader(path, other_key.path)
    path.write_bytes(flipped(path.read_bytes(), path.stat().st_size * 21 // 40))
    got = []
    with pytest.raises(pixveil.DamagedFile), Reader(path, key.path) as reader:
        got.extend(frame.pixels for frame in reader)
    assert same_frames(got, [scene(n) for n in range(10)])


def test_a_closed_reader_never_looks_like_the_end_of_the_file(key, tmp_path):
    path = written(tmp_path / "out.mkv", key, map(scene, range(3)))
    with Reader(path, key.path) as reader:
        begun, waiting = iter(reader), (frame.pixels for frame in reader)
        next(begun)
    for frames in (begun, waiting, reader):
        with pytest.raises(UsageError):
            list(frames)


def test_memory_is_flat_over_a_thousand_frames(key, tmp_path):
    """Holding 900 more frames of this size would take 207 MB."""
    program = """
        import resource, sys
        import numpy as np
        import pixveil

        def frame(n):
            return np.full((240, 320, 3), n % 256, np.uint8)

        for count in (100, 1000):
            with pixveil.Writer(f"{count}.mkv", sys.argv[1]) as writer:
                for n in range(count):
                    writer.write(frame(n), [pixveil.Region(n % 200, 9, n % 200 + 30, 90, 1)])
            with pixveil.Reader(f"{count}.mkv", sys.argv[1]) as reader:
                assert sum(np.array_equal(f.pixels, frame(f.index)) for f in reader) == count
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
    """
    command = [sys.executable, "-c", textwrap.dedent(program), key.path]
    short, long = map(int, subprocess.check_output(command, cwd=tmp_path).split())
    assert long - short < 20
    assert run_cli("verify", tmp_path / "1000.mkv", "-i", key.path).returncode == 0
