"""How well track numbers follow the labelled people.

One wrong match changes all that follows, so each clip is also run mirrored and backwards.
"""

import runpy
import tempfile
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np

from harness import CLIPS, import_tiny, shared
from pixveil import detect
from pixveil.detect.detections import centres, intersection_area, sizes
from pixveil.frame import NO_TRACK, Frame

INSIDE = 0.7  # Of a labelled box, for a region to hold that person.


def follow(finder, pictures, labels, rate, mirrored, backwards):
    """For each track and each of its regions, the people inside, the most central first."""
    order = range(len(pictures))[:: -1 if backwards else 1]
    frames = (
        Frame(pictures[at][:, :: -1 if mirrored else 1].copy(), n, n, 1, Fraction(1, rate))
        for n, at in enumerate(order)
    )
    held = defaultdict(list)
    for at, (frame, regions) in zip(order, finder.find(frames), strict=True):
        rows = labels[labels[:, 0] == at + 1]
        people = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]) - 1
        if mirrored:
            people[:, [0, 2]] = frame.width - people[:, [2, 0]]
        for region in (region for region in regions if region.track != NO_TRACK):
            box = np.array([[region.left, region.top, region.right, region.bottom]], float)
            inside = intersection_area(box, people)[0] > INSIDE * sizes(people).prod(axis=1)
            nearest = np.linalg.norm(centres(people) - centres(box), axis=1).argsort()
            held[region.track].append(rows[nearest[inside[nearest]], 1].tolist())
    return held


def score(held, labels):
    """The tracks, the share of regions with only somebody else, and the share under one number."""
    others = peopled = 0
    longest = Counter()
    for regions in held.values():
        if regions := [people for people in regions if people]:
            ((owner, _),) = Counter(people[0] for people in regions).most_common(1)
            own = sum(owner in people for people in regions)
            others, peopled = others + len(regions) - own, peopled + len(regions)
            longest[owner] = max(longest[owner], own)
    return len(held), 100 * others / peopled, 100 * longest.total() / len(labels)


def main() -> None:
    read = runpy.run_path(str(shared("tools/hidden.py")))["frames"]
    with tempfile.TemporaryDirectory() as name:
        finder = detect.open_finder(detect.DetectSettings(str(import_tiny(Path(name)))), video=True)
    print("| Clip | people | track numbers | somebody else, % | under one number, % |")
    print("|---|" + "--:|" * 4)
    for title, (folder, source, rate) in CLIPS.items():
        pictures = list(read(f"{shared(f'data/{folder}')}/{source}"))
        labels = np.loadtxt(shared(f"data/{folder}/gt.txt"), delimiter=",")
        runs = [
            score(follow(finder, pictures, labels, rate, *way), labels)
            for way in product((False, True), repeat=2)
        ]
        cells = [f"{min(column):.0f} to {max(column):.0f}" for column in zip(*runs, strict=True)]
        print(f"| {title} | {len(set(labels[:, 1]))} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
