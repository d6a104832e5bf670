"""How a file of any mode is read once its key is known. Only verified data leaves a reader."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import BinaryIO

from pixveil.errors import DamagedFile
from pixveil.format.filekey import FileKey
from pixveil.format.records import ChainChecker
from pixveil.frame import SECOND
from pixveil.media.info import MediaInfo
from pixveil.media.source import open_file
from pixveil.media.video.muting import Sound
from pixveil.storage.gaps import Gap
from pixveil.storage.header import ProtectedFile
from pixveil.storage.spans import Span
from pixveil.storage.verified import VerifiedFrame, VerifiedRecord


class ModeReader(ABC):
    """`records` and `frames` raise at the first fault. Their `intact_` twins skip what they can.

    Times are microseconds. A reader serves one thread at a time.
    """

    seek_cost = SECOND  # Decoding on for less than this is quicker than a seek.

    def __init__(self, path: Path, key: FileKey) -> None:
        self.path, self.key = path, key
        core = key.core
        # These three are filled in as frames are read.
        self.info = MediaInfo(core.width, core.height, core.layout, core.video)
        self.blobs: dict[str, bytes] = {}  # a picture's metadata
        self.duration = 0  # as the file states it; 0 if it does not
        # How far `records` or `frames` has got, and where it will end, for progress.
        self.position = self.total = 0
        self.chain: ChainChecker | None = None  # what `records` has checked so far
        self.spans: list[Span] = []  # of a stream: what has been read so far

    def records(self) -> Generator[VerifiedRecord]:
        """Yields every record in order, and raises unless the whole file is as it was written."""
        protected = ProtectedFile(self.path)
        self.key.check(protected.header)
        self.total = protected.size
        chain = self.chain = ChainChecker(protected.header)
        with (
            protected.open() as file,
            closing(self._checked(protected, file)) as records,
            chain.finishing(),
        ):
            for verified in records:
                if not chain.last and verified.record.contents.source is None:
                    raise DamagedFile("the first record is missing or malformed")
                chain.add(verified.record, verified.public)
                yield verified

    def intact_records(self) -> Generator[VerifiedRecord]:
        """Yields the records that verify on their own, in rising order."""
        next_index = 0
        with open_file(self.path) as file, closing(self._scavenged(file)) as records:
            for verified in records:
                if verified.record.index >= next_index:
                    next_index = verified.record.index + 1
                    yield verified

    @abstractmethod
    def frames(self, start: int, end: int) -> Generator[VerifiedFrame]:
        """Yields the frames on screen between two times. Ends only if the whole file verifies."""

    @abstractmethod
    def intact_frames(self, start: int) -> Generator[VerifiedFrame]:
        """Yields frames from one at or before `start`, and raises at damage that it cannot pass."""

    @abstractmethod
    def noting_gaps(
        self, intact: Iterable[VerifiedRecord], gaps: list[Gap]
    ) -> Iterator[VerifiedRecord]:
        """Passes `intact_records` through, and adds to `gaps` what they lack."""

    def sound(self) -> AbstractContextManager[Sound | None]:
        """The source's sound, as far as it is intact, or None. It can be read beside the frames."""
        return nullcontext()

    def cautions(self) -> list[str]:
        """What a user should know of the file, once it has been read."""
        return []

    def close(self) -> None:
        """Frees what `intact_frames` keeps open between calls. The reader can still be used."""
        return

    @abstractmethod
    def _checked(self, protected: ProtectedFile, file: BinaryIO) -> Generator[VerifiedRecord]:
        """The records in file order, with every check but that of their chain."""

    @abstractmethod
    def _scavenged(self, file: BinaryIO) -> Generator[VerifiedRecord]:
        """Whatever verifies, in file order."""
