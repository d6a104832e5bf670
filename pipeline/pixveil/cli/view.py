"""The `view` command."""

from pathlib import Path
from typing import Annotated

import typer

from pixveil.cli import arguments, page
from pixveil.cli.reveal import Reason


def view(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="FILE|DIR", help="A protected file, a folder of them, or a site's recordings."
        ),
    ],
    identity: arguments.Identity = None,
    exports: Annotated[
        Path, typer.Option("--exports", "-o", metavar="DIR", help="Where exports are written.")
    ] = Path(),
    reason: Reason = None,
    regions: Annotated[
        Path | None,
        typer.Option(metavar="JSON", help="Keep the edits here. Default: your state folder."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|PATH", help="Tells people apart. Default: the one that hid them."
        ),
    ] = None,
    audit_model: page.AuditModel = None,
    lock_after: page.LockAfter = page.LOCK_MINUTES,
    port: page.Port = 0,
    browser: page.Browser = True,
    backend: arguments.Backend = "auto",
) -> None:
    """Look at protected files in your browser, and prepare a disclosure."""
    from contextlib import closing

    from pixveil.jobs.log.write import check_reason
    from pixveil.keys.identities import load_identities
    from pixveil.viewer.library import Library

    check_reason(reason)
    library = Library(
        source,
        identity or None,
        exports,
        reason=reason,
        backend=backend,
        regions=regions,
        model=model,
        audit_model=audit_model,
    )
    with closing(library):
        page.serve(
            library,
            ("viewing", str(source)),
            port=port,
            browser=browser,
            lock_after=lock_after,
            prove=lambda: load_identities(identity or None),  # It asks for any passphrase again.
        )
