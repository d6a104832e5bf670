"""Tracking, background subtraction and the frame loop, on drawn scenes."""

import gc
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from detect.shapes import DARK, Figures, Outcome, finder, scenery, timed, walk, with_figure
from pixveil import limits
from pixveil.detect.detections import Detections
from pixveil.detect.scanner import fitted_size
from pixveil.detect.tiles import tiles
from pixveil.detect.tracking import lookahead
from pixveil.errors import UsageError
from pixveil.frame import NO_TRACK, Frame
from pixveil.regions.capping import CappedFinder


def lags(chosen, frames):
    """For each frame, the newest that had been read when it came out."""
    read = []
    found = chosen.find(read.append(frame) or frame for frame in frames)
    pairs = [(frame, read[-1]) for frame, _ in found]
    assert [id(frame) for frame, _ in pairs] == list(map(id, read))
    return pairs


@pytest.mark.parametrize("length", [0, 1, 2, 7, 8, 50])
def test_every_frame_comes_once_in_order(length):
    pairs = lags(finder(), timed(walk([50] * length), rate=200))
    assert len(pairs) == length
    assert all(
        newest.index - frame.index <= lookahead.MAX_BUFFERED_FRAMES for frame, newest in pairs
    )


@pytest.mark.parametrize("seconds", [0, 0.1, 0.4])
@pytest.mark.parametrize("stride", [1, 3])
def test_the_look_ahead_is_kept_in_seconds_when_frames_are_skipped(seconds, stride):
    def frames():
        return list(timed(walk(range(0, 240, 4))))[::stride]

    pairs = lags(finder(look_ahead=seconds), frames())
    # Only once the second frame has come is the pace known.
    assert max(newest.seconds - frame.seconds for frame, newest in pairs[1:]) <= seconds + 1e-6
    assert Outcome(finder(look_ahead=seconds), frames()).exposed == []


def test_large_frames_shorten_the_look_ahead(monkeypatch):
    monkeypatch.setattr(lookahead, "MAX_BUFFERED_BYTES", 3 * scenery().nbytes)
    pairs = lags(finder(), timed(walk([50] * 20)))
    assert max(newest.index - frame.index for frame, newest in pairs) == 3


def test_memory_does_not_grow_with_length():
    lap = walk(range(-30, 350, 10))
    marks = []
    tracemalloc.start()
    for frame, _ in finder().find(timed(each.copy() for _ in range(9) for each in lap)):
        if frame.index in (2 * len(lap), 7 * len(lap)):
            gc.collect()
            marks.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert marks[1] < marks[0] + 50_000


@pytest.mark.parametrize(
    "label", ["person", "car"], ids=["with background subtraction", "tracking alone"]
)
class TestOneFigure:
    def test_is_covered_from_edge_to_edge_under_one_number(self, label):
        model = Figures(least=(18, 50))
        outcome = Outcome(finder(model, classes=(label,)), timed(walk(range(-60, 380, 4))))
        assert outcome.exposed == []
        assert outcome.tracks() == {1}
        assert max(map(len, outcome.regions)) == 1
        assert max(outcome.areas) < 0.06
        assert outcome.regions[-1] == []
        assert model.calls < len(outcome.regions) / 5

    @pytest.mark.parametrize("lefts", [[100] * 200, [*range(0, 100, 4), *[100] * 200]])
    def test_stays_covered_standing_still_after_the_model_loses_it(self, label, lefts):
        model = Figures(blind=lambda call: call > 8)
        outcome = Outcome(finder(model, classes=(label,)), timed(walk(lefts), rate=10))
        assert outcome.exposed == []
        assert outcome.tracks() == {1}

    def test_keeps_its_number_behind_a_post(self, label):
        pictures = walk(range(40, 280, 3))
        for picture in pictures:
            picture[:, 140:185] = scenery(5)[:, 140:185] // 2
        outcome = Outcome(finder(Figures(least=(18, 50)), classes=(label,)), timed(pictures))
        assert outcome.exposed == []
        assert outcome.tracks() == {1}

    @pytest.mark.parametrize("missed", [1, 3, 6])
    def test_is_covered_from_first_frame_to_last_despite_a_missed_scan(self, label, missed):
        model = Figures(blind=lambda call: call == missed)
        outcome = Outcome(finder(model, classes=(label,)), timed(walk(range(50, 152, 3))))
        assert model.calls == 6
        assert outcome.exposed == []

    @pytest.mark.parametrize("before", [1, 5, 10])
    def test_is_covered_on_both_sides_of_a_cut_under_two_numbers(self, label, before):
        pictures = walk([None] * (before - 1) + [100]) + walk([100] + [None] * 9, seed=1)
        outcome = Outcome(finder(classes=(label,)), timed(pictures))
        assert outcome.exposed == []
        assert outcome.tracks(slice(before)) == {1}
        assert outcome.tracks(slice(before, None)) == {2}


