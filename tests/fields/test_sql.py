import datetime
import random
import signal
import subprocess
import sys
import traceback
import uuid

import pytest
import sqlalchemy as sa

from pixveil.errors import UsageError, WrongKey
from pixveil.fields import BadValue, FieldCipher
from pixveil.fields.sql import (
    DatabaseError,
    UnsafeTable,
    WrongState,
    _connection,
    _rewrite,
    decrypt_table,
    encrypt_table,
)
from pixveil.fields.sql import _unique_values as _parking
from support import run_cli

LOG = "id INTEGER PRIMARY KEY, plate VARCHAR(8), note VARCHAR(20)"
ROWS = [(i, f"AB{i % 90:02} CDE" if i % 7 else None, f"note {i}") for i in range(1, 121)]
ROWS += [(121, "", "empty"), (122, "12가 3456", "Hangul")]


def on(*kinds):
    return pytest.mark.parametrize("db", kinds, indirect=True)


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(_rewrite, "BATCH_ROWS", 25)


def hidden(rows, cipher, place=1):
    return sorted(
        ((*row[:place], cipher.encrypt(row[place]), *row[place + 1 :]) for row in rows),
        key=lambda row: row[0],
    )


def round_trip(db, cipher, place=1):
    rows, schema = db.rows(), db.schema()
    assert encrypt_table(db.url, "log", "plate", cipher) == len(rows)
    assert db.rows() == hidden(rows, cipher, place)
    assert db.schema()["log"] == schema["log"]
    decrypt_table(db.url, "log", "plate", cipher)
    assert (db.rows(), db.schema()) == (rows, schema)


def refused(db, cipher, error=UnsafeTable, column="plate", **options):
    before = db.rows(), db.schema()
    with pytest.raises(error) as caught:
        encrypt_table(db.url, "log", column, cipher, **options)
    assert (db.rows(), db.schema()) == before
    return caught.value


class Stop(Exception):
    pass


def stopped(run, db, cipher, columns="plate"):
    def stop(done, total):
        raise Stop

    with pytest.raises(Stop):
        run(db.url, "log", columns, cipher, progress=stop)


def test_round_trip(db, cipher):
    db.create(LOG, ROWS)
    round_trip(db, cipher)


def test_empty_table(db, cipher):
    db.create(LOG, [])
    round_trip(db, cipher)


def test_never_twice_and_never_with_another_key(db, cipher):
    db.create(LOG, ROWS)
    with pytest.raises(WrongState):
        decrypt_table(db.url, "log", "plate", cipher)
    encrypt_table(db.url, "log", "plate", cipher)
    with pytest.raises(WrongState):
        encrypt_table(db.url, "LOG", ["note", "PLATE"], cipher)
    with pytest.raises(WrongKey):
        decrypt_table(db.url, "log", "plate", FieldCipher.from_key(bytes(16)))
    with pytest.raises(UsageError):
        decrypt_table(db.url, "log", "plate", cipher, tweak_column="id")
    assert db.rows() == hidden(ROWS, cipher)


KILLED = """
import os, signal, sys
import sqlalchemy as sa
from pixveil.fields import FieldCipher, sql
sql._rewrite.BATCH_ROWS = 25
updates = []

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def die_in_the_third_batch(connection, cursor, statement, *rest):
    updates.append(statement.startswith("UPDATE"))
    if sum(updates) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

getattr(sql, sys.argv[1])(sys.argv[2], "log", "plate", FieldCipher.from_key(bytes(range(16))))
"""


@pytest.mark.parametrize(("constraint", "kept"), [("", 50), (", UNIQUE (plate, note)", 0)])
def test_kill_9_then_rerun(db, cipher, constraint, kept):
    db.create(LOG + constraint, ROWS)
    killed = subprocess.run([sys.executable, "-c", KILLED, "encrypt_table", db.url])
    assert killed.returncode == -signal.SIGKILL
    assert db.rows() == hidden(ROWS[:kept], cipher) + ROWS[kept:]
    assert encrypt_table(db.url, "log", "plate", cipher) == len(ROWS) - kept
    assert db.rows() == hidden(ROWS, cipher)


