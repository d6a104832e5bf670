"""Whether a MySQL or MariaDB account is shown a table's triggers.

Triggers fire for every account, but MySQL lists them only for one with the TRIGGER privilege.
"""

import re
from collections.abc import Iterable

import sqlalchemy as sa

# From this version on, if not earlier, MariaDB lists them for whoever may update the table.
_MARIADB_LISTS_ALL = (10, 11)
_NAME = r"""\*|`(?:[^`]|``)+`|"(?:[^"]|"")+"|\w+"""
_GRANT = re.compile(rf"(GRANT|REVOKE) (.+?) ON ({_NAME})\.({_NAME}) (?:TO|FROM) ")
_COLUMN_LIST = re.compile(r"\(.*?\)")


def sees_triggers(connection: sa.Connection, table: str) -> bool:
    version = connection.dialect.server_version_info or ()
    if getattr(connection.dialect, "is_mariadb", False) and version >= _MARIADB_LISTS_ALL:
        return True
    # Unlike information_schema, SHOW GRANTS includes the active roles.
    grants = connection.scalars(sa.text("SHOW GRANTS")).all()
    database: str = connection.scalars(sa.text("SELECT DATABASE()")).one()
    return has_trigger_privilege(grants, database, table)


def has_trigger_privilege(grants: Iterable[str], database: str, table: str) -> bool:
    """Reads the lines of SHOW GRANTS. Where they leave doubt, the answer is no."""
    everywhere = revoked = False
    by_pattern: dict[str, bool] = {}
    for grant in filter(None, map(_GRANT.match, grants)):
        verb, privileges, on_database, on_table = grant.groups()
        names = _COLUMN_LIST.sub("", privileges).split(", ")
        trigger = "TRIGGER" in names or "ALL PRIVILEGES" in names
        name = _unquoted(on_database)
        if verb == "REVOKE":
            revoked |= trigger and name == database
        elif on_database == "*":
            everywhere |= trigger
        elif on_table == "*":
            if _matches(name, database):
                by_pattern[name] = by_pattern.get(name, False) or trigger
        elif trigger and (name, _unquoted(on_table)) == (database, table):
            return True
    # Of several patterns that match a database, the server applies only one: an exact name first.
    exact = [held for name, held in by_pattern.items() if name.replace("\\", "") == database]
    applied = exact or list(by_pattern.values())
    return (everywhere and not revoked) or (bool(applied) and all(applied))


def _unquoted(name: str) -> str:
    quote = name[0]
    return name[1:-1].replace(quote * 2, quote) if quote in '`"' else name


def _matches(pattern: str, database: str) -> bool:
    """A grant names its databases as LIKE does."""
    wildcards = {"%": ".*", "_": "."}
    parts = (wildcards.get(part, re.escape(part[-1])) for part in re.findall(r"\\?.", pattern))
    return re.fullmatch("".join(parts), database) is not None
