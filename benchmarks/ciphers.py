"""Cipher speed on one thread, through Python, with each figure beside a peer from the same run."""

import argparse
import os
import platform
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cryptography.hazmat.backends.openssl import backend as openssl
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from pixveil import ciphers

Work = Callable[[], object]

SIZE = 384 * 1024
RUN_LENGTH = 96
RUNS_PER_KEY = 512


def best_seconds(works: list[Work], budget: float) -> list[float]:
    """The fastest call of each. They take turns, so a busy spell costs them all alike."""
    best = [float("inf")] * len(works)
    deadline = time.perf_counter() + budget
    while True:
        for index, work in enumerate(works):
            for _ in range(8):
                start = time.perf_counter()
                work()
                best[index] = min(best[index], time.perf_counter() - start)
        if time.perf_counter() > deadline:
            return best


def cpu_field(name: str) -> str | None:
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), None)


def ff1_pixels(name: str, key: bytes, data: bytearray, backend: str) -> None:
    """As the file format calls it, key set-up included."""
    ciphers.FF1(name, key, 256, backend).encrypt_runs(data, RUN_LENGTH, b"abc")


def cases() -> Iterator[tuple[str, int, Work, str, int, Work]]:
    """A label, the bytes in one call and the call: first ours, then the peer's."""
    data, out = os.urandom(SIZE), bytearray(SIZE)
    pixels = bytearray(data[: RUN_LENGTH * RUNS_PER_KEY])
    key, iv = os.urandom(32), os.urandom(16)
    chacha = Cipher(algorithms.ChaCha20(key, iv), None).encryptor()
    aes = Cipher(algorithms.AES(key[:16]), modes.CTR(iv)).encryptor()
    chacha_peer = ("OpenSSL ChaCha20", SIZE, partial(chacha.update_into, data, out))
    aes_peer = ("OpenSSL AES-128 CTR", SIZE, partial(aes.update_into, data, out))

    def ctr(name: str, backend: str) -> tuple[str, int, Work]:
        info = ciphers.CIPHERS[name]
        cipher = ciphers.BlockCipher(name, key[: info.key_size], backend)
        work = partial(cipher.ctr, iv[: info.block_size], data, out)
        return f"{name} CTR, {backend}", SIZE, work

    for name in ciphers.CIPHERS:
        for backend in ciphers.backends():
            yield *ctr(name, backend), *chacha_peer
    fastest = ciphers.BlockCipher("pipo-128", key[:16])
    label = f"pipo-128 CTR into new bytes, {fastest.backend}"
    allocating_peer = ("OpenSSL ChaCha20, likewise", SIZE, partial(chacha.update, data))
    yield label, SIZE, partial(fastest.ctr, iv[:8], data), *allocating_peer
    yield *ctr("pipo-128", fastest.backend), *aes_peer
    for name, info in ciphers.CIPHERS.items():
        for backend in ciphers.backends():
            work = partial(ff1_pixels, name, key[: info.key_size], pixels, backend)
            yield f"{name} FF1 on pixels, {backend}", len(pixels), work, *ctr(name, backend)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.5, help="time spent on each row")
    budget = parser.parse_args().seconds

    megahertz = cpu_field("cpu MHz")
    clock = f"; cycles are of its reported {float(megahertz):.0f} MHz clock" if megahertz else ""
    print(f"{cpu_field('model name') or platform.machine()}{clock}.")
    print(f"{openssl.openssl_version_text()}.\n")
    print("| what | MB/s | cycles a byte | peer | peer's MB/s | ratio |")
    print("|---|--:|--:|---|--:|--:|")
    for label, size, work, peer_label, peer_size, peer_work in cases():
        seconds, peer_seconds = best_seconds([work, peer_work], budget)
        rate, peer_rate = size / seconds / 1e6, peer_size / peer_seconds / 1e6
        cycles = f"{float(megahertz) / rate:.2f}" if megahertz else "-"
        ratio = f"{rate / peer_rate:.2f}x" if rate > peer_rate / 8 else f"1/{peer_rate / rate:.1f}"
        print(f"| {label} | {rate:,.0f} | {cycles} | {peer_label} | {peer_rate:,.0f} | {ratio} |")


if __name__ == "__main__":
    main()