@pytest.mark.parametrize("first", [encrypt_table, decrypt_table])
@pytest.mark.parametrize("then", [encrypt_table, decrypt_table])
def test_an_unfinished_run_can_be_finished_or_undone(db, cipher, first, then):
    db.create(LOG, ROWS)
    if first is decrypt_table:
        encrypt_table(db.url, "log", "plate", cipher)
    stopped(first, db, cipher)
    assert db.rows() not in (ROWS, hidden(ROWS, cipher))
    with pytest.raises(WrongKey):
        then(db.url, "log", "plate", FieldCipher.from_key(bytes(16)))
    with pytest.raises(WrongState):
        then(db.url, "log", ["plate", "note"], cipher)
    then(db.url, "log", "plate", cipher)
    assert db.rows() == (hidden(ROWS, cipher) if then is encrypt_table else ROWS)


def test_resuming_with_a_key_of_many_types(db, cipher):
    columns = {"a": sa.String(4), "b": sa.DateTime(), "c": sa.Uuid(), "d": sa.Date()}
    key = [sa.Column(name, kind, primary_key=True) for name, kind in columns.items()]
    table = sa.Table("log", sa.MetaData(), *key, sa.Column("plate", sa.String(8)))
    table.create(db.engine)
    generator, day = random.Random(4), datetime.date(2024, 3, 31)
    rows = [
        (
            "aB_é"[i % 4],
            datetime.datetime(2024, 3, 31, i % 3),
            uuid.UUID(int=number, version=4),
            day,
            "123456",
        )
        for i, number in enumerate(generator.getrandbits(128) for _ in range(70))
    ]
    with db.engine.begin() as connection:
        connection.execute(table.insert().values(rows))
    for run, expected in ((encrypt_table, cipher.encrypt("123456")), (decrypt_table, "123456")):
        stopped(run, db, cipher)
        assert run(db.url, "log", "plate", cipher) == 45
        assert db.run("SELECT DISTINCT plate FROM log") == [(expected,)]


def test_two_runs_at_once(db, cipher, monkeypatch):
    monkeypatch.setattr(_connection, "LOCK_WAIT_SECONDS", 1)
    db.create(LOG, ROWS)
    outcomes = []

    def attempt(progress=None):
        try:
            encrypt_table(db.url, "log", "plate", cipher, progress=progress)
            outcomes.append("done")
        except (WrongState, DatabaseError):
            outcomes.append("refused")

    attempt(lambda done, total: outcomes or attempt())
    assert sorted(outcomes) == ["done", "refused"]
    assert db.rows() == hidden(ROWS, cipher)


def chain_of(value, cipher, length=30):
    """Values that each encrypt into the next."""
    values = [value]
    while len(values) < length:
        values.append(cipher.encrypt(values[-1]))
    return values


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize(
    ("column", "start"),
    [
        ("CHAR(8) NOT NULL UNIQUE", "AB12 CDE"),
        ("INT UNIQUE", 123456),
        ("CHAR(6) PRIMARY KEY", "123456"),
    ],
)
def test_results_that_other_rows_still_hold(db, cipher, monkeypatch, column, start, crowded):
    if crowded:
        monkeypatch.setattr(_parking, "_TRIES", 0)
    row_key = "" if "PRIMARY" in column else "NOT NULL UNIQUE"
    db.create(f"id INTEGER {row_key}, plate {column}", list(enumerate(chain_of(start, cipher))))
    round_trip(db, cipher)


def test_a_unique_column_that_ignores_case(db, cipher):
    values = chain_of("AB12 CDE", cipher)
    values[::2] = map(str.lower, values[::2])
    collation = " COLLATE NOCASE UNIQUE ON CONFLICT REPLACE" if db.kind == "sqlite" else " UNIQUE"
    check = "CHECK (length(plate) = 8)"
    db.create(f"id INTEGER PRIMARY KEY, plate VARCHAR(8){collation} {check}", [*enumerate(values)])
    if db.kind == "postgresql":
        db.run("CREATE UNIQUE INDEX folded ON log (lower(plate))")
    round_trip(db, cipher)


@on("sqlite", "postgresql")
def test_no_key(db, cipher):
    db.create("id INTEGER, plate VARCHAR(8), note VARCHAR(20)", ROWS + ROWS)
    round_trip(db, cipher)


@on("sqlite", "postgresql")
def test_a_unique_column_and_no_key(db, cipher):
    db.create(
        "id INTEGER, plate CHAR(8) UNIQUE",
        [*enumerate([*chain_of("AB12 CDE", cipher), None, None])],
    )
    round_trip(db, cipher)


