"""`pixveil serve`, with real worker processes."""

import errno
import io
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pytest

from cameras import PASSWORD, USER, contents, finished, packets
from live.recorders import faults
from live.sites import PluggedCamera, serving
from pixveil.batch.verify import verify_folder
from pixveil.jobs.verify import Verifier
from pixveil.live import supervisor
from pixveil.live.meter import Reading
from pixveil.live.service import Service
from pixveil.live.site import read_site
from stream.mediamtx import mediamtx
from support import program, run_cli, unavailable
from waiting import refusing_port, wait_until

NAMES = "door", "yard", "till"


def write_site(folder, key, rest):
    defaults = f'recipients = ["{key.public}"]\nlisten = "0"\nsegment = 1\ncover_all = true\n'
    (site := folder / "site.toml").write_text(defaults + rest)
    return site


def on_small_disk(folder):
    """A prefix for a command, which alone sees a disk of 32 MB at `folder`."""
    folder.mkdir()
    mount = 'mount -t tmpfs -o size=32m none "$0" && exec "$@"'
    prefix = program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, folder
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        unavailable("needs user namespaces, for a disk that it can fill")
    return prefix


def fill(path):
    with pytest.raises(OSError) as caught, path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    assert caught.value.errno == errno.ENOSPC


def gaps(folder, key):
    """The reasons that a recording gives for its gaps, once it has verified."""
    findings = list(verify_folder(folder, Verifier(key.path), interrupted=True))
    assert not [finding.error for finding in findings if finding.error]
    notes = (finding.warning or "" for finding in findings)
    return [note.partition("UTC: ")[2] for note in notes if note.startswith("before it")]


def unbroken_runs(folder, key, clip):
    """How many stretches of consecutive camera frames the originals hold."""
    order = {packet[-16:]: index for index, packet in enumerate(packets(clip))}
    originals = (contents(path, key).original for path in sorted(folder.glob("*.mp4")))
    kept = [order[p[-16:]] for each in originals if each for p in packets(io.BytesIO(each))]
    return 1 + sum(b != (a + 1) % len(order) for a, b in pairwise(kept))


def test_three_cameras_through_every_kind_of_trouble(camera_clip, key, tmp_path):
    with ExitStack() as stack:
        url, _ = stack.enter_context(mediamtx(tmp_path / "relay", record_format=None))
        cameras = {
            name: stack.enter_context(closing(PluggedCamera(camera_clip, f"{url}/{name}")))
            for name in NAMES
        }
        tables = "".join(f'[cameras.{name}]\nsource = "{url}/{name}"\n' for name in NAMES)
        site = write_site(tmp_path, key, tables)
        served = stack.enter_context(serving(site, on_small_disk(tmp_path / "recordings")))
        # An open folder keeps the disk, after the service has gone.
        disk = os.open(f"/proc/{served.process.pid}/root{tmp_path}/recordings", os.O_RDONLY)
        stack.callback(os.close, disk)
        recordings = Path(f"/proc/self/fd/{disk}")
        served.records(*NAMES)
        assert served.get("/health")[0] == 200
        first = served.cameras()

        cameras["door"].close()
        served.wait_for("connecting", "door")
        assert served.get("/health")[0] == 503
        cameras["door"].plug()
        os.kill(first["yard"]["pid"], signal.SIGKILL)
        served.wait_for("restarting", "yard")
        served.records(*NAMES)

        good = site.read_text()
        site.write_text(good + "qualty = 50\n")
        served.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "line 11: cameras.till.qualty" in served.said())
        site.write_text(good.replace('/door"\n', '/door"\nquality = 50\n'))
        served.process.send_signal(signal.SIGHUP)
        wait_until(lambda: served.cameras()["door"]["pid"] not in (None, first["door"]["pid"]))
        served.records(*NAMES)
        assert served.cameras()["till"]["pid"] == first["till"]["pid"]
        assert [served.metric("restarts_total", name) for name in NAMES] == [0, 1, 0]
        assert [served.metric("connections_total", name) for name in NAMES] == [3, 2, 1]

        fill(recordings / "filler")
        served.wait_for("restarting", *NAMES)
        assert served.metric("free_bytes") < 1 << 20
        (recordings / "filler").unlink()
        served.records(*NAMES)
        assert served.stop() == 0

        stated = {name: gaps(recordings / name, key) for name in NAMES}
        assert [len(stated[name]) for name in NAMES] == [3, 2, 1]
        assert "settings were changed" in stated["door"][1] and "Killed" in stated["yard"][0]
        for name in NAMES:
            assert "No space left" in stated[name][-1]
            assert unbroken_runs(recordings / name, key, camera_clip) <= 1 + len(stated[name])
        assert not list(recordings.glob("*/*.recording.mp4"))


