"""For tests that wait: on servers, other processes and the recorder's clock."""

import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from pixveil.system.clock import LiveClock


def wait_until(condition, seconds=120):
    """Returns the first true value of `condition()`. The limit only keeps a fault from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        if began > deadline:
            pytest.fail("the condition never came true")
        # A costly condition must leave the processor to the work that it waits for.
        time.sleep(max(0.01, 2 * (time.monotonic() - began)))


class ManualClock(LiveClock):
    """Stands still until the test moves it, so a slow machine makes nothing late."""

    # Each starts an hour after the one before, so that recordings sort in the order of the tests.
    _start_dates = count(1_700_000_000, 3600)

    def __init__(self):
        self._start_date = next(self._start_dates)
        self._now = 0.0
        self._readings = 0
        self._deadlines = []
        self._moved = threading.Condition()

    def monotonic(self):
        self._readings += 1
        return self._now

    def unix_us(self):
        return round(1e6 * (self._start_date + self._now))

    def sleep_until(self, deadline, interrupted):
        with self._moved:
            self._deadlines.append(deadline)
            while self._now < deadline and not interrupted():
                self._moved.wait(0.02)
            self._deadlines.remove(deadline)

    def advance(self, seconds):
        with self._moved:
            self.advance_to(self._now + seconds)

    def advance_to(self, moment):
        with self._moved:
            self._now = max(self._now, moment)
            self._moved.notify_all()

    def advance_in_steps(self, seconds):
        """A second at a time, each once the clock has been read again."""
        for _ in range(seconds):
            self.advance(1)
            readings = self._readings
            wait_until(lambda readings=readings: self._readings > readings)

    def next_wake_up(self):
        """When the first sleeping thread is to wake, or None if none sleeps."""
        with self._moved:
            return min((each for each in self._deadlines if each > self._now), default=None)

    def skip_sleeps_until(self, condition):
        """Whenever a thread sleeps, jumps to the end of its sleep, until `condition()` is true."""

        def step():
            # In this order, a thread that met the condition and then slept is not woken.
            wake_up = self.next_wake_up()
            if condition():
                return True
            if wake_up is not None:
                self.advance_to(wake_up)
            return False

        wait_until(step)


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
            "HOLD_NAMED": "1" if named else "",
        }

    def engage(self):
        self._gate.touch()

    def release(self):
        self._gate.unlink(missing_ok=True)
