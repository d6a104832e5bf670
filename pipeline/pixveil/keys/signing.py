"""Ed25519 signatures in OpenSSH's SSHSIG form, so that `ssh-keygen -Y verify` can check them.

Files store the bare 64 bytes, and name the key once, in SSH's wire form. `armoured` makes the
text that `ssh-keygen` reads. Every message starts with a line that says what kind it is, such as
`pixveil record 2`, so that no signature can pass for one of another kind.
"""

import base64
import hashlib
import os
import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from pixveil.errors import BadKey, BadSignature
from pixveil.keys import identities, ssh
from pixveil.system import textfile

NAMESPACE = "pixveil"
SIGNATURE_SIZE = 64  # Bytes.

_KEY_PREFIX = ssh.string(ssh.ED25519.encode()) + (32).to_bytes(4)
# The namespace, a reserved string and the hash's name, as PROTOCOL.sshsig orders them.
_PARAMETERS = b"".join(map(ssh.string, (NAMESPACE.encode(), b"", b"sha512")))
_WORD = re.compile(r'(?:"[^"]*"|[^\s"])+')
_OPTION = re.compile(r'(?:"[^"]*"|[^,"])+')
_TIME_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


class Signer:
    """A secret signing key. It prints as its public half, and threads may share it.

    Attributes:
        public: The public key in SSH's wire form, 51 bytes.
        path: The file that it came from.
    """

    def __init__(self, seed: bytes, path: Path) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = _KEY_PREFIX + self._key.public_key().public_bytes_raw()
        self.path = path

    def __repr__(self) -> str:
        return ssh.public_line(self.public)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Signer) and other.public == self.public

    def __hash__(self) -> int:
        return hash(self.public)

    def __reduce__(self) -> tuple[type["Signer"], tuple[bytes, Path]]:
        """For a child process, which has no terminal to ask for the passphrase on."""
        return Signer, (self._key.private_bytes_raw(), self.path)

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(_signed_data(message))


SignerSource = str | os.PathLike[str] | Signer
"""The path of an OpenSSH Ed25519 private key, or one that is already loaded."""


def load_signer(source: SignerSource | None) -> Signer | None:
    """What `--sign` names. A key under a passphrase takes the environment's, or asks."""
    if source is None or isinstance(source, Signer):
        return source
    name = os.fspath(source)
    text = textfile.decode(identities.read_key_file(name))
    if not ssh.is_private(text):
        raise BadKey(
            f"{name} is not an SSH private key, so it cannot sign",
            "make one with: ssh-keygen -t ed25519, and name the file without .pub",
        )
    if (kind := ssh.key_type(ssh.public_half(text, name))) != ssh.ED25519:
        raise ssh.unsupported(kind, f"the signing key {name}")
    key = ssh.load_private(text, name)
    assert isinstance(key, Ed25519PrivateKey)
    return Signer(key.private_bytes_raw(), Path(name).absolute())


def is_signing_key(public: bytes) -> bool:
    """Whether these bytes are a public key of the one type that this release can check."""
    return len(public) == len(_KEY_PREFIX) + 32 and public.startswith(_KEY_PREFIX)


def is_valid(public: bytes, message: bytes, signature: bytes) -> bool:
    """Whether `public` signed `message`. Whether to trust that key is for `AllowedSigners`."""
    if not is_signing_key(public):
        return False
    try:
        Ed25519PublicKey.from_public_bytes(public[-32:]).verify(signature, _signed_data(message))
    except InvalidSignature:
        return False
    return True


def armoured(public: bytes, signature: bytes) -> bytes:
    """The `.sig` file that `ssh-keygen -Y sign -n pixveil` would have written."""
    typed = ssh.string(ssh.ED25519.encode()) + ssh.string(signature)
    blob = b"SSHSIG" + (1).to_bytes(4) + ssh.string(public) + _PARAMETERS + ssh.string(typed)
    lines = textwrap.fill(base64.b64encode(blob).decode(), 70)
    return f"-----BEGIN SSH SIGNATURE-----\n{lines}\n-----END SSH SIGNATURE-----\n".encode()


