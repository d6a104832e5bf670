"""What tests need from outside the checkout, and what happens when it is missing."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("PIXVEIL_SHARED", ROOT.parent / "shared"))


def unavailable(reason):
    """Skips in a bare clone. CI installs everything, so there it is a failure."""
    if os.environ.get("PIXVEIL_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        unavailable(f"needs shared/{relative} beside the checkout")
    return path


def program(name):
    return shutil.which(name) or unavailable(f"needs the {name} program")


def ssh_key(path, kind="ed25519", passphrase=""):
    options = "-q", "-t", kind, "-a", "1", "-C", path.name, "-N", passphrase, "-f", path
    size = ("-b", "2048") if kind == "rsa" else ()
    subprocess.run([program("ssh-keygen"), *options, *size], check=True)
    return SimpleNamespace(path=path, public=path.with_name(f"{path.name}.pub"))


def command(*arguments):
    return [sys.executable, "-m", "pixveil", *map(str, arguments)]


def run_cli(*arguments, **options):
    """Runs pixveil as a user does. Whatever happens, it must show no traceback."""
    result = subprocess.run(
        command(*arguments), capture_output=True, text=True, timeout=600, **options
    )
    assert "Traceback" not in result.stderr
    assert "bug in pixveil" not in result.stderr
    return result


def send_environment(pipe):
    """Runs in a child process, which can import this module but not a test's."""
    pipe.send(dict(os.environ))


def answer_and_hang(pipe):
    print("hanging", flush=True)
    pipe.send(None)
    threading.Event().wait()
