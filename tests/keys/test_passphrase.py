"""Key files under a passphrase are age's own, and protecting never asks for one."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys
import termios
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

import pixveil
from pixveil import errors
from pixveil.keys import identities as keys
from pixveil.keys.passphrase import VARIABLE, locked_message
from support import command, program, run_cli

PHRASE = "horse 말 staple"
_TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


def typing(arguments, *answers):
    """Runs a program on a terminal of its own, and answers its prompts: (status, all it showed)."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen([sys.executable, "-c", _TAKE_TERMINAL, *arguments], stdin=theirs)
    os.close(theirs)
    shown, waiting, asked = b"", list(answers), 0
    deadline = time.monotonic() + 100
    with os.fdopen(ours, "r+b", buffering=0) as terminal, suppress(OSError):  # EIO is its end.
        while time.monotonic() < deadline:
            if select.select([terminal], [], [], 0.05)[0]:
                shown += terminal.read(4096)
            prompt = re.search(rb"(?i)(passphrase|again)[^\n]*:", shown[asked:])
            # Turning the echo off throws away what was typed before.
            if waiting and prompt and not termios.tcgetattr(terminal)[3] & termios.ECHO:
                asked += prompt.end()
                terminal.write(f"{waiting.pop(0)}\n".encode())
    return process.wait(120), shown.decode()


@pytest.fixture(autouse=True)
def _no_passphrase(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "pixveil" / "key.txt"
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(VARIABLE, raising=False)
        status, shown = typing(command("keygen", "--passphrase", "-o", path), PHRASE, PHRASE)
    assert status == 0
    assert PHRASE not in shown
    return SimpleNamespace(path=path, public=re.search(r"age1\w+", shown)[0])


def test_age_opens_our_key_file(locked):
    assert "AGE-SECRET-KEY" not in locked.path.read_text()
    assert locked.path.stat().st_mode & 0o077 == 0
    status, shown = typing([program("age"), "-d", locked.path], PHRASE)
    assert status == 0
    assert keys.load_recipients(re.search(r"AGE-SECRET-KEY-\w+", shown)[0]) == [locked.public]


@pytest.mark.parametrize("armor", [[], ["--armor"]], ids=["binary", "armored"])
def test_we_open_one_from_age(armor, key, tmp_path):
    path = tmp_path / "key.age"
    assert typing([program("age"), "-p", *armor, "-o", path, key.path], PHRASE, PHRASE)[0] == 0
    assert keys.load_identities(path, PHRASE)[0].public == key.public
    with pytest.raises(errors.BadKey):
        keys.load_recipients(path)
    keys.public_path(path).write_text(key.public)
    assert keys.load_recipients(path) == [key.public]


def test_ones_own_key_protects_unasked_and_opens_when_typed(locked, small, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(locked.path.parents[1]))
    path = pixveil.protect(small.picture, tmp_path / "p.png", mode="frames").target
    assert run_cli("verify", path, stdin=subprocess.DEVNULL).returncode == 2
    status, shown = typing(command("verify", path), PHRASE)
    assert status == 0
    assert PHRASE not in shown


def test_the_environment_gives_it_and_a_wrong_one_is_a_wrong_key(locked, monkeypatch):
    monkeypatch.setenv(VARIABLE, PHRASE)
    assert run_cli("public-key", locked.path).stdout == f"{locked.public}\n"
    monkeypatch.setenv(VARIABLE, "not this one")
    result = run_cli("public-key", locked.path)
    assert result.returncode == 3
    assert "not this one" not in result.stderr


def test_armor_reads_the_same_however_saved(locked):
    text = locked.path.read_text()
    for data in (text.replace("\n", "\r\n").encode("utf-16"), f"# mine\n\n {text}\n".encode()):
        assert locked_message(data, "key") == locked_message(text.encode(), "key") is not None


def test_files_that_cannot_open_are_refused_before_asking(locked, key, tmp_path):
    message, path = locked_message(locked.path.read_bytes(), "key"), tmp_path / "key.age"
    for data, error in (
        (re.sub(rb" \d+\n", b" 23\n", message, count=1), errors.LimitExceeded),
        (message[:30], errors.BadKey),
        (locked.path.read_bytes()[:-12], errors.BadKey),
        (keys.wrap(b"key", key.public), errors.BadKey),
    ):
        path.write_bytes(data)
        with pytest.raises(error):
            keys.load_identities(path)


def test_a_damaged_file_is_not_a_wrong_passphrase(locked, tmp_path):
    (tmp_path / "key.age").write_bytes(locked_message(locked.path.read_bytes(), "key")[:-1])
    with pytest.raises(errors.BadKey):
        keys.load_identities(tmp_path / "key.age", PHRASE)


def test_a_public_key_left_from_another_key_is_refused(locked, tmp_path):
    path = tmp_path / "key.txt"
    shutil.copyfile(keys.public_path(locked.path), keys.public_path(path))
    with pytest.raises(errors.OutputExists):
        pixveil.keygen(path, passphrase=PHRASE)
    path.write_bytes(locked_message(locked.path.read_bytes(), "key") + b"another")
    with pytest.raises(errors.BadKey):
        keys.load_recipients(path)


def test_no_key_is_made_under_an_empty_or_mistyped_passphrase(tmp_path):
    with pytest.raises(errors.UsageError):
        pixveil.keygen(tmp_path / "key", passphrase="")
    assert typing(command("keygen", "-p", "-o", tmp_path / "key"), "one", "two")[0] == 2
    assert list(tmp_path.iterdir()) == []
