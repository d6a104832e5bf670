"""How many people `pixveil audit` finds when they are left uncovered, and its false alarms.

Each labelled person in turn is left out of the boxes, and everybody else is covered with noise.
They count as found if a sighting overlaps their label. To save time, the search is spared the
frames without them, and stops once it has found them.

A false alarm is somebody whom the command reports in PETS, as protected by default with
yolov3-tiny, where no label is.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from detection import Bench, same
from harness import PETS_FRAMES, import_tiny, pixveil, shared
from pixveil.detect.detections import iou, stacked
from pixveil.detect.models.load import load_model
from pixveil.detect.models.runtime import Runtime
from pixveil.frame import Frame
from pixveil.regions.mot import Boxes, MotRow, read_mot
from pixveil.review.audit.sampling import looks, sweep_interval
from pixveil.review.audit.search import Searcher

# Each set's frames, and their rate.
SETS = {
    "pets09-s2l1": ("video.avi", 10),
    "tud-campus": ("img1/%06d.jpg", 25),
    "kitti-15": ("video.mp4", 10),
    "mot16-11": ("video.mp4", 30),
    "mot17-02": ("video.mp4", 30),
}
MIN_IOU = 0.25  # Labels include what other people hide, and a sighting does not.


def corners(row: MotRow) -> np.ndarray:
    return np.array([row.left, row.top, row.left + row.width, row.top + row.height])


def overlaps(boxes: np.ndarray, rows: list[MotRow]) -> bool:
    return bool((iou(boxes, stacked([corners(row) for row in rows])) > MIN_IOU).any())


def is_found(searcher: Searcher, name: str, labels: Boxes, person: int) -> bool:
    file, rate = SETS[name]
    capture = cv2.VideoCapture(f"{shared(f'data/{name}')}/{file}")
    interval = sweep_interval(searcher, capture.get(cv2.CAP_PROP_FRAME_COUNT) / rate)
    theirs = {index: row for index, rows in labels.items() for row in rows if row.track == person}
    noise = np.random.default_rng(person)

    def frames() -> Iterator[Frame]:
        index = 0
        while capture.grab():
            # From a sweep before the person comes, the schedule is as it is for the whole clip.
            if index >= min(theirs) - 2 * interval * rate:
                pixels = capture.retrieve()[1]
                for row in labels.get(index, []):
                    if row.track != person:
                        patch = pixels[row.region().clipped(*pixels.shape[1::-1]).window]
                        patch[:] = noise.integers(256, size=patch.shape, dtype=np.uint8)
                yield Frame(pixels, index, index, 1, Fraction(1, rate))
            index += 1

    for look in looks(frames(), interval, searcher.effort.spots):
        index = look.picture.frame.index
        if index in theirs:
            found = look.search(searcher)
            pairs = zip(found.boxes_xyxy, found.scores, strict=True)
            clear = [box for box, score in pairs if searcher.is_clear(box, score)]
            if overlaps(stacked(clear), [theirs[index]]):
                return True
        if index > max(theirs):
            break
    return False


def people_found(model: str, sample: int | None) -> None:
    searcher = Searcher(load_model(model, Runtime(int8=True), video=False).detector)
    labels = {name: read_mot(shared(f"data/{name}/gt.txt")) for name in SETS}
    everybody = sorted(
        {(name, row.track) for name in SETS for rows in labels[name].values() for row in rows}
    )
    chosen = sorted(random.Random(0).sample(everybody, len(everybody))[:sample])
    found = 0
    for name, person in chosen:
        outcome = is_found(searcher, name, labels[name], person)
        print(f"{name}, person {person}: {'found' if outcome else 'MISSED'}", flush=True)
        found += outcome
    print(f"found {found} of {len(chosen)}, out of {len(everybody)} in all the sets")


def false_alarms(folder: Path, model: str, *, short: bool) -> None:
    bench, first = Bench(folder), 500 if short else 0
    source = bench.copy("PETS", same)[0] if short else shared("data/pets09-s2l1/video.avi")
    pixveil("protect", source, "-o", folder / "out.mkv", *bench.options)
    before = sum(os.times()[2:4])
    command = sys.executable, "-m", "pixveil", "audit", folder / "out.mkv", "--json"
    done = subprocess.run([*command, "--model", model], stdout=subprocess.PIPE, check=False)
    cpu_seconds = sum(os.times()[2:4]) - before
    labels, alarms = read_mot(shared("data/pets09-s2l1/gt.txt")), 0
    for person in json.loads(done.stdout)["files"][0]["people"]:
        print(person)
        alarms += not any(
            overlaps(stacked([list(each["box"].values())]), labels[first + each["frame"] - 1])
            for each in person["sightings"]
        )
    seconds = (PETS_FRAMES - first) / SETS["pets09-s2l1"][1]
    print(
        f"{seconds} s of PETS: exit {done.returncode}, {60 * alarms / seconds:.1f} false alarms a "
        f"minute, {cpu_seconds:.0f} CPU seconds"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="audit with yolov3-tiny, not DETR")
    parser.add_argument("--people", type=int, metavar="N", help="a random sample; 0 for nobody")
    parser.add_argument(
        "--pets",
        choices=("whole", "end", "none"),
        default="whole",
        help="where to count false alarms; end is the last 295 frames",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as audit_folder, tempfile.TemporaryDirectory() as scratch:
        model = str(import_tiny(Path(audit_folder))) if arguments.tiny else "detr-resnet-50"
        if arguments.people != 0:
            people_found(model, arguments.people)
        if arguments.pets != "none":
            false_alarms(Path(scratch), model, short=arguments.pets == "end")
