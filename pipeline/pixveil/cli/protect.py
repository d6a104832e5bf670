"""The `protect` command."""

import re
from pathlib import Path
from typing import Annotated

import typer

from pixveil.cli import arguments, completion, console, folders
from pixveil.errors import UsageError

_PUBLIC = "What anyone sees"
_MANY = "Many files, or a long one"


def protect(
    sources: Annotated[
        list[Path], typer.Argument(metavar="IN...", help="Pictures, videos or folders.")
    ],
    output: Annotated[
        str | None,  # A Path would lose the slash that marks a new folder.
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .mkv or .png; a .mp4 or .jpg, which selects sealed mode; or a folder/.",
        ),
    ] = None,
    recipient: arguments.Recipients = None,
    quorum: arguments.Quorum = None,
    sign: arguments.Sign = None,
    mode: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="regions: people become noise (default). frames: everything does. "
            "sealed: a covered file that plays anywhere, with the original inside. "
            "stream: likewise, and the original outlasts remuxing, cutting and recorders.",
            autocompletion=completion.modes,
        ),
    ] = None,
    force: arguments.Force = False,
    model: arguments.Model = None,
    classes: arguments.Classes = "person",
    boxes: arguments.Boxes = None,
    add_boxes: arguments.AddBoxes = None,
    regions: arguments.Regions = None,
    preset: arguments.Preset = "balanced",
    device: arguments.Device = "auto",
    view: arguments.View = "auto",
    zones: arguments.Zones = None,
    cipher: Annotated[str, typer.Option(metavar="NAME", help="The block cipher.")] = "pipo-128",
    backend: arguments.Backend = "auto",
    decoder: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Sealed: decode with nvdec, vaapi or videotoolbox."),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Sealed: encode with nvenc, vaapi or videotoolbox."),
    ] = None,
    cover: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Sealed, stream: fill (default); blur or mosaic can be partly undone.",
            autocompletion=completion.covers,
            rich_help_panel=_PUBLIC,
        ),
    ] = None,
    quality: Annotated[
        int | None,
        typer.Option(
            metavar="1-100", help="By default 80, or 74 for a stream.", rich_help_panel=_PUBLIC
        ),
    ] = None,
    cover_only: Annotated[
        bool,
        typer.Option(
            "--cover-only",
            help="A copy to publish: covered, with no original inside. It cannot be revealed.",
            rich_help_panel=_PUBLIC,
        ),
    ] = False,
    keep_sound: Annotated[
        bool, typer.Option("--keep-sound", help="Leave the sound public.", rich_help_panel=_PUBLIC)
    ] = False,
    keep_metadata: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Leave these fields public, such as creation_time, DateTimeOriginal or GPS.",
            rich_help_panel=_PUBLIC,
        ),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="original (default), or regions: a lossy picture of the hidden parts alone.",
            rich_help_panel=arguments.STREAM,
        ),
    ] = None,
    codec: arguments.Codec = None,
    pad_to: arguments.PadTo = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            "-j",
            metavar="N",
            min=1,
            help="Files at once (default: one for two cores, or for each if all are photos), "
            "or pieces of one long video at once (default: 1).",
            rich_help_panel=_MANY,
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="List what would be done.", rich_help_panel=_MANY),
    ] = False,
    report: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Write each file's outcome to a .json or .csv. Repeatable.",
            rich_help_panel=_MANY,
        ),
    ] = None,
    side_files: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Copy the files with these extensions too, such as txt,json.",
            rich_help_panel=_MANY,
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.", rich_help_panel=_MANY),
    ] = None,
) -> None:
    """Hide the people in pictures or videos."""
    from pixveil.batch.split import splitter
    from pixveil.detect import DetectSettings
    from pixveil.jobs.options import Options
    from pixveil.jobs.protect import Protector

    options = Options.parse(
        mode=mode,
        cipher=cipher,
        backend=backend,
        decoder=decoder,
        encoder=encoder,
        cover=cover,
        quality=quality,
        cover_only=cover_only,
        keep=keep,
        codec=codec,
        pad_to=pad_to,
        keep_sound=keep_sound,
        keep_metadata=keep_metadata or (),
        quorum=quorum,
        sign=sign,
    )
    if any(re.match(r"(?i)(rtsps?|https?):/", str(source)) for source in sources):
        raise UsageError("protect takes files, not addresses", "use pixveil record for a camera")
    many = len(sources) > 1 or sources[0].is_dir()
    if boxes and many:
        raise UsageError("--boxes describes one input, and several were given")
    if add_boxes and many:
        raise UsageError("--add-boxes describes one input, and several were given")
    detection = DetectSettings.parse(
        model=model,
        classes=classes,
        boxes=boxes,
        add_boxes=add_boxes,
        regions=regions,
        preset=preset,
        device=device,
        view=view,
        zones=zones,
    )
    target = None if output is None else Path(output)
    if many or _names_a_folder(output):
        if output is None and any(source.is_dir() for source in sources):
            raise UsageError("a folder needs a folder for its outputs", "name one with -o")
        wishes = folders.BatchWishes(
            jobs, scheduler, dry_run, report or [], force, side_files or []
        )
        folders.protect_many(sources, target, options, detection, recipient or None, wishes)
        return
    if dry_run or report or side_files:
        raise UsageError(
            "--dry-run, --report and --side-files are for a batch",
            "give a folder as the output, as in -o out/",
        )
    protector = Protector(
        options, detection, recipient or None, splitter(detection, jobs, scheduler)
    )
    with console.progress_bar(sources[0].name) as progress:
        summary = protector.protect(sources[0], target, force=force, progress=progress)
    console.report("protected", summary)


def _names_a_folder(output: str | None) -> bool:
    return output is not None and (output.endswith("/") or Path(output).is_dir())
