"""OpenSSH's key files. The same key can open files, as an age identity, and sign them."""

import base64
import hashlib
import re
import warnings

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from pixveil.errors import BadKey, WrongKey
from pixveil.keys import passphrase as passphrases

ED25519 = "ssh-ed25519"
RSA = "ssh-rsa"
PUBLIC_KEY = re.compile(
    r"(?<!\S)(?P<type>(?:ssh|ecdsa|sk)-[\w@.-]+)[ \t]+(?P<base64>AAAA[\w+/=]*)(?!\S)"
)
"""A public key of any type, within a line that may have options before it and a comment after."""

PrivateKey = Ed25519PrivateKey | RSAPrivateKey

_ARMOUR = re.compile(r"-----BEGIN ([A-Z ]*)PRIVATE KEY-----(.*?)(?:-----END|\Z)", re.DOTALL)
_MAGIC = b"openssh-key-v1\0"


def string(data: bytes) -> bytes:
    """RFC 4251's `string`."""
    return len(data).to_bytes(4) + data


def key_type(blob: bytes) -> str:
    """The type that a public key in SSH's wire form starts with."""
    return _take(blob)[0].decode(errors="replace")


def public_line(blob: bytes) -> str:
    """A public key as a `.pub` file has it, without a comment."""
    return f"{key_type(blob)} {base64.b64encode(blob).decode()}"


def fingerprint(blob: bytes) -> str:
    """What `ssh-keygen -l` prints."""
    return "SHA256:" + base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")


def public_blob(match: re.Match[str], where: str) -> bytes:
    """The wire form of a key that `PUBLIC_KEY` found."""
    try:
        blob = base64.b64decode(match["base64"], validate=True)
        if match["type"] in (ED25519, RSA):
            serialization.load_ssh_public_key(f"{match['type']} {match['base64']}".encode())
    except ValueError:
        raise BadKey(f"{where} is mistyped or cut short", "copy the whole key again") from None
    return blob


def is_private(text: str) -> bool:
    return bool(_ARMOUR.search(text))


def public_half(text: str, name: str) -> bytes:
    """The wire form of a private key's public half, which no passphrase hides."""
    return _unpack(text, name)[1]


def load_private(text: str, name: str, passphrase: str | None = None) -> PrivateKey:
    """A key under a passphrase takes `passphrase`, else the environment's, else asks."""
    data, blob, locked = _unpack(text, name)
    if key_type(blob) not in (ED25519, RSA):
        raise unsupported(key_type(blob), name)
    password = passphrases.obtain(name, passphrase).encode() if locked else None
    armoured = b"-----BEGIN OPENSSH PRIVATE KEY-----\n%s-----END OPENSSH PRIVATE KEY-----\n"
    try:
        with warnings.catch_warnings(action="ignore"):
            key = serialization.load_ssh_private_key(armoured % base64.encodebytes(data), password)
    except UnsupportedAlgorithm:
        raise BadKey(
            f"{name} is locked with a cipher that pixveil does not support",
            f"lock it again with: ssh-keygen -p -Z aes256-ctr -f {name}",
        ) from None
    except Exception:  # cryptography raises several types, and cannot tell the two causes apart.
        raise (WrongKey(f"wrong passphrase for {name}") if locked else _damaged(name)) from None
    assert isinstance(key, PrivateKey)
    return key


def unsupported(kind: str, where: str) -> BadKey:
    return BadKey(
        f"{where} is an SSH key of type {kind}, which is not supported",
        "make one with: ssh-keygen -t ed25519",
    )


def _unpack(text: str, name: str) -> tuple[bytes, bytes, bool]:
    """A private key file's bytes, its public key, and whether it has a passphrase."""
    armour = _ARMOUR.search(text)
    if not armour or armour[1] != "OPENSSH ":
        raise BadKey(
            f"{name} is not a private key in OpenSSH's own format",
            "ssh-keygen -t ed25519 makes one, and ssh-keygen -p converts an older RSA key",
        )
    try:
        data = base64.b64decode(re.sub(r"[\s\ufeff]", "", armour[2]), validate=True)
    except ValueError:
        raise _damaged(name) from None
    cipher, rest = _take(data.removeprefix(_MAGIC))
    for _ in ("key derivation", "its options"):
        rest = _take(rest)[1]
    blob, rest = _take(rest[4:])  # The number of keys comes first, and is always 1.
    if not (data.startswith(_MAGIC) and rest):
        raise _damaged(name)
    return data, blob, cipher != b"none"


def _take(data: bytes) -> tuple[bytes, bytes]:
    """The `string` that `data` starts with, and what follows it."""
    end = 4 + int.from_bytes(data[:4])
    return data[4:end], data[end:]


def _damaged(name: str) -> BadKey:
    return BadKey(f"the key file {name} is damaged or cut short", "restore it from your backup")
