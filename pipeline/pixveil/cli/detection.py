"""The `detect` and `evaluate` commands."""

import typer

app = typer.Typer()
