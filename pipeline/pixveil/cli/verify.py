"""The `verify` command."""

from pathlib import Path
from typing import Annotated

import typer

import pixveil
from pixveil.cli import arguments, console, folders

_RECORDINGS = "A folder of recordings"


def verify(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A protected file, or a folder.")],
    identity: arguments.Identity = None,
    backend: arguments.Backend = "auto",
    pruned: Annotated[
        bool,
        typer.Option(
            "--allow-pruned",
            help="Accept that the oldest segments were deleted.",
            rich_help_panel=_RECORDINGS,
        ),
    ] = False,
    interrupted: Annotated[
        bool,
        typer.Option(
            "--allow-interrupted",
            help="Accept a segment that a crash cut short, if the next run found it so.",
            rich_help_panel=_RECORDINGS,
        ),
    ] = False,
) -> None:
    """Check that protected files are whole and unaltered, and that no segment is missing."""
    if source.is_dir():
        folders.verify_folder(source, identity, backend, pruned=pruned, interrupted=interrupted)
        return
    with console.progress_bar(source.name) as progress:
        summary = pixveil.verify(source, identity or None, backend=backend, progress=progress)
    console.report("verified", summary)
