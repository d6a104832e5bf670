"""Damaged pictures, stuck detectors, and folders that are not as one recorder left them."""

import fcntl
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pixveil
from cameras import contents, finished, http_camera, packets
from footage import ffmpeg
from live.recorders import MOTION_JPEG, PERSON, Finder, faults, jpegs, record, running
from pixveil.batch.verify import verify_folder
from pixveil.cli.folders import reveal_folder
from pixveil.errors import BadInput, DamagedFile, WrongKey
from pixveil.frame import Frame
from pixveil.jobs.grant import grant
from pixveil.jobs.rekey import rekey
from pixveil.jobs.verify import Verifier
from pixveil.live.public_stream import RestartingFinder, is_backlog
from pixveil.media.camera.read import CameraLost, CameraPacket
from waiting import wait_until


@pytest.mark.parametrize("intact", [0.5, 0])
def test_frames_built_on_a_damaged_one_do_not_show(intact, key, tmp_path):
    inputs = "-f lavfi -i testsrc2=s=192x128:r=10:d=4 -vf noise=alls=30:allf=t"
    coding = "-c:v libx264 -g 10 -bf 0 -sc_threshold 0 -f nut -"
    data = ffmpeg(*inputs.split(), *coding.split())
    victim = packets(io.BytesIO(data))[13]
    kept = int(len(victim) * intact)
    data = data.replace(victim, victim[:kept] + bytes(len(victim) - kept))
    with http_camera(lambda: [data]) as url, running(url, tmp_path, key, Finder()):
        wait_until(lambda: len(finished(tmp_path)) > 2)
    frames = [frame for path in finished(tmp_path)[:3] for frame in contents(path, key).frames]
    shown = [frame.regions == [PERSON] for frame in frames]
    assert len(frames) - sum(shown) == (7 if intact else 0)
    # Each segment holds ten frames at 100 ms, and times them from its own start.
    times = [
        10 * number + frame.source_pts // 100
        for number, path in enumerate(finished(tmp_path)[:3])
        for frame in contents(path, key).frames
        if frame.regions == [PERSON]
    ]
    assert times == [*range(13), *range(20, 30)]


def test_a_detector_stuck_in_an_earlier_connection_is_not_used_twice_at_once():
    entered, released = threading.Event(), threading.Event()

    def stall_once(frame):
        if not entered.is_set():
            entered.set()
            released.wait()

    def found():
        return [r for _, r in finder.find(iter([Frame(np.zeros((64, 96, 3), np.uint8))]))]

    finder = RestartingFinder(Finder(stall_once))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(found)
        entered.wait()
        meanwhile = found()
        released.set()
    assert meanwhile == [None] and found() != [None]


def test_a_library_error_while_connecting_is_a_lost_camera(clock, key, tmp_path, monkeypatch):
    def fail(address, *rest):
        raise ValueError(address.url)

    monkeypatch.setattr("pixveil.live.recorder.Camera", fail)
    with (
        pytest.raises(CameraLost) as caught,
        running("rtsp://u:hunter2@127.0.0.1/v", tmp_path, key, clock=clock, timeout=1) as run,
    ):
        clock.skip_sleeps_until(run.done)
    assert "hunter" not in str(caught.value)


def test_an_outage_that_lasts_until_the_stop_is_reported(clock, key, tmp_path):
    with (
        http_camera(jpegs, MOTION_JPEG, hang_up=True) as url,
        running(url, tmp_path, key, clock=clock),
    ):
        wait_until(clock.next_wake_up)  # The pause before it reconnects.
    findings = verify_folder(tmp_path, Verifier(key.path))
    assert any("lost" in finding.warning for finding in findings if finding.warning)


def test_a_recording_for_another_key_is_not_called_missing(camera_clip, key, other_key, tmp_path):
    record(camera_clip, tmp_path, other_key)
    record(camera_clip, tmp_path, key)
    assert {type(error) for error in faults(tmp_path, key)} == {WrongKey}


def test_a_segment_that_is_being_recorded(camera_clip, key, tmp_path):
    record(camera_clip, folder := tmp_path / "door", key)
    *whole, last = finished(folder)
    growing = last.with_suffix(".recording.mp4")
    growing.write_bytes(last.read_bytes()[:-40])
    last.unlink()
    with ThreadPoolExecutor(1) as pool, growing.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        for change in (
            lambda: grant(growing, key.public, key.path),
            lambda: rekey(growing, None, key.public, key.path),
        ):
            assert isinstance(pool.submit(change).exception(120), BadInput)
        reveal_folder(folder, tmp_path / "back", key.path, lambda *p: pixveil.reveal(*p, key.path))
    assert len(list((tmp_path / "back").iterdir())) == len(whole)


def test_a_dead_link_does_not_stand_in_for_a_missing_segment(camera_clip, key, tmp_path):
    record(camera_clip, tmp_path, key)
    (last := finished(tmp_path)[-1]).unlink()
    last.with_suffix(".recording.mp4").symlink_to("nowhere")
    assert any(isinstance(error, DamagedFile) for error in faults(tmp_path, key))


def test_raw_video_fills_a_queue_by_its_bytes():
    coded, raw = (CameraPacket(0, bytes(size), 0, 0, True, 0) for size in (20_000, 1920 * 1080 * 2))
    assert is_backlog(300, 1000, raw) and not is_backlog(300, 1000, coded)
