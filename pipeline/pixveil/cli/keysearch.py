"""The `keysearch` command."""

import typer

app = typer.Typer()
