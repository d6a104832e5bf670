"""Lets the holders of a quorum agree from their own machines: a request, and its approvals."""

import base64
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from pixveil.errors import BadInput, BadKey, DamagedFile, UsageError, WrongKey
from pixveil.format.header import Header
from pixveil.jobs.disclose import time_range
from pixveil.jobs.log import write as disclosure_log
from pixveil.keys import identities as keys
from pixveil.keys import wrapping
from pixveil.storage.header import ProtectedFile
from pixveil.storage.keyless import stated_digest
from pixveil.storage.modes import MODES
from pixveil.storage.stream.timeline import groups_between
from pixveil.system import textfile
from pixveil.system.atomic import atomic_output

_KIND = "pixveil request 1"
_REQUEST_BYTES = 64 << 20  # A larger one is refused.


@dataclass(frozen=True)
class Wanted:
    """One file of a request. Approvals are bound to `headers`; the rest is only claimed."""

    name: str
    digest: str | None
    headers: Sequence[Header]

    @classmethod
    def of(cls, path: Path, start: float | None, end: float | None) -> list["Wanted"]:
        """One for each stream in the file, of which only the span is asked for."""
        headers, digest = [ProtectedFile(path).header], stated_digest(path)
        if MODES[headers[0].core.mode].keeps_packets:
            headers = groups_between(path, *time_range(start, end)).headers
        if not all(wrapping.quorum_of(header.slots) for header in headers):
            raise UsageError(
                f"{path} has no quorum, so it needs no approval",
                "any one of its recipients can open it, or add you with: pixveil grant",
            )
        streams = groupby(headers, lambda header: header.core.file_id)
        return [cls(path.name, digest.hex() if digest else None, [*own]) for _, own in streams]

    @property
    def cores(self) -> set[bytes]:
        return {bytes(header.core) for header in self.headers}


@dataclass(frozen=True)
class Request:
    requester: str  # the public key that approvals are wrapped for
    reason: str
    time: str
    start: float | None  # in seconds, like `end`
    end: float | None
    files: Sequence[Wanted]

    @classmethod
    def of(
        cls,
        paths: Sequence[Path],
        requester: keys.KeySources | None,
        reason: str,
        start: float | None = None,
        end: float | None = None,
    ) -> "Request":
        if not reason.strip():
            raise UsageError("the reason is empty", "the other holders decide by it")
        if len(paths) > 1 and (start is not None or end is not None):
            raise UsageError(
                "--start and --end count from the start of one file, and several were given",
                "write a request for each file; their approvals can be used together",
            )
        time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        files = [each for path in paths for each in Wanted.of(path, start, end)]
        return cls(one_key(requester), reason, time, start, end, files)

    @classmethod
    def read(cls, path: Path) -> "Request":
        text = textfile.decode(textfile.read_bytes(path, "request", _REQUEST_BYTES))
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            document = None
        match document:
            case {
                "kind": kind,
                "requester": str(requester),
                "reason": str(reason),
                "time": str(time),
                "start": None | float() | int() as start,
                "end": None | float() | int() as end,
                "files": [_, *_] as files,
            } if kind == _KIND:
                # A request's text is never taken for the name of a file here.
                requester = keys.parse_recipient(requester, f"the requester's key in {path}")
                return cls(requester, reason, time, start, end, [_wanted(f, path) for f in files])
        raise _not_a_request(path)

    def write(self, target: Path, *, force: bool = False, sources: Iterable[Path] = ()) -> None:
        files = [
            {
                "name": each.name,
                "digest": each.digest,
                "headers": _encoded(map(bytes, each.headers)),
            }
            for each in self.files
        ]
        document = {"kind": _KIND, **vars(self), "files": files}
        with atomic_output(target, force=force, sources=sources) as output:
            output.file.write(_json(document))

    def check_against(self, paths: Sequence[Path]) -> list[Path]:
        """Returns those of `paths` that are asked for, and raises if anything else is.

        Among several, a file must have its name too, or a harmless name could stand for any.
        """
        own: list[tuple[Path, Wanted]] = []
        for path in paths:
            with suppress(UsageError):  # A folder may hold shorter files, or some with no quorum.
                own += [(path, each) for each in Wanted.of(path, self.start, self.end)]
        found: list[Path] = []
        for wanted in self.files:
            copies = [
                path
                for path, each in own
                if wanted.cores <= each.cores
                and wanted.digest == each.digest
                and (wanted.name == each.name or len(paths) == 1)
            ]
            if not copies:
                raise DamagedFile(f"what the request calls {wanted.name} is not in your copy")
            found += copies
        return found


def approve(
    request: Request,
    target: Path,
    identities: Sequence[keys.Identity],
    *,
    force: bool = False,
    sources: Iterable[Path] = (),
) -> None:
    """Writes the shares that `identities` hold, wrapped for the requester. It is logged first."""
    slots: dict[str, list[str]] = {}
    holders: dict[str, None] = {}
    for wanted in request.files:
        for header in wanted.headers:
            core = bytes(header.core)
            approved = wrapping.approve(header.slots, identities, core, request.requester)
            if not approved:
                raise WrongKey(
                    f"your key holds no share of {wanted.name}",
                    "pick the matching one with --identity",
                )
            slots[wrapping.context_name(core)] = _encoded(body for body, _ in approved)
            holders |= dict.fromkeys(holder for _, holder in approved)
    by = ", ".join(holders)
    with atomic_output(
        target, force=force, sources=[*sources, disclosure_log.location()]
    ) as output:
        for wanted in request.files:
            file_id = wanted.headers[0].core.file_id.hex()
            facts = {"file": wanted.name, "file_id": file_id, "digest": wanted.digest}
            detail = {"requester": request.requester, "output": str(target.absolute())}
            disclosure_log.add("approve", by, facts, reason=request.reason, detail=detail)
        document = {"kind": keys.Approval.KIND, "by": by, "for": request.requester, "slots": slots}
        output.file.write(_json(document))


def one_key(source: keys.KeySources | None) -> str:
    if source is None and not keys.own_key_path().exists():
        raise UsageError("a key is needed, and you have none yet", "name one with --identity")
    found = keys.load_recipients(source)
    if len(found) > 1:
        raise BadKey(f"a request has one requester, and {len(found)} keys were given")
    return found[0]


def _wanted(entry: object, path: Path) -> Wanted:
    match entry:
        case {"name": str(name), "digest": None | str() as digest, "headers": [_, *_] as encoded}:
            try:
                headers = [Header.parse(base64.b64decode(each, validate=True)) for each in encoded]
            except (ValueError, TypeError, DamagedFile):
                raise _not_a_request(path) from None
            # The approver is shown one file id and mode, so no other may hide behind them.
            alike = len({(header.core.file_id, header.core.mode) for header in headers}) == 1
            if alike and (len(headers) == 1 or MODES[headers[0].core.mode].keeps_packets):
                return Wanted(name, digest, headers)
    raise _not_a_request(path)


def _encoded(pieces: Iterable[bytes]) -> list[str]:
    return [base64.b64encode(piece).decode() for piece in pieces]


def _json(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"


def _not_a_request(path: Path) -> BadInput:
    return BadInput(f"{path} is not a request, or is damaged", "pixveil request writes one")
