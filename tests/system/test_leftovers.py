"""Where an unfinished output has a name, the next run removes what a killed job left."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

import pixveil
from pixveil.system.atomic import atomic_output
from support import command, run_cli
from waiting import started, wait_until

KILLED = """
import os, sys
from pathlib import Path
from pixveil.system.atomic import atomic_output
vars(os).pop("O_TMPFILE", None)
with atomic_output(Path(sys.argv[1]), private=True):
    os._exit(0)
"""


@pytest.fixture(autouse=True)
def state(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture
def revealing(small, key, hold, tmp_path, tmp_path_factory):
    source = tmp_path_factory.mktemp("protected") / "p.png"
    pixveil.protect(small.picture, source, key.public, boxes=small.picture_boxes)

    @contextmanager
    def start():
        line = command("reveal", source, "-o", "back.png", "-i", key.path)
        with started(line, cwd=tmp_path, env=hold.environment(named=True)) as process:
            wait_until(lambda: any(part.stat().st_size for part in tmp_path.glob("*.part")))
            yield process

    return start


def left_in(folder):
    subprocess.run([sys.executable, "-c", KILLED, folder / "out"], check=True)
    [part] = folder.iterdir()
    return part


def write(path):
    with atomic_output(path, private=True, force=True):
        pass


def test_any_command_clears_a_killed_reveal_and_says_so_once(revealing, tmp_path):
    with revealing() as process:
        process.kill()
        process.wait()
    [part] = tmp_path.iterdir()
    assert part.name in run_cli("--version").stderr
    assert not part.exists()
    assert run_cli("--version").stderr == ""


def test_a_running_job_keeps_its_file(revealing, hold, state, tmp_path):
    with revealing() as process:
        assert run_cli("--version").stderr == ""
        hold.release()
        assert process.wait(120) == 0
    assert list(tmp_path.iterdir()) == [tmp_path / "back.png"]
    assert not list(state.rglob("*.json"))


def test_a_file_that_only_has_such_a_name_stays_and_is_reported(tmp_path):
    (other := tmp_path / ".pixveil-0123456789abcdef.part").write_text("mine")
    line = [sys.executable, "-c", KILLED, tmp_path / "out"]
    assert other.name in subprocess.run(line, capture_output=True, text=True, check=True).stderr
    write(tmp_path / "next")
    assert list(tmp_path.glob("*.part")) == [other]


def test_a_disk_that_was_unplugged_is_cleared_when_it_is_back(tmp_path):
    part = left_in(tmp_path / "disk")
    part.parent.rename(tmp_path / "away")
    write(tmp_path / "next")
    (tmp_path / "away").rename(part.parent)
    write(tmp_path / "next")
    assert not part.exists()


def test_another_machine_s_file_must_also_lie_idle(tmp_path, monkeypatch):
    part = left_in(tmp_path)
    monkeypatch.setattr(socket, "gethostname", lambda: "elsewhere")
    write(tmp_path / "next")
    assert part.exists()
    os.utime(part, (0, 0))
    write(tmp_path / "next")
    assert not part.exists()


def test_a_job_goes_on_with_a_warning_where_no_note_can_be_written(state, tmp_path):
    (state / "pixveil").touch()
    line = [sys.executable, "-c", KILLED, tmp_path / "out"]
    said = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    assert next(tmp_path.iterdir()).name in said
