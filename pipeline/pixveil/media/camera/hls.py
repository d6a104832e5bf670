"""Fetches HLS over TLS for FFmpeg, which applies its TLS options to the first playlist alone."""

import http.client
import io
import ssl
import urllib.request
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

import av

from pixveil.media.camera.address import Address

_CHECKS_BY_DEFAULT = av.library_versions["libavformat"] >= (63,)  # FFmpeg 9
_MOST_BYTES = 1 << 28  # in one playlist or piece of video


def needs_fetcher(address: Address) -> bool:
    """Whether FFmpeg's default for the later requests is other than what `address` asks for."""
    playlist = address.scheme == "https" and urlsplit(address.url).path.endswith(".m3u8")
    return playlist and (address.trust is not None or _CHECKS_BY_DEFAULT)


class Fetcher:
    """PyAV's `io_open`. It never raises, since PyAV may print the error, address and all."""

    def __init__(self, address: Address, timeout: float) -> None:
        self.failure: str | None = None
        self.login_refused = False
        self._timeout = timeout
        parts, logins = urlsplit(address.url), urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username:
            login = unquote(parts.username), unquote(parts.password or "")
            logins.add_password(None, f"https://{parts.netloc.rpartition('@')[2]}", *login)
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=_context(address)),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPDigestAuthHandler(logins),
            urllib.request.HTTPBasicAuthHandler(logins),
        )

    def __call__(self, url: str, flags: int, options: dict[str, str]) -> io.BytesIO:
        """After a failure every file is empty, which ends the stream and leaves no silent gap."""
        try:
            return io.BytesIO(b"" if self.failure else self._fetch(url, options))
        except HTTPError as error:
            self.failure = f"it answered with status {error.code}"
            self.login_refused = error.code in (401, 403)
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            self.failure = getattr(cause, "strerror", None) or "a part of it cannot be fetched"
        return io.BytesIO()

    def _fetch(self, url: str, options: dict[str, str]) -> bytes:
        parts = urlsplit(url)
        if parts.scheme != "https":
            raise OSError(0, "its playlist names a part that is encrypted, or is not behind TLS")
        headers = {}
        if "end_offset" in options:
            headers["Range"] = f"bytes={options.get('offset', 0)}-{int(options['end_offset']) - 1}"
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        request = urllib.request.Request(bare, headers=headers)
        with self._opener.open(request, timeout=self._timeout) as response:
            if urlsplit(response.url).scheme != "https":
                raise OSError(0, "it redirects to a part that is not behind TLS")
            data: bytes = response.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise OSError(0, "a part of it is too large")
        if response.length:  # What is still owed; a read with a limit does not check it.
            raise OSError(0, "a part of it was cut short")
        return data


def _context(address: Address) -> ssl.SSLContext:
    context, trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), address.trust
    if trust is None:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
    if trust.name:
        context = _NamedContext(ssl.PROTOCOL_TLS_CLIENT)
        context.name = trust.name
    context.load_verify_locations(trust.ca_file)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # A camera's own certificate will do.
    return context


class _NamedContext(ssl.SSLContext):
    """Expects `name` in the certificate, whatever the host."""

    name: str

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        options["server_hostname"] = self.name
        return super().wrap_socket(*arguments, **options)
