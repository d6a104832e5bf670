"""The `record` command against a real RTSP server."""

import io
import os
import pty
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from cameras import PASSWORD, USER, contents, decoded, finished, packets, wait_for_segments
from footage import ffmpeg, ffprobe, read_frames
from live.recorders import frames_on_disk
from support import command, run_cli
from waiting import started, wait_until

SECRET = PASSWORD.partition(":")[0]
PATIENT = "--timeout", "120"  # A busy machine must not pass for a lost camera.


@contextmanager
def recording(source, folder, key, *options, **more):
    arguments = "record", *source, "-o", folder, "-r", key.public, "--cover-all", *PATIENT, *options
    with started(command(*arguments), text=True, **{"stderr": subprocess.PIPE} | more) as process:
        yield process


def stop(process):
    process.terminate()
    messages = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and "Traceback" not in messages and SECRET not in messages
    return messages


def events_in(folder, key):
    return [event for path in finished(folder) for event in contents(path, key).events]


def test_segments_hold_the_cameras_own_packets_and_play_anywhere(server, key, tmp_path):
    folder, began = tmp_path / "door", time.time()
    environment = os.environ | {
        "PIXVEIL_CAMERA": server.url(login=""),
        "PIXVEIL_CAMERA_USER": USER,
        "PIXVEIL_CAMERA_PASSWORD": PASSWORD,
    }
    options = "--segment", "1", "--publish", server.url("wall")
    with recording([], folder, key, *options, env=environment) as process:
        wait_for_segments(folder, 3)
        wait_until(lambda: len(server.received) > 5)
        wait_until(lambda: sum(len(contents(p, key).frames) for p in finished(folder)) > 1)
        assert run_cli("verify", folder, "-i", key.path).returncode == 0
        stop(process)
    assert sorted(folder.iterdir()) == finished(folder)
    assert run_cli("verify", folder, "-i", key.path).returncode == 0
    assert run_cli("reveal", folder, "-o", tmp_path / "back", "-i", key.path).returncode == 0
    originals = sorted((tmp_path / "back").glob("*.mkv"))
    assert [path.stem for path in originals] == [path.stem for path in finished(folder)]

    # The server may repeat parameter sets before a frame, so frames are known by their ends.
    kept = [packet[-16:] for path in originals for packet in packets(path)]
    assert len(kept) > 30 and kept == [p[-16:] for p in packets(server.clip)][: len(kept)]
    sound = b"".join(b"".join(packets(path, "audio")) for path in originals[:3])
    assert len(sound) > 16_000 and sound in ffmpeg("-i", server.clip, "-vn", "-f", "s16le", "-")
    on_disk = b"".join(path.read_bytes() for path in folder.iterdir())
    assert not any(tail in on_disk for tail in kept) and sound[:32] not in on_disk

    for path in finished(folder)[:3]:
        segment, probe = contents(path, key), ffprobe(path)
        assert [stream["codec_name"] for stream in probe["streams"]] == ["h264"]
        assert len(probe["frames"]) == len(read_frames(path)) == max(1, len(segment.frames))
        assert all(frame.std() < 2 for frame in read_frames(path))
        times = [pts for pts, _ in decoded(io.BytesIO(segment.original))]
        assert all(times[frame.index] == frame.source_pts for frame in segment.frames)
        assert SECRET not in str(segment.source) + str(segment.events)
    captured = [f.captured_us / 1e6 for p in finished(folder) for f in contents(p, key).frames]
    assert (
        captured == sorted(set(captured)) and began < captured[0] < captured[-1] < time.time() + 2
    )


@pytest.mark.parametrize("channel", [pty.openpty, os.pipe])
def test_a_hang_up_finishes_the_segment_with_nobody_left_to_tell(channel, server, key, tmp_path):
    ours, theirs = channel()
    with recording([server.url()], tmp_path, key, stderr=theirs) as process:
        os.close(theirs)
        wait_until(lambda: any(tmp_path.iterdir()))
        os.close(ours)
        # A closed terminal sends several, at any point of the stopping.
        wait_until(lambda: process.send_signal(signal.SIGHUP) or process.poll() is not None)
        assert process.returncode == 0
    assert sorted(tmp_path.iterdir()) == finished(tmp_path)
    assert run_cli("verify", tmp_path, "-i", key.path).returncode == 0


