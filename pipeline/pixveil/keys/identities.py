"""Users' keys: age's own, SSH keys and those of age's plugins. The `age` program takes them all."""

import base64
import hashlib
import json
import logging
import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyrage
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from pixveil.errors import BadKey, OutputExists, PixveilError, UsageError
from pixveil.keys import passphrase as passphrases
from pixveil.keys import plugins, ssh
from pixveil.redaction import SECRET_TEXT
from pixveil.system import textfile
from pixveil.system.atomic import atomic_output
from pixveil.system.folders import config_folder

log = logging.getLogger("pixveil")

_PUBLIC_PREFIX = "age1"
_SECRET_PREFIX = "AGE-SECRET-KEY-"
_OTHER_PUBLIC = re.compile(r"age1[a-z0-9.+_-]+1\w{6,}")
_KEY_FILE_BYTES = 16 << 20  # A larger key file is refused. Only an approval comes near it.
_BECH32 = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_BELONGS_TO = "# belongs to the key file with the digest "


class Identity:
    """A secret key. Its `repr` shows only the public half.

    Attributes:
        public: Names the key in the disclosure log. Where it can, it is the public key.
        secret: The text of an age X25519 key, and None for any other kind.
    """

    secret: str | None = None

    def __init__(self, secret: str) -> None:
        self._key = pyrage.x25519.Identity.from_str(secret.upper())
        self.secret = str(self._key)
        self.public = str(self._key.to_public())

    def __repr__(self) -> str:
        return f"Identity({self.public})"

    def recipient(self) -> str:
        return self.public

    def unwrap(self, message: bytes) -> bytes | None:
        try:
            return bytes(pyrage.decrypt(message, [self._key]))
        except (pyrage.DecryptError, OSError):
            return None


class _SshIdentity(Identity):
    def __init__(self, text: str, name: str, passphrase: str | None) -> None:
        self.public = _ssh_recipient(ssh.public_half(text, name), name)
        bare = ssh.load_private(text, name, passphrase).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
        self._key = pyrage.ssh.Identity.from_buffer(bare)


class _PluginIdentity(Identity):
    """Only its plugin knows its public key."""

    def __init__(self, text: str) -> None:
        self._program, self._key = plugins.identity(text)
        self.public = f"{self._program} {hashlib.sha256(text.encode()).hexdigest()[:16]}"

    def recipient(self) -> str:
        raise BadKey(
            f"pixveil cannot work out the public key of an identity of {self._program}",
            "give the public key itself, which starts with age1 and may be in the file's comments",
        )

    def unwrap(self, message: bytes) -> bytes | None:
        try:
            return bytes(pyrage.decrypt(message, [self._key]))
        except (pyrage.DecryptError, OSError) as error:
            # pyrage has one exception type. A token that is not plugged in must not pass unsaid.
            if "No matching keys" not in str(error):
                log.warning("%s: %s", self._program, " ".join(str(error).split()))
            return None


class Approval(Identity):
    """Another holder's shares, wrapped for a requester. It opens nothing without their key.

    Attributes:
        slots: The bodies of share slots, by the `wrapping.context_name` of what they open.
    """

    KIND = "pixveil approval 1"

    def __init__(self, text: str, name: str) -> None:
        try:
            document = json.loads(text)
            if document["kind"] != self.KIND:
                raise ValueError
            self.public = f"approval by {document['by']}"
            self.slots = {
                context: [base64.b64decode(body, validate=True) for body in bodies]
                for context, bodies in document["slots"].items()
            }
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise BadKey(
                f"{name} is neither a key nor a whole approval",
                "a request must first go to a key holder, for: pixveil approve",
            ) from None

    def recipient(self) -> str:
        raise BadKey("an approval is not a public key")

    def unwrap(self, message: bytes) -> bytes | None:
        return None


KeySource = str | os.PathLike[str] | Identity
"""A key as text, the path of a file with one or more keys, or a key that is already loaded."""
KeySources = KeySource | Iterable[KeySource]


def wrap(file_key: bytes, recipient: str) -> bytes:
    try:
        return bytes(pyrage.encrypt(file_key, [_recipient(recipient)]))
    except (pyrage.EncryptError, OSError) as error:  # Only a plugin can fail.
        raise PixveilError(f"cannot encrypt to {recipient[:24]}...: {error}") from None


def _recipient(text: str) -> Any:
    if not text.startswith(_PUBLIC_PREFIX):
        return pyrage.ssh.Recipient.from_str(text)
    prefix = text.rpartition("1")[0]
    native = {"age": pyrage.x25519, "age1tag": pyrage.tag, "age1tagpq": pyrage.tagpq}
    if prefix in native:
        return native[prefix].Recipient.from_str(text)
    return plugins.recipient(text)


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
    public = tuple(dict.fromkeys(key if isinstance(key, str) else key.recipient() for key in keys))
    _warn_once_if_mixed(public)
    return list(public)


@lru_cache(1)
def _warn_once_if_mixed(recipients: tuple[str, ...]) -> None:
    if len({each.startswith(("age1pq1", "age1tagpq1")) for each in recipients}) > 1:
        log.warning("only some recipients are post-quantum keys, and the weakest key decides")


def parse_recipient(text: str, where: str) -> str:
    """One public key that somebody else wrote. `where` names it in an error."""
    if key := ssh.PUBLIC_KEY.fullmatch(text):
        return _ssh_recipient(ssh.public_blob(key, where), where)
    if not text.startswith(_PUBLIC_PREFIX):
        raise BadKey(f"{where} is not a public key")
    return str(_parse_key(text, where))


