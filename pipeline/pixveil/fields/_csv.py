"""Rewrites some columns of a CSV file, and copies every other byte."""

import codecs
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, TypedDict, Unpack

from pixveil.errors import BadInput, UsageError
from pixveil.fields import _encoding, _header, _rows
from pixveil.fields._alphabets import GUARDED
from pixveil.fields._cipher import FieldCipher, distinct_columns
from pixveil.fields._errors import BadValue
from pixveil.system.atomic import atomic_output

log = logging.getLogger("pixveil")

PathLike = str | os.PathLike[str]
Progress = Callable[[int, int | None], None]

_DOS_END = "\x1a"  # Older exporters end a file with it.
_BATCH_ROWS = 4096
_BATCH_CHARACTERS = 1 << 22


class CsvOptions(TypedDict, total=False):
    tweak_column: str | None
    delimiter: str | None
    encoding: str | None
    header_row: int | None
    ragged: bool
    force: bool
    progress: Progress | None


def encrypt_csv(
    source: PathLike,
    target: PathLike,
    columns: str | Iterable[str],
    cipher: FieldCipher,
    **options: Unpack[CsvOptions],
) -> int:
    """Writes `source` to `target` with `columns` encrypted, and returns the number of rows."""
    job = _CsvJob(Path(source), distinct_columns(columns), cipher, False, **options)
    return job.run(Path(target))


def decrypt_csv(
    source: PathLike,
    target: PathLike,
    columns: str | Iterable[str],
    cipher: FieldCipher,
    **options: Unpack[CsvOptions],
) -> int:
    """Undoes encrypt_csv, given the same columns, cipher and options."""
    job = _CsvJob(Path(source), distinct_columns(columns), cipher, True, **options)
    return job.run(Path(target))


