"""The statements that read and write a table's rows, with names quoted and values bound."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from pixveil.fields.sql._connection import UnsafeTable, family
from pixveil.fields.sql._table import Table

Key = tuple[Any, ...]


class Row(NamedTuple):
    key: Key
    values: tuple[Any, ...]
    tweak: Any


class _Raw(sa.types.UserDefinedType[Any]):
    """Passes values to and from the driver as they are, with no cast."""

    cache_ok = True


class Rows:
    def __init__(self, connection: sa.Connection, table: Table) -> None:
        self._connection, self._name = connection, table.name
        tweak = [] if table.tweak is None else [table.tweak]
        names = dict.fromkeys([*table.key, *table.columns, *tweak, *table.stamped])
        columns = {name: sa.column(sa.quoted_name(name, True), _Raw()) for name in names}
        clause = sa.table(sa.quoted_name(table.name, True), *columns.values())
        self._key = [columns[name] for name in table.key]
        self._select = sa.select(
            *(columns[name].label(None) for name in (*table.key, *table.columns)),
            sa.null() if table.tweak is None else columns[table.tweak].label(None),
        ).with_for_update()
        self._count = sa.select(sa.func.count()).select_from(clause)

        count = len(table.key) + len(table.columns)
        self._parameters = [f"pixveil_parameter_{index}" for index in range(count)]
        bound = [sa.bindparam(name, type_=_Raw()) for name in self._parameters]
        new: dict[Any, Any] = {columns[name]: columns[name] for name in table.stamped}
        new.update(zip(map(columns.get, table.columns), bound[len(table.key) :], strict=True))
        self._update = (
            clause.update()
            .where(*(column == value for column, value in zip(self._key, bound, strict=False)))
            .values(new)
            # A constraint's own ON CONFLICT REPLACE would delete the other row.
            .prefix_with("OR ABORT", dialect="sqlite")
        )

    def count(self, above: Key | None = None, up_to: Key | None = None) -> int:
        return self._connection.scalar(self._count.where(*self._range(above, up_to))) or 0

    def read(
        self,
        above: Key | None = None,
        up_to: Key | None = None,
        *,
        limit: int | None = None,
        backwards: bool = False,
    ) -> list[Row]:
        """The rows in the order of their keys, locked until the transaction ends."""
        order = [column.desc() if backwards else column.asc() for column in self._key]
        query = self._select.where(*self._range(above, up_to)).order_by(*order).limit(limit)
        width = len(self._key)
        return [
            Row(row[:width], row[width:-1], str(row[-1]) if isinstance(row[-1], UUID) else row[-1])
            for row in self._connection.execute(query)
        ]

    def write(self, rows: Sequence[Row]) -> None:
        if rows:
            bound = [dict(zip(self._parameters, r.key + r.values, strict=True)) for r in rows]
            if self._connection.execute(self._update, bound).rowcount != len(rows):
                raise UnsafeTable(f"the key of table {self._name!r} does not find each row once")

    def lock(self) -> None:
        """Keeps writers out until the transaction ends. Elsewhere, reading every row does."""
        if family(self._connection) == "postgresql":
            name = self._connection.dialect.identifier_preparer.quote_identifier(self._name)
            self._connection.execute(sa.DDL(f"LOCK TABLE {name} IN EXCLUSIVE MODE"))  # type: ignore[no-untyped-call]

    def _range(self, above: Key | None, up_to: Key | None) -> list[sa.ColumnElement[bool]]:
        """Spelt out column by column: MySQL scans the whole index for `(a, b) > (1, 2)`."""
        conditions = []
        for key, upper in ((above, False), (up_to, True)):
            if key is not None:
                *leading, (column, value) = zip(self._key, key, strict=True)
                condition = column <= value if upper else column > value
                for column, value in reversed(leading):
                    within = column <= value if upper else column >= value
                    condition = within & ((column != value) | condition)
                conditions.append(condition)
        return conditions
