"""Opens a protected file with a user's keys."""

from collections.abc import Sequence
from pathlib import Path

from pixveil.errors import DamagedFile, WrongKey
from pixveil.format.filekey import FileKey
from pixveil.format.header import Mode
from pixveil.keys.identities import Identity
from pixveil.media.source import open_file
from pixveil.storage.header import ProtectedFile, stray_headers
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
    """Falls back on any intact copy of the header."""
    try:
        return unlock(path, identities, backend)
    except NoHeader:
        raise
    except DamagedFile:
        return reader_for(path, _key_from_any_header(path, identities, backend))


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
