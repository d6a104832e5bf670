"""Protects frames that a program already has in memory."""

import atexit
import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import groupby
from numbers import Integral
from operator import index as whole_number
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pixveil import limits
from pixveil.detect import DetectSettings
from pixveil.errors import UsageError
from pixveil.frame import NO_TRACK, PERSON, Frame, Layout, Pixels, Region
from pixveil.jobs.options import Options
from pixveil.jobs.protect import Protector
from pixveil.jobs.summary import Summary
from pixveil.keys.identities import KeySources
from pixveil.media.info import MediaInfo
from pixveil.regions.finder import Finder
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.writer import WritePlan
from pixveil.system.atomic import atomic_output, check_target
from pixveil.system.logged import noting_warnings
from pixveil.system.threads import Consumer

_MIN_FPS = 0.001
_MAX_FPS = 1000  # Matroska counts milliseconds.
_FPS_DENOMINATOR = 10_000  # enough to tell that 29.97002997 is 30000/1001
_MAX_SHARE = 2  # of the frame; a detector's normalised boxes can reach a little past its edge

_Given = tuple[Frame, list[Region] | None]
"""None leaves the regions to the detector."""


class Writer:
    """Protects frames that you have as NumPy arrays, with your own boxes or the detector's.

    Memory does not grow with the number of frames. The file gets its name when the `with` block
    ends, or at `close`. There is no file after an error, nor if Ctrl-C or `sys.exit` ends the
    block; to keep what was written, catch them inside it.

    Args:
        target: A `.mkv` for video, or a `.png` for one picture.
        recipients: Who can open it: public keys, or files of them. None is your own key.
        fps: Frames a second.
        mode: `regions` encrypts the regions, and `frames` every pixel.
        model: The detector, by name or path, or a list of them. It is loaded only if a frame
            comes without regions.
        classes: What the detector looks for.
        preset: `fast`, `balanced` or `thorough`.
        device: Where the detector runs: `auto`, `cpu` or `cuda`.
        view: How the camera is mounted: `auto`, `upright`, `left` or `right` (where heads point),
            `upside-down`, or `fisheye` (on a ceiling). The output is never turned.
        cipher: The block cipher.
        backend: What runs the cipher.
        quorum: How many of the recipients it takes to open it. By default, any one.
        sign: An OpenSSH Ed25519 private key to sign it with.
        force: Replace `target` if it exists.

    Attributes:
        summary: What was written. It is complete once the writer is closed.

    Examples:
        >>> import numpy as np
        >>> frame_bgr = np.zeros((480, 640, 3), np.uint8)
        >>> with pixveil.Writer("frames.mkv", recipients=[public_key], fps=25) as writer:
        ...     for step in range(10):
        ...         writer.write(frame_bgr, regions=[pixveil.Region(step, 40, step + 80, 240)])
        >>> writer.summary.frames
        10
    """

    def __init__(
        self,
        target: str | os.PathLike[str],
        recipients: KeySources | None = None,
        *,
        fps: float | Fraction = 25,
        mode: str = "regions",
        model: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
        classes: str | Iterable[str] = "person",
        preset: str = "balanced",
        device: str = "auto",
        view: str = "auto",
        cipher: str = "pipo-128",
        backend: str = "auto",
        quorum: int | None = None,
        sign: str | os.PathLike[str] | None = None,
        force: bool = False,
    ) -> None:
        self._target, self._force = Path(target), force
        options = Options.parse(mode=mode, cipher=cipher, backend=backend, quorum=quorum, sign=sign)
        detection = DetectSettings.parse(
            model=model, classes=classes, preset=preset, device=device, view=view
        )
        detection.check()
        self._mode = options.mode_for(self._target)
        if self._mode.covers:
            raise UsageError(
                f"{self._mode.name} mode keeps a source file, and a Writer has none",
                "use regions or frames mode, or save the frames and call protect",
            )
        if not _MIN_FPS <= fps <= _MAX_FPS:
            raise UsageError(f"fps must be from {_MIN_FPS} to {_MAX_FPS}, not {fps}")
        self._rate = Fraction(float(fps)).limit_denominator(_FPS_DENOMINATOR)
        self._video = self._target.suffix.lower() in self._mode.video_suffixes
        self._protector = Protector(options, detection, recipients)
        check_target(self._target, force=force, sources=self._protector.inputs)
        self.summary = Summary(
            self._target, self._target, self._mode.name.value, searched=self._mode.has_tracks
        )
        self._finder: Finder | None = None
        self._info: MediaInfo | None = None
        self._given = 0
        self._outside = 0  # boxes that had no pixel in their frame
        self._closed = False
        self._started = time.perf_counter()
        self._storing = Consumer(self._store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._set_closed()
            self._storing.abandon()

    def write(
        self, frame: ArrayLike, regions: Iterable[Region | Sequence[float]] | None = None
    ) -> None:
        """Adds a frame. Your array is copied, and never changed.

        Args:
            frame: BGR pixels as (height, width, 3) of uint8. Grey, BGRA and uint16 work too. Every
                frame must be like the first.
            regions: What to hide: each a `Region`, or left, top, right and bottom in pixels.
                Fractions of a pixel are rounded outwards. An empty list hides nothing, and None
                leaves it to the detector.
        """
        if self._closed:
            raise UsageError("the writer is closed")
        pixels = _copy_of(frame)
        info = self._describe(pixels)
        given = None if regions is None else _all_checked(regions, info)
        if not self._mode.has_tracks:
            given = []
        elif given is None:
            self._finder = self._finder or self._protector.finder(self._mode, video=self._video)
        else:
            self._outside += sum(1 for region in given if not region.area)
            given = [region for region in given if region.area]
            limits.check_regions(len(given), self._given)
        number, duration = self._given, 1 if self._video else 0
        if number == 0:
            atexit.register(self._warn_unclosed)
        self._info, self._given = info, number + 1
        self._storing.put((Frame(pixels, number, number, duration, info.time_base), given))

    def close(self) -> None:
        """Finishes the file. A `with` block does this for you."""
        if self._closed:
            return
        self._set_closed()
        if not self._given:
            raise UsageError("no frame was written, so there is no file")
        self._storing.finish()
        if self._outside:
            self.summary.warn(
                f"boxes that are empty or outside the frame hide nothing ({self._outside:,})"
            )
        self.summary.seconds = time.perf_counter() - self._started

    def _set_closed(self) -> None:
        self._closed = True
        atexit.unregister(self._warn_unclosed)

    def _warn_unclosed(self) -> None:
        """The program may have crashed, so its frames are not taken for a whole file."""
        self.summary.warn("it was not written, because its Writer was never closed")

    def _describe(self, pixels: Pixels) -> MediaInfo:
        height, width, _ = pixels.shape
        limits.check_size(width, height, video=self._video)
        info = MediaInfo(width, height, Layout.of(pixels), self._video, 1 / self._rate, self._rate)
        if (first := self._info) and not self._video:
            raise UsageError("a picture holds one frame", "name the output .mkv")
        if first and info != first:
            raise UsageError(
                f"frame {self._given + 1} is {width}x{height} {info.layout.name}, "
                f"and the first was {first.width}x{first.height} {first.layout.name}",
                "give every frame the same size and type",
            )
        return info

    def _store(self, given: Iterator[_Given]) -> None:
        """Runs on a thread of its own, because a detector pulls frames ahead of its results."""
        summary, index = self.summary, TrackIndex()
        assert self._info
        plan = WritePlan(target=self._target, info=self._info, description={}, warn=summary.warn)
        with (
            atomic_output(self._target, force=self._force) as output,
            self._protector.writer(self._mode, output, plan, summary) as writer,
        ):
            for frame, regions in self._with_regions(given, index):
                index.add(frame, regions)
                writer.write(frame, regions)
        summary.count(index)
        if self._mode.has_tracks and not summary.people:
            summary.warn("nobody was hidden; look at the output before you share it")

    def _with_regions(
        self, given: Iterator[_Given], index: TrackIndex
    ) -> Iterator[tuple[Frame, list[Region]]]:
        detected: set[int] = set()  # the detector's track numbers
        shared: set[int] = set()  # those that the caller went on to use too
        for detecting, run in groupby(given, lambda item: item[1] is None):
            if not detecting:
                for frame, own in run:
                    assert own is not None
                    shared |= detected.intersection(region.track for region in own)
                    yield frame, own
                continue
            assert self._finder
            self.summary.model, self.summary.device = self._finder.model, self._finder.device
            # The detector counts from 1 in each run, and a number must never mean two people.
            used = max(index.tracks, default=0)
            found = self._finder.find(frame for frame, _ in run)
            for frame, regions in noting_warnings(found, self.summary.warnings):
                regions = [region.renumbered(used) for region in regions]
                detected.update(region.track for region in regions if region.track != NO_TRACK)
                yield frame, regions
        if shared:
            self.summary.warn(
                f"you and the detector both used track {', '.join(map(str, sorted(shared)))}, "
                "so reveal --track may show two people under one number"
            )


def _copy_of(frame: ArrayLike) -> Pixels:
    array = np.asarray(frame)
    if array.ndim == 2:
        array = array[..., None]
    shaped = array.ndim == 3 and array.shape[2] in (1, 3, 4) and array.size > 0
    if not shaped or array.dtype.kind != "u" or array.itemsize > 2:
        raise UsageError(
            f"a frame cannot be {array.dtype} of shape {np.shape(frame)}",
            "give (height, width, 3) of uint8 in BGR order; grey, BGRA and uint16 work too",
        )
    return np.array(array, f"<u{array.itemsize}", order="C")


def _all_checked(regions: Iterable[Region | Sequence[float]], info: MediaInfo) -> list[Region]:
    if isinstance(regions, str) or not isinstance(regions, Iterable):
        raise UsageError(f"{regions!r} is not a list of regions", "put even one region in a list")
    return [_checked(each, info) for each in regions]


def _checked(given: Region | Sequence[float], info: MediaInfo) -> Region:
    """The part of a caller's box that is in the frame. A box that may be misread is refused."""
    hint = "give left, top, right and bottom, in pixels"
    try:
        if isinstance(given, Region):
            edges: Sequence[float] = given.left, given.top, given.right, given.bottom
            track, label = whole_number(given.track), str(given.label)
        else:
            edges, track, label = tuple(given), NO_TRACK, PERSON
        left, top, right, bottom = map(float, edges)
        region = Region(
            math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom), track, label
        )
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"{given!r} is not a region", hint) from None
    if right < left or bottom < top:
        raise UsageError(f"the region {given!r} ends before it starts", f"{hint}, not a size")
    tiny = 0 < max(map(abs, (left, top, right, bottom))) < _MAX_SHARE
    if tiny and not all(isinstance(edge, Integral) for edge in edges):
        raise UsageError(f"the region {given!r} looks like shares of the frame", hint)
    if not NO_TRACK <= region.track <= limits.TRACK:
        raise UsageError(f"a track is a number from 0 to {limits.TRACK:,}, not {region.track}")
    return region.clipped(info.width, info.height)
