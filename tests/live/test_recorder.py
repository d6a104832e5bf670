"""The recorder under load, with failing parts, and with other kinds of source."""

import io
import shutil
import threading
import traceback
from itertools import groupby

import cv2
import numpy as np
import pytest

import pixveil
from cameras import (
    contents,
    decoded,
    finished,
    http_camera,
    packets,
    silent_server,
    wait_for_segments,
)
from footage import SIZE, ffmpeg, read_frames, scene
from live.recorders import (
    FRAME_RATE,
    MOTION_JPEG,
    PERSON,
    Finder,
    faults,
    frames_on_disk,
    jpegs,
    record,
    running,
)
from pixveil.errors import DamagedFile, OutputError
from pixveil.live import publisher
from pixveil.media.camera import read as camera
from pixveil.media.camera.address import Address
from pixveil.media.camera.timestamps import CATCH_UP
from waiting import refusing_port, wait_until


def assert_whole_and_covered(folder, key, clip):
    segments = [contents(path, key) for path in finished(folder)]
    kept = [p[-16:] for segment in segments for p in packets(io.BytesIO(segment.original))]
    assert kept == [packet[-16:] for packet in packets(clip)][: len(kept)]
    for path in finished(folder):
        shown = read_frames(path)
        assert shown and all(np.abs(f[20:44, 20:60] - 127.0).mean() < 4 for f in shown)
    assert not faults(folder, key)
    counts = [e for segment in segments for e in segment.events if e["event"] == "frames"]
    assert sum(count["frames"] for count in counts) == len(kept)
    assert sum(c["frames"] - c["dropped"] for c in counts) == sum(len(s.frames) for s in segments)
    return segments, counts


def test_a_stalled_detector_costs_public_frames_and_nothing_else(
    burst, camera_clip, clock, key, tmp_path
):
    released = threading.Event()
    with running(burst, tmp_path, key, Finder(lambda frame: released.wait()), clock=clock):
        try:
            clock.skip_sleeps_until(lambda: len(finished(tmp_path)) >= 2)
        finally:
            released.set()
        wait_until(lambda: any(contents(path, key).frames for path in finished(tmp_path)))
    segments, counts = assert_whole_and_covered(tmp_path, key, camera_clip)
    assert [count["dropped"] for count in counts[:2]] == [10, 10]
    found = [frame.regions for segment in segments for frame in segment.frames]
    assert [PERSON] in found


def test_a_frame_is_on_the_disk_a_second_after_it_came(burst, clock, key, tmp_path):
    with running(burst, tmp_path, key, clock=clock, segment=300):
        for second in range(3):
            wait_until(clock.next_wake_up)
            # The reader now sleeps, two seconds ahead. Up to three B-frames are still to come.
            arrived = int(FRAME_RATE * (second + 2) / CATCH_UP) - 3
            clock.advance(1)
            wait_until(lambda arrived=arrived: frames_on_disk(tmp_path, key) >= arrived)


def test_a_crash_costs_at_most_two_seconds_while_the_detector_hangs(burst, clock, key, tmp_path):
    released = threading.Event()
    with running(burst, tmp_path, key, Finder(lambda frame: released.wait()), clock=clock):
        try:
            # The worst case is a keyframe, which waits for the segment before it to end.
            for second in (1, 2, 3):
                wait_until(clock.next_wake_up)
                clock.advance_to(CATCH_UP * second + 2)
                wait_until(
                    lambda second=second: frames_on_disk(tmp_path, key) > FRAME_RATE * second
                )
        finally:
            released.set()


def test_a_failing_detector_blanks_frames_and_renumbers_tracks(camera_clip, key, tmp_path):
    def fail_once(frame):
        if frame.index == 3:
            raise RuntimeError

    record(camera_clip, tmp_path, key, 10, Finder(fail_once))
    segments, counts = assert_whole_and_covered(tmp_path, key, camera_clip)
    tracks = [region.track for s in segments for frame in s.frames for region in frame.regions]
    assert [track for track, _ in groupby(tracks)] == [1, -1, 2]
    assert sum(count["blanked"] for count in counts) == tracks.count(-1) >= 50


