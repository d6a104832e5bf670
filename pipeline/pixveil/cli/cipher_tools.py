"""The `random` and `bench` commands."""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from pixveil import ciphers
from pixveil.errors import UsageError

_CHUNK = 1 << 20  # Bytes generated at a time, which bounds memory.


def random(
    size: Annotated[str, typer.Argument(help="How many bytes: 32, or 4K, 10M, 1G (of 1,024).")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Where to write. Default: stdout."),
    ] = None,
    as_hex: Annotated[
        bool, typer.Option("--hex", help="Write hexadecimal, as on a terminal.")
    ] = False,
    cipher: Annotated[str, typer.Option(metavar="NAME", help="The block cipher.")] = "lea-256",
    backend: Annotated[str, typer.Option(metavar="NAME", help="The cipher's backend.")] = "auto",
    prediction_resistance: Annotated[
        bool, typer.Option("--prediction-resistance", help="Reseed before every request.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write random bytes from a CTR_DRBG that the system seeds."""
    from pixveil.system.atomic import atomic_output

    count = _byte_count(size)
    drbg = ciphers.CtrDrbg(cipher, prediction_resistance=prediction_resistance, backend=backend)
    if output is not None and str(output) != "-":
        with atomic_output(output, force=force, private=True) as target:
            target.file.writelines(_chunks(drbg, count, as_hex))
        return
    try:
        sys.stdout.buffer.writelines(_chunks(drbg, count, as_hex or sys.stdout.isatty()))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # The reader has had enough. Python would complain when it flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def bench(
    cipher: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this cipher. May be repeated.")
    ] = None,
    backend: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this backend. May be repeated.")
    ] = None,
    seconds: Annotated[float, typer.Option(help="Time spent on each row.")] = 0.2,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """Time every cipher on every backend of this machine, on one thread."""
    from pixveil.ciphers._arguments import check_cipher
    from pixveil.ciphers._speed import MODES, measure

    if not 0 <= seconds <= 3600:
        raise UsageError(f"--seconds must be from 0 to 3600, not {seconds}")
    names = cipher or list(ciphers.CIPHERS)
    for name in names:
        check_cipher(name, ciphers.CIPHERS)
    backends = [ciphers.resolve_backend(name) for name in backend or ciphers.backends()]
    rows = ((name, on, measure(name, on, seconds)) for name in names for on in backends)
    if as_json:
        found = [{"cipher": n, "backend": on, "bytes_per_second": r} for n, on, r in rows]
        print(json.dumps(found, indent=2))
        return
    print(f"{'cipher':14}{'backend':9}", *(f"{mode + ' MB/s':>13}" for mode in MODES))
    for name, on, rates in rows:
        cells = (f"{rates[mode] / 1e6:13,.0f}" if mode in rates else f"{'-':>13}" for mode in MODES)
        print(f"{name:14}{on:9}", *cells, flush=True)


def _byte_count(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,18})(?:([KMGT])(?:iB)?)?", text, re.IGNORECASE | re.ASCII)
    if not match:
        raise UsageError(f"{text!r} is not a number of bytes", "write it like 32, 4K, 10M or 1G")
    return int(match[1]) << 10 * " KMGT".index((match[2] or " ").upper())


def _chunks(drbg: ciphers.CtrDrbg, count: int, as_hex: bool) -> Iterator[bytes]:
    for at in range(0, count, _CHUNK):
        chunk = drbg.random_bytes(min(_CHUNK, count - at))
        yield chunk.hex().encode() if as_hex else chunk
    if as_hex:
        yield b"\n"
