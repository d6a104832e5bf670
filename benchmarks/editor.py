"""The editor in Chromium on an hour with 500 people, beside half a minute with five.

It reports processor time, of the page's main thread and of the server, for each thing a user does.
"""

import os
import random
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil
from selenium.webdriver import Keys

from pixveil.regions import document_file
from pixveil.regions.document import Clip, Document, Keyframe, Person, Track
from pixveil.regions.document_finder import source_hash

ROOT = Path(__file__).parents[1]
RATE, PIECE_SECONDS, STAY_SECONDS = 25, 3, 24
REPEATS = 8


def ffmpeg(*arguments) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


def write_video(path: Path, seconds: int) -> None:
    """The sample clip at 25 frames a second, with a tone, over and over."""
    piece, tone = path.with_name("piece.mp4"), path.with_name("tone.m4a")
    ffmpeg("-i", ROOT / "samples/street.mp4", "-vf", f"fps={RATE}", "-crf", 32, "-g", 25, piece)
    ffmpeg("-f", "lavfi", "-i", "sine=r=16000:d=30", tone)
    looped = (
        "-stream_loop",
        seconds // PIECE_SECONDS - 1,
        "-i",
        piece,
        "-stream_loop",
        -1,
        "-i",
        tone,
    )
    ffmpeg(*looped, "-c", "copy", "-t", seconds, path)


def invented_clip(path: Path, seconds: int, people: int) -> Clip:
    """A keyframe in every frame, as a detector leaves, and a patch of motion twice a second."""
    chance, frames, stay = random.Random(1), seconds * RATE, STAY_SECONDS * RATE
    clip = Clip(path.name, 768, 576, [n * 1_000_000 // RATE for n in range(frames + 1)])
    for person in range(1, people + 1):
        first, top = (person - 1) * (frames - stay) // (people - 1), chance.randrange(100, 400)
        lefts = ((n, 20 + n + chance.randrange(3)) for n in range(stay))
        keyframes = [
            Keyframe(first + n, (x - 9, top - 9, x + 44, top + 99), (x, top, x + 35, top + 90))
            for n, x in lefts
        ]
        clip.people.append(Person(person))
        clip.tracks.append(Track(person, keyframes, person))
    for first in range(0, frames - 5, RATE // 2):
        keyframes = [Keyframe(first + n, (40, 40, 70, 80)) for n in (0, 4)]
        clip.tracks.append(Track(len(clip.tracks) + 1, keyframes, None, "motion"))
    return replace(clip, sha256=source_hash(path))


def column(page, video: Path, regions: Path) -> dict[str, str]:
    command = [sys.executable, "-m", "pixveil", "review", video, "--regions", regions]
    process = subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE)
    server, cells = psutil.Process(process.pid), {}

    def used() -> tuple[float, float]:
        metrics = page.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        busy = next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
        return busy, sum(server.cpu_times()[:2])

    def wait(condition: str) -> None:
        """In the page, since asking again and again from here would count as its work."""
        page.driver.execute_async_script(
            f"const $ = (s) => document.querySelector(s), done = arguments[0], check = () => "
            f"({condition}) ? requestAnimationFrame(() => setTimeout(done)) : "
            "setTimeout(check, 50); check();"
        )

    def measure(name: str, action, count: int = 1) -> None:
        before = used()
        for number in range(REPEATS):
            action(number)
        spent = (1000 * (b - a) / REPEATS / count for a, b in zip(before, used(), strict=True))
        cells[name] = " + ".join(f"{each:.0f}" for each in spent)

    def seek(number: int) -> None:
        before = page.on_screen()["start"]
        page.click("#rail", (0.05 + 0.37 * number) % 1)
        wait(f"$('#screen').dataset.start != {before}")

    def key(*keys: str):
        return lambda number: (page.press(keys[number % len(keys)]), wait("true"))

    def split_and_undo(number: int) -> None:
        people = page.read("#count")
        page.press("z", holding=Keys.CONTROL) if number % 2 else page.press("s")
        wait(f"$('#count').textContent != {people}")

    def play(_number: int) -> None:
        until = int(page.on_screen()["number"]) + 10
        page.press(*[Keys.RIGHT] * 10)
        wait(f"$('#screen').dataset.number >= {until}")

    try:
        url = process.stdout.readline().decode()
        page.driver.set_script_timeout(600)
        page.driver.get(url)
        wait("$('#screen').dataset.index")
        cells["from the command to the gallery, s"] = f"{sum(server.cpu_times()[:2]):.1f}"
        wait("$('body.audible') && $('#wave').width")
        page.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        wait("document.querySelectorAll('.card .filled').length >= 5")
        while server.cpu_percent(1):  # The rest of the gallery.
            pass
        measure("seek", seek)
        measure("zoom the timeline", key(".", ","))
        measure("choose the next person", key("n"))
        measure("next frame", play, 10)
        measure("split or undo, until it is saved", split_and_undo)
        cells["server's memory, MB"] = f"{server.memory_info().rss / 1e6:.0f}"
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()
    return cells


def main() -> None:
    programs = shutil.which("chromium"), shutil.which("chromedriver")
    if not all(programs):
        sys.exit("needs chromium and chromedriver on the PATH")
    start = runpy.run_path(ROOT / "tests/viewer/chromium.py")["start"]
    page_class = runpy.run_path(ROOT / "tests/viewer/page.py")["Page"]
    columns = []
    with tempfile.TemporaryDirectory() as name, start(*programs) as driver:
        os.chdir(name)
        for seconds, people in ((30, 5), (3600, 500)):
            video, regions = Path(f"{seconds}.mp4"), Path(f"{seconds}.json")
            write_video(video, seconds)
            document_file.save(Document([invented_clip(video, seconds, people)]), regions)
            columns.append(column(page_class(driver), video, regions))
    print("| page + server, ms | 30 s, 5 people | 1 h, 500 people |\n|---|--:|--:|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(each[row] for each in columns)} |")


if __name__ == "__main__":
    main()
