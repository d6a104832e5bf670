"""Process-wide settings of threads and memory. Only the command makes them, never the library."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8  # glibc's malloc.h


def tune_for_one_job() -> None:
    """Call it before OpenCV is imported, and before any thread starts."""
    # A job's stages already run side by side. OpenCV's workers spin, for 4% more CPU time.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        # With a heap for each thread, every one keeps its own freed frames: 50 MB at 1080p.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
