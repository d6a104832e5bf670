"""`pixveil view` on the PETS clip in Chromium, beside the browser's own video player."""

import os
import random
import runpy
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import pixveil, shared

SECONDS, RATE = 79.5, 10
SEEKS = 30
PLAYED = 40  # frames

# Each script ends after the browser has painted, and returns milliseconds or a count.
PAINTED = "const done = arguments[1], painted = (f) => requestAnimationFrame(() => setTimeout(f));"
SEEK = f"""{PAINTED}
    const screen = document.getElementById("screen"), scrub = document.getElementById("scrub");
    const began = performance.now(), wanted = String(arguments[0] * {1_000_000 // RATE});
    new MutationObserver((_, observer) => {{
      if (screen.dataset.start !== wanted || screen.dataset.failed !== "false") return;
      observer.disconnect();
      painted(() => done(performance.now() - began));
    }}).observe(screen, {{ attributeFilter: ["data-start"] }});
    scrub.value = (arguments[0] + 0.5) * {1000 // RATE};
    scrub.dispatchEvent(new Event("input"));"""
PLAY = f"""{PAINTED}
    const screen = document.getElementById("screen"), play = document.getElementById("play");
    const speed = document.getElementById("speed"), seen = new Set(), began = performance.now();
    speed.value = arguments[0];
    speed.dispatchEvent(new Event("change"));
    new MutationObserver((_, observer) => {{
      if (screen.dataset.number <= {PLAYED} * arguments[0]) return seen.add(screen.dataset.number);
      observer.disconnect();
      play.click();
      done([seen.size, performance.now() - began]);
    }}).observe(screen, {{ attributeFilter: ["data-start"] }});
    play.click();"""
PEER_SEEK = f"""{PAINTED}
    const video = document.querySelector("video"), began = performance.now();
    video.pause();
    video.onseeked = () => painted(() => done(performance.now() - began));
    video.currentTime = (arguments[0] + 0.5) / {RATE};"""


def wait_for(driver, condition: str) -> None:
    deadline = time.monotonic() + 120
    while not driver.execute_script(f"return {condition}"):
        if time.monotonic() > deadline:
            sys.exit(f"the page never reached {condition}")
        time.sleep(0.02)


def seeks(driver, script: str, seed: int, count: int = SEEKS) -> str:
    frames = random.Random(seed).sample(range(int(SECONDS * RATE)), count)
    times = [driver.execute_async_script(script, frame) for frame in frames]
    return f"{statistics.median(times):.0f} / {max(times):.0f}"


def played(driver, speed: int) -> str:
    driver.execute_async_script(SEEK, 0)
    shown, milliseconds = driver.execute_async_script(PLAY, speed)
    return f"{shown} of {PLAYED * speed} in {milliseconds / 1000:.1f} s"


def viewer_row(driver, label: str, path: Path, key: Path) -> None:
    command = [sys.executable, "-m", "pixveil", "view", path, "-i", key, "--no-browser"]
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        driver.get(process.stdout.readline().decode())
        wait_for(driver, "document.getElementById('screen').dataset.start")
        cells = [f"{time.perf_counter() - began:.1f}"]
        driver.find_element("id", "show-everyone").click()
        cells.append(seeks(driver, SEEK, 1, SEEKS // 2))
        wait_for(driver, "document.getElementById('verdict').dataset.state === 'verified'")
        cells += [seeks(driver, SEEK, 2), played(driver, 1), played(driver, 4)]
    finally:
        process.send_signal(signal.SIGINT)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    size, peak = path.stat().st_size / 1e6, usage.ru_maxrss / 1024
    print(f"| {label}, {size:.0f} MB | {' | '.join(cells)} | {peak:.0f} |", flush=True)


def main() -> None:
    video, labels = shared("data/pets09-s2l1/video.avi"), shared("data/pets09-s2l1/gt.txt")
    programs = shutil.which("chromium"), shutil.which("chromedriver")
    if not all(programs):
        sys.exit("needs chromium and chromedriver on the PATH")
    start = runpy.run_path(Path(__file__).parents[1] / "tests/viewer/chromium.py")["start"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["PIXVEIL_LOG"] = str(folder / "log.jsonl")
        key = folder / "key.txt"
        files = {"regions": folder / "regions.mkv", "sealed": folder / "sealed.mp4"}
        pixveil("keygen", "-o", key)
        for path in files.values():
            pixveil("protect", video, "-o", path, "-r", key, "--boxes", labels)
        print("Seeks are the median / the slowest, in ms, with everyone revealed.\n")
        print(
            "| file | command to first frame, s | seek just after opening | seek once verified "
            "| frames shown at 1x | at 4x | server's peak MB |"
        )
        print("|---|--:|--:|--:|--:|--:|--:|")
        with start(*programs) as driver:
            for mode, path in files.items():
                viewer_row(driver, mode, path, key)
            driver.get(files["sealed"].as_uri())
            wait_for(driver, "document.querySelector('video')?.readyState >= 2")
            print(f"| Chromium's own player, covered | | | {seeks(driver, PEER_SEEK, 2)} | | | |")


if __name__ == "__main__":
    main()
