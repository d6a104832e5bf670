"""Asks a running service to reload, through two files in its folder.

Unlike a signal, this works on every system, needs no process id, and brings back an answer.
"""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pixveil.errors import OutputError, PixveilError, UsageError
from pixveil.system.atomic import atomic_output
from pixveil.system.clock import POLL_INTERVAL

_REQUEST, _ANSWER = ".pixveil-reload", ".pixveil-reloaded"
_NOTICE_TIMEOUT = 5.0  # seconds for the service to take the request
_ANSWER_TIMEOUT = 80.0  # seconds for it to load new models; systemd waits for 90


def request(folder: Path) -> str:
    """Returns what the service changed, or raises its objection to the file."""
    asked, answered = folder / _REQUEST, folder / _ANSWER
    nobody = PixveilError(f"no service that records into {folder} answers", "is it running?")
    try:
        answered.unlink(missing_ok=True)
        with suppress(FileExistsError):
            asked.touch(exist_ok=False)
        if not _wait(lambda: not asked.exists(), _NOTICE_TIMEOUT):
            asked.unlink(missing_ok=True)
            raise nobody
        if not _wait(answered.exists, _ANSWER_TIMEOUT):
            raise PixveilError("the service took the request, and gave no answer", "see its log")
        reply = json.loads(answered.read_bytes())
        answered.unlink()
    except FileNotFoundError:
        raise nobody from None
    except OSError as error:
        raise OutputError(f"cannot write in {folder}: {error.strerror}") from error
    if "error" in reply:
        raise UsageError(reply["error"], reply["hint"])
    return str(reply["changes"])


def take_request(folder: Path) -> bool:
    try:
        (folder / _REQUEST).unlink()
    except OSError:
        return False
    return True


def answer(folder: Path, outcome: str | PixveilError) -> None:
    reply: dict[str, str | None]
    if isinstance(outcome, str):
        reply = {"changes": outcome}
    else:
        reply = {"error": f"nothing has changed: {outcome}", "hint": outcome.hint}
    # On a full disk, the log still has it.
    with suppress(OSError), atomic_output(folder / _ANSWER, force=True) as output:
        output.file.write(json.dumps(reply).encode())


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL)
    return condition()
