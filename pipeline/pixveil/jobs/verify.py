"""Checks that a protected file opens, and is as it was written."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from pixveil import ciphers
from pixveil.format.filekey import FileKey
from pixveil.jobs.summary import Summary
from pixveil.keys import identities as keys
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.modes import mode_of
from pixveil.storage.unlock import unlock
from pixveil.storage.verified import VerifiedRecord
from pixveil.system.threads import Progress, no_progress


def verify(
    path: Path,
    identity: keys.KeySources | None,
    *,
    backend: str = "auto",
    progress: Progress = no_progress,
) -> Summary:
    started = time.perf_counter()
    ciphers.resolve_backend(backend)
    reader = unlock(path, keys.load_identities(identity), backend)
    summary, index = summary_of(path, None, reader.key), TrackIndex()
    for _ in indexed(reader.records(), index):
        progress(reader.position, reader.total)
    summary.count(index)
    summary.seconds = time.perf_counter() - started
    return summary


def indexed(records: Iterable[VerifiedRecord], index: TrackIndex) -> Iterator[VerifiedRecord]:
    """Passes records through, and adds their frames to `index`."""
    for verified in records:
        for entry in verified.record.contents.frames:
            index.add(entry, entry.regions)
        yield verified


def summary_of(source: Path, target: Path | None, key: FileKey) -> Summary:
    mode, backend = mode_of(key), ciphers.resolve_backend(key.backend)
    return Summary(
        source, target, mode.name.value, key.core.cipher, backend, searched=mode.has_tracks
    )
