"""The commands that open a protected file: `reveal` and `inspect`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import pixveil
from pixveil.cli import arguments, console, folders
from pixveil.cli.verify import step_text
from pixveil.errors import DamagedFile, UsageError
from pixveil.jobs.summary import Summary
from pixveil.system.atomic import check_target

Reason = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Why you are looking, for the disclosure log.")
]


def _choosing(name: str, metavar: str, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description, rich_help_panel="Some people only")


def reveal(
    source: Annotated[
        Path, typer.Argument(metavar="IN", help="A protected file, or a folder of them.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="Exact: .mkv, .mov or .png. Lossy: .mp4 or .jpg. Any name for a sealed file.",
        ),
    ],
    identity: arguments.Identity = None,
    person: Annotated[
        list[str] | None,
        _choosing("--person", "SECONDS:X,Y", "Show who is at this point, throughout. Repeatable."),
    ] = None,
    model: Annotated[
        str | None,
        _choosing("--model", "NAME|PATH", "What tells people apart. Default: the file's own."),
    ] = None,
    tracks: Annotated[
        list[int] | None,
        _choosing("--track", "N", "Show this track and cover all others. Repeatable."),
    ] = None,
    regions: Annotated[
        Path | None,
        _choosing("--regions", "JSON", "Take the people, and whom to show, from this document."),
    ] = None,
    start: Annotated[
        str | None, _choosing("--start", "TIME", "Begin here: seconds, M:SS or H:MM:SS.")
    ] = None,
    end: Annotated[str | None, _choosing("--end", "TIME", "Stop here.")] = None,
    sound: Annotated[
        bool | None,
        _choosing("--sound/--no-sound", "", "Keep what is not muted. Default: with --regions."),
    ] = None,
    check: Annotated[
        bool | None,
        _choosing(
            "--check/--no-check",
            "",
            "Audit OUT, and write OUT.report.txt. Default: with --person or --regions.",
        ),
    ] = None,
    audit_model: Annotated[
        str | None, _choosing("--audit-model", "NAME|PATH", "What audits it. Default: as --model.")
    ] = None,
    reason: Reason = None,
    statement: Annotated[
        bool,
        typer.Option(
            "--statement", help="Also write OUT.statement, which cites the file's digest."
        ),
    ] = False,
    sign: Annotated[
        str | None, typer.Option(metavar="KEY", help="Write it, and sign it with this SSH key.")
    ] = None,
    salvage: Annotated[
        bool, typer.Option("--salvage", help="Write what is intact in a damaged file, and exit 4.")
    ] = False,
    backend: arguments.Backend = "auto",
    force: arguments.Force = False,
) -> None:
    """Verify a protected file and get back what it hides."""
    from pixveil.keys import identities as keys
    from pixveil.keys.signing import load_signer
    from pixveil.system.threads import Progress, no_progress

    if source.is_dir() and (person or tracks or regions or start or end):
        raise UsageError(
            "--person, --track, --regions, --start and --end take one file, not a folder",
            "in another file, the same number may be someone else",
        )
    # A passphrase is asked for once, and before the progress bar takes the terminal.
    identities, signer = keys.load_identities(identity or None), load_signer(sign)

    def reveal_one(path: Path, target: Path, progress: Progress = no_progress) -> Summary:
        check_target(target, force=force, sources=keys.key_files(identity))
        return pixveil.reveal(
            path,
            target,
            identities,
            tracks=tracks or None,
            person=list(person) if person else None,
            model=model,
            regions=regions,
            start=start,
            end=end,
            sound=sound,
            check=check,
            audit_model=audit_model,
            reason=reason,
            statement=statement,
            sign=signer,
            backend=backend,
            salvage=salvage,
            force=force,
            progress=progress,
        )

    if source.is_dir():
        folders.reveal_folder(source, output, identities, reveal_one)
        return
    with console.progress_bar(source.name) as progress:
        summary = reveal_one(source, output, progress)
    console.report("salvaged" if summary.damage else "revealed", summary)
    if summary.report:
        console.say("report:", "cyan", str(summary.report))
    for gap in summary.gaps:
        console.say("missing:", "yellow", str(gap))
    if summary.damage:
        outcome = "all but the gaps above" if summary.gaps else "everything"
        raise DamagedFile(summary.damage, f"{output} holds {outcome}")


def inspect(
    source: arguments.Protected,
    identity: Annotated[
        list[str] | None,
        typer.Option("--identity", "-i", metavar="KEY", help="Also verify, and list the tracks."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    reason: Reason = None,
) -> None:
    """Describe a protected file."""
    facts = pixveil.inspect(source, identity or None, reason=reason)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    tracks, trail = facts.pop("tracks", []), facts.pop("trail", [])
    spans = facts.pop("spans", [])
    for name, value in facts.items():
        if value is not None:
            shown = ("no", "yes")[value] if isinstance(value, bool) else str(value)
            print(f"{name.replace('_', ' '):12} {console.plain(shown)}")
    for span in spans:
        groups = f"groups {span['first_group']} to {span['last_group']}"
        times = f"{span['start']:.2f} to {span['end']:.2f} s"
        print(f"{'holds':12} {times} of stream {span['file_id']}, {groups}")
    for step in trail:
        print(f"{'made by':12} {console.plain(step_text(step))}")
    for track in tracks:
        times = f"{track['start']:.2f} to {track['end']:.2f} s"
        frames = f"frames {track['first_frame']} to {track['last_frame']}"
        print(f"track {track['track']:<6} {console.plain(track['label'])}, {times}, {frames}")
