"""Format-preserving encryption of values and CSV columns. Databases are in `pixveil.fields.sql`."""

from importlib import import_module
from types import ModuleType

from pixveil.fields._cipher import FieldCipher, derive_key
from pixveil.fields._csv import decrypt_csv, encrypt_csv
from pixveil.fields._errors import BadValue

__all__ = ["BadValue", "FieldCipher", "decrypt_csv", "derive_key", "encrypt_csv"]


def __getattr__(name: str) -> ModuleType:
    """`sql` is loaded on first use, since SQLAlchemy is optional."""
    if name != "sql":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.sql")
