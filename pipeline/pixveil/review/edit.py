"""The corrections that an editor makes. Each returns a new clip, and leaves the old one whole.

Parts that an edit does not touch are shared, so undoing is cheap, and a reader needs no lock.
The sentence that each adds to `corrections` goes into a disclosure's report, so it names nobody.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from pixveil.errors import UsageError
from pixveil.frame import PERSON, ZONE
from pixveil.regions.document import (
    BLEEP,
    MUTE,
    Box,
    Clip,
    Doubt,
    Keyframe,
    MutedSpan,
    Person,
    ProposedJoin,
    Track,
)
from pixveil.regions.document_builder import overlap
from pixveil.review.follow import with_margin

_EASE_SECONDS = 0.5  # On each side of a moved box, over which its track bends towards it.
_APART_SECONDS = 0.3  # Two boxes that are apart for longer than this are two people.
_NAME_LENGTH = 200  # Characters.


def draw(clip: Clip, frame: int, box: Box) -> Clip:
    """Adds a person who is in one frame. Their track is the clip's last."""
    person, keyframe = Person(_free_id(clip.people)), Keyframe(frame, _inside(clip, box))
    if clip.frames > 1:  # The frames that it is followed into will have a margin too.
        keyframe = with_margin(clip, frame, np.array(keyframe.box, float)) or keyframe
    track = Track(_free_id(clip.tracks), [keyframe], person.id)
    said = f"Drew person {person.id} at {_clock(clip, frame)}."
    return _edited(clip, said, people=[*clip.people, person], tracks=[*clip.tracks, track])


def draw_area(clip: Clip, box: Box) -> Clip:
    """Hides one place, such as a screen or a window, in every frame."""
    keyframes = [Keyframe(frame, _inside(clip, box)) for frame in sorted({0, clip.frames - 1})]
    track = Track(_free_id(clip.tracks), keyframes, None, ZONE)
    return _edited(clip, "Covered an area throughout.", tracks=[*clip.tracks, track])


def lengthen(clip: Clip, number: int, keyframes: Sequence[Keyframe], lost: Iterable[int]) -> Clip:
    """Adds those of `keyframes` that lie outside a track, and a doubt at each frame of `lost`."""
    track = track_of(clip, number)
    before = [each for each in keyframes if each.frame < track.first]
    after = [each for each in keyframes if each.frame > track.last]
    longer = replace(track, keyframes=[*before, *track.keyframes, *after])
    people = [] if track.person is None else [track.person]
    doubts = [Doubt(frame, frame, people, "a drawn box was followed no further") for frame in lost]
    return replace(clip, tracks=_swapped(clip, track, [longer]), doubts=[*clip.doubts, *doubts])


def place(clip: Clip, number: int, frame: int, box: Box, *, body: bool = False) -> Clip:
    """Moves or resizes a track's box in one frame, or with `body`, its person within the margin.

    Nearby frames follow part of the way, but nothing that was hidden in them is uncovered.
    """
    track, box = track_of(clip, number), _inside(clip, box)
    if (old := track.at(frame)) is None:
        raise UsageError(f"that box is not in the frame at {_clock(clip, frame)}")
    said = f"Moved the box of {_who(track)} at {_clock(clip, frame)}."
    if track.label == ZONE and len({each.box for each in track.keyframes}) == 1:
        fixed = replace(track, keyframes=[Keyframe(each.frame, box) for each in track.keyframes])
        return _edited(clip, said, tracks=_swapped(clip, track, [fixed]))
    shift = [new - was for new, was in zip(box, (body and old.body) or old.box, strict=True)]
    now = clip.seconds(frame)
    first = max(track.first, min(frame - 1, clip.frame_at(now - _EASE_SECONDS)))
    last = min(track.last, max(frame + 1, clip.frame_at(now + _EASE_SECONDS) + 1))
    eased = []
    for near in filter(None, map(track.at, range(first, last + 1))):
        share = max(0.0, 1 - abs(clip.seconds(near.frame) - now) / _EASE_SECONDS)
        if near.frame == frame:
            near = Keyframe(frame, _around(near.box, box), box) if body else Keyframe(frame, box)
        elif moved := _shifted(clip, (body and near.body) or near.box, shift, share):
            kept = moved if body else near.body
            near = Keyframe(near.frame, _around(near.box, moved), kept, near.slack)
        eased.append(near)
    others = [each for each in track.keyframes if not first <= each.frame <= last]
    bent = replace(track, keyframes=sorted(others + eased, key=lambda each: each.frame))
    return _edited(clip, said, tracks=_swapped(clip, track, [bent]))


def cut(clip: Clip, number: int, frame: int) -> Clip:
    """Ends a track at a frame, so that it can be followed from there again."""
    track = track_of(clip, number)
    if track.at(frame) is None:
        raise UsageError(f"that box is not in the frame at {_clock(clip, frame)}")
    said = f"Tracked {_who(track)} again from {_clock(clip, frame)}."
    return _edited(clip, said, tracks=_swapped(clip, track, [_part(track, track.first, frame)]))


