"""A file is searched far ahead of what is written, so people are followed both ways in time."""

import gc
import tracemalloc
from itertools import tee
from types import SimpleNamespace

import numpy as np
import pytest

from detect.shapes import DARK, Figures, Outcome, finder, scenery, timed, walk, with_figure
from pixveil.detect.detections import Detections
from pixveil.detect.detector import Pass, ScanPlan, Tuning
from pixveil.detect.tracking import change, lookahead


def in_file(model, pictures, rate=10):
    """Class `car` turns background subtraction's regions off, so tracking is judged alone."""

    def find(frames):
        frames, ahead = tee(frames)
        searched = finder(model, classes=("car",)).search(ahead, frames_wait=False)
        return zip(frames, searched, strict=True)

    return Outcome(SimpleNamespace(find=find), timed(pictures, rate))


def test_somebody_is_covered_for_as_long_as_they_stood_before_they_were_detected():
    # A still scene is scanned every 3 seconds, so this is blind for the first 14.
    outcome = in_file(Figures(blind=lambda call: call < 6), walk([100] * 180))
    assert (outcome.exposed, outcome.tracks()) == ([], {1})


def test_a_walker_is_followed_back_to_the_edge_and_no_further():
    pictures = walk([None] * 20 + list(range(-20, 280, 3)))
    outcome = in_file(Figures(blind=lambda call: call < 14), pictures)
    assert (outcome.exposed, outcome.tracks()) == ([], {1})
    assert outcome.regions[:8] == [[]] * 8


def test_somebody_who_stands_stays_covered_when_a_passer_by_takes_the_flow_away():
    class LosesTheOneWhoStands(Figures):
        def detect(self, image_bgr, class_ids, threshold):
            found = super().detect(image_bgr, class_ids, threshold)
            return found if self.calls < 3 else found[found.boxes_xyxy[:, 0] != 150]

    standing = with_figure(scenery(), 150)
    pictures = [with_figure(standing, x, clothes=DARK) for x in range(60, 400, 3)]
    assert in_file(LosesTheOneWhoStands(), pictures).exposed == []


def test_one_weak_box_beside_somebody_who_has_stood_does_not_take_their_cover_away(monkeypatch):
    class SlipsAndThenLoses(Figures):
        def detect(self, image_bgr, class_ids, threshold):
            found = super().detect(image_bgr, class_ids, threshold)
            slip, score = (25, 0.28) if self.calls == 6 else (0, 0.32)  # 0.3 confirms a track.
            boxes = found.boxes_xyxy + np.array([0, slip, 0, slip])
            found = Detections(boxes, found.scores * score, found.class_ids)
            return found[np.full(len(found), self.calls <= 6)]

    monkeypatch.setattr(change, "_MAX_REUSE_SECONDS", -1)
    outcome = in_file(SlipsAndThenLoses(), walk([100] * 120))
    assert [frame for frame in outcome.exposed if frame > 35] == []  # The weak box is in frame 35.


def test_a_place_is_uncovered_once_its_person_is_seen_to_have_gone():
    outcome = in_file(Figures(), walk([100] * 20 + [None] * 60))
    assert outcome.exposed == [] and outcome.regions[-10:] == [[]] * 10


@pytest.mark.parametrize(("score", "covered"), [(0.01, False), (0.12, True)])
def test_the_weakest_detections_start_no_track(score, covered):
    class Unsure(Figures):
        tuning = Tuning(*[ScanPlan((Pass(320 * 256, 0.001),), margin=0.15)] * 2)

        def detect(self, image_bgr, class_ids, threshold):
            found = super().detect(image_bgr, class_ids, threshold)
            return Detections(found.boxes_xyxy, found.scores * score, found.class_ids)

    assert bool(in_file(Unsure(), walk(range(50, 110, 3))).regions[10]) == covered


def test_memory_is_bounded_however_far_it_looks_ahead(monkeypatch):
    monkeypatch.setattr(lookahead, "MAX_FRAMES_AHEAD", 57)  # Then 19 leave at a time.
    lap, marks = walk(range(-30, 350, 10)), []
    frames = timed(each.copy() for _ in range(9) for each in lap)
    tracemalloc.start()
    for index, _ in enumerate(finder().search(frames, frames_wait=False)):
        if index in (2 * len(lap), 6 * len(lap)):
            gc.collect()
            marks.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert marks[1] < marks[0] + 50_000 and marks[0] < 57 * 2 * scenery()[..., 0].nbytes
