"""The `demo` command."""

from pathlib import Path
from typing import Annotated

import typer

from pixveil.cli import arguments, console


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")
    ],
    image: Annotated[
        Path | None,
        typer.Argument(metavar="[IMAGE]", help="Default: a bundled flat graphic and photo."),
    ] = None,
    cipher: Annotated[str, typer.Option(metavar="NAME", help="The block cipher.")] = "pipo-128",
    force: arguments.Force = False,
) -> None:
    """Show why the mode matters: a picture under ECB, CTR and FF1. Needs no key or model."""
    from pixveil.demo import demo as demonstrate

    for path in demonstrate(image, output, cipher=cipher, force=force):
        console.say("wrote", "bold green", str(path))
