"""Verifies every protected file in a folder, and the recordings among them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pixveil import ciphers
from pixveil.batch import tree
from pixveil.batch.ledger import BatchLedger, LedgerEntry
from pixveil.errors import DamagedFile, PixveilError, TruncatedFile, WrongKey
from pixveil.format.filekey import FileKey
from pixveil.format.header import NO_STREAM
from pixveil.keys import identities as keys
from pixveil.live.check import CheckedSegment, RecordingCheck
from pixveil.storage.header import ProtectedFile
from pixveil.storage.modes import reader_for
from pixveil.storage.sealed import segment_names as names
from pixveil.system.locks import RECORDING, is_being_recorded
from pixveil.system.threads import Progress, no_progress


class Finding(NamedTuple):
    """With neither an error nor a warning, the file is whole."""

    path: Path | None
    error: PixveilError | None = None
    warning: str | None = None


def verify_folder(
    folder: Path,
    identities: Sequence[keys.Identity],
    *,
    backend: str = "auto",
    pruned: bool = False,
    interrupted: bool = False,
    progress: Progress = no_progress,
) -> Iterator[Finding]:
    """`pruned` excuses deleted old segments; `interrupted`, those that a crash cut short."""
    ciphers.resolve_backend(backend)
    unreadable: list[Finding] = []
    paths = tree.walk(folder, on_error=lambda path, error: unreadable.append(Finding(path, error)))
    growing = list(filter(is_being_recorded, paths))
    yield from unreadable
    listed = BatchLedger(folder).entries
    for path in sorted(listed.keys() - set(paths)):
        if listed[path].recipe:  # With none, the output was never finished.
            yield Finding(path, warning="it was written here, and is gone")
    segments: list[CheckedSegment] = []
    truncated: list[CheckedSegment] = []
    for done, path in enumerate(paths):
        progress(done, len(paths))
        if path in growing:
            yield Finding(path, warning="it is still being recorded, and was not checked")
        elif stripped := _stripped(path, listed):
            yield Finding(path, stripped)
        elif tree.may_be_protected(path):
            segment, error = _verify(path, identities, backend)
            if segment:
                segments.append(segment)
                yield from (Finding(path, warning=note) for note in segment.notes())
            unfinished = path.name.endswith((RECORDING, names.INTERRUPTED))
            if segment and unfinished and isinstance(error, TruncatedFile):
                truncated.append(segment)  # Judged below, by what the next recording says of it.
            else:
                yield Finding(path, error)
        elif tree.has_output_suffix(path):
            yield Finding(path, warning="it is not a protected file")
    check = RecordingCheck(segments, growing)
    for segment in truncated:
        if interrupted and check.vouched_for(segment):
            yield Finding(segment.path, warning="it is as the next run found it after a crash")
        else:
            message = f"{segment.path} is cut short: its recorder was interrupted"
            yield Finding(segment.path, TruncatedFile(message, "reveal --salvage recovers it"))
    yield from (Finding(None, fault) for fault in check.faults(pruned=pruned))


def find_protected(folder: Path) -> tuple[list[Path], list[Finding]]:
    """The protected files under `folder`, and an error for each place that should hold one."""
    faults: list[Finding] = []
    files, listed = [], BatchLedger(folder).entries
    for path in tree.walk(folder, on_error=lambda path, error: faults.append(Finding(path, error))):
        if stripped := _stripped(path, listed):
            faults.append(Finding(path, stripped))
        elif tree.may_be_protected(path):
            files.append(path)
    return files, faults


def _stripped(path: Path, listed: dict[Path, LedgerEntry]) -> DamagedFile | None:
    """The fault of a file that once was protected, and has been emptied or replaced."""
    entry = listed.get(path)
    # An output with no file id is a --cover-only copy.
    if not (entry and entry.file_id) and not names.SEGMENT.fullmatch(path.name):
        return None
    with suppress(OSError):  # Whoever opens it reports that.
        emptied = not path.stat().st_size and not is_being_recorded(path)
        if emptied or not tree.may_be_protected(path):
            return DamagedFile(f"{path} has no encrypted part")
    return None


def _verify(
    path: Path, identities: Sequence[keys.Identity], backend: str
) -> tuple[CheckedSegment | None, PixveilError | None]:
    segment = None
    try:
        header = ProtectedFile(path).header
        # Even under another key a segment is there, so its neighbours must not call it missing.
        place = None if header.core.stream_id == NO_STREAM else CheckedSegment(path, header.core)
        try:
            key = FileKey.unlock(header, identities, backend)
        except WrongKey as error:
            return place, error
        segment = place  # Not before: a header that fails its own check gives no place.
        for verified in reader_for(path, key).records():
            if segment:
                segment.add(verified.record)
    except PixveilError as error:
        return segment, error
    return segment, None
