"""Serves the page on the loopback interface."""

import logging
import os
import secrets
import socket
import sys
import threading
import webbrowser

import uvicorn

from pixveil.errors import PixveilError
from pixveil.redaction import SECRET_VARIABLES
from pixveil.viewer.files import Files
from pixveil.viewer.guard import Guard
from pixveil.viewer.lock import IdleLock
from pixveil.viewer.routes import application
from pixveil.viewer.ticket import Ticket

log = logging.getLogger("pixveil")

_LOOPBACK = "127.0.0.1"
_SHUTDOWN_SECONDS = 3  # That requests in progress get to finish.
_NO_BROWSER = "found no browser to start; open the address yourself"


class Viewer:
    """Listens from the moment it is made, so `url` can be used at once."""

    def __init__(self, files: Files, port: int = 0, lock: IdleLock | None = None) -> None:
        try:
            self._socket = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]  # less the address
            hint = "choose another with --port, or leave it out"
            raise PixveilError(f"cannot listen on port {port}: {cause}", hint) from error
        # Connections inherit this. Without it a small answer waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(32)
        self._origin = f"http://{_LOOPBACK}:{port}"
        self.url = f"{self._origin}/{token}/"
        self._guard = Guard(application(files, f"/{token}", lock or IdleLock()), token, port)
        config = uvicorn.Config(
            self._guard,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",
            access_log=False,  # Every path holds the token.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def serve(self) -> None:
        """Returns after `stop`. On the main thread, Ctrl-C raises `KeyboardInterrupt`."""
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def close(self) -> None:
        self._socket.close()
        if self._guard.ticket:
            self._guard.ticket.revoke()

    def open_in_browser(self) -> None:
        """Also takes pixveil's secrets out of this process's environment."""
        # With no desktop, `webbrowser` would start a text browser in this terminal.
        desktop = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
        if not (desktop or sys.platform in ("darwin", "win32")):
            log.info(_NO_BROWSER)
            return
        try:
            ticket = self._guard.ticket = Ticket(self._origin)
        except OSError as error:
            log.warning("cannot write the redirect file; open the address yourself: %s", error)
            return
        # `webbrowser` cannot be given an environment, and the keys are unlocked by now.
        for name in SECRET_VARIABLES:
            os.environ.pop(name, None)

        def launch() -> None:
            if not webbrowser.open(ticket.page.as_uri()):
                ticket.revoke()
                log.info(_NO_BROWSER)

        threading.Thread(target=launch, daemon=True).start()
