"""Folders of photos, beside a bare loop that only decodes, detects and encodes them.

The quick face model is the hard case, since little time hides the cost of each file. With the
person model the run of 1,000 takes minutes, and is made only with --full.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import cv2
import psutil

from harness import import_tiny, pixveil, shared
from pixveil import detect
from pixveil.frame import Frame
from pixveil.regions.finder import Finder

PHOTOS, FEW = 1000, 100
PEER_STEP = 4  # The bare loop takes every fourth photo, half before the batch and half after.


def write_photos(folder: Path) -> None:
    capture, frames = cv2.VideoCapture(str(shared("data/pets09-s2l1/video.avi"))), []
    while (read := capture.read())[0]:
        frames.append(cv2.imencode(".jpg", read[1]))
    for count in (FEW, PHOTOS):
        (folder / str(count)).mkdir()
        for number in range(count):
            (folder / f"{count}/{number:04}.jpg").write_bytes(frames[number % len(frames)][1])


def bare_loop(finder: Finder, photos: list[Path]) -> float:
    """Seconds a photo. Start-up, encryption and writing are left out."""
    started = time.perf_counter()
    for path in photos:
        for frame, _ in finder.find([Frame(cv2.imread(str(path)))]):
            cv2.imencode(".png", frame.pixels)
    return (time.perf_counter() - started) / len(photos)


def batch(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the command and its workers together."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        line = [sys.executable, "-m", "pixveil", "protect", *map(str, arguments)]
        process = psutil.Popen(line, stderr=log)
        while True:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                if process.wait(0.25):
                    log.seek(0)
                    sys.exit(log.read().decode(errors="replace"))
                return time.perf_counter() - started, peak / 2**20


def compare(folder: Path, model: Path, kind: str, counts: list[int]) -> None:
    finder = detect.open_finder(detect.DetectSettings(str(model), (kind,)), video=False)
    sample = sorted((folder / str(max(counts))).iterdir())[::PEER_STEP]

    def run(count: int) -> tuple[float, float]:
        options = "-r", folder / "key.txt", "--model", model, "--classes", kind
        return batch(folder / str(count), "-o", folder / f"{kind}-{count}", *options)

    before = bare_loop(finder, sample[::2])
    rows = [(f"{count:,} photos", count, *run(count)) for count in counts]
    own = (before + bare_loop(finder, sample[1::2])) / 2
    rows.append(("the same again, all done", counts[-1], *run(counts[-1])))
    print(f"| {kind} | bare loop | | {1000 * own:.1f} | 1.00x | |")
    for label, count, seconds, peak in rows:
        each = seconds / count
        figures = f"{seconds:.1f} | {1000 * each:.1f} | {each / own:.2f}x | {peak:.0f}"
        print(f"| {kind} | {label} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_photos(folder)
        pixveil("keygen", "-o", folder / "key.txt")
        print("| model | run | seconds | ms a photo | against the bare loop | peak MB |")
        print("|---|---|--:|--:|--:|--:|")
        compare(folder, shared("models/face_detection_yunet_2023mar.onnx"), "face", [FEW, PHOTOS])
        compare(folder, import_tiny(folder), "person", [FEW, PHOTOS] if full else [FEW])


if __name__ == "__main__":
    main()