def delete_track(clip: Clip, number: int) -> Clip:
    track = track_of(clip, number)
    times = f"{_clock(clip, track.first)} to {_clock(clip, track.last + 1)}"
    said = f"Removed a box of {_who(track)}, from {times}."
    return _without_absent(_edited(clip, said, tracks=_swapped(clip, track, [])), [track.person])


def delete_people(clip: Clip, people: Collection[int]) -> Clip:
    said = f"Removed {_listed(clip, people)}, as not being anybody."
    tracks = [track for track in clip.tracks if track.person not in people]
    return _without_absent(_edited(clip, said, tracks=tracks), people)


def split(clip: Clip, person: int, frame: int) -> Clip:
    """From `frame` on, somebody is somebody else: the last of the clip's people."""
    own = clip.tracks_of(person)
    if not (own and own[0].first < frame <= max(track.last for track in own)):
        raise UsageError(
            f"person {person} does not appear both before and after {_clock(clip, frame)}",
            "go to the first frame in which the box is on somebody else",
        )
    other, tracks, free = Person(_free_id(clip.people)), [], _free_id(clip.tracks)
    for track in clip.tracks:
        if track.person != person or track.last < frame:
            tracks.append(track)
        elif track.first >= frame:
            tracks.append(replace(track, person=other.id))
        else:
            rest = replace(_part(track, frame, track.last), id=free, person=other.id)
            tracks += [_part(track, track.first, frame - 1), rest]
            free += 1
    doubts = [_renamed(d, {person}, other.id) if d.first >= frame else d for d in clip.doubts]
    joins = [replace(j, earlier=other.id) if j.earlier == person else j for j in clip.joins]
    said = f"Split person {other.id} from person {person} at {_clock(clip, frame)}."
    people = [*clip.people, other]
    return _edited(clip, said, people=people, tracks=tracks, doubts=doubts, joins=joins)


def merge(clip: Clip, people: Sequence[int]) -> Clip:
    """Makes one person of several, under the id of the first."""
    said = f"Joined {_listed(clip, people)} as one person."
    if len(joined := set(people)) < 2:
        raise UsageError("merging takes two people or more", "Shift-click adds to the choice")
    for first, second in combinations(sorted(joined), 2):
        if (frame := _seen_apart(clip, first, second)) is not None:
            raise UsageError(
                f"people {first} and {second} are both on screen at {_clock(clip, frame)}",
                "if a box passes from one person to another, split it there first",
            )
    kept, names = people[0], {person.id: person.name for person in clip.people}
    name = next(filter(None, (names[number] for number in people)), "")
    joins: dict[frozenset[int], ProposedJoin] = {}
    for join in clip.joins:
        earlier, later = (kept if n in joined else n for n in (join.earlier, join.later))
        if earlier != later:
            renamed = replace(join, earlier=earlier, later=later)
            joins.setdefault(frozenset((earlier, later)), renamed)
    return _edited(
        clip,
        said,
        people=[
            replace(person, name=name) if person.id == kept else person
            for person in clip.people
            if person.id == kept or person.id not in joined
        ],
        tracks=[replace(t, person=kept) if t.person in joined else t for t in clip.tracks],
        doubts=[_renamed(doubt, joined, kept) for doubt in clip.doubts],
        joins=[j for pair, j in joins.items() if kept not in pair or _may_join(clip, j, joined)],
    )


def assign(clip: Clip, number: int, person: int) -> Clip:
    """Says who is in an area that belonged to nobody."""
    track, who = track_of(clip, number), _listed(clip, [person])
    if track.person is not None or track.label != PERSON:
        raise UsageError("only a box on an unknown person can be given to somebody")
    times = f"{_clock(clip, track.first)} to {_clock(clip, track.last + 1)}"
    tracks = _swapped(clip, track, [replace(track, person=person)])
    if (frame := _apart([track], clip.tracks_of(person), clip)) is not None:
        raise UsageError(f"{who} is somewhere else at {_clock(clip, frame)}")
    return _edited(clip, f"Gave a box to {who}, from {times}.", tracks=tracks)


def rename(clip: Clip, person: int, name: str) -> Clip:
    _listed(clip, [person])
    name = " ".join(name.encode(errors="replace").decode().split())[:_NAME_LENGTH]
    return replace(
        clip, people=[replace(p, name=name) if p.id == person else p for p in clip.people]
    )


def disclose(clip: Clip, people: Collection[int]) -> Clip:
    """Marks whom `reveal --regions` shows."""
    return replace(clip, people=[replace(p, disclosed=p.id in people) for p in clip.people])


