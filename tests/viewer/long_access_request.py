"""The whole job in Chromium, on the first 300 frames of PETS, judged by that set's labels.

It takes a minute, so `make test-request` runs it, and `make test` does not.
"""

import cv2
import numpy as np
from selenium.webdriver import Keys

import pixveil
from footage import ffmpeg
from support import shared

SUBJECT, FRAMES = 15, 300
BY_THE_SIGN = 115  # A frame in which they stand between a signpost and a tripod.
SIGN, TRIPOD = (428 / 768, 225 / 576), (445 / 768, 152 / 576)

# The person and track of each box that holds a point, given as shares of the picture.
AT_POINT = """
    const { x, y, width, height } = document.getElementById("screen").getBoundingClientRect();
    const under = document.elementsFromPoint(x + arguments[0] * width, y + arguments[1] * height);
    const boxes = [...new Set(under)].filter((node) => node.matches(".box:not(.motion)"));
    return boxes.map(({ dataset }) => [dataset.person, dataset.track]);
"""


def test_person_15_is_disclosed_in_few_actions_and_nobody_else(
    page, serve, tiny_path, key, tmp_path
):
    source, protected = tmp_path / "pets.avi", tmp_path / "pets.mp4"
    ffmpeg("-i", shared("data/pets09-s2l1/video.avi"), "-frames:v", FRAMES, "-c", "copy", source)
    pixveil.protect(source, protected, key.public, model=tiny_path)
    rows = np.loadtxt(shared("data/pets09-s2l1/gt.txt"), delimiter=",")[:, :6] - [1, 0, 1, 1, 0, 0]
    labels = [{int(row[1]): row[2:] for row in rows[rows[:, 0] == n]} for n in range(FRAMES)]

    page.open(serve(protected, reason="request 7").url, patience=600)
    left, top, width, height = labels[0][SUBJECT]
    page.click("#screen", (left + width / 2) / 768, (top + height / 2) / 576)
    page.until(lambda: page.on_screen()["show"])
    subject = page.on_screen()["show"]

    # The small model may take those two things for people, whose covers then hide the subject.
    page.press(Keys.ESCAPE)
    page.click("#rail", (BY_THE_SIGN + 0.5) / FRAMES)
    page.shows(index=BY_THE_SIGN, show="")
    for thing in (SIGN, TRIPOD):
        for person, track in page.driver.execute_script(AT_POINT, *thing):
            if person == subject:
                continue
            if person:
                page.actions += 1
                page.find(f".card[data-person='{person}']").click()
            else:
                page.click("#screen", *thing)
            page.press(Keys.DELETE)
            page.until(lambda track=track: not page.count(f".box[data-track='{track}']"))
    page.actions += 1
    page.find(f".card[data-person='{subject}']").click()
    page.shows(show=subject)
    page.press("e")
    page.until(lambda: page.count("#export[open]"))
    page.press(Keys.DOWN)  # To the exact format.
    page.click("#export-start")
    assert page.exported(patience=600)[0].startswith("Saved")
    assert page.actions <= 12

    (export,) = (tmp_path / "exports").glob("*.mkv")
    copy, alone, shown = cv2.VideoCapture(str(export)), 0, 0
    for number, boxes in enumerate(labels):
        found, pixels = copy.read()
        if not found:
            assert SUBJECT not in boxes, f"the copy ends at frame {number}"
            continue
        bare = (pixels != 127).any(axis=2)
        others = {person: box for person, box in boxes.items() if person != SUBJECT}
        for person, box in others.items():
            assert head(bare, box).mean() <= 0.05, f"{person} shows in frame {number}"
        if SUBJECT in boxes and not any(overlap(boxes[SUBJECT], box) for box in others.values()):
            alone += 1
            shown += head(bare, boxes[SUBJECT]).mean() > 0.5
    print(f"{page.actions} actions; the subject shows in {shown} of {alone} frames")
    assert shown >= 0.9 * alone > 0


def head(mask, box):
    """The top sixth and middle half of a box."""
    left, top, width, height = box
    edges = top, top + height / 6, left + width / 4, left + 3 * width / 4
    top, bottom, left, right = (max(round(edge), 0) for edge in edges)
    return mask[top:bottom, left:right] if mask[top:bottom, left:right].size else np.zeros(1)


def overlap(one, other):
    return (abs(2 * (one[:2] - other[:2]) + one[2:] - other[2:]) < one[2:] + other[2:]).all()
