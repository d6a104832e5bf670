"""The `hold` commands."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pixveil.cli import console
from pixveil.errors import BadInput, UsageError

if TYPE_CHECKING:
    from pixveil.live.holds import Hold

app = typer.Typer(help="Keep a span of footage that retention would delete.", no_args_is_help=True)

Folders = Annotated[
    list[Path],
    typer.Argument(metavar="DIR...", help="A camera's folder, or the site's for every camera."),
]


@app.command()
def add(
    folders: Folders,
    start: Annotated[
        str,
        typer.Option(
            "--start", "--from", metavar="TIME", help='Such as "2026-03-01 14:30", in local time.'
        ),
    ],
    end: Annotated[
        str, typer.Option("--end", "--to", metavar="TIME", help="It may be in the future.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, such as a case's number.")],
) -> None:
    """Keep every segment that has a part of the span, and print the hold's id."""
    from pixveil.live import holds

    cameras = _cameras(folders)
    hold = holds.add(cameras, holds.parse_time(start), holds.parse_time(end), reason)
    console.say("held", "bold green", _span(hold))
    for folder in cameras:
        if kept := holds.kept_by(folder, hold):
            console.say(" ", "", f"{folder}: {_amount(kept)}")
        else:
            console.say("warning:", "yellow", f"{folder} has no footage of that time")
    print(hold.id)


@app.command("list")
def list_holds(
    folders: Folders,
    released: Annotated[bool, typer.Option("--all", help="Released holds too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the holds, with what each keeps."""
    from dataclasses import asdict
    from datetime import datetime

    from pixveil.live import holds

    rows: list[dict[str, Any]] = []
    for folder in _cameras(folders):
        for hold in holds.read(folder, released=released):
            kept = {} if hold.released else holds.kept_by(folder, hold)
            rows.append(
                asdict(hold)
                | {
                    "camera": folder.resolve().name,
                    "segments": [*kept],
                    "bytes": sum(kept.values()),
                }
            )
            state = f"released {hold.released:%Y-%m-%d}" if hold.released else _amount(kept)
            if not as_json:
                columns = hold.id, rows[-1]["camera"], _span(hold), state, hold.reason
                print(console.plain("  ".join(columns)))
    if as_json:
        print(json.dumps(rows, indent=2, default=datetime.isoformat))
    elif not rows:
        console.say("note:", "cyan", "there is no hold")


@app.command()
def release(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A camera's folder, or the site's.")
    ],
    hold_id: Annotated[str, typer.Argument(metavar="ID", help="As add and list print it.")],
) -> None:
    """End a hold. What it kept past the limit is deleted at retention's next pass."""
    from pixveil.live import holds

    found = [(c, hold) for c in _cameras([folder]) for hold in holds.read(c) if hold.id == hold_id]
    if not found:
        raise UsageError(f"{folder} has no hold {hold_id}", f"see: pixveil hold list {folder}")
    for camera, hold in found:
        holds.release(camera, hold)
        console.say("released", "bold green", f"{camera}: {_span(hold)}, {hold.reason}")


def _cameras(folders: list[Path]) -> list[Path]:
    from pixveil.live.segment_list import camera_folders

    cameras: dict[Path, Path] = {}
    for folder in folders:
        if not (folder.is_dir() and (found := camera_folders(folder))):
            hint = "name a camera's folder, such as recordings/door, or the site's"
            raise BadInput(f"{folder} is not a folder of recordings", hint)
        cameras |= {camera.resolve(): camera for camera in found}
    return list(cameras.values())


def _span(hold: "Hold") -> str:
    return f"{hold.start:%Y-%m-%d %H:%M:%S} to {hold.end:%Y-%m-%d %H:%M:%S %Z}"


def _amount(kept: dict[str, int]) -> str:
    return f"{console.counted(len(kept), 'segment')}, {sum(kept.values()) / 1e6:,.1f} MB"