def parse_armoured(data: bytes) -> tuple[bytes, bytes]:
    """The public key and signature in a `.sig` file. Raises unless `armoured` could write it."""
    with suppress(ValueError):
        blob = base64.b64decode(b"".join(data.split(b"-----")[2:3]))
        public, signature = blob[14 : 14 + len(_KEY_PREFIX) + 32], blob[-SIGNATURE_SIZE:]
        if armoured(public, signature).split() == data.split():
            return public, signature
    raise BadSignature("the signature file is damaged, or is not an Ed25519 signature for pixveil")


def _signed_data(message: bytes) -> bytes:
    return b"SSHSIG" + _PARAMETERS + ssh.string(hashlib.sha512(message).digest())


@dataclass
class AllowedSigners:
    """The keys that `--signer` names, by their wire form."""

    names: dict[bytes, str] = field(default_factory=dict)  # principals, or a `.pub` file's comment
    barred: dict[bytes, str] = field(
        default_factory=dict
    )  # why a key that is listed does not count

    def require(self, public: bytes | None) -> str:
        """Returns the name of a file's signer, or raises `BadSignature`. None is no signer."""
        if public is None:
            raise BadSignature("the file is not signed")
        if public not in self.names:
            why = self.barred.get(public, "is not among the allowed signers")
            raise BadSignature(f"the file names the signer {ssh.fingerprint(public)}, which {why}")
        return self.names[public]


AllowedSources = str | os.PathLike[str] | AllowedSigners | list[str] | list[Path]
"""A public key as text, a `.pub` or `allowed_signers` file, or a list of those."""


def load_allowed_signers(sources: AllowedSources) -> AllowedSigners:
    """Reads `allowed_signers` as `ssh-keygen` does, so validity is judged at the present time."""
    if isinstance(sources, AllowedSigners):
        return sources
    allowed = AllowedSigners()
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if identities.is_key_text(source):
            _add_signers(allowed, str(source), None)
        else:
            name = os.fspath(source)
            _add_signers(allowed, textfile.decode(identities.read_key_file(name)), name)
    return allowed


def _add_signers(allowed: AllowedSigners, text: str, path: str | None) -> None:
    hint = "--signer takes an SSH public key, such as id_ed25519.pub, or an allowed_signers file"
    found = False
    for number, line in enumerate(map(str.strip, text.replace("\ufeff", "").splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        where = f"{path}, line {number}," if path else "the signer given"
        if not (key := ssh.PUBLIC_KEY.search(line)):
            raise BadKey(f"{where} is not an SSH public key", hint)
        # A shared file may list other types of key, for other programs.
        if is_signing_key(public := ssh.public_blob(key, where)):
            found, words = True, _WORD.findall(line[: key.start()])
            name = words[0].strip('"') if words else line[key.end() :].strip()
            if why := _why_barred(",".join(words[1:]), where):
                allowed.barred[public] = why
            else:
                allowed.names.setdefault(public, name)
    if not found:
        raise BadKey(f"{path or 'the signer given'} holds no Ed25519 key", hint)


def _why_barred(options: str, where: str) -> str | None:
    for option in _OPTION.findall(options):
        name, _, value = option.replace('"', "").partition("=")
        match name.lower():
            case "cert-authority":
                return "is listed as a certificate authority, and certificates are not supported"
            case "namespaces":
                if not _matches(NAMESPACE, value.split(",")):
                    return f"is not allowed for the namespace {NAMESPACE}"
            case "valid-after":
                if datetime.now(UTC) < _time(value, where):
                    return "is not yet valid"
            case "valid-before":
                if datetime.now(UTC) > _time(value, where):
                    return "is no longer valid"
            case _:
                raise BadKey(f"{where} has an unknown option, {name}")
    return None


def _matches(name: str, patterns: list[str]) -> bool:
    """An OpenSSH pattern list: it has only * and ?, and a match of a negated pattern decides."""
    hits = [p for p in patterns if fnmatchcase(name, p.removeprefix("!").replace("[", "[[]"))]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


def _time(text: str, where: str) -> datetime:
    digits = text.upper().removesuffix("Z")
    try:
        time = datetime.strptime(digits, _TIME_FORMATS[len(digits)])
        return time.astimezone() if digits == text else time.replace(tzinfo=UTC)
    except (KeyError, ValueError, OverflowError):
        raise BadKey(f"{where} has a time that is not YYYYMMDD[HHMM[SS]][Z]") from None
