"""The values that pass between decoding, detection, encryption and writing."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
"""C-contiguous (height, width, channels) of uint8 or uint16: grey, BGR or BGRA."""

SECOND = 1_000_000  # Spans are whole microseconds, so that they meet exactly.
FOR_EVER = 1 << 62

_TWO_STEP_SCALE = 0.45  # Under this share of its width, a picture is shrunk in two steps.

NO_TRACK = -1
PERSON = "person"

# Labels of regions that stand for nobody in particular.
MOTION = "motion"  # movement that no track explains
ZONE = "zone"  # an area that the operator always hides
WHOLE_FRAME = "frame"  # a recorded frame that was not searched, or not trusted
NOT_SEARCHED = "not searched"  # a frame of a sealed original that no record describes
CROWD = "crowd"  # what is left of a frame with too many regions, joined into one


class Layout(IntEnum):
    """The channels and sample size of a picture. The values are stored in protected files."""

    GREY8 = 1
    BGR8 = 2
    BGRA8 = 3
    GREY16 = 4
    BGR16 = 5
    BGRA16 = 6

    @property
    def channels(self) -> int:
        return (1, 3, 4)[(self - 1) % 3]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("<u2" if self >= Layout.GREY16 else "u1")

    @classmethod
    def of(cls, pixels: Pixels) -> "Layout":
        return cls((1, 3, 4).index(pixels.shape[2]) + (4 if pixels.itemsize == 2 else 1))


@dataclass(frozen=True, slots=True)
class Region:
    """A box to hide, in whole pixels from the top left corner of the upright frame.

    Attributes:
        left: The first column.
        top: The first row.
        right: The column after the last.
        bottom: The row after the last.
        track: A number that the same person has in every frame, for `reveal --track`; -1 for none.
        label: What it is.
        score: How sure the detector was. It is not stored.

    Examples:
        >>> pixveil.Region(10, 20, 40, 100, track=7).area
        2400
    """

    left: int
    top: int
    right: int
    bottom: int
    track: int = NO_TRACK
    label: str = PERSON
    score: float = 1.0

    @property
    def area(self) -> int:
        return max(0, self.right - self.left) * max(0, self.bottom - self.top)

    @property
    def is_person(self) -> bool:
        """Whether it stands for one person, or for one thing of a class that was asked for."""
        return self.track != NO_TRACK or not (self.label in (MOTION, ZONE) or self.is_unsearched)

    @property
    def is_unsearched(self) -> bool:
        """Whether it covers a whole frame because nobody knows who is in it."""
        return self.track == NO_TRACK and self.label in (WHOLE_FRAME, NOT_SEARCHED)

    @property
    def window(self) -> tuple[slice, slice]:
        """Indexes the region in an array of pixels."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def renumbered(self, offset: int) -> "Region":
        return self if self.track == NO_TRACK else replace(self, track=self.track + offset)

    def clipped(self, width: int, height: int) -> "Region":
        """The part inside a frame of this size; its area is 0 if there is none."""
        left, right = (min(max(x, 0), width) for x in (self.left, self.right))
        top, bottom = (min(max(y, 0), height) for y in (self.top, self.bottom))
        return Region(left, top, right, bottom, self.track, self.label, self.score)


def union(regions: Sequence[Region]) -> tuple[Region, NDArray[np.bool_]]:
    """The box around all of `regions`, and which of its pixels they cover."""
    edges = np.array([(r.left, r.top, r.right, r.bottom) for r in regions])
    bounds = Region(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist())
    # Painting a grid of the distinct edges bounds the work by the regions' number, not their area.
    xs, columns = np.unique(edges[:, ::2].ravel(), return_inverse=True)
    ys, rows = np.unique(edges[:, 1::2].ravel(), return_inverse=True)
    cells = np.zeros((len(ys) - 1, len(xs) - 1), bool)
    for (left, right), (top, bottom) in zip(
        columns.reshape(-1, 2), rows.reshape(-1, 2), strict=True
    ):
        cells[top:bottom, left:right] = True
    return bounds, cells.repeat(np.diff(xs), axis=1).repeat(np.diff(ys), axis=0)


class Timed(Protocol):
    """A frame, or a record's description of one."""

    @property
    def index(self) -> int: ...
    @property
    def pts(self) -> int: ...
    @property
    def duration(self) -> int: ...
    @property
    def time_base(self) -> Fraction: ...


def span(frame: Timed) -> tuple[int, int]:
    """When a frame starts and ends, in microseconds. Even a picture's span is not empty."""
    start = round(frame.pts * frame.time_base * SECOND)
    return start, max(start + 1, round((frame.pts + frame.duration) * frame.time_base * SECOND))


def overlaps(frame: Timed, start: int, end: int) -> bool:
    first, stop = span(frame)
    return first < end and stop > start


class Plane(NamedTuple):
    """One component of a picture, with regions in its own coordinates."""

    samples: Pixels
    regions: Sequence[Region]
    grey: int  # its value in a mid-grey pixel