def test_two_who_cross_keep_their_numbers():
    steps = range(40, 260, 3)
    pictures = [
        with_figure(each, 280 - x, 108, DARK) for x, each in zip(steps, walk(steps), strict=True)
    ]
    outcome = Outcome(finder(), timed(pictures))
    first, last = (sorted(outcome.regions[at], key=lambda r: r.left) for at in (0, -1))
    assert outcome.exposed == []
    assert [region.track for region in first] == [region.track for region in last[::-1]] == [1, 2]


def test_two_who_were_seen_apart_keep_a_region_each_when_the_model_sees_one():
    class Confused(Figures):
        def detect(self, image_bgr, class_ids, threshold):
            found = super().detect(image_bgr, class_ids, threshold)
            return found if len(found) == 2 else found.with_boxes(np.array([[150, 100, 170, 160]]))

    standing = with_figure(scenery(), 150)
    pictures = [with_figure(standing, min(x, 143), clothes=DARK) for x in range(84, 174, 3)]
    for regions in Outcome(finder(Confused()), timed(pictures, rate=10)).regions:
        walker, other = sorted(regions, key=lambda region: region.track)
        assert (walker.track, other.track) == (1, 2)
        assert other.left <= 150 < 170 <= other.right


def test_a_newcomer_does_not_inherit_the_number_of_somebody_who_left_there():
    outcome = Outcome(finder(), timed(walk([*range(60, -60, -4), *range(-20, 60, 4)])))
    assert outcome.exposed == []
    assert (outcome.tracks(slice(1)), outcome.tracks(slice(-1, None))) == ({1}, {2})


def test_background_subtraction_covers_somebody_whom_the_model_never_sees():
    blind = Figures(blind=lambda call: True)
    outcome = Outcome(finder(blind), timed(walk([None] * 3 + list(range(-16, 300, 4)))))
    assert outcome.exposed == []
    assert (outcome.tracks(), outcome.labels()) == ({NO_TRACK}, {"motion"})


