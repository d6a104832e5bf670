"""The `record` command."""

import typer

app = typer.Typer()
