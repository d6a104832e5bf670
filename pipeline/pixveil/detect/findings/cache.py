"""Reuses what an earlier search of the same video found, or stores what this one finds."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import BinaryIO

from pixveil.detect.ahead import Finding, ReadingsDiffer, Search, paired, search_file
from pixveil.detect.findings.entry import EntryWriter, is_intact, read_entry
from pixveil.detect.findings.keys import entry_key
from pixveil.frame import Frame, Region
from pixveil.regions.finder import VideoFile
from pixveil.system.atomic import atomic_output
from pixveil.system.files import change_time_ns
from pixveil.system.folders import cache_folder
from pixveil.system.logged import noting_warnings

log = logging.getLogger("pixveil")

MAX_BYTES = 256 << 20  # Of all entries. The least recently used go first.
SWITCH = "PIXVEIL_NO_FINDINGS_CACHE"
_CHUNK_FRAMES = 256
_SUFFIX = ".found"


def find_in_file(
    frames: Iterable[Frame], file: VideoFile, search: Search, digest: bytes | None
) -> Iterator[tuple[Frame, list[Region]]]:
    """`digest` stands for the search. Without one, nothing is cached."""
    findings = search_file(file, search)
    if digest is None or os.environ.get(SWITCH):
        yield from paired(frames, findings, file)
        return
    entry = _Entry(file, digest)
    try:
        yield from paired(frames, entry.findings(findings), file)
    except ReadingsDiffer:
        entry.remove()  # Or a reading that went wrong once would fail every later run.
        raise


class _Entry:
    def __init__(self, file: VideoFile, digest: bytes) -> None:
        self._source = file.path
        self._version = _version(file.path)
        name, self._secret = entry_key(digest, file)
        self._path = cache_folder() / "findings" / f"{name}{_SUFFIX}"

    def findings(self, search: Generator[Finding]) -> Generator[Finding]:
        """`search` is started only if there is no entry to use."""
        if stored := self._open():
            with stored:
                yield from self._reuse(stored)
        else:
            yield from self._store(search)

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _open(self) -> BinaryIO | None:
        with suppress(OSError), ExitStack() as cleanup:
            stored = cleanup.enter_context(self._path.open("rb"))
            if is_intact(stored, self._secret):
                cleanup.pop_all()
                return stored
            log.info("the cached findings for this video are damaged, so it is searched again")
        return None

    def _reuse(self, stored: BinaryIO) -> Iterator[Finding]:
        log.info("reusing what an earlier search of this video found; %s=1 searches again", SWITCH)
        with suppress(OSError):
            os.utime(self._path)
        for findings, warnings in read_entry(stored, self._secret):
            for warning in warnings:
                log.warning("%s", warning)
            yield from findings

    def _store(self, search: Generator[Finding]) -> Iterator[Finding]:
        warnings: list[str] = []
        with (
            closing(noting_warnings(search, warnings)) as findings,
            closing(_Draft(self._path, self._secret)) as draft,
        ):
            chunk: list[Finding] = []
            for stamp, regions in findings:
                chunk.append((stamp, list(regions)))
                if len(chunk) == _CHUNK_FRAMES:
                    draft.write(chunk, warnings, last=False)
                    chunk.clear()
                    warnings.clear()
                yield stamp, regions
            # Otherwise the key would be that of other content than was searched.
            if _version(self._source) == self._version:
                draft.write(chunk, warnings, last=True)


class _Draft:
    """An entry that gets its name with its last chunk. Failing to write it fails no job."""

    def __init__(self, path: Path, secret: bytes) -> None:
        self._path, self._secret = path, secret
        self._output = ExitStack()
        self._opened: tuple[BinaryIO, EntryWriter] | None = None
        self._given_up = False

    def write(self, findings: list[Finding], warnings: list[str], *, last: bool) -> None:
        if self._given_up:
            return
        try:
            file, writer = self._opened = self._opened or self._open()
            writer.write(findings, warnings, last=last)
            if file.tell() > MAX_BYTES:
                self._give_up("they are too large")
            elif last:
                self._output.close()
                _trim(self._path.parent)
        except OSError as error:
            self._give_up(error.strerror or str(error))

    def close(self) -> None:
        """Discards it, unless it is complete."""
        self._output.__exit__(CancelledError, CancelledError(), None)

    def _open(self) -> tuple[BinaryIO, EntryWriter]:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        file = self._output.enter_context(atomic_output(self._path, force=True, private=True)).file
        return file, EntryWriter(file, self._secret)

    def _give_up(self, cause: str) -> None:
        log.info("the findings are not cached in %s: %s", self._path.parent, cause)
        self._given_up = True
        self.close()


def _trim(folder: Path) -> None:
    entries = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):  # Another process trims too.
            entries.append((path.stat(), path))
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)


def _version(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, change_time_ns(path)
    return None
