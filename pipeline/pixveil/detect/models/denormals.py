"""Keeps ONNX Runtime's floating-point mode to the calls that need it.

Denormal numbers slow a model down, so its workers flush them to zero. It sets that mode on the
thread that makes the first session too, and leaves it there, where it would change the caller's
own arithmetic.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_FloatEnvironment = ctypes.c_uint64 * 16  # Room for C's opaque `fenv_t` on any platform.
_C = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)

_flushing: "ctypes.Array[ctypes.c_uint64] | None" = None  # once ONNX Runtime has set it


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """The calling thread does a share of each run, so it needs the workers' mode meanwhile."""
    global _flushing
    own = _environment()
    if _flushing is not None:
        _C.fesetenv(_flushing)
    try:
        yield
    finally:
        if _flushing is None and sys.float_info.min / 2 == 0:
            _flushing = _environment()
        _C.fesetenv(own)


def _environment() -> "ctypes.Array[ctypes.c_uint64]":
    environment = _FloatEnvironment()
    _C.fegetenv(environment)
    return environment