class Planes(ABC):
    """An upright picture in its decoder's pixel format."""

    samples: list[Pixels]  # one array for each component; the first has the picture's size

    @abstractmethod
    def to_pixels(self) -> Pixels: ...

    @abstractmethod
    def small_bgr(self, size_wh: tuple[int, int]) -> NDArray[np.uint8]: ...

    @abstractmethod
    def small_grey(self, size_wh: tuple[int, int]) -> NDArray[np.uint8]: ...

    @abstractmethod
    def under(self, regions: Sequence[Region]) -> Iterator[Plane]:
        """Each plane, with every sample that `regions` touch."""


class _LazyPixels:
    """`Frame.pixels`. Reading it replaces the planes, so no change to it can go unseen."""

    def __get__(self, frame: "Frame | None", _owner: object = None) -> Pixels:
        if frame is None:
            raise AttributeError("pixels")  # This tells `dataclass` that there is no default.
        if isinstance(frame._picture, Planes):
            frame._picture = frame._picture.to_pixels()
        return frame._picture

    def __set__(self, frame: "Frame", picture: Pixels | Planes) -> None:
        frame._picture = picture


@dataclass
class Frame:
    """One upright picture, as a `Reader` yields it.

    Attributes:
        pixels: An array of (height, width, channels): grey, BGR or BGRA, of uint8 or uint16.
        index: Its place in the video, from 0.
        pts: When it is shown, in units of `time_base` from the first frame.
        duration: How long it is shown, likewise.
        time_base: The seconds in one unit.
        regions: What was hidden in it.
    """

    _picture: Pixels | Planes = field(init=False, repr=False, compare=False)
    pixels: _LazyPixels = _LazyPixels()
    index: int = 0
    pts: int = 0
    duration: int = 0
    time_base: Fraction = Fraction(1)
    pixel_aspect: Fraction = Fraction(1)
    source_pts: int | None = None  # as the source gives it, before any shifting or mending
    lost: int = 0  # how many frames before this one a damaged source seems to lack
    turned: bool = False  # whether a photo's pixels are stored another way up
    regions: Sequence[Region] = ()  # only where it comes from a protected file

    @property
    def planes(self) -> Planes | None:
        """The decoder's planes, until `pixels` is read."""
        return self._picture if isinstance(self._picture, Planes) else None

    @property
    def width(self) -> int:
        return int(self._arrays()[0].shape[1])

    @property
    def height(self) -> int:
        return int(self._arrays()[0].shape[0])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays())

    @property
    def seconds(self) -> float:
        return float(self.pts * self.time_base)

    def bgr(self) -> NDArray[np.uint8]:
        """The frame as a detector needs it: 8-bit BGR. May be the frame's own memory."""
        whole = self.planes.to_pixels() if self.planes else self.pixels
        pixels = whole[..., :3]
        if whole.shape[2] == 4 and not np.ptp(pixels[::4, ::4], axis=(0, 1)).any():
            pixels = whole[..., 3:]  # One flat colour: the picture is in the alpha channel.
        if pixels.itemsize == 2:
            pixels = _to_8_bits(pixels)
        if pixels.shape[2] == 1:
            pixels = np.repeat(pixels, 3, axis=2)
        return np.ascontiguousarray(pixels)

    def small_bgr(self, size_wh: tuple[int, int]) -> NDArray[np.uint8]:
        """A scaled copy. Planes are scaled before they are converted, which is far cheaper."""
        return self.planes.small_bgr(size_wh) if self.planes else shrink(self.bgr(), size_wh)

    def small_grey(self, size_wh: tuple[int, int]) -> NDArray[np.uint8]:
        """A scaled copy of (height, width), from luma or else from green."""
        if self.planes:
            return self.planes.small_grey(size_wh)
        return np.ascontiguousarray(self.small_bgr(size_wh)[..., 1])

    def _arrays(self) -> list[Pixels]:
        return self.planes.samples if self.planes else [self.pixels]


def shrink(samples: Pixels, size_wh: tuple[int, int]) -> Pixels:
    """Averaging every pixel of a large frame is slow; 16 for each new one will do."""
    import cv2  # Slow to load, and the ciphers and fields do without it.

    width, height = size_wh
    if width < _TWO_STEP_SCALE * samples.shape[1]:
        samples = cv2.resize(samples, (2 * width, 2 * height))
    return cv2.resize(samples, size_wh)


def _to_8_bits(samples: Pixels) -> NDArray[np.uint8]:
    """Industrial and thermal cameras use a narrow band of the 16 bits, which a shift flattens."""
    low, high = np.percentile(samples[::4, ::4], (0.5, 99.5)).astype(np.float32)
    if high - low >= 1 << 14:
        return (samples >> 8).astype(np.uint8)
    stretched: NDArray[np.float32] = (samples - low) * (255 / max(high - low, 1))
    return stretched.clip(0, 255).astype(np.uint8)
