"""What ties one run of the recorder to the next, and what a run that cannot start leaves."""

import os
import re
import resource
import shutil
import subprocess
import sys
import threading
from datetime import datetime
from pathlib import Path

import pytest

from cameras import contents, finished, http_camera
from live.recorders import MOTION_JPEG, faults, forge, jpegs, record
from pixveil.errors import DamagedFile
from pixveil.jobs.grant import grant
from pixveil.jobs.rekey import BrokenChain, rekey
from support import command, run_cli


@pytest.fixture(scope="module")
def three_runs(camera_clip, key, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return folder, [record(camera_clip, folder, key)[-1].name for _ in range(3)]


@pytest.fixture
def runs(three_runs, tmp_path):
    """A folder of three runs, and the last segment of each."""
    folder = shutil.copytree(three_runs[0], tmp_path / "door")
    return folder, [folder / name for name in three_runs[1]]


def is_replaced(folder, key, **allowed):
    return [type(error) for error in faults(folder, key, **allowed)] == [DamagedFile]


def test_the_end_of_an_earlier_run_cannot_be_replaced(runs, key):
    folder, ends = runs
    assert not faults(folder, key)
    forge(ends[0], key)
    assert run_cli("verify", ends[0], "-i", key.path).returncode == 0
    assert is_replaced(folder, key) and is_replaced(folder, key, pruned=True)


def test_nor_can_an_interrupted_one(camera_clip, key, tmp_path):
    record(camera_clip, tmp_path, key)
    last = finished(tmp_path)[-1]
    whole = last.read_bytes()
    last.with_suffix(".recording.mp4").write_bytes(whole[:-40])
    last.unlink()
    record(camera_clip, tmp_path, key)
    assert not faults(tmp_path, key, interrupted=True)
    last.write_bytes(whole)
    forge(last, key)
    last.with_suffix(".interrupted.mp4").write_bytes(last.read_bytes()[:-40])
    last.unlink()
    assert faults(tmp_path, key, interrupted=True)


def test_a_citation_without_a_digest_still_verifies(camera_clip, key, tmp_path, monkeypatch):
    def as_in_the_first_release(cited):
        return {"stream": cited.stream, "segment": cited.segment, "records": cited.records}

    monkeypatch.setattr("pixveil.storage.sealed.citation.Citation._asdict", as_in_the_first_release)
    earlier, later = record(camera_clip, tmp_path, key), record(camera_clip, tmp_path, key)
    assert "digest" not in contents(later[0], key).events[0]["after"]
    rekey(earlier[-1], None, key.public, key.path)
    assert not faults(tmp_path, key)


def test_runs_stay_tied_after_grant_and_rekey(runs, key, other_key, tmp_path):
    folder, ends = runs
    for path in finished(folder):
        grant(path, other_key.public, key.path)
    assert not faults(folder, other_key)
    options = "-r", other_key.public, "-i", key.path
    assert run_cli("rekey", folder, "-o", tmp_path / "new", *options).returncode == 0
    assert not faults(tmp_path / "new", other_key)
    forge(tmp_path / "new" / ends[1].name, other_key)
    assert is_replaced(tmp_path / "new", other_key)


def test_rekey_does_not_vouch_for_a_replaced_end(runs, key, tmp_path):
    folder, ends = runs
    forge(ends[0], key)
    options = "-r", key.public, "-i", key.path
    assert run_cli("rekey", folder, "-o", tmp_path / "new", *options).returncode == 0
    assert is_replaced(tmp_path / "new", key)


def test_a_cited_segment_is_not_rekeyed_alone(runs, key):
    folder, ends = runs
    with pytest.raises(BrokenChain):
        rekey(ends[0], None, key.public, key.path)
    rekey(ends[-1], None, key.public, key.path)
    assert not faults(folder, key)


@pytest.mark.parametrize("room", [0, 100, 2500])
def test_a_start_on_a_full_disk_leaves_nothing(room, runs, key):
    folder, _ = runs
    before = sorted(folder.iterdir())
    with http_camera(jpegs, MOTION_JPEG) as url:
        result = subprocess.run(
            command("record", url, "-o", folder, "-r", key.public, "--cover-all"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert result.returncode == 1 and "cannot write" in result.stderr
    assert sorted(folder.iterdir()) == before and not faults(folder, key)


def test_python_is_not_torn_down_under_a_wait_for_a_silent_camera(key, tmp_path):
    """FFmpeg would call into what is gone. That crashes too seldom to be tested for itself."""
    script = "import atexit, pixveil.cli; atexit.register(print, 'torn down'); pixveil.cli.main()"
    asked = threading.Event()

    def nothing():
        asked.set()
        return ()

    with http_camera(nothing, MOTION_JPEG) as url:
        options = ["-o", tmp_path, "-r", key.public, "--cover-all", "--timeout", "600"]
        with subprocess.Popen(
            [sys.executable, "-c", script, "record", url, *options],
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                assert asked.wait(120)
            finally:
                process.terminate()
            printed, _ = process.communicate(timeout=120)
    assert (process.returncode, printed) == (0, "")


def test_an_empty_file_from_a_killed_run_is_cleared(camera_clip, runs, key):
    folder, _ = runs
    (folder / "20990101T000000Z-abcdef-000000.recording.mp4").touch()
    record(camera_clip, folder, key)
    assert not faults(folder, key)


def test_the_pause_between_two_runs_is_stated(runs, key, caplog):
    folder, ends = runs
    caplog.set_level("INFO", "pixveil")
    assert not faults(folder, key)
    pauses = re.findall(r"(\S+): before it, .* recorded from (.+) UTC to (.+) UTC", caplog.text)
    assert len(pauses) == len(ends) - 1
    for path, since, until in pauses:
        assert Path(path).name.startswith(f"{datetime.fromisoformat(until):%Y%m%dT%H%M%SZ}")
        assert path.endswith("-000000.mp4") and datetime.fromisoformat(since)
