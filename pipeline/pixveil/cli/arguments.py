"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from pixveil.cli import completion

Protected = Annotated[Path, typer.Argument(metavar="IN", help="A protected file.")]
Identity = Annotated[
    list[str] | None,
    typer.Option(
        "--identity",
        "-i",
        metavar="KEY",
        help="Your key file, or an approval. Repeatable. Default: your own key.",
    ),
]
Recipients = Annotated[
    list[str] | None,
    typer.Option(
        "--recipient",
        "-r",
        metavar="PUBLIC_KEY|FILE",
        help="Who can reveal the output. Repeatable. Default: your own key, made on first use.",
    ),
]
Quorum = Annotated[
    int | None, typer.Option(metavar="K", help="It takes this many of the recipients to open it.")
]
Sign = Annotated[
    str | None, typer.Option(metavar="KEY", help="Sign with this OpenSSH Ed25519 private key.")
]
Backend = Annotated[
    str, typer.Option(metavar="NAME", help="auto, portable, avx2, avx512, neon or cuda.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]


def _finding(metavar: str, description: str, values: Callable[[], list[str]] | None = None) -> Any:
    return typer.Option(
        metavar=metavar, help=description, rich_help_panel="Finding people", autocompletion=values
    )


Model = Annotated[
    list[str] | None, _finding("NAME|PATH", "The detector. Repeatable: all are used.")
]
Classes = Annotated[
    str, _finding("A,B", "What to hide: person, head, face, plate, car and others.")
]
Boxes = Annotated[
    Path | None, _finding("MOT_FILE", "Take regions from a MOTChallenge file, not a detector.")
]
AddBoxes = Annotated[
    Path | None, _finding("MOT_FILE", "Hide these boxes too, such as those that audit writes.")
]
Regions = Annotated[
    Path | None, _finding("JSON", "Take regions from a regions document, not a detector.")
]
Preset = Annotated[str, _finding("NAME", "fast, balanced or thorough.", completion.presets)]
Device = Annotated[
    str, _finding("NAME", "Where the detector runs: auto, cpu or cuda.", completion.devices)
]
View = Annotated[
    str,
    _finding(
        "NAME",
        "How the camera is mounted: auto, upright, left or right (where heads point), "
        "upside-down, or fisheye (on a ceiling).",
        completion.views,
    ),
]
Zones = Annotated[Path | None, _finding("FILE", "Areas that are always, or never, hidden.")]
STREAM = "Stream mode"
Codec = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Of the public video: h264 or h265. Default: h265 for an H.265 source.",
        rich_help_panel=STREAM,
    ),
]
PadTo = Annotated[
    str | None,
    typer.Option(
        metavar="BITRATE",
        help="Pad the encrypted part to this, such as 2M, so that its sizes show nothing.",
        rich_help_panel=STREAM,
    ),
]
