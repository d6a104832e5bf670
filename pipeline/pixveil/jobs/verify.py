"""Checks that a protected file is as it was written, by whom, and with a key that it opens."""

import logging
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from pixveil import ciphers
from pixveil.errors import (
    BadSignature,
    DamagedFile,
    NotProtected,
    TruncatedFile,
    UsageError,
    WrongKey,
)
from pixveil.format import aes, notes
from pixveil.format.filekey import FileKey
from pixveil.format.records import ChainChecker
from pixveil.jobs import statements
from pixveil.jobs.summary import Summary
from pixveil.keys import identities as keys
from pixveil.keys import signing, ssh, wrapping
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.header import ProtectedFile
from pixveil.storage.keyless import KeylessReader
from pixveil.storage.modes import MODES, mode_of, reader_for
from pixveil.storage.reader import ModeReader
from pixveil.storage.unlock import key_of
from pixveil.storage.verified import VerifiedRecord
from pixveil.system.threads import Progress, no_progress

log = logging.getLogger("pixveil")

_KEY_OR_KEYLESS = "name its key with --identity, or check what needs no key with --keyless"


class Verifier:
    """Checks any number of files alike.

    Attributes:
        identities: The keys to open files with. With none, only what a stranger can is checked.
        own_key: Whether no key and no keyless check was asked for, so that the user's own key is
            used. It must open an unsigned file: without a key, too much of one goes unchecked.
        allowed: Who must have signed, if anybody.
    """

    def __init__(
        self,
        identity: keys.KeySources | None,
        signer: signing.AllowedSources | None = None,
        *,
        keyless: bool = False,
        may_lack_key: bool = False,
        backend: str = "auto",
    ) -> None:
        """With `may_lack_key`, a user who has no key at all gets the keyless check unasked."""
        ciphers.resolve_backend(backend)
        if keyless and identity is not None:
            raise UsageError("--keyless takes no --identity")
        self.backend, self._may_lack_key = backend, may_lack_key
        self.allowed = None if signer is None else signing.load_allowed_signers(signer)
        self.own_key = identity is None and not keyless and signer is None
        self._inputs = [] if identity is None else keys.as_list(identity)
        self.identities = [] if identity is None else keys.load_identities(self._inputs)
        if isinstance(signer, str | Path | list):
            self._inputs += keys.as_list(signer)
        if self.own_key and keys.own_key_path().exists():
            try:
                self.identities = keys.load_identities(None)
            except UsageError as error:
                error.hint = f"{error.hint or 'mend it'}, or check without a key by --keyless"
                raise

    def reader(self, protected: ProtectedFile) -> ModeReader | KeylessReader:
        """Refuses a file that names no allowed signer. Its records show whether that is true."""
        if self.allowed:
            self.allowed.require(protected.header.core.signer or None)
        if not self.identities:
            if self.own_key and not (self._may_lack_key or protected.header.core.signer):
                raise UsageError("a key is needed, and you have none yet", _KEY_OR_KEYLESS)
            return KeylessReader(protected)
        try:
            return reader_for(protected.path, key_of(protected, self.identities, self.backend))
        except WrongKey as error:
            if self.own_key:
                error.hint = _KEY_OR_KEYLESS
            raise

    def verify(
        self,
        path: Path,
        *,
        digest: str | None = None,
        statement: Path | None = None,
        force: bool = False,
        progress: Progress = no_progress,
    ) -> Summary:
        started = time.perf_counter()
        if digest is not None and not re.fullmatch(
            "[0-9a-f]{64}", digest := digest.strip().lower()
        ):
            raise UsageError("a digest is 64 hexadecimal digits", "inspect prints it")
        if statement:
            statements.check_names(statement, force, [path, *keys.key_files(self._inputs)])
        try:
            summary = self._verify(ProtectedFile(path), statement, force, progress)
        except NotProtected as error:
            export = statements.described_by(path) or path
            # With no option, success must still mean that the file named is not a revealed one.
            wanted = export != path if self.own_key else not self.identities
            if wanted and not statement and statements.beside(export).exists():
                summary, _ = statements.check_export(export, self.allowed)
            elif self.allowed:
                raise BadSignature(f"{error}, so it is not signed", error.hint) from None
            else:
                raise
        if digest is not None and summary.digest != digest:
            raise DamagedFile(f"the file's digest is {summary.digest}, and not the one given")
        summary.seconds = time.perf_counter() - started
        return summary

    def _verify(
        self, protected: ProtectedFile, statement: Path | None, force: bool, progress: Progress
    ) -> Summary:
        core, mode = protected.header.core, MODES[protected.header.core.mode]
        if statement and not core.signer:
            raise BadSignature("the file is not signed, so it has no statement")
        summary = Summary(protected.path, None, mode.name.value, opened=False, searched=False)
        try:
            reader = self.reader(protected)
        except WrongKey:
            if not (self.own_key and core.signer):
                raise
            summary.warn("your own key does not open it, so it is checked without a key")
            reader = KeylessReader(protected)
        try:
            if isinstance(reader, ModeReader):
                summary, index = summary_of(protected.path, None, reader.key), TrackIndex()
                for _ in indexed(reader.records(), index):
                    progress(reader.position, reader.total)
                summary.count(index)
            else:
                for _ in reader.records():
                    summary.frames += 0 if mode.keeps_original else 1
                    progress(reader.position, reader.total)
        except TruncatedFile:  # What a power cut left is evidence too.
            _write_statement(reader.chain, statement, force)
            raise
        _write_statement(reader.chain, statement, force)
        assert reader.chain
        self._describe(reader.chain, summary)
        summary.describe(reader)
        return summary

    def _describe(self, chain: ChainChecker, summary: Summary) -> None:
        assert chain.last
        summary.digest, summary.trail = chain.last.digest.hex(), notes.trail(chain.notes)
        if signer := chain.header.core.signer:
            summary.signer = ssh.fingerprint(signer)
            summary.signer_name = self.allowed.require(signer) if self.allowed else None
            if added := wrapping.count_keys(chain.header.slots[len(chain.signatures.slots) :]):
                log.info("%s: key slots added after it was signed: %d", summary.source, added)


def _write_statement(chain: ChainChecker | None, target: Path | None, force: bool) -> None:
    if target and chain and (statement := chain.signatures.statement()):
        statements.write(target, statement.text, statement.signature, force=force)


def indexed(records: Iterable[VerifiedRecord], index: TrackIndex) -> Iterator[VerifiedRecord]:
    """Passes records through, and adds their frames to `index`."""
    for verified in records:
        for entry in verified.record.contents.frames:
            index.add(entry, entry.regions)
        yield verified


def summary_of(source: Path, target: Path | None, key: FileKey) -> Summary:
    mode, backend = mode_of(key), aes.backend_of(key.core.cipher, key.backend)
    summary = Summary(source, target, mode.name.value, key.core.cipher, backend)
    summary.searched, summary.tracked = mode.has_tracks, key.core.video
    return summary
