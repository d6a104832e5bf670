"""What can be checked of a file of any mode without a key: its chain, and its signatures."""

from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

from pixveil.errors import PixveilError
from pixveil.format.records import ChainChecker, ClearRecord
from pixveil.storage.header import ProtectedFile
from pixveil.storage.modes import MODES
from pixveil.storage.spans import Span
from pixveil.storage.stream import keyless as stream_keyless
from pixveil.storage.stream.chain import PieceChecker
from pixveil.storage.stream.pictures import open_piece


class KeylessReader:
    """Like a `ModeReader`, it has `chain`, `position` and `total`, but it decrypts nothing."""

    def __init__(self, protected: ProtectedFile) -> None:
        self._protected = protected
        self.chain = ChainChecker(protected.header)
        self.position, self.total = 0, protected.size
        self.spans: list[Span] = []
        self._has_public_sound = False

    def cautions(self) -> list[str]:
        return stream_keyless.cautions(self.spans, has_public_sound=self._has_public_sound)

    def records(self) -> Generator[ClearRecord]:
        """Yields every record in order. Only a later record or signature vouches for one."""
        mode = MODES[self._protected.header.core.mode]
        if mode.seen_records is None:
            yield from self._stream_records()
            return
        with closing(mode.seen_records(self._protected)) as seen, self.chain.finishing():
            for record, public, position in seen:
                self.chain.add(record, public)
                self.position = position
                yield record

    def _stream_records(self) -> Generator[ClearRecord]:
        """`chain` is then that of the latest group."""
        with open_piece(self._protected.path) as piece:
            checker, self._has_public_sound = (
                PieceChecker(piece),
                bool(piece.container.streams.audio),
            )
            self.spans = checker.spans
            for picture in checker.pictures():
                assert checker.group and isinstance(checker.group.last, ClearRecord)
                self.chain, self.position = checker.group, picture.packet.pos or self.position
                yield checker.group.last


def stated_digest(path: Path) -> bytes | None:
    """A file's digest, found quickly and not checked. None if its end is missing or damaged."""
    with suppress(PixveilError):
        protected = ProtectedFile(path)
        mode = MODES[protected.header.core.mode]
        seen = mode.last_record(protected)
        if seen and (seen.record.is_last or mode.keeps_packets):  # A stream may end anywhere.
            return seen.record.digest
    return None
