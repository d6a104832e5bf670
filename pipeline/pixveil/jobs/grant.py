"""Adds viewers to a protected file: new key slots in each copy of its header, and nothing else."""

import os
from pathlib import Path

from pixveil.errors import UsageError
from pixveil.format.filekey import FileKey
from pixveil.jobs.log import write as disclosure_log
from pixveil.keys import identities as keys
from pixveil.storage import rewrite
from pixveil.storage.reader import ProtectedFile
from pixveil.system.atomic import replacement
from pixveil.system.threads import Progress, no_progress


def grant(
    source: str | os.PathLike[str],
    recipients: keys.KeySources,
    identity: keys.KeySources | None = None,
    *,
    reason: str | None = None,
    backend: str = "auto",
    progress: Progress = no_progress,
) -> None:
    """Lets `recipients` open a file that `identity` opens. None means the user's own key.

    The file is replaced in one step, once its new version has been verified. On any error it
    stays as it was.
    """
    path, viewers = Path(source), named_recipients(recipients)
    identities = keys.load_identities(identity)
    rewrite.check_finished(path)
    with replacement(path) as output:
        protected = ProtectedFile(path)
        key = FileKey.unlock(protected.header, identities, backend)
        header = key.header(viewers, keeping=protected.header.slots)
        old, new = protected.header.as_item(), header.as_item()

        # A header leads its envelope. One that differs is left, for the check to refuse.
        def regranted(envelope: bytes) -> bytes:
            return new + envelope[len(old) :] if envelope.startswith(old) else envelope

        rewrite.copy(protected, output.file, regranted, progress)
        rewrite.check(output, key, header, progress)
        detail = {"recipients": viewers, "new_sha256": disclosure_log.file_digest(output.path)}
        disclosure_log.record("grant", path, key, reason=reason, detail=detail)


def named_recipients(recipients: keys.KeySources | None) -> list[str]:
    """Unlike `protect`, a change of viewers never falls back on the user's own key."""
    if recipients is None:
        raise UsageError("no recipient was given", "name each viewer with --recipient")
    return keys.load_recipients(recipients)