@pytest.mark.parametrize("change", ["pan", "shake", "slow pan", "dimming", "lamp", "noise"])
def test_background_subtraction_does_not_flood_the_frame(change):
    wide, random = scenery(size=(640, 320)), np.random.default_rng(0)

    def picture(at):
        x = {"pan": 5 * at, "shake": random.integers(8), "slow pan": at // 3}.get(change, 0)
        pixels = wide[:256, x : x + 320].astype(float)
        pixels *= 0.6 if change == "dimming" and at > 10 else 1
        pixels[:, :130] += 50 * (change == "lamp" and at > 10)
        pixels += random.normal(0, 8, pixels.shape) * (change == "noise")
        return pixels.clip(0, 255).astype(np.uint8)

    assert max(Outcome(finder(), timed(map(picture, range(40)))).areas) < 0.02


def test_a_shaking_camera_is_followed_between_scans():
    shakes = np.random.default_rng(0).integers(0, 16, (40, 2))
    wide = scenery(size=(360, 300))
    pictures = [
        with_figure(wide, 60 + 3 * at)[y : y + 256, x : x + 320].copy()
        for at, (x, y) in enumerate(shakes)
    ]
    outcome = Outcome(finder(), timed(pictures))
    assert (outcome.exposed, outcome.tracks()) == ([], {1})


@pytest.mark.parametrize("step", [Fraction(1), Fraction(60)])
def test_every_frame_of_a_time_lapse_is_scanned(step):
    frames = timed(walk([10, 200, None, 100, None, 280, 10]), rate=1 / step)
    assert Outcome(finder(classes=("car",)), frames).exposed == []


def test_frames_whose_times_stand_still_are_followed():
    frames = (Frame(each, at) for at, each in enumerate(walk(range(0, 200, 4))))
    assert Outcome(finder(), frames).exposed == []


@pytest.mark.parametrize("apart", [0, 1, 6])
@pytest.mark.parametrize("burst", [2, 5])
def test_frames_stamped_in_bursts_are_followed(burst, apart):
    frames = (
        Frame(each, at, at // burst * burst * 40 + at % burst * apart, 1, Fraction(1, 1000))
        for at, each in enumerate(walk([None] * 2 + list(range(-15, 75, 3))))
    )
    outcome = Outcome(finder(classes=("car",)), frames)
    assert (outcome.exposed, outcome.tracks()) == ([], {1})


def test_a_second_clip_starts_afresh():
    reused = finder()
    next(reused.find(timed(walk([50] * 9))))
    assert Outcome(reused, timed(walk([None] * 3))).regions == [[], [], []]
    assert Outcome(reused, timed(walk([50]))).tracks() == {1}


def test_a_change_of_size_is_followed():
    pictures = walk([250] * 6)
    pictures[2:4] = [each[::2, ::2].copy() for each in pictures[2:4]]
    assert Outcome(finder(), timed(pictures)).exposed == []


@pytest.mark.parametrize("video", [True, False])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 1, 3), "u1"), ((2, 9000, 3), "u1"), ((99, 7, 4), "u1"), ((40, 50, 3), "u2")],
)
def test_any_shape_and_depth_is_scanned(shape, dtype, video):
    pixels = np.zeros(shape, dtype)
    pixels[..., 2] = 255
    pixels[0, 0, 1] = 9
    assert Outcome(finder(video=video), timed([pixels.copy() for _ in range(3)])).areas == [1] * 3


@pytest.mark.parametrize("size", [(3840, 2160), (1080, 1920), (5000, 300)])
def test_tiles_hold_a_small_person_whole_wherever_they_stand(size):
    boxes = np.array([tile.box_xyxy for tile in tiles(size, 1, 0.4, 1, (640, 480))])
    for corner in np.random.default_rng(0).uniform(0, np.subtract(size, 80), (300, 2)):
        assert ((boxes[:, :2] <= corner) & (boxes[:, 2:] >= corner + 80)).all(axis=1).any()


def test_motion_steers_tiles_to_somebody_too_small_for_the_whole_frame():
    empty = scenery(size=(1920, 1080))
    pictures = (with_figure(empty, left, 900) for left in range(1930, 1800, -4))
    outcome = Outcome(finder(Figures(least=(10, 40))), timed(pictures))
    assert (outcome.exposed, outcome.tracks(slice(8, None))) == ([], {1})


def test_more_regions_than_a_file_holds_are_joined(monkeypatch, caplog):
    monkeypatch.setattr(limits, "REGIONS", 3)
    picture = scenery()
    for left in range(10, 300, 50):
        picture = with_figure(picture, left, top=left // 2)
    outcome = Outcome(CappedFinder(finder(video=False)), timed([picture]))
    assert (outcome.exposed, len(outcome.regions[0]), len(caplog.records)) == ([], 3, 1)


def test_the_model_sees_the_displayed_shape():
    squeezed = Frame(np.zeros((576, 512, 3), np.uint8), pixel_aspect=Fraction(3, 2))
    assert fitted_size(squeezed, 640 * 480) == (640, 480)


def test_classes_are_matched_by_any_usual_spelling():
    assert Outcome(finder(classes=[" Motor-bike"]), timed(walk([50]))).labels() == {"motorcycle"}
    with pytest.raises(UsageError):
        finder(classes=["person", "persn"])


def test_merging_leaves_one_box_for_each_object_and_class():
    boxes = np.array([[0, 0, 10, 10], [0, 1, 10, 11], [0, 0, 10, 10], [8, 0, 18, 10]], float)
    found = Detections(boxes, np.array([0.3, 0.9, 0.4, 0.2]), np.array([0, 0, 1, 0])).weighted_nms(
        0.5
    )
    assert found.scores.tolist() == [0.9, 0.4, 0.2]
    np.testing.assert_allclose(found.boxes_xyxy[0], [0, 0.75, 10, 10.75])
