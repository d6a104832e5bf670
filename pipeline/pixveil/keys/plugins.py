"""age's plugins: programs named `age-plugin-NAME`, for hardware tokens and post-quantum keys."""

import logging
import shutil
import subprocess
import sys
from contextlib import suppress
from typing import Any

import pyrage

from pixveil.errors import BadKey, UsageError
from pixveil.keys import passphrase as passphrases

log = logging.getLogger("pixveil")

POST_QUANTUM_SECRET = "AGE-SECRET-KEY-PQ-"


class _Dialogue:
    """What a plugin may ask of the user. pyrage aborts if one of these raises."""

    def display_message(self, message: str) -> None:
        log.warning("%s", message)

    def confirm(self, message: str, yes: str, no: str | None) -> bool | None:
        answer = self.request_public_string(f"{message} [y: {yes}, n: {no or 'stop'}]")
        return None if answer is None else answer.strip().lower() in ("y", "yes")

    def request_public_string(self, description: str) -> str | None:
        if sys.stdin and sys.stdin.isatty():
            log.warning("%s", description)
            with suppress(EOFError, KeyboardInterrupt, UnicodeError):
                return input()
        return None

    def request_passphrase(self, description: str) -> str | None:
        # Never the environment's passphrase: a token locks itself after a few wrong PINs.
        with suppress(UsageError, KeyboardInterrupt):
            return passphrases.ask(description)
        return None


def recipient(text: str) -> Any:
    key = pyrage.plugin.Recipient.from_str(text)
    _require(key.plugin())
    return pyrage.plugin.RecipientPluginV1(key.plugin(), [key], [], _Dialogue())


def identity(text: str) -> tuple[str, Any]:
    """The plugin's program, and what pyrage decrypts with."""
    if text.startswith(POST_QUANTUM_SECRET):
        text = _converted(text)
    key = pyrage.plugin.Identity.from_str(text)
    return _require(key.plugin()), pyrage.plugin.IdentityPluginV1(key.plugin(), [key], _Dialogue())


def _converted(secret: str) -> str:
    """pyrage cannot read age's post-quantum keys. age's own plugin turns one into its own kind."""
    command = [_require("pq"), "-identity"]
    result = subprocess.run(command, input=secret, capture_output=True, text=True, check=False)
    return result.stdout.strip()  # After a failure this is no key, which the caller reports.


def _require(name: str) -> str:
    program = f"age-plugin-{name}"
    if not shutil.which(program):
        kind = "post-quantum" if name == "pq" else "plugin"
        raise BadKey(
            f"this {kind} key needs the program {program}, which is not on the PATH",
            "it is part of age 1.3 and later" if name == "pq" else "install it as its maker says",
        )
    return program
