"""What `--view auto` hides when an excerpt of PETS is turned, and what it costs."""

import tempfile
import time
from itertools import islice
from pathlib import Path

import av
import numpy as np

from harness import import_tiny, shared
from pixveil.detect import DetectSettings
from pixveil.jobs.summary import Summary
from pixveil.regions.mot import read_mot
from pixveil.review.evaluate import Evaluation, mask_of, score_masks
from pixveil.review.find import regions_in
from pixveil.system.threads import no_progress

FRAMES = 100
# Each row's quarter turns anticlockwise, and its --view.
RUNS = {
    "upright, with `--view upright`": (0, "upright"),
    "upright": (0, None),
    "turned left": (1, None),
    "upside down": (2, None),
    "turned right": (3, None),
    "turned right, with `--view upright`": (3, "upright"),
}


def write_turned(folder: Path, turns: int) -> Path:
    clip = folder / f"{turns}.mp4"
    with av.open(shared("data/pets09-s2l1/video.avi")) as source, av.open(clip, "w") as target:
        width, height = source.streams.video[0].width, source.streams.video[0].height
        stream = target.add_stream("libx264", 10, {"crf": "18", "preset": "ultrafast"})
        stream.width, stream.height = (height, width) if turns % 2 else (width, height)
        for frame in islice(source.decode(video=0), FRAMES):
            pixels = np.rot90(frame.to_ndarray(format="bgr24"), turns).copy()
            target.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        target.mux(stream.encode())
    return clip


def evaluate(clip: Path, turns: int, settings: DetectSettings) -> Evaluation:
    """What is hidden is turned back, since the measure takes the top of a box for the head."""
    labels = shared("data/pets09-s2l1/gt.txt")
    people = {index: rows for index, rows in read_mot(labels).items() if index < FRAMES}
    with regions_in(Summary(clip), settings, no_progress) as found:
        masks = ((frame, np.rot90(mask_of(frame, regions), -turns)) for frame, regions in found)
        return score_masks(masks, people, labels)


def main() -> None:
    print("| PETS | hidden | encrypted | CPU seconds |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        model = str(import_tiny(Path(name)))
        clips = [write_turned(Path(name), turns) for turns in range(4)]
        for title, (turns, view) in RUNS.items():
            started = time.process_time()
            result = evaluate(clips[turns], turns, DetectSettings(model, view=view))
            seconds, hidden = time.process_time() - started, result.hidden / result.labelled
            print(f"| {title} | {hidden:.1%} | {result.area:.1%} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