def load_identities(sources: KeySources | None, passphrase: str | None = None) -> list[Identity]:
    """The secret keys named by `sources`. None means the user's own.

    Approvals count among them. Given alone, they go with the user's own key.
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
    if all(isinstance(each, Approval) for each in identities):
        return [*load_identities(None, passphrase), *identities]
    return identities


def key_files(sources: KeySources | None) -> list[Path]:
    """The files among `sources`, which an output must never replace."""
    named = (source for source in as_list(sources or ()) if not isinstance(source, Identity))
    paths = [*(Path(source) for source in named if not is_key_text(source)), own_key_path()]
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


def is_key_text(source: KeySource) -> bool:
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110 (never raises)
        return False
    public = re.fullmatch(r"(?i)\s*age1[\w+-]*\s*", source) or ssh.PUBLIC_KEY.search(source)
    return bool(public or SECRET_TEXT.search(source))


def read_key_file(name: str) -> bytes:
    return textfile.read_bytes(name, "key file", limit=_KEY_FILE_BYTES)


def _read(
    source: KeySource, *, unlocking: bool, passphrase: str | None = None
) -> list[str | Identity]:
    if isinstance(source, Identity):
        return [source]
    given = is_key_text(source)
    name = "the key given" if given else os.fspath(source)
    data = str(source).encode(errors="replace") if given else read_key_file(name)
    text = textfile.decode(data)
    if text.lstrip().startswith("{"):
        return [Approval(text, name)]
    if ssh.is_private(text):
        if unlocking:
            return [_SshIdentity(text, name, passphrase)]
        return [_ssh_recipient(ssh.public_half(text, name), name)]
    if given:
        return list(_parse(text, None))
    if (message := passphrases.locked_message(data, name)) is not None:
        if unlocking:
            data = passphrases.unlock(message, name, passphrase)
        else:
            name, data = _public_half(name, message)
    if keys := list(_parse(textfile.decode(data), name)):
        return keys
    hint = "pixveil keygen -o KEY makes one, and pixveil public-key prints its public half again"
    raise BadKey(f"{name} holds no key", hint)


def _public_half(name: str, message: bytes) -> tuple[str, bytes]:
    path = public_path(Path(name))
    hint = f"write it with: pixveil public-key {name} > {path}"
    if not path.exists():
        raise BadKey(f"{name} is encrypted, and its public key is not beside it", hint)
    data = read_key_file(str(path))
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
        if key := ssh.PUBLIC_KEY.search(line):
            if len(ssh.PUBLIC_KEY.findall(line)) > 1:
                raise BadKey(f"{where} holds several SSH keys", "put each on a line of its own")
            yield _ssh_recipient(ssh.public_blob(key, where), where)
            line = " ".join(re.findall(r"(?i)\bage1\w{58,}", line))  # The rest is a comment.
        for word in re.findall(r"[^\s,;|\"']+", line):
            yield _parse_key(word, where)


def _parse_key(word: str, where: str) -> str | Identity:
    upper, lower = word.upper(), word.lower()
    try:
        if upper.startswith((plugins.POST_QUANTUM_SECRET, "AGE-PLUGIN-")):
            return _PluginIdentity(upper)
        if upper.startswith(_SECRET_PREFIX):
            return Identity(word)
        if _OTHER_PUBLIC.fullmatch(lower):
            _recipient(lower)
            return lower
        if lower.startswith(_PUBLIC_PREFIX):
            recipient = str(pyrage.x25519.Recipient.from_str(lower))
            if _has_low_order(recipient):
                raise _weak(where)
            return recipient
    except (pyrage.IdentityError, pyrage.RecipientError, UnicodeError):
        raise BadKey(f"{where} is mistyped or cut short", "copy the whole key again") from None
    raise BadKey(
        f"{where} holds text that is not an age or SSH key",
        f"keys start with ssh-, {_PUBLIC_PREFIX} or {_SECRET_PREFIX}, and comments with #",
    )


def _ssh_recipient(blob: bytes, where: str) -> str:
    if (kind := ssh.key_type(blob)) not in (ssh.ED25519, ssh.RSA):
        raise ssh.unsupported(kind, where)
    if kind == ssh.ED25519 and _is_weak_ed25519(blob[-32:]):
        raise _weak(where)
    try:
        pyrage.ssh.Recipient.from_str(ssh.public_line(blob))
    except pyrage.RecipientError:
        raise BadKey(
            f"{where} is an SSH key that age does not take",
            "it takes Ed25519 keys, and RSA keys of 2,048 to 4,096 bits",
        ) from None
    return ssh.public_line(blob)


def _weak(where: str) -> BadKey:
    return BadKey(f"{where} is a weak key that would keep nothing secret")


def _is_weak_ed25519(point: bytes) -> bool:
    """age encrypts to the point's Montgomery form, u = (1 + y) / (1 - y)."""
    prime, y = 2**255 - 19, int.from_bytes(point, "little") % 2**255
    u = (1 + y) * pow(1 - y, prime - 2, prime) % prime
    return _is_weak_x25519(u.to_bytes(32, "little"))


def _has_low_order(recipient: str) -> bool:
    """pyrage panics on such a point. It has already checked the Bech32 checksum."""
    letters = recipient.removeprefix(_PUBLIC_PREFIX)[:-6]
    bits = "".join(f"{_BECH32.index(letter):05b}" for letter in letters)
    return _is_weak_x25519(int(bits[:256], 2).to_bytes(32))


def _is_weak_x25519(point: bytes) -> bool:
    try:
        X25519PrivateKey.generate().exchange(X25519PublicKey.from_public_bytes(point))
    except ValueError:
        return True
    return False
