"""The `audit` command."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pixveil.cli import arguments, completion, console
from pixveil.errors import BadInput, PeopleShow, UsageError
from pixveil.review.audit import DEFAULT_MODEL

if TYPE_CHECKING:
    from pixveil.review.audit.auditor import Auditor, Report


def audit(
    source: Annotated[
        Path, typer.Argument(metavar="IN", help="A picture, a video or a folder, protected or not.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="MOT_FILE", help="Write boxes for protect --add-boxes."
        ),
    ] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(
            metavar="PICTURE", help="Write everybody found to a .jpg or .png. It shows people."
        ),
    ] = None,
    every: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Search a whole frame this often; 0 searches all. Default: at most 1.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="List every sighting, as JSON.")] = False,
    force: arguments.Force = False,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|PATH", help=f"The detector. Default: {DEFAULT_MODEL}."),
    ] = None,
    view: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="Where heads point: upright, left, right, upside-down.",
            autocompletion=completion.turns,
        ),
    ] = "upright",
    device: arguments.Device = "auto",
) -> None:
    """Search what anyone can see of a file for people. It needs no key, and exits 5 if any show."""
    from pixveil.detect import DetectSettings
    from pixveil.detect.models.load import load_model
    from pixveil.detect.models.runtime import Runtime
    from pixveil.detect.views.view import Turn
    from pixveil.review.audit.auditor import Auditor
    from pixveil.review.audit.search import Searcher
    from pixveil.review.audit.sheet import AuditSheet
    from pixveil.review.contact_sheet import check_sheet_name
    from pixveil.system.atomic import atomic_output

    DetectSettings(device=device).check()
    choice, *more = model or [DEFAULT_MODEL]
    if more:
        raise UsageError("audit takes one model", "run it once with each")
    if view not in (views := [turn.value for turn in Turn]):
        raise UsageError(f"audit has no view {view!r}", f"try {', '.join(views)}")
    if every is not None and not 0 <= every < math.inf:
        raise UsageError("--every must be 0 seconds or more")
    if output and source.is_dir():
        raise UsageError("a boxes file describes one input", "audit the file that needs it")
    if sheet:
        check_sheet_name(sheet, output)
    paths, reports = _inputs(source)
    with ExitStack() as stack:
        rows, picture = (
            each
            and stack.enter_context(
                atomic_output(each, force=force, sources=[*paths, Path(choice)], private=True)
            )
            for each in (output, sheet)
        )
        loaded = load_model(choice, Runtime(device, int8=True), video=False)
        people = AuditSheet() if sheet else None
        auditor = Auditor(Searcher(loaded.detector), every, Turn(view), people)
        for report in _audit_all(auditor, paths, in_folder=source.is_dir()):
            reports.append(report)
            if rows:
                rows.file.writelines(line.encode() for line in report.boxes_file())
        if sheet and picture and people:
            picture.file.write(people.encoded(sheet.suffix.lower()))
    if as_json:
        files = [report.to_json() for report in reports]
        typer.echo(json.dumps({"model": loaded.name, "files": files}, indent=2))
    else:
        for line in _lines(reports):
            typer.echo(console.plain(line))
    if sheet:
        console.say("warning:", "yellow", f"{sheet} shows whoever was found; only you can read it")
    _conclude(source, reports, f"model {loaded.name} on {loaded.device}", output)


def _inputs(source: Path) -> tuple[list[Path], list["Report"]]:
    """The files to search, and a report for each subfolder that cannot be read."""
    from pixveil.batch.tree import holds_no_footage, walk
    from pixveil.media.source import open_file
    from pixveil.review.audit.auditor import Report

    if not source.is_dir():
        open_file(source).close()  # Before a model is downloaded for it.
        return [source], []
    closed: list[Report] = []
    found = walk(source, on_error=lambda path, e: closed.append(Report(path, problems=[str(e)])))
    paths = [path for path in found if not holds_no_footage(path)]
    if not paths and not closed:
        raise BadInput(f"{source} holds no picture or video")
    if others := len(found) - len(paths):
        console.say("note:", "cyan", f"{console.counted(others, 'other file')} passed over by name")
    return paths, closed


def _audit_all(auditor: "Auditor", paths: list[Path], *, in_folder: bool) -> Iterator["Report"]:
    from pixveil.review.audit.auditor import Report

    for number, path in enumerate(paths, 1):
        title = f"{number}/{len(paths)} {path.name}" if in_folder else path.name
        try:
            with console.progress_bar(title) as progress:
                report = auditor.audit(path, progress, path.stem[-8:] + ": " if in_folder else "")
        except (BadInput, OSError) as error:
            if not in_folder:
                raise
            report = Report(path, problems=[str(error)])
        yield report


def _lines(reports: list["Report"]) -> Iterator[str]:
    for report in reports:
        for person in report.people:
            first, last, best = person.sightings[0], person.sightings[-1], person.best
            box = report.place(best)
            place = f"{box.right - box.left}x{box.bottom - box.top} at {box.left},{box.top}"
            if len(report.times) > 1:
                place += f" in frame {best.index + 1}"
            if report.video:
                place = f"{first.seconds:.1f} to {last.seconds:.1f} s, {place}"
            yield f"{report.path}: person {person.number}, {place}, score {best.score:.2f}"


def _conclude(source: Path, reports: list["Report"], model: str, boxes: Path | None) -> None:
    """Returns only if every file was searched whole, and nobody shows."""
    for report in reports:
        for problem in report.problems:
            named = str(report.path) in problem
            console.error(problem if named else f"{report.path}: {problem}")
    if faint := sum(len(report.faint) for report in reports):
        figures = console.counted(faint, "tiny, doubtful figure")
        console.say(
            "warning:", "yellow", f"{figures} not counted; -o, --sheet and --json have them"
        )
    if people := sum(len(report.people) for report in reports):
        hint = "see them with --sheet, and write their boxes with -o"
        if boxes:
            hint = f"protect the source again with --add-boxes {boxes}"
        elif source.is_dir():
            hint = "see them with --sheet, and audit a file with -o to write its boxes"
        who = console.counted(people, "person shows", "people show")
        raise PeopleShow(f"{who} in {source}", hint)
    if failed := sum(bool(report.problems) for report in reports):
        raise BadInput(f"{console.counted(failed, 'file')} could not be searched whole")
    sweeps, frames = sum(r.sweeps for r in reports), sum(len(r.times) for r in reports)
    console.say("audited", "bold green", f"{source}: nobody was found")
    searched = f"{sweeps:,} of {console.counted(frames, 'frame')} searched whole"
    console.say(" ", "", f"{console.counted(len(reports), 'file')}, {searched}, {model}")
