"""What the signals that ask a program to stop do."""

import signal
from collections.abc import Callable
from typing import NoReturn


def interrupt() -> NoReturn:
    raise KeyboardInterrupt


def on_stop(action: Callable[[], object], *more: signal.Signals) -> None:
    """Calls `action` at the first SIGTERM, SIGHUP or one of `more`.

    The same signal again interrupts, without waiting. A SIGHUP that nohup has ignored stays so.
    """
    seen: set[int] = set()

    def handle(number: int, _frame: object) -> None:
        if number == signal.SIGHUP:  # One closed terminal sends several.
            signal.signal(number, signal.SIG_IGN)
        elif number in seen:
            interrupt()
        first = not seen
        seen.add(number)
        if first:
            action()

    for number in (signal.SIGTERM, *more):
        signal.signal(number, handle)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, handle)
