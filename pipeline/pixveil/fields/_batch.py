"""Gives what `Mapping` gives, for many strings of one shape at a time."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixveil.fields._alphabets import GUARDED, MAX_LENGTH, MIN_DOMAIN, is_separator
from pixveil.fields._mapping import Mapping, mixed_tweak_prefix

Array = NDArray[Any]

MIN_GROUP = 8  # Fewer values are quicker one by one.
_CODE_POINTS = 0x110000
_UNSEEN, _SEPARATOR, _UNCOVERED, _FIRST_SET = range(4)


class Batch:
    """Leaves to `Mapping` whatever is rare or wrong, so each rule and error has one home."""

    def __init__(self, mapping: Mapping) -> None:
        self._mapping = mapping
        self._sets = [_codes(characters) for characters in mapping.alphabets.sets]
        self._kinds = np.zeros(_CODE_POINTS, np.uint8)
        self._numerals = np.zeros(_CODE_POINTS, np.uint16)
        for kind, codes in enumerate(self._sets, _FIRST_SET):
            self._kinds[codes] = kind
            self._numerals[codes] = np.arange(len(codes))

    def apply(
        self, values: list[str], tweaks: bytes | list[bytes], decrypt: bool
    ) -> tuple[list[Any], list[int]]:
        """The results, and the indices of the values that are still as they were."""
        if set(self._mapping.alphabet or "") & set(GUARDED):
            return values, list(range(len(values)))
        codes = _codes("".join(values)).copy()
        lengths = np.fromiter(map(len, values), np.intp, len(values))
        ends = np.cumsum(lengths)
        left = np.ones(len(values), bool)
        sizes = [lengths]
        if not isinstance(tweaks, bytes):
            sizes.append(np.fromiter(map(len, tweaks), np.intp, len(tweaks)))
        for alike in _equal_rows(np.column_stack(sizes)):
            if not 0 < (length := int(lengths[alike[0]])) <= MAX_LENGTH:
                continue
            starts = ends[alike] - length
            windows = np.lib.stride_tricks.sliding_window_view(codes, length, writeable=True)
            texts = windows[starts]
            kinds = self._kinds_of(texts)
            for rows in _equal_rows(kinds):
                group = texts[rows]
                if self._permute(group, kinds[rows[0]], _select(tweaks, alike[rows]), decrypt):
                    windows[starts[rows]] = group
                    left[alike[rows]] = False
        text = codes.tobytes().decode("utf-32-le", "surrogatepass")
        results = [text[start:end] for start, end in pairwise([0, *ends.tolist()])]
        return results, np.flatnonzero(left).tolist()

    def _kinds_of(self, texts: Array) -> Array:
        kinds = self._kinds.take(texts)
        if not kinds.all():
            for code in np.unique(texts[kinds == _UNSEEN]).tolist():
                self._kinds[code] = _SEPARATOR if is_separator(chr(code)) else _UNCOVERED
            kinds = self._kinds.take(texts)
        if self._mapping.alphabet is not None:
            kinds[np.isin(texts[:, 0], _codes(GUARDED)), 0] = _UNCOVERED
        return kinds

    def _permute(self, texts: Array, shape: Array, tweaks: Array, decrypt: bool) -> bool:
        """Changes `texts` in place, or returns False."""
        positions = np.flatnonzero(shape >= _FIRST_SET)
        sets = [self._sets[kind - _FIRST_SET] for kind in shape[positions].tolist()]
        radices = list(map(len, sets))
        domain, mixed = math.prod(radices), len(set(radices)) > 1
        if _UNCOVERED in shape or domain < MIN_DOMAIN or (mixed and domain >= 2**63):
            return False
        if mixed and shape[0] == _SEPARATOR and radices.count(26) == 1:
            return False  # It may be a signed number with an exponent, or become one.
        numerals = self._numerals.take(texts[:, positions])
        if mixed:
            numerals = self._mixed(numerals, radices, tweaks, decrypt)
        else:
            ff1 = self._mapping.ff1(radices[0])
            numerals = (ff1.decrypt_many if decrypt else ff1.encrypt_many)(numerals, tweaks)
        for position, codes, column in zip(positions, sets, numerals.T, strict=True):
            texts[:, position] = codes.take(column)
        return True

    def _mixed(self, numerals: Array, radices: list[int], tweaks: Array, decrypt: bool) -> Array:
        ff1, domain = self._mapping.ff1(2), math.prod(radices)
        step = ff1.decrypt_many if decrypt else ff1.encrypt_many
        prefix = np.frombuffer(mixed_tweak_prefix(radices), np.uint8)
        prefix = np.broadcast_to(prefix, (*tweaks.shape[:-1], len(prefix)))
        tweaks = np.concatenate([prefix, tweaks], axis=-1)
        weights = np.array([math.prod(radices[i + 1 :]) for i in range(len(radices))], np.int64)
        ranks = numerals @ weights
        spare_bits = 64 - (domain - 1).bit_length()
        walking = np.arange(len(ranks))
        while len(walking):
            bits = np.unpackbits(ranks[walking].astype(">i8").view(np.uint8)).reshape(-1, 64)
            own_tweaks = tweaks if tweaks.ndim == 1 else tweaks[walking]
            bits[:, spare_bits:] = step(bits[:, spare_bits:], own_tweaks)
            ranks[walking] = np.packbits(bits).view(">i8")
            walking = walking[ranks[walking] >= domain]
        result: Array = ranks[:, None] // weights % radices
        return result


def _codes(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _select(tweaks: bytes | Sequence[bytes], rows: Array) -> Array:
    if isinstance(tweaks, bytes):
        return np.frombuffer(tweaks, np.uint8)
    joined = b"".join([tweaks[row] for row in rows.tolist()])
    return np.frombuffer(joined, np.uint8).reshape(len(rows), len(joined) // len(rows))


def _equal_rows(table: Array) -> Iterator[Array]:
    """Yields the indices of each set of at least MIN_GROUP equal rows."""
    if (table == table[0]).all():
        groups = [np.arange(len(table))]
    else:
        rows = np.ascontiguousarray(table).view(f"V{table[0].nbytes}").ravel()
        order = np.argsort(rows)
        groups = np.split(order, np.flatnonzero(rows[order[1:]] != rows[order[:-1]]) + 1)
    return (group for group in groups if len(group) >= MIN_GROUP)
