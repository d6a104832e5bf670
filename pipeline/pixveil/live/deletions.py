"""Records of the segments that retention deleted. Each keeps a segment's place in its chain.

A camera's records are lines of JSON, in one file for each day of footage. Each line stands alone,
so a torn or spoilt one costs only the segment that it accounts for.
"""

import base64
import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

from pixveil.errors import BadSignature, DamagedFile, NotProtected
from pixveil.format.header import NO_STREAM, Mode
from pixveil.format.records import Flag
from pixveil.keys import signing
from pixveil.live.segment_list import DELETIONS, ListedSegment, stamp
from pixveil.storage.header import ProtectedFile
from pixveil.storage.keyless import KeylessReader
from pixveil.storage.sealed import segment_names as names
from pixveil.storage.sealed.citation import Citation, end_of
from pixveil.storage.spans import Span
from pixveil.storage.stream.chain import PieceChecker
from pixveil.storage.stream.pictures import open_piece
from pixveil.system.files import NO_ROOM, sync, sync_folder

_KIND = b"pixveil deletion 1\n"  # starts what is signed
_SIGNED = re.compile(rb'(\{.*),"signature":"([\w+/=]+)"\}')
_HEX = re.compile(r"(?:[0-9a-f]{2})*")
_RESERVE = "reserve"
_RESERVE_BYTES = 1 << 18  # given up when the disk is too full for a record
_FAR_AHEAD = 1 << 53  # a time after any stream's end


@dataclass(frozen=True)
class Deletion:
    """Ids, digests and signers are in hexadecimal."""

    name: str
    size: int
    mode: str
    stream: str  # the id of its recording, or of its stream
    first: int  # its number in the recording, or its first group
    last: int  # the same, or its last group
    previous: str  # the digest that it cited
    records: int
    flag: int  # of its last record
    digest: str  # empty if its end was damaged
    signer: str  # of the segment; empty if it was not signed
    notes: dict[str, Any]  # `after`, from a signed recording's first segment
    deleted: str = ""  # when, in UTC
    why: str = ""  # `age` or `space`
    age: int = 0  # seconds, as retention counted them
    key: str = ""  # the public key that signed this record, in base64; empty if none did

    @property
    def signed_by(self) -> bytes:
        return base64.b64decode(self.key)

    @property
    def listed(self) -> ListedSegment:
        listed = ListedSegment.named(self.name)
        assert listed
        return listed


def describe(path: Path, listed: ListedSegment) -> Deletion:
    """Needs no key. Raises unless a recorder wrote the file under this name."""
    protected = ProtectedFile(path)
    core = protected.header.core
    is_stream = core.mode == Mode.STREAM
    stream = core.file_id if is_stream else core.stream_id
    place = names.tag_of(stream), listed.number if is_stream else core.segment
    if stream == NO_STREAM or place != (listed.tag, listed.number):
        raise NotProtected("no recorder gave it this name")
    notes = _signed_notes(protected) if core.signer else {}
    if not path.name.startswith(f"{notes.get('name', path.name.partition('.')[0])}."):
        raise DamagedFile(f"it was recorded as {notes['name']}.mp4")
    last, records, flag, digest = core.segment, 0, int(Flag.MORE), ""
    with suppress(DamagedFile):  # Damaged footage must expire too.
        if not is_stream:
            end, flag = end_of(path)
            records, digest = end.records, end.digest or ""
        elif span := _last_span(path):
            last, flag, digest = span.last_group, span.flag, span.digest
    return Deletion(
        name=path.name,
        size=protected.size,
        mode=core.mode.value,
        stream=stream.hex(),
        first=core.segment,
        last=last,
        previous=core.previous_segment.hex(),
        records=records,
        flag=int(flag),
        digest=digest,
        signer=core.signer.hex(),
        notes={name: notes[name] for name in notes.keys() & {"after"}},
    )


def _signed_notes(protected: ProtectedFile) -> dict[str, Any]:
    """A record must not lend its signature to a header or a name that somebody made up."""
    reader = KeylessReader(protected)
    with closing(reader.records()) as records:
        for _ in records:
            if reader.chain.signatures.records:
                return reader.chain.notes
    raise BadSignature("none of it is signed")


