"""Several models at once, and the classes `head`, `face` and `plate`."""

import logging
from fractions import Fraction

import cv2
import numpy as np
import pytest

from pixveil.detect import DetectSettings, choice, open_finder
from pixveil.detect.fusion import fused
from pixveil.detect.heads import FrameShape, heads_among
from pixveil.detect.models import download
from pixveil.detect.scanner import Detection
from pixveil.errors import ModelError, UsageError
from pixveil.frame import MOTION, NO_TRACK, Frame, Region
from support import ROOT, run_cli, shared

PLATE_XYXY = (200, 150, 320, 180)  # In models/plate.jpg.


@pytest.fixture(autouse=True)
def _no_hub(monkeypatch):
    def refuse(entry, folder):
        raise download.NoHub(f"the hub cannot be reached for {entry.name}")

    monkeypatch.setattr(download, "download", refuse)


@pytest.fixture
def plates_path():
    return shared("models/y5fu_640x_sim.onnx")


def find(pictures, model, classes):
    settings = DetectSettings.parse(model=model, classes=classes)
    frames = [Frame(each, at, at, 1, Fraction(1, 25)) for at, each in enumerate(pictures)]
    return [regions for _, regions in open_finder(settings, video=len(frames) > 1).find(frames)]


def share_hidden(regions, box_xyxy):
    left, top, right, bottom = map(round, box_xyxy)
    hidden = np.zeros((bottom, right), bool)
    for region in regions:
        hidden[region.top : region.bottom, region.left : region.right] = True
    return hidden[top:, left:].mean()


def numbered(regions):
    return [region for region in regions if region.track != NO_TRACK]


def street():
    """The first frame of PETS, and each labelled person's left, top, width and height."""
    picture = cv2.VideoCapture(str(shared("data/pets09-s2l1/video.avi"))).read()[1]
    rows = np.loadtxt(shared("data/pets09-s2l1/gt.txt"), delimiter=",")
    return picture, rows[rows[:, 0] == 1, 2:6]


def test_each_model_finds_the_classes_that_it_has(tiny_path, plates_path, tmp_path):
    car, person = (cv2.imread(str(ROOT / f"models/{name}.jpg")) for name in ("plate", "selftest"))
    cv2.imwrite(str(tmp_path / "both.png"), np.hstack([car, person[: len(car)]]))
    models = "--model", plates_path, "--model", tiny_path
    done = run_cli("detect", tmp_path / "both.png", *models, "--classes", "person,plate")
    assert done.returncode == 0
    rows = np.loadtxt(tmp_path / "both.boxes.txt", delimiter=",")[:, 2:6].astype(int)
    regions = [Region(x, y, x + w, y + h) for x, y, w, h in rows]
    assert share_hidden(regions, PLATE_XYXY) == share_hidden(regions, (650, 60, 750, 280)) == 1


@pytest.mark.parametrize("frames", [1, 9])
def test_somebody_whom_two_models_see_has_one_track(tiny_path, frames):
    picture, people = street()
    found = find([picture] * frames, [tiny_path, shared("models/yolox_nano.onnx")], "person")
    for x, y, w, h in people:
        body = x, y, x + w, y + h
        tracks = {r.track for each in found for r in each if share_hidden([r], body) > 0.5}
        assert len(tracks) == 1
        assert NO_TRACK not in tracks


def test_fusion_keeps_what_either_model_boxes_and_tells_apart():
    def seen(*box_xyxy, label="person"):
        return Detection(np.array(box_xyxy, float), 0.9, label, 0.15, 2)

    first = [seen(0, 0, 60, 100)]
    second = [seen(0, 0, 35, 105), seen(30, 0, 60, 100), seen(0, 0, 60, 100, label="bicycle")]
    boxes = [each.box_xyxy.tolist() for each in fused([first, second])]
    assert boxes == [[0, 0, 60, 105], [30, 0, 60, 100], [0, 0, 60, 100]]


def test_a_class_that_no_given_model_has_goes_to_the_default(
    tiny_path, plates_path, monkeypatch, caplog
):
    load = choice.load_model
    monkeypatch.setattr(
        choice, "load_model", lambda name, *a, **k: load(name or str(tiny_path), *a, **k)
    )
    settings = DetectSettings.parse(model=plates_path, classes="plate,person")
    with caplog.at_level(logging.INFO, "pixveil"):
        chosen = choice.choose_models(settings, video=False)
    assert [names for _, names in chosen.models] == [["plate"], ["person"]]
    assert "no given model finds person" in caplog.text


