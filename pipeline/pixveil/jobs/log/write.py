"""The disclosure log: one hash-chained line of JSON for each use of a key."""

import hashlib
import json
import logging
import os
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from pixveil.errors import BadInput, OutputError, UsageError
from pixveil.format.filekey import FileKey
from pixveil.redaction import redact
from pixveil.storage.keyless import stated_digest
from pixveil.system import files, locks
from pixveil.system.account import account_name
from pixveil.system.folders import config_folder, site_folder, state_folder

log = logging.getLogger("pixveil")

VARIABLE = "PIXVEIL_LOG"
REASON_VARIABLE = "PIXVEIL_REQUIRE_REASON"
START = "0" * 64
"""What the first line has as `previous`."""

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
"""Editors and mail add this, and CRLF; neither changes a line."""

Ranges = Sequence[tuple[float, float | None]]
"""Starts and ends in seconds. An end of None is that of the file."""

_SITE_FOLDER = site_folder()
_SEALED = re.compile(rb'(\{.*),"hash":"([0-9a-f]{64})"\}')
_TAIL_BYTES = 4096  # Read first from the log's end, to find its last line.
_REMEMBERED_DIGESTS = 1024  # Entries, which bounds the cache of digests.
_digests: dict[tuple[int, ...], str] = {}


def location() -> Path:
    return Path(os.environ.get(VARIABLE) or state_folder() / "disclosures.jsonl")


def check_reason(reason: str | None) -> None:
    """A variable, or a file in the user's or the machine's settings, can make one compulsory."""
    if reason and reason.strip():
        return
    rules = [str(folder / "require-reason") for folder in (config_folder(), _SITE_FOLDER)]
    rules = list(filter(os.path.lexists, rules))
    if os.environ.get(REASON_VARIABLE, "") not in ("", "0"):
        rules.append(REASON_VARIABLE)
    if rules:
        raise UsageError(f"{rules[0]} makes a reason compulsory", "give one with --reason")


def user() -> dict[str, str]:
    return {"account": account_name(), "host": socket.gethostname()}


def record(
    action: str,
    path: Path,
    key: FileKey,
    *,
    tracks: Sequence[int] | None = None,
    ranges: Ranges | None = None,
    reason: str | None = None,
    detail: dict[str, Any] | None = None,
) -> None:
    """Adds a line, and returns once it is on disk. Call it before anything is disclosed.

    No `tracks` means everybody in the file, and no `ranges` the whole of its time.
    """
    sha256 = file_digest(path)
    facts: dict[str, Any] = {"file": str(path.absolute()), "file_id": key.core.file_id.hex()}
    facts |= {"sha256": sha256, "digest": _stated_digest(path, sha256)}
    shown = None if tracks is None else sorted(set(map(int, tracks)))
    add(action, key.opened_by, facts, tracks=shown, ranges=ranges, reason=reason, detail=detail)


def add(
    action: str,
    public_key: str | None,
    facts: dict[str, Any],
    *,
    tracks: list[int] | None = None,
    ranges: Ranges | None = None,
    reason: str | None = None,
    detail: dict[str, Any] | None = None,
) -> None:
    """As `record`, for a step that does not open the file. `facts` are what is known of it."""
    check_reason(reason)
    entry = {
        "action": action,
        "key": public_key,
        **user(),
        **{name: facts.get(name) for name in ("file", "file_id", "sha256", "digest")},
        "tracks": tracks,
        "ranges": ranges,
        "reason": reason,
        "detail": detail or {},
    }
    target = location()
    try:
        _append(target, entry)
    except OSError as error:
        raise OutputError(
            f"cannot write the disclosure log {target}: {error.strerror or error}",
            f"nothing was disclosed; {VARIABLE} names another place for the log",
        ) from error


@lru_cache(_REMEMBERED_DIGESTS)
def _stated_digest(path: Path, sha256: str) -> str | None:
    """`sha256` only tells the cache one version of a file from another."""
    digest = stated_digest(path)
    return digest.hex() if digest else None


def file_digest(path: str | Path) -> str:
    """What `sha256sum` prints. A viewer logs one large file often, so it is remembered."""
    try:
        with files.open_to_read(Path(path)) as file:
            status = os.fstat(file.fileno())
            version = status.st_dev, status.st_ino, status.st_size, files.change_time_ns(Path(path))
            if (digest := _digests.get(version)) is None:
                if len(_digests) >= _REMEMBERED_DIGESTS:
                    _digests.clear()
                digest = _digests[version] = hashlib.file_digest(file, "sha256").hexdigest()
            return digest
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error


def is_intact(line: bytes) -> bool:
    """Whether a line, without its end, matches its own hash."""
    match = _SEALED.fullmatch(line)
    return match is not None and _hash(match[1] + b"}") == match[2].decode()


def link(line: bytes) -> str:
    """What the next line has as `previous`. A broken line is hashed, so the chain goes on."""
    match = _SEALED.fullmatch(line)
    return match[2].decode() if match else _hash(line)


def _append(target: Path, entry: dict[str, Any]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor = files.open_descriptor(target, os.O_RDWR | os.O_APPEND | os.O_CREAT, private=True)
    try:
        locks.lock(descriptor)
        size = os.fstat(descriptor).st_size
        last, ended = _last_line(descriptor, size)
        if size and not is_intact(last):
            log.warning("the last line of %s is damaged; see: pixveil log check", target)
        # The time is read under the lock, so that the lines are in its order.
        time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        line = _sealed({"time": time, **entry, "previous": link(last) if size else START})
        data = (b"" if ended else b"\n") + line + b"\n"
        try:
            while data:
                data = data[os.write(descriptor, data) :]
            files.sync(descriptor)
        except BaseException:
            with suppress(OSError):
                os.ftruncate(descriptor, size)
            raise
    finally:
        os.close(descriptor)


def _last_line(descriptor: int, size: int) -> tuple[bytes, bool]:
    """The last line without its end, and whether it had one. Reads only the file's tail."""
    count = _TAIL_BYTES
    while True:
        os.lseek(descriptor, max(0, size - count), os.SEEK_SET)
        tail = os.read(descriptor, count)
        _, found, line = tail.removesuffix(b"\n").rpartition(b"\n")
        if found or count >= size:
            line = line if found else line.removeprefix(BYTE_ORDER_MARK)
            return line.removesuffix(b"\r"), not tail or tail.endswith(b"\n")
        count *= 4


def _sealed(entry: dict[str, Any]) -> bytes:
    # ASCII alone: no user's text can end a line, or steer the terminal that shows the log.
    body = json.dumps(_without_secrets(entry), separators=(",", ":")).encode()
    return b'%s,"hash":"%s"}' % (body[:-1], _hash(body).encode())


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_secrets(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_secrets(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    return redact(str(value))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
