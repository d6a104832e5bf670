"""What the signals that ask a program to stop do."""

import signal
import sys
import time
from collections.abc import Callable
from typing import NoReturn

if sys.platform == "win32":
    _HANG_UP = signal.SIGBREAK  # Ctrl-Break, or a closed window
else:
    _HANG_UP = signal.SIGHUP

_ECHO_SECONDS = 0.5  # `timeout` signals a process and then its group, which is one request.


def interrupt() -> NoReturn:
    raise KeyboardInterrupt


def on_stop(action: Callable[[], object], *more: signal.Signals) -> None:
    """Calls `action` at the first SIGTERM, SIGHUP or one of `more`.

    The same signal again interrupts, without waiting. A SIGHUP that nohup has ignored stays so.
    """
    seen: dict[int, float] = {}  # when each first came

    def handle(number: int, _frame: object) -> None:
        if number == _HANG_UP:  # One closed terminal sends several.
            signal.signal(number, signal.SIG_IGN)
        elif number in seen and time.monotonic() > seen[number] + _ECHO_SECONDS:
            interrupt()
        first = not seen
        seen.setdefault(number, time.monotonic())
        if first:
            action()

    for number in (signal.SIGTERM, *more):
        signal.signal(number, handle)
    if signal.getsignal(_HANG_UP) != signal.SIG_IGN:
        signal.signal(_HANG_UP, handle)
