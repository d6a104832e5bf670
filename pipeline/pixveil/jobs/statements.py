"""Statements: short texts with a `.sig` beside them, which `ssh-keygen -Y verify` can check.

An export is an ordinary file, often the source's own bytes, so its trail goes in one of these.
"""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pixveil.errors import BadSignature, DamagedFile
from pixveil.format import notes
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.summary import Summary
from pixveil.keys import signing, ssh
from pixveil.storage.header import ProtectedFile
from pixveil.storage.keyless import stated_digest
from pixveil.system import textfile
from pixveil.system.atomic import atomic_output, check_target

_EXPORT = "pixveil export 1"
_SUFFIX = ".statement"
_STATEMENT_BYTES = 1 << 20  # A larger one is refused.


def beside(export: Path) -> Path:
    return Path(f"{export}{_SUFFIX}")


def _signature_of(statement: Path) -> Path:
    return Path(f"{statement}.sig")


def check_names(statement: Path, force: bool, sources: Iterable[Path]) -> None:
    kept = [*sources, disclosure_log.location()]
    for path in (statement, _signature_of(statement)):
        check_target(path, force=force, sources=kept)


def check_export_names(export: Path, force: bool, sources: list[Path]) -> None:
    check_target(export, force=force, sources=sources)
    check_names(beside(export), force, sources)


def write(statement: Path, text: bytes, signature: bytes | None, *, force: bool) -> None:
    with atomic_output(statement, force=force) as output:
        output.file.write(text)
        if signature is None:  # An earlier one would not match.
            _signature_of(statement).unlink(missing_ok=True)
            return
        with atomic_output(_signature_of(statement), force=force) as signed:
            signed.file.write(signature)


def cite_export(
    summary: Summary,
    shown: dict[str, Any],
    signer: signing.Signer | None,
    *,
    reason: str | None,
    force: bool,
    step: str = "export",
) -> None:
    """Says, beside the export and in the log, what it was made from. `shown` is the selection."""
    source, export = summary.source, summary.target
    assert export
    sha256, digest = disclosure_log.file_digest(export), stated_digest(source)
    facts = {"file": str(source.absolute()), "sha256": disclosure_log.file_digest(source)}
    trail = []
    if digest and not summary.damage:  # Otherwise only the SHA-256 says what was read.
        header = ProtectedFile(source).header
        facts |= {"file_id": header.core.file_id.hex(), "digest": digest.hex()}
        trail = notes.after_step(notes.read(header.slots), step, header.core, digest)["from"]
    members = {
        "name": export.name,
        "sha256": sha256,
        "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "shows": _without_folders(shown) or "everything",
        "salvaged": summary.damage is not None,
        "source sha256": facts["sha256"],
        "from": trail,
    }
    lines = [_EXPORT, *(f"{name}: {json.dumps(value)}" for name, value in members.items())]
    text = "".join(f"{line}\n" for line in lines).encode()
    detail = {"output": str(export.absolute()), "new_sha256": sha256}
    key = str(signer) if signer else None
    disclosure_log.add("statement", key, facts, tracks=[], reason=reason, detail=detail)
    signature = signing.armoured(signer.public, signer.sign(text)) if signer else None
    write(beside(export), text, signature, force=force)


def _without_folders(shown: dict[str, Any]) -> dict[str, Any]:
    """A statement leaves this machine."""
    return shown | {"regions": Path(shown["regions"]).name} if "regions" in shown else shown


def described_by(path: Path) -> Path | None:
    """The export whose statement `path` is, going by its name."""
    return path.with_suffix("") if path.suffix == _SUFFIX else None


def check_export(export: Path, allowed: signing.AllowedSigners | None) -> tuple[Summary, bytes]:
    """Also returns the signer's public key, which is empty if the statement is not signed."""
    statement, public = beside(export), b""
    text = textfile.read_bytes(statement, "statement", _STATEMENT_BYTES)
    if _signature_of(statement).exists():
        data = textfile.read_bytes(_signature_of(statement), "signature", _STATEMENT_BYTES)
        public, signature = signing.parse_armoured(data)
        if not signing.is_valid(public, text, signature):
            raise BadSignature(f"{statement} does not match its signature")
    name = allowed.require(public or None) if allowed else None
    try:
        kind, *lines = text.decode().splitlines()
        members = {key: json.loads(value) for key, value in (line.split(": ", 1) for line in lines)}
    except (ValueError, RecursionError):
        kind = None
    if kind != _EXPORT:
        raise DamagedFile(f"{statement} is not the statement of an export")
    if members.get("sha256") != (sha256 := disclosure_log.file_digest(export)):
        raise DamagedFile(f"{export} is not the file that its statement describes")
    summary = Summary(export, mode="export", digest=sha256, opened=False, searched=False)
    summary.signer, summary.signer_name = ssh.fingerprint(public) if public else None, name
    summary.trail = notes.trail(members)
    if members.get("salvaged"):
        summary.warn("it was salvaged from a damaged file")
    return summary, public