@dataclass
class _CsvJob:
    source: Path
    columns: list[str]
    cipher: FieldCipher
    decrypt: bool
    tweak_column: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    ragged: bool = False
    force: bool = False
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise UsageError("the delimiter is one character, and not a quote or a line break")
        self._beyond_ascii = False  # whether any result depends on the encoding
        self._short_rows: tuple[int, int] = (0, 0)  # how many, and the first

    def run(self, target: Path) -> int:
        try:
            file = self.source.open("rb")
        except OSError as error:
            raise BadInput(f"cannot read {self.source}: {error.strerror}") from error
        with file, atomic_output(target, force=self.force, sources=[self.source]) as output:
            head = file.read(_encoding.CHUNK)
            encoding = _encoding.declared(head, self.encoding, str(self.source))
            if guessed := encoding is None and file.seekable():
                encoding = _encoding.guess(file, encrypted=self.decrypt)
                file.seek(len(head))
            encoding = encoding or "utf-8"
            lines = _encoding.lines(chain([head], self._chunks(file)), encoding, str(self.source))
            count = self._copy(lines, output.file, encoding)
            if guessed and self._beyond_ascii:
                self._confirm_guess(encoding, output.file)
        if self._short_rows[0]:
            log.warning(
                "rows that end before a chosen column were copied as they are: %d, from row %d on",
                *self._short_rows,
            )
        return count

    def _chunks(self, file: BinaryIO) -> Iterator[bytes]:
        size = os.fstat(file.fileno()).st_size or None
        for count, chunk in enumerate(_encoding.chunks(file), 1):
            yield chunk
            if self.progress:
                self.progress(count * _encoding.CHUNK + len(chunk), size)

    def _confirm_guess(self, encoding: str, written: BinaryIO) -> None:
        if not self.decrypt and _encoding.guess(written, encrypted=True) != encoding:
            raise BadInput(
                f"once encrypted, {self.source} would no longer be recognised as {encoding}",
                f"give --encoding {encoding}, now and when you decrypt",
            )
        if encoding != "utf-8":
            log.warning("read %s as %s; if it is not, give --encoding", self.source, encoding)

    def _copy(self, lines: Iterator[str], output: BinaryIO, encoding: str) -> int:
        encode = codecs.getincrementalencoder(encoding)(_encoding.error_handler(encoding)).encode
        top = list(islice(lines, _header.SEARCHED_LINES + max(self.header_row or 0, 0)))
        header = _header.find(
            [line.removeprefix("\ufeff") for line in top[:1]] + top[1:],
            self.columns if self.tweak_column is None else [*self.columns, self.tweak_column],
            delimiter=self.delimiter,
            header_row=self.header_row,
            encoding=encoding,
            source=str(self.source),
        )
        chosen, tweak_place = self._places(header)
        output.write(encode("".join(top[: header.lines])))
        join, count = (header.delimiter or "").join, 0
        for first, batch in self._batches(chain(top[header.lines :], lines), header):
            filled = self._filled(batch, first, len(header.cells), max(chosen))
            tweaks = None if tweak_place is None else self._tweaks(filled, tweak_place)
            for place, name in chosen.items():
                self._rewrite(filled, place, name, tweaks, encoding)
            output.write(encode("".join([join(cells) + end for cells, end in batch])))
            count += len(filled)
        output.write(encode("", final=True))
        return count

    def _places(self, header: _header.HeaderRow) -> tuple[dict[int, str], int | None]:
        if set(self.cipher.alphabet or "") & {*'"\r\n', *(header.delimiter or _header.DELIMITERS)}:
            raise UsageError(
                "the alphabet has the file's delimiter, a quote or a line break",
                "leave it out of the alphabet, and it stays in place",
            )
        if header.delimiter and header.delimiter.isalnum():
            raise UsageError("the delimiter cannot be a letter or a digit")
        chosen = {}
        for name in self.columns:
            if len(places := header.places(name)) > 1:
                log.warning("%d columns are called %r, and all are included", len(places), name)
            chosen.update(dict.fromkeys(places, name))
        if self.tweak_column is None:
            return chosen, None
        tweak_place, *others = header.places(self.tweak_column)
        if others or tweak_place in chosen:
            raise UsageError("the tweak column must be a single column that is not encrypted")
        return chosen, tweak_place

    def _batches(
        self, lines: Iterator[str], header: _header.HeaderRow
    ) -> Iterator[tuple[int, list[_rows.Row]]]:
        """Yields rows, with the number of the first."""
        size = 0

        def measured() -> Iterator[str]:
            nonlocal size
            for line in lines:
                size += len(line)
                yield line

        first = header.number + 1
        batch: list[_rows.Row] = []
        try:
            for row in _rows.rows(measured(), header.delimiter):
                batch.append(row)
                if len(batch) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
                    yield first, batch
                    first, batch, size = first + len(batch), [], 0
        except _rows.BadQuote as error:
            raise BadInput(f"row {first + len(batch)} of {self.source} {error}") from None
        yield first, batch

    def _filled(
        self, batch: list[_rows.Row], first: int, width: int, last_place: int
    ) -> dict[int, list[str]]:
        """The cells of the rows that are not blank, by row number."""
        filled = {}
        for number, (cells, _) in enumerate(batch, first):
            if len(cells) == 1 and cells[0].strip() in ("", _DOS_END):
                continue
            filled[number] = cells
            if len(cells) == width:
                continue
            if not self.ragged and any(_rows.content(cell).strip() for cell in cells[width:]):
                raise BadInput(
                    f"row {number} of {self.source} has {len(cells)} cells, and the header {width}",
                    "a stray delimiter may have moved a value out of its column; "
                    "if it has not, add --ragged",
                )
            if len(cells) <= last_place:
                self._short_rows = self._short_rows[0] + 1, self._short_rows[1] or number
        return filled

    def _tweaks(self, rows: dict[int, list[str]], place: int) -> dict[int, bytes]:
        tweaks = {}
        for number, cells in rows.items():
            text = _rows.content(cells[place]) if place < len(cells) else ""
            self._beyond_ascii |= not text.isascii()
            try:
                tweaks[number] = text.encode()
            except UnicodeEncodeError:
                raise BadInput(
                    f"the tweak in row {number} of {self.source} is not valid text",
                    "name the file's encoding, as in --encoding cp1252",
                ) from None
        return tweaks

    def _rewrite(
        self,
        rows: dict[int, list[str]],
        place: int,
        name: str,
        tweaks: dict[int, bytes] | None,
        encoding: str,
    ) -> None:
        numbers = [number for number, cells in rows.items() if place < len(cells)]
        # A doubled quote stays doubled: quotes are in no alphabet.
        parts = [_rows.unwrap(rows[number][place]) for number in numbers]
        own_tweaks = None if tweaks is None else [tweaks[number] for number in numbers]
        apply = self.cipher.decrypt_many if self.decrypt else self.cipher.encrypt_many
        try:
            results = apply([text for _, text, _ in parts], own_tweaks)
        except BadValue as error:
            raise error._at(f"row {numbers[error.index or 0]}, column {name!r},") from None
        limited = not encoding.startswith("utf")
        guarded = not set(self.cipher.alphabet or "").isdisjoint(GUARDED)
        for number, (opening, text, closing), result in zip(numbers, parts, results, strict=True):
            # A new sign just inside the quote is a formula, and new blanks after it are padding.
            if guarded and not opening and text.lstrip(" ").startswith('"'):
                raise BadValue(
                    "has text after its closing quote",
                    "quote the whole cell, or leave signs and blanks out of the alphabet",
                    f"row {number}, column {name!r},",
                )
            if not (text.isascii() and result.isascii()):
                self._beyond_ascii = True
                if limited and not _encoding.can_hold(result, encoding):
                    raise BadValue(
                        f"gives a character that {encoding} lacks",
                        "save the file as UTF-8; for EUC-KR, --encoding cp949 has every syllable",
                        f"row {number}, column {name!r},",
                    )
            rows[number][place] = opening + result + closing
