"""The queue of the editor: the moments of a clip that most need a look, the worst first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pixveil.regions.disclosure import window
from pixveil.regions.document import Box, Clip, Track
from pixveil.regions.document_builder import overlap
from pixveil.review.gallery import stretches, tracks_by_person

SHOWING, JOIN, DOUBT, BREAK = "showing", "join", "doubt", "break"

_HIDDEN_SHARE = 0.8  # Of a head. With this much inside one box, what an audit saw is now hidden.

Sightings = Sequence[tuple[int, Box]]
"""The frames and boxes in which an audit saw one person, the clearest first."""


@dataclass(frozen=True)
class Moment:
    kind: str
    frame: int
    people: tuple[int, ...]
    text: str
    box: Box | None = None

    @property
    def key(self) -> str:
        """Stays the same through edits of other things."""
        return f"{self.kind} {self.frame} {self.people} {'' if self.kind == BREAK else self.text}"


def moments(clip: Clip, audited: Iterable[Sightings] = ()) -> Iterator[Moment]:
    people = tracks_by_person(clip)
    for sightings in audited:
        if bare := next((each for each in sightings if not _is_hidden(clip, *each)), None):
            frame, box = bare[0], window(bare[1])  # A model's box may leave out the head.
            yield Moment(SHOWING, frame, (), "the audit saw somebody who is not hidden", box)
    for join in sorted(clip.joins, key=lambda join: -join.likeness):
        if join.earlier in people and join.later in people:
            frame = people[join.later][0].first
            yield Moment(JOIN, frame, (join.earlier, join.later), "may be one person")
    for doubt in sorted(clip.doubts, key=lambda doubt: doubt.first):
        yield Moment(DOUBT, doubt.first, tuple(doubt.people), doubt.reason)
    doubted = {(doubt.first, person) for doubt in clip.doubts for person in doubt.people}
    breaks = (each for person, own in people.items() for each in _breaks(clip, person, own))
    for moment in sorted(breaks, key=lambda moment: moment.frame):
        if (moment.frame, *moment.people) not in doubted:
            yield moment


def _breaks(clip: Clip, person: int, tracks: list[Track]) -> Iterator[Moment]:
    """People come and go at the picture's edge. Elsewhere, they may show before or after."""
    for first, last in stretches(tracks):
        for frame, end, verb in ((first, 0, "appears"), (last, clip.frames - 1, "vanishes")):
            left, top, right, bottom = next(filter(None, (t.at(frame) for t in tracks))).box
            if frame != end and min(left, top, clip.width - right, clip.height - bottom) > 0:
                yield Moment(BREAK, frame, (person,), f"{verb} away from the picture's edge")


def _is_hidden(clip: Clip, frame: int, box: Box) -> bool:
    left, top, right, bottom = box
    quarter = (right - left) // 4
    head = left + quarter, top, right - quarter, top + max(1, (bottom - top) // 6)
    needed = _HIDDEN_SHARE * overlap(head, head)
    return any(overlap(head, keyframe.box) >= needed for _, keyframe in clip.at(frame))
