"""What `view` and `review` share: serving the page, and opening it again once it has locked."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from pixveil.cli import console, signals
from pixveil.errors import PixveilError, UsageError
from pixveil.system import terminal

if TYPE_CHECKING:
    from pixveil.viewer.files import Files
    from pixveil.viewer.lock import IdleLock

Port = Annotated[
    int, typer.Option(min=0, max=65535, metavar="N", help="The port. Default: any free one.")
]
Browser = Annotated[bool, typer.Option(help="Open the page in your browser.")]
LockAfter = Annotated[
    float,
    typer.Option(min=0, metavar="MINUTES", help="Lock the page when it is idle. 0 never does."),
]
AuditModel = Annotated[
    str | None,
    typer.Option(metavar="NAME|PATH", help="Searches for missed people. Default: that of audit."),
]
LOCK_MINUTES = 15.0

_POLL_SECONDS = 0.2


def serve(
    files: "Files",
    headline: tuple[str, str],
    *,
    port: int,
    browser: bool,
    lock_after: float,
    prove: Callable[[], object] = lambda: None,
) -> None:
    """Returns when the command is stopped. `prove` raises unless the user may unlock the page."""
    from pixveil.viewer.lock import IdleLock
    from pixveil.viewer.server import Viewer

    if math.isnan(lock_after):
        raise UsageError("--lock-after takes a number of minutes")
    lock = IdleLock(60 * lock_after)
    with closing(Viewer(files, port, lock)) as viewer, suppress(KeyboardInterrupt):
        # A script's background job starts with SIGINT ignored, and must still stop on it.
        signals.on_stop(signals.interrupt, signal.SIGINT)
        # This thread keeps the terminal, where it may have to ask for a passphrase.
        server = threading.Thread(target=viewer.serve)
        server.start()
        try:
            print(viewer.url, flush=True)
            verb, what = headline
            console.say(verb, "bold green", f"{what}. Keep the address private; Ctrl-C stops.")
            if browser:
                viewer.open_in_browser()
            _unlock_on_request(lock, prove, server.is_alive)
        finally:
            viewer.stop()
            server.join()


def _unlock_on_request(
    lock: "IdleLock", prove: Callable[[], object], serving: Callable[[], bool]
) -> None:
    can_read = True
    while serving():
        time.sleep(_POLL_SECONDS)
        if not (can_read and lock.locked) or terminal.is_in_background():
            continue
        terminal.discard_typed()  # An earlier Enter does not count.
        console.say("locked", "yellow", "the page. Press Enter to open it again.")
        try:
            if can_read := bool(os.read(terminal.STDIN, 1024)):
                prove()
                lock.unlock()
                console.say("unlocked", "bold green", "the page.")
        except PixveilError as error:
            console.error(str(error), error.hint)
        except OSError:
            can_read = False
        if not can_read:
            console.say("note:", "cyan", "there is no terminal, so run the command again instead")
