"""Reads a table's definition, and refuses what cannot be changed safely in place."""

import logging
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.engine.interfaces import ReflectedColumn

from pixveil.errors import UsageError
from pixveil.fields.sql._connection import UnsafeTable, family
from pixveil.fields.sql._ledger import LEDGER
from pixveil.fields.sql._privileges import sees_triggers

log = logging.getLogger("pixveil")

# Types whose values come back exactly, and compare as they sort.
_KEY_TYPES = (
    sa.Integer,
    sa.String,
    sa.Uuid,
    sa.Date,
    sa.DateTime,
    sa.LargeBinary,
    sa.BINARY,
    sa.VARBINARY,
)

_MYSQL_TABLE = "table_schema = DATABASE() AND table_name = :name"
_PG_TABLE = "to_regclass(quote_ident(:name))"
_TRIGGER = "has an UPDATE trigger, which could copy the plaintext or change other data"
_OBSTACLES = {
    "mysql": {
        "has a storage engine without transactions": "SELECT 1 FROM information_schema.tables t "
        f"JOIN information_schema.engines e ON e.engine = t.engine WHERE {_MYSQL_TABLE} "
        "AND e.transactions <> 'YES'",
        "is system-versioned, so its history would keep the plaintext": "SELECT 1 FROM "
        f"information_schema.tables WHERE {_MYSQL_TABLE} AND table_type = 'SYSTEM VERSIONED'",
        _TRIGGER: "SELECT 1 FROM information_schema.triggers WHERE event_manipulation = 'UPDATE' "
        "AND event_object_schema = DATABASE() AND event_object_table = :name",
    },
    "postgresql": {
        _TRIGGER: "SELECT 1 FROM pg_trigger WHERE NOT tgisinternal AND tgenabled <> 'D' "
        f"AND tgtype & 16 > 0 AND tgrelid IN (SELECT {_PG_TABLE} "
        f"UNION SELECT relid FROM pg_partition_tree({_PG_TABLE}))",
        "has an UPDATE rule": f"SELECT 1 FROM pg_rewrite WHERE ev_class = {_PG_TABLE} "
        "AND ev_type = '2'",
        "is a partition, or takes part in inheritance": "SELECT 1 FROM pg_inherits JOIN pg_class "
        f"ON oid = inhparent WHERE inhrelid = {_PG_TABLE} OR (oid = {_PG_TABLE} AND relkind = 'r')",
    },
    "sqlite": {
        _TRIGGER: "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = :name "
        r"COLLATE NOCASE AND sql REGEXP '(?is)\bUPDATE\b.*\bON\b.*\bBEGIN\b'",
        "is virtual": "SELECT 1 FROM sqlite_master WHERE name = :name AND rootpage = 0",
    },
}
# Yields each column that a foreign key of any schema starts from or points to.
_LINKED = {
    "mysql": "SELECT column_name FROM information_schema.key_column_usage "
    f"WHERE {_MYSQL_TABLE} AND referenced_table_name IS NOT NULL UNION "
    "SELECT referenced_column_name FROM information_schema.key_column_usage "
    "WHERE referenced_table_schema = DATABASE() AND referenced_table_name = :name",
    "postgresql": "SELECT attname FROM pg_attribute, pg_constraint "
    f"WHERE contype = 'f' AND attrelid = {_PG_TABLE} AND (conrelid = attrelid "
    "AND attnum = ANY(conkey) OR confrelid = attrelid AND attnum = ANY(confkey))",
    "sqlite": 'SELECT "from" FROM pragma_foreign_key_list(:name) UNION '
    'SELECT coalesce(f."to", (SELECT name FROM pragma_table_info(:name) WHERE pk = f.seq + 1)) '
    "FROM sqlite_master m, pragma_foreign_key_list(m.name) f "
    """WHERE m.type = 'table' AND f."table" = :name COLLATE NOCASE""",
}
# Yields each column of a unique index, and NULL for an expression.
_UNIQUE = {
    "mysql": "SELECT column_name FROM information_schema.statistics "
    f"WHERE {_MYSQL_TABLE} AND non_unique = 0",
    "postgresql": "SELECT attname FROM pg_index CROSS JOIN unnest(indkey) k "
    "LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = k "
    f"WHERE indrelid = {_PG_TABLE} AND (indisunique OR indisexclusion)",
    "sqlite": "SELECT c.name FROM pragma_index_list(:name) i, pragma_index_info(i.name) c "
    'WHERE i."unique"',
}


@dataclass(frozen=True)
class Table:
    name: str
    schema: str | None  # PostgreSQL's, where each user's search path may differ
    columns: list[str]
    tweak: str | None
    key: list[str]  # tells the rows apart
    unique: list[str]  # the chosen columns that a unique index may involve
    stamped: list[str]  # columns that an UPDATE would set to the time
    resumable: bool  # whether a key value can mark how far the work has come


