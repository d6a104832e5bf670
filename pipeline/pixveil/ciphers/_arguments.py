"""Checks on what the native module cannot take as it comes."""

import operator
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeAlias

from pixveil.errors import UsageError

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Buffer as _Buffer

# NumPy's stubs declare the buffer protocol only from Python 3.12 on.
Buffer: TypeAlias = "_Buffer | NDArray[Any]"


def integer(value: int, role: str, least: int, most: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"{role} must be an integer, not {type(value).__name__}") from None
    if not least <= number <= most:
        raise UsageError(f"{role} must be from {least} to {most}, not {number}")
    return number


def copied(buffer: Buffer, role: str) -> bytes:
    """A buffer's bytes. Those of an array of objects would be addresses, new in every process."""
    try:
        view = memoryview(buffer)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise UsageError(f"{role} must be a buffer, such as bytes") from None
    if "O" in re.sub(":[^:]*:", "", view.format):  # Colons enclose the name of a field.
        raise UsageError(f"{role} holds Python objects, not bytes")
    return view.tobytes()


def check_cipher(name: str, known: Collection[str]) -> None:
    hint = f"choose from {', '.join(known)}"
    if not isinstance(name, str):
        # Not quoted: with the arguments in the wrong order, this is the key.
        raise UsageError(f"a cipher's name must be a string, not {type(name).__name__}", hint)
    if name not in known:
        raise UsageError(f"there is no cipher named {name!r}", hint)