def set_sound(clip: Clip, start: float, end: float, kind: str | None) -> Clip:
    """Mutes or bleeps a span of seconds, whatever it was before. None makes it audible."""
    start, end = max(start, 0.0), min(end, clip.seconds(clip.frames))
    if not start < end or kind not in (MUTE, BLEEP, None):
        raise UsageError("that is no span of the sound", "drag across the waveform first")
    pieces = [] if kind is None else [MutedSpan(start, end, kind)]
    for old in clip.muted:
        pieces += [replace(old, end=min(old.end, start)), replace(old, start=max(old.start, end))]
    muted = sorted((each for each in pieces if each.start < each.end), key=lambda each: each.start)
    verb = {MUTE: "Muted", BLEEP: "Bleeped", None: "Restored"}[kind]
    return _edited(clip, f"{verb} the sound from {start:.2f} s to {end:.2f} s.", muted=muted)


def dismiss_doubt(clip: Clip, frame: int, people: Sequence[int], reason: str) -> Clip:
    settled = frame, list(people), reason
    return replace(
        clip, doubts=[d for d in clip.doubts if (d.first, d.people, d.reason) != settled]
    )


def dismiss_join(clip: Clip, people: Collection[int]) -> Clip:
    return replace(clip, joins=[j for j in clip.joins if {j.earlier, j.later} != set(people)])


def track_of(clip: Clip, number: int) -> Track:
    for track in clip.tracks:
        if track.id == number:
            return track
    raise UsageError("that box is no longer there")


def _may_join(clip: Clip, join: ProposedJoin, joined: set[int]) -> bool:
    """A proposal lapses if its other person was on screen beside any of those now joined."""
    (other,) = {join.earlier, join.later} - joined
    return all(_seen_apart(clip, other, person) is None for person in joined)


def _seen_apart(clip: Clip, first: int, second: int) -> int | None:
    """A frame that proves them to be two people. Boxes that touch may be two of one person."""
    return _apart(clip.tracks_of(first), clip.tracks_of(second), clip)


def _apart(some: list[Track], others: list[Track], clip: Clip) -> int | None:
    for one, other in product(some, others):
        since = None
        for frame, a, b in _together(one, other):
            if a.slack or b.slack or overlap(a.body or a.box, b.body or b.box):
                since = None
                continue
            since = frame if since is None else since
            if clip.frames == 1 or clip.seconds(frame + 1) - clip.seconds(since) > _APART_SECONDS:
                return since
    return None


def _together(one: Track, other: Track) -> Iterator[tuple[int, Keyframe, Keyframe]]:
    for frame in range(max(one.first, other.first), min(one.last, other.last) + 1):
        if (a := one.at(frame)) and (b := other.at(frame)):
            yield frame, a, b


def _edited(clip: Clip, said: str, **changes: Any) -> Clip:
    return replace(clip, corrections=[*clip.corrections, said], **changes)


def _swapped(clip: Clip, old: Track, new: list[Track]) -> list[Track]:
    return [each for track in clip.tracks for each in (new if track is old else [track])]


def _part(track: Track, first: int, last: int) -> Track:
    ends = filter(None, map(track.at, {first, last}))
    inner = (each for each in track.keyframes if first < each.frame < last)
    return replace(track, keyframes=sorted([*ends, *inner], key=lambda each: each.frame))


def _without_absent(clip: Clip, candidates: Iterable[int | None]) -> Clip:
    gone = set(candidates) - {track.person for track in clip.tracks}
    doubts = [
        replace(doubt, people=left)
        for doubt in clip.doubts
        if (left := [n for n in doubt.people if n not in gone]) or not doubt.people
    ]
    people = [person for person in clip.people if person.id not in gone]
    joins = [join for join in clip.joins if not gone & {join.earlier, join.later}]
    return replace(clip, people=people, joins=joins, doubts=doubts)


def _renamed(doubt: Doubt, old: set[int], new: int) -> Doubt:
    return replace(doubt, people=list(dict.fromkeys(new if n in old else n for n in doubt.people)))


def _free_id(things: Iterable[Person | Track]) -> int:
    return max((thing.id for thing in things), default=0) + 1


def _inside(clip: Clip, box: Box) -> Box:
    if (inside := _shifted(clip, box, (0, 0, 0, 0), 0)) is None:
        raise UsageError("the box is outside the picture")
    return inside


def _shifted(clip: Clip, box: Box, shift: Sequence[int], share: float) -> Box | None:
    """None if nothing of it is left in the picture."""
    left, top, right, bottom = (e + round(share * by) for e, by in zip(box, shift, strict=True))
    left, top, right, bottom = (
        max(left, 0),
        max(top, 0),
        min(right, clip.width),
        min(bottom, clip.height),
    )
    return (left, top, right, bottom) if left < right and top < bottom else None


def _around(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _listed(clip: Clip, people: Collection[int]) -> str:
    """Also checks that they exist."""
    if not people or not set(people) <= {person.id for person in clip.people}:
        raise UsageError("that person is no longer there")
    return ("person " if len(people) == 1 else "people ") + ", ".join(map(str, sorted(people)))


def _who(track: Track) -> str:
    return "an area" if track.person is None else f"person {track.person}"


def _clock(clip: Clip, frame: int) -> str:
    minutes, seconds = divmod(clip.seconds(min(max(frame, 0), clip.frames)), 60)
    return f"{minutes:.0f}:{seconds:05.2f}"
