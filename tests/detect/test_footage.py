"""Real models on labelled footage, judged by the measuring tool's own rule."""

import runpy
from fractions import Fraction
from itertools import islice

import cv2
import numpy as np
import pytest

import pixveil
from footage import read_frames
from pixveil.detect import DetectSettings, open_finder
from pixveil.detect.models.download import NotServed
from pixveil.frame import NO_TRACK, Frame
from support import ROOT, shared, unavailable

PETS, TUD = "data/pets09-s2l1", "data/tud-campus"


def pets_frames():
    capture = cv2.VideoCapture(str(shared(f"{PETS}/video.avi")))
    for index in range(795):
        yield Frame(capture.read()[1], index, index, 1, Fraction(1, 10))


def tud_frames():
    for index, path in enumerate(sorted(shared(f"{TUD}/img1").iterdir())):
        yield Frame(cv2.imread(str(path)), index, index, 1, Fraction(1, 25))


def measure(finder, frames, folder):
    """The share of labelled people hidden, and the mean share of the frame covered."""
    tool = runpy.run_path(str(shared("tools/hidden.py")))
    labels = np.loadtxt(shared(f"{folder}/gt.txt"), delimiter=",")
    hidden, areas = [], []
    for frame, regions in finder.find(frames):
        covered = np.zeros((frame.height, frame.width), bool)
        for region in regions:
            covered[region.window] = True
        areas.append(np.count_nonzero(covered) / covered.size)
        for x, y, w, h in labels[labels[:, 0] == frame.index + 1, 2:6]:
            body = tool["crop"](covered, x, y, w, h)
            head = tool["crop"](covered, x + w / 4, y, w / 2, h / 6)
            if body.size:
                head_hidden = not head.size or head.mean() >= tool["HEAD_SHARE"]
                hidden.append(body.mean() >= tool["BODY_SHARE"] and head_hidden)
    return np.mean(hidden), np.mean(areas)


def test_the_labels_as_boxes_hide_everyone():
    finder = open_finder(DetectSettings(boxes=shared(f"{PETS}/gt.txt")), video=True)
    hidden, area = measure(finder, pets_frames(), PETS)
    assert hidden == 1
    assert area < 0.05


def test_tiny_hides_the_people_in_pets(tiny_path):
    hidden, area = measure(
        open_finder(DetectSettings(str(tiny_path)), video=True), pets_frames(), PETS
    )
    assert hidden >= 0.995
    assert area <= 0.12


def test_tiny_hides_the_people_in_tud_campus(tiny_path):
    hidden, area = measure(
        open_finder(DetectSettings(str(tiny_path)), video=True), tud_frames(), TUD
    )
    assert hidden >= 0.98
    assert area <= 0.52


def test_tiny_hides_the_heads_seen_from_a_car_against_the_light(tiny_path, key, tmp_path):
    """One cyclist waits in shadow for 25 seconds, and is seldom detected. 0.1.0 hid 82%."""
    folder, target = shared("data/kitti-15"), tmp_path / "out.mkv"
    pixveil.protect(folder / "video.mp4", target, key.public, model=tiny_path)
    crop = runpy.run_path(str(shared("tools/hidden.py")))["crop"]
    labels, heads = np.loadtxt(folder / "gt.txt", delimiter=","), []
    pairs = zip(read_frames(folder / "video.mp4"), read_frames(target), strict=True)
    for number, (plain, protected) in enumerate(pairs, 1):
        for x, y, w, h in labels[labels[:, 0] == number, 2:6]:
            before, after = (crop(each, x + w / 4, y, w / 2, h / 6) for each in (plain, protected))
            heads.append(not before.size or (before != after).any(axis=2).mean() >= 0.95)
    assert np.mean(heads) >= 0.95


@pytest.mark.parametrize("video", [True, False])
def test_tiny_finds_somebody_60_pixels_tall_in_4k(tiny_path, video):
    street = next(islice(pets_frames(), 249, None)).pixels
    labels = np.loadtxt(shared(f"{PETS}/gt.txt"), delimiter=",")
    x, y, w, h = max(labels[labels[:, 0] == 250, 2:6], key=lambda box: box[3])
    scale = 60 / h
    small = cv2.resize(street, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    picture = np.full((2160, 3840, 3), 110, np.uint8)
    picture[1500 : 1500 + small.shape[0], 2900 : 2900 + small.shape[1]] = small
    ((_, regions),) = open_finder(DetectSettings(str(tiny_path)), video=video).find(
        [Frame(picture)]
    )
    left, top = 2900 + x * scale, 1500 + y * scale
    assert any(
        r.left <= left and r.top <= top and r.right >= left + w * scale and r.bottom >= top + 60
        for r in regions
    )
    assert sum(region.area for region in regions) < 0.02 * 3840 * 2160


def test_a_portrait_is_one_person(tiny_path, astronaut):
    ((_, regions),) = open_finder(DetectSettings(str(tiny_path)), video=False).find([astronaut])
    assert [region.track for region in regions if region.track != NO_TRACK] == [1]


@pytest.mark.parametrize("video", [True, False])
@pytest.mark.parametrize("crop", [np.s_[:, :], np.s_[20:260, 110:340], np.s_[30:230, 50:406]])
def test_tiny_hides_a_face_that_fills_the_frame(tiny_path, crop, video):
    picture = cv2.imread(str(ROOT / "samples/astronaut.jpg"))
    face = np.zeros(picture.shape[:2], bool)
    face[65:175, 175:275] = True
    frame = Frame(np.ascontiguousarray(picture[crop]))
    ((_, regions),) = open_finder(DetectSettings(str(tiny_path)), video=video).find([frame])
    for region in regions:
        face[crop][region.window] = False
    assert not face.any()


def test_detr_hides_everyone_in_stills(tmp_path, monkeypatch):
    # In each of these, the sign obscures somebody: nearly whole, the head, the legs.
    stills = [frame for frame in pets_frames() if frame.index in (351, 480, 549)]
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path))
    try:
        finder = open_finder(DetectSettings("detr-resnet-50"), video=False)
    except NotServed as error:
        unavailable(str(error))
    hidden, area = measure(finder, stills, PETS)
    assert hidden == 1
    assert area <= 0.25
