"""Runs at Python's start under `waiting.Hold`, and keeps outputs unfinished while a file exists."""

import itertools
import os
import time
from pathlib import Path

_GATE = Path(os.environ["HOLD_GATE"])
_FREE = int(os.environ["HOLD_AFTER"])
_link, _outputs = os.link, itertools.count()


def _held_link(*arguments, **options):
    """An output gets its name by a link."""
    if next(_outputs) >= _FREE:
        while _GATE.exists():
            time.sleep(0.01)
    _link(*arguments, **options)


os.link = _held_link
if os.environ["HOLD_NAMED"] and hasattr(os, "O_TMPFILE"):
    del os.O_TMPFILE
