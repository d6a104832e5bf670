"""Format-preserving encryption of database columns. Needs the `sql` extra."""

from pixveil.fields.sql._connection import DatabaseError, UnsafeTable
from pixveil.fields.sql._ledger import WrongState
from pixveil.fields.sql._rewrite import decrypt_table, encrypt_table
from pixveil.fields.sql._type import Encrypted

__all__ = [
    "DatabaseError",
    "Encrypted",
    "UnsafeTable",
    "WrongState",
    "decrypt_table",
    "encrypt_table",
]
