"""The `fields` commands."""

import typer

app = typer.Typer()
