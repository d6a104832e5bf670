"""The `view` command."""

from pathlib import Path
from typing import Annotated

import typer

from pixveil.cli import arguments, console, signals
from pixveil.cli.reveal import Reason


def view(
    source: Annotated[
        Path, typer.Argument(metavar="FILE|DIR", help="A protected file, or a folder of them.")
    ],
    identity: arguments.Identity = None,
    exports: Annotated[
        Path, typer.Option("--exports", "-o", metavar="DIR", help="Where exports are written.")
    ] = Path(),
    reason: Reason = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port. Default: any free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    backend: arguments.Backend = "auto",
) -> None:
    """Look at protected files in your browser. Nothing decrypted is written to disk."""
    from contextlib import closing, suppress

    from pixveil.viewer.library import Library
    from pixveil.viewer.server import Viewer

    library = Library(source, identity or None, exports, reason=reason, backend=backend)
    with closing(library), closing(Viewer(library, port)) as viewer, suppress(KeyboardInterrupt):
        signals.on_stop(viewer.stop)  # The server would swallow an interrupt inside a request.
        print(viewer.url, flush=True)
        console.say("viewing", "bold green", f"{source}. Keep the address private; Ctrl-C stops.")
        if browser:
            viewer.open_in_browser()
        viewer.serve()
