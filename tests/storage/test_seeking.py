"""Random access gives the frames that ffmpeg decodes from the source, and never a damaged one."""

import random
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import pixveil
from footage import SIZE, ffmpeg, ffprobe, frame_times, read_frames, write_boxes
from pixveil.errors import PixveilError
from pixveil.format.filekey import FileKey
from pixveil.format.header import Core, Mode
from pixveil.format.record_body import FrameEntry
from pixveil.format.sealed import SealedRecordWriter
from pixveil.frame import Layout, Region
from pixveil.keys import identities as keys
from pixveil.media.containers import mp4
from pixveil.storage.modes import reader_for
from pixveil.storage.seeking import FrameSeeker
from pixveil.storage.unlock import unlock_despite_damage

VECTORS = Path(__file__).parents[1] / "format" / "vectors"


def open_seeker(path, key_file):
    return closing(FrameSeeker(unlock_despite_damage(path, keys.load_identities(key_file))))


def played(seeker):
    """Each span from the first to the last, with its pixels or None."""
    spans = [seeker.at(0)]
    while not spans[-1].last:
        spans.append(seeker.at(spans[-1].end))
        assert spans[-1].start == spans[-2].end < spans[-1].end
    return [(span, span.frame and span.frame.showing(None)) for span in spans]


def assert_seeks_agree(seeker, spans):
    for span, pixels in random.Random(1).sample(spans, min(len(spans), 25)):
        for time in (span.end - 1, span.start):
            found = seeker.at(time)
            assert (found.start, found.end) == (span.start, span.end)
            assert np.array_equal(found.frame and found.frame.showing(None), pixels)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b-frames.mp4", "-g 12 -bf 3"),
        ("open-groups.mkv", "-g 12 -bf 3 -x264-params open-gop=1"),
        ("uneven.mp4", r"-g 12 -vf select=gt(mod(n\,7)\,1) -fps_mode vfr"),
        ("late-start.ts", "-c:v libx264 -g 40 -output_ts_offset 900"),
        ("plain.avi", "-c:v mpeg4 -g 12"),
        ("b-frames.avi", "-c:v mpeg4 -g 12 -bf 2"),
        ("no-times.h264", "-g 12"),
        ("animation.gif", ""),
    ],
)
@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_any_frame_of_any_source_is_found(key, tmp_path, name, options, suffix):
    source, path = tmp_path / name, tmp_path / f"p{suffix}"
    pattern = "testsrc=size=96x64:rate=30000/1001:duration=3,format=yuv420p"
    ffmpeg("-f", "lavfi", "-i", pattern, *options.split(), source)
    boxes = write_boxes(tmp_path / "boxes.txt", 80)
    pixveil.protect(source, path, key.public, boxes=boxes)
    raw = ffmpeg(
        "-i", source, "-fps_mode", "passthrough", "-pix_fmt", "bgr24", "-f", "rawvideo", "-"
    )
    expected = np.frombuffer(raw, np.uint8).reshape(-1, SIZE[1], SIZE[0], 3)
    times = frame_times(ffprobe(source))
    with open_seeker(path, key.path) as seeker:
        spans = played(seeker)
        assert [span.frame.entry.index for span, _ in spans] == list(range(len(expected)))
        assert all(len(span.frame.entry.regions) == 2 for span, _ in spans[:80])
        assert np.array_equal([pixels[..., :3] for _, pixels in spans], expected)
        if times:
            starts = [(span.start - spans[0][0].start) / 1e6 for span, _ in spans]
            assert starts == pytest.approx(list(map(float, times)), abs=0.001)
        assert_seeks_agree(seeker, spans)


def test_only_the_damaged_frame_fails(damaged, small, key):
    source = read_frames(small.clip)
    with open_seeker(damaged, key.path) as seeker:
        spans = played(seeker)
        assert [pixels is None for _, pixels in spans] == [n == 12 for n in range(25)]
        assert all(p is None or np.array_equal(p, source[n]) for n, (_, p) in enumerate(spans))
        assert_seeks_agree(seeker, spans)