@on("postgresql")
def test_a_partitioned_table_is_taken_whole(db, cipher):
    db.run(f"CREATE TABLE log ({LOG}) PARTITION BY HASH (id)")
    db.run("CREATE TABLE part PARTITION OF log FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
    db.run("INSERT INTO log VALUES (1, 'AB12 CDE', '')")
    with pytest.raises(UnsafeTable):
        encrypt_table(db.url, "part", "plate", cipher)
    round_trip(db, cipher)


@on("postgresql")
def test_the_ledger_is_beside_the_table_whatever_the_search_path(db, cipher):
    db.create(LOG, ROWS)
    db.run("CREATE SCHEMA personal")
    options = db.engine.url.query["options"].replace("=", "=personal,")
    encrypt_table(db.engine.url.update_query_dict({"options": options}), "log", "plate", cipher)
    refused(db, cipher, WrongState)


@on("sqlite")
def test_null_in_a_primary_key(db, cipher):
    db.create("id INT, plate TEXT, name TEXT PRIMARY KEY", [(*row[:2], None) for row in ROWS])
    round_trip(db, cipher)


def test_integers(db, cipher):
    values = [100000, 2**31 - 1, -(2**31), None, *range(2_000_000_000, 2_000_000_050)]
    db.create("id INTEGER PRIMARY KEY, plate INTEGER", list(enumerate(values)))
    round_trip(db, cipher)


def test_tweak_column(db, cipher):
    db.create(LOG, ROWS)
    encrypt_table(db.url, "log", "plate", cipher, tweak_column="note")
    assert db.rows() == [(i, cipher.encrypt(plate, note), note) for i, plate, note in ROWS]
    refused(db, cipher, WrongState, "note")
    decrypt_table(db.url, "log", "plate", cipher, tweak_column="note")
    assert db.rows() == ROWS


def test_awkward_names_and_values(db, cipher):
    name, column, value = "my 'log'; 100% \"a\" `b`", "select :x %s (번호)", "1'; \"23456\\ %s"
    table = sa.Table(
        name,
        sa.MetaData(),
        sa.Column("order", sa.Integer, primary_key=True),
        sa.Column(column, sa.String(30), key="value", unique=True),
    )
    table.create(db.engine)
    with db.engine.begin() as connection:
        connection.execute(table.insert().values(value=value))
    encrypt_table(db.url, name, column, cipher)
    with db.engine.connect() as connection:
        assert connection.scalar(sa.select(table.c.value)) == cipher.encrypt(value)


def test_a_bad_value_is_found_before_any_change(db, cipher):
    db.create(LOG, [*ROWS, (777, "Q5", "last")])
    error = refused(db, cipher, BadValue)
    assert "777" in str(error)
    assert "Q5" not in str(error)


def test_unknown_names_list_the_known_ones(db, cipher):
    db.create(LOG, ROWS)
    assert "'plate'" in str(refused(db, cipher, UsageError, "number"))
    with pytest.raises(UsageError, match="'log'"):
        encrypt_table(db.url, "logs", "plate", cipher)


def test_a_server_error_shows_no_value(db, cipher):
    db.create(LOG + ", CHECK (plate LIKE 'AB%')", ROWS[:20])
    shown = "".join(traceback.format_exception(refused(db, cipher, DatabaseError)))
    assert not any(secret in shown for secret in (ROWS[0][1], cipher.encrypt(ROWS[0][1]), "note 1"))


def test_both_ends_of_a_foreign_key_are_refused(db, cipher):
    db.create("plate VARCHAR(8) PRIMARY KEY", [("AB12 CDE",)])
    db.create(
        "id INT PRIMARY KEY, car VARCHAR(8), FOREIGN KEY (car) REFERENCES log (plate)", [], "b"
    )
    refused(db, cipher)
    with pytest.raises(UnsafeTable):
        encrypt_table(db.url, "b", "car", cipher)


def test_update_triggers_are_refused(db, cipher):
    db.create(LOG, ROWS)
    action = {
        "sqlite": "BEGIN SELECT 1; END",
        "mariadb": "SET @seen = OLD.plate",
        "postgresql": "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    }
    db.run(f"CREATE TRIGGER audit BEFORE UPDATE ON log FOR EACH ROW {action[db.kind]}")
    refused(db, cipher)


def account(db, *grants):
    """The URL for a new account that has all that a run needs, and `grants`."""
    url = sa.make_url(db.url)
    db.run(f"CREATE USER {url.database}@localhost")
    for grant in ("SELECT, INSERT, UPDATE, DELETE, CREATE, DROP ON *", *grants):
        db.run(f"GRANT {grant} TO {url.database}@localhost")
    return url.set(username=url.database)


@pytest.fixture
def triggers_need_the_privilege():
    """Has the server pass for a version that is not known to list triggers to every writer."""

    def backdate(connection):
        connection.dialect.server_version_info = (10, 4, 0)

    sa.event.listen(sa.Engine, "engine_connect", backdate)
    yield
    sa.event.remove(sa.Engine, "engine_connect", backdate)


@on("mariadb")
def test_mariadb_shows_a_trigger_to_an_account_without_the_privilege(db, cipher):
    db.create(LOG, ROWS)
    url = account(db)
    assert encrypt_table(url, "log", "plate", cipher) == len(ROWS)
    db.run("CREATE TRIGGER audit BEFORE UPDATE ON log FOR EACH ROW SET @seen = OLD.plate")
    with pytest.raises(UnsafeTable):
        decrypt_table(url, "log", "plate", cipher)


@on("mariadb")
@pytest.mark.usefixtures("triggers_need_the_privilege")
def test_an_account_that_may_be_blind_to_triggers_is_refused(db, cipher):
    db.create(LOG, ROWS)
    db.create(LOG, [], "other")
    with pytest.raises(UnsafeTable) as caught:
        encrypt_table(account(db, "TRIGGER ON other"), "log", "plate", cipher)
    assert "TRIGGER" in caught.value.hint
    assert db.rows() == ROWS


@on("mariadb")
@pytest.mark.usefixtures("triggers_need_the_privilege")
@pytest.mark.parametrize("grant", ["TRIGGER ON log", "TRIGGER ON *", "ALL ON *.*"])
def test_the_trigger_privilege_counts_at_every_level(db, cipher, grant):
    db.create(LOG, ROWS)
    assert encrypt_table(account(db, grant), "log", "plate", cipher) == len(ROWS)


@pytest.mark.parametrize("column", ["DATE", "CHAR(8) GENERATED ALWAYS AS ('AB12 CDE') STORED"])
def test_other_kinds_of_column_are_refused(db, cipher, column):
    db.create(f"id INTEGER PRIMARY KEY, plate {column}", [])
    refused(db, cipher)


@on("mariadb")
@pytest.mark.parametrize("change", ["ENGINE = MyISAM", "ADD SYSTEM VERSIONING", "DROP PRIMARY KEY"])
def test_mariadb_tables_that_are_refused(db, cipher, change):
    db.create(LOG, ROWS)
    db.run(f"ALTER TABLE log {change}")
    refused(db, cipher)


@on("mariadb")
def test_timestamps_stay(db, cipher):
    stamp = "seen TIMESTAMP DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP"
    db.create(f"{LOG}, {stamp}", [(*row, "2020-02-02 02:02:02") for row in ROWS])
    round_trip(db, cipher)


@on("mariadb")
def test_a_column_that_trims_is_caught(db):
    db.create("id INT PRIMARY KEY, plate CHAR(20)", [(i, f"1{i:018b}1") for i in range(20)])
    refused(db, FieldCipher.from_key(bytes(16), alphabet="01 "))


@on("sqlite")
def test_no_plaintext_stays_in_an_sqlite_file(db, cipher, tmp_path):
    db.create(LOG, ROWS)
    db.run("CREATE INDEX plates ON log (plate)")
    encrypt_table(tmp_path / "log.db", "log", "plate", cipher)
    assert b" CDE" not in (tmp_path / "log.db").read_bytes()


@on("mariadb")
def test_command_line(db, key, other_key):
    db.create(LOG, ROWS)
    db.run("CREATE USER clerk@localhost IDENTIFIED BY 's3cret'")
    db.run(f"GRANT ALL ON {db.engine.url.database}.* TO clerk@localhost")
    url = db.url.replace("mysql+pymysql://root", "mariadb://clerk:s3cret")

    def status(verb, identity):
        result = run_cli("fields", verb, url, "--table", "log", "-c", "plate", "-i", identity.path)
        assert "s3cret" not in result.stdout + result.stderr
        return result.returncode

    assert status("encrypt", key) == 0
    wanted = {"plate": FieldCipher(key.path).encrypt("AB05 CDE")}
    assert db.run("SELECT id FROM log WHERE plate = :plate ORDER BY id", wanted) == [(5,), (95,)]
    assert status("decrypt", other_key) == 3
    assert status("decrypt", key) == 0
    assert db.rows() == ROWS
