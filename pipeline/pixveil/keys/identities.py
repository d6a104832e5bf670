"""Users' keys. They are age's X25519 keys, so the `age` program can make and use them."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import pyrage
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from pixveil.errors import BadKey, OutputExists, UsageError
from pixveil.keys import passphrase as passphrases
from pixveil.redaction import SECRET_TEXT
from pixveil.system import textfile
from pixveil.system.atomic import atomic_output
from pixveil.system.folders import config_folder

log = logging.getLogger("pixveil")

_PUBLIC_PREFIX = "age1"
_SECRET_PREFIX = "AGE-SECRET-KEY-"
# An X25519 public key has 58 letters after its prefix, so one mistyped as 1 does not match.
_OTHER_KEY_TYPE = re.compile(r"(?i)AGE-SECRET-KEY-PQ-|AGE-PLUGIN-|age1[a-z]+1\w{58}")
_KEY_FILE_BYTES = 1 << 20  # A larger key file is refused.
_BECH32 = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_BELONGS_TO = "# belongs to the key file with the digest "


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


KeySource = str | os.PathLike[str] | Identity
"""A key as text, the path of a file with one or more keys, or a key that is already loaded."""
KeySources = KeySource | Iterable[KeySource]


def wrap(file_key: bytes, recipient: str) -> bytes:
    return bytes(pyrage.encrypt(file_key, [pyrage.x25519.Recipient.from_str(recipient)]))


def own_key_path() -> Path:
    return config_folder() / "key.txt"


def public_path(key_file: Path) -> Path:
    """Where an encrypted key file's public key is kept: age's format has no room for it."""
    return Path(f"{key_file}.pub")


def keygen(target: str | os.PathLike[str], *, passphrase: str | None = None) -> str:
    """Makes a secret key. Back it up: without it, nothing can be revealed.

    Args:
        target: The file to write, which must not exist.
        passphrase: Encrypts the file. The public key then also goes to `target`.pub.

    Returns:
        The public key.

    Examples:
        >>> pixveil.keygen("new-key.txt")
        'age1...'
    """
    path = Path(target)
    check_new_key(path, locked=passphrase is not None)
    identity = Identity(str(pyrage.x25519.Identity.generate()))
    created = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    text = f"# created: {created}\n# public key: {identity.public}\n{identity.secret}\n"
    data = text.encode() if passphrase is None else passphrases.lock(text, passphrase)
    with atomic_output(path, private=True) as output:
        output.file.write(data)
        if message := passphrases.locked_message(data, str(path)):
            with atomic_output(public_path(path)) as public:
                public.file.write(f"{_belongs_to(message)}\n{identity.public}\n".encode())
    return identity.public


def check_new_key(path: Path, *, locked: bool) -> None:
    for name in (path, public_path(path)) if locked else (path,):
        if os.path.lexists(name):
            raise OutputExists(
                f"{name} already exists",
                "a key is never replaced, since files may depend on it; choose another name",
            )


def load_recipients(sources: KeySources | None) -> list[str]:
    """The distinct public keys named by `sources`. None means the user's own, made if need be.

    Never needs a passphrase.
    """
    if sources is None:
        sources = _own_key_made_if_missing()
    keys = [key for source in as_list(sources) for key in _read(source, unlocking=False)]
    if not keys:
        raise UsageError("no recipient was given, so nobody could open the file")
    return list(dict.fromkeys(key if isinstance(key, str) else key.public for key in keys))


def load_identities(sources: KeySources | None, passphrase: str | None = None) -> list[Identity]:
    """The secret keys named by `sources`. None means the user's own.

    A key file under a passphrase takes `passphrase`, else the environment's, else asks.
    """
    if sources is None:
        if not own_key_path().exists():
            raise UsageError("a key is needed, and you have none yet", "name one with --identity")
        sources = own_key_path()
    keys = (_read(source, unlocking=True, passphrase=passphrase) for source in as_list(sources))
    identities = [key for found in keys for key in found if isinstance(key, Identity)]
    if not identities:
        raise BadKey(
            "a public key cannot open a file", "--identity takes the file that keygen wrote"
        )
    return identities


def key_files(sources: KeySources | None) -> list[Path]:
    """The files among `sources`, which an output must never replace."""
    named = (source for source in as_list(sources or ()) if not isinstance(source, Identity))
    paths = [*(Path(source) for source in named if not _is_key_text(source)), own_key_path()]
    return [*paths, *map(public_path, paths)]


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
    return [sources] if isinstance(sources, str | os.PathLike | Identity) else list(sources)


def _is_key_text(source: KeySource) -> bool:
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110 (never raises)
        return False
    return bool(SECRET_TEXT.search(source) or re.fullmatch(r"(?i)\s*age1\w*\s*", source))


def _read(
    source: KeySource, *, unlocking: bool, passphrase: str | None = None
) -> list[str | Identity]:
    if isinstance(source, Identity):
        return [source]
    if _is_key_text(source):
        return list(_parse(str(source), None))
    name = os.fspath(source)
    data = textfile.read_bytes(name, "key file", limit=_KEY_FILE_BYTES)
    if (message := passphrases.locked_message(data, name)) is not None:
        if unlocking:
            data = passphrases.unlock(message, name, passphrase)
        else:
            name, data = _public_half(name, message)
    if keys := list(_parse(textfile.decode(data), name)):
        return keys
    raise BadKey(f"{name} holds no key", "make one with: pixveil keygen -o KEY")


def _public_half(name: str, message: bytes) -> tuple[str, bytes]:
    path = public_path(Path(name))
    hint = f"write it with: pixveil public-key {name} > {path}"
    if not path.exists():
        raise BadKey(f"{name} is encrypted, and its public key is not beside it", hint)
    data = textfile.read_bytes(path, "key file", limit=_KEY_FILE_BYTES)
    # A stale public key would protect files for a secret key that may be gone.
    text = textfile.decode(data)
    if _BELONGS_TO in text and _belongs_to(message) not in text:
        raise BadKey(f"{path} was written for another key file than {name}", hint)
    return str(path), data


def _belongs_to(message: bytes) -> str:
    return _BELONGS_TO + hashlib.sha256(message).hexdigest()[:16]


def _parse(text: str, path: str | None) -> Iterator[str | Identity]:
    for number, line in textfile.content_lines(text):
        # A message never quotes the line: it may be a secret key with one wrong letter.
        where = f"{path}, line {number}," if path else "the key given"
        for word in re.findall(r"[^\s,;|\"']+", line):
            yield _parse_key(word, where)


def _parse_key(word: str, where: str) -> str | Identity:
    if _OTHER_KEY_TYPE.match(word):
        raise BadKey(
            f"{where} is a post-quantum or plugin key, and pixveil takes only X25519 keys",
            "make one with: pixveil keygen -o KEY",
        )
    try:
        if word.upper().startswith(_SECRET_PREFIX):
            return Identity(word)
        if word.lower().startswith(_PUBLIC_PREFIX):
            recipient = str(pyrage.x25519.Recipient.from_str(word.lower()))
            if _has_low_order(recipient):
                raise BadKey(f"{where} is a weak key that would keep nothing secret")
            return recipient
    except (pyrage.IdentityError, pyrage.RecipientError, UnicodeError):
        raise BadKey(f"{where} is mistyped or cut short", "copy the whole key again") from None
    raise BadKey(
        f"{where} holds text that is not an age key",
        f"keys start with {_PUBLIC_PREFIX} or {_SECRET_PREFIX}, and comments with #",
    )


def _has_low_order(recipient: str) -> bool:
    """pyrage panics on such a point. It has already checked the Bech32 checksum."""
    letters = recipient.removeprefix(_PUBLIC_PREFIX)[:-6]
    bits = "".join(f"{_BECH32.index(letter):05b}" for letter in letters)
    point = X25519PublicKey.from_public_bytes(int(bits[:256], 2).to_bytes(32))
    try:
        X25519PrivateKey.generate().exchange(point)
    except ValueError:
        return True
    return False
