"""The `review` command."""

from pathlib import Path
from typing import Annotated

import typer

from pixveil.cli import arguments, console, page
from pixveil.errors import UsageError


def review(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A picture, video or folder.")],
    regions: Annotated[
        Path | None,
        typer.Option(
            metavar="JSON",
            help="The document to correct, which is made if it is missing. "
            "Default: NAME.regions.json.",
        ),
    ] = None,
    audit_model: page.AuditModel = None,
    lock_after: page.LockAfter = page.LOCK_MINUTES,
    port: page.Port = 0,
    browser: page.Browser = True,
    model: arguments.Model = None,
    classes: arguments.Classes = "person",
    boxes: arguments.Boxes = None,
    add_boxes: arguments.AddBoxes = None,
    preset: arguments.Preset = "balanced",
    device: arguments.Device = "auto",
    view: arguments.View = "auto",
    zones: arguments.Zones = None,
) -> None:
    """Correct in your browser what will be hidden, before you protect it."""
    from contextlib import closing

    from pixveil.batch.tree import footage_in
    from pixveil.detect import DetectSettings
    from pixveil.media.source import open_file
    from pixveil.regions.document_file import is_document_name
    from pixveil.review.find import write_regions
    from pixveil.storage.header import is_marked
    from pixveil.viewer.sources import Sources

    settings = DetectSettings.parse(
        model=model,
        classes=classes,
        boxes=boxes,
        add_boxes=add_boxes,
        preset=preset,
        device=device,
        view=view,
        zones=zones,
    )
    if source.is_dir():
        regions = regions or Path(f"{source.resolve()}.regions.json")
    else:
        open_file(source).close()
        if is_marked(source):
            raise UsageError(f"{source} is protected already", "open it with pixveil view")
        regions = regions or source.with_name(f"{source.stem}.regions.json")
    if not is_document_name(regions):
        raise UsageError(f"the regions document cannot be {regions}", "name it .json")
    if not regions.exists():
        files = footage_in(source) if source.is_dir() else []
        with console.progress_bar(source.name) as progress:
            write_regions(source, regions, settings, files=files, progress=progress)
    elif settings != DetectSettings():
        console.say("note:", "cyan", f"{regions} exists, so nothing is detected afresh")
    with closing(Sources(source, regions, audit_model)) as sources:
        headline = "reviewing", f"{source}, saving each edit to {regions}"
        page.serve(sources, headline, port=port, browser=browser, lock_after=lock_after)
    console.say("next:", "cyan", sources.next_command)
