"""YUV frames in the decoder's own subsampling, depth and range. A trip through BGR loses detail."""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from pixveil.frame import Layout, Pixels, Plane, Planes, Region, shrink
from pixveil.media import pixel_formats
from pixveil.media.info import Crop
from pixveil.media.orientation import Orientation

_PLANAR_YUV = re.compile(r"yuv[aj]?(4\d\d)p(?:(\d+)le)?")
# What webcams and capture cards send, or hardware decoders give, and its planar form.
_PACKED_YUV = {
    "yuyv422": "yuv422p",
    "uyvy422": "yuv422p",
    "nv12": "yuv420p",
    "nv21": "yuv420p",
    "p010le": "yuv420p10le",
}
# Pixels across and down that share one chroma sample.
_CHROMA_STEPS = {
    "444": (1, 1),
    "440": (1, 2),
    "422": (2, 1),
    "420": (2, 2),
    "411": (4, 1),
    "410": (4, 4),
}
_CHROMA_MARGIN = 4  # pixels added to a region where chroma does not lie on a plain grid
# H.273 matrix to the weights of red and blue in luma.
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_BT601_WEIGHTS = 0.299, 0.114


class _Swscale(threading.local):
    """A context is slow to set up, and cannot be shared between threads."""

    def __init__(self) -> None:
        self.to_planar = VideoReformatter()
        self.to_bgr = VideoReformatter()


_swscale = _Swscale()


def picture_of(
    frame: av.VideoFrame, layout: Layout, size: tuple[int, int], orientation: Orientation
) -> Pixels | Planes:
    """A decoded frame, upright and scaled to `size`. YUV stays YUV."""
    found = _PLANAR_YUV.fullmatch(_PACKED_YUV.get(frame.format.name, frame.format.name))
    if not found:
        return orientation.apply(pixel_formats.to_pixels(frame, layout, _swscale.to_bgr, size))
    subsampling, bits = found[1], int(found[2] or 8)
    step_x, step_y = _CHROMA_STEPS[subsampling]
    scaled = (frame.width, frame.height) != size
    on_grid = not (frame.interlaced_frame or scaled)
    if any(orientation) and (size[0] % step_x or size[1] % step_y):
        on_grid = False  # Turning moves the part-filled samples to another edge.
    if orientation.transpose and step_x != step_y:
        subsampling, on_grid = "444", False
    name = found[0].replace(found[1], subsampling)
    if scaled or name != frame.format.name:
        method = "BICUBIC" if scaled else "POINT"  # POINT spreads no sample beyond its pixels.
        frame = _swscale.to_planar.reformat(frame, *size, name, interpolation=method, threads=1)
    samples = [_view(frame, index, bits) for index in range(3)]
    for view in samples:
        view.flags.writeable = False  # The decoder predicts later frames from this memory.
    return YuvPlanes(
        [orientation.apply(view) for view in samples] if any(orientation) else samples,
        subsampling,
        bits,
        matrix=int(frame.colorspace),
        full_range=frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj"),
        layout=layout,
        chroma_margin=0 if on_grid else _CHROMA_MARGIN,
    )


