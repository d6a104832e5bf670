"""The `demo` command."""

import typer

app = typer.Typer()
