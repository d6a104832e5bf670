"""Cipher speed on one thread, through Python, with each figure beside a peer from the same run.

The peers are OpenSSL, Crypto++ (Debian's libcrypto++-dev) and fastfpe (the `bench` extra).
"""

import argparse
import ctypes
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.backends.openssl import backend as openssl
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from fastfpe import ff1 as fastfpe

from pixveil import ciphers
from pixveil.ciphers._speed import SIZE, best_seconds

RUN_LENGTH, RUNS_PER_KEY = 96, 512
KEY, IV = os.urandom(32), os.urandom(16)
DATA, OUT = os.urandom(SIZE), bytearray(SIZE)


class Entry(NamedTuple):
    label: str
    amount: int  # bytes or values in one call
    work: Callable[[], object]


def cpu_name() -> str:
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def load_cryptopp() -> ctypes.CDLL:
    source = Path(__file__).parent / "peers/cryptopp.cpp"
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/peer.so"
        flags = ["-std=c++17", "-O2", "-shared", "-fPIC", "-o", library]
        if subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-lcryptopp"]).returncode:
            sys.exit("needs Crypto++ (Debian: libcrypto++-dev)")
        return ctypes.CDLL(library)


def ctr(name: str) -> Entry:
    info = ciphers.CIPHERS[name]
    cipher = ciphers.BlockCipher(name, KEY[: info.key_size])
    return Entry(f"{name} CTR", SIZE, partial(cipher.ctr, IV[: info.block_size], DATA, OUT))


def fastfpe_entry(label: str, alphabet: str, length: int, amount: int) -> Entry:
    text = "".join(alphabet[byte % len(alphabet)] for byte in DATA[:length])
    return Entry(label, amount, partial(fastfpe.encrypt, KEY[:16].hex(), "616263", alphabet, text))


def bulk_cases(cryptopp: ctypes.CDLL) -> Iterator[tuple[Entry, Entry]]:
    chacha = Cipher(algorithms.ChaCha20(KEY, IV), None).encryptor()
    chacha_peer = Entry("OpenSSL ChaCha20", SIZE, partial(chacha.update_into, DATA, OUT))
    yield ctr("pipo-128"), chacha_peer

    major, minor = divmod(cryptopp.peer_version() // 10, 10)
    out = (ctypes.c_char * SIZE).from_buffer(OUT)
    for name in ("lea-128", "hight", "cham-64-128", "cham-128-128"):
        label = f"Crypto++ {major}.{minor}" + (", 2017 CHAM (80 rounds)" * name.startswith("cham"))
        work = partial(cryptopp.peer_ctr, name.encode(), DATA, out, ctypes.c_size_t(SIZE))
        yield ctr(name), Entry(label, SIZE, work)

    pixels = bytearray(DATA[: RUN_LENGTH * RUNS_PER_KEY])

    def ff1_pixels() -> None:
        """As the file format calls it, key set-up included."""
        ciphers.FF1("pipo-128", KEY[:16], 256).encrypt_runs(pixels, RUN_LENGTH, b"abc")

    every_byte = "".join(map(chr, range(256)))
    yield (
        Entry("pipo-128 FF1, batched", len(pixels), ff1_pixels),
        fastfpe_entry("fastfpe FF1-AES", every_byte, RUN_LENGTH, RUN_LENGTH),
    )

    aes = Cipher(algorithms.AES(KEY[:16]), modes.CTR(IV)).encryptor()
    yield ctr("pipo-128"), Entry("OpenSSL AES-128", SIZE, partial(aes.update_into, DATA, OUT))
    drbg = Entry("lea-256 CTR_DRBG", SIZE, partial(ciphers.CtrDrbg().random_bytes, SIZE))
    yield drbg, Entry("os.urandom", SIZE, partial(os.urandom, SIZE))


def digit_cases() -> Iterator[tuple[Entry, Entry]]:
    values = np.random.default_rng(0).integers(0, 10, (20_000, 16), np.uint8)
    peer = fastfpe_entry("fastfpe FF1-AES", "0123456789", 16, 1)
    for name in ("pipo-128", "aes-128"):
        ff1 = ciphers.FF1(name, KEY[:16], 10)
        batch = partial(ff1.encrypt_many, values, b"abc")
        yield Entry(f"{name} encrypt_many", len(values), batch), peer
        yield Entry(f"{name} encrypt", 1, partial(ff1.encrypt, values[0].tolist(), b"abc")), peer


def table(cases: Iterator[tuple[Entry, Entry]], unit: str, scale: float, budget: float) -> None:
    print(f"\n| ours | {unit} | peer | {unit} | ratio |\n|---|--:|---|--:|--:|")
    for ours, peer in cases:
        seconds, peer_seconds = best_seconds([ours.work, peer.work], budget)
        rate, peer_rate = ours.amount / seconds / scale, peer.amount / peer_seconds / scale
        shown = f"{peer_rate:,.{1 if peer_rate < 100 else 0}f}"
        print(f"| {ours.label} | {rate:,.0f} | {peer.label} | {shown} | {rate / peer_rate:.2f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="time spent on each row")
    budget = parser.parse_args().seconds

    backend = ciphers.resolve_backend("auto")
    print(f"{cpu_name()}, on {backend}. {openssl.openssl_version_text()}.")
    table(bulk_cases(load_cryptopp()), "MB/s", 1e6, budget)
    table(digit_cases(), "thousand 16-digit values/s", 1e3, budget)
    print(flush=True)
    subprocess.run([sys.executable, "-m", "pixveil", "bench"], check=True)


if __name__ == "__main__":
    main()
