"""What `--view auto` hides when an excerpt of PETS is turned, and what it costs."""

import tempfile
import time
from itertools import islice
from pathlib import Path

import av
import numpy as np

from harness import import_tiny, shared
from pixveil.detect import DetectSettings
from pixveil.review.evaluate import evaluate_settings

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


def write_turned(folder: Path, turns: int) -> tuple[Path, Path]:
    """The clip and its labels."""
    clip, labels = folder / f"{turns}.mp4", folder / f"{turns}.txt"
    with av.open(shared("data/pets09-s2l1/video.avi")) as source, av.open(clip, "w") as target:
        width, height = source.streams.video[0].width, source.streams.video[0].height
        stream = target.add_stream("libx264", 10, {"crf": "18", "preset": "ultrafast"})
        stream.width, stream.height = (height, width) if turns % 2 else (width, height)
        for frame in islice(source.decode(video=0), FRAMES):
            pixels = np.rot90(frame.to_ndarray(format="bgr24"), turns).copy()
            target.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        target.mux(stream.encode())
    rows = np.loadtxt(shared("data/pets09-s2l1/gt.txt"), delimiter=",", usecols=range(6))
    rows = rows[rows[:, 0] <= FRAMES]
    for _ in range(turns):
        left, top, across, down = rows[:, 2:].T
        rows[:, 2:] = np.column_stack([top, width + 2 - left - across, down, across])
        width, height = height, width
    np.savetxt(labels, rows, "%g", ",")
    return clip, labels


def main() -> None:
    print("| PETS | hidden | encrypted | CPU seconds |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        model = str(import_tiny(Path(name)))
        clips = [write_turned(Path(name), turns) for turns in range(4)]
        for title, (turns, view) in RUNS.items():
            (clip, labels), started = clips[turns], time.process_time()
            result = evaluate_settings(clip, DetectSettings(model, view=view), labels)
            seconds, hidden = time.process_time() - started, result.hidden / result.labelled
            print(f"| {title} | {hidden:.1%} | {result.area:.1%} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
