"""What a worker does with one piece, here or on another machine. It needs no key."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pixveil.batch.recipe import check_version
from pixveil.batch.split.pieces import Piece
from pixveil.batch.work import captured, portable
from pixveil.detect import DetectSettings
from pixveil.detect.ahead import Stamp
from pixveil.detect.finder import load_model_finder
from pixveil.errors import BadInput, PixveilError
from pixveil.frame import Frame, Region
from pixveil.media.source import open_source
from pixveil.media.video.read import VideoSource
from pixveil.regions.finder import VideoFile
from pixveil.system.threads import in_thread

_SAMPLES_WH = (12, 8)
_MAX_MEAN_DIFFERENCE = 8  # Grey levels. Decoders differ by less in how they convert colours.


class Signature(NamedTuple):
    """What a worker saw of a frame. A seek that decodes to rubbish would find nobody in it."""

    stamp: Stamp
    samples: bytes

    @classmethod
    def of(cls, frame: Frame) -> "Signature":
        grey = cv2.cvtColor(frame.small_bgr(_SAMPLES_WH), cv2.COLOR_BGR2GRAY)
        return cls(Stamp.of(frame), grey.tobytes())

    def matches(self, other: "Signature") -> bool:
        ours, theirs = (np.frombuffer(each.samples, np.uint8) for each in (self, other))
        difference = cv2.norm(ours, theirs, cv2.NORM_L1) / len(ours)
        return self.stamp == other.stamp and difference <= _MAX_MEAN_DIFFERENCE


class Searched(NamedTuple):
    signature: Signature
    regions: list[Region]


@dataclass(frozen=True, slots=True)
class Task:
    path: Path
    size: int  # of the file, as whoever writes the output sees it
    piece: Piece
    settings: DetectSettings
    version: str


@dataclass
class Result:
    frames: list[Searched] = field(default_factory=list)
    model: str = ""
    error: PixveilError | None = None
    notes: list[tuple[int, str]] = field(default_factory=list)  # logged levels and messages


_thread = threading.local()


def search_piece(task: Task) -> Result:
    """Never raises. The model stays loaded for the thread's next piece."""
    result = Result()
    try:
        check_version(task.version)
        if not task.path.is_file() or task.path.stat().st_size != task.size:
            raise BadInput(
                f"a worker does not see the same {task.path}",
                "every worker must see the same folders under the same paths",
            )
        if getattr(_thread, "settings", None) != task.settings:
            with captured([]):  # The user has heard all this from their own copy of the model.
                _thread.finder = load_model_finder(task.settings, video=True)
            _thread.settings = task.settings
        result.model = _thread.finder.model
        with captured(result.notes):
            result.frames = list(_searched(task))
    except Exception as error:
        result.error = portable(error)
    return result


def _searched(task: Task) -> Iterator[Searched]:
    signatures: deque[Signature] = deque()

    def signed(frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if task.piece.as_pixels:
                frame.pixels = frame.pixels
            signatures.append(Signature.of(frame))
            yield frame

    with in_thread(_frames(task.path, task.piece)) as frames:
        for regions in _thread.finder.search_ahead(signed(frames), VideoFile(task.path, False)):
            yield Searched(signatures.popleft(), regions)


def _frames(path: Path, piece: Piece) -> Generator[Frame]:
    def is_inside(frame: Frame) -> bool:
        return piece.end is None or (frame.source_pts or 0) < piece.end

    with closing(open_source(path, video=True, opencv=False)) as source:
        assert isinstance(source, VideoSource)
        start, index = piece.start, piece.first_index
        frames = source.frames() if start is None else source.frames_from(start, index)
        with closing(frames):
            yield from takewhile(is_inside, frames)
