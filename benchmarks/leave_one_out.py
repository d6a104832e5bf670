"""What to expect of a camera that the settings were not chosen on.

Every pair of a margin and a hold is tried on the five video sets. For each set in turn, the pair
that is cheapest on the other four while it meets their targets is then judged on the one left out.
"""

import itertools
import math
import tempfile
from dataclasses import replace
from pathlib import Path

from blake3 import blake3

from harness import import_tiny, measure, shared
from pixveil.detect import DetectSettings
from pixveil.detect.models.adapters.darknet import DarknetDetector
from pixveil.detect.presets import PRESETS
from pixveil.review.evaluate import Evaluation, evaluate_settings

# The share of heads that each set must have hidden.
TARGETS = {
    "pets09-s2l1": 0.999,
    "tud-campus": 0.999,
    "mot17-02": 0.999,
    "mot16-11": 0.98,
    "kitti-15": 0.97,
}
WHOLE_BODY_TARGETS = {"pets09-s2l1": 0.995}
MARGINS = 0.6, 0.8, 1.0, 1.2  # Times the default, as are the holds.
HOLDS = 0.5, 1.0

Pair = tuple[float, float]


def remember_detections() -> None:
    """Most scans are the same for every pair."""
    detect, found = DarknetDetector.detect, {}

    def remembered(self, image, class_ids, threshold):
        key = blake3(image.tobytes()).digest(), image.shape, tuple(class_ids), threshold
        if key not in found:
            found[key] = detect(self, image, class_ids, threshold)
        return found[key]

    DarknetDetector.detect = remembered


def meets_targets(name: str, result: Evaluation) -> bool:
    heads, bodies = result.heads / result.labelled, result.hidden / result.labelled
    return heads >= TARGETS[name] and bodies >= WHOLE_BODY_TARGETS.get(name, 0)


def cells(result: Evaluation) -> str:
    return f"{result.heads / result.labelled:.2%} | {result.cost:.2f}"


def try_pairs(folder: Path) -> dict[Pair, dict[str, Evaluation]]:
    settings, default = (
        DetectSettings(str(import_tiny(folder)), view="upright"),
        PRESETS["balanced"],
    )
    videos = {name: next(shared(f"data/{name}").glob("video.*"), None) for name in TARGETS}
    videos["tud-campus"] = tud = folder / "tud.mp4"
    measure("ffmpeg", "-r", 25, "-i", shared("data/tud-campus") / "img1/%06d.jpg", "-crf", 16, tud)
    results = {}
    for margin, hold in itertools.product(MARGINS, HOLDS):
        PRESETS["balanced"] = replace(default, margin=margin, hold=hold)
        results[margin, hold] = row = {
            name: evaluate_settings(video, settings, shared(f"data/{name}/gt.txt"))
            for name, video in videos.items()
        }
        print(f"margin {margin}, hold {hold}: {' | '.join(map(cells, row.values()))}", flush=True)
    return results


def main() -> None:
    remember_detections()
    with tempfile.TemporaryDirectory() as name:
        results = try_pairs(Path(name))
    print("\n| left out | margin | hold | heads hidden | cost |\n|---|" + "--:|" * 4)
    for left_out in TARGETS:
        ranks = {}
        for pair, row in results.items():
            others = {name: result for name, result in row.items() if name != left_out}
            missed = sum(not meets_targets(*each) for each in others.items())
            ranks[pair] = missed, math.prod(result.cost for result in others.values())
        margin, hold = min(ranks, key=ranks.__getitem__)
        print(f"| {left_out} | {margin} | {hold} | {cells(results[margin, hold][left_out])} |")


if __name__ == "__main__":
    main()
