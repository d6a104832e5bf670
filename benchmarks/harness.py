"""What the benchmarks share: their footage, their model, and timing a whole command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# Every run must search, or only the first would be measured.
os.environ["PIXVEIL_NO_FINDINGS_CACHE"] = "1"

SHARED = Path(os.environ.get("PIXVEIL_SHARED", Path(__file__).resolve().parents[2] / "shared"))
PETS_FRAMES = 795
# Each labelled clip's folder under data/, its frames there, and their rate.
CLIPS = {
    "PETS": ("pets09-s2l1", "video.avi", 10),
    "TUD-Campus": ("tud-campus", "img1/%06d.jpg", 25),
}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def shared(relative: str) -> Path:
    if not (path := SHARED / relative).exists():
        sys.exit(f"needs {path}; set PIXVEIL_SHARED to the folder of test data")
    return path


def measure(*command: object) -> Cost:
    """Runs a command from start-up to exit, and stops the benchmark if it fails."""
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode(errors="replace"))
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def pixveil(*arguments: object) -> Cost:
    return measure(sys.executable, "-m", "pixveil", *arguments)


def in_turn(turns: int, *commands: Callable[[], Cost]) -> list[Cost]:
    """The median run of each. A shared machine's speed drifts, and this way all of them see it."""
    runs = [[command() for command in commands] for _ in range(turns)]
    return [sorted(costs)[turns // 2] for costs in zip(*runs, strict=True)]


def import_tiny(folder: Path) -> Path:
    model = folder / "yolov3-tiny.onnx"
    darknet = shared("models/yolov3-tiny.cfg"), shared("models/yolov3-tiny.weights")
    pixveil("models", "import", *darknet, "-o", model)
    return model
