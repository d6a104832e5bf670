"""Moves pixels between NumPy arrays and PyAV frames."""

from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from pixveil.frame import Layout, Pixels

PACKED = {
    Layout.GREY8: "gray",
    Layout.BGR8: "bgr24",
    Layout.BGRA8: "bgra",
    Layout.GREY16: "gray16le",
    Layout.BGR16: "bgr48le",
    Layout.BGRA16: "bgra64le",
}


def layout_for(pixel_format: av.VideoFormat) -> Layout:
    """The smallest layout that holds all of a decoder's channels and bits."""
    components = list(pixel_format.components)
    deep = max(component.bits for component in components) > 8
    if pixel_format.has_palette or pixel_format.is_bayer or len(components) == 3:
        return Layout.BGR16 if deep else Layout.BGR8
    if len(components) == 1:
        return Layout.GREY16 if deep else Layout.GREY8
    return Layout.BGRA16 if deep else Layout.BGRA8


def to_pixels(
    frame: av.VideoFrame,
    layout: Layout,
    reformatter: VideoReformatter,
    size: tuple[int, int] | None = None,
) -> Pixels:
    # Bicubic, as OpenCV converts, so that both decoders give the same pixels.
    width, height = size or (frame.width, frame.height)
    packed = reformatter.reformat(
        frame, width, height, PACKED[layout], interpolation="BICUBIC", threads=1
    )
    return np.array(_view(packed, layout), order="C")


def to_frame(pixels: Pixels) -> av.VideoFrame:
    layout = Layout.of(pixels)
    frame = av.VideoFrame(pixels.shape[1], pixels.shape[0], PACKED[layout])
    _view(frame, layout)[:] = pixels
    return frame


def _view(frame: av.VideoFrame, layout: Layout) -> Pixels:
    plane: Any = frame.planes[0]
    stride, sample = abs(plane.line_size), layout.dtype.itemsize
    shape = frame.height, frame.width, layout.channels
    view = np.ndarray(shape, layout.dtype, plane, strides=(stride, sample * shape[2], sample))
    return view[::-1] if plane.line_size < 0 else view  # Raw AVI is stored bottom up.
