"""Follows a box that somebody drew, forwards and backwards, until it leaves or is lost."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pixveil.detect.detections import Floats
from pixveil.detect.detector import Image, resized
from pixveil.frame import Frame
from pixveil.regions.document import Box, Clip, Keyframe
from pixveil.regions.document_builder import overlap
from pixveil.review.correlation_tracker import TEMPLATE_PIXELS, CorrelationTracker
from pixveil.storage.seeking import FrameSeeker

MAX_SECONDS = 60  # Each way. A box that has stuck to the scenery would otherwise never end.
_HIDDEN_SECONDS = 1.5  # For which somebody who is not seen is still covered, and looked for.
_MARGIN = 0.2  # Around a body, in geometric means of its sides.
_STRAY_SPEED = 0.5  # Of somebody who is not seen, in those lengths a second.
_MIN_INSIDE = 0.25  # Of a box. With less of it in the picture, its person is leaving.
_REWIND_BYTES = 96 << 20  # Of frames that are held to be gone through backwards.
_REWIND_SECONDS = 4


@dataclass
class Followed:
    keyframes: list[Keyframe] = field(default_factory=list)
    """In order of time, without the frame that it began in."""
    lost: list[int] = field(default_factory=list)
    """Frames at which it ended inside the picture, and so perhaps too soon."""


def with_margin(clip: Clip, frame: int, body_xyxy: Floats, unseen: float = 0) -> Keyframe | None:
    """None if the body lies outside the picture. `unseen` is in seconds."""
    length = math.sqrt((body_xyxy[2:] - body_xyxy[:2]).prod())
    slack = math.ceil(_STRAY_SPEED * unseen * length)
    body, box = (_whole(clip, body_xyxy, by) for by in (0, _MARGIN * length + slack))
    return Keyframe(frame, box, body, slack) if body[0] < body[2] and body[1] < body[3] else None


def follow(
    clip: Clip,
    seeker: FrameSeeker,
    start: Keyframe,
    go_on: Callable[[int], bool],
    *,
    backwards: bool = True,
) -> Followed:
    """`go_on` is told how many frames are done, and stops the work by returning False."""
    body = np.array(start.body or start.box, float)
    # The tracker resamples without averaging, so it is given little more than it needs.
    scale = min(1, 1.5 * math.sqrt(TEMPLATE_PIXELS / (body[2:] - body[:2]).prod()))
    size = max(1, round(scale * clip.width)), max(1, round(scale * clip.height))
    to_small = np.tile(np.divide(size, (clip.width, clip.height)), 2)

    def picture(number: int) -> Image | None:
        frame = seeker.at(clip.times[number]).frame
        return None if frame is None else resized(Frame(frame.plain()).bgr(), *size)

    followed, now = Followed(), clip.seconds(start.frame)
    if (first := picture(start.frame)) is None:
        return followed
    ahead = range(start.frame + 1, clip.frame_at(now + MAX_SECONDS) + 1)
    behind = range(clip.frame_at(now - MAX_SECONDS), start.frame)
    passes: list[Iterable[tuple[int, Image | None]]] = [((n, picture(n)) for n in ahead)]
    if backwards:
        rate = clip.frames / clip.seconds(clip.frames)
        held = max(1, min(_REWIND_BYTES // first.nbytes, round(_REWIND_SECONDS * rate)))
        passes.append(_rewound(behind, held, picture))
    for pictures, end in zip(passes, (clip.frames - 1, 0), strict=False):
        tracker, last = CorrelationTracker(first, body * to_small), start
        for last in _tracked(clip, tracker, pictures, to_small, now):
            followed.keyframes.append(last)
            if not go_on(len(followed.keyframes)):
                break
        if last.frame != end and not _is_at_edge(clip, last.body or last.box):
            followed.lost.append(last.frame)
    followed.keyframes.sort(key=lambda keyframe: keyframe.frame)
    return followed


def _tracked(
    clip: Clip,
    tracker: CorrelationTracker,
    pictures: Iterable[tuple[int, Image | None]],
    to_small: Floats,
    seen: float,
) -> Iterator[Keyframe]:
    for number, picture in pictures:
        if picture is None:  # The file is damaged here.
            return
        now = clip.seconds(number)
        if tracker.update(picture):
            seen = now
        body = tracker.box_xyxy / to_small
        keyframe = with_margin(clip, number, body, abs(now - seen))
        if keyframe is None or keyframe.body is None:
            return
        yield keyframe
        inside = overlap(keyframe.body, keyframe.body) / (body[2:] - body[:2]).prod()
        if abs(now - seen) > _HIDDEN_SECONDS or inside < _MIN_INSIDE:
            return


def _rewound(
    numbers: range, held: int, picture: Callable[[int], Image | None]
) -> Iterator[tuple[int, Image | None]]:
    """Decoders only go forwards, so a stretch at a time is decoded and then reversed."""
    for stop in range(len(numbers), 0, -held):
        yield from reversed([(n, picture(n)) for n in numbers[max(stop - held, 0) : stop]])


def _whole(clip: Clip, box_xyxy: Floats, margin: float) -> Box:
    edges = np.concatenate([np.floor(box_xyxy[:2] - margin), np.ceil(box_xyxy[2:] + margin)])
    left, top, right, bottom = edges.clip(0, [clip.width, clip.height] * 2).astype(int).tolist()
    return left, top, right, bottom


def _is_at_edge(clip: Clip, box: Box) -> bool:
    return min(box[0], box[1], clip.width - box[2], clip.height - box[3]) <= 0
