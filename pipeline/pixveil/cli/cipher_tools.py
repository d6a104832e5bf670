"""The `random` and `bench` commands."""

import typer

app = typer.Typer()
