"""Reveals and verifies protected files."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from pixveil import ciphers
from pixveil.errors import DamagedFile
from pixveil.format.filekey import FileKey
from pixveil.format.header import Mode
from pixveil.jobs import export
from pixveil.jobs.disclose import Disclosure
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.selection import Selection
from pixveil.jobs.summary import Gap, Summary, Tally, Unit
from pixveil.keys import identities as keys
from pixveil.storage import salvage
from pixveil.storage.reader import ProtectedFile, VerifiedRecord
from pixveil.system.atomic import Output, atomic_output, check_target
from pixveil.system.threads import Progress, in_thread, no_progress


def verify(
    path: Path,
    identity: keys.KeySources | None,
    *,
    backend: str = "auto",
    progress: Progress = no_progress,
) -> Summary:
    started = time.perf_counter()
    ciphers.resolve_backend(backend)
    identities = keys.load_identities(identity)
    protected = ProtectedFile(path)
    key = FileKey.unlock(protected.header, identities, backend)
    summary = _summary(path, None, key)
    for _ in _counted(protected.records(key), summary):
        progress(protected.position, protected.size)
    summary.seconds = time.perf_counter() - started
    return summary


def reveal(
    path: Path,
    target: Path,
    identity: keys.KeySources | None,
    *,
    selection: Selection | None = None,
    reason: str | None = None,
    action: str = "reveal",
    backend: str = "auto",
    force: bool = False,
    salvaging: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Writes everything, or only the people of `selection`. It is logged as `action`."""
    started = time.perf_counter()
    ciphers.resolve_backend(backend)
    identity = None if identity is None else keys.as_list(identity)
    identities = keys.load_identities(identity)
    inputs = [path, *keys.key_files(identity), disclosure_log.location()]
    check_target(target, force=force, sources=inputs)
    logged = False

    def announce(key: FileKey) -> None:
        nonlocal logged
        if not logged:  # A salvage may take over from a reveal that has begun.
            detail = {"output": str(target.absolute()), **(selection.detail if selection else {})}
            detail |= {"salvage": True} if salvaging else {}
            tracks = sorted(selection.tracks) if selection else None
            disclosure_log.record(action, path, key, tracks=tracks, reason=reason, detail=detail)
        logged = True

    def write(protected: ProtectedFile | None, key: FileKey) -> Summary:
        summary = _summary(path, target, key)
        if selection:
            disclosure = Disclosure(path, protected, key, selection, summary, progress)
            disclosure.write(target, force=force, announce=lambda: announce(key))
            return summary
        export.check_suffix(key.core, target)
        # The output gets its name only after the last check has passed.
        with atomic_output(target, force=force, private=True) as output:
            announce(key)
            if protected:
                _reveal(protected, key, output, target, summary, progress)
            else:
                _salvage(path, key, output, target, summary)
        return summary

    try:
        protected = ProtectedFile(path)
        summary = write(protected, FileKey.unlock(protected.header, identities, backend))
    except DamagedFile as error:
        if not salvaging:
            error.hint = error.hint or "reveal --salvage recovers what is intact"
            raise
        summary = write(None, salvage.find_key(path, identities, backend))
        summary.damage = str(error)
    summary.seconds = time.perf_counter() - started
    return summary


def _reveal(
    protected: ProtectedFile,
    key: FileKey,
    output: Output,
    target: Path,
    summary: Summary,
    progress: Progress,
) -> None:
    def reported(records: Iterable[VerifiedRecord]) -> Iterator[VerifiedRecord]:
        for opened in records:
            yield opened
            progress(protected.position, protected.size)

    with in_thread(protected.records(key)) as verified:
        first, records = export.peeked(reported(_counted(verified, summary)))
        export.restore(key, first, records, output, target, summary)


def _salvage(path: Path, key: FileKey, output: Output, target: Path, summary: Summary) -> None:
    described = _described(path, key)
    with closing(salvage.intact_records(path, key)) as intact:
        records = _noting_gaps(_counted(intact, summary), key, summary.gaps)
        export.restore(key, described, records, output, target, summary)
    if key.core.mode == Mode.SEALED and not output.file.tell():
        raise DamagedFile("no part of the original is intact")


def _described(path: Path, key: FileKey) -> VerifiedRecord:
    """The first intact record that describes the source, or failing that any intact one."""
    fallback = None
    with closing(salvage.intact_records(path, key)) as intact:
        for opened in intact:
            if opened.record.contents.source is not None or key.core.mode == Mode.SEALED:
                return opened
            fallback = fallback or opened
    if fallback is None:
        raise DamagedFile("no part of the file is intact")
    return fallback


def _noting_gaps(
    records: Iterable[VerifiedRecord], key: FileKey, gaps: list[Gap]
) -> Iterator[VerifiedRecord]:
    sealed = key.core.mode == Mode.SEALED
    unit: Unit = "bytes" if sealed else "frames"
    reached, size, whole_to_the_end, next_index = 0, None, False, 0
    for opened in records:
        record, piece = opened.record, opened.record.contents.original
        size = (record.contents.source or {}).get("size", size) if sealed else None
        # A lost record between the last slice and the end may have been a slice too.
        whole_to_the_end = record.is_last and (not sealed or record.index == next_index)
        if piece or not sealed:
            start = piece.offset if piece else record.index
            if start > reached:
                gaps.append(Gap(unit, reached, start))
            reached = start + (len(piece.data) if piece else 1)
        if piece or record.index == next_index:
            next_index = record.index + 1
        yield opened
    if not whole_to_the_end and reached != size:
        gaps.append(Gap(unit, reached, None))


def _counted(records: Iterable[VerifiedRecord], summary: Summary) -> Iterator[VerifiedRecord]:
    tally = Tally(summary)
    for opened in records:
        for entry in opened.record.contents.frames:
            tally.add(entry.regions)
        yield opened


def _summary(path: Path, target: Path | None, key: FileKey) -> Summary:
    backend = ciphers.resolve_backend(key.backend)
    return Summary(path, target, key.core.mode.value, key.core.cipher, backend)
