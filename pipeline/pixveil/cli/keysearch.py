"""The `keysearch` command."""

import json
import re
import secrets
from typing import Annotated

import typer

from pixveil.cli import arguments, console
from pixveil.errors import UsageError


def keysearch(
    bits: Annotated[int, typer.Option(help="How many key bits are unknown: 1 to 40.")] = 28,
    key: Annotated[
        str | None,
        typer.Option(metavar="HEX", help="A test key of 16 bytes. Default: a random one."),
    ] = None,
    block: Annotated[
        str | None,
        typer.Option(metavar="HEX", help="The known plaintext, of 8 bytes. Default: a random one."),
    ] = None,
    backend: arguments.Backend = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Show how strong a key is: forget a few bits of a PIPO test key, and search for them."""
    from pixveil.ciphers._keysearch import CIPHER, demonstrate

    test_key, plaintext = _given_or_random(key, 16, "--key"), _given_or_random(block, 8, "--block")
    with console.progress_bar("searching") as progress:
        found = demonstrate(test_key, bits, plaintext, backend, progress)
    if as_json:
        facts = {
            "cipher": CIPHER,
            "unknown_bits": bits,
            "plaintext": plaintext.hex(),
            "ciphertext": found.ciphertext.hex(),
            "key": found.key.hex(),
            "backend": found.backend,
            "device": found.device,
            "keys_tried": found.keys_tried,
            "seconds": found.seconds,
            "keys_per_second": found.keys_per_second,
            "years_for_all_keys": found.years_for_all_keys,
        }
        print(json.dumps(facts, indent=2))
        return
    where = f"the {found.device}" if found.backend == "cuda" else f"one CPU core ({found.backend})"
    print(f"known pair  {plaintext.hex()} -> {found.ciphertext.hex()} under {CIPHER}")
    print(f"test key    {found.key.hex()}, found with {bits} of its 128 bits unknown")
    print(f"tried       {found.keys_tried:,} keys in {found.seconds:.3g} s on {where}")
    print(f"rate        {found.keys_per_second:,.0f} keys a second")
    print(f"all 2^128   {found.years_for_all_keys:.1e} years at this rate")


def _given_or_random(text: str | None, size: int, option: str) -> bytes:
    if text is None:
        return secrets.token_bytes(size)
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * size}}}", text):
        raise UsageError(
            f"{option} takes {2 * size} hexadecimal digits", "leave it out to make one"
        )
    return bytes.fromhex(text)