def _last_span(path: Path) -> Span | None:
    """Reads the last group alone, as far as it is intact."""
    with open_piece(path) as piece:
        checker = PieceChecker(piece)
        piece.seek(_FAR_AHEAD)
        with suppress(DamagedFile):
            for _ in checker.pictures():
                pass
    return checker.spans[-1] if checker.spans else None


def append(folder: Path, deletion: Deletion, signer: signing.Signer | None) -> None:
    """Returns once the record is on disk."""
    key = base64.b64encode(signer.public).decode() if signer else ""
    earlier = find(folder / deletion.name)  # A kill may have come before the file's deletion.
    if earlier and earlier == replace(deletion, deleted=earlier.deleted, age=earlier.age, key=key):
        return
    line = json.dumps(asdict(replace(deletion, key=key)), separators=(",", ":")).encode()
    if signer:
        signature = base64.b64encode(signer.sign(_KIND + line))
        line = b'%s,"signature":"%s"}' % (line[:-1], signature)
    try:
        _append_line(_file_for(folder, deletion.name), line)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        (folder / DELETIONS / _RESERVE).unlink(missing_ok=True)
        _append_line(_file_for(folder, deletion.name), line)


def _append_line(path: Path, line: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("a+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 1))
        torn = file.read(1) not in (b"", b"\n")
        file.write(b"\n" + line + b"\n" if torn else line + b"\n")
        file.flush()
        sync(file.fileno())
    if not size:
        sync_folder(path.parent)
        sync_folder(path.parent.parent)


def keep_reserve(folder: Path) -> None:
    """Sets room aside for the records that a full disk will need."""
    path = folder / DELETIONS / _RESERVE
    if not path.is_file() or path.stat().st_size < _RESERVE_BYTES:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(os.urandom(_RESERVE_BYTES))  # Zeros might be compressed to nothing.


def day_files(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted((folder / DELETIONS).glob("[0-9]" * 8 + ".jsonl"))


def read(path: Path, name: str = "") -> Iterator[Deletion | None]:
    """A day's records, or those of one segment. None is a line that is torn or was altered."""
    for line in path.read_bytes().splitlines():
        if line and name.encode() in line:
            yield _parsed(line)


def between(folder: Path, start: float, end: float) -> Iterator[Deletion]:
    """The records of the days from `start` to `end`, for display: no signature is checked."""
    for path in day_files(folder):
        if stamp(start)[:8] <= path.stem <= stamp(end)[:8]:
            lines = path.read_bytes().splitlines()
            yield from filter(None, (_parsed(line, checked=False) for line in lines))


def find(segment: Path) -> Deletion | None:
    """The latest record of this segment."""
    try:
        found = read(_file_for(segment.parent, segment.name), segment.name)
        return next((each for each in [*found][::-1] if each and each.name == segment.name), None)
    except FileNotFoundError:
        return None


def last_deleted(folder: Path) -> Citation | None:
    """What the next recording must cite, if retention took the folder's newest sealed segment."""
    for path in reversed(day_files(folder)):
        if sealed := [
            each for each in read(path) if each and each.mode == Mode.SEALED and each.digest
        ]:
            last = max(sealed, key=lambda each: each.listed)
            kept = filter(names.SEGMENT.fullmatch, os.listdir(folder))  # noqa: PTH208
            if max(kept, default="") < last.name:
                return Citation(last.stream, last.first, last.records, last.digest)
            break
    return None


def _file_for(folder: Path, name: str) -> Path:
    return folder / DELETIONS / f"{name[:8]}.jsonl"


_TYPES = get_type_hints(Deletion) | {"notes": dict}


def _parsed(line: bytes, *, checked: bool = True) -> Deletion | None:
    signed = _SIGNED.fullmatch(line)
    body = signed[1] + b"}" if signed else line
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        members = json.loads(body)
        found = Deletion(**{name: members[name] for name in _TYPES})
        signature = base64.b64decode(signed[2]) if signed else b""
        if (
            all(type(members[name]) is kind for name, kind in _TYPES.items())
            and all(map(_HEX.fullmatch, (found.stream, found.previous, found.digest, found.signer)))
            and ListedSegment.named(found.name)
        ):
            if not (found.key and checked):
                return found
            return found if signing.is_valid(found.signed_by, _KIND + body, signature) else None
    return None
