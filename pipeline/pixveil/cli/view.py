"""The `view` command."""

import typer

app = typer.Typer()
