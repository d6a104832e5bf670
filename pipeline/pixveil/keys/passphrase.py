"""Key files under a passphrase, in age's own scrypt format."""

import base64
import binascii
import getpass
import logging
import os
import re
import sys

import pyrage

from pixveil.errors import BadKey, LimitExceeded, UsageError, WrongKey
from pixveil.system import textfile

log = logging.getLogger("pixveil")

VARIABLE = "PIXVEIL_PASSPHRASE"
# log2 of scrypt's N. The `age` program writes 18 and accepts 22, which takes 4 GiB.
MAX_WORK_FACTOR = 22
_USUAL_WORK_FACTOR = 18
# pyrage sets the work it does, and the most it accepts, by one short timing, which load can spoil.
_TRIES = 4

_MAGIC = b"age-encryption.org/v1"
_BEGIN = "-----BEGIN AGE ENCRYPTED FILE-----"
_END = "-----END AGE ENCRYPTED FILE-----"
_SCRYPT = re.compile(re.escape(_MAGIC) + rb"\n-> scrypt \S+ (\d{1,9})\n")


def locked_message(data: bytes, name: str) -> bytes | None:
    """The binary age message in a key file, or None if the file is not encrypted."""
    if data.startswith(_MAGIC):
        return data
    text = "".join(line for _, line in textfile.content_lines(textfile.decode(data)))
    if not text.startswith(_BEGIN):
        return None
    try:
        return base64.b64decode(text.removeprefix(_BEGIN).removesuffix(_END), validate=True)
    except (binascii.Error, ValueError):
        raise _damaged(name) from None


def lock(text: str, passphrase: str) -> bytes:
    tries: dict[int, bytes] = {}
    for _ in range(_TRIES):
        data = bytes(pyrage.passphrase.encrypt(text.encode(), _checked(passphrase), armored=True))
        tries[_work_factor(locked_message(data, "") or b"", "the new key")] = data
        if max(tries) >= _USUAL_WORK_FACTOR:
            break
    else:
        log.warning("this machine is slow, so the passphrase is quicker to guess than is usual")
    return tries[max(tries)]


def unlock(message: bytes, name: str, passphrase: str | None = None) -> bytes:
    """Decrypts a key file. With no `passphrase`, takes the environment's or asks for it."""
    if _work_factor(message, name) > MAX_WORK_FACTOR:
        raise _too_costly(name)
    passphrase = obtain(name, passphrase)
    for _ in range(_TRIES):
        try:
            return bytes(pyrage.passphrase.decrypt(message, passphrase))
        except (pyrage.DecryptError, OSError) as error:
            # pyrage has one exception type; only its text tells the causes apart.
            if "Decryption failed" in str(error):
                raise WrongKey(f"wrong passphrase for {name}") from None
            if "Excessive work" not in str(error):
                raise _damaged(name) from None
    raise _too_costly(name)


def _work_factor(message: bytes, name: str) -> int:
    if stanza := _SCRYPT.match(message):
        return int(stanza[1])
    if message.startswith(_MAGIC + b"\n-> ") and b"-> scrypt" not in message:
        raise BadKey(f"{name} is encrypted to another key", "decrypt it with age first")
    raise _damaged(name)


def choose() -> str:
    """A new passphrase: the environment's, or one that is typed twice."""
    if given := os.environ.get(VARIABLE):
        return given
    passphrase = _checked(ask("New passphrase:"))
    if passphrase != ask("The same again:"):
        raise UsageError("the two passphrases differ")
    return passphrase


def obtain(name: str, passphrase: str | None = None) -> str:
    """The passphrase of the key file `name`: the one given, the environment's, or one typed."""
    if passphrase is None:
        passphrase = os.environ.get(VARIABLE) or ask(f"Passphrase for {name}:")
    return _checked(passphrase)


def ask(prompt: str) -> str:
    prompt = "".join(c if c.isprintable() else "?" for c in prompt)
    if not any(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        raise UsageError(
            "a passphrase is needed, and there is no terminal to ask on", f"set {VARIABLE}"
        )
    try:
        if sys.stderr is sys.__stderr__:
            return getpass.getpass(f"{prompt} ")
        # A progress bar has taken stderr over, and would draw over an unfinished line.
        print(prompt, file=sys.stderr)
        return getpass.getpass("")
    except (EOFError, UnicodeDecodeError):
        raise UsageError("no passphrase could be read") from None


def _checked(passphrase: str) -> str:
    if not passphrase:
        raise UsageError("the passphrase is empty")
    if re.search("[\ud800-\udfff]", passphrase):
        raise UsageError("the passphrase is not UTF-8 text")
    return passphrase


def _damaged(name: str) -> BadKey:
    return BadKey(f"the key file {name} is damaged or cut short", "restore it from your backup")


def _too_costly(name: str) -> LimitExceeded:
    return LimitExceeded(
        f"{name} asks for more scrypt work than pixveil allows on this machine",
        "encrypt the key again with: age --passphrase",
    )