def test_a_wall_is_sent_the_frames_of_the_public_video(server, key, tmp_path):
    wall = Address(server.url("wall"), publisher.SCHEMES, "NO_SUCH")
    with running(server.url(), tmp_path, key, Finder(), publish=wall):
        wait_until(lambda: len(server.received) > 5)
    assert_whole_and_covered(tmp_path, key, server.clip)
    public = {packet[-16:] for path in finished(tmp_path) for packet in packets(path)}
    assert {tail[-16:] for _, tail in server.received[:5]} <= public


def test_a_wall_that_never_answers_does_not_hold_up_the_recording(server, key, tmp_path):
    with silent_server() as port:
        wall = Address(f"rtsp://127.0.0.1:{port}/wall", publisher.SCHEMES, "NO_SUCH")
        with running(server.url(), tmp_path, key, Finder(), publish=wall):
            wait_for_segments(tmp_path, 2)
            with pytest.raises(OutputError), running(server.url(), tmp_path, key) as second:
                second.result()
    assert_whole_and_covered(tmp_path, key, server.clip)


def test_motion_jpeg_over_http_times_out_and_reconnects(clock, key, tmp_path):
    # FFmpeg times the silence itself, on the real clock. The only one is after the last picture.
    stream = b"".join(jpegs())
    with (
        http_camera(lambda: [stream], MOTION_JPEG) as url,
        running(url, tmp_path, key, Finder(), clock=clock, timeout=2),
    ):
        clock.skip_sleeps_until(lambda: finished(tmp_path))
    events = [e["event"] for path in finished(tmp_path) for e in contents(path, key).events]
    assert events.index("lost") < events.index("gap") and not faults(tmp_path, key)
    kept = [p for f in finished(tmp_path) for p in packets(io.BytesIO(contents(f, key).original))]
    assert kept[:40] == [cv2.imencode(".jpg", scene(index))[1].tobytes() for index in range(40)]


def test_a_change_of_size_starts_a_segment_of_the_new_size(clock, key, tmp_path):
    larger = [(128, 96)] * 25
    streams = iter([[SIZE] * 25 + larger, larger])
    with (
        http_camera(lambda: jpegs(next(streams)), MOTION_JPEG) as url,
        running(url, tmp_path, key, clock=clock),
    ):
        clock.skip_sleeps_until(lambda: finished(tmp_path))
    assert [contents(path, key).core.width for path in finished(tmp_path)] == [96, 128]
    assert not faults(tmp_path, key)


def test_a_long_outage_ends_the_recording_and_the_next_cites_it(clock, key, tmp_path):
    streams = [jpegs()]
    with (
        http_camera(lambda: streams.pop() if streams else [], MOTION_JPEG, hang_up=True) as url,
        running(url, tmp_path, key, clock=clock),
    ):
        clock.skip_sleeps_until(lambda: finished(tmp_path))
        assert 50 < clock.monotonic() <= 60
        assert list(tmp_path.iterdir()) == finished(tmp_path)
        streams.append(jpegs())
        clock.skip_sleeps_until(lambda: any(tmp_path.glob("*.recording.mp4")))
    earlier, later = (contents(path, key) for path in finished(tmp_path))
    start, gap = later.events[:2]
    assert start["after"]["stream"] == earlier.core.stream_id.hex()
    assert gap["event"] == "gap" and not faults(tmp_path, key)


def test_the_recorder_stops_by_itself_after_its_duration(burst, clock, key, tmp_path):
    with running(burst, tmp_path, key, clock=clock, segment=300, duration=1) as run:
        wait_until(clock.next_wake_up)
        assert not run.done()
        clock.advance(1)
        wait_until(run.done)
    assert len(finished(tmp_path)) == 1 and not faults(tmp_path, key)


