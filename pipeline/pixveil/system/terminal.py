"""The terminal that standard input may be."""

import os
import sys
from contextlib import suppress

if sys.platform == "win32":
    import msvcrt
else:
    import termios

STDIN = 0


def discard_typed() -> None:
    if sys.platform == "win32":
        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        with suppress(termios.error):
            termios.tcflush(STDIN, termios.TCIFLUSH)


def is_in_background() -> bool:
    """Reading the terminal would then suspend the whole process."""
    if sys.platform != "win32":
        with suppress(OSError):
            return os.tcgetpgrp(STDIN) != os.getpgrp()
    return False