def test_an_idle_model_and_an_unknown_class_are_errors(tiny_path, plates_path):
    for model, classes, hint in [
        ([tiny_path, plates_path], "person", "from: plate"),
        (plates_path, "plate,persom", "did you mean person"),
        (None, "person,plate", "github.com/szad670401/HyperLPR"),
    ]:
        with pytest.raises(UsageError) as caught:
            open_finder(DetectSettings.parse(model=model, classes=classes), video=False)
        assert hint in caught.value.hint


@pytest.mark.parametrize(("scale", "canvas_wh"), [(0.3, (1920, 1080)), (1, (416, 288)), (6, None)])
def test_plates_are_covered_far_and_near(plates_path, scale, canvas_wh):
    car = cv2.resize(cv2.imread(str(ROOT / "models/plate.jpg")), None, fx=scale, fy=scale)
    box = np.array(PLATE_XYXY) * scale
    if canvas_wh:
        picture = np.full((*canvas_wh[::-1], 3), 170, np.uint8)
        picture[: car.shape[0], : car.shape[1]] = car
    else:  # The plate fills the picture's width.
        picture, box = car[800:1200, 1170:1950].copy(), box - (1170, 800) * 2
    (regions,) = find([picture], plates_path, "plate")
    assert share_hidden(regions, box) == 1


def test_a_moving_plate_keeps_its_track(plates_path):
    car = cv2.imread(str(ROOT / "models/plate.jpg"))
    wide = cv2.copyMakeBorder(car, 0, 0, 200, 200, cv2.BORDER_REPLICATE)
    shifts = range(0, 192, 12)
    found = find([wide[:, shift : shift + 620].copy() for shift in shifts], plates_path, "plate")
    for shift, regions in zip(shifts, found, strict=True):
        assert share_hidden(regions, np.add(PLATE_XYXY, (200 - shift, 0) * 2)) == 1
    assert {(r.track, r.label) for regions in found for r in numbered(regions)} == {(1, "plate")}


def test_heads_need_no_face_model_and_leave_the_feet(tiny_path, caplog):
    picture, people = street()
    (regions,) = find([picture], tiny_path, "head")
    assert "bodies alone" in caplog.text
    for x, y, w, h in people:
        assert share_hidden(regions, (x + w / 4, y, x + 3 * w / 4, y + h / 6)) == 1
    assert min(share_hidden(regions, (x, y + 0.8 * h, x + w, y + h)) for x, y, w, h in people) == 0
    (whole,) = find([picture], tiny_path, "head,person")
    assert all(share_hidden(whole, (x, y, x + w, y + h)) > 0.9 for x, y, w, h in people)
    with pytest.raises(ModelError):  # Faces that were asked for are not given up.
        find([picture], tiny_path, "head,face")


def test_the_head_is_kept_when_the_camera_is_upside_down(tiny_path):
    picture, people = street()
    height, width = picture.shape[:2]
    settings = DetectSettings.parse(model=tiny_path, classes="head", view="upside-down")
    ((_, regions),) = open_finder(settings, video=False).find([Frame(picture[::-1, ::-1].copy())])
    for x, y, w, h in people:
        head = width - x - 3 * w / 4, height - y - h / 6, width - x - w / 4, height - y
        assert share_hidden(regions, head) == 1


def test_a_face_and_its_person_are_one_head(tiny_path, yunet_path, astronaut):
    (faces,) = find([astronaut.pixels], yunet_path, "face")
    (regions,) = find([astronaut.pixels], [tiny_path, yunet_path], "head")
    (face,) = numbered(faces)
    box = face.left, face.top, face.right, face.bottom
    assert [r.label for r in numbered(regions) if share_hidden([r], box) == 1] == ["head"]


@pytest.mark.parametrize(
    "region",
    [
        Region(100, 300, 300, 380),
        Region(0, 20, 200, 480),
        Region(100, 100, 130, 200, label=MOTION),
        Region(100, 100, 130, 200, label="car"),
    ],
    ids=["lying", "close-up", "motion", "other class"],
)
def test_a_shape_that_does_not_say_where_the_head_is_stays_whole(region):
    (kept,) = heads_among([region], FrameShape(640, 480))
    assert kept.area == region.area


def test_a_face_low_in_a_person_stays_hidden():
    adult, child = Region(100, 100, 180, 340, 1), Region(120, 260, 150, 290, 2, "head")
    assert child in heads_among([adult, child], FrameShape(640, 480))


def test_faces_of_far_people_get_a_warning_that_names_head(yunet_path, astronaut, caplog):
    find([astronaut.pixels], yunet_path, "face")
    assert not caplog.text
    for picture in street()[0], cv2.resize(astronaut.pixels, None, fx=0.15, fy=0.15):
        caplog.clear()
        find([picture], yunet_path, "face")
        assert "--classes head" in caplog.text
