"""Cuts a span out of a protected video, without a secret key."""

import os
import time
from pathlib import Path

from pixveil.errors import UsageError
from pixveil.format.header import NO_STREAM
from pixveil.jobs import statements, stream_access
from pixveil.jobs.disclose import Time, time_range
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.summary import Summary
from pixveil.keys import identities as keys
from pixveil.keys.signing import SignerSource, load_signer
from pixveil.storage.header import ProtectedFile
from pixveil.storage.keyless import KeylessReader, stated_digest
from pixveil.storage.modes import MODES
from pixveil.storage.stream import rewrite
from pixveil.system.atomic import atomic_output


def trim(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    start: Time | None = None,
    end: Time | None = None,
    *,
    sign: SignerSource | None = None,
    reason: str | None = None,
    force: bool = False,
) -> Summary:
    """Copies a span of a file in stream mode. Whoever can open the source can open the copy.

    It cuts only between groups of pictures, so the copy may start earlier and end later. Its
    records and signatures are the source's own.

    Args:
        source: The protected file.
        target: A `.mp4`, `.mkv` or `.ts`.
        start: Where to begin: seconds, or text such as `1:30`. None is the file's start.
        end: Likewise, where to stop.
        sign: An OpenSSH Ed25519 private key. It signs a statement, beside the copy, of which file
            this was cut from.
        reason: Why, for the disclosure log.
        force: Replace `target` if it exists.

    Returns:
        A summary whose `spans` say what the copy holds.

    Examples:
        >>> _ = pixveil.protect("street.mp4", "stream.ts", [public_key], boxes="boxes.txt")
        >>> pixveil.trim("stream.ts", "piece.mp4", start=1.2, end=1.5).spans[0].start
        1.0
    """
    started, path, target = time.perf_counter(), Path(source), Path(target)
    if start is None and end is None:
        raise UsageError("trim needs a span", "give --start, --end or both")
    span, signer, protected = time_range(start, end), load_signer(sign), ProtectedFile(path)
    check_can_be_cut(protected)
    container = stream_access.stream_container(target)
    inputs = [path, disclosure_log.location(), *keys.key_files(None)]
    if signer:
        inputs.append(signer.path)
        statements.check_names(statements.beside(target), force, inputs)
    summary = Summary(path, target, protected.header.core.mode.value, searched=False, opened=False)
    with atomic_output(target, force=force, sources=inputs) as output:
        chosen = stream_access.choose(path, *span)
        rewrite.copy(path, output.path, container, chosen.pictures, lambda envelope: envelope)
        reader = KeylessReader(ProtectedFile(Path(output.path)))
        summary.frames = sum(1 for _ in reader.records())
        digest = stated_digest(path)
        facts = {
            "file": str(path.absolute()),
            "file_id": reader.spans[0].file_id,
            "sha256": disclosure_log.file_digest(path),
            "digest": digest.hex() if digest else None,
        }
        detail = stream_access.written(output, target, reader.spans)
        disclosure_log.add("trim", None, facts, tracks=[], reason=reason, detail=detail)
    summary.describe(reader)
    if signer:
        shown = {"protected spans": detail["spans"]}
        statements.cite_export(summary, shown, signer, reason=reason, force=force, step="trim")
    summary.seconds = time.perf_counter() - started
    return summary


def check_can_be_cut(protected: ProtectedFile) -> None:
    core = protected.header.core
    if MODES[core.mode].keeps_packets:
        return
    if not core.video:
        raise UsageError(f"{protected.path} is a picture, so it has no span")
    hint = (
        "with its key: pixveil reveal, then pixveil protect --mode stream, whose files can be cut"
    )
    if core.stream_id != NO_STREAM:
        hint = f"copy whole segments of the recording; or {hint}"
    raise UsageError(
        f"{protected.path} is in {core.mode} mode, which verifies only as a whole file", hint
    )