@dataclass
class YuvPlanes(Planes):
    samples: list[Pixels]  # Y, U and V, each of (height, width, 1)
    subsampling: str
    bits: int
    matrix: int  # of H.273
    full_range: bool
    layout: Layout  # of `to_pixels`
    chroma_margin: int

    def to_pixels(self) -> Pixels:
        return pixel_formats.to_pixels(self.to_frame(), self.layout, _swscale.to_bgr)

    def small_bgr(self, size_wh: tuple[int, int]) -> NDArray[np.uint8]:
        yuv = cv2.merge([shrink(plane, size_wh) for plane in self.samples])
        if self.bits > 8:
            yuv = cv2.convertScaleAbs(yuv, alpha=2 ** (8 - self.bits))
        return np.asarray(cv2.transform(yuv, self._to_bgr_matrix()), np.uint8)

    def small_grey(self, size_wh: tuple[int, int]) -> NDArray[np.uint8]:
        luma = shrink(self.samples[0], size_wh)
        return np.asarray(cv2.convertScaleAbs(luma, alpha=2 ** (8 - self.bits)), np.uint8)

    def under(self, regions: Sequence[Region]) -> Iterator[Plane]:
        self.samples = [each if each.flags.writeable else each.copy() for each in self.samples]
        luma, *chroma = self.samples
        yield Plane(luma, regions, (127 if self.full_range else 125) << (self.bits - 8))
        height, width = chroma[0].shape[:2]
        touched = [self._chroma_region(region).clipped(width, height) for region in regions]
        for samples in chroma:
            yield Plane(samples, touched, 128 << (self.bits - 8))

    def cropped(self, crop: Crop) -> "YuvPlanes":
        planes = []
        for samples, (step_x, step_y) in zip(self.samples, self._steps(), strict=True):
            left, top = crop.left // step_x, crop.top // step_y
            width, height = math.ceil(crop.size[0] / step_x), math.ceil(crop.size[1] / step_y)
            planes.append(samples[top : top + height, left : left + width])
        return replace(self, samples=planes)

    def padded(self, width: int, height: int) -> "YuvPlanes":
        planes = [
            padded(samples, math.ceil(width / step_x), math.ceil(height / step_y))
            for samples, (step_x, step_y) in zip(self.samples, self._steps(), strict=True)
        ]
        return replace(self, samples=planes)

    def to_frame(self) -> av.VideoFrame:
        """A new frame, so that no captions or other side data of the source reach an encoder."""
        height, width = self.samples[0].shape[:2]
        depth = f"{self.bits}le" if self.bits > 8 else ""
        frame = av.VideoFrame(width, height, f"yuv{self.subsampling}p{depth}")
        frame.colorspace = self.matrix
        frame.color_range = ColorRange.JPEG if self.full_range else ColorRange.MPEG
        for index, samples in enumerate(self.samples):
            if self.bits > 8:  # A blur can overshoot the bits that are in use.
                samples = np.minimum(samples, (1 << self.bits) - 1)
            _view(frame, index, self.bits)[:] = samples
        return frame

    def _steps(self) -> list[tuple[int, int]]:
        chroma = _CHROMA_STEPS[self.subsampling]
        return [(1, 1), chroma, chroma]

    def _chroma_region(self, region: Region) -> Region:
        """Rounds outwards: a sample that is shared with a hidden pixel holds some of its colour."""
        (step_x, step_y), margin = _CHROMA_STEPS[self.subsampling], self.chroma_margin
        return Region(
            (region.left - margin) // step_x,
            (region.top - margin) // step_y,
            math.ceil((region.right + margin) / step_x),
            math.ceil((region.bottom + margin) / step_y),
        )

    def _to_bgr_matrix(self) -> NDArray[np.float64]:
        """The affine map from 8-bit (Y, U, V, 1) to (B, G, R)."""
        red, blue = _LUMA_WEIGHTS.get(self.matrix, _BT601_WEIGHTS)
        green = 1 - red - blue
        luma = np.array([blue, green, red])
        blue_difference = ((1, 0, 0) - luma) / (2 * (1 - blue))
        red_difference = ((0, 0, 1) - luma) / (2 * (1 - red))
        from_bgr = np.array([luma, blue_difference, red_difference])
        if not self.full_range:
            from_bgr *= [[219 / 255], [224 / 255], [224 / 255]]
        to_bgr = np.linalg.inv(from_bgr)
        black = 0 if self.full_range else 16, 128, 128
        return np.column_stack([to_bgr, -to_bgr @ black])


def padded(samples: Pixels, width: int, height: int) -> Pixels:
    """Repeats the last column and row up to this size."""
    rows, columns = height - samples.shape[0], width - samples.shape[1]
    if not rows and not columns:
        return samples
    return np.pad(samples, ((0, rows), (0, columns), (0, 0)), mode="edge")


def _view(frame: av.VideoFrame, index: int, bits: int) -> Pixels:
    return pixel_formats.plane_view(frame, index, np.dtype("<u2" if bits > 8 else "u1"), 1)