def describe(
    connection: sa.Connection, name: str, columns: Sequence[str], tweak: str | None
) -> Table:
    inspector, kind = sa.inspect(connection), family(connection)
    tables = [table for table in inspector.get_table_names() if table != LEDGER.name]
    name = _resolve(name, tables, "the database has no table")

    def ask(query: str) -> list[Any]:
        return list(connection.scalars(sa.text(query), {"name": name}))

    for obstacle, query in _OBSTACLES[kind].items():
        if ask(query):
            raise UnsafeTable(f"table {name!r} {obstacle}", "change that first, or use a copy")
    if kind == "mysql" and not sees_triggers(connection, name):
        raise UnsafeTable(
            f"this account cannot see whether table {name!r} has a trigger that copies plaintext",
            "grant it the TRIGGER privilege on the table for this run",
        )
    with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
        known = {column["name"]: column for column in inspector.get_columns(name)}
        primary = inspector.get_pk_constraint(name)["constrained_columns"]
        others = [unique["column_names"] for unique in inspector.get_unique_constraints(name)]
    missing = f"table {name!r} has no column"
    chosen = list(dict.fromkeys(_resolve(column, known, missing) for column in columns))
    linked = {column.casefold() for column in ask(_LINKED[kind]) if column}
    for column in chosen:
        _check_column(known[column], linked)
        if isinstance(known[column]["type"], sa.Integer):
            log.warning("column %r holds integers: it joins with those, not with text", column)
    if tweak is not None:
        tweak = _resolve(tweak, known, missing)
        usable = isinstance(known[tweak]["type"], sa.Integer | sa.String | sa.Uuid)
        if tweak in chosen or "computed" in known[tweak] or not (usable or kind == "sqlite"):
            raise UsageError(
                "the tweak column must hold text, integers or UUIDs, "
                "and be neither encrypted nor generated"
            )

    keys = (key for key in (primary, *others) if _is_key(connection, name, key, known))
    key = next(keys, None)
    in_unique = {*ask(_UNIQUE[kind]), *primary}
    indirect = any(column not in known or "computed" in known[column] for column in in_unique)
    unique = [column for column in chosen if indirect or column in in_unique]
    stamped, schema = [], None
    if kind == "postgresql":
        [schema] = ask(
            "SELECT nspname FROM pg_namespace WHERE oid = "
            f"(SELECT relnamespace FROM pg_class WHERE oid = {_PG_TABLE})"
        )
    if kind == "mysql":
        stamped = ask(
            "SELECT column_name FROM information_schema.columns "
            f"WHERE {_MYSQL_TABLE} AND LOWER(extra) LIKE '%on update%'"
        )
    if key is None:
        partitioned = kind == "postgresql" and ask(f"SELECT 1 FROM pg_partition_tree({_PG_TABLE})")
        row_id = "ctid" if kind == "postgresql" else "_rowid_"
        if kind == "mysql" or partitioned or row_id in known:
            raise UnsafeTable(
                f"table {name!r} has no key that tells its rows apart", "add a primary key"
            )
        return Table(name, schema, chosen, tweak, [row_id], unique, stamped, resumable=False)
    return Table(name, schema, chosen, tweak, key, unique, stamped, resumable=not unique)


def _resolve(name: str, known: Iterable[str], missing: str) -> str:
    """The database's own spelling, so that the ledger has one entry for one column."""
    if name in (known := list(known)):
        return name
    if len(alike := [each for each in known if each.casefold() == name.casefold()]) == 1:
        return alike[0]
    raise UsageError(f"{missing} {name!r}; it has {', '.join(map(repr, known)) or 'none'}")


def _is_one_of(column: ReflectedColumn, types: tuple[type, ...]) -> bool:
    return isinstance(column["type"], types) and not isinstance(column["type"], sa.Enum | mysql.SET)


def _check_column(column: ReflectedColumn, linked: set[str]) -> None:
    name = column["name"]
    if not _is_one_of(column, (sa.String, sa.Integer, sa.types.NullType)):
        raise UnsafeTable(
            f"column {name!r} holds neither free text nor integers", "declare it as TEXT or VARCHAR"
        )
    if "computed" in column or "identity" in column or column.get("autoincrement") is True:
        raise UnsafeTable(f"the database generates the values of column {name!r}")
    if name.casefold() in linked:
        raise UnsafeTable(
            f"column {name!r} is one end of a foreign key",
            "drop the constraint, run this on both ends, and add it again",
        )


def _is_key(
    connection: sa.Connection, table: str, key: list[str], known: dict[str, ReflectedColumn]
) -> bool:
    if not key or any(name not in known or "computed" in known[name] for name in key):
        return False
    if family(connection) != "sqlite":
        return all(_is_one_of(known[n], _KEY_TYPES) and not known[n]["nullable"] for n in key)
    # SQLite lets a primary key hold NULL.
    nulls = sa.or_(*(sa.column(sa.quoted_name(name, True)).is_(None) for name in key))
    query = sa.select(1).select_from(sa.table(sa.quoted_name(table, True))).where(nulls).limit(1)
    return connection.scalar(query) is None
