"""Connects, keeps other runs out, and reports failures without passwords or values."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import exc

from pixveil.errors import BadInput, PixveilError, UsageError

Database = str | sa.URL | os.PathLike[str]
"""A URL, or the path of an SQLite file as a `Path`."""

# Long enough for a server to notice that a killed run has gone.
LOCK_WAIT_SECONDS = 30
_ADVISORY_LOCK = int.from_bytes(b"pixveil")
_DRIVERS = {
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "sqlite": "sqlite",
}
# The last @ ends the login, and nothing before it could end a host or the password.
_UNAMBIGUOUS = re.compile(r"[\w+]+://([^:/?]*(:[^@/?]*)?@)?[^@]*")
# To the end of the line: a value can hold quotes and line breaks, and drivers cut long ones short.
_QUOTED = re.compile(r"""['"].*""")


class DatabaseError(PixveilError, RuntimeError):
    """The database could not be reached, or refused a statement."""


class UnsafeTable(BadInput):
    """Changing this table in place could lose data or leave a copy of it."""


def family(connection: sa.Connection) -> str:
    """One of mysql, postgresql and sqlite."""
    return connection.dialect.name.replace("mariadb", "mysql")


@contextmanager
def connect(database: Database) -> Iterator[sa.Connection]:
    url = _url(database)
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
    except (ImportError, exc.NoSuchModuleError):
        raise UsageError(
            f"the driver {url.drivername} is not installed", "pip install 'pixveil[sql]'"
        ) from None
    except (exc.ArgumentError, ValueError, TypeError):
        raise UsageError("the database URL has a part that its driver does not take") from None
    try:
        with _open(engine) as connection:
            _prepare(connection)
            yield connection
    except exc.StatementError as error:
        # Servers quote the values that they refuse, so the cause is not chained either.
        cause = _QUOTED.sub("(hidden)", _first_line(error, url))
        hint = "nothing is lost; fix the cause and run this again"
        raise DatabaseError(f"the database reported: {cause}", hint) from None
    finally:
        engine.dispose()


def _url(database: Database) -> sa.URL:
    if isinstance(database, os.PathLike):
        database = sa.URL.create("sqlite", database=os.fspath(database))
    malformed = UsageError(
        "the database URL is malformed",
        "write DIALECT://USER@HOST/DATABASE; in a password write @ / ? as %40 %2F %3F, "
        "and after the host write @ as %40",
    )
    try:
        url = sa.make_url(database)
    except (exc.ArgumentError, ValueError):
        raise malformed from None
    if url.get_backend_name() not in _DRIVERS:
        raise UsageError("the URL is not for MySQL, MariaDB, PostgreSQL or SQLite")
    url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
    if url.get_backend_name() == "sqlite":
        # SQLite would make the file.
        if "uri" not in url.query and not Path(url.database or "").is_file():
            raise BadInput("there is no such SQLite file", "a URL starts with DIALECT://")
    elif isinstance(database, str) and not _UNAMBIGUOUS.fullmatch(database):
        raise malformed  # Part of the password would be taken for the host, and shown.
    return url


def _open(engine: sa.Engine) -> sa.Connection:
    try:
        return engine.connect()
    except (exc.SQLAlchemyError, TypeError, ValueError) as error:
        cause = _first_line(error, engine.url)
        raise DatabaseError(f"cannot connect to the database: {cause}") from None


def _first_line(error: Exception, url: sa.URL) -> str:
    cause = getattr(error, "orig", None) or error
    text = " ".join(map(str, cause.args)) or type(cause).__name__
    secrets = [url.password or ""]
    for name, values in url.normalized_query.items():
        secrets += values if "pass" in name.lower() else ()
    for secret in filter(None, secrets):
        text = text.replace(secret, "***")
    return text.partition("\n")[0]


def _prepare(connection: sa.Connection) -> None:
    """A server's lock ends with the connection. SQLite has none; the ledger keeps runs apart."""
    run = connection.exec_driver_sql
    if family(connection) == "sqlite":
        run(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")
        run("PRAGMA secure_delete = ON")  # Freed pages would keep the plaintext.
        connection.commit()
        # Python's driver would begin only at the first write, after the rows were read.
        connection.connection.dbapi_connection.isolation_level = None  # type: ignore[union-attr]
        sa.event.listen(connection, "begin", lambda _: run("BEGIN IMMEDIATE"))
        return
    if family(connection) == "mysql":
        if run("SELECT DATABASE()").scalar() is None:
            raise UsageError("the URL names no database", "end it with /DATABASE")
        run("SET autocommit = 0, time_zone = '+00:00'")
        run("SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')")
        name = "LEFT(CONCAT('pixveil ', DATABASE()), 64)"
        locked = run(f"SELECT GET_LOCK({name}, {LOCK_WAIT_SECONDS})").scalar() == 1
    else:
        run("SET row_security = off")  # A policy that hides rows is then an error.
        run(f"SET LOCAL lock_timeout = {LOCK_WAIT_SECONDS * 1000}")
        try:
            run(f"SELECT pg_advisory_lock({_ADVISORY_LOCK})")
            locked = True
        except exc.OperationalError:
            locked = False
    if not locked:
        raise DatabaseError("another pixveil is at work in this database", "let it finish")
    connection.commit()
