"""Adds viewers to a protected file: new key slots in each copy of its header, and nothing else."""

import logging
import os
from pathlib import Path

from pixveil.errors import BadInput, DamagedFile, UsageError
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.jobs import stream_access
from pixveil.jobs.disclose import Time, time_range
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.trim import check_can_be_cut
from pixveil.keys import identities as keys
from pixveil.keys import wrapping
from pixveil.storage import rewrite
from pixveil.storage.header import SUFFIXES, ProtectedFile
from pixveil.storage.modes import MODES, reader_for
from pixveil.system.atomic import Output, atomic_output, replacement
from pixveil.system.locks import is_being_recorded
from pixveil.system.threads import Progress, no_progress

log = logging.getLogger("pixveil")


def grant(
    source: str | os.PathLike[str],
    recipients: keys.KeySources,
    identity: keys.KeySources | None = None,
    *,
    target: str | os.PathLike[str] | None = None,
    start: Time | None = None,
    end: Time | None = None,
    quorum: int | None = None,
    reason: str | None = None,
    backend: str = "auto",
    force: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Lets more keys open a protected file. No frame is encrypted again.

    The file is replaced in one step, once its new version has been verified. On any error it
    stays as it was.

    Args:
        source: The protected file.
        recipients: The new viewers: public keys, or files of them.
        identity: A key that opens it already. None is your own key.
        target: A copy to write, in place of replacing the source.
        start: In stream mode, with a `target`, where the copy begins: seconds, or text such as
            `1:30`. It holds whole groups of pictures, and the new viewers can open no others.
        end: Likewise, where it stops.
        quorum: How many of the new viewers it takes to open it. By default, any one.
        reason: Why, for the disclosure log.
        backend: What runs the cipher.
        force: Replace `target` if it exists.
        progress: Called with the work done, and the total.

    Examples:
        >>> pixveil.grant("protected.mkv", pixveil.keygen("police.txt"), identity="key.txt")
        >>> pixveil.verify("protected.mkv", identity="police.txt").frames
        25
    """
    path, result = Path(source), Path(source if target is None else target)
    named = [] if recipients is None else keys.as_list(recipients)
    holders = None if identity is None else keys.as_list(identity)
    viewers, identities = named_recipients(named or None), keys.load_identities(holders)
    span = None if start is None and end is None else time_range(start, end)
    if span and target is None:
        raise UsageError("a span is handed over as a file of its own", "name it with -o")
    check_finished(path)
    inputs = [path, *keys.key_files(named), *keys.key_files(holders), disclosure_log.location()]
    with (
        replacement(path) if target is None else atomic_output(result, force=force, sources=inputs)
    ) as output:
        protected = ProtectedFile(path)
        if quorum is None and wrapping.quorum_of(protected.header.slots):
            log.warning("%s: it has a quorum, but each new viewer opens it alone", path)
        if span:
            check_can_be_cut(protected)
        if MODES[protected.header.core.mode].keeps_packets:
            change = stream_access.Change(viewers, identities, quorum, reason, backend, progress)
            stream_access.grant(path, result, output, span, change)
            return
        check_suffix(protected, result, "grant")
        key = FileKey.unlock(protected.header, identities, backend)
        header = key.header(viewers, protected.header.slots, quorum)
        old, new = protected.header.as_item(), header.as_item()

        # A header leads its envelope. One that differs is left, for the check to refuse.
        def regranted(envelope: bytes) -> bytes:
            progress(min(output.file.tell(), protected.size), 2 * protected.size)
            return new + envelope[len(old) :] if envelope.startswith(old) else envelope

        rewrite.copy(protected, output.file, regranted)
        check_written(output, key, header, progress)
        detail = {"recipients": viewers, "new_sha256": disclosure_log.file_digest(output.path)}
        if target is not None:
            detail["output"] = str(result.absolute())
        shared = {"quorum": quorum} if quorum else {}
        disclosure_log.record("grant", path, key, reason=reason, detail=detail | shared)


def named_recipients(recipients: keys.KeySources | None) -> list[str]:
    """Unlike `protect`, a change of viewers never falls back on the user's own key."""
    if recipients is None:
        raise UsageError("no recipient was given", "name each viewer with --recipient")
    return keys.load_recipients(recipients)


def check_suffix(protected: ProtectedFile, target: Path, job: str) -> None:
    fitting = SUFFIXES[protected.container]
    if target.suffix.lower() not in (*fitting, protected.path.suffix.lower()):
        raise UsageError(f"{job} keeps the kind of file", f"name the output {fitting[0]}")


def check_finished(path: Path) -> None:
    """Waiting for the recorder's lock would take as long as the segment, which is then renamed."""
    if is_being_recorded(path) and path.exists():
        raise BadInput(f"{path} is still being recorded", "try again once it has its final name")


def check_written(output: Output, key: FileKey, header: Header, progress: Progress) -> bytes:
    """Verifies an unfinished file as a reader will, and returns its digest.

    This is the second half of a job's progress.
    """
    output.file.flush()
    path = Path(output.path)
    if ProtectedFile(path).header != header:
        raise DamagedFile("a copy of the header was altered")
    reader = reader_for(path, key)
    for verified in reader.records():
        digest = verified.record.digest
        progress(reader.total + reader.position, 2 * reader.total)
    return digest
