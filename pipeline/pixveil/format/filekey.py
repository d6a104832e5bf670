"""A file's random key, how it is wrapped, and the keys that are derived from it."""

import hmac
import secrets
import struct
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum

from blake3 import blake3

from pixveil import ciphers, limits
from pixveil.errors import DamagedFile
from pixveil.format import aes
from pixveil.format.header import Core, Header, Slot
from pixveil.keys import identities as keys
from pixveil.keys import wrapping
from pixveil.keys.signing import Signer

KEY_SIZE = 32  # Bytes.
# PIPO's block has 64 bits: 2^16 blocks under one key keep a collision near 2^-32.
SLICE_BYTES = 512 << 10

_SLICE = struct.Struct(">QI")


class Purpose(StrEnum):
    """BLAKE3 context strings."""

    HEADER_MAC = "pixveil format 1 header mac"
    RECORD_MAC = "pixveil format 1 record mac"
    BODY = "pixveil format 1 record body"
    PIXELS = "pixveil format 1 pixels"
    DOCUMENT = "pixveil regions document 1"


class FileKey:
    """The secret of one file, bound to its core and to the backend that will do the work."""

    def __init__(self, core: Core, secret: bytes, backend: str = "auto") -> None:
        self.core = core
        self.core_bytes = bytes(core)
        self.backend = backend
        self.opened_by: str | None = None  # the public keys that unlocked it
        self.signer: Signer | None = None  # who signs what is written under it
        self._cipher = (
            aes.CIPHER if core.cipher == aes.CIPHER.name else ciphers.CIPHERS[core.cipher]
        )
        self._secret = secret
        self._keys = {
            purpose: blake3(secret + self.core_bytes, derive_key_context=purpose).digest()
            for purpose in Purpose
        }

    @classmethod
    def generate(cls, core: Core, backend: str = "auto", signer: Signer | None = None) -> "FileKey":
        """A key to write a file with. Its `core` names `signer`, or nobody."""
        core = replace(core, signer=signer.public if signer else b"")
        key = cls(core, secrets.token_bytes(KEY_SIZE), backend)
        key.signer = signer
        return key

    @classmethod
    def unlock(
        cls, header: Header, identities: Sequence[keys.Identity], backend: str = "auto"
    ) -> "FileKey":
        key = cls.unwrap(header.core, header.slots, identities, backend)
        key.check(header)
        return key

    @classmethod
    def unwrap(
        cls, core: Core, slots: Sequence[Slot], identities: Sequence[keys.Identity], backend: str
    ) -> "FileKey":
        """As `unlock`, but only a record's MAC will show that the key is the file's."""
        secret, opener = wrapping.unwrap(slots, identities, bytes(core))
        key = cls(core, secret, backend)
        key.opened_by = opener
        return key

    def check(self, header: Header) -> None:
        mac = self.mac(Purpose.HEADER_MAC, header.authenticated_bytes())
        if len(self._secret) != KEY_SIZE or not hmac.compare_digest(mac, header.mac):
            raise DamagedFile("the header was altered")

    def header(
        self, recipients: Sequence[str], keeping: Sequence[Slot] = (), quorum: int | None = None
    ) -> Header:
        """A header with a slot for each recipient, after those in `keeping`."""
        limits.check_count(len(keeping) + len(recipients), limits.KEY_SLOTS, "key slots")
        added = wrapping.wrap(self._secret, recipients, self.core_bytes, quorum)
        header = Header(self.core, (*keeping, *added), b"")
        return replace(header, mac=self.mac(Purpose.HEADER_MAC, header.authenticated_bytes()))

    def mac(self, purpose: Purpose, message: bytes) -> bytes:
        return blake3(message, key=self._keys[purpose]).digest()

    def slice_key(self, purpose: Purpose, index: int, part: int, extra: int) -> tuple[bytes, bytes]:
        """The cipher key of one slice of one record, and `extra` bytes for its IV or tweak."""
        size = self._cipher.key_size
        derived = blake3(_SLICE.pack(index, part), key=self._keys[purpose]).digest(size + extra)
        return derived[:size], derived[size:]

    def ctr(self, purpose: Purpose, index: int, data: memoryview) -> None:
        """Encrypts or decrypts bytes in place, under a fresh key and IV for each slice."""
        block_size = self._cipher.block_size
        parts = range(-(-len(data) // SLICE_BYTES))
        derived = [self.slice_key(purpose, index, part, block_size) for part in parts]
        if self._cipher is aes.CIPHER:
            for part, (key, iv) in enumerate(derived):
                aes.ctr(key, iv, data[part * SLICE_BYTES :][:SLICE_BYTES])
            return
        ciphers.ctr_slices(
            self.core.cipher,
            b"".join(key for key, _ in derived),
            b"".join(iv for _, iv in derived),
            data,
            SLICE_BYTES,
            out=data,
            backend=self.backend,
        )
