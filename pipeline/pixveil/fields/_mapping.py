"""Encrypts one value, step by step as docs/fields.md defines it. A stored format."""

import math
import re
import string
import struct
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

from pixveil.ciphers import FF1
from pixveil.fields import _alphabets
from pixveil.fields._alphabets import GUARDED, MAX_LENGTH, MIN_DOMAIN, Alphabets
from pixveil.fields._errors import BadValue

# The limits of SQL's integer types. No integer is encrypted across one, so it fits where it was.
_INTEGER_EDGES = (-(2**63), -(2**31), -(2**23), 2**23, 2**24, 2**31, 2**32, 2**63, 2**64)
_MAX_INTEGER = 10**100
_UNIT = r"[%$\xa3\xa5\u20a9\u20ac]"
# As spreadsheets write one after its sign: grouped, padded, with a unit or with an exponent.
_NUMBER = re.compile(
    rf"(?:[0-9.,'\xa0\u202f]| [0-9]{{3}}| ?{_UNIT} ?)++(?:(?P<marker>[Ee])[-+]?[0-9]+)?[ \t]*"
)


def mixed_tweak_prefix(radices: Sequence[int]) -> bytes:
    """Gives each pattern of radices a permutation of its own."""
    return struct.pack(f">I{len(radices)}H", len(radices), *radices)


class Mapping:
    """A keyed permutation of the values of each shape."""

    def __init__(self, cipher: str, key: bytes, alphabet: str | None, backend: str) -> None:
        self.alphabet = alphabet
        self.alphabets = (
            _alphabets.built_in() if alphabet is None else _alphabets.explicit(alphabet)
        )
        self._cipher, self._key, self._backend = cipher, key, backend
        self._ff1 = {2: FF1(cipher, key, 2, backend)}

    def ff1(self, radix: int) -> FF1:
        if radix not in self._ff1:
            self._ff1[radix] = FF1(self._cipher, self._key, radix, self._backend)
        return self._ff1[radix]

    def apply(self, value: object, tweak: bytes, decrypt: bool) -> str | int | None:
        if value is None:
            return None
        if isinstance(value, str):
            return self._text(value, tweak, decrypt)
        if isinstance(value, int) and not isinstance(value, bool):
            return self._integer(value, tweak, decrypt)
        raise BadValue(f"is of type {type(value).__name__}, not text or an integer")

    def _integer(self, value: int, tweak: bytes, decrypt: bool) -> int:
        if self.alphabet is not None:
            raise BadValue("is an integer, which cannot take an alphabet")
        if abs(value) >= _MAX_INTEGER:
            raise BadValue("is an integer of more than 100 digits")
        text, band = str(value), bisect_right(_INTEGER_EDGES, value)
        while True:
            text = self._permute(text, self.alphabets, 0, tweak, decrypt)
            if str(result := int(text)) == text and bisect_right(_INTEGER_EDGES, result) == band:
                return result

    def _text(self, value: str, tweak: bytes, decrypt: bool) -> str:
        if len(value) > MAX_LENGTH:
            raise BadValue(f"is longer than {MAX_LENGTH:,} characters")
        if not value.strip(None if self.alphabet is None else " \t\r\n"):
            return value
        lead = len(value) - len(value.lstrip(GUARDED))
        signed = bool(value[:lead].strip())
        if signed and (number := _NUMBER.fullmatch(value, lead)):
            return self._number(number, tweak, decrypt)
        # The walk ends: the value that it starts from passes this test, and is on its cycle.
        while True:
            value = self._permute(value, self.alphabets, lead, tweak, decrypt)
            if value[lead] not in GUARDED and not (signed and _NUMBER.fullmatch(value, lead)):
                return value

    def _number(self, number: re.Match[str], tweak: bytes, decrypt: bool) -> str:
        """Only the digits change: after a sign, any other letter would make a formula."""
        value, lead, at = number.string, number.pos, number.start("marker")
        if at < 0:
            return self._permute(value, self._own_digits, lead, tweak, decrypt)
        result = self._permute(value[:at] + value[at + 1 :], self._own_digits, lead, tweak, decrypt)
        return result[:at] + value[at] + result[at:]

    @cached_property
    def _own_digits(self) -> Alphabets:
        return Alphabets(["".join(c for c in self.alphabets.sets[0] if c in string.digits)])

    def _permute(
        self, value: str, alphabets: Alphabets, start: int, tweak: bytes, decrypt: bool
    ) -> str:
        positions = alphabets.positions(value, start)
        places = [alphabets.places[value[position]] for position in positions]
        radices = [len(characters) for characters, _ in places]
        if math.prod(radices) < MIN_DOMAIN:
            raise BadValue(
                "is too short: fewer than a million values have its shape",
                "FF1 needs as much as 6 digits or 5 letters; pad the value, or empty it",
            )
        numerals = [numeral for _, numeral in places]
        if len(set(radices)) == 1:
            ff1 = self.ff1(radices[0])
            numerals = (ff1.decrypt if decrypt else ff1.encrypt)(numerals, tweak)
        else:
            numerals = self._mixed(numerals, radices, tweak, decrypt)
        result = list(value)
        for position, (characters, _), numeral in zip(positions, places, numerals, strict=True):
            result[position] = characters[numeral]
        return "".join(result)

    def _mixed(
        self, numerals: list[int], radices: list[int], tweak: bytes, decrypt: bool
    ) -> list[int]:
        rank, domain = 0, math.prod(radices)
        for numeral, radix in zip(numerals, radices, strict=True):
            rank = rank * radix + numeral
        step = self.ff1(2).decrypt if decrypt else self.ff1(2).encrypt
        tweak = mixed_tweak_prefix(radices) + tweak
        bits = list(map(int, f"{rank:0{(domain - 1).bit_length()}b}"))
        while True:
            bits = step(bits, tweak)
            if (rank := int("".join(map(str, bits)), 2)) < domain:
                break
        result = []
        for radix in reversed(radices):
            rank, numeral = divmod(rank, radix)
            result.append(numeral)
        return result[::-1]
