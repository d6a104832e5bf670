"""The `keygen` command."""

from pathlib import Path
from typing import Annotated

import typer

from pixveil.cli import console


def keygen(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="KEY", help="Where to write it. Default: your own."),
    ] = None,
) -> None:
    """Make a secret key, and print its public key."""
    from pixveil.veil import keys

    path = output or keys.own_key_path()
    print(keys.keygen(path))
    console.say("wrote", "bold green", f"{path}. Back it up: without it, nothing can be revealed")
