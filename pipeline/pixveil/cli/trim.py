"""The `trim` command."""

from pathlib import Path
from typing import Annotated

import typer

import pixveil
from pixveil.cli import arguments, console
from pixveil.cli.access import End, Reason, Start


def trim(
    source: arguments.Protected,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .mp4, .mkv or .ts.")
    ],
    start: Start = None,
    end: End = None,
    sign: Annotated[
        Path | None,
        typer.Option(metavar="KEY", help="Sign a statement of what it was cut from (SSH key)."),
    ] = None,
    reason: Reason = None,
    force: arguments.Force = False,
) -> None:
    """Cut a span out of a video in stream mode. It needs no secret key."""
    summary = pixveil.trim(source, output, start, end, sign=sign, reason=reason, force=force)
    console.report("trimmed", summary)
