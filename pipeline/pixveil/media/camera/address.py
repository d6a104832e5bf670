"""The address of a camera or a media server, which may hold a password."""

import os
import re
from urllib.parse import quote

from pixveil.errors import UsageError
from pixveil.media.camera import tls, webcam

_MASK = "***"
_WEBCAM = "a webcam's number"
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(.*)", re.DOTALL)
_HOST = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[^\s:@/?#\[\]]+)(:\d{1,5})?(?=[/?#]|\Z)")
_AUTHORITY = re.compile(r"[^/?#]*")


class Address:
    """Prints with its secrets masked. `url` is for FFmpeg alone.

    What the text lacks of a user and password comes from `given`, or else from the environment,
    as `variable`_USER and `variable`_PASSWORD.
    """

    def __init__(
        self,
        text: str,
        schemes: tuple[str, ...],
        variable: str,
        trust: tls.Trust | None = None,
        given: tuple[str, str] = ("", ""),
    ) -> None:
        self.variable, self.trust = variable, trust
        if trust and text.strip().partition("://")[0].lower() not in tls.SCHEMES:
            raise UsageError(
                "a certificate was given for an address that does not use TLS",
                f"write {' or '.join(f'{name}://' for name in schemes if name in tls.SCHEMES)}",
            )
        if "webcam" in schemes and (device := webcam.name_of(text)):
            self.scheme = "webcam"
            self.url, self._shown = device, f"webcam {device}" if device.isdigit() else device
            return
        match = _SCHEME.fullmatch(text.strip())
        login, place = _split(match[2]) if match else ("", "")
        if not match or match[1].lower() not in schemes or not _HOST.match(place):
            # The text is not quoted: malformed as it is, there is no telling where its secret lies.
            forms = (f"{name}://HOST/..." if name != "webcam" else _WEBCAM for name in schemes)
            raise UsageError("that is not a usable address", f"write one of {', '.join(forms)}")
        self.scheme = match[1].lower()
        user, _, password = login.partition(":")
        user = user or _escaped(given[0] or os.environ.get(f"{variable}_USER", ""))
        password = password or _escaped(given[1] or os.environ.get(f"{variable}_PASSWORD", ""))
        if given[1] and not (user or login):
            raise UsageError("there is a password, and no user name")
        if password and not (user or login):
            raise UsageError(
                f"{variable}_PASSWORD is set, and there is no user name",
                f"set {variable}_USER, or write {self.scheme}://USER@HOST/...",
            )
        login = f"{user}:{password}" if password else user
        self.url = f"{self.scheme}://{login}@{place}" if login else f"{self.scheme}://{place}"
        shown = ""
        if password:
            shown = f"{user}:{_MASK}@"
        elif user:  # A name on its own may be a token.
            shown = f"{_MASK}@"
        # Cameras take passwords and tokens under any name, in the query or in the path.
        self._shown = f"{self.scheme}://{shown}" + re.sub(r"(?s)([=?#]).+", rf"\1{_MASK}", place)

    def __str__(self) -> str:
        return self._shown

    def __repr__(self) -> str:
        return f"Address({self._shown})"


def _split(rest: str) -> tuple[str, str]:
    """The login, escaped where its writer forgot to, and what follows it."""
    authority = _AUTHORITY.findall(rest)[0]
    at = authority.rfind("@")
    # A later @ may end a password, or lie in the path or query. A wrong guess would show part of
    # a secret, and send it to a name server as a host. An empty login settles it.
    if "@" in rest[len(authority) :] and at != 0:
        raise UsageError(
            "cannot tell where the password in the address ends",
            "give the password in the environment, or write its / ? # as %2F %3F %23; "
            "for an @ after the host, write %40, or put @ and no login before the host",
        )
    return quote(rest[: max(at, 0)], safe="%:", errors="surrogateescape"), rest[at + 1 :]


def _escaped(text: str) -> str:
    return quote(text, safe="", errors="surrogateescape")
