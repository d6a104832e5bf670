"""Frames and tiles that show nothing new are passed over, and nobody shows because of it."""

from unittest.mock import patch

import numpy as np
import pytest

from detect.shapes import Figures, Outcome, finder, scenery, timed, walk, with_figure
from pixveil.detect.tracking import shot
from pixveil.detect.tracking.flow import Thumbnail


def tracked_and_outcome(pictures, model=None, rate=50, **settings):
    with patch.object(shot, "Thumbnail", wraps=shot.Thumbnail) as thumbnail:
        outcome = Outcome(finder(model, **settings), timed(pictures, rate))
    return thumbnail.call_count, outcome


def test_a_walker_at_a_high_frame_rate_is_covered_though_most_frames_are_not_tracked():
    pictures = walk(range(-30, 340, 2))
    tracked, outcome = tracked_and_outcome(pictures, classes=("car",))
    assert (outcome.exposed, outcome.tracks()) == ([], {1})
    assert tracked < len(pictures) / 2 and max(outcome.areas) < 0.06


@pytest.mark.parametrize("at", range(8, 12))
def test_somebody_who_is_in_one_frame_only_is_covered(at):
    _, outcome = tracked_and_outcome(walk([None] * at + [100] + [None] * 10))
    assert outcome.exposed == []


@pytest.mark.parametrize("at", range(8, 12))
def test_so_is_somebody_in_one_frame_of_another_scene(at):
    pictures = walk([None] * at) + walk([100], seed=1) + walk([None] * 10)
    assert tracked_and_outcome(pictures, classes=("car",))[1].exposed == []


@pytest.mark.parametrize("seed", range(4))
def test_every_frame_of_a_time_lapse_is_tracked(seed):
    lefts = np.random.default_rng(seed).integers(0, 300, 40).tolist()
    assert tracked_and_outcome(walk([None, *lefts]), rate=30)[0] == 41


def test_a_still_noisy_scene_is_seldom_scanned_until_somebody_comes():
    noise = np.random.default_rng(0).integers(0, 9, (3, *scenery().shape), np.uint8)
    empty = [scenery() + noise[at % 3] for at in range(125)]
    model = Figures()
    tracked_and_outcome([each.copy() for each in empty], model, rate=25)
    assert model.calls == 2  # At the start, and three seconds later.

    pictures = empty[:30] + [with_figure(each, 100) for each in empty[:30]]
    assert tracked_and_outcome(pictures, rate=25, classes=("car",))[1].exposed == []


@pytest.mark.parametrize("rate", [10, 25])
@pytest.mark.parametrize("visit", [[100], range(-20, 200, 3)])
def test_a_camera_rests_while_nothing_changes_and_wakes_for_anybody(rate, visit):
    """One person stands there throughout. The other comes for a single frame, or walks in."""
    noise = np.random.default_rng(0).integers(0, 9, (3, *scenery().shape), np.uint8)
    still = [with_figure(scenery() + noise[at % 3], 280, top=20) for at in range(12 * rate)]
    pictures = still + [with_figure(still[0], left) for left in visit]
    pictures += [each.copy() for each in still[:rate]]
    tracked, outcome = tracked_and_outcome(pictures, rate=rate, look_ahead=0.3)
    assert outcome.exposed == [] and len(outcome.regions) == len(pictures)
    assert tracked <= 5 * rate + len(visit) + 2
    assert outcome.tracks(slice(len(still))) == {1} < outcome.tracks()


def test_a_resting_camera_is_searched_once_a_minute():
    model = Figures(blind=lambda call: call <= 2)
    _, outcome = tracked_and_outcome(walk([100] * 130), model, rate=2, look_ahead=0.3)
    assert 100 in outcome.exposed and 129 not in outcome.exposed and model.calls <= 5


@pytest.mark.parametrize("repeats", [5, 10])
def test_a_slow_camera_stored_at_a_high_frame_rate_is_covered(repeats):
    pictures = walk([20 + 24 * (at // repeats) for at in range(50)])
    assert tracked_and_outcome(pictures, rate=30)[1].exposed == []


@pytest.mark.parametrize("at", range(9, 14))
def test_an_edit_within_one_scene_does_not_drag_earlier_boxes_along(at):
    # A second figure comes with the edit, which makes it a sudden change.
    after = [with_figure(each, 250) for each in walk([124] * 3)]
    assert tracked_and_outcome(walk([100] * at) + after, rate=25)[1].exposed == []


@pytest.mark.parametrize("at", range(1, 4))
def test_a_sudden_change_just_after_a_cut_is_scanned(at):
    pictures = walk([None] * at + [100] + [None] * 6)
    assert tracked_and_outcome(pictures, rate=25, classes=("car",))[1].exposed == []


@pytest.mark.parametrize("dim", [0, 1])
def test_flow_does_not_take_flicker_for_motion(dim):
    pictures = walk([100, 104])
    pictures[dim] = (pictures[dim] * 0.85).astype(np.uint8)
    before, after = (Thumbnail(frame, None) for frame in timed(pictures))
    box = np.array([[100.0, 100, 120, 160]])
    assert after.camera_motion_from(before, box).median_flow < 0.2
    assert before.follow(after, box, np.zeros((1, 2)), None)[0] == pytest.approx((4, 0), abs=0.5)
