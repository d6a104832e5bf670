"""What `system/` promises on every platform. These need nothing but the wheel and pytest."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import pixveil
from pixveil.errors import OutputError, OutputExists, UsageError
from pixveil.system import files, leftovers, terminal
from pixveil.system.atomic import atomic_output, replacement
from pixveil.system.locks import RECORDING, create_recording, is_being_recorded, sole_writer
from pixveil.system.processes import Child
from support import ROOT, run_cli, send_environment
from waiting import wait_until

WINDOWS = sys.platform == "win32"
AWKWARD = b"line\nend\r\n\x1a after the end of a text file"


def python(code, *arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    return subprocess.Popen([sys.executable, "-c", code, *arguments], env=environment, **options)


def permissions(path):
    """The mode, or on Windows the access control list."""
    if not WINDOWS:
        return oct(path.stat().st_mode & 0o777)
    import ctypes

    security, size = ctypes.WinDLL("advapi32"), ctypes.byref(ctypes.c_ulong())
    descriptor, text = ctypes.create_string_buffer(4096), ctypes.c_wchar_p()
    assert security.GetFileSecurityW(str(path), 4, descriptor, len(descriptor), size)
    describe = security.ConvertSecurityDescriptorToStringSecurityDescriptorW
    assert describe(descriptor, 1, 4, ctypes.byref(text), None)
    return text.value


def test_bytes_come_back_as_written_and_nothing_else_stays(tmp_path):
    with atomic_output(target := tmp_path / "영상.bin") as output:
        output.file.write(AWKWARD)
    with files.open_to_read(target) as file:
        assert file.read() == target.read_bytes() == AWKWARD
    with pytest.raises(KeyboardInterrupt), atomic_output(target, force=True):
        raise KeyboardInterrupt
    with pytest.raises(OutputExists), atomic_output(late := tmp_path / "late"):
        late.write_text("theirs")
    assert {path.read_bytes() for path in tmp_path.iterdir()} == {AWKWARD, b"theirs"}


def test_a_key_is_for_its_owner_alone(tmp_path):
    pixveil.keygen(key := tmp_path / "key.txt")
    if WINDOWS:  # Wine always adds the system's account, SY.
        allowed = {rule.rpartition(";")[2] for rule in permissions(key).split(")")[:-1]} - {"SY"}
        assert len(allowed) == 1 and not allowed & {"WD", "BU", "AU", "BA"}
    else:
        assert permissions(key) == "0o600"


def test_changes_in_place_wait_their_turn_and_keep_permissions(tmp_path):
    with atomic_output(path := tmp_path / "count"):
        pass
    before = permissions(path)

    def add(_):
        with replacement(path) as output:
            output.file.write(path.read_bytes() + b"x")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert path.read_bytes() == b"x" * 12
    assert permissions(path) == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_killed_job_leaves_no_lock_and_no_part(tmp_path):
    code = (
        "import sys, pathlib; from pixveil.system import atomic, locks\n"
        "with locks.sole_writer(f := pathlib.Path(sys.argv[1])), atomic.atomic_output(f / 'out'):\n"
        "    print(flush=True); sys.stdin.read()"
    )
    with python(code, tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        held = set(tmp_path.iterdir())
        with pytest.raises(OutputError, match="another pixveil"), sole_writer(tmp_path):
            pass
        leftovers.clear()
        assert set(tmp_path.iterdir()) == held
        job.kill()
        job.stdout.read()
    wait_until(lambda: leftovers.clear() or not any(tmp_path.iterdir()))
    with sole_writer(tmp_path):
        pass


def test_a_reader_cannot_keep_a_segment_from_being_finished(tmp_path):
    with create_recording(path := tmp_path / f"a{RECORDING}") as segment:
        segment.write(AWKWARD)
        segment.flush()
        assert is_being_recorded(path)
        with files.open_to_read(path) as reader:
            path.rename(tmp_path / "a.mp4")
            assert reader.read() == AWKWARD
    (tmp_path / "a.mp4").rename(path)
    assert not is_being_recorded(path)


def test_a_write_is_noticed_though_the_modification_time_is_put_back(tmp_path):
    (path := tmp_path / "file").write_text("one")
    status, before = path.stat(), files.change_time_ns(path)

    def noticed():  # The file system's clock may tick slowly.
        path.write_text("two")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        return files.change_time_ns(path) != before

    wait_until(noticed)


@pytest.mark.parametrize("name", ["NUL", "con.mp4", "COM1.tar.gz", "12:30.mp4", "what?", "end."])
def test_a_name_that_windows_reserves_is_refused_there_alone(name, tmp_path):
    if WINDOWS:
        with pytest.raises(UsageError), atomic_output(tmp_path / name):
            pass
    else:
        with atomic_output(tmp_path / name):
            pass
    assert [path.name for path in tmp_path.iterdir()] == ([] if WINDOWS else [name])


def test_a_worker_answers_and_ends_with_its_parent():
    with closing(Child(send_environment)) as child:
        assert child.pipe.recv()["PIXVEIL_CACHE"] == os.environ["PIXVEIL_CACHE"]
    code = (
        "import os, support; from pixveil.system.processes import Child\n"
        "child = Child(support.answer_and_hang); child.pipe.recv(); os._exit(0)"
    )
    with python(code, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as parent:
        # The worker shares this pipe, which therefore ends only when both have.
        assert parent.communicate(timeout=120)[0].strip() == b"hanging"


def test_a_folder_of_awkward_names_goes_through_workers_and_is_logged(small, key, tmp_path):
    (source := tmp_path / "in").mkdir()
    for name in ("출입구 1.png", "café.png"):
        (source / name).write_bytes(small.picture.read_bytes())
    out, back, reason = tmp_path / "out", tmp_path / "back", "~ pa$$word %PATH% *"
    options = {"env": os.environ | {"PIXVEIL_LOG": str(tmp_path / "log")}, "encoding": "utf-8"}
    for line in (
        ("protect", source, "-o", out, "-r", key.public, "--mode", "frames", "--jobs", 2),
        ("reveal", out, "-o", back, "-i", key.path, "--reason", reason),
        ("log", "check"),
    ):
        assert (result := run_cli(*line, **options)).returncode == 0, result.stderr
    assert sorted(os.listdir(back)) == sorted(os.listdir(source))  # noqa: PTH208
    logged = [json.loads(line) for line in (tmp_path / "log").read_bytes().splitlines()]
    assert len(logged) == 2 and all(line["account"] for line in logged)
    assert {line["reason"] for line in logged} == {reason}


def test_a_star_is_the_only_wildcard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a1.mp4", "a[1] b.mp4", "a[1] a.mp4"):
        (tmp_path / name).touch()
    assert terminal.expand_stars(["a[1]*.mp4"]) == ["a[1] a.mp4", "a[1] b.mp4"]
    untouched = ["a[1].mp4", "a?.mp4", "*.jpg", "rtsp://admin:pa$$*@door/"]
    assert terminal.expand_stars(untouched) == untouched
