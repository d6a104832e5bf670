"""The record of which columns are encrypted, and how far. A stored format: see docs/fields.md.

It is a table of its own in the same database, so it changes in the rows' own transaction.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import date, datetime
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from pixveil.errors import BadInput, Unsupported

LEDGER = sa.Table(
    "pixveil_fields",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("table_name", sa.Text, nullable=False),
    sa.Column("column_name", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    mysql_engine="InnoDB",
    mysql_charset="utf8mb4",
    mariadb_engine="InnoDB",
    mariadb_charset="utf8mb4",
)
_VERSION = 1
_PARSERS: dict[str, Callable[[str], Any]] = {
    "int": int,
    "float": float,
    "str": str,
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "UUID": UUID,
}


class WrongState(BadInput):
    """The column is already encrypted, is not encrypted, or another run has it."""


@dataclass(frozen=True)
class State:
    """Rows whose key is at most `boundary` are encrypted; all rows, if it is None."""

    cipher: str
    key_check: str
    alphabet: str | None
    tweak_column: str | None
    boundary: list[list[str]] | None = None  # for each key column: its name, type and value


def mark(names: Sequence[str], key: Sequence[Any]) -> list[list[str]]:
    return [
        [name, type(value).__name__, value.hex() if isinstance(value, bytes) else str(value)]
        for name, value in zip(names, key, strict=True)
    ]


def marked_key(boundary: list[list[str]]) -> tuple[Any, ...]:
    return tuple(_PARSERS[kind](text) for _, kind, text in boundary)


class Ledger:
    """One table's entries, as this run last saw them."""

    def __init__(self, connection: sa.Connection, table: str, schema: str | None) -> None:
        self._connection, self._table = connection, table
        self._store = LEDGER.to_metadata(sa.MetaData(), schema) if schema else LEDGER
        self.states = self._read()

    def check_unchanged(self) -> None:
        """Each transaction starts with this, so two runs can never both take the same step."""
        if self._read() != self.states:
            raise WrongState(f"another pixveil is at work on {self._table!r}", "let it finish")

    def create(self) -> None:
        self._store.create(self._connection, checkfirst=True)

    def drop_if_empty(self) -> None:
        any_entry = sa.select(self._store.c.id).limit(1)
        if self._exists() and self._connection.scalar(any_entry) is None:
            self._store.drop(self._connection)

    def write(self, columns: Sequence[str], state: State | None) -> None:
        """None says that the columns are in the clear."""
        old = [entry.id for entry in self._entries() if entry.column_name in columns]
        self._connection.execute(self._store.delete().where(self._store.c.id.in_(old)))
        if state is not None:
            text = json.dumps({"version": _VERSION, **asdict(state)})
            new = [{"table_name": self._table, "column_name": c, "state": text} for c in columns]
            self._connection.execute(self._store.insert(), new)
        self.states = self._read()

    def _exists(self) -> bool:
        return sa.inspect(self._connection).has_table(LEDGER.name, self._store.schema)

    def _entries(self) -> list[Any]:
        # Names are compared here, since the server's collation may ignore their case.
        entries = self._connection.execute(sa.select(self._store))
        return [entry for entry in entries if entry.table_name == self._table]

    def _read(self) -> dict[str, State]:
        entries = self._entries() if self._exists() else []
        return {entry.column_name: _parse(entry.state) for entry in entries}


def _parse(text: str) -> State:
    try:
        found = json.loads(text)
        version = found["version"]
        if version == _VERSION:
            state = State(**{field.name: found[field.name] for field in fields(State)})
            marked_key(state.boundary or [])
            return state
    except (ValueError, KeyError, TypeError):
        raise BadInput(f"the table {LEDGER.name} has a damaged entry") from None
    raise Unsupported(f"a later pixveil wrote the table {LEDGER.name}", "upgrade pixveil")
