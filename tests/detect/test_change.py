"""Frames and tiles that show nothing new are passed over, and nobody shows because of it."""

from unittest.mock import patch

import numpy as np
import pytest

from detect.shapes import Figures, Outcome, finder, scenery, timed, walk, with_figure
from pixveil.detect.tracking import shot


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