def test_nohup_keeps_the_recorder_going(server, key, tmp_path):
    options = "--segment", "1"
    with recording([server.url()], tmp_path, key, *options, ignoring=[signal.SIGHUP]) as process:
        wait_for_segments(tmp_path, 1)
        process.send_signal(signal.SIGHUP)
        wait_for_segments(tmp_path, len(finished(tmp_path)) + 3)
        assert process.poll() is None
        stop(process)


def test_a_server_that_stops_and_comes_back_leaves_a_recorded_gap(server, key, tmp_path):
    with recording([server.url()], tmp_path, key, "--segment", "1") as process:
        wait_for_segments(tmp_path, 1)
        server.stop()
        stopped = time.time()
        wait_until(lambda: "reconnecting" in process.stderr.readline())
        restarted = time.time()
        server.start()
        wait_until(lambda: any(e["event"] == "gap" for e in events_in(tmp_path, key)))
        stop(process)
    (gap,) = (event for event in events_in(tmp_path, key) if event["event"] == "gap")
    assert gap["time"] / 1e6 < stopped + 1 and gap["until"] / 1e6 > restarted - 1
    assert len({contents(path, key).core.stream_id for path in finished(tmp_path)}) == 1
    result = run_cli("verify", tmp_path, "-i", key.path)
    assert result.returncode == 0 and gap["reason"] in result.stderr


@pytest.mark.parametrize("debug", ["", "1"])
def test_a_wrong_password_fails_at_once_and_is_never_shown(debug, server, key, tmp_path):
    source = server.url("camera?token=hunter3", login=f"{USER}:hunter2@")
    options = "-o", tmp_path, "-r", key.public, "--cover-all", *PATIENT
    result = run_cli("record", source, *options, env=os.environ | {"PIXVEIL_DEBUG": debug})
    assert result.returncode == 1 and "127.0.0.1" in result.stderr
    assert "hunter" not in result.stderr + result.stdout and "warning" not in result.stderr
    assert not any(tmp_path.iterdir())


def plays(path):
    return len(read_frames(path)) > 10


def test_what_was_on_the_disk_at_kill_9_is_recovered(server, key, tmp_path):
    folder, verify = tmp_path / "door", ["verify", tmp_path / "door", "-i", key.path]
    with recording([server.url()], folder, key) as process:
        wait_until(lambda: frames_on_disk(folder, key) > 20 and any(map(plays, folder.iterdir())))
        written = wait_until(lambda: frames_on_disk(folder, key))
        process.send_signal(signal.SIGKILL)
    (left,) = folder.iterdir()
    assert left.name.endswith(".recording.mp4") and plays(left)
    assert run_cli(*verify, "--allow-interrupted").returncode == 4

    with recording([server.url()], folder, key, "--segment", "1") as process:
        wait_for_segments(folder, 1)
        assert "--salvage" in stop(process)
    (left,) = folder.glob("*.interrupted.mp4")
    back = tmp_path / "back.mkv"
    assert run_cli("reveal", left, "-o", back, "-i", key.path, "--salvage").returncode == 4
    assert len(decoded(back)) >= written
    assert run_cli(*verify).returncode == 4
    assert run_cli(*verify, "--allow-interrupted").returncode == 0
    os.truncate(left, left.stat().st_size // 2)
    assert run_cli(*verify, "--allow-interrupted").returncode == 4


@pytest.mark.parametrize(
    "arguments",
    [
        "rtsp://u:hunter2@127.0.0.1:1/a --mode regions",
        "rtsp://u:hunter2@127.0.0.1:1/a rtsp://u:hunter2@127.0.0.1:1/b",
        "rtsp://u:hunter2@127.0.0.1:1/a --segment 0",
        "rtsp://u:hunter2@127.0.0.1:1/a --publish http://u:hunter2@127.0.0.1:1/",
        "rtsp:/u:hunter2@127.0.0.1:1/a",
    ],
)
def test_wrong_usage_does_not_show_the_password_either(arguments, key, tmp_path):
    result = run_cli("record", *arguments.split(), "-o", tmp_path, "-r", key.public, "--cover-all")
    assert result.returncode == 2 and "hunter" not in result.stderr + result.stdout
