"""Field encryption: speed beside two FF1 libraries, memory on a million rows, and table size."""

import base64
import os
import random
import sqlite3
import string
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import fastfpe
import ffx
from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import harness
import pixveil
from pixveil.fields import FieldCipher

KEY = bytes(range(16))
ROUNDS = 5
TABLE_ROWS = 100_000


def samples(shape: str, count: int) -> Iterator[str]:
    generator = random.Random(0)
    sets = [{"9": string.digits, "A": string.ascii_uppercase}.get(mark, mark) for mark in shape]
    return ("".join(map(generator.choice, sets)) for _ in range(count))


def speed() -> None:
    digits, plates = list(samples("9" * 16, 100_000)), list(samples("AA99 AAA", 100_000))
    pipo, aes = FieldCipher.from_key(KEY), FieldCipher.from_key(KEY, cipher="aes-128")
    libffx, key_hex, few = ffx.FF1(KEY, radix=10), KEY.hex(), digits[:5000]
    cases: dict[str, Callable[[], list[str]]] = {
        "libffx, FF1-AES": lambda: list(map(libffx.encrypt, few)),
        "fastfpe, FF1-AES": lambda: [
            fastfpe.ff1.encrypt(key_hex, "", string.digits, v) for v in few
        ],
        "batch, FF1-AES": lambda: aes.encrypt_many(digits),
        "batch, FF1-PIPO": lambda: pipo.encrypt_many(digits),
        "batch, FF1-PIPO, a tweak each": lambda: pipo.encrypt_many(digits, range(len(digits))),
        "batch, FF1-PIPO, plates like `AB12 CDE`": lambda: pipo.encrypt_many(plates),
        "one at a time, FF1-PIPO": lambda: list(map(pipo.encrypt, few)),
    }
    first, second, ours = (run()[: len(few)] for run in list(cases.values())[:3])
    if not first == second == ours:
        raise SystemExit("the three FF1-AES libraries disagree")
    rates = dict.fromkeys(cases, 0.0)
    for _ in range(ROUNDS):
        for name, run in cases.items():
            started = time.process_time()
            rates[name] = max(rates[name], len(run()) / (time.process_time() - started))
    print("| 16-digit strings, unless stated | values a second | against libffx |\n|---|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {round(rate, -3):,.0f} | {rate / rates['libffx, FF1-AES']:.1f}x |")


def fill(path: Path, values: Iterable[str | bytes]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE log (id INTEGER PRIMARY KEY, card TEXT)")
        database.executemany("INSERT INTO log VALUES (?, ?)", enumerate(values))


def memory(folder: Path, key: Path) -> None:
    print("| whole command | rows | CPU seconds | peak MB |\n|---|--:|--:|--:|")
    for kind in ("CSV", "SQLite"):
        for rows in (100_000, 1_000_000):
            source = folder / f"{kind}-{rows}"
            cards = (f"{index * 7_919_000_003 % 10**16:016}" for index in range(rows))
            if kind == "CSV":
                with source.open("w", newline="") as file:
                    file.write("time;card;gate\r\n")
                    file.writelines(f"08:00:00;{card};north\r\n" for card in cards)
                where = "-o", f"{source}.out"
            else:
                fill(source, cards)
                where = "--table", "log"
            cost = harness.pixveil("fields", "encrypt", source, *where, "-c", "card", "-i", key)
            print(f"| {kind} | {rows:,} | {cost.cpu_seconds:.1f} | {cost.peak_megabytes:.0f} |")


def aes_ecb(value: str) -> bytes:
    """What MySQL's AES_ENCRYPT stores by default."""
    padder = padding.PKCS7(128).padder()
    padded = padder.update(value.encode()) + padder.finalize()
    return Cipher(algorithms.AES(KEY), modes.ECB()).encryptor().update(padded)


def aes_gcm(value: str) -> bytes:
    return (nonce := os.urandom(12)) + AESGCM(KEY).encrypt(nonce, value.encode(), None)


def table_size(folder: Path) -> None:
    cards = list(samples("9" * 16, TABLE_ROWS))
    padded = list(map(aes_ecb, cards))
    columns: dict[str, Iterable[str | bytes]] = {
        "FF1-PIPO": FieldCipher.from_key(KEY).encrypt_many(cards),
        "plaintext": cards,
        "AES-ECB with padding, binary": padded,
        "AES-ECB with padding, Base64": (base64.b64encode(value).decode() for value in padded),
        "AES-GCM with nonce and tag, binary": map(aes_gcm, cards),
    }
    print(f"| {TABLE_ROWS:,} 16-digit values in SQLite | MB | against FF1 |\n|---|--:|--:|")
    sizes = []
    for index, (name, values) in enumerate(columns.items()):
        fill(path := folder / f"size-{index}.db", values)
        sizes.append(path.stat().st_size)
        print(f"| {name} | {sizes[-1] / 1e6:.2f} | {sizes[-1] / sizes[0]:.2f}x |")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pixveil.keygen(key := folder / "key.txt")
        # First, because a child's peak memory is never reported below its parent's.
        memory(folder, key)
        print()
        speed()
        print()
        table_size(folder)


if __name__ == "__main__":
    main()
