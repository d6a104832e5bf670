"""The `protect` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pixveil.cli import arguments, console
from pixveil.errors import PixveilError, UsageError

if TYPE_CHECKING:
    from pixveil.jobs.protect import Protector

_PUBLIC = "What anyone sees"


def protect(
    sources: Annotated[list[Path], typer.Argument(metavar="IN...", help="Pictures or videos.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .mkv or .png; a .mp4 or .jpg, which selects sealed mode; or a folder.",
        ),
    ] = None,
    recipient: arguments.Recipients = None,
    mode: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="regions: people become noise (default). frames: everything does. "
            "sealed: a covered file that plays anywhere, with the original inside.",
        ),
    ] = None,
    force: arguments.Force = False,
    model: arguments.Model = None,
    classes: arguments.Classes = "person",
    boxes: arguments.Boxes = None,
    preset: arguments.Preset = "balanced",
    device: arguments.Device = "auto",
    zones: arguments.Zones = None,
    cipher: Annotated[str, typer.Option(metavar="NAME", help="The block cipher.")] = "pipo-128",
    backend: arguments.Backend = "auto",
    cover: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Sealed: fill (default), or blur or mosaic, which can be partly undone.",
            rich_help_panel=_PUBLIC,
        ),
    ] = None,
    quality: Annotated[
        int | None,
        typer.Option(metavar="1-100", help="Sealed: 80 by default.", rich_help_panel=_PUBLIC),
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
) -> None:
    """Hide the people in pictures or videos."""
    from pixveil import detect
    from pixveil.api import split_names
    from pixveil.jobs.options import Options, choose
    from pixveil.jobs.protect import Protector
    from pixveil.veil.cover import Cover
    from pixveil.veil.header import Mode

    options = Options(
        mode=choose(Mode, mode),
        cipher=cipher,
        backend=backend,
        cover=choose(Cover, cover),
        quality=quality,
        cover_only=cover_only,
        keep_sound=keep_sound,
        keep_metadata=split_names(keep_metadata or ()),
    )
    if boxes and len(sources) > 1:
        raise UsageError("--boxes describes one input, and several were given")
    detection = detect.Settings(
        model=model,
        classes=split_names(classes),
        boxes=boxes,
        preset=preset,
        device=device,
        zones=zones,
    )
    protector = Protector(options, detection, recipient or None)
    if len(sources) == 1 and not (output and output.is_dir()):
        _protect_one(protector, sources[0], output, force)
    else:
        _protect_many(protector, sources, output, force)


def _protect_one(protector: "Protector", source: Path, target: Path | None, force: bool) -> None:
    with console.progress_bar(source.name) as progress:
        summary = protector.protect(source, target, force=force, progress=progress)
    console.report("protected", summary)


def _protect_many(
    protector: "Protector", sources: list[Path], folder: Path | None, force: bool
) -> None:
    if folder and not folder.is_dir() and (folder.exists() or folder.suffix):
        raise UsageError(f"several inputs need a folder as the output, and {folder} is not one")
    taken = {source.resolve() for source in sources}
    failed = 0
    for source in sources:
        try:
            target = protector.default_target(source, folder)
            if target.resolve() in taken:
                raise UsageError(f"{target}, the output for {source}, is another file of this run")
            taken.add(target.resolve())
            _protect_one(protector, source, target, force)
        except PixveilError as error:
            console.error(str(error), error.hint)
            failed += 1
    if failed:
        raise PixveilError(f"{failed} of {len(sources)} files were not protected")
