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
    passphrase: Annotated[
        bool,
        typer.Option(
            "--passphrase",
            "-p",
            help="Encrypt the key under a passphrase, asked for or taken from PIXVEIL_PASSPHRASE.",
        ),
    ] = False,
) -> None:
    """Make a secret key, and print its public key."""
    from pixveil.keys import identities as keys
    from pixveil.keys.passphrase import choose

    path = output or keys.own_key_path()
    keys.check_new_key(path, locked=passphrase)  # before anybody types a passphrase twice
    print(keys.keygen(path, passphrase=choose() if passphrase else None))
    console.say("wrote", "bold green", f"{path}. Back it up: without it, nothing can be revealed")
    if passphrase:
        public = keys.public_path(path)
        console.say("wrote", "bold green", f"{public}, so that protecting needs no passphrase")
