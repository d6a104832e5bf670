"""Sealing 1080p with each part on a GPU, beside the CPU alone. A part that cannot run says why."""

import tempfile
import time
from pathlib import Path

import av
import cv2

import pixveil
from harness import import_tiny
from pixveil import ciphers
from pixveil.detect.models.runtime import Runtime
from pixveil.errors import BackendUnavailable

FRAMES = 300
SAMPLE = Path(__file__).parents[1] / "samples/street.mp4"
PARTS = {
    "detector": {"device": "cuda"},
    "NVDEC": {"decoder": "nvdec"},
    "NVENC": {"encoder": "nvenc"},
    "ciphers": {"backend": "cuda"},
}


def write_clip(path: Path) -> Path:
    """The sample, enlarged, and played forwards and backwards, so that no footage is needed."""
    capture, frames = cv2.VideoCapture(str(SAMPLE)), []
    while (read := capture.read())[0]:
        frames.append(read[1])
    frames += frames[::-1]
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "veryfast"})
        stream.width, stream.height = 1920, 1080
        for index in range(FRAMES):
            pixels = cv2.resize(frames[index % len(frames)], (1920, 1080))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())
    return path


def main() -> None:
    if "cuda" not in ciphers.backends() and not Runtime().wants_cuda():
        print("left out: there is no GPU")
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clip, recipient = write_clip(folder / "clip.mp4"), pixveil.keygen(folder / "key.txt")
        model = import_tiny(folder)

        def row(title: str, part: dict[str, str]) -> bool:
            options = {"device": "cpu", "force": True, "model": model, **part}
            started, used = time.perf_counter(), time.process_time()
            try:
                pixveil.protect(clip, folder / "sealed.mp4", recipient, **options)
            except BackendUnavailable as error:
                print(f"| {title} | {error} | |", flush=True)
                return False
            rate = FRAMES / (time.perf_counter() - started)
            milliseconds = 1000 * (time.process_time() - used) / FRAMES
            print(f"| {title} | {rate:.0f} | {milliseconds:.0f} |", flush=True)
            return True

        print("| on the GPU | frames a second | CPU ms a frame |\n|---|--:|--:|")
        row("nothing", {})
        working = [part for title, part in PARTS.items() if row(title, part)]
        row("all that ran", {key: value for part in working for key, value in part.items()})


if __name__ == "__main__":
    main()
