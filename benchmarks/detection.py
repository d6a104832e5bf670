"""People hidden, area and speed for each preset, from the output's pixels, beside deface.

With --variations, the default preset on harder copies of the same footage, and on single frames.
"""

import runpy
import shutil
import sys
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from harness import CLIPS, PETS_FRAMES, Cost, import_tiny, measure, pixveil, shared

Change = Callable[[np.ndarray, float, np.random.Generator], tuple[np.ndarray, float, np.ndarray]]
"""From a frame and its time: the changed frame, and the scale and shift of its labels."""


def same(frame, seconds, random):
    return frame, 1, np.zeros(2)


def halved(frame, seconds, random):
    return cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 0.5, np.zeros(2)


def doubled(frame, seconds, random):
    return cv2.resize(frame, None, fx=2, fy=2), 2, np.zeros(2)


def dark(frame, seconds, random):
    noisy = frame / 5 + 2 * random.standard_normal(frame.shape, np.float32)
    return noisy.clip(0, 255).astype(np.uint8), 1, np.zeros(2)


def shaken(frame, seconds, random):
    return warped(frame, 1, random.normal(0, 5, 2))


def panned(frame, seconds, random):
    shift = np.array([60 * np.sin(1.7 * seconds), 20 * np.cos(2.3 * seconds)])
    return warped(frame, 1.2 + 0.1 * np.cos(seconds), shift)


def warped(frame, scale, shift):
    size = frame.shape[1::-1]
    shift = shift + np.multiply(size, (1 - scale) / 2)
    matrix = np.column_stack([scale * np.eye(2), shift])
    return cv2.warpAffine(frame, matrix, size, borderMode=cv2.BORDER_REPLICATE), scale, shift


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tool = runpy.run_path(str(shared("tools/hidden.py")))
        pixveil("keygen", "-o", folder / "key.txt")
        self.options = "-r", folder / "key.txt", "--model", import_tiny(folder), "--force"

    def copy(self, clip: str, change: Change, step: int = 1, *, stills: bool = False):
        """A changed copy of TUD-Campus, or of PETS (as video, from frame 501), and its labels."""
        folder, name, rate = CLIPS[clip]
        start = 500 if clip == "PETS" and not stills else 0
        rows = np.loadtxt(shared(f"data/{folder}/gt.txt"), delimiter=",")
        frames = enumerate(self.tool["frames"](f"{shared(f'data/{folder}')}/{name}"))
        target = Path(tempfile.mkdtemp(dir=self.folder)) / ("%03d.png" if stills else "copy.avi")
        random, writer, labels = np.random.default_rng(7), None, []
        for number, (at, frame) in enumerate(islice(frames, start + step // 2, None, step), 1):
            frame, scale, shift = change(frame, at / rate, random)
            size = frame.shape[1::-1]
            if stills:
                cv2.imwrite(str(target) % number, frame)
            else:
                codec = cv2.VideoWriter_fourcc(*"HFYU")
                writer = writer or cv2.VideoWriter(str(target), codec, rate / step, size)
                writer.write(frame)
            for _, person, *box in rows[rows[:, 0] == at + 1, :6]:
                corner, extent = np.multiply(box[:2], scale) + shift, np.multiply(box[2:], scale)
                # Whoever the change has moved mostly out of the frame is no longer labelled.
                if not shift.any() or np.all(np.abs((corner + extent / 2) / size - 0.5) < 0.5):
                    labels.append([number, person, *corner, *extent])
        if writer:
            writer.release()
        return target, np.array(labels)

    def protect(self, source: Path, labels: np.ndarray, *options: str) -> tuple[str, Cost]:
        """The hidden and encrypted cells of a row, and what the command cost."""
        if source.suffix == ".png":
            inputs, output = sorted(source.parent.glob("*.png")), source.parent / "out"
            protected = output / source.name
        else:
            inputs, output = [source], self.folder / "out.mkv"
            protected = output
        cost = pixveil("protect", *inputs, "-o", output, *self.options, *options)
        hidden, total, area = self.tool["measure"](str(source), str(protected), labels)
        return f"{hidden / total:.2%} | {area:.1%}", cost


def presets(bench: Bench) -> None:
    video = shared("data/pets09-s2l1/video.avi")
    labels = np.loadtxt(shared("data/pets09-s2l1/gt.txt"), delimiter=",")
    tud, peer = bench.copy("TUD-Campus", same), None
    if shutil.which("deface"):
        peer = measure("deface", video, "-o", bench.folder / "deface.mp4")

    def speed(cost: Cost) -> str:
        against = f"{peer.seconds / cost.seconds:.1f}x" if peer else "not run"
        milliseconds = 1000 * cost.cpu_seconds / PETS_FRAMES
        return f"{PETS_FRAMES / cost.seconds:.1f} | {against} | {milliseconds:.0f}"

    print("| Preset | PETS hidden | encrypted | TUD-Campus hidden | encrypted ", end="")
    print("| PETS frames a second | against deface | CPU ms a frame |\n|---|" + "--:|" * 7)
    for preset in ("fast", "balanced", "thorough"):
        on_pets, cost = bench.protect(video, labels, "--preset", preset)
        on_tud, _ = bench.protect(*tud, "--preset", preset)
        print(f"| `{preset}` | {on_pets} | {on_tud} | {speed(cost)} |", flush=True)
    if peer:
        print(f"| deface | | | | | {speed(peer)} |")


def variations(bench: Bench) -> None:
    print("| Variation | PETS hidden | encrypted | TUD-Campus hidden | encrypted |")
    print("|---|" + "--:|" * 4)
    for title, change, steps, stills in [
        ("Half the size", halved, (1, 1), False),
        ("Twice the size", doubled, (1, 1), False),
        ("A fifth of the light, with noise", dark, (1, 1), False),
        ("Shaking by 5 pixels", shaken, (1, 1), False),
        ("Panning and zooming", panned, (1, 1), False),
        ("2 frames a second", same, (5, 12), False),
        ("Single frames as photos", same, (25, 8), True),
    ]:
        cells = []
        for clip, step in zip(CLIPS, steps, strict=True):
            source, labels = bench.copy(clip, change, step, stills=stills)
            cells.append(bench.protect(source, labels)[0])
            shutil.rmtree(source.parent)
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["--variations"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        (variations if sys.argv[1:] else presets)(Bench(Path(name)))
