"""Opens a protected file with a user's keys."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from pixveil.errors import DamagedFile, WrongKey
from pixveil.format.filekey import FileKey
from pixveil.format.header import Mode
from pixveil.keys.identities import Identity
from pixveil.media.source import open_file
from pixveil.storage.header import ProtectedFile, stray_headers
from pixveil.storage.keyless import KeylessReader
from pixveil.storage.modes import reader_for
from pixveil.storage.reader import ModeReader
from pixveil.storage.stream.keys import StreamKey
from pixveil.storage.stream.pictures import NoHeader


def unlock(path: Path, identities: Sequence[Identity], backend: str = "auto") -> ModeReader:
    return reader_for(path, key_of(ProtectedFile(path), identities, backend))


def key_of(
    protected: ProtectedFile, identities: Sequence[Identity], backend: str = "auto"
) -> FileKey:
    if protected.header.core.mode == Mode.STREAM:
        return StreamKey.of(protected.path, identities, backend)
    return FileKey.unlock(protected.header, identities, backend)


def unlock_despite_damage(
    path: Path, identities: Sequence[Identity], backend: str = "auto"
) -> ModeReader:
    """Falls back on any intact copy of the header, and then on the slots that were signed."""
    try:
        if (protected := ProtectedFile(path)).header.core.mode == Mode.STREAM:
            return reader_for(path, StreamKey.of(path, identities, backend, strict=False))
        return reader_for(path, key_of(protected, identities, backend))
    except NoHeader:
        raise
    except DamagedFile:
        pass
    try:
        return reader_for(path, _key_from_any_header(path, identities, backend))
    except DamagedFile:
        if (key := _key_from_signed_slots(path, identities, backend)) is None:
            raise
        return reader_for(path, key)


def _key_from_signed_slots(
    path: Path, identities: Sequence[Identity], backend: str
) -> FileKey | None:
    """No signature covers the header's MAC, so spoiling it must not cost a file that verifies."""
    with suppress(DamagedFile, WrongKey):
        protected = ProtectedFile(path)
        core, reader = protected.header.core, KeylessReader(protected)
        if not core.signer or core.mode == Mode.STREAM:
            return None
        with closing(reader.records()) as records:
            for _ in records:
                if slots := reader.chain.signatures.slots:
                    return FileKey.unwrap(core, slots, identities, backend)
    return None


def _key_from_any_header(path: Path, identities: Sequence[Identity], backend: str) -> FileKey:
    failure: Exception = DamagedFile("no copy of the header survives, so nothing can be decrypted")
    tried = None
    with open_file(path) as file:
        for header in stray_headers(file):
            if header != tried:
                try:
                    return FileKey.unlock(header, identities, backend)
                except (WrongKey, DamagedFile) as error:
                    failure, tried = error, header
    raise failure
