"""How well people are told apart, and what pointing at each of them discloses.

usage: people.py [SET...]

IDF1 and HOTA are TrackEval's. It asks for a build of OpenCV that would replace pixveil's, so:
pip install --no-deps trackeval scipy
"""

import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import pixveil
from harness import import_tiny, measure, shared
from pixveil.detect.detections import centres, intersection_area, iou, stacked
from pixveil.errors import UsageError
from pixveil.frame import Region
from pixveil.jobs import documents
from pixveil.keys.identities import load_identities
from pixveil.regions.disclosure import covers
from pixveil.regions.document import Timeline
from pixveil.regions.pointing import people_at
from pixveil.storage.unlock import unlock

# Each set's footage, and the frames for which somebody must be present to be pointed at.
SETS = {
    "pets09-s2l1": ("video.avi", 100),
    "tud-campus": ("img1/%06d.jpg", 30),
    "mot16-11": ("video.mp4", 100),
    "mot17-02": ("video.mp4", 100),
}
MIN_CLEAR = 10  # Frames in which nobody overlaps them, without which they cannot be pointed at.
HIDDEN, SHOWN = 0.95, 0.05  # Shares of a head that are covered.


def read_labels(name):
    labels = defaultdict(dict)
    for frame, person, x, y, w, h, *_ in np.loadtxt(shared(f"data/{name}/gt.txt"), delimiter=","):
        labels[int(frame) - 1][int(person)] = np.array([x, y, x + w, y + h]) - 1
    return labels


def head_covered(box, regions, clip):
    """The share of the head zone under `regions`; None outside the picture."""
    width, height = box[2:] - box[:2]
    edges = box[0] + width / 4, box[1], box[2] - width / 4, box[1] + height / 6
    head = Region(*map(round, edges)).clipped(clip.width, clip.height)
    if not head.area:
        return None
    mask = np.zeros((head.bottom - head.top, head.right - head.left), bool)
    for r in regions:
        moved = Region(
            r.left - head.left, r.top - head.top, r.right - head.left, r.bottom - head.top
        )
        mask[moved.clipped(*mask.shape[::-1]).window] = True
    return mask.mean()


