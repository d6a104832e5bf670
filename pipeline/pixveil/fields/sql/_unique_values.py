"""Gets values out of each other's way in a unique column.

One row's result can equal what another still holds, and servers check after every row. Such a
value is first moved to a spare one, which no row holds or will hold.
"""

import re
import secrets
from collections.abc import Iterator, Sequence
from itertools import chain, count, product
from typing import Any

from pixveil.fields._cipher import FieldCipher

_TRIES = 8
_PUNCTUATION = "!#$%&()*+,./:;<=>?@[]^{|}~"
_IGNORABLE = re.compile(r"[\W_]")


def spares(old: Sequence[Any], new: Sequence[Any], cipher: FieldCipher) -> dict[Any, Any]:
    """A spare for each value of `old` that is in the way of one of `new`."""
    wanted = {_folded(after) for before, after in zip(old, new, strict=True) if after != before}
    blocking = list({value for value in old if value is not None and _folded(value) in wanted})
    taken = wanted | set(map(_folded, old))
    found = {}
    # A spare of the same shape also passes the column's CHECK constraints.
    for _ in range(_TRIES):
        candidates = cipher.encrypt_many(blocking, secrets.token_bytes(8))
        for value, spare in zip(blocking, candidates, strict=True):
            if _folded(spare) not in taken:
                taken.add(_folded(spare))
                found[value] = spare
        blocking = [value for value in blocking if value not in found]
    # The shape is nearly used up. What is too short to encrypt cannot be in the column.
    numbers: Iterator[Any] = chain(range(100_000), count(-1, -1))
    texts = ("".join(text) for size in count(1) for text in product(_PUNCTUATION, repeat=size))
    for value in blocking:
        supply = numbers if isinstance(value, int) else texts
        found[value] = next(spare for spare in supply if _folded(spare) not in taken)
    return found


def unpadded(value: Any) -> Any:
    """A spare as it was written, if it was short and a CHAR column padded it."""
    short = isinstance(value, str) and not value.strip(_PUNCTUATION + " ")
    return value.rstrip() if short else value


def _folded(value: Any) -> Any:
    """Equal wherever a usual collation finds values equal. Being equal more often is harmless."""
    return (_IGNORABLE.sub("", value).casefold() or value) if isinstance(value, str) else value
