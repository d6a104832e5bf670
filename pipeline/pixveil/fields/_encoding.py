"""Finds a text file's encoding, and reads lines that encode back to the very same bytes."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from blake3 import blake3

from pixveil.errors import BadInput, LimitExceeded, UsageError

CHUNK = 1 << 16
MAX_ROW = 1 << 24  # characters

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_UNMARKED = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CODE_PAGES = ("cp1252", "cp949", "cp1250", "cp1251", "cp932", "gbk", "cp950", "mac-roman", "cp850")
_HANGUL = re.compile("[\uac00-\ud7a3]")


def chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK), b"")


def declared(head: bytes, named: str | None, name: str) -> str | None:
    """The encoding that the file's first bytes or the user give. A mark is read as U+FEFF."""
    if head.startswith(_WORKBOOKS):
        raise BadInput(f"{name} is a workbook, not a CSV file", "save it as CSV first")
    if head.startswith(b"SQLite format 3\0"):
        raise UsageError(f"{name} is an SQLite database", "name a table with --table")
    if named is not None:
        try:
            "a".encode(named)
        except (LookupError, ValueError):
            raise UsageError(f"there is no text encoding {named!r}") from None
        named = codecs.lookup(named).name
    for encoding in _MARKED:
        if head.startswith("\ufeff".encode(encoding)):
            return encoding
    if named in (None, "utf-16") and head.count(0) > len(head) // 8:
        return "utf-16-be" if head[::2].count(0) > head[1::2].count(0) else "utf-16-le"
    return named and _UNMARKED.get(named, named)


def guess(file: BinaryIO, *, encrypted: bool) -> str:
    """CP949 if the whole file reads as Korean and not as UTF-8; else UTF-8.

    Other code pages pass as UTF-8 with stray bytes, which are copied but never encrypted.
    """
    with suppress(UnicodeDecodeError):
        for _ in _strictly(file, "utf-8"):
            pass
        return "utf-8"
    syllables: set[str] = set()
    try:
        for text in _strictly(file, "cp949"):
            syllables.update(_HANGUL.findall(text))
    except UnicodeDecodeError:
        return "utf-8"
    # A Western accent and its next letter can spell a rare syllable. So can ciphertext.
    korean = any(encrypted or len(syllable.encode("euc_kr")) == 2 for syllable in syllables)
    return "cp949" if korean else "utf-8"


def _strictly(file: BinaryIO, encoding: str) -> Iterator[str]:
    file.seek(0)
    return codecs.iterdecode(chunks(file), encoding)


def error_handler(encoding: str) -> str:
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


def lines(data: Iterable[bytes], encoding: str, name: str) -> Iterator[str]:
    """Yields each line with its own CR, LF or CRLF."""
    rest = ""
    for text in _reversibly(data, encoding, name):
        # The last line waits: it may be unfinished, or end between CR and LF.
        *whole, rest = io.StringIO(rest + text, newline="").readlines() or [""]
        yield from whole
        if len(rest) > MAX_ROW:
            raise LimitExceeded(f"{name} has a line of more than {MAX_ROW:,} characters")
    if rest:
        yield rest


def _reversibly(data: Iterable[bytes], encoding: str, name: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)(error_handler(encoding))
    encoder = codecs.getincrementalencoder(encoding)(error_handler(encoding))
    read, rewritten = blake3(), blake3()
    hint = "check --encoding, or save the file as UTF-8"
    try:
        for chunk in data:
            yield (text := decoder.decode(chunk))
            read.update(chunk)
            rewritten.update(encoder.encode(text))
        yield (text := decoder.decode(b"", final=True))
        rewritten.update(encoder.encode(text, final=True))
    except UnicodeError:
        raise BadInput(f"{name} is not valid {encoding}", hint) from None
    if read.digest() != rewritten.digest():  # Some code pages spell a character in two ways.
        raise BadInput(f"{name} would not keep its bytes when written as {encoding}", hint)


def readings(text: str, encoding: str) -> list[str]:
    """What `text` may say, if `encoding` is only a guess. The likeliest comes first."""
    if text.isascii():
        return [text]
    data, found = text.encode(encoding, error_handler(encoding)), []
    for candidate in (encoding, *_CODE_PAGES):
        with suppress(UnicodeDecodeError):
            found.append(data.decode(candidate))
    return found


def can_hold(text: str, encoding: str) -> bool:
    try:
        data = text.encode(encoding)
    except UnicodeEncodeError:
        return False
    # Python spells the syllables that EUC-KR lacks in eight bytes, which spreadsheets do not read.
    if encoding == "euc_kr" and data != text.encode("cp949", "replace"):
        return False
    return data.decode(encoding) == text
