"""Which characters are numerals, and which stay in place. A stored format: see docs/fields.md."""

import string
import unicodedata
from collections.abc import Sequence
from functools import cache

from pixveil.errors import UsageError
from pixveil.fields._errors import BadValue

MIN_DOMAIN = 10**6
MAX_LENGTH = 4096  # characters; FF1's time grows with the square of the length

GUARDED = "=+-@\uff1d\uff0b\uff0d\uff20 \t\r\n"
"""What starts a formula in a spreadsheet, and the blanks that it may skip to find one."""


class Alphabets:
    """Sets of characters with none in common. A character's numeral is its index in its set."""

    def __init__(self, sets: Sequence[str]) -> None:
        self.sets = sets
        self.places = {
            character: (characters, numeral)
            for characters in sets
            for numeral, character in enumerate(characters)
        }

    def positions(self, value: str, start: int = 0) -> list[int]:
        """Where `value` has numerals, from `start` on."""
        found = []
        for position in range(start, len(value)):
            if value[position] in self.places:
                found.append(position)
            elif not is_separator(value[position]):
                raise _uncovered(value[position], position)
        return found


def _span(first: int, count: int) -> str:
    return "".join(map(chr, range(first, first + count)))


@cache
def built_in() -> Alphabets:
    half_width = string.digits, string.ascii_uppercase, string.ascii_lowercase
    full_width = _span(0xFF10, 10), _span(0xFF21, 26), _span(0xFF41, 26)
    return Alphabets((*half_width, *full_width, _span(0xAC00, 11172)))


def explicit(alphabet: str) -> Alphabets:
    if not isinstance(alphabet, str) or not 2 <= len(alphabet) <= 65536:
        raise UsageError("an alphabet is a string of 2 to 65,536 characters")
    if len(set(alphabet)) < len(alphabet):
        raise UsageError(
            "the alphabet has a character twice",
            "spell out each character once, as in 0123456789ABCDEF",
        )
    if any(unicodedata.category(character) == "Cs" for character in alphabet):
        raise UsageError("the alphabet is not valid Unicode")
    return Alphabets([alphabet])


@cache
def is_separator(character: str) -> bool:
    category = unicodedata.category(character)
    if category == "So":  # Past Latin-1 these can spell: circled letters, Braille, flags.
        return character <= "\xff"
    return category[0] in "PSZ" or category in ("Cc", "Cf")


def _uncovered(character: str, position: int) -> BadValue:
    category = unicodedata.category(character)
    if category == "Cs":
        return BadValue(
            "is not valid text in the encoding that it was read in",
            "name the file's encoding, as in --encoding cp1252",
        )
    hint = "give --alphabet with every letter and digit that the column uses"
    if category[0] == "M" or "\u1100" <= character <= "\u11ff":
        hint = "the text is decomposed; convert it to Unicode NFC first"
    return BadValue(f"has a character that no alphabet covers, at position {position + 1}", hint)
