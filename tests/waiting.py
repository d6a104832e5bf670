"""For tests that start servers and other processes."""

import socket
import time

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
