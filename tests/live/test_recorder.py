"""The recorder under load, with failing parts, and with other kinds of source."""

import io
import shutil
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, repeat

import cv2
import numpy as np
import pytest

import pixveil
from cameras import (
    RtspServer,
    contents,
    decoded,
    finished,
    http_camera,
    packets,
    silent_server,
    wait_for_segments,
)
from footage import SIZE, ffmpeg, read_frames, scene
from pixveil.batch.verify import verify_folder
from pixveil.errors import DamagedFile, OutputError
from pixveil.frame import Region
from pixveil.jobs.options import Options
from pixveil.keys import identities as keys
from pixveil.live import publisher
from pixveil.live.recorder import Recorder, Settings
from pixveil.media.camera import read as camera
from pixveil.media.camera.address import Address
from waiting import refusing_port, wait_until

PERSON = Region(16, 16, 64, 48, track=1)


class Finder:
    """Finds one person. `before` is called with each frame first."""

    model, device = "stub", "cpu"

    def __init__(self, before=lambda frame: None):
        self.before = before

    def find(self, frames):
        for frame in frames:
            self.before(frame)
            yield frame, [PERSON]


def recorder(url, folder, key, finder=None, **settings):
    source = Address(url, camera.SCHEMES, "NO_SUCH")
    settings.setdefault("timeout", 120)  # A busy machine must not pass for a lost camera.
    return Recorder(Settings(source, folder, 1, **settings), Options(), [key.public], finder)


@contextmanager
def running(*arguments, **settings):
    made = recorder(*arguments, **settings)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(made.run)
        try:
            yield
        finally:
            made.stop()
            run.result()


def faults(folder, key, **allowed):
    findings = verify_folder(folder, keys.load_identities(key.path), **allowed)
    return [finding.error for finding in findings if finding.error]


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


def test_a_stalled_detector_costs_public_frames_and_nothing_else(server, key, tmp_path):
    released = threading.Event()
    with running(server.url(), tmp_path, key, Finder(lambda frame: released.wait())):
        try:
            wait_for_segments(tmp_path, 2)
        finally:
            released.set()
        wait_until(lambda: any(contents(path, key).frames for path in finished(tmp_path)))
    segments, counts = assert_whole_and_covered(tmp_path, key, server.clip)
    assert [count["dropped"] for count in counts[:2]] == [10, 10]
    found = [frame.regions for segment in segments for frame in segment.frames]
    assert [PERSON] in found


@pytest.mark.usefixtures("no_frame_is_late")
def test_a_failing_detector_blanks_frames_and_renumbers_tracks(server, key, tmp_path, monkeypatch):
    monkeypatch.setattr("pixveil.live.public_stream._REST", 0.3)

    def fail_once(frame):
        if frame.index == 3:
            raise RuntimeError

    def tracks():
        frames = (frame for path in finished(tmp_path) for frame in contents(path, key).frames)
        return {region.track for frame in frames for region in frame.regions}

    with running(server.url(), tmp_path, key, Finder(fail_once)):
        wait_until(lambda: 2 in tracks())
    _, counts = assert_whole_and_covered(tmp_path, key, server.clip)
    assert sum(count["blanked"] for count in counts) > 0 and tracks() >= {1, -1, 2}


def test_a_wall_that_never_answers_does_not_hold_up_the_recording(server, key, tmp_path):
    with silent_server() as port:
        wall = Address(f"rtsp://127.0.0.1:{port}/wall", publisher.SCHEMES, "NO_SUCH")
        with running(server.url(), tmp_path, key, Finder(), publish=wall):
            wait_for_segments(tmp_path, 2)
            with pytest.raises(OutputError):
                recorder(server.url(), tmp_path, key).run()
    assert_whole_and_covered(tmp_path, key, server.clip)


def jpegs(sizes=(SIZE,) * 40):
    for index, size in enumerate(sizes):
        data = cv2.imencode(".jpg", scene(index, size))[1].tobytes()
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
        yield head.encode() + data + b"\r\n"


def test_motion_jpeg_over_http_times_out_and_reconnects(key, tmp_path):
    def events():
        return [e["event"] for path in finished(tmp_path) for e in contents(path, key).events]

    # With no pause, the only silence is the one after the last picture.
    kind, stream = "multipart/x-mixed-replace;boundary=frame", b"".join(jpegs())
    with (
        http_camera(lambda: [stream], kind) as url,
        running(url, tmp_path, key, Finder(), timeout=2),
    ):
        wait_until(lambda: "gap" in events())
    assert events().index("lost") < events().index("gap") and not faults(tmp_path, key)
    kept = [p for f in finished(tmp_path) for p in packets(io.BytesIO(contents(f, key).original))]
    assert kept[:40] == [cv2.imencode(".jpg", scene(index))[1].tobytes() for index in range(40)]


@pytest.mark.usefixtures("no_frame_is_late")
def test_a_change_of_size_starts_a_segment_of_the_new_size(key, tmp_path):
    larger = repeat((128, 96))
    streams = chain([chain([SIZE] * 25, larger)], repeat(larger))
    kind = "multipart/x-mixed-replace;boundary=frame"
    with http_camera(lambda: jpegs(next(streams)), kind) as url, running(url, tmp_path, key):
        wait_until(lambda: any(contents(p, key).core.width == 128 for p in finished(tmp_path)))
    assert not faults(tmp_path, key)


def test_a_long_outage_ends_the_recording_and_the_next_cites_it(server, key, tmp_path, monkeypatch):
    monkeypatch.setattr("pixveil.live.recorder._LONGEST_OUTAGE", 0)
    with running(server.url(), tmp_path, key):
        wait_for_segments(tmp_path, 1)
        server.stop()
        wait_until(lambda: not any(tmp_path.glob("*.recording.mp4")))
        earlier = finished(tmp_path)
        server.start()
        wait_for_segments(tmp_path, len(earlier) + 1)
    start, gap = contents(finished(tmp_path)[len(earlier)], key).events[:2]
    assert start["after"]["stream"] == contents(earlier[-1], key).core.stream_id.hex()
    assert gap["event"] == "gap" and not faults(tmp_path, key)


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


def test_a_source_that_never_answers_fails_and_no_error_holds_the_password(key, tmp_path):
    with silent_server() as silent, refusing_port() as closed:
        for place in (f"rtsp://u:hunter2@127.0.0.1:{silent}", f"http://127.0.0.1:{closed}"):
            with pytest.raises(camera.CameraLost) as caught:
                recorder(f"{place}/v?pwd=hunter3", tmp_path, key, timeout=0.2).run()
            error = caught.value
            while error:
                assert "hunter" not in "".join(traceback.format_exception_only(error))
                error = error.__context__


@pytest.fixture(scope="module")
def recorded(camera_clip, key, tmp_path_factory):
    """Three runs into one folder: the paths of each one's segments."""
    folder, runs = tmp_path_factory.mktemp("recorded"), []
    (server := RtspServer(camera_clip)).start()
    try:
        for count in (3, 1, 1):
            earlier = set(finished(folder))
            with running(server.url(), folder, key):
                wait_for_segments(folder, len(earlier) + count)
            runs.append([path.name for path in finished(folder) if path not in earlier])
    finally:
        server.stop()
    return folder, runs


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
