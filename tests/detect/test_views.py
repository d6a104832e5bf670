"""Cameras on their side, upside down and on the ceiling. NumPy turns the pictures."""

import logging
import threading
from contextlib import closing
from fractions import Fraction

import cv2
import numpy as np
import pytest

import pixveil
from detect.shapes import (
    Figures,
    Outcome,
    finder,
    is_figure,
    scenery,
    timed,
    with_figure,
    write_video,
)
from pixveil.detect import DetectSettings, open_finder
from pixveil.detect.detector import Model
from pixveil.detect.views.fisheye import find_disc
from pixveil.detect.views.mounting import AutoMounting
from pixveil.detect.views.probe import Probe
from pixveil.errors import ModelError, UsageError
from pixveil.frame import Frame
from pixveil.media.source import open_source
from pixveil.regions.finder import VideoFile

ANTICLOCKWISE = {"left": 1, "upside-down": 2, "right": 3}


class Standing(Figures):
    """Sees only figures that are taller than wide, with their yellow head at the top."""

    def detect(self, image_bgr, class_ids, threshold):
        found = super().detect(image_bgr, class_ids, threshold)
        standing = [
            bottom - top > 1.3 * (right - left)
            and image_bgr[top : top + (bottom - top) // 4, left:right, 1].max(initial=0) > 235
            for left, top, right, bottom in found.boxes_xyxy.astype(int)
        ]
        return found[np.array(standing, bool)]


def crowd(lefts, top=100):
    pixels = scenery()
    for left in lefts:
        pixels = with_figure(pixels, left, top, clothes=150)
        pixels[top : top + 10, left : left + 20, 1] = 255
    return pixels


def passing(length=20):
    return [crowd([20 + 3 * step, 110 + 3 * step, 200 + 3 * step]) for step in range(length)]


def turned(pictures, view):
    return [np.rot90(each, ANTICLOCKWISE.get(view, 0)).copy() for each in pictures]


def covered(regions, shape):
    mask = np.zeros(shape[:2], bool)
    for region in regions:
        mask[region.window] = True
    return mask


def warnings(caplog):
    return [each.getMessage() for each in caplog.records if each.levelno >= logging.WARNING]


def found_in(path, chosen):
    with closing(open_source(path, video=True)) as source:
        return list(chosen.find(source.frames(), VideoFile(path)))


@pytest.mark.parametrize("view", ANTICLOCKWISE)
def test_a_named_view_covers_what_upright_does(view):
    pictures = turned(passing(), view)
    upright = Outcome(finder(Standing()), timed(passing()))
    outcome = Outcome(finder(Standing(), view=view), timed(pictures))
    assert not outcome.exposed
    for before, after in zip(upright.regions, outcome.regions, strict=True):
        (expected,) = turned([covered(before, scenery().shape)], view)
        assert np.array_equal(covered(after, expected.shape), expected)
    assert Outcome(finder(Standing()), timed(turned(passing(), view))).exposed


@pytest.mark.parametrize("view", ANTICLOCKWISE)
@pytest.mark.parametrize("video", [True, False])
def test_auto_notices_a_turned_camera(view, video, caplog):
    pictures = turned(passing(20 if video else 1), view)
    outcome = Outcome(finder(Standing(), video, view=None), timed(pictures))
    assert not outcome.exposed
    assert outcome.tracks() - {-1} == {1, 2, 3}
    (warning,) = warnings(caplog)
    assert f"--view {view}" in warning


def test_auto_changes_nothing_on_an_upright_camera(caplog):
    auto, named = (Outcome(finder(Standing(), view=v), timed(passing())) for v in (None, "upright"))
    assert auto.regions == named.regions
    assert not warnings(caplog)


def test_a_live_camera_that_starts_empty_is_noticed_in_time(caplog):
    pictures = turned([crowd([]) for _ in range(53)] + passing(), "right")
    assert not Outcome(finder(Standing(), view=None, look_ahead=0.3), timed(pictures)).exposed
    assert len(warnings(caplog)) == 1


def test_samples_that_show_the_same_are_not_all_probed():
    calls = []
    for count in 3, 15:
        detector = Standing()
        probe = Probe([(Model("figures", "cpu", detector), ["person"])])
        AutoMounting(probe, video=True).survey(Frame(crowd([])) for _ in range(count))
        calls.append(detector.calls)
    assert calls[0] == calls[1] > 0


def test_a_scene_that_does_not_change_is_probed_once():
    detectors = {view: Standing() for view in (None, "upright")}
    for view, detector in detectors.items():
        Outcome(finder(detector, view=view), timed(crowd([]) for _ in range(40)))
    assert detectors[None].calls - detectors["upright"].calls == 8  # Four turns at two sizes.


@pytest.mark.parametrize(
    "pictures",
    [
        lambda: turned([crowd([])] * 25 + passing(15), "upside-down"),
        lambda: passing(20) + turned(passing(20), "upside-down"),
    ],
    ids=["starts empty", "turned part way"],
)
def test_a_file_is_sampled_before_it_is_searched(pictures, tmp_path, caplog):
    path = write_video(tmp_path / "clip.mkv", pictures())
    for frame, regions in found_in(path, finder(Standing(), view=None)):
        assert covered(regions, frame.bgr().shape)[is_figure(frame.bgr())].all()
    assert len(warnings(caplog)) == 1


def test_a_sleeper_is_covered_and_does_not_turn_the_camera(caplog):
    sleeper = np.rot90(crowd([0], top=0)[:60, :20])
    pictures = [crowd([]) for _ in range(40)] + [crowd([40 + 3 * step]) for step in range(5)]
    for at, picture in enumerate(pictures):
        picture[220:240, 200:260] = sleeper
        picture[:20, :20] = 40 * (at % 5)  # Something keeps changing, so probes go on.
    assert not Outcome(finder(Standing(), view=None), timed(pictures, rate=3)).exposed
    assert not warnings(caplog)


def test_a_failure_in_one_view_reaches_the_caller_and_ends_every_thread():
    def fail(call):
        if call > 12:
            raise ModelError("broken")

    before = threading.active_count()
    with pytest.raises(ModelError):
        Outcome(finder(Standing(fail), view="fisheye"), timed(passing()))
    assert threading.active_count() <= before


def ceiling(people, size_wh=(400, 400), centre=(200, 200), radius=190):
    """Figures at (degrees, distance from the centre), with their heads outwards."""
    pixels, sprite = scenery(size=size_wh), crowd([0], top=0)[:60, :20]
    for degrees, distance in people:
        matrix = cv2.getRotationMatrix2D((10, 30 + distance), degrees, 1)
        matrix[:, 2] += np.subtract(centre, (10, 30 + distance))
        drawn = cv2.warpAffine(sprite, matrix, size_wh, flags=cv2.INTER_NEAREST)
        pixels[is_figure(drawn)] = drawn[is_figure(drawn)]
    y, x = np.mgrid[: size_wh[1], : size_wh[0]]
    pixels[np.hypot(x - centre[0], y - centre[1]) > radius] = 0
    return pixels


LENSES = {
    "whole": ((400, 400), (200, 200), 190),
    "off centre": ((640, 400), (400, 190), 190),
    "cropped": ((480, 330), (230, 170), 235),
}


@pytest.mark.parametrize("lens", LENSES)
def test_the_disc_is_found_despite_a_time_stamp_and_a_dark_door(lens):
    (width, height), (x, y), radius = LENSES[lens]
    pixels = ceiling([], *LENSES[lens])
    cv2.putText(pixels, "12:00", (2, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
    pixels[y - 30 : y + 30, x + radius - 50 :] = 0
    assert find_disc(Frame(pixels)) == pytest.approx((x, y, radius), abs=4)
    squeezed = cv2.resize(pixels, (width // 2, height))
    disc = find_disc(Frame(squeezed, pixel_aspect=Fraction(2)))
    assert disc == pytest.approx((x, y, radius), abs=4)


def test_black_bars_and_darkness_are_no_disc():
    for pixels in (
        scenery(),
        np.pad(scenery(), ((40, 40), (0, 0), (0, 0))),
        np.pad(scenery(), ((40, 40), (40, 40), (0, 0))),
        np.zeros((1, 900, 3), np.uint8),
    ):
        assert find_disc(Frame(pixels)) is None


@pytest.mark.parametrize("lens", [*LENSES, "no rim"])
@pytest.mark.parametrize("video", [True, False])
def test_fisheye_covers_people_all_round_and_under_the_camera(lens, video):
    geometry = LENSES.get(lens, ((400, 330), (200, 165), 900))
    pictures = [
        ceiling([(step, 0), *((step + at, 125) for at in range(0, 360, 72))], *geometry)
        for step in range(6 if video else 1)
    ]
    outcome = Outcome(finder(Standing(), video, view="fisheye"), timed(pictures))
    assert not outcome.exposed
    assert max(outcome.areas) < 0.6


def test_views_that_cannot_work_are_refused(small, key, tmp_path):
    with pytest.raises(UsageError):
        pixveil.Writer(tmp_path / "out.mkv", key.public, view="sideways")
    with pytest.raises(UsageError):
        pixveil.protect(
            small.clip, tmp_path / "out.mkv", key.public, boxes=small.clip_boxes, view="left"
        )


def test_real_people_on_their_side_are_hidden(failing_files, tiny_path, key, tmp_path):
    source, target = failing_files / "sideways.mp4", tmp_path / "out.mkv"
    summary = pixveil.protect(source, target, key.public, model=tiny_path)
    assert any("--view right" in warning for warning in summary.warnings)
    with pixveil.Reader(target, identity=key.path) as reader:
        masks = [covered(frame.regions, frame.pixels.shape) for frame in reader]
    labels = np.loadtxt(failing_files / "sideways.labels.txt", delimiter=",", usecols=range(6))
    for number, _, left, top, width, height in labels.round().astype(int):
        assert masks[number - 1][top : top + height, left : left + width].mean() >= 0.9


@pytest.mark.parametrize("view", ["fisheye", None])
def test_real_people_under_a_fisheye_are_hidden(failing_files, tiny_path, view):
    photo = cv2.imread(str(failing_files / "ceiling_fisheye.png"))
    people = cv2.imread(str(failing_files / "ceiling_fisheye.mask.png"))[..., 0] > 0
    chosen = open_finder(DetectSettings(str(tiny_path), view=view), video=False)
    ((_, regions),) = chosen.find([Frame(photo)])
    hidden = covered(regions, photo.shape)
    assert hidden[people].all()
    assert hidden.mean() < 0.4
