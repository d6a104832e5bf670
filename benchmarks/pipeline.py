"""Whole commands on the PETS clip, start-up included, beside deface. Needs 3 GB of disk."""

import shutil
import sys
import tempfile
from pathlib import Path

from harness import PETS_FRAMES, Cost, import_tiny, measure, pixveil, shared

REPEATS = 10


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
        peer = measure("deface", video, "-o", folder / "deface.mp4")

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
        for mode, suffix in (("regions", ".mkv"), ("sealed", ".mp4"), ("frames", ".mkv")):
            protected, back = folder / f"protected{suffix}", folder / "back.mkv"
            arguments = "-o", protected, "--mode", mode, "--force", *options
            row(f"`protect`, {mode}", pixveil("protect", video, *arguments), protected)
            cost = pixveil("reveal", protected, "-o", back, "-i", key, "--force")
            row(f"`reveal`, {mode}", cost, back)
            if mode != "frames":
                cost = pixveil("protect", long_video, *arguments)
                row(f"`protect`, {mode}, {REPEATS} times as long", cost, protected, REPEATS)
            protected.unlink()


if __name__ == "__main__":
    main()
