"""What `--sign` adds to `protect` on a part of PETS, and what each kind of `verify` costs.

The boxes are given, so no detector runs and the share of signing is as large as it can be.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pixveil
from harness import measure, shared
from pixveil.format.signature import RecordSigner

FRAMES = 150
TURNS = 3
OUTPUTS = {"regions": "regions.mkv", "sealed": "sealed.mp4", "frames": "frames.mkv"}


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def time_signing(spent: list[float]) -> None:
    """Two whole runs differ by more than signing costs, so it is also timed where it happens."""

    def timed(method: Callable[..., object]) -> Callable[..., object]:
        def run(*arguments: object) -> object:
            started = time.thread_time()
            result = method(*arguments)
            spent.append(time.thread_time() - started)
            return result

        return run

    for name in ("sign", "skip"):
        setattr(RecordSigner, name, timed(getattr(RecordSigner, name)))


def main() -> None:
    whole, boxes = shared("data/pets09-s2l1/video.avi"), shared("data/pets09-s2l1/gt.txt")
    spent: list[float] = []
    time_signing(spent)
    print(
        "| mode | `protect` | with `--sign` | share of signing | `verify -i` | `verify --signer` |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        key, signer = folder / "key.txt", folder / "id"
        pixveil.keygen(key)
        measure(
            "ffmpeg", "-i", whole, "-frames:v", FRAMES, "-c", "copy", video := folder / "in.avi"
        )
        measure("ssh-keygen", "-t", "ed25519", "-N", "", "-f", signer)
        for mode, output in OUTPUTS.items():
            target = folder / output
            protect = partial(
                pixveil.protect, video, target, key, mode=mode, boxes=boxes, force=True
            )
            spent.clear()
            runs = [
                [cpu_seconds(partial(protect, sign=sign)) for sign in (None, signer)]
                for _ in range(TURNS)
            ]
            unsigned, signed = map(statistics.median, zip(*runs, strict=True))
            keyed = cpu_seconds(partial(pixveil.verify, target, key))
            keyless = cpu_seconds(partial(pixveil.verify, target, signer=folder / "id.pub"))
            a, b, c, d = (f"{1000 * s / FRAMES:.2f}" for s in (unsigned, signed, keyed, keyless))
            print(
                f"| {mode} | {a} | {b} | {sum(spent) / TURNS / unsigned:.2%} | {c} | {d} |",
                flush=True,
            )
            target.unlink()


if __name__ == "__main__":
    main()
