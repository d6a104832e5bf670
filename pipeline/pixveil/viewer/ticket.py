"""Hands the viewer's address to a browser, whose command line every user can read."""

import hmac
import os
import secrets
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

LIFETIME_SECONDS = 120

_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0;url={url}">
<title>pixveil</title>
<a href="{url}">Open the viewer</a>
"""


class Ticket:
    """Stands in for the token once. It is kept in `page`, a file that only its owner can read."""

    def __init__(self, origin: str) -> None:
        self._secret, self._valid = secrets.token_urlsafe(32), True
        descriptor, name = tempfile.mkstemp(".html", "pixveil-view-", _folder())
        self.page = Path(name)
        self._expiry = threading.Timer(LIFETIME_SECONDS, self.revoke)
        self._expiry.daemon = True
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                file.write(_PAGE.format(url=f"{origin}/{self._secret}"))
        except OSError:
            self.revoke()
            raise
        self._expiry.start()

    def redeem(self, given: bytes) -> bool:
        if not (self._valid and hmac.compare_digest(given, self._secret.encode())):
            return False
        self.revoke()
        return True

    def revoke(self) -> None:
        self._valid = False
        self._expiry.cancel()
        with suppress(OSError):
            self.page.unlink()


def _folder() -> Path | None:
    """A browser from a snap, as Ubuntu's are, can read neither /tmp nor hidden folders."""
    home = Path.home()
    return home if (home / "snap").is_dir() else None
