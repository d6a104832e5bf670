"""The commands that open a protected file: `reveal` and `inspect`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import pixveil
from pixveil.cli import arguments, console
from pixveil.errors import DamagedFile


def reveal(
    source: arguments.Protected,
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
    salvage: Annotated[
        bool, typer.Option("--salvage", help="Write what is intact in a damaged file, and exit 4.")
    ] = False,
    backend: arguments.Backend = "auto",
    force: arguments.Force = False,
) -> None:
    """Verify a protected file and get back what it hides."""
    with console.progress_bar(source.name) as progress:
        summary = pixveil.reveal(
            source,
            output,
            identity or None,
            backend=backend,
            salvage=salvage,
            force=force,
            progress=progress,
        )
    console.report("salvaged" if summary.damage else "revealed", summary)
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
) -> None:
    """Describe a protected file."""
    facts = pixveil.inspect(source, identity or None)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    tracks = facts.pop("tracks", [])
    for name, value in facts.items():
        if value is not None:
            shown = ("no", "yes")[value] if isinstance(value, bool) else str(value)
            print(f"{name.replace('_', ' '):12} {console.plain(shown)}")
    for track in tracks:
        times = f"{track['start']:.2f} to {track['end']:.2f} s"
        frames = f"frames {track['first_frame']} to {track['last_frame']}"
        print(f"track {track['track']:<6} {console.plain(track['label'])}, {times}, {frames}")
