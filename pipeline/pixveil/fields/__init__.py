"""Format-preserving encryption of values and CSV columns. Databases are in `pixveil.fields.sql`."""

from pixveil.fields._cipher import FieldCipher, derive_key
from pixveil.fields._csv import decrypt_csv, encrypt_csv
from pixveil.fields._errors import BadValue

__all__ = ["BadValue", "FieldCipher", "decrypt_csv", "derive_key", "encrypt_csv"]
