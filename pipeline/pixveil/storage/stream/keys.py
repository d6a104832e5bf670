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
        cls,
        path: Path,
        identities: Sequence[Identity],
        backend: str,
        first: Header | None = None,
        *,
        strict: bool = True,
    ) -> "StreamKey":
        """With `first`, no other group is tried. `strict` is as in `of_group`."""
        if first:
            return cls._of_any([first], identities, backend, strict)
        with open_piece(path) as piece:
            envelopes = filter(None, (picture.envelope for picture in piece.pictures()))
            headers = filter(None, (envelope.header for envelope in envelopes))
            return cls._of_any(headers, identities, backend, strict)

    def of_group(self, header: Header, *, strict: bool = True) -> FileKey | None:
        """None if the group is for other keys.

        Unless `strict`, the header's MAC is not checked. No signature covers it, and a record's
        MAC shows as well that the key is the group's.
        """
        try:
            key = self._known[_name(header)]
        except KeyError:
            key = None
            with suppress(WrongKey):
                key = FileKey.unwrap(header.core, header.slots, self._identities, self.backend)
            self.note(header, key)
        if key and strict:
            key.check(header)
        return key

    def note(self, header: Header, key: FileKey | None) -> None:
        self._known[_name(header)] = key
        if len(self._known) > _REMEMBERED:
            self._known.popitem(last=False)

    @classmethod
    def _of_any(
        cls, headers: Iterable[Header], identities: Sequence[Identity], backend: str, strict: bool
    ) -> "StreamKey":
        failure: Exception | None = None
        for header in headers:
            try:
                key = cls.unwrap(header.core, header.slots, identities, backend)
                if strict:
                    key.check(header)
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
