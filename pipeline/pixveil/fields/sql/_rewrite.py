"""Encrypts and decrypts a table's columns in place."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from pixveil.errors import PixveilError, UsageError, WrongKey
from pixveil.fields._cipher import FieldCipher, distinct_columns
from pixveil.fields._errors import BadValue
from pixveil.fields.sql import _ledger, _unique_values
from pixveil.fields.sql._connection import Database, UnsafeTable, connect
from pixveil.fields.sql._ledger import Ledger, State, WrongState
from pixveil.fields.sql._rows import Key, Row, Rows
from pixveil.fields.sql._table import describe

log = logging.getLogger("pixveil")

Progress = Callable[[int, int | None], None]
BATCH_ROWS = 2000


def encrypt_table(
    database: Database,
    table: str,
    columns: str | Iterable[str],
    cipher: FieldCipher,
    *,
    tweak_column: str | None = None,
    progress: Progress | None = None,
) -> int:
    """Encrypts `columns` in place, or finishes doing so. Returns the number of rows it took."""
    with connect(database) as connection:
        job = _Job(connection, table, columns, cipher, tweak_column, progress, decrypt=False)
        return job.run(assume_encrypted=False)


def decrypt_table(
    database: Database,
    table: str,
    columns: str | Iterable[str],
    cipher: FieldCipher,
    *,
    tweak_column: str | None = None,
    assume_encrypted: bool = False,
    progress: Progress | None = None,
) -> int:
    """Undoes encrypt_table, finished or not.

    `assume_encrypted` is for columns that were filled with ciphertext some other way. Their key
    cannot be checked.
    """
    with connect(database) as connection:
        job = _Job(connection, table, columns, cipher, tweak_column, progress, decrypt=True)
        return job.run(assume_encrypted=assume_encrypted)


class _Job:
    """Encrypting raises the ledger's boundary and decrypting lowers it: each undoes the other."""

    def __init__(
        self,
        connection: sa.Connection,
        table: str,
        columns: str | Iterable[str],
        cipher: FieldCipher,
        tweak_column: str | None,
        progress: Progress | None,
        *,
        decrypt: bool,
    ) -> None:
        self.connection, self.cipher, self.decrypt = connection, cipher, decrypt
        self.progress = progress or (lambda done, total: None)
        with connection.begin():
            self.table = describe(connection, table, distinct_columns(columns), tweak_column)
            self.ledger = Ledger(connection, self.table.name, self.table.schema)
        self.rows = Rows(connection, self.table)
        self.whole = State(cipher.cipher, cipher._key_check, cipher.alphabet, self.table.tweak)

    def run(self, *, assume_encrypted: bool) -> int:
        boundary = self._starting_point(assume_encrypted)
        with self.connection.begin():  # Apart from the rows, since MySQL commits here.
            self.ledger.create()
        try:
            return self._in_batches(boundary) if self.table.resumable else self._at_once()
        finally:
            if any(state.boundary for state in self.ledger.states.values()):
                log.warning(
                    "table %r is partly encrypted; either command goes on from here",
                    self.table.name,
                )
            with suppress(sa.exc.SQLAlchemyError), self.connection.begin():
                self.ledger.drop_if_empty()

    def _starting_point(self, assume_encrypted: bool) -> Key | None:
        states, columns = self.ledger.states, self.table.columns
        for name in columns:
            if name in states:
                self._check_settings(name, states[name])
            elif self.decrypt and not assume_encrypted:
                raise WrongState(
                    f"column {name!r} is not on record as encrypted",
                    "if something else filled it with ciphertext, add --assume-encrypted",
                )
        for name, state in states.items():
            if not self.decrypt and (state.tweak_column in columns or name == self.table.tweak):
                raise WrongState(
                    f"column {name!r} is encrypted, and a tweak column has to stay in the clear"
                )
        unfinished = {name: state.boundary for name, state in states.items() if state.boundary}
        if not unfinished:
            return None
        boundary = next(iter(unfinished.values()))
        if set(unfinished) != set(columns):
            raise WrongState(
                f"a run on {', '.join(map(repr, unfinished))} is unfinished",
                "first encrypt or decrypt exactly those columns",
            )
        if [name for name, *_ in boundary] != self.table.key or not self.table.resumable:
            raise WrongState(
                "the table's keys have changed since the unfinished run", "put them back first"
            )
        log.info("going on from where an earlier run stopped")
        return _ledger.marked_key(boundary)

    def _check_settings(self, name: str, state: State) -> None:
        if not self.decrypt and state.boundary is None:
            raise WrongState(f"column {name!r} is already encrypted")
        for option in ("cipher", "alphabet", "tweak_column"):
            if (used := getattr(state, option)) != getattr(self.whole, option):
                flag = "--" + option.replace("_", "-")
                how = f"without {flag}" if used is None else f"with {flag} {used!r}"
                raise UsageError(f"column {name!r} was encrypted {how}", "give the same options")
        if state.key_check != self.whole.key_check:
            raise WrongKey(
                f"column {name!r} was encrypted with a different key",
                "pick the matching one with --identity",
            )

    def _in_batches(self, boundary: Key | None) -> int:
        total = self._rehearse(boundary)
        done = 0
        while True:
            with self.connection.begin():
                self.ledger.check_unchanged()
                batch, following = self._next_batch(boundary)
                results = self._convert(batch, done)
                self.rows.write(_changes(batch, results))
                ends = (following, boundary) if self.decrypt else (boundary, following)
                self._verify(results, self.rows.read(*ends))
                self._record(following)
            done += len(batch)
            self.progress(done, total)
            if (boundary := following) is None:
                return done

    def _rehearse(self, boundary: Key | None) -> int:
        """Finds a bad value before any row is changed, and counts the rows."""
        total = 0
        while True:
            with self.connection.begin():
                self.ledger.check_unchanged()
                batch, boundary = self._next_batch(boundary)
            total += len(self._convert(batch, total))
            if boundary is None:
                return total

    def _next_batch(self, boundary: Key | None) -> tuple[list[Row], Key | None]:
        """The rows to take next, and the boundary after them, which is None at the end."""
        if self.decrypt:
            rows = self.rows.read(up_to=boundary, limit=BATCH_ROWS + 1, backwards=True)
        else:
            rows = self.rows.read(above=boundary, limit=BATCH_ROWS + 1)
        if len(rows) <= BATCH_ROWS:
            return rows, None
        return rows[:-1], rows[-1 if self.decrypt else -2].key

    def _at_once(self) -> int:
        """One transaction, for when rows must make way for each other or have no lasting key."""
        with self.connection.begin():
            self.ledger.check_unchanged()
            self.rows.lock()
            rows = self.rows.read()
            results = self._convert(rows, 0)
            parked = self._park(rows, results)
            changes = _changes(parked, results)
            for start in range(0, len(changes), BATCH_ROWS):
                self.rows.write(changes[start : start + BATCH_ROWS])
                self.progress(min(start + BATCH_ROWS, len(changes)), len(changes))
            self._verify(results, self.rows.read())
            self._record(None)
        return len(rows)

    def _park(self, rows: list[Row], results: list[Row]) -> list[Row]:
        """Moves aside the values that are in the way. Returns the rows as they then are."""
        spares = [
            _unique_values.spares(
                [r.values[i] for r in rows], [r.values[i] for r in results], self.cipher
            )
            if name in self.table.unique
            else {}
            for i, name in enumerate(self.table.columns)
        ]
        if not any(spares):
            return rows
        parked = [
            row._replace(values=tuple(map(dict.get, spares, row.values, row.values)))
            for row in rows
        ]
        self.rows.write(_changes(rows, parked))
        # A row's key may have changed with it: a chosen column, or PostgreSQL's ctid.
        keys: dict[tuple[object, ...], list[Key]] = {}
        for row in self.rows.read():
            keys.setdefault(self._identity(row), []).append(row.key)
        try:
            return [row._replace(key=keys[self._identity(row)].pop()) for row in parked]
        except (KeyError, IndexError):
            raise self._not_stored() from None

    def _identity(self, row: Row) -> tuple[object, ...]:
        """What a row holds, apart from the parts of its key that writing it changes."""
        moving = {*self.table.columns, "ctid"}
        lasting = (v for name, v in zip(self.table.key, row.key, strict=True) if name not in moving)
        return (*lasting, *map(_unique_values.unpadded, row.values), row.tweak)

    def _convert(self, rows: list[Row], before: int) -> list[Row]:
        apply = self.cipher.decrypt_many if self.decrypt else self.cipher.encrypt_many
        tweaks = None if self.table.tweak is None else [row.tweak for row in rows]
        columns = []
        for place, name in enumerate(self.table.columns):
            try:
                columns.append(apply([row.values[place] for row in rows], tweaks))
            except BadValue as error:
                index = error.index or 0
                where = self._name_row(rows[index], before + index + 1)
                raise error._at(f"{where}, column {name!r},") from None
        return [
            Row(row.key, values, row.tweak)
            for row, values in zip(rows, zip(*columns, strict=True), strict=True)
        ]

    def _name_row(self, row: Row, number: int) -> str:
        """Only integers that stay in the clear are shown: other keys may be personal too."""
        key = dict(zip(self.table.key, row.key, strict=True))
        if all(isinstance(v, int) and name not in self.table.columns for name, v in key.items()):
            return "the row with " + " and ".join(f"{name} = {v}" for name, v in key.items())
        backwards = " descending" if self.decrypt and self.table.resumable else ""
        return f"row {number} by {', '.join(key)}{backwards}"

    def _verify(self, written: Sequence[Row], stored: Sequence[Row]) -> None:
        if Counter(row[1:] for row in written) != Counter(row[1:] for row in stored):
            raise self._not_stored()

    def _not_stored(self) -> PixveilError:
        return UnsafeTable(
            f"table {self.table.name!r} does not give back what was written, so that was undone",
            "a column may trim or convert its values, or another program may be writing",
        )

    def _record(self, boundary: Key | None) -> None:
        state: State | None = None if self.decrypt else self.whole
        if boundary is not None:
            state = replace(self.whole, boundary=_ledger.mark(self.table.key, boundary))
        self.ledger.write(self.table.columns, state)


def _changes(old: Sequence[Row], new: Sequence[Row]) -> list[Row]:
    pairs = zip(old, new, strict=True)
    return [after._replace(key=row.key) for row, after in pairs if after.values != row.values]