@pytest.mark.parametrize(
    "coding",
    [
        "-c:v libx264 -g 10 -c:a aac -f mpegts",
        "-c:v libx265 -x265-params keyint=10:open-gop=0:log-level=none -c:a mp2 -f mpegts",
        "-c:v rawvideo -pix_fmt yuyv422 -an -f nut",  # as a webcam without JPEG sends
    ],
)
def test_other_codecs_decode_from_the_original_as_from_the_source(coding, key, tmp_path):
    inputs = "-f lavfi -i testsrc2=s=96x64:r=10:d=4 -f lavfi -i sine=r=32000:d=4"
    data, folder = ffmpeg(*inputs.split(), *coding.split(), "-"), tmp_path / "out"
    with http_camera(lambda: [data]) as url, running(url, folder, key, Finder()):
        wait_for_segments(folder, 1)
    pixveil.reveal(finished(folder)[0], back := tmp_path / "back.mkv", key.path)
    got, expected = decoded(back), decoded(io.BytesIO(data))[:10]
    assert [pts for pts, _ in got] == list(range(0, 1000, 100))
    assert all(np.array_equal(a, b) for (_, a), (_, b) in zip(got, expected, strict=True))
    if "-an" not in coding:
        assert len(ffmpeg("-i", back, "-vn", "-f", "s16le", "-")) > 20_000


def test_a_source_that_never_answers_fails_and_no_error_holds_the_password(clock, key, tmp_path):
    with silent_server() as silent, refusing_port() as closed:
        for place in (f"rtsp://u:hunter2@127.0.0.1:{silent}", f"http://127.0.0.1:{closed}"):
            with (
                pytest.raises(camera.CameraLost) as caught,
                running(f"{place}/v?pwd=hunter3", tmp_path, key, clock=clock, timeout=0.2) as run,
            ):
                clock.skip_sleeps_until(run.done)
            error = caught.value
            while error:
                assert "hunter" not in "".join(traceback.format_exception_only(error))
                error = error.__context__


@pytest.fixture(scope="module")
def recorded(camera_clip, key, tmp_path_factory):
    """Three runs into one folder: the paths of each one's segments."""
    folder = tmp_path_factory.mktemp("recorded")
    runs = [record(camera_clip, folder, key, count) for count in (3, 1, 1)]
    return folder, [[path.name for path in run] for run in runs]


def exchange(first, second):
    spare = first.rename(first.with_name("spare"))
    second.rename(first)
    spare.rename(second)


TAMPERING = {
    "first missing": lambda a, b, c: a[0].unlink(),
    "middle missing": lambda a, b, c: a[1].unlink(),
    "last of a run missing": lambda a, b, c: a[-1].unlink(),
    "very last missing": lambda a, b, c: c[-1].unlink(),
    "first of a later run missing": lambda a, b, c: b[0].unlink(),
    "a whole run missing": lambda a, b, c: [path.unlink() for path in b],
    "reordered": lambda a, b, c: exchange(a[1], a[2]),
    "renamed": lambda a, b, c: a[1].rename(a[1].with_name("later.mp4")),
    "swapped for another run's": lambda a, b, c: shutil.copy(b[1], a[1]),
    "remuxed": lambda a, b, c: a[1].write_bytes(
        ffmpeg("-i", a[1], "-c", "copy", "-f", "ismv", "-")
    ),
}


@pytest.mark.parametrize("fault", TAMPERING)
def test_verify_finds(fault, recorded, key, tmp_path):
    source, runs = recorded
    folder = shutil.copytree(source, tmp_path / "copy")
    assert not faults(folder, key)
    TAMPERING[fault](*([folder / name for name in run] for run in runs))
    found = faults(folder, key)
    assert found and all(isinstance(error, DamagedFile) for error in found)
    assert bool(faults(folder, key, pruned=True)) == (fault != "first missing")
