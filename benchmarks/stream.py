"""Stream mode beside sealed, on PETS coded as a camera would: size, CPU time and fidelity."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import av
import numpy as np

import pixveil
from harness import import_tiny, measure, shared
from harness import pixveil as command

FRAMES = int(sys.argv[1]) if len(sys.argv) > 1 else 200
TURNS = 3
VARIANTS = {
    "sealed": {"mode": "sealed"},
    "stream": {"mode": "stream"},
    "stream, `--cipher aes-256`": {"mode": "stream", "cipher": "aes-256"},
    "stream, `--keep regions`": {"mode": "stream", "keep": "regions"},
    "stream, `--codec h265`": {"mode": "stream", "codec": "h265"},
}


def cpu_ms(work) -> float:
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started) / FRAMES


def psnr_in_regions(protected: Path, source: Path, key: Path) -> float:
    error = count = 0
    with pixveil.Reader(protected, key) as reader, av.open(str(source)) as container:
        for frame, own in zip(reader, container.decode(video=0), strict=True):
            original = own.reformat(format="bgr24", interpolation="BICUBIC").to_ndarray()
            inside = np.zeros(original.shape[:2], bool)
            for region in frame.regions:
                inside[region.window] = True
            error += np.square(frame.pixels[inside].astype(float) - original[inside]).sum()
            count += 3 * inside.sum()
    return 10 * np.log10(255**2 * count / error) if error else np.inf


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, boxes, key = folder / "camera.mp4", folder / "boxes.txt", folder / "key.txt"
        coding = "-c:v", "libx264", "-g", 20, "-sc_threshold", 0, "-frames:v", FRAMES
        measure("ffmpeg", "-i", shared("data/pets09-s2l1/video.avi"), *coding, source)
        command("detect", source, "-o", boxes, "--model", import_tiny(folder))
        public = pixveil.keygen(key)
        outputs = {label: folder / f"{number}.mp4" for number, label in enumerate(VARIANTS)}

        def protect(label: str) -> None:
            options = VARIANTS[label] | {"boxes": boxes, "force": True}
            pixveil.protect(source, outputs[label], public, **options)

        turns = [[cpu_ms(lambda v=v: protect(v)) for v in VARIANTS] for _ in range(TURNS)]
        print("| mode | size | `protect` | `verify -i` | PSNR in the regions |")
        print("|---|--:|--:|--:|--:|")
        for (label, output), costs in zip(outputs.items(), zip(*turns, strict=True), strict=True):
            psnr = psnr_in_regions(output, source, key)
            print(
                f"| {label} | {output.stat().st_size / source.stat().st_size:.2f}x "
                f"| {median(costs):.1f} | {cpu_ms(lambda o=output: pixveil.verify(o, key)):.2f} "
                f"| {'exact' if psnr == np.inf else f'{psnr:.1f} dB'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
