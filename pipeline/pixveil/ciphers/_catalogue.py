"""The ciphers and backends that this installation has."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from pixveil import _native
from pixveil.ciphers import _cuda
from pixveil.errors import PixveilError, UsageError


@dataclass(frozen=True, slots=True)
class CipherInfo:
    """A cipher's name, and its sizes in bytes."""

    name: str
    key_size: int
    block_size: int


CIPHERS: Mapping[str, CipherInfo] = MappingProxyType(
    {row[0]: CipherInfo(*row) for row in _native.ciphers()}
)


def backends() -> list[str]:
    """The backends that can run here, slowest first. Where there is a GPU, this starts CUDA."""
    return _native.backends() + (["cuda"] if _cuda.usable() else [])


def resolve_backend(backend: str) -> str:
    """The backend that a name, or "auto", stands for here.

    For "auto" that is the CPU's fastest, although very large calls may go to the GPU.

    Raises UsageError for an unknown name, and BackendUnavailable for one that cannot run here.
    """
    if not isinstance(backend, str):
        raise UsageError(f"a backend's name must be a string, not {type(backend).__name__}")
    if backend == "cuda":
        _cuda.prepare()
        return backend
    try:
        # Escaped, since a command line can hold line breaks and bytes that are not text.
        return _native.resolve_backend(backend.encode("unicode_escape").decode())
    except PixveilError as error:
        error.hint = f"choose from auto, {', '.join(backends())}"
        raise


def cpu_backend(resolved: str) -> str:
    """The backend for the part of the work that stays on the CPU."""
    return "auto" if resolved == "cuda" else resolved
