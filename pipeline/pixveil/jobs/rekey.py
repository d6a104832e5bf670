"""Removes viewers the only way there is: by encrypting again under a new file key."""

import logging
import os
import secrets
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from pathlib import Path
from typing import Any

from pixveil.errors import DamagedFile, PixveilError
from pixveil.format import notes
from pixveil.format.filekey import FileKey
from pixveil.format.header import NO_DIGEST, NO_STREAM, Core
from pixveil.format.records import Flag, Record
from pixveil.jobs import stream_access
from pixveil.jobs.grant import check_finished, check_suffix, check_written, named_recipients
from pixveil.jobs.log import write as disclosure_log
from pixveil.keys import identities as keys
from pixveil.keys import wrapping
from pixveil.keys.signing import SignerSource, load_signer
from pixveil.storage.header import ProtectedFile
from pixveil.storage.keyless import stated_digest
from pixveil.storage.modes import MODES, reader_for
from pixveil.storage.reader import ModeReader
from pixveil.storage.sealed import segment_names as names
from pixveil.storage.sealed.citation import Citation, citations_in
from pixveil.storage.unlock import unlock
from pixveil.storage.verified import VerifiedRecord
from pixveil.system.atomic import atomic_output, replacement
from pixveil.system.threads import Progress, no_progress

log = logging.getLogger("pixveil")

_START_RECORDS = 3  # A recorder's `start` event follows SOURCE and the head of the original.
OLD_COPIES = "every old copy, in backups too, stays readable by those who could read it before"


class BrokenChain(PixveilError):
    """Rekeying a segment would cut it off from the rest of its recording."""


@dataclass(frozen=True)
class _Link:
    """The digest that ends a segment, before and after rekeying."""

    old: bytes
    new: bytes


