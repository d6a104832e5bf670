"""Opens 30 days of 8 cameras in `pixveil view`, and runs retention over them.

The 69,120 segments are hard links to a real recording of PETS, under the names of a month.
"""

import os
import runpy
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from datetime import timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from harness import pixveil, shared
from pixveil.batch import protected_files
from pixveil.live import retention
from pixveil.storage.sealed.segment_names import stem_for
from viewer import wait_for

CAMERAS, DAYS, SEGMENT, TURNS = 8, 30, 300, 5
DRAWN = f"""document.getElementById('screen').dataset.start
    && document.querySelectorAll('.track:has(.footage)').length === {CAMERAS}"""
DAY_BEFORE = """const done = arguments[0], screen = document.getElementById("screen");
    const began = performance.now(), file = screen.dataset.file;
    new MutationObserver((_, observer) => {
      if (screen.dataset.file === file) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
    }).observe(screen, { attributeFilter: ["data-file"] });
    document.getElementById("day-before").click();"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: object) -> None:
        return


def record_one(folder: Path, key: Path) -> Path:
    video = shared("data/pets09-s2l1/video.avi")
    coding = ["-t", "10", "-c:v", "libx264", "-preset", "veryfast", "-g", "20"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", video, *coding, folder / "a.ts"], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.ts"
        pixveil("record", url, "-o", folder / "one", "-r", key, "--cover-all", "--duration", 8)
        server.shutdown()
    return min((folder / "one").glob("*.mp4"))


def make_site(site: Path, segment: Path) -> list[Path]:
    first = int(time.time()) - DAYS * 86_400
    for camera in range(CAMERAS):
        (folder := site / f"camera-{camera + 1}").mkdir(parents=True)
        own = shutil.copy(segment, site.parent / f"{camera}.mp4")  # ext4 allows 65,000 links.
        for number in range(DAYS * 86_400 // SEGMENT):
            stem = stem_for((first + number * SEGMENT) * 10**6, bytes([camera] * 3), number)
            (folder / f"{stem}.mp4").hardlink_to(own)
    return sorted(site.iterdir())


def server_cpu(process: subprocess.Popen) -> float:
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def opening(driver, source: Path, key: Path, condition: str) -> list[tuple[float, float]]:
    """Seconds and the server's CPU seconds: to the first frame, and in a site to the day before."""
    command = [sys.executable, "-m", "pixveil", "view", source, "-i", key, "--no-browser"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            driver.get(process.stdout.readline().decode())
            wait_for(driver, condition)
            costs = [(time.perf_counter() - began, server_cpu(process))]
            if source.is_dir():
                seconds = driver.execute_async_script(DAY_BEFORE) / 1e3
                costs.append((seconds, server_cpu(process) - costs[0][1]))
            return costs
        finally:
            driver.get("about:blank")
            process.send_signal(signal.SIGINT)


def timed(work) -> tuple[float, float]:
    began, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - began, time.process_time() - cpu


def row(label: str, costs) -> None:
    seconds, cpu = zip(*costs, strict=True)
    cells = statistics.median(seconds), max(seconds), statistics.median(cpu)
    print(f"| {label} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True)


def main() -> None:
    programs = shutil.which("chromium"), shutil.which("chromedriver")
    if not all(programs) or not shutil.which("ffmpeg"):
        sys.exit("needs ffmpeg, chromium and chromedriver on the PATH")
    start = runpy.run_path(Path(__file__).parents[1] / "tests/viewer/chromium.py")["start"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ |= {"PIXVEIL_LOG": str(folder / "log.jsonl"), "XDG_STATE_HOME": name}
        pixveil("keygen", "-o", key := folder / "key.txt")
        segment = record_one(folder, key)
        cameras = make_site(site := folder / "site", segment)
        print("| | median, s | slowest, s | CPU, s |\n|---|--:|--:|--:|")
        shown = "document.getElementById('screen').dataset.start"
        with start(*programs) as driver:
            turns = [
                (*opening(driver, site, key, DRAWN), *opening(driver, segment, key, shown))
                for _ in range(TURNS)
            ]
        whole, day, alone = zip(*turns, strict=True)
        row("`view` of the site: from the command to the timeline and first frame", whole)
        row("`view` of one segment alone", alone)
        row("going to another day", day)
        row("looking into every file instead, once", [timed(lambda: protected_files(site))])
        policies = dict.fromkeys(cameras, retention.Policy(timedelta(days=DAYS + 1), 1))
        passes = [timed(lambda: retention.prune(policies)) for _ in range(TURNS)]
        row("a pass of retention with nothing due", passes)


if __name__ == "__main__":
    main()
