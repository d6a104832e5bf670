"""Verifies every protected file in a folder, and the recordings among them."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pixveil.batch import tree
from pixveil.batch.ledger import BatchLedger, LedgerEntry
from pixveil.errors import BadSignature, DamagedFile, PixveilError, TruncatedFile, WrongKey
from pixveil.format.header import NO_STREAM
from pixveil.format.stream import Keep
from pixveil.jobs import statements
from pixveil.jobs.verify import Verifier
from pixveil.live.check import CheckedSegment, RecordingCheck
from pixveil.live.check_deletions import DeletionCheck
from pixveil.storage.header import ProtectedFile
from pixveil.storage.sealed import segment_names as names
from pixveil.storage.spans import FormerSpan, Span
from pixveil.storage.stream.chain import missing_between
from pixveil.storage.stream.regions_only import NOT_THE_ORIGINAL
from pixveil.storage.unlock import key_of
from pixveil.storage.verified import VerifiedRecord
from pixveil.system.locks import RECORDING, is_being_recorded
from pixveil.system.threads import Progress, no_progress

log = logging.getLogger("pixveil")


class Finding(NamedTuple):
    """With neither an error nor a warning, the file is whole."""

    path: Path | None
    error: PixveilError | None = None
    warning: str | None = None
    signer: bytes = b""  # who signed a whole file


def verify_folder(
    folder: Path,
    verifier: Verifier,
    *,
    pruned: bool = False,
    interrupted: bool = False,
    progress: Progress = no_progress,
) -> Iterator[Finding]:
    """`pruned` excuses old segments that went unrecorded; `interrupted`, those of a crash."""
    unreadable: list[Finding] = []
    paths = tree.walk(folder, on_error=lambda path, error: unreadable.append(Finding(path, error)))
    growing = list(filter(is_being_recorded, paths))
    deleted = DeletionCheck(folder, paths, verifier.allowed)
    yield from unreadable
    if verifier.own_key and verifier.identities and not any(_needs_key(p, verifier) for p in paths):
        # Where it opens some, the others stay faults: their slots may have been swapped.
        yield Finding(folder, warning="your own key opens none of it, so no key is used")
        verifier.identities = []
    listed = BatchLedger(folder).entries
    for path in sorted(listed.keys() - set(paths)):
        if listed[path].recipe:  # With none, the output was never finished.
            yield Finding(path, warning="it was written here, and is gone")
    segments: list[CheckedSegment] = []
    truncated: list[CheckedSegment] = []
    streams: dict[str, list[Span]] = {}
    for done, path in enumerate(paths):
        progress(done, len(paths))
        if path in growing:
            yield Finding(path, warning="it is still being recorded, and was not checked")
        elif deleted.went_meanwhile(path):
            continue
        elif stripped := _stripped(path, listed):
            yield Finding(path, stripped)
        elif tree.may_be_protected(path):
            segment, error, signer = _verify(path, verifier, streams)
            if error and deleted.went_meanwhile(path):
                continue
            if segment:
                segments.append(segment)
                yield from (Finding(path, warning=note) for note in segment.notes())
            unfinished = path.name.endswith((RECORDING, names.INTERRUPTED))
            if segment and unfinished and isinstance(error, TruncatedFile):
                truncated.append(segment)  # Judged below, by what the next recording says of it.
            else:
                yield Finding(path, error, signer=signer)
        elif tree.has_output_suffix(path) and verifier.allowed:
            yield _check_export(path, verifier)
        elif tree.has_output_suffix(path):
            yield Finding(path, warning="it is not a protected file")
    yield from (Finding(path, warning=warning) for path, warning in deleted.warnings())
    deleted.log_spans()
    check = RecordingCheck([*segments, *deleted.segments(pruned=pruned)], growing)
    for pause in check.pauses():
        log.info("%s", pause)
    for segment in truncated:
        # The next run cites whatever it finds, which anybody may have put there in between.
        if verifier.allowed and not segment.signed_records:
            yield Finding(segment.path, BadSignature("it is cut short, and none of it is signed"))
        elif interrupted and check.vouched_for(segment):
            found = "it is as the next run found it after a crash"
            if segment.core.signer and segment.signed_records < segment.records:
                found += f"; {segment.signed_records} of its {segment.records} records are signed"
            yield Finding(segment.path, warning=found)
        elif interrupted and not verifier.identities and not segment.core.signer:
            unknown = "it is cut short, and only a key shows whether the next run found it so"
            yield Finding(segment.path, warning=unknown)
        else:
            message = f"{segment.path} is cut short: its recorder was interrupted"
            yield Finding(segment.path, TruncatedFile(message, "reveal --salvage recovers it"))
    yield from (Finding(None, fault) for fault in check.faults(pruned=pruned))
    yield from _between_pieces(folder, streams, deleted.spans(pruned=pruned), pruned=pruned)


def _between_pieces(
    folder: Path,
    streams: dict[str, list[Span]],
    deleted: dict[str, list[FormerSpan]],
    *,
    pruned: bool,
) -> Iterator[Finding]:
    """A recorder may keep only some stretches of a stream, which `pruned` excuses."""
    for file_id in streams | deleted:
        spans = streams.get(file_id, [])
        for fault, is_gap in missing_between([*spans, *deleted.get(file_id, [])]):
            if is_gap and pruned:
                yield Finding(folder, warning=f"in stream {file_id}, {fault}")
            else:
                hint = "--allow-pruned accepts gaps between files" if is_gap else None
                yield Finding(None, DamagedFile(f"in stream {file_id}, {fault}", hint))
        if not spans:
            continue
        start, end = min(span.start for span in spans), max(span.end for span in spans)
        log.info("%s holds %.2f to %.2f s of stream %s", folder, start, end, file_id)
        if any(span.keep == Keep.REGIONS for span in spans):
            yield Finding(folder, warning=f"in stream {file_id}, {NOT_THE_ORIGINAL}")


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


def _check_export(path: Path, verifier: Verifier) -> Finding:
    try:
        if not statements.beside(path).exists():
            raise BadSignature("it is not a protected file, so it is not signed")
        return Finding(path, signer=statements.check_export(path, verifier.allowed)[1])
    except PixveilError as error:
        return Finding(path, error)


def _needs_key(path: Path, verifier: Verifier) -> bool:
    """Whether a file is unsigned, or the user's own key opens it."""
    with suppress(PixveilError):  # Its turn will report that.
        if tree.may_be_protected(path):
            if (protected := ProtectedFile(path)).header.core.signer:
                key_of(protected, verifier.identities)
            return True
    return False


def _verify(
    path: Path, verifier: Verifier, streams: dict[str, list[Span]]
) -> tuple[CheckedSegment | None, PixveilError | None, bytes]:
    """The file's place in a recording, its fault and its signer, each if it has one.

    What it holds of any stream is added to `streams`.
    """
    segment = reader = None
    try:
        protected = ProtectedFile(path)
        core = protected.header.core
        # Even under another key a segment is there, so its neighbours must not call it missing.
        place = None if core.stream_id == NO_STREAM else CheckedSegment(path, core)
        try:
            reader = verifier.reader(protected)
        except (WrongKey, BadSignature) as error:
            return place, error, b""
        segment = place  # Not before: a header that fails its own check gives no place.
        for each in reader.records():
            if segment:
                segment.add(each.record if isinstance(each, VerifiedRecord) else each)
    except PixveilError as error:
        return segment, error, b""
    finally:
        for span in reader.spans if reader else ():
            streams.setdefault(span.file_id, []).append(span)
        if segment and segment.core.signer and reader and reader.chain:
            segment.signed_records = reader.chain.signatures.records
            segment.add_signed_notes(reader.chain.notes)
    return segment, None, core.signer
