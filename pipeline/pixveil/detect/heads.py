"""`--classes head`: people are tracked as usual, and only the top of each region is hidden."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from pixveil.detect.ahead import Search
from pixveil.frame import NO_TRACK, PERSON, Frame, Region

HEAD = "head"

_MIN_UPRIGHT_ASPECT = 1.5  # Height over width. In a squatter region, the head could be anywhere.
# A region has a margin above, and can hold somebody else who stands lower in the picture.
_HEIGHT_SHARE = 0.5  # Of an upright region's height, which is kept from its top,
_WIDTH_SHARE = 0.9  # or of its width if that is more, as for somebody whose legs are out of sight.
_CLOSE_UP_SHARE = 0.6  # Of the frame's height. A taller region that the frame cuts is a close-up.
_SAME_HEAD_SHARE = 0.55  # Of a face's region. With more inside a person's head, it joins that.


class FrameShape(NamedTuple):
    width: int
    height: int
    pixel_aspect: float = 1


def search_heads(search: Search, frames: Iterable[Frame]) -> Iterator[list[Region]]:
    """Wraps a search for upright people, and for faces that it labels `head`."""
    shapes: deque[FrameShape] = deque()

    def measured() -> Iterator[Frame]:
        for frame in frames:
            shapes.append(FrameShape(frame.width, frame.height, float(frame.pixel_aspect)))
            yield frame

    for regions in search(measured()):
        yield heads_among(regions, shapes.popleft())


def heads_among(regions: list[Region], frame: FrameShape) -> list[Region]:
    """Motion and other classes pass through whole."""
    heads = [_head_of(region, frame) for region in regions if region.label == PERSON]
    others = []
    for region in regions:
        if region.label == PERSON:
            continue
        at = _owner(region, heads) if region.label == HEAD else None
        if at is None:
            others.append(region)
        else:
            heads[at] = _joined(heads[at], region)
    return heads + others


def _head_of(person: Region, frame: FrameShape) -> Region:
    width = (person.right - person.left) * frame.pixel_aspect
    height = person.bottom - person.top
    # The frame's edge can cut a face or somebody lying down to an upright shape.
    is_cut = person.left <= 0 or person.right >= frame.width
    close_up = (is_cut or person.top <= 0) and person.bottom >= frame.height
    if height < _MIN_UPRIGHT_ASPECT * width or (
        close_up and height > _CLOSE_UP_SHARE * frame.height
    ):
        return replace(person, label=HEAD)
    kept = max(_HEIGHT_SHARE * height, _WIDTH_SHARE * width)
    return replace(person, bottom=person.top + round(kept), label=HEAD)


def _owner(face: Region, heads: list[Region]) -> int | None:
    """Of the heads that hold this face, a confirmed one comes first, then the best centred."""

    def rank(at: int) -> tuple[bool, int]:
        head = heads[at]
        return head.track == NO_TRACK, abs(head.left + head.right - face.left - face.right)

    holders = [
        at for at, head in enumerate(heads) if _overlap(face, head) > _SAME_HEAD_SHARE * face.area
    ]
    return min(holders, key=rank, default=None)


def _overlap(first: Region, second: Region) -> int:
    left, top = max(first.left, second.left), max(first.top, second.top)
    return Region(left, top, min(first.right, second.right), min(first.bottom, second.bottom)).area


def _joined(head: Region, face: Region) -> Region:
    return replace(
        head,
        left=min(head.left, face.left),
        top=min(head.top, face.top),
        right=max(head.right, face.right),
        bottom=max(head.bottom, face.bottom),
        track=face.track if head.track == NO_TRACK else head.track,
    )
