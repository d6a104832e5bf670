"""The terminal that standard input may be, and what its shell leaves undone."""

import glob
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


def expand_stars(words: list[str]) -> list[str]:
    """Windows's shells leave `*` to the program. A word that matches no file stays as it is."""
    expanded = []
    for word in words:
        pattern = "*".join(map(glob.escape, word.split("*")))
        if "*" in word and (matches := glob.glob(pattern)):  # noqa: PTH207
            expanded += sorted(matches)
        else:
            expanded.append(word)
    return expanded
