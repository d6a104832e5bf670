"""Why PIPO on AVX2 varies against ChaCha20: with the buffers' addresses, or between processes.

Each process times every placement in turn, many times over, so a busy spell costs them all alike.
"""

import json
import os
import statistics
import subprocess
import sys
from functools import partial

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from pixveil import ciphers
from pixveil.ciphers._speed import SIZE, best_seconds

PROCESSES, SECONDS = 20, 0.4
PAGE = 4096
# Bytes past a page boundary at which the input and the output start.
PLACEMENTS = [(0, 0), (16, 16), (48, 16), (1, 1), (0, 64), (0, 256), (0, 2048), (16, 3000)]
NO_AVX512 = {"OPENSSL_ia32cap": ":~0x80230000"}  # Hides F, DQ, IFMA and VL from OpenSSL.


def measure(times: int) -> list[list[float]]:
    """GB/s of PIPO at each placement, and then of ChaCha20, so many times over."""
    memory = np.ones(2 * SIZE + 4 * PAGE, np.uint8)
    memory = memory[-memory.ctypes.data % PAGE :]
    buffers = [(memory[a:][:SIZE], memory[SIZE + PAGE + b :][:SIZE]) for a, b in PLACEMENTS]
    pipo = ciphers.BlockCipher("pipo-128", bytes(16), "avx2")
    chacha = Cipher(algorithms.ChaCha20(bytes(32), bytes(16)), None).encryptor()
    works = [partial(pipo.ctr, bytes(8), *pair) for pair in buffers]
    works.append(partial(chacha.update_into, *buffers[0]))
    return [[SIZE / best / 1e9 for best in best_seconds(works, SECONDS)] for _ in range(times)]


def in_new_process(times: int) -> list[list[float]]:
    command = [sys.executable, __file__, str(times)]
    return json.loads(subprocess.check_output(command, env=os.environ | NO_AVX512))


def main() -> None:
    if "avx2" not in ciphers.backends():
        print("left out: this CPU has no AVX2")
        return
    rates = np.vstack([in_new_process(1) for _ in range(PROCESSES)])
    steady = np.array(in_new_process(PROCESSES))
    pipo, chacha = rates[:, :-1], rates[:, -1]
    rows = {
        "PIPO, GB/s": pipo[:, 0],
        "ChaCha20, GB/s": chacha,
        "PIPO over ChaCha20": pipo[:, 0] / chacha,
        "The same, as often in one process": steady[:, 0] / steady[:, -1],
    } | {
        f"PIPO at +{a} to +{b}, over aligned": pipo[:, at] / pipo[:, 0]
        for at, (a, b) in enumerate(PLACEMENTS)
        if at
    }
    print(f"| in {PROCESSES} processes | least | median | most |\n|---|--:|--:|--:|")
    for title, values in rows.items():
        cells = (f"{summary(values):.2f}" for summary in (min, statistics.median, max))
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(int(sys.argv[1]))))
    else:
        main()
