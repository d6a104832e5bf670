"""`pixveil models`: list, fetch and import detectors."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="List, fetch and import detection models.", no_args_is_help=True)


@app.command("list")
def list_models() -> None:
    """Show the models that --model knows by name."""
    from rich.console import Console
    from rich.table import Column, Table

    from pixveil.detect.models.cache import is_cached
    from pixveil.detect.models.catalogue import catalogue
    from pixveil.system.folders import cache_folder

    name, size = Column("name", no_wrap=True), Column("size", justify="right")
    table = Table(name, size, "licence", "cached", "use", box=None, pad_edge=False)
    for entry in catalogue().values():
        cached = "yes" if is_cached(entry) else "no"
        megabytes = f"{entry.size / 1e6:.0f} MB"
        table.add_row(entry.name, megabytes, entry.licence, cached, entry.summary)
    Console().print(table)
    typer.echo(f"cache: {cache_folder()}", err=True)


@app.command()
def pull(name: Annotated[str, typer.Argument(help="A name from `pixveil models list`.")]) -> None:
    """Fetch and test a model now, for use without a network. Prints its path."""
    from pixveil.detect.models.load import pull_model

    typer.echo(pull_model(name))


@app.command("import")
def import_model(
    cfg: Annotated[Path, typer.Argument(help="The Darknet .cfg file.")],
    weights: Annotated[Path, typer.Argument(help="The .weights file that belongs to it.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    names: Annotated[
        Path | None, typer.Option(help="Class names, one a line, if they are not COCO's.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing output.")] = False,
) -> None:
    """Convert a Darknet YOLOv3 model, such as yolov3-tiny, to an ONNX file for --model."""
    from pixveil.detect.models.load import import_darknet

    import_darknet(cfg, weights, output, names=names, force=force)
    typer.echo(f"Wrote {output}. Use it with: pixveil protect --model {output} ...", err=True)
