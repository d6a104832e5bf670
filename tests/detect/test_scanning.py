"""The frame loop, with a stand-in model that sees white shapes."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from pixveil.detect.detections import Detections
from pixveil.detect.detector import Effort, Model, Pass, Tuning
from pixveil.detect.scanning import ModelFinder, fitted_size
from pixveil.detect.schedule import MOST_FRAMES
from pixveil.errors import UsageError
from pixveil.frame import Frame


class WhiteShapes:
    classes = ("car", "person", "motorcycle")
    tuning = Tuning(*[Effort((Pass(320 * 256, 0.1),), margin=0.1)] * 2)

    def __init__(self, blind_on=()):
        self.scans = 0
        self.blind_on = blind_on

    def detect(self, image_bgr, class_ids, threshold):
        self.scans += 1
        white = (image_bgr[..., 0] > 200) & (self.scans not in self.blind_on)
        boxes = cv2.connectedComponentsWithStats(white.astype(np.uint8))[2][1:, :4].astype(float)
        boxes[:, 2:] += boxes[:, :2]
        return Detections(boxes, np.ones(len(boxes)), np.full(len(boxes), class_ids[0]))


def finder(detector=None, classes=("person",), video=True):
    return ModelFinder(Model("shapes", "cpu", detector or WhiteShapes()), classes, video=video)


def clip(lefts, rate=25, greys=None):
    """A figure of 20 by 60 at each of `lefts`; None leaves the frame empty."""
    for index, left in enumerate(lefts):
        pixels = np.full((256, 320, 3), greys[index] if greys else 0, np.uint8)
        if left is not None:
            pixels[100:160, max(left, 0) : max(left + 20, 0)] = 255
        yield Frame(pixels, index, index, 1, Fraction(1, rate))


def exposed(found):
    """The frames in which white still shows. Like a job, it overwrites each frame at once."""
    indices = []
    for frame, regions in found:
        for region in regions:
            assert region.area
            assert region == region.clipped(frame.width, frame.height)
            frame.pixels[region.window] = 0
        if (frame.pixels == 255).any():
            indices.append(frame.index)
        frame.pixels[:] = 150
    return indices


@pytest.mark.parametrize("length", range(11))
def test_every_frame_comes_once_in_order_with_a_bounded_look_ahead(length):
    read = []
    frames = (read.append(frame) or frame for frame in clip([50] * length))
    indices = []
    for frame, _ in finder().find(frames):
        assert frame is read[frame.index]
        assert len(read) - 1 - frame.index <= MOST_FRAMES
        indices.append(frame.index)
    assert indices == list(range(length))


def test_a_walker_is_covered_from_edge_to_edge_on_a_share_of_the_scans():
    detector = WhiteShapes()
    assert exposed(finder(detector).find(clip(range(-40, 365, 5)))) == []
    assert detector.scans == 21


@pytest.mark.parametrize("blind_on", [1, 3, 5])
def test_one_missed_scan_exposes_nobody(blind_on):
    assert exposed(finder(WhiteShapes([blind_on])).find(clip(range(50, 84, 2)))) == []


def test_somebody_seen_only_in_the_last_frame_is_covered():
    assert exposed(finder().find(clip([None] * 6 + [50]))) == []


def test_every_frame_of_a_time_lapse_is_scanned():
    assert exposed(finder().find(clip([10, 200, None, 100, None, 280, 10], rate=1))) == []


def test_both_sides_of_a_cut_are_scanned():
    frames = clip([None, None, 10, 200, None, None], greys=[0, 0, 0, 90, 0, 0])
    assert exposed(finder().find(frames)) == []


def test_a_second_clip_starts_afresh():
    reused = finder()
    next(reused.find(clip([50] * 9)))
    assert [regions for _, regions in reused.find(clip([None] * 3))] == [[], [], []]


def test_a_change_of_size_is_followed():
    frames = list(clip([250] * 6))
    for frame in frames[2:4]:
        frame.pixels = np.ascontiguousarray(frame.pixels[::2, ::2])
    assert exposed(finder().find(frames)) == []


@pytest.mark.parametrize("video", [True, False])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 1, 1), "u1"), ((2, 9000, 3), "u1"), ((99, 7, 4), "u1"), ((40, 50, 1), "u2")],
)
def test_any_shape_and_depth_is_scanned(shape, dtype, video):
    frame = Frame(np.full(shape, 255, dtype))
    assert exposed(finder(video=video).find([frame])) == []


def test_the_model_sees_the_displayed_shape():
    squeezed = Frame(np.zeros((576, 512, 3), np.uint8), pixel_aspect=Fraction(3, 2))
    assert fitted_size(squeezed, 640 * 480) == (640, 480)


def test_classes_are_matched_by_any_usual_spelling():
    ((_, regions),) = finder(classes=[" Motor-bike"]).find(clip([50]))
    assert [region.label for region in regions] == ["motorcycle"]
    with pytest.raises(UsageError):
        finder(classes=["person", "persn"])


def test_suppression_keeps_the_best_box_of_each_object_and_class():
    boxes = np.array([[0, 0, 10, 10], [0, 1, 10, 11], [0, 0, 10, 10], [8, 0, 18, 10]], float)
    found = Detections(boxes, np.array([0.5, 0.9, 0.4, 0.3]), np.array([0, 0, 1, 0]))
    assert found.distinct(0.5).scores.tolist() == [0.9, 0.4, 0.3]
