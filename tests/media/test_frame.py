"""What a detector is shown of an unusual frame."""

import numpy as np
import pytest

from footage import scene
from pixveil.frame import Frame


@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (4, 0), (2, 29_000)])
def test_16_bit_samples_keep_their_contrast_despite_a_hot_pixel(gain, offset):
    pixels = scene().astype(np.uint16) * gain + offset
    pixels[0, 0] = 65_535
    assert np.abs(Frame(pixels).bgr().astype(int) - scene()).mean() < 3


def test_a_picture_held_in_alpha_alone_is_shown():
    pixels = np.dstack([np.zeros_like(scene()), scene()[..., 0]])
    assert np.array_equal(Frame(pixels).bgr()[..., 1], scene()[..., 0])
