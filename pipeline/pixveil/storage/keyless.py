"""What can be checked of a file of any mode without a key: its chain, and its signatures."""

from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

from pixveil.errors import PixveilError
from pixveil.format.records import ChainChecker, ClearRecord
from pixveil.storage.header import ProtectedFile
from pixveil.storage.modes import MODES


class KeylessReader:
    """Like a `ModeReader`, it has `chain`, `position` and `total`, but it decrypts nothing."""

    def __init__(self, protected: ProtectedFile) -> None:
        self._protected = protected
        self.chain = ChainChecker(protected.header)
        self.position, self.total = 0, protected.size

    def records(self) -> Generator[ClearRecord]:
        """Yields every record in order. Only a later record or signature vouches for one."""
        mode = MODES[self._protected.header.core.mode]
        with closing(mode.seen_records(self._protected)) as seen, self.chain.finishing():
            for record, public, position in seen:
                self.chain.add(record, public)
                self.position = position
                yield record


def stated_digest(path: Path) -> bytes | None:
    """A file's digest, found quickly and not checked. None if its end is missing or damaged."""
    with suppress(PixveilError):
        protected = ProtectedFile(path)
        seen = MODES[protected.header.core.mode].last_record(protected)
        if seen and seen.record.is_last:
            return seen.record.digest
    return None