def rekey(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str] | None,
    recipients: keys.KeySources,
    identity: keys.KeySources | None = None,
    *,
    quorum: int | None = None,
    sign: SignerSource | None = None,
    reason: str | None = None,
    backend: str = "auto",
    force: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Encrypts a file again, so that only `recipients` can open it. Old copies stay readable.

    Args:
        source: The protected file.
        target: The new file. None replaces the source in one step, once the result is verified.
        recipients: Everyone who keeps access: public keys, or files of them.
        identity: A key that opens the source. None is your own key.
        quorum: How many of the recipients it takes to open the result. By default, any one.
        sign: An OpenSSH Ed25519 private key to sign the result with. The source's signatures
            cannot be kept, but the result cites the source's digest and signer.
        reason: Why, for the disclosure log.
        backend: What runs the cipher.
        force: Replace `target` if it exists.
        progress: Called with the work done, and the total.

    Examples:
        >>> successor = pixveil.keygen("successor.txt")
        >>> pixveil.rekey("protected.mkv", "rekeyed.mkv", [successor], identity="key.txt")
        >>> pixveil.verify("rekeyed.mkv", identity="key.txt")
        Traceback (most recent call last):
        pixveil.errors.WrongKey: the file was protected for a different key
    """
    path = Path(source)
    rekeyer = Rekeyer(
        [path], recipients, identity, quorum=quorum, sign=sign, reason=reason, backend=backend
    )
    rekeyer.rekey(path, None if target is None else Path(target), force=force, progress=progress)


class Rekeyer:
    """Rekeys a set of files, to be taken in the order of `paths`.

    A segment's core holds the last digest of the one before, which rekeying changes. So a
    recording is rekeyed from some segment to its end, each new core taking the new digest.
    The next recording in the folder cites the last one, so it comes later and takes that too.
    """

    def __init__(
        self,
        paths: Iterable[Path],
        recipients: keys.KeySources,
        identity: keys.KeySources | None,
        *,
        quorum: int | None = None,
        sign: SignerSource | None = None,
        reason: str | None = None,
        backend: str = "auto",
        break_chain: bool = False,
    ) -> None:
        named = [] if recipients is None else keys.as_list(recipients)
        holders = None if identity is None else keys.as_list(identity)
        self._viewers = named_recipients(named or None)
        wrapping.check_quorum(quorum, len(self._viewers))
        self._identities = keys.load_identities(holders)
        self._quorum, self._signer = quorum, load_signer(sign)
        self._reason, self._backend, self._break_chain = reason, backend, break_chain
        places = {path: _place(path) for path in paths}
        self._segments = {place: path for path, place in places.items() if place}
        self._links: dict[tuple[str, int], _Link] = {}
        self._citations: dict[Path, Citation | None] = {}
        self.paths = self._in_order(places)
        self._inputs = [*self.paths, *keys.key_files(named), *keys.key_files(holders)]
        if self._signer:
            self._inputs.append(self._signer.path)
        if not any(holder.public in self._viewers for holder in self._identities):
            log.warning("your key is not among the recipients, so it will not open the result")

    def check_recordings(self, *, in_place: bool) -> None:
        """Refuses, before anything is written, what would leave a recording's chain broken."""
        for (stream, number), path in self._segments.items():
            if (stream, number + 1) in self._segments:
                if in_place:
                    raise BrokenChain(
                        f"{path} is part of a recording, whose segments cannot all be replaced "
                        "in one step",
                        "write them to a new folder with -o",
                    )
            elif not self._break_chain and self._continues(path):
                raise _cut_off(path)

    def rekey(
        self,
        path: Path,
        target: Path | None,
        *,
        force: bool = False,
        progress: Progress = no_progress,
    ) -> None:
        check_finished(path)
        if target is None:
            self._check_not_cited(path)
            writing = replacement(path)
        else:
            check_suffix(ProtectedFile(path), target, "rekey")
            writing = atomic_output(target, force=force, sources=self._inputs)
        ends: list[Record] = []
        with writing as output:
            protected = ProtectedFile(path)
            if (reencrypt := MODES[protected.header.core.mode].reencrypt) is None:
                who = self._viewers, self._identities, self._quorum
                change = stream_access.Change(*who, self._reason, self._backend, progress)
                stream_access.rekey(path, target or path, output, self._signer, change)
                self._warn_of_losses(protected)
                return
            old = FileKey.unlock(protected.header, self._identities, self._backend)
            new = FileKey.generate(self._next_core(old.core), self._backend, self._signer)
            # The header is written first, so the digest is taken on trust and checked at the end.
            stated = stated_digest(path)
            slots = notes.as_slots(self._next_notes(protected, stated))
            header = new.header(self._viewers, slots, self._quorum)
            with closing(_noting(reader_for(path, old), ends, progress)) as records:
                cited = map(self._cite_again, records)
                reencrypt(protected, cited, old, new, header, output)
                if next(records, None):  # This also runs the reader to its last check.
                    raise DamagedFile("the file changed while it was read")
            if ends[0].digest != stated:
                raise DamagedFile("the file's index is damaged, or it changed while it was read")
            self._warn_of_losses(protected)
            stream, number = old.core.stream_id.hex(), old.core.segment
            if ends[0].flag == Flag.CONTINUES and (stream, number + 1) not in self._segments:
                if not self._break_chain:
                    raise _cut_off(path)
                log.warning("%s: a later segment will no longer follow on from it", path)
            digest = check_written(output, new, header, progress)
            detail: dict[str, Any] = {
                "recipients": self._viewers,
                "output": str((target or path).absolute()),
                "new_file_id": new.core.file_id.hex(),
                "new_digest": digest.hex(),
                "new_sha256": disclosure_log.file_digest(output.path),
            }
            if self._quorum:
                detail["quorum"] = self._quorum
            disclosure_log.record("rekey", path, old, reason=self._reason, detail=detail)
        self._links[stream, number] = _Link(ends[0].digest, digest)

    def _next_notes(self, protected: ProtectedFile, digest: bytes | None) -> dict[str, Any]:
        core = protected.header.core
        noted = notes.after_step(
            notes.read(protected.header.slots), "rekey", core, digest or NO_DIGEST
        )
        first = core.stream_id != NO_STREAM and core.segment == 0
        if (
            first
            and (self._signer or "after" in noted)
            and (cited := self._citation(protected.path))
        ):
            link = self._links.get(cited.place)
            if link and link.old.hex() == cited.digest:
                cited = cited._replace(digest=link.new.hex())
            noted["after"] = cited._asdict()
        return noted

    def _warn_of_losses(self, protected: ProtectedFile) -> None:
        if protected.header.core.signer and not self._signer:
            log.warning("%s: it was signed, and the result is not; see --sign", protected.path)
        if wrapping.quorum_of(protected.header.slots) and self._quorum is None:
            log.warning(
                "%s: it had a quorum, and each recipient opens the result alone; see --quorum",
                protected.path,
            )

    def _in_order(self, places: dict[Path, tuple[str, int] | None]) -> list[Path]:
        """Each segment comes after the one whose digest it holds."""
        paths = sorted(places, key=lambda path: places[path] or ("", 0))
        order: TopologicalSorter[Path] = TopologicalSorter(dict.fromkeys(paths, ()))
        for (stream, number), path in self._segments.items():
            cited = self._citation(path) if number == 0 else None
            if before := self._segments.get(cited.place if cited else (stream, number - 1)):
                order.add(path, before)
        try:
            return list(order.static_order())
        except CycleError:  # No recorder wrote these citations, and they stay broken.
            return paths

    def _citation(self, path: Path) -> Citation | None:
        """The digest that a recording's first segment cites, if it can be read."""
        if path not in self._citations:
            self._citations[path] = None
            with suppress(PixveilError):  # Its turn, or `verify`, will report that.
                reader = unlock(path, self._identities, self._backend)
                with closing(reader.records()) as records:
                    first = [
                        verified.record.contents for verified in islice(records, _START_RECORDS)
                    ]
                cited = citations_in(event for contents in first for event in contents.events)
                self._citations[path] = next((each for each in cited if each.digest), None)
        return self._citations[path]

    def _check_not_cited(self, path: Path) -> None:
        """Refuses to replace a segment that is cited by a neighbour which stays as it is."""
        if not (place := _place(path)):
            return
        for other in path.parent.iterdir():
            match = names.SEGMENT.fullmatch(other.name)
            cited = self._citation(other) if match and int(match["number"]) == 0 else None
            if cited and cited.place == place and _place(other) not in self._segments:
                if not self._break_chain:
                    raise _cut_off(path)
                log.warning("%s: the next recording will no longer follow on from it", path)

    def _cite_again(self, verified: VerifiedRecord) -> VerifiedRecord:
        """Swaps the digest alone, and only one that held: the rest of the body stays as it is."""
        record = verified.record
        for cited in citations_in(record.contents.events):
            if link := self._links.get(cited.place):
                body = bytes(record.body).replace(link.old.hex().encode(), link.new.hex().encode())
                record = replace(record, body=memoryview(body))
        return verified._replace(record=record)

    def _next_core(self, core: Core) -> Core:
        previous, before = core.previous_segment, (core.stream_id.hex(), core.segment - 1)
        if before in self._segments:
            if link := self._links.get(before):
                # A link that was broken stays broken: rekeying must not vouch for a swap.
                previous = link.new if link.old == previous else previous
            elif not self._break_chain:
                raise BrokenChain(
                    "the segment before it could not be rekeyed",
                    "--break-chain goes on without that link",
                )
        return replace(core, file_id=secrets.token_bytes(16), previous_segment=previous)

    def _continues(self, path: Path) -> bool:
        try:
            records = unlock(path, self._identities, self._backend).records()
            return Flag.CONTINUES in {verified.record.flag for verified in records}
        except PixveilError:  # Its turn will report that.
            return False


def _place(path: Path) -> tuple[str, int] | None:
    """The recording, in hexadecimal, and number of a segment."""
    try:
        core = ProtectedFile(path).header.core
    except PixveilError:  # Its turn will report that.
        return None
    return None if core.stream_id == NO_STREAM else (core.stream_id.hex(), core.segment)


def _noting(
    reader: ModeReader, last: list[Record], progress: Progress
) -> Generator[VerifiedRecord]:
    """The file's records, of which the latest is kept in `last`. The first half of the progress."""
    signed = False
    with closing(reader.records()) as records:
        for verified in records:
            last[:] = [verified.record]
            if verified.record.signature and not reader.key.core.signer:
                signed = True
            yield verified
            progress(reader.position, 2 * reader.total)
    if signed:
        log.warning(
            "%s: its signatures cover the old ciphertext, and are not carried over", reader.path
        )


def _cut_off(path: Path) -> BrokenChain:
    return BrokenChain(
        f"the segment that follows {path} holds its digest, which rekeying changes",
        "rekey the recording's whole folder; --break-chain goes on without that link",
    )
