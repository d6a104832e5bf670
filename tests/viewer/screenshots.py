"""Takes a screenshot of each state of the page, on the sample clip.

    python tests/viewer/screenshots.py FOLDER MODEL.onnx

Those that the docs show go to docs/images/, and all go to FOLDER.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import cv2
from selenium.webdriver import Keys

import pixveil
from cameras import finished, http_camera
from footage import ffmpeg
from pixveil.live import deletions, holds
from pixveil.live.segment_list import ListedSegment
from pixveil.regions import document_file
from pixveil.regions.document import ProposedJoin
from pixveil.review import edit
from pixveil.storage.sealed.segment_names import stem_for
from support import ROOT, command, program, run_cli
from viewer import chromium
from viewer.page import Page

IN_DOCS = "covered", "viewer", "join", "split", "draw", "sound", "export", "audit", "locked", "site"
DOC_NAMES = {"viewer": "viewer", "site": "viewer-site"}
SPEECH = "aevalsrc=0.6*sin(2*PI*220*t)*pow(sin(9*t)*sin(2.3*t+0.4)\\,2):s=16000"


@contextmanager
def running(page, *arguments):
    with subprocess.Popen(command(*arguments, "--no-browser"), stdout=subprocess.PIPE) as process:
        try:
            page.driver.get(process.stdout.readline().decode())
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def disclose(page, snap, _model):
    with running(page, "view", "street.mkv", "-i", "key.txt", "--reason", "request 7") as process:
        page.until(lambda: "%" in page.read("#people-hint"))
        snap("searching")
        page.until(lambda: page.count(".card") and page.count("body.audible"), 120)
        snap("covered")
        page.press("g", "n", "n", "r", "Applicant", Keys.ENTER)
        page.until(lambda: page.count(".card .filled") >= 5)
        snap("viewer")
        page.click("#rail", 0.45)
        page.press("s")
        page.settle()
        page.until(lambda: "Split" in page.read("#toast"))
        snap("split")
        page.press("z", holding=Keys.CONTROL)
        page.settle()
        page.drag("#sound", (0.42, 0.5), (0.58, 0.5))
        page.press("v")
        page.settle()
        page.drag("#sound", (0.1, 0.5), (0.25, 0.5))
        snap("sound")
        page.press("u", "z", ".")
        snap("zoom")
        page.press("z", ",", "e")
        snap("export-form")
        page.click("#export-start")
        page.exported(120)
        snap("export")
        page.press(Keys.ESCAPE, "?")
        snap("help")
        page.press(Keys.ESCAPE, "l")
        page.until(lambda: page.read("#shut h2"))
        snap("locked")
        process.send_signal(signal.SIGINT)
        page.until(lambda: "stopped" in page.read("#shut h2"))
        snap("stopped")


def correct(page, snap, model):
    """The document is spoilt first: one person is missed, and another is in two pieces."""
    subprocess.run(command("detect", "street.mp4", "-o", "street.regions.json", "--model", model))
    document = document_file.load(path := Path("street.regions.json"))
    clip = document.clips[0]
    by_size = sorted(clip.at(15), key=lambda placed: placed[1].box[1] - placed[1].box[3])
    missed, broken = [track.person for track, _ in by_size if track.person is not None][:2]
    clip = edit.split(edit.delete_people(clip, [missed]), broken, 15)
    clip.joins, clip.corrections = [ProposedJoin(broken, clip.people[-1].id, 0.8)], []
    document.clips = [clip]
    document_file.save(document, path, force=True)
    with running(page, "review", "street.mp4", "--audit-model", model):
        page.until(lambda: page.count(".card .filled") >= 4)
        snap("review")
        page.press("q")
        page.until(lambda: page.count(".moment .filled") == 2)
        snap("join")
        page.press("y", "p", "f")
        page.until(lambda: page.count(".moment.showing"), 120)
        page.click(".moment.showing .go")
        snap("audit")
        page.press("y")
        page.until(lambda: page.count("#following:not([hidden])"))
        snap("following", pause=0)
        page.settle()
        page.press("a", "z")
        snap("draw")
        page.press("z", "n", Keys.HOME, "s")
        page.until(lambda: page.count("#toast.failed"))
        snap("refused")
        page.press("e")
        snap("finish")


def browse(page, snap, model):
    Path("folder").mkdir()
    pixveil.protect(ROOT / "samples/street.jpg", "folder/a.jpg", "key.txt", model=model)
    data = bytearray(Path("street.mkv").read_bytes())
    data[data.index(b"pxvR", len(data) // 2) + 100] ^= 1
    Path("folder/damaged.mkv").write_bytes(data)
    with running(page, "view", "folder", "-i", "key.txt"):
        page.until(lambda: page.count(".card"), 120)
        page.press("n")
        snap("folder")
        page.press("]")
        page.until(lambda: page.count("#gaps span") and page.count(".card"), 120)
        page.click("#gaps span")
        snap("damaged")
        page.driver.set_window_size(700, 1200)
        page.press(Keys.HOME)
        snap("narrow")


def site(page, snap, model):
    """A day of four cameras, made of links to one recording of the sample."""
    ffmpeg("-i", "street.mp4", "-an", "-c:v", "copy", "street.ts")
    with http_camera(lambda: [Path("street.ts").read_bytes()]) as url:
        run_cli("record", url, "-o", "one", "-r", "key.txt", "--model", model, "--duration", 4)
    (recorded,), midnight = finished(Path("one")), datetime(2026, 3, 2).astimezone()
    gone = deletions.describe(recorded, ListedSegment.named(recorded.name))
    lost = {"car-park": range(215, 219), "door": (), "stock-room": range(150, 171), "till": ()}
    for camera, missing in lost.items():
        (folder := Path("recordings", camera)).mkdir(parents=True)
        for number in {*range(289)} - {*missing}:
            name = f"{stem_for((midnight.timestamp() + 300 * number) * 1e6, b'abc', number)}.mp4"
            if number < 70 and not (camera == "door" and 24 <= number < 43):
                deletions.append(folder, replace(gone, name=name), None)
            else:
                (folder / name).hardlink_to(recorded)
    for start, end in ((2, 3.5), (17, 18.2)):
        holds.add(
            [Path("recordings/door")],
            *(midnight + timedelta(hours=h) for h in (start, end)),
            "case 41",
        )
    with running(page, "view", "recordings", "-i", "key.txt", "--model", model):
        page.shows(start=0)
        page.press(Keys.PAGE_UP)
        page.until(lambda: page.count(".track .hold"))
        page.click('.track[data-camera="2"]', 0.55)
        snap("gap")
        page.click('.track[data-camera="1"]', 0.59)
        page.until(lambda: page.count(".card"), 120)
        page.press(Keys.HOME)
        page.drag('.track[data-camera="1"]', (0.57, 0.4), (0.62, 0.4))
        snap("site")
        page.click("#span-open")
        snap("span")


def main(folder, model):
    def snap(name, pause=1.5):
        time.sleep(pause)
        page.driver.save_screenshot(folder / f"{name}.png")
        if name in IN_DOCS:
            picture = cv2.imread(str(folder / f"{name}.png"))
            small = cv2.resize(picture, None, None, 0.75, 0.75, cv2.INTER_AREA)
            target = ROOT / "docs/images" / f"{DOC_NAMES.get(name, f'editor-{name}')}.jpg"
            cv2.imwrite(
                str(target), small, [cv2.IMWRITE_JPEG_QUALITY, 60, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
            )

    folder.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="request-7.") as work,
        chromium.start(program("chromium"), program("chromedriver")) as driver,
    ):
        os.chdir(work)
        os.environ["XDG_STATE_HOME"] = work
        page = Page(driver)
        sources = "-i", ROOT / "samples/street.mp4", "-f", "lavfi", "-i", SPEECH
        ffmpeg(*sources, "-c:v", "copy", "-t", 3, "street.mp4")
        pixveil.keygen("key.txt")
        pixveil.protect("street.mp4", "street.mkv", "key.txt", model=shutil.copy(model, work))
        for states in (disclose, correct, site, browse):
            states(page, snap, model)
        print(*driver.get_log("browser"), sep="\n")


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