def test_passwords_retention_and_a_reload_by_command(server, key, tmp_path):
    (tmp_path / "door.secret").write_text(PASSWORD + "\r\n")
    door = f'[cameras.door]\nsource = "{server.url(login="")}"\npassword_file = "door.secret"\n'
    yard = f'[cameras.yard]\nsource = "{server.url(login="")}"\npassword_env = "YARD"\n'
    site = write_site(tmp_path, key, f'user = "{USER}"\nkeep = "3s"\n{door}')
    folder = tmp_path / "recordings"
    with serving(site, env=os.environ | {"YARD": PASSWORD}) as served:
        oldest = wait_until(lambda: finished(folder / "door"))[0]
        assert "another pixveil" in run_cli("serve", site).stderr
        site.write_text(site.read_text() + "enabled = false\n" + yard)
        assert "started yard; stopped door" in run_cli("serve", site, "--reload").stderr
        served.records("yard")
        wait_until(lambda: not oldest.exists())
        site.write_text('folder = "recordings"\nmin_free = "lots"\n' + site.read_text())
        refused = run_cli("serve", site, "--reload")
        assert refused.returncode == 2 and "line 2: min_free" in refused.stderr
        shown = served.get("/metrics")[1] + served.get("/health")[1]
        assert served.stop() == 0
    assert "s3cret" not in shown + site.with_suffix(".log").read_text()
    assert not faults(folder, key)


def test_check_tries_each_camera_and_writes_nothing(server, key, tmp_path):
    with refusing_port() as port:
        sources = {
            "door": server.url(),
            "yard": server.url(login=f"{USER}:hunter2@"),
            "till": f"rtsp://127.0.0.1:{port}/",
        }
        tables = "".join(f'[cameras.{name}]\nsource = "{url}"\n' for name, url in sources.items())
        result = run_cli("serve", write_site(tmp_path, key, tables), "--check")
    door, yard, till, _ = result.stderr.splitlines()
    assert result.returncode == 1 and "hunter2" not in result.stderr
    assert door.startswith("ok door: h264, 96x64, 10 frames a second")
    assert "refused the user name or password" in yard and "refused" in till
    assert not (tmp_path / "recordings").exists()


def test_a_model_that_does_not_load_stops_the_start(key, tmp_path):
    (tmp_path / "bad.onnx").write_text("not a model")
    camera = '[cameras.door]\nsource = "rtsp://127.0.0.1:1/"\ncover_all = false\nmodel = "bad.onnx"'
    with pytest.raises(ValueError, match=r"line 8: cameras\.door\.model: .*bad\.onnx"):
        Service(write_site(tmp_path, key, camera)).run()


def test_a_frozen_worker_is_replaced_and_records_without_its_model(
    server, key, tmp_path, monkeypatch
):
    camera = f'[cameras.door]\nsource = "{server.url()}"\ncover_all = false\nmodel = "gone.onnx"'
    site = read_site(write_site(tmp_path, key, camera))
    door = supervisor.Supervisor(site.cameras["door"], 1, Event())
    door.start()
    try:
        wait_until(lambda: door.reading.frames)
        with monkeypatch.context() as patch:
            patch.setattr(supervisor, "_HANG_TIMEOUT", 1)
            polls = door.reading.polls
            wait_until(lambda: door.reading.polls > polls)
            os.kill(door.pid, signal.SIGSTOP)
            wait_until(lambda: door.failure)
        wait_until(lambda: door.restarts and door.state == "recording" and door.reading.shown)
    finally:
        door.stop()
        door.join()
    assert gaps(tmp_path / "recordings/door", key) == ["its worker has hung"]
    assert door.reading.blanked == door.reading.shown


@pytest.mark.parametrize(
    ("rate", "shown", "connected", "fault"),
    [
        (150, 1, True, None),
        (0, 0, False, None),
        (0, 0, True, None),
        (900, 1, True, "floods"),
        (25, 0, True, "public video has stopped"),
    ],
)
def test_the_watchdog_replaces_only_what_is_stuck_or_floods(rate, shown, connected, fault):
    watchdog = supervisor.Watchdog(0)
    for now in range(1, 100):
        watchdog.see(Reading(now, rate * now, shown=shown * now, connected=connected), now)
    assert not watchdog.has_hung(100) and watchdog.has_hung(130)
    assert fault in watchdog.fault(100) if fault else watchdog.fault(100) is None


@pytest.mark.parametrize(
    ("failure", "pauses"), [("it died", [1, 2, 4]), (supervisor._PUBLIC_STOPPED, [1, 1, 1])]
)
def test_a_worker_that_keeps_the_original_is_not_backed_off(failure, pauses, key, tmp_path):
    site = read_site(write_site(tmp_path, key, '[cameras.door]\nsource = "rtsp://192.0.2.10/"'))
    door, waited = supervisor.Supervisor(site.cameras["door"], 1, Event()), []
    door._run_worker = lambda: failure
    door._stop = SimpleNamespace(wait=waited.append, is_set=lambda: len(waited) == len(pauses))
    door.start()
    door.join()
    assert waited == pauses


@pytest.mark.parametrize("call", ['line("{}")', 'say("note:", "", "{}")'])
def test_the_log_goes_on_once_its_disk_has_room_again(call, tmp_path):
    script = f"""
from pixveil.cli import console
with open("filler", "wb", buffering=0) as filler:
    filler.write(bytes(32 << 20))
    console.{call.format("while full")}
    filler.truncate(0)
    console.{call.format("afterwards")}
print(open("log").read())
"""
    inside = "sh", "-c", 'cd "$0" && exec "$@" 2> log', tmp_path / "disk"
    line = *on_small_disk(tmp_path / "disk"), *inside, sys.executable, "-c", script
    assert "afterwards" in subprocess.run(line, capture_output=True, text=True, check=True).stdout
