"""For tests that start servers and other processes."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def wait_until(condition, seconds=120):
    """Returns the first true value of `condition()`. The limit only keeps a fault from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail("the condition never came true")
        time.sleep(0.01)
    return value


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def refusing_port():
    """A port that refuses connections, and that no other program can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def started(line, ignoring=(), **options):
    """A process that ends with the block, and inherits no ignored signal from the test run."""

    def set_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN if number in ignoring else signal.SIG_DFL)

    with subprocess.Popen(line, preexec_fn=set_signals, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Hold:
    """Keeps a job from finishing its output, so that no machine is too fast to catch it at work."""

    def __init__(self, gate):
        self._gate = gate
        self.engage()

    def environment(self, *, after=0, named=False):
        """A process may first finish `after` outputs. `named` gives .part files, as NFS does."""
        paths = str(Path(__file__).with_name("held")), os.environ.get("PYTHONPATH")
        return os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "HOLD_GATE": str(self._gate),
            "HOLD_AFTER": str(after),
            "HOLD_NAMED": "1" * named,
        }

    def engage(self):
        self._gate.touch()

    def release(self):
        self._gate.unlink(missing_ok=True)
