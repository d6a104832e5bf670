"""The signatures of format 2. Each covers its record and everything before it in the file.

A record's digest D chains the encrypted bodies and stored pixels. The transcript chains what D
leaves out and a stranger can see: the MACs, the earlier signatures and the public picture.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from blake3 import blake3

from pixveil.errors import BadSignature
from pixveil.format import notes, wire
from pixveil.format.header import NO_DIGEST, NO_STREAM, Core, Header, Slot, slot_bytes
from pixveil.keys import signing

_SCHEME = 1
# The scheme, the number of slots that are covered, the transcript and the signature itself.
_FIELD = struct.Struct(f">BH32s{signing.SIGNATURE_SIZE}s")
_STATES = {1: "more follow", 2: "continues in the next segment", 3: "ended"}


class Statement(NamedTuple):
    """What was signed, and its `.sig` file for `ssh-keygen -Y verify`."""

    text: bytes
    signature: bytes


class _Transcript:
    def __init__(self) -> None:
        self.value = NO_DIGEST
        self.last_signature = b""

    def add(self, mac: bytes, public: bytes) -> None:
        self.value = wire.hash_values(self.value, self.last_signature, mac, public)
        self.last_signature = b""


class RecordSigner:
    """Give it every record of one file, in order."""

    def __init__(self, header: Header, signer: signing.Signer) -> None:
        assert header.core.signer == signer.public
        self._header, self._signer = header, signer
        self._transcript = _Transcript()

    def skip(self, mac: bytes, public: bytes) -> None:
        """Leaves a record to the next signature."""
        self._transcript.add(mac, public)

    def sign(self, index: int, flag: int, digest: bytes, mac: bytes, public: bytes) -> bytes:
        """Returns the record's signature field."""
        core, slots, transcript = self._header.core, self._header.slots, self._transcript
        transcript.add(mac, public)
        signature = self._signer.sign(_text(core, slots, index, flag, digest, transcript.value))
        transcript.last_signature = _FIELD.pack(_SCHEME, len(slots), transcript.value, signature)
        return transcript.last_signature


class SignatureChecker:
    """Checks a file against the signer that it names. Give it every record, in order.

    Attributes:
        records: How many records, from the first, a good signature covers.
        slots: The slots that it covers. `grant` adds others after them.
    """

    def __init__(self, header: Header) -> None:
        self.records = 0
        self.slots: Sequence[Slot] = ()
        self._header = header
        self._transcript = _Transcript()
        self._latest: tuple[bytes, bytes] | None = None

    def add(
        self, index: int, flag: int, digest: bytes, mac: bytes, public: bytes, field: bytes
    ) -> None:
        core, transcript = self._header.core, self._transcript
        if not core.signer:  # Format 1 gives the field no meaning.
            return
        transcript.add(mac, public)
        if not field:
            if flag != 1:
                raise BadSignature("the file's last signature was removed")
            return
        if len(field) != _FIELD.size or field[0] != _SCHEME:
            raise BadSignature(f"the signature of record {index + 1} was altered")
        _, count, stated, signature = _FIELD.unpack(field)
        slots = self._header.slots[:count]
        text = _text(core, slots, index, flag, digest, stated)
        if not 0 < count == len(slots) or not signing.is_valid(core.signer, text, signature):
            raise BadSignature(
                f"record {index + 1} does not match its signature: "
                "it, its frame or the header was altered"
            )
        if stated != transcript.value:
            raise BadSignature(
                f"the public picture, a MAC or a signature was altered, up to record {index + 1}"
            )
        transcript.last_signature = field
        self.records, self.slots, self._latest = index + 1, slots, (text, signature)

    def statement(self) -> Statement | None:
        """The latest one that was found good."""
        if not self._latest:
            return None
        text, signature = self._latest
        return Statement(text, signing.armoured(self._header.core.signer, signature))


def _text(
    core: Core, slots: Sequence[Slot], index: int, flag: int, digest: bytes, transcript: bytes
) -> bytes:
    lines = ["pixveil record 2", f"file id: {core.file_id.hex()}"]
    if core.stream_id != NO_STREAM:
        lines.append(f"recording: {core.stream_id.hex()}, segment {core.segment}")
    lines += [
        f"record: {index}, {_STATES[flag]}",
        f"digest: {digest.hex()}",
        f"transcript: {transcript.hex()}",
        f"slots: {len(slots)}, {blake3(slot_bytes(slots)).hexdigest()}",
    ]
    if text := notes.text_in(slots):
        lines.append(f"notes: {text}")
    return "".join(f"{line}\n" for line in lines).encode()
