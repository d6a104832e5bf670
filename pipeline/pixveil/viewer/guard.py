"""Lets through only the requests that the viewer's own page can have made."""

import hmac

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pixveil.viewer.ticket import Ticket

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL = "This viewer opens only at the full address that pixveil printed.\n"


class Guard:
    """The token is the first part of every path. A cookie would reach every port of the host."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token
        names = "127.0.0.1", "localhost"
        self._hosts = {f"{name}:{port}" for name in names} | set(names if port == 80 else ())
        self.ticket: Ticket | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._answerer(scope)(scope, receive, send_guarded)

    def _answerer(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = headers.get("host")
        # A foreign Host is DNS rebinding; a foreign Origin is another site's script or form.
        if host in self._hosts and headers.get("origin", f"http://{host}") == f"http://{host}":
            given = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
            if hmac.compare_digest(given, self._token.encode()):
                return self._app
            if self.ticket and self.ticket.redeem(given):
                return RedirectResponse(f"/{self._token}/", 303)
        return PlainTextResponse(_REFUSAL, 403)
