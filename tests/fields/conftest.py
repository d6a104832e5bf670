"""Private MariaDB and PostgreSQL servers, each on a Unix socket in a temporary folder."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa

from pixveil.fields import FieldCipher
from support import unavailable
from waiting import wait_until

_numbers = itertools.count()


@pytest.fixture(scope="session")
def cipher():
    return FieldCipher.from_key(bytes(range(16)))


def _find(name):
    folders = [os.environ["PATH"], "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return found or unavailable(f"needs the {name} program")


@contextmanager
def _home():
    """A short path, as sockets need, and how to run there. The servers refuse to be root."""
    with tempfile.TemporaryDirectory(prefix="pixveil-") as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        yield folder, options


@contextmanager
def _serving(command, options, url, stop):
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")

    def answers():
        assert server.poll() is None
        try:
            engine.connect().close()
        except sa.exc.OperationalError:
            return False
        return True

    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
        try:
            wait_until(answers)
            yield engine
        finally:
            server.send_signal(stop)


@pytest.fixture(scope="session")
def mariadb_server():
    install, server = _find("mariadb-install-db"), _find("mariadbd")
    with _home() as (folder, options):
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        open_root = "--auth-root-authentication-method=normal"
        subprocess.run([install, *common, open_root, "--skip-test-db"], check=True, **options)
        command = [server, *common, "--skip-networking", f"--socket={folder}/socket"]
        command += ["--character-set-server=utf8mb4", f"--tmpdir={folder}"]
        url = f"mysql+pymysql://root@localhost/?unix_socket={folder}/socket"
        with _serving(command, options, url, signal.SIGKILL) as engine:
            yield engine


@pytest.fixture(scope="session")
def postgresql_server():
    initdb, server = _find("initdb"), _find("postgres")
    with _home() as (folder, options):
        settings = ["--username=root", "--auth=trust", "--encoding=UTF8", "--no-locale", "-N"]
        subprocess.run([initdb, "-D", "data", *settings], check=True, **options)
        command = [server, "-D", "data", "-k", folder, "-h", "", "-F"]
        url = f"postgresql+psycopg://root@/postgres?host={folder}"
        with _serving(command, options, url, signal.SIGINT) as engine:
            yield engine


class Database:
    """An empty database. Statements quote names with double quotes, whatever the server."""

    def __init__(self, kind, url):
        self.kind, self.url = kind, url.render_as_string(hide_password=False)
        self.engine = sa.create_engine(url)

    def run(self, statement, rows=None):
        if self.kind == "mariadb":
            statement = statement.replace('"', "`")
        with self.engine.begin() as connection:
            result = connection.execute(sa.text(statement), rows)
            return list(map(tuple, result)) if result.returns_rows else None

    def create(self, definition, rows, table="log"):
        self.run(f'CREATE TABLE "{table}" ({definition})')
        if rows:
            marks = ", ".join(f":v{index}" for index in range(len(rows[0])))
            bound = [{f"v{index}": value for index, value in enumerate(row)} for row in rows]
            self.run(f'INSERT INTO "{table}" VALUES ({marks})', bound)

    def rows(self, table="log"):
        return sorted(self.run(f'SELECT * FROM "{table}"'), key=lambda row: row[0])

    def schema(self):
        metadata = sa.MetaData()
        metadata.reflect(self.engine)
        return {
            name: (
                str(sa.schema.CreateTable(table).compile(self.engine)),
                {index.name for index in table.indexes},
            )
            for name, table in metadata.tables.items()
        }


@pytest.fixture(params=["sqlite", "mariadb", "postgresql"])
def db(request, tmp_path):
    if request.param == "sqlite":
        url = sa.make_url(f"sqlite:///{tmp_path}/log.db")
    else:
        server = request.getfixturevalue(f"{request.param}_server")
        name = f"test{next(_numbers)}"
        with server.connect() as connection:
            connection.exec_driver_sql(f"CREATE SCHEMA {name}")
        if request.param == "mariadb":
            url = server.url.set(database=name)
        else:
            url = server.url.update_query_dict({"options": f"-csearch_path={name}"})
    database = Database(request.param, url)
    yield database
    database.engine.dispose()
