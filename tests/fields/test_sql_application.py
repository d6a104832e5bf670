"""What an application meets: the column type, and connecting."""

import traceback

import pytest
import sqlalchemy as sa
from sqlalchemy import orm

from pixveil.errors import BadInput, PixveilError, UsageError
from pixveil.fields import BadValue, FieldCipher
from pixveil.fields.sql import Encrypted, _connection, decrypt_table, encrypt_table


def test_column_type(db, cipher):
    class Base(orm.DeclarativeBase):
        pass

    class Entry(Base):
        __tablename__ = "log"
        id = orm.mapped_column(sa.Integer, primary_key=True)
        plate = orm.mapped_column(Encrypted(sa.String(8), cipher))
        badge = orm.mapped_column(Encrypted(sa.Integer, cipher))

    Base.metadata.create_all(db.engine)
    with orm.Session(db.engine) as session:
        session.add_all([Entry(id=1, plate="AB12 CDE", badge=1234567), Entry(id=2)])
        session.commit()
        assert db.rows()[0] == (1, cipher.encrypt("AB12 CDE"), cipher.encrypt(1234567))
        for condition in (Entry.plate == "AB12 CDE", Entry.badge.in_([1234567, 7654321])):
            found = session.execute(sa.select(Entry.plate, Entry.badge).where(condition)).one()
            assert tuple(found) == ("AB12 CDE", 1234567)
        assert session.scalar(sa.select(Entry.id).where(Entry.plate.is_(None))) == 2
        with pytest.raises(BadValue):
            session.scalar(sa.select(Entry).where(Entry.plate == "Q5"))
        with pytest.raises(UsageError):
            Entry.plate.like("AB%")
        with pytest.raises(UsageError):
            7654321 - Entry.badge
    decrypt_table(db.url, "log", ["plate", "badge"], cipher, assume_encrypted=True)
    assert db.rows() == [(1, "AB12 CDE", 1234567), (2, None, None)]


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_cached_statements_do_not_mix_up_keys(db, cipher):
    with db.engine.connect() as connection:
        for keyed in (cipher, FieldCipher.from_key(bytes(16))):
            bound = sa.literal("123456", Encrypted(sa.String(6), keyed))
            assert connection.scalar(sa.select(sa.cast(bound, sa.Text))) == keyed.encrypt("123456")


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:s3cret@localhost/db?unix_socket={}/none",
        "postgresql://me@/db?host={}&password=s3cret",
        "mysql://me:a@s3cret@localhost/db?unix_socket={}/none",
        "mysql://me:s3cret/db?unix_socket={}/none",
        "oracle://me:s3cret@/{}",
    ],
)
def test_passwords_stay_out_of_errors(tmp_path, cipher, url):
    with pytest.raises(PixveilError) as caught:
        encrypt_table(url.format(tmp_path), "log", "plate", cipher)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me%40site:a@s3cret@localhost/db",
        "mysql://me/x:s3cret@localhost/db",
        "mysql://me:123/s3cret=b@localhost/db",
        "postgresql://localhost:5432/db?password=a@s3cret",
        "postgresql://me@localhost?password=a@s3cret",
        "postgresql://me@localhost:5432/db?password=a@s3cret",
    ],
)
def test_an_ambiguous_url_is_refused_without_being_quoted(url):
    with pytest.raises(UsageError) as caught:
        _connection._url(url)
    assert "s3cret" not in f"{caught.value} {caught.value.hint}"


def test_escapes_let_a_url_hold_anything():
    url = _connection._url("mysql://me@site:a%40b%2Fc%3F:#@localhost/d%40b?x=%40")
    assert (url.username, url.password, url.host) == ("me@site", "a@b/c?:#", "localhost")
    assert (url.database, url.query["x"]) == ("d@b", "@")


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
@pytest.mark.parametrize("rest", [b"\nsecond line", b"x" * 300])
def test_a_value_that_the_driver_quotes_in_part_is_hidden(db, cipher, rest):
    db.create("id INTEGER PRIMARY KEY, plate TEXT", [(1, b"AB12 CDE \xff" + rest)])
    db.run("UPDATE log SET plate = CAST(plate AS TEXT)")
    with pytest.raises(PixveilError) as caught:
        encrypt_table(db.url, "log", "plate", cipher)
    assert "AB12" not in str(caught.value)


def test_a_missing_sqlite_file_is_not_made(tmp_path, cipher):
    with pytest.raises(BadInput):
        encrypt_table(f"sqlite:///{tmp_path}/none.db", "log", "plate", cipher)
    assert not list(tmp_path.iterdir())
