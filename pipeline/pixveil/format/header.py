"""The header: a core that never changes, and key slots that can be added to."""

import secrets
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from blake3 import blake3

from pixveil import limits
from pixveil.errors import DamagedFile, Unsupported
from pixveil.format import wire
from pixveil.frame import Layout
from pixveil.keys import signing
from pixveil.keys.wrapping import AGE_SLOT as AGE_SLOT
from pixveil.keys.wrapping import Slot as Slot

MAGIC = b"pixveil\0"
VERSION = 1
SIGNED_VERSION = 2  # Its core names the signer, and its signatures cover the MACs.
DIGEST_SIZE = 32  # Bytes.
NO_DIGEST = bytes(DIGEST_SIZE)
NO_STREAM = bytes(16)

_CORE = struct.Struct(">8sHBBBBII16s16sI32s")


class Mode(StrEnum):
    REGIONS = "regions"
    FRAMES = "frames"
    SEALED = "sealed"
    STREAM = "stream"


# A name's stored number is its place here, counted from 1.
_MODES = (Mode.REGIONS, Mode.FRAMES, Mode.SEALED, Mode.STREAM)
CIPHER_NAMES = (
    "pipo-128",
    "pipo-256",
    "hight",
    "lea-128",
    "lea-192",
    "lea-256",
    "cham-64-128",
    "cham-128-128",
    "cham-128-256",
    "aes-256",
)


@dataclass(frozen=True)
class Core:
    """What a file is. Every key and digest depends on these bytes."""

    mode: Mode
    cipher: str
    layout: Layout
    video: bool
    width: int
    height: int
    file_id: bytes = field(default_factory=lambda: secrets.token_bytes(16))
    stream_id: bytes = NO_STREAM
    segment: int = 0
    previous_segment: bytes = NO_DIGEST
    signer: bytes = b""  # a public key in SSH's wire form; `FileKey.generate` sets it

    @property
    def version(self) -> int:
        return SIGNED_VERSION if self.signer else VERSION

    def __bytes__(self) -> bytes:
        fixed = _CORE.pack(
            MAGIC,
            self.version,
            _MODES.index(self.mode) + 1,
            CIPHER_NAMES.index(self.cipher) + 1,
            self.layout,
            2 if self.video else 1,
            self.width,
            self.height,
            self.file_id,
            self.stream_id,
            self.segment,
            self.previous_segment,
        )
        return fixed + wire.sized(self.signer, 2) if self.signer else fixed

    @classmethod
    def parse(cls, cursor: wire.Cursor) -> "Core":
        _, version, mode, cipher, layout, kind, width, height, *identity = cursor.unpack(_CORE)
        for what, number, known in (
            ("mode", mode, len(_MODES)),
            ("cipher", cipher, len(CIPHER_NAMES)),
            ("sample layout", layout, len(Layout)),
            ("kind", kind, 2),
        ):
            if not 1 <= number <= known:
                raise needs_later_release(f"{what} {number}")
        if not width or not height:
            raise cursor.malformed()
        limits.check_size(width, height, video=kind == 2)
        mode, cipher = _MODES[mode - 1], CIPHER_NAMES[cipher - 1]
        if (mode, cipher) == (Mode.REGIONS, "aes-256"):
            raise needs_later_release("aes-256 in regions mode")
        core = cls(mode, cipher, Layout(layout), kind == 2, width, height, *identity)
        if version != SIGNED_VERSION:
            return core
        if not signing.is_signing_key(signer := bytes(cursor.sized(2))):
            raise needs_later_release("a type of signing key") if signer else cursor.malformed()
        return replace(core, signer=signer)


@dataclass(frozen=True)
class Header:
    core: Core
    slots: tuple[Slot, ...]
    mac: bytes

    def authenticated_bytes(self) -> bytes:
        return bytes(self.core) + len(self.slots).to_bytes(2) + slot_bytes(self.slots)

    def __bytes__(self) -> bytes:
        body = self.authenticated_bytes() + self.mac
        return body + blake3(body).digest()

    def as_item(self) -> bytes:
        return wire.item(wire.HEADER, bytes(self))

    @classmethod
    def parse(cls, data: bytes) -> "Header":
        # age cannot tell a damaged slot from a wrong key; this unkeyed checksum can.
        body, checksum = data[:-DIGEST_SIZE], data[-DIGEST_SIZE:]
        if not body.startswith(MAGIC) or blake3(body).digest() != checksum:
            raise DamagedFile("the header is damaged")
        if (version := int.from_bytes(body[len(MAGIC) :][:2])) not in (VERSION, SIGNED_VERSION):
            raise needs_later_release(f"format version {version}")
        cursor = wire.Cursor(body, "the header")
        core = Core.parse(cursor)
        count = cursor.number(2)
        limits.check_count(count, limits.KEY_SLOTS, "key slots")
        slots = tuple(Slot(cursor.number(1), bytes(cursor.sized(2))) for _ in range(count))
        if not slots:
            raise cursor.malformed()
        limits.check_count(max(len(s.body) for s in slots), limits.SLOT_BYTES, "bytes in a slot")
        mac = bytes(cursor.take(DIGEST_SIZE))
        cursor.end()
        return cls(core, slots, mac)


def slot_bytes(slots: Iterable[Slot]) -> bytes:
    return b"".join(bytes([slot.kind]) + wire.sized(slot.body, 2) for slot in slots)


def needs_later_release(feature: str) -> Unsupported:
    return Unsupported(
        f"the file uses {feature}, which this release does not know", "upgrade pixveil"
    )
