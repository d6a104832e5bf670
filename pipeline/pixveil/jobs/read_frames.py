"""Gives a program the frames of a protected file, without writing them anywhere."""

import logging
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from pixveil import ciphers
from pixveil.errors import UsageError
from pixveil.frame import FOR_EVER, Frame
from pixveil.jobs.log import write as disclosure_log
from pixveil.keys.identities import KeySources, load_identities
from pixveil.storage.modes import reader_for
from pixveil.storage.unlock import unlock

log = logging.getLogger("pixveil")


class Reader:
    """Decrypts a protected file of any mode in memory, one `Frame` at a time.

    Each frame is verified before you get it, and the loop raises `DamagedFile` at the first fault.
    So the file is known to be whole only once the loop has ended. Opening a reader is noted in
    the disclosure log.

    Args:
        source: The protected file.
        identity: A secret key, a key file, or several. None is your own key.
        reason: Why you are looking, for the disclosure log.
        backend: What runs the cipher.

    Attributes:
        width: Of every frame, in pixels.
        height: Likewise.

    Examples:
        >>> with pixveil.Reader("protected.mkv", identity="key.txt") as reader:
        ...     frame = next(iter(reader))
        >>> frame.pixels.shape, frame.seconds, len(frame.regions)
        ((64, 96, 3), 0.0, 2)
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        identity: KeySources | None = None,
        *,
        reason: str | None = None,
        backend: str = "auto",
    ) -> None:
        ciphers.resolve_backend(backend)
        self._path = Path(source)
        self._key = unlock(self._path, load_identities(identity), backend).key
        self.width, self.height = self._key.core.width, self._key.core.height
        self._loops = ExitStack()
        self._closed = False
        disclosure_log.record("read", self._path, self._key, reason=reason)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Frame]:
        """Each loop starts at the first frame."""
        self._check_open()
        return self._until_closed(self._loops.enter_context(closing(self._frames())))

    def close(self) -> None:
        """Closes the file, also if a loop was left early. A `with` block does this for you."""
        self._closed = True
        self._loops.close()

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("the reader is closed", "take the frames inside its `with` block")

    def _until_closed(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """A loop that `close` cuts short must not look like one that reached the file's end."""
        yield from frames
        self._check_open()

    def _frames(self) -> Generator[Frame]:
        reader = reader_for(self._path, self._key)
        with closing(reader.frames(0, FOR_EVER)) as frames:
            for number, verified in enumerate(frames):
                for caution in () if number else reader.cautions():
                    log.warning("%s: %s", self._path, caution)
                yield verified.entry.frame(verified.plain())
