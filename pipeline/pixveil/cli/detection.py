"""The `detect` and `evaluate` commands."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pixveil.cli import arguments, console
from pixveil.errors import UsageError

if TYPE_CHECKING:
    from pixveil.review.evaluate import Evaluation


_Source = Annotated[Path, typer.Argument(metavar="IN", help="A picture or video.")]


def detect(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A picture, video or folder.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A regions document (.json), or a MOTChallenge file. "
            "Default: NAME.boxes.txt, or NAME.regions.json for a folder.",
        ),
    ] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(
            metavar="PICTURE",
            help="Also write the frames that most need a look, as .jpg or .png. It shows people.",
        ),
    ] = None,
    force: arguments.Force = False,
    model: arguments.Model = None,
    classes: arguments.Classes = "person",
    boxes: arguments.Boxes = None,
    add_boxes: arguments.AddBoxes = None,
    preset: arguments.Preset = "balanced",
    device: arguments.Device = "auto",
    view: arguments.View = "auto",
    zones: arguments.Zones = None,
) -> None:
    """Write what would be hidden to a file, to correct and give to --regions or --boxes."""
    from pixveil.batch.tree import footage_in
    from pixveil.detect import DetectSettings
    from pixveil.review.find import write_regions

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
    files, target = [], output or source.parent / f"{source.stem}.boxes.txt"
    if source.is_dir():
        files, target = footage_in(source), output or Path(f"{source.resolve()}.regions.json")
    with console.progress_bar(source.name) as progress:
        done = write_regions(
            source, target, settings, files=files, sheet=sheet, force=force, progress=progress
        )
    console.say("detected", "bold green", f"{source} -> {target}")
    counts = console.counted(done.frames, "frame"), console.found(done)
    finder = done.model if boxes else f"model {done.model} on {done.device}"
    console.say(" ", "", f"{', '.join(counts)}, {finder}, {done.seconds:.1f} s")
    if sheet:
        console.say("warning:", "yellow", f"{sheet} shows people; only you can read it")


def evaluate(
    source: _Source,
    labels: Annotated[
        Path, typer.Option(metavar="MOT_FILE", help="Where the people really are in IN.")
    ],
    protected: Annotated[
        Path | None,
        typer.Argument(
            metavar="[PROTECTED]", help="A regions file made from IN. Without it, IN is scanned."
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Draw when each person shows.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="List every exposure, as JSON.")] = False,
    force: arguments.Force = False,
    model: arguments.Model = None,
    classes: arguments.Classes = "person",
    boxes: arguments.Boxes = None,
    add_boxes: arguments.AddBoxes = None,
    preset: arguments.Preset = "balanced",
    device: arguments.Device = "auto",
    view: arguments.View = "auto",
    zones: arguments.Zones = None,
) -> None:
    """Measure the labelled people and heads hidden, the cost in area, and the longest exposure."""
    from pixveil.detect import DetectSettings
    from pixveil.review.evaluate import evaluate_output, evaluate_settings
    from pixveil.review.plot import write_plot
    from pixveil.system.atomic import atomic_output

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
    if protected and settings != DetectSettings():
        raise UsageError("a protected file is measured as it is", "drop the detector's options")
    if plot and plot.suffix.lower() != ".png":
        raise UsageError(f"the plot cannot be {plot}", "name it .png")
    inputs = filter(None, [source, protected, labels, *settings.files])
    with ExitStack() as stack:
        output = None
        if plot:
            output = stack.enter_context(atomic_output(plot, force=force, sources=inputs))
        progress = stack.enter_context(console.progress_bar(source.name))
        if protected:
            result = evaluate_output(source, protected, labels, progress)
        else:
            result = evaluate_settings(source, settings, labels, progress)
        if output:
            write_plot(result, output.file)
    typer.echo(json.dumps(result.to_json(), indent=2) if as_json else _report(result))


def _report(result: "Evaluation") -> str:
    exposed = f"{result.labelled - result.hidden} of {result.labelled} exposed"
    longest = "none"
    if span := result.longest_exposure:
        frames = console.counted(span.last - span.first + 1, "frame")
        longest = f"{span.seconds:.2f} s ({frames} from frame {span.first}, person {span.person})"
    return (
        f"hidden {result.hidden / result.labelled:.2%} ({exposed}), encrypted {result.area:.1%}\n"
        f"heads hidden {result.heads / result.labelled:.2%}, "
        f"cost {result.cost:.2f} times the labelled area\n"
        f"longest exposure: {longest}"
    )
