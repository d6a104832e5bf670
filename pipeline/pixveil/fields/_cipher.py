"""The field key, and the cipher that applications hold."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self, TypeVar, cast

from blake3 import blake3

from pixveil.ciphers._arguments import copied
from pixveil.errors import BadKey, UsageError
from pixveil.fields._batch import MIN_GROUP, Batch
from pixveil.fields._errors import BadValue
from pixveil.fields._mapping import Mapping
from pixveil.keys import identities as keys

Value = TypeVar("Value", bound=str | int | None)
Tweak = str | bytes | int | None

KEY_SIZES = {"pipo-128": 16, "pipo-256": 32, "aes-128": 16, "aes-192": 24, "aes-256": 32}
_CHUNK = 4096  # values; their arrays then stay in the processor's cache


def derive_key(identity: keys.KeySources | None = None, cipher: str = "pipo-128") -> bytes:
    """An identity's field key. It opens no protected file, so an application can hold it alone."""
    size = _key_size(cipher)
    secrets = {key.secret for key in keys.load_identities(identity)}
    if len(secrets) > 1:
        raise BadKey(
            f"fields take one key, and {len(secrets)} were given",
            "nothing in a value tells which key it is under; name a file with just that key",
        )
    if (secret := secrets.pop()) is None:
        raise BadKey("fields take only age's X25519 keys", "make one with: pixveil keygen -o KEY")
    context = f"pixveil fields 1 key {cipher}"
    return blake3(secret.encode("ascii"), derive_key_context=context).digest(size)


class FieldCipher:
    """Encrypts text and integers into others of the same shape. None and blanks stay as they are.

    Equal values under equal tweaks give equal results, and nothing is authenticated. Threads may
    share an object.
    """

    def __init__(
        self,
        identity: keys.KeySources | None = None,
        *,
        cipher: str = "pipo-128",
        alphabet: str | None = None,
        backend: str = "auto",
    ) -> None:
        self._set_up(derive_key(identity, cipher), cipher, alphabet, backend)

    @classmethod
    def from_key(
        cls,
        key: bytes,
        *,
        cipher: str = "pipo-128",
        alphabet: str | None = None,
        backend: str = "auto",
    ) -> Self:
        """Uses `key` as FF1's own. It must be random, or come from `derive_key`."""
        _key_size(cipher)
        if not isinstance(key, bytes | bytearray | memoryview):
            raise BadKey("a raw key is given as bytes")
        made = cls.__new__(cls)
        made._set_up(copied(key, "key"), cipher, alphabet, backend)
        return made

    def _set_up(self, key: bytes, cipher: str, alphabet: str | None, backend: str) -> None:
        self._mapping = Mapping(cipher, key, alphabet, backend)
        self._key_check = blake3(key, derive_key_context="pixveil fields 1 key check").hexdigest(16)
        self.cipher = cipher
        self.alphabet = alphabet

    def __repr__(self) -> str:
        return f"<FieldCipher {self.cipher}>"

    def encrypt(self, value: Value, tweak: Tweak = None) -> Value:
        """Raises BadValue for a value that is too short, or has letters outside the alphabets."""
        return cast(Value, self._mapping.apply(value, _tweak_bytes(tweak), False))

    def decrypt(self, value: Value, tweak: Tweak = None) -> Value:
        """Undoes encrypt. A wrong key or tweak gives a wrong value, not an error."""
        return cast(Value, self._mapping.apply(value, _tweak_bytes(tweak), True))

    def encrypt_many(
        self, values: Iterable[Value], tweaks: Tweak | Iterable[Tweak] = None
    ) -> list[Value]:
        """Gives what encrypt gives for each, faster. `tweaks` is one for all, or one for each."""
        return self._apply_many(values, tweaks, False)

    def decrypt_many(
        self, values: Iterable[Value], tweaks: Tweak | Iterable[Tweak] = None
    ) -> list[Value]:
        """Undoes encrypt_many."""
        return self._apply_many(values, tweaks, True)

    @cached_property
    def _batch(self) -> Batch:
        return Batch(self._mapping)

    def _apply_many(
        self, values: Iterable[Value], tweaks: Tweak | Iterable[Tweak], decrypt: bool
    ) -> list[Value]:
        if isinstance(values, str | bytes):
            raise UsageError("values must be a sequence of values, not one string")
        values = list(values)
        encoded: bytes | list[bytes]
        if isinstance(tweaks, Iterable) and not isinstance(tweaks, str | bytes | bytearray):
            if len(encoded := list(map(_tweak_bytes, tweaks))) != len(values):
                raise UsageError(f"{len(values):,} values came with {len(encoded):,} tweaks")
        else:
            encoded = _tweak_bytes(tweaks)
        results = []
        for start in range(0, len(values), _CHUNK):
            part = slice(start, start + _CHUNK)
            own_tweaks = encoded if isinstance(encoded, bytes) else encoded[part]
            results += self._apply_chunk(values[part], own_tweaks, decrypt, start)
        return results

    def _apply_chunk(
        self, values: list[Any], tweaks: bytes | list[bytes], decrypt: bool, start: int
    ) -> list[Any]:
        if len(values) < MIN_GROUP:
            results, left = values, list(range(len(values)))
        elif set(map(type, values)) == {str}:
            results, left = self._batch.apply(values, tweaks, decrypt)
        else:
            texts = [value if isinstance(value, str) else "" for value in values]
            results, left = self._batch.apply(texts, tweaks, decrypt)
        for index in left:
            tweak = tweaks if isinstance(tweaks, bytes) else tweaks[index]
            try:
                results[index] = self._mapping.apply(values[index], tweak, decrypt)
            except BadValue as error:
                raise error._at(f"the value at index {start + index}", start + index) from None
        return results


def _key_size(cipher: str) -> int:
    if cipher not in KEY_SIZES:
        raise UsageError(f"fields have no cipher {cipher!r}", f"choose from {', '.join(KEY_SIZES)}")
    return KEY_SIZES[cipher]


def _tweak_bytes(tweak: object) -> bytes:
    if tweak is None:
        return b""
    if isinstance(tweak, bytes | bytearray):
        return bytes(tweak)
    if not isinstance(tweak, str | int) or isinstance(tweak, bool):
        raise UsageError(f"a tweak is text, bytes or an integer, not {type(tweak).__name__}")
    try:
        return str(tweak).encode()
    except UnicodeEncodeError:
        raise UsageError("a tweak is not valid Unicode") from None


def distinct_columns(columns: str | Iterable[str]) -> list[str]:
    names = list(dict.fromkeys([columns] if isinstance(columns, str) else columns))
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise UsageError("name each column to work on", "add --column NAME")
    return names
