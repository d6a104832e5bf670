"""Prints how many labelled people each model hides, at what area and CPU time.

usage: detection.py TINY_ONNX [SHARED_FOLDER]
"""

import runpy
import sys
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from pixveil.detect import Finder, Settings, open_finder
from pixveil.frame import Frame


def footage(source: Path, rate: int, step: int) -> Iterator[Frame]:
    capture = cv2.VideoCapture(str(source))
    index = 0
    while (read := capture.read())[0]:
        if index % step == 0:
            yield Frame(read[1], index, index, 1, Fraction(1, rate))
        index += 1


def row(finder: Finder, frames: list[Frame], labels_path: Path, tool_path: Path) -> str:
    started = time.process_time()
    found = list(finder.find(frames))
    milliseconds = (time.process_time() - started) / len(frames) * 1000

    tool = runpy.run_path(str(tool_path))
    labels = np.loadtxt(labels_path, delimiter=",")
    hidden, areas = [], []
    for frame, regions in found:
        covered = np.zeros((frame.height, frame.width), bool)
        for region in regions:
            covered[region.window] = True
        areas.append(covered.mean())
        for x, y, w, h in labels[labels[:, 0] == frame.index + 1, 2:6]:
            body = tool["crop"](covered, x, y, w, h)
            head = tool["crop"](covered, x + w / 4, y, w / 2, h / 6)
            if body.size:
                head_hidden = not head.size or head.mean() >= tool["HEAD_SHARE"]
                hidden.append(body.mean() >= tool["BODY_SHARE"] and head_hidden)
    share = f"{np.mean(hidden):.1%} ({sum(hidden)} of {len(hidden)})"
    return f"{share} | {np.mean(areas):.1%} | {milliseconds:.0f} ms"


def main(tiny: str, shared: str = str(Path(__file__).resolve().parents[2] / "shared")) -> None:
    data, tool = Path(shared, "data"), Path(shared, "tools/hidden.py")
    clips = [
        ("PETS", data / "pets09-s2l1", "video.avi", 10, 20),
        ("TUD-Campus", data / "tud-campus", "img1/%06d.jpg", 25, 10),
    ]
    print("| Model | Input | Hidden | Frame covered | CPU time a frame |\n|---|---|---|---|---|")
    for model, video in [(tiny, True), (tiny, False), ("detr-resnet-50", False)]:
        finder = open_finder(Settings(model), video=video)
        for name, folder, source, rate, step in clips:
            frames = list(footage(folder / source, rate, 1 if video else step))
            title = f"{name}, {len(frames)} {'frames' if video else 'stills'}"
            figures = row(finder, frames, folder / "gt.txt", tool)
            print(f"| {finder.model} | {title} | {figures} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
