"""The keys of a stream's groups, each unwrapped when it is first needed."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pixveil.errors import DamagedFile, WrongKey
from pixveil.format.filekey import FileKey
from pixveil.format.header import DIGEST_SIZE, Header
from pixveil.keys.identities import Identity
from pixveil.storage.stream.pictures import open_piece

_REMEMBERED = 1 << 16  # groups. A job reads a file more than once, and a token may want a touch.


class StreamKey(FileKey):
    """The key of the first group that some identities open, which also gives the others."""

    _identities: Sequence[Identity]
    _known: OrderedDict[bytes, FileKey | None]  # by the hash of a header

    @classmethod
    def of(
        cls, path: Path, identities: Sequence[Identity], backend: str, first: Header | None = None
    ) -> "StreamKey":
        """With `first`, no other group is tried."""
        if first:
            return cls._of_any([first], identities, backend)
        with open_piece(path) as piece:
            envelopes = filter(None, (picture.envelope for picture in piece.pictures()))
            headers = filter(None, (envelope.header for envelope in envelopes))
            return cls._of_any(headers, identities, backend)

    def of_group(self, header: Header) -> FileKey | None:
        """None if the group is for other keys."""
        try:
            return self._known[_name(header)]
        except KeyError:
            key = None
        with suppress(WrongKey):
            key = FileKey.unlock(header, self._identities, self.backend)
        self.note(header, key)
        return key

    def note(self, header: Header, key: FileKey | None) -> None:
        """`key` must be one that `header` has been checked with, or that made it."""
        self._known[_name(header)] = key
        if len(self._known) > _REMEMBERED:
            self._known.popitem(last=False)

    @classmethod
    def _of_any(
        cls, headers: Iterable[Header], identities: Sequence[Identity], backend: str
    ) -> "StreamKey":
        failure: Exception | None = None
        for header in headers:
            try:
                key = cls.unlock(header, identities, backend)
            except (WrongKey, DamagedFile) as error:
                failure = failure or error
                continue
            assert isinstance(key, cls)
            key._identities, key._known = identities, OrderedDict()
            key.note(header, key)
            return key
        raise failure or DamagedFile("no group's header survives")


def _name(header: Header) -> bytes:
    return bytes(header)[-DIGEST_SIZE:]  # its checksum
