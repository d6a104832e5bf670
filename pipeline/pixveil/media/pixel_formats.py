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
# swscale reorders these by way of YUV, which changes the samples.
_DEEP_RGB = {
    "rgb48le": Layout.BGR16,
    "rgb48be": Layout.BGR16,
    "rgba64le": Layout.BGRA16,
    "rgba64be": Layout.BGRA16,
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
    name = frame.format.name if _DEEP_RGB.get(frame.format.name) == layout else PACKED[layout]
    packed = reformatter.reformat(frame, width, height, name, interpolation="BICUBIC", threads=1)
    view = _view(packed, layout)
    return np.array(_swapped(view) if name in _DEEP_RGB else view, layout.dtype, order="C")


def to_frame(pixels: Pixels, wanted: str | None = None) -> av.VideoFrame:
    """In the `wanted` format if swscale cannot be trusted to make it; otherwise packed."""
    layout = Layout.of(pixels)
    name = wanted if wanted in _DEEP_RGB else PACKED[layout]
    frame = av.VideoFrame(pixels.shape[1], pixels.shape[0], name)
    _view(frame, layout)[:] = _swapped(pixels) if name in _DEEP_RGB else pixels
    return frame


def _swapped(pixels: Pixels) -> Pixels:
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _view(frame: av.VideoFrame, layout: Layout) -> Pixels:
    dtype = layout.dtype.newbyteorder(">" if frame.format.is_big_endian else "<")
    return plane_view(frame, 0, dtype, layout.channels)


def plane_view(frame: av.VideoFrame, index: int, dtype: np.dtype[Any], channels: int) -> Pixels:
    """The frame's own memory."""
    plane: Any = frame.planes[index]
    strides = abs(plane.line_size), dtype.itemsize * channels, dtype.itemsize
    view = np.ndarray((plane.height, plane.width, channels), dtype, plane, strides=strides)
    return view[::-1] if plane.line_size < 0 else view  # Raw AVI is stored bottom up.
