"""Whole commands on the PETS clip, start-up included, beside deface. Needs 5 GB of disk."""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import PETS_FRAMES, Cost, import_tiny, in_turn, measure, pixveil, shared

REPEATS = 10
TURNS = 3


def main() -> None:
    video = shared("data/pets09-s2l1/video.avi")
    if not (shutil.which("deface") and shutil.which("ffmpeg")):
        sys.exit("needs deface and ffmpeg on the PATH")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        key, long_video = folder / "key.txt", folder / "long.avi"
        pixveil("keygen", "-o", key)
        options = "-r", key, "--model", import_tiny(folder)
        measure("ffmpeg", "-stream_loop", REPEATS - 1, "-i", video, "-c", "copy", long_video)
        outputs = {"regions": "regions.mkv", "sealed": "sealed.mp4", "frames": "frames.mkv"}

        def protect(source: Path, mode: str) -> Cost:
            target = folder / outputs[mode]
            return pixveil("protect", source, "-o", target, "--mode", mode, "--force", *options)

        deface = partial(measure, "deface", video, "-o", folder / "deface.mp4")
        peer, *costs = in_turn(TURNS, deface, *(partial(protect, video, mode) for mode in outputs))

        def row(label: str, cost: Cost, output: Path, repeats: int = 1) -> None:
            frames, size = PETS_FRAMES * repeats, video.stat().st_size * repeats
            print(
                f"| {label} | {frames / cost.seconds:.1f} "
                f"| {peer.seconds * repeats / cost.seconds:.1f}x "
                f"| {1000 * cost.cpu_seconds / frames:.1f} | {cost.peak_megabytes:.0f} "
                f"| {output.stat().st_size / size:.2f}x |",
                flush=True,
            )

        print("| command | frames a second | against deface | CPU ms a frame | peak MB | size |")
        print("|---|--:|--:|--:|--:|--:|")
        row("deface", peer, folder / "deface.mp4")
        for mode, first in zip(outputs, costs, strict=True):
            protected, back = folder / outputs[mode], folder / "back.mkv"
            row(f"`protect`, {mode}", first, protected)
            cost = pixveil("reveal", protected, "-o", back, "-i", key, "--force")
            row(f"`reveal`, {mode}", cost, back)
            if mode != "frames":
                cost = protect(long_video, mode)
                row(f"`protect`, {mode}, {REPEATS} times as long", cost, protected, REPEATS)
            protected.unlink()


if __name__ == "__main__":
    main()
