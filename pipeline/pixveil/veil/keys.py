"""Users' keys. They are age's X25519 keys, so the `age` program can make and use them."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import pyrage

from pixveil import textfile
from pixveil.errors import SECRET_TEXT, BadKey, OutputExists, UsageError
from pixveil.output import atomic_output

log = logging.getLogger("pixveil")

KeySource = str | os.PathLike[str]
"""A key as text, or the path of a file with one or more keys."""
KeySources = KeySource | Iterable[KeySource]

_PUBLIC_PREFIX = "age1"
_SECRET_PREFIX = "AGE-SECRET-KEY-"
_KEY_FILE_BYTES = 1 << 20


class Identity:
    """A secret key. Its `repr` shows only the public half."""

    def __init__(self, secret: str) -> None:
        self._key = pyrage.x25519.Identity.from_str(secret.upper())
        self.secret = str(self._key)
        self.public = str(self._key.to_public())

    def __repr__(self) -> str:
        return f"Identity({self.public})"

    def unwrap(self, message: bytes) -> bytes | None:
        try:
            return bytes(pyrage.decrypt(message, [self._key]))
        except (pyrage.DecryptError, OSError):
            return None


def wrap(file_key: bytes, recipient: str) -> bytes:
    return bytes(pyrage.encrypt(file_key, [pyrage.x25519.Recipient.from_str(recipient)]))


def own_key_path() -> Path:
    config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(config) / "pixveil" / "key.txt"


def keygen(target: str | os.PathLike[str]) -> str:
    """Writes a new secret key to `target`, which must not exist, and returns its public key."""
    identity = Identity(str(pyrage.x25519.Identity.generate()))
    created = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    text = f"# created: {created}\n# public key: {identity.public}\n{identity.secret}\n"
    try:
        with atomic_output(Path(target), private=True) as output:
            output.file.write(text.encode())
    except OutputExists as error:
        error.hint = "a key is never replaced, since files may depend on it; choose another name"
        raise
    return identity.public


def load_recipients(sources: KeySources | None) -> list[str]:
    """The distinct public keys named by `sources`. None means the user's own, made if need be."""
    if sources is None:
        sources = _own_key_made_if_missing()
    keys = [key for source in as_list(sources) for key in _read(source)]
    if not keys:
        raise UsageError("no recipient was given, so nobody could open the file")
    return list(dict.fromkeys(key if isinstance(key, str) else key.public for key in keys))


def load_identities(sources: KeySources | None) -> list[Identity]:
    """The secret keys named by `sources`. None means the user's own."""
    if sources is None:
        if not own_key_path().exists():
            raise UsageError("a key is needed, and you have none yet", "name one with --identity")
        sources = own_key_path()
    identities = [key for s in as_list(sources) for key in _read(s) if isinstance(key, Identity)]
    if not identities:
        raise BadKey(
            "a public key cannot open a file", "--identity takes the file that keygen wrote"
        )
    return identities


def key_files(sources: KeySources | None) -> list[Path]:
    """The files among `sources`, which an output must never replace."""
    paths = [Path(source) for source in as_list(sources or ()) if not _is_key_text(source)]
    return [*paths, own_key_path()]


def _own_key_made_if_missing() -> Path:
    path = own_key_path()
    if not path.exists():
        try:
            keygen(path)
        except OutputExists:  # Another process made it first.
            return path
        log.warning("made your key at %s. Back it up: without it, nothing can be revealed", path)
    return path


def as_list(sources: KeySources) -> list[KeySource]:
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources)


def _is_key_text(source: KeySource) -> bool:
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110 (never raises)
        return False
    return bool(SECRET_TEXT.search(source) or re.fullmatch(r"(?i)\s*age1\w*\s*", source))


def _read(source: KeySource) -> list[str | Identity]:
    if _is_key_text(source):
        return list(_parse(str(source), None))
    data = textfile.read_bytes(source, "key file", limit=_KEY_FILE_BYTES)
    if keys := list(_parse(textfile.decode(data), source)):
        return keys
    raise BadKey(f"{source} holds no key", "make one with: pixveil keygen -o KEY")


def _parse(text: str, path: KeySource | None) -> Iterator[str | Identity]:
    for number, line in textfile.content_lines(text):
        # A message never quotes the line: it may be a secret key with one wrong letter.
        where = f"{path}, line {number}," if path else "the key given"
        for word in re.findall(r"[^\s,;|\"']+", line):
            yield _parse_key(word, where)


def _parse_key(word: str, where: str) -> str | Identity:
    try:
        if word.upper().startswith(_SECRET_PREFIX):
            return Identity(word)
        if word.lower().startswith(_PUBLIC_PREFIX):
            recipient = str(pyrage.x25519.Recipient.from_str(word.lower()))
            wrap(b"", recipient)  # Refuses a low-order point, which would give no secrecy.
            return recipient
    except BaseException as error:
        # pyrage reports a low-order point as a Rust panic, which is no Exception.
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise BadKey(f"{where} is mistyped or cut short", "copy the whole key again") from None
    raise BadKey(
        f"{where} holds text that is not an age key",
        f"keys start with {_PUBLIC_PREFIX} or {_SECRET_PREFIX}, and comments with #",
    )