def test_a_video_that_is_cut_short_fails_from_the_cut_on(protected, key, tmp_path):
    data = (protected / "regions.mkv").read_bytes()
    (path := tmp_path / "cut.mkv").write_bytes(data[: len(data) * 2 // 3])
    with open_seeker(path, key.path) as seeker:
        spans = played(seeker)
        intact = [span.frame is not None for span, _ in spans]
        assert (len(intact), intact) == (25, sorted(intact, reverse=True))
        assert 12 < sum(intact) < 20
        assert_seeks_agree(seeker, spans)


@pytest.mark.parametrize("name", ["noise.mp4", "noise.mkv", "noise.ts"])
def test_a_damaged_slice_of_an_original_costs_only_frames_near_it(key, tmp_path, capfd, name):
    source, path = tmp_path / name, tmp_path / "sealed.mp4"
    noise = "testsrc=size=192x128:rate=10:duration=6,noise=alls=60:allf=t,format=yuv420p"
    options = "-c:v libx264 -qp 2 -g 5 -preset ultrafast -movflags faststart"
    ffmpeg("-f", "lavfi", "-i", noise, *options.split(), source)
    pixveil.protect(source, path, key.public, boxes=write_boxes(tmp_path / "boxes.txt", 60))
    expected, whole = read_frames(source), path.read_bytes()
    last_slice = whole.rindex(b"pxvH") - 200
    for at in (last_slice, last_slice - source.stat().st_size // 2):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with open_seeker(path, key.path) as seeker:
            spans = played(seeker)
            intact = [pixels is not None for _, pixels in spans]
            hole = intact.index(False)
            for n in (hole - 2, min(hole + 22, 59)):  # A short jump over the damage.
                assert (seeker.at(spans[n][0].start).frame is not None) == intact[n]
        assert len(intact) == 60
        assert 20 < sum(intact) < 60
        assert intact[-1] == (at != last_slice)
        assert all(p is None or np.array_equal(p, expected[n]) for n, (_, p) in enumerate(spans))
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize(
    "whole", ["regions-bgr8.mkv", "regions-bgr8.png", "sealed.mp4", "sealed.jpg"]
)
def test_no_faulty_vector_gives_a_wrong_frame(whole):
    with open_seeker(VECTORS / whole, VECTORS / "key.txt") as seeker:
        expected = [pixels for _, pixels in played(seeker)]
    stem, suffix = whole.split(".")
    shown = 0
    for path in sorted(VECTORS.glob(f"{stem}--*.{suffix}")):
        try:
            with open_seeker(path, VECTORS / "key.txt") as seeker:
                frames = [pixels for _, pixels in played(seeker) if pixels is not None]
        except PixveilError:
            continue
        shown += len(frames)
        assert all(any(np.array_equal(f, e) for e in expected) for f in frames), path.name
    assert shown


def test_a_recording_that_was_cut_short_shows_all_that_it_has(small, key, tmp_path):
    """Its original is Matroska with no index, and it grows in small pieces beside the entries."""
    stream, path = tmp_path / "stream.mkv", tmp_path / "cut.mp4"
    options = "-bf 0 -g 5 -live 1 -cluster_time_limit 0"
    ffmpeg("-i", small.clip, *options.split(), stream)
    data, items = stream.read_bytes(), []
    secret = FileKey.generate(Core(Mode.SEALED, "pipo-128", Layout.BGR8, True, *SIZE))
    writer = SealedRecordWriter(secret, secret.header([key.public]), {}, items.append)
    for n in (*range(8), *range(10, 25)):
        regions = [Region(0, 0, 8, 8, track=1)]
        writer.add_frame(FrameEntry(n, 100 * n, 100, Fraction(1, 1000), regions, 100 * n))
    for at in range(0, len(data) * 3 // 4, 500):
        writer.add_original(data[at : at + 500])
        writer.checkpoint()
    path.write_bytes(b"".join(map(mp4.wrap, items))[:-20])

    source = read_frames(stream)
    with closing(FrameSeeker(reader_for(path, secret))) as seeker:
        spans = played(seeker)
        intact = [span.frame for span, _ in spans if span.frame]
        assert 12 < len(intact) < len(spans) == 25
        for n, frame in enumerate(intact):
            assert np.array_equal(frame.showing(None), source[n])
            assert np.all(frame.showing({1}) == (127 if n in (8, 9) else source[n]))
        assert_seeks_agree(seeker, spans)
