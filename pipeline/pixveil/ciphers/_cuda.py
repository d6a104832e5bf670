"""Whether the GPU can run, and when "auto" gives it work."""

import logging
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pixveil import _native
from pixveil.ciphers._arguments import integer
from pixveil.errors import BackendUnavailable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

COMPILED = _native.CUDA_MISSING is None

# Below these, the calls to queue the work cost too much of what the GPU would save.
MIN_CALL_BYTES = 16 << 20
MIN_SLICE_BYTES = 64 << 10
# The runtime takes up to a second to start, so "auto" first waits for this much in large calls.
START_AFTER_BYTES = 1 << 30

_SIZES = {name: sizes for name, *sizes in _native.ciphers()}
_log = logging.getLogger("pixveil")


def prepare(name: str = "pipo-128") -> str:
    """Self-tests a cipher on the current GPU, once, and gives the GPU's name."""
    if not COMPILED:
        raise BackendUnavailable(
            f"pixveil was built without CUDA: {_native.CUDA_MISSING}",
            "install it from source on Linux with nvcc on PATH, or use --backend auto",
        )
    try:
        return _native.cuda_prepare(name)
    except BackendUnavailable as error:
        error.hint = "--backend auto gives the same bytes on the CPU"
        raise


def usable() -> bool:
    try:
        prepare()
    except BackendUnavailable:
        return False
    return True


def pinned_buffer(size: int) -> "NDArray[np.uint8]":
    """`size` zero bytes of page-locked memory, which the cuda backend reaches with no extra copy.

    It is slow to make and cannot be swapped out, so make a few and use them again.
    """
    size = integer(size, "size", 0, sys.maxsize)
    prepare()
    return _native.cuda_pinned(size)


class Chooser:
    """Decides for "auto". Threads may race here, which at worst repeats a measurement."""

    def __init__(self) -> None:
        self._large_bytes = 0
        self._wins: dict[tuple[str, int], bool] = {}
        self._given_up = not COMPILED

    def gains(self, name: str, size: int, threads: int, slice_size: int) -> bool:
        """Whether the GPU is ready for this call on host memory, and faster than the CPU."""
        if self._given_up or size < MIN_CALL_BYTES or slice_size < MIN_SLICE_BYTES:
            return False
        self._large_bytes += size
        if self._large_bytes < START_AFTER_BYTES:
            return False
        return self.ready(name, lambda: self._is_faster(name, threads))

    def ready(self, name: str, wanted: Callable[[], bool] = lambda: True) -> bool:
        """Whether the cipher passes its self-test and is wanted. A failure is reported once."""
        if self._given_up:
            return False
        try:
            prepare(name)
            return wanted()
        except BackendUnavailable as error:
            self._given_up = True
            if _native.cuda_has_driver():
                _log.warning("%s; the ciphers stay on the CPU", error)
            return False

    def _is_faster(self, name: str, threads: int) -> bool:
        if (name, threads) not in self._wins:
            self._wins[name, threads] = _gpu_wins_race(name, threads)
            if self._wins[name, threads]:
                _log.info("large buffers of %s go to the %s", name, prepare(name))
        return self._wins[name, threads]


def _gpu_wins_race(name: str, threads: int) -> bool:
    """The bus, the memory and the CPU's vectors all count, so the two are timed on public data."""
    key, iv = map(bytes, _SIZES[name])
    data = bytearray(MIN_CALL_BYTES)
    cpu, gpu = _native.BlockCipher(name, key, "auto", threads), _native.CudaCipher(name, key)

    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    on_gpu = min(seconds(lambda: gpu.ctr(iv, data, data, 0, threads)) for _ in range(3))
    return on_gpu < min(seconds(lambda: cpu.ctr(iv, data, data)) for _ in range(3))


def size_of(data: Any) -> int:
    """In bytes, or 0 for what the native module will refuse."""
    try:
        return memoryview(data).nbytes
    except (TypeError, ValueError, BufferError):
        return 0


auto = Chooser()


def chosen(
    name: str, backend: str, size: int, threads: int = 1, slice_size: int = sys.maxsize
) -> bool:
    """Whether a call on `size` bytes of host memory goes to the GPU."""
    return backend == "cuda" or (backend == "auto" and auto.gains(name, size, threads, slice_size))
