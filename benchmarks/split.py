"""What searching one video in pieces costs: people hidden, area, track numbers and time."""

import runpy
import tempfile
from pathlib import Path

import numpy as np

from harness import PETS_FRAMES, import_tiny, pixveil, shared
from pixveil import inspect


def main() -> None:
    measure_hidden = runpy.run_path(str(shared("tools/hidden.py")))["measure"]
    video = shared("data/pets09-s2l1/video.avi")
    labels = np.loadtxt(shared("data/pets09-s2l1/gt.txt"), delimiter=",")
    print("| `--jobs` | labelled boxes that show | encrypted | track numbers | CPU ms a frame |")
    print("|--:|" + "--:|" * 4)
    with tempfile.TemporaryDirectory() as name:
        key, output = Path(name, "key.txt"), Path(name, "out.mkv")
        pixveil("keygen", "-o", key)
        options = "-o", output, "-r", key, "--model", import_tiny(Path(name)), "--force"
        for jobs in (1, 2):
            cost = pixveil("protect", video, *options, "--jobs", jobs)
            hidden, total, area = measure_hidden(str(video), str(output), labels)
            tracks = len(inspect(output, key)["tracks"])
            milliseconds = 1000 * cost.cpu_seconds / PETS_FRAMES
            cells = f"{total - hidden} of {total} | {area:.1%} | {tracks} | {milliseconds:.0f}"
            print(f"| {jobs} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
