"""The `grant`, `rekey` and `log` commands."""

import typer

app = typer.Typer()
