"""A job that is told to stop leaves nothing, even where an unfinished output has a name."""

import json
import os
import pty
import signal
import subprocess
import sys
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest

import pixveil
from pixveil.cli import signals
from support import command
from waiting import started, wait_until

either_signal = pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])


@pytest.fixture(scope="module")
def protected(small, key, tmp_path_factory):
    path = tmp_path_factory.mktemp("protected") / "p.mkv"
    return pixveil.protect(small.clip, path, key.public, boxes=small.clip_boxes).target


def wait_for_part(process, folder):
    wait_until(lambda: process.poll() is not None or any(folder.rglob("*.part")))
    assert process.poll() is None


@either_signal
@pytest.mark.parametrize("job", ["protect", "batch", "reveal", "reveal folder"])
def test_no_part_file_stays(job, number, small, protected, key, hold, tmp_path):
    keyed = "-r", key.public, "--mode", "frames"
    arguments = {
        "protect": ("protect", small.clip, "-o", tmp_path / "p.mkv", *keyed),
        "batch": ("protect", small.clip, small.picture, "-o", tmp_path, "-j", 2, *keyed),
        "reveal": ("reveal", protected, "-o", tmp_path / "back.mkv", "-i", key.path),
        "reveal folder": ("reveal", protected.parent, "-o", tmp_path, "-i", key.path),
    }[job]
    with started(command(*arguments), env=hold.environment(named=True)) as process:
        wait_for_part(process, tmp_path)
        process.send_signal(number)
        assert process.wait(120) == 130
    assert list(tmp_path.iterdir()) == []


@either_signal
def test_the_viewer_leaves_no_part_of_an_export(number, protected, key, hold, tmp_path):
    line = command("view", protected, "-i", key.path, "-o", tmp_path, "--no-browser")
    with started(line, env=hold.environment(named=True), stdout=subprocess.PIPE) as process:
        url = process.stdout.readline().decode().strip()
        asked = json.dumps({"tracks": [1], "suffix": ".mkv"}).encode()
        build_opener(ProxyHandler({})).open(f"{url}files/0/export", asked).close()
        wait_for_part(process, tmp_path)
        process.send_signal(number)
        hold.release()  # The viewer waits for its export to stop.
        assert process.wait(120) == 0
    assert not any(tmp_path.glob(".*"))


def test_a_terminal_that_closes_under_the_progress_bar(protected, key, hold, tmp_path):
    line = command("reveal", protected, "-o", tmp_path / "back.mkv", "-i", key.path)
    ours, theirs = pty.openpty()
    environment = hold.environment(named=True) | {"TERM": "xterm"}
    with started(line, stderr=theirs, env=environment) as process:
        os.close(theirs)
        wait_for_part(process, tmp_path)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        assert process.wait(120) == 130
    assert list(tmp_path.iterdir()) == []


def test_nohup_keeps_a_job_going(protected, key, hold, tmp_path):
    line = command("reveal", protected, "-o", tmp_path / "back.mkv", "-i", key.path)
    with started(line, ignoring=[signal.SIGHUP], env=hold.environment(named=True)) as process:
        wait_for_part(process, tmp_path)
        process.send_signal(signal.SIGHUP)
        hold.release()
        assert process.wait(120) == 0
    assert list(tmp_path.iterdir()) == [tmp_path / "back.mkv"]


ABANDONED = """
import os, sys, threading
from pathlib import Path
from pixveil.system.atomic import atomic_output
vars(os).pop("O_TMPFILE", None)
writing = threading.Event()
def write():
    with atomic_output(Path(sys.argv[1])):
        writing.set()
        threading.Event().wait()
threading.Thread(target=write, daemon=True).start()
writing.wait()
"""


def test_an_exit_that_does_not_wait_for_a_writing_thread_leaves_nothing(tmp_path):
    subprocess.run([sys.executable, "-c", ABANDONED, tmp_path / "out"], check=True)
    assert list(tmp_path.iterdir()) == []


def test_a_signal_that_comes_twice_at_once_is_one_request(monkeypatch):
    handlers, stops, clock = {}, [], SimpleNamespace(monotonic=lambda: 7.0)
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr(signals, "time", clock)
    signals.on_stop(lambda: stops.append(True))
    for _ in range(2):
        handlers[signal.SIGTERM](signal.SIGTERM, None)
    assert stops == [True]
    clock.monotonic = lambda: 8.0
    with pytest.raises(KeyboardInterrupt):
        handlers[signal.SIGTERM](signal.SIGTERM, None)