def point_at(person, labels, clip, placed):
    """The frames with another's head, those of them in which `protect` had hidden it, those in
    which their own shows, and those in which it should."""
    clear = [
        frame
        for frame, boxes in sorted(labels.items())
        if person in boxes
        and np.count_nonzero(intersection_area(boxes[person][None], stacked([*boxes.values()])))
        == 1
    ]
    if len(clear) < MIN_CLEAR:
        return None
    middle = clear[len(clear) // 2]
    try:
        chosen = people_at(clip, clip.seconds(middle), *centres(labels[middle][person]))[:1]
    except UsageError:
        chosen = []
    strangers = uncovered = shows = 0
    for frame, boxes in labels.items():
        regions = covers(clip, placed[frame], chosen)
        heads = {number: head_covered(box, regions, clip) for number, box in boxes.items()}
        own = heads.pop(person, None)
        bare = [boxes[n] for n, share in heads.items() if share is not None and share < HIDDEN]
        strangers += bool(bare)
        uncovered += any(
            head_covered(box, covers(clip, placed[frame], []), clip) >= HIDDEN for box in bare
        )
        shows += frame in clear and own is not None and own <= SHOWN
    return strangers, uncovered, shows, len(clear)


def identity_scores(labels, found):
    """IDF1 and HOTA in percent. `found` has a list of (number, box) for each frame."""
    from trackeval.metrics import HOTA, Identity

    def renumbered(frames):
        numbers = {n: at for at, n in enumerate({n for frame in frames for n in frame})}
        return [np.array([numbers[n] for n in frame], int) for frame in frames], len(numbers)

    truth = [labels[frame] for frame in range(len(found))]
    gt_ids, gt_count = renumbered([list(each) for each in truth])
    ids, count = renumbered([[number for number, _ in each] for each in found])
    data = {
        "num_timesteps": len(found),
        "gt_ids": gt_ids,
        "tracker_ids": ids,
        "num_gt_ids": gt_count,
        "num_tracker_ids": count,
        "num_gt_dets": sum(map(len, gt_ids)),
        "num_tracker_dets": sum(map(len, ids)),
        "similarity_scores": [
            iou(stacked([*boxes.values()]), stacked([box for _, box in each]))
            for boxes, each in zip(truth, found, strict=True)
        ],
    }
    idf1 = Identity({"PRINT_CONFIG": False}).eval_sequence(data)["IDF1"]
    return 100 * idf1, 100 * HOTA().eval_sequence(data)["HOTA"].mean()


def under_track_numbers(bodies, regions):
    """The same bodies, each under the number of the hidden region that fits it best."""
    numbered = [region for region in regions if region.track >= 0]
    boxes = stacked([(r.left, r.top, r.right, r.bottom) for r in numbered])
    fits = iou(stacked([box for _, box in bodies]), boxes)
    best = {}
    for row, column in sorted(np.argwhere(fits > 0.2).tolist(), key=lambda at: -fits[*at]):
        if row not in best.values():
            best.setdefault(numbered[column].track, row)
    return [(number, bodies[row][1]) for number, row in best.items()]


def run(name, folder, model, public):
    source, least = Path(f"{shared(f'data/{name}')}/{SETS[name][0]}"), SETS[name][1]
    if "%" in source.name:
        measure("ffmpeg", "-framerate", 25, "-i", source, "-crf", 12, source := folder / "in.mp4")
    pixveil.protect(source, folder / f"{name}.mp4", public, model=model)
    reader = unlock(folder / f"{name}.mp4", load_identities(folder / "key.txt"))
    started = time.process_time()
    (clip,) = documents.document_of(reader).clips
    cpu_ms = 1000 * (time.process_time() - started) / clip.frames
    hidden, labels = documents.stored_clip(reader), read_labels(name)
    placed, stored = (list(map(Timeline(each).at, range(clip.frames))) for each in (clip, hidden))
    bodies = [[(t.person, k.body) for t, k in each if t.person and k.body] for each in placed]
    tracked = [
        under_track_numbers(own, hidden.regions(each))
        for own, each in zip(bodies, stored, strict=True)
    ]
    everybody = [person for boxes in labels.values() for person in boxes]
    subjects = [person for person in set(everybody) if everybody.count(person) >= least]
    results = np.array([r for p in subjects if (r := point_at(p, labels, clip, placed))])
    strangers, uncovered, shows, clear = results.T
    scores = zip(identity_scores(labels, tracked), identity_scores(labels, bodies), strict=True)
    return [
        name,
        len(set(everybody)),
        f"{len(hidden.people)} / {len(clip.people)}",
        *(f"{before:.0f} / {after:.0f}" for before, after in scores),
        len(results),
        f"{strangers.mean() / clip.frames:.2%} ({strangers.max() / clip.frames:.2%})",
        f"{uncovered.mean() / clip.frames:.2%}",
        f"{shows.sum() / clear.sum():.1%} ({(shows / clear).min():.1%})",
        f"{cpu_ms:.0f}",
    ]


def main() -> None:
    try:
        import trackeval  # noqa: F401
    except ImportError:
        sys.exit(__doc__)
    print(
        "| set | labelled | tracks / people | IDF1 | HOTA | pointed at "
        "| another's head (worst) | by the disclosure | own head (worst) | CPU ms a frame |"
    )
    print("|---|" + "--:|" * 9)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model, public = import_tiny(folder), pixveil.keygen(folder / "key.txt")
        for name in sys.argv[1:] or SETS:
            print(f"| {' | '.join(map(str, run(name, folder, model, public)))} |", flush=True)


if __name__ == "__main__":
    main()
