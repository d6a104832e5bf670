"""Sealing 1080p and 4K beside ffmpeg, which only decodes and encodes with the same x264 settings.

Then a photo's cost. With deface on the PATH, also PETS's frame rate beside it.
"""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

from harness import Cost, import_tiny, in_turn, measure, pixveil, shared

X264 = "-c:v", "libx264", "-preset", "veryfast", "-crf", "24.3", "-bf", 0, "-g", 60
AS_A_CAMERA = "-c:v", "libx264", "-preset", "veryfast", "-bf", 0, "-g", 60, "-b:v"
REPEATS = 10
PHOTOS = 71


def ffmpeg(*arguments: object) -> Cost:
    return measure("ffmpeg", "-y", *arguments)


def clips(folder: Path) -> dict[str, Path]:
    crowd = shared("data/mot17-02/video.mp4")
    still, large = folder / "still.mp4", folder / "4k.mp4"
    # The facades and the tree above the crowd, with a sensor's noise.
    empty = "trim=end_frame=1,crop=640:360:500:0,scale=1920:1080,loop=599:1,noise=c0s=3:allf=t"
    ffmpeg("-i", crowd, "-vf", empty, "-r", 30, *AS_A_CAMERA, "4M", still)
    ffmpeg("-i", crowd, "-frames:v", 120, "-s", "3840x2160", *AS_A_CAMERA, "16M", large)
    return {
        "MOT17-02, a crowd": crowd,
        "MOT16-11, carried": shared("data/mot16-11/video.mp4"),
        "still and empty, 20 s": still,
        "MOT17-02 as 4K, 4 s": large,
    }


def main(turns: int, *, long: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pixveil("keygen", "-o", folder / "key.txt")
        options = "-r", folder / "key.txt", "--model", import_tiny(folder), "--force"

        def seal(source: Path, *more: object) -> Cost:
            return pixveil("protect", source, "-o", folder / "sealed.mp4", *options, *more)

        print("| clip | ffmpeg CPU s | pixveil | against ffmpeg | seconds | peak MB | `fast` |")
        print("|---|" + "--:|" * 6)
        sources = clips(folder)
        for title, source in sources.items():
            peer, ours, fast = in_turn(
                turns,
                partial(ffmpeg, "-i", source, *X264, folder / "plain.mp4"),
                partial(seal, source),
                partial(seal, source, "--preset", "fast"),
            )
            print(
                f"| {title} | {peer.cpu_seconds:.1f} | {ours.cpu_seconds:.1f} "
                f"| {ours.cpu_seconds / peer.cpu_seconds:.2f}x | {ours.seconds:.1f} "
                f"| {ours.peak_megabytes:.0f} | {fast.cpu_seconds / ours.cpu_seconds:.0%} |",
                flush=True,
            )
        if long:
            crowd, looped = shared("data/mot17-02/video.mp4"), folder / "long.mp4"
            ffmpeg("-stream_loop", REPEATS - 1, "-i", crowd, "-c", "copy", looped)
            print(f"MOT17-02, {REPEATS} times as long: {seal(looped)}", flush=True)

        photos = shared("data/coco-people")
        cost = pixveil("protect", photos, "-o", folder / "photos", "--mode", "regions", *options)
        print(f"a photo of COCO: {cost.cpu_seconds / PHOTOS:.2f} CPU seconds", flush=True)

        if shutil.which("deface"):
            pets = shared("data/pets09-s2l1/video.avi")
            peer, ours, fast = in_turn(
                turns,
                partial(measure, "deface", pets, "-o", folder / "deface.mp4"),
                partial(seal, pets),
                partial(seal, pets, "--preset", "fast"),
            )
            print(
                f"PETS: deface takes {peer.seconds:.1f} s. Sealing is "
                f"{peer.seconds / ours.seconds:.1f} times as fast, and "
                f"{peer.seconds / fast.seconds:.1f} times with `fast`"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=3, help="of which the median counts")
    parser.add_argument("--short", action="store_true", help="leave out the clip of 100 seconds")
    arguments = parser.parse_args()
    main(arguments.turns, long=not arguments.short)
