"""Telling people apart by their colours."""

import numpy as np
import pytest

from pixveil.detect.tracking.appearance import colour_histograms, hellinger_distance
from pixveil.detect.tracking.flow import Thumbnail
from pixveil.frame import Frame

BOX = np.array([40.0, 20, 80, 110])
NAVY, MAROON, JEANS, BLACK = (60, 25, 20), (20, 20, 60), (140, 95, 70), (15, 15, 15)
ROAD, GRASS = (180, 180, 180), (60, 170, 110)


def histogram_of(coat, trousers, ground=ROAD, light=1.0, box=BOX):
    picture = np.full((128, 128, 3), 255, np.uint8)  # The white sky keeps the gain at 1.
    picture[16:] = ground
    picture[20:75, 51:69], picture[75:110, 51:69] = np.multiply([coat, trousers], light)
    foreground = np.zeros((128, 128), np.uint8)
    foreground[20:110, 51:69] = 255
    return colour_histograms(Thumbnail(Frame(picture), None), box[None], foreground)[0]


@pytest.mark.parametrize("change", [{"ground": GRASS}, {"light": 0.7}, {"box": BOX + 5}])
@pytest.mark.parametrize("other", [(MAROON, JEANS), (JEANS, NAVY), (BLACK, BLACK)])
def test_clothes_count_for_more_than_the_ground_a_shadow_or_a_poor_box(change, other):
    known = histogram_of(NAVY, JEANS)
    assert hellinger_distance(known, histogram_of(NAVY, JEANS, **change)) < hellinger_distance(
        known, histogram_of(*other)
    )


def test_a_box_outside_the_frame_has_no_histogram_and_costs_nothing():
    assert histogram_of(NAVY, JEANS, box=BOX + 200) is None
    assert hellinger_distance(histogram_of(NAVY, JEANS), None) == 0
