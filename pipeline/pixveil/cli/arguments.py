"""Options that several commands share."""

from typing import Annotated

import typer

Identity = Annotated[
    list[str] | None,
    typer.Option(
        "--identity", "-i", metavar="KEY", help="Your key file. Repeatable. Default: your own key."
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
Backend = Annotated[
    str, typer.Option(metavar="NAME", help="auto, portable, avx2, avx512, neon or cuda.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
