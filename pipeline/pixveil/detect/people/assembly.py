"""Makes a clip of people from their paths and from what is hidden. No hidden pixel is lost."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from pixveil.detect.detections import Floats, centres, intersection_area, iou, sizes, stacked
from pixveil.detect.people.doubts import doubts
from pixveil.detect.people.joining import Joined
from pixveil.detect.people.paths import Path, Paths
from pixveil.frame import MOTION, PERSON, SECOND, Region
from pixveil.regions.disclosure import window
from pixveil.regions.document import Box, Clip, Keyframe, ProposedJoin, Timeline, Track
from pixveil.regions.document_builder import ClipBuilder, box_of

_HELD_SHARE = 0.6  # Of a body. With more inside a hidden region, that region may be theirs.
_PART_SHARE = 0.6  # Of a region's core. With more inside somebody's body, it is a part of them.
_SAME_HEAD_XY = 0.15, 0.2  # Body heights between the tops of two boxes on one person.
_MARGIN_XYXY = 0.2, 0.12, -0.2, -0.05  # Shares of a hidden region that are taken for its margin.
_UNSEEN_SHARE = 0.8  # Of a hidden track's frames. With nobody seen in more, it is kept as a person,
_MIN_TRAVEL = 0.5  # if it moves by this many of its heights. What does not is scenery.

_Placed = tuple[int | None, str, Keyframe]


class _Body(NamedTuple):
    person: int | None
    box_xyxy: Floats
    slack: float


def assemble(hidden: Clip, joined: Joined, *, drawn: bool = False) -> Clip:
    """`hidden` has a person for each track number.

    `drawn` says that the user gave some of its boxes, which may hold somebody whom no model sees.
    """
    times = np.array(hidden.times[:-1]) / SECOND
    paths = Paths(joined, times, (hidden.width, hidden.height))
    chains = sorted(joined.chains, key=lambda chain: (chain.first.frame, chain.first.box_xyxy[0]))
    ids = {chain: number for number, chain in enumerate(chains, 1)}
    owners = {paths.people[chain]: number for chain, number in ids.items()}
    kept, scenery = _unseen_tracks(hidden, _bodies(list(owners), owners, hidden.frames))
    kept_ids = dict(zip(sorted(kept), count(len(ids) + 1)))
    # What the model took for a person, and neither tracking nor a closer look bore out.
    guesses = set() if drawn else {None, *scenery}

    clip = replace(hidden, people=[], tracks=[])
    builder, timeline = ClipBuilder(clip), Timeline(hidden)
    known = _bodies([*owners, *paths.guesses], owners, hidden.frames)
    glimpsed = _bodies(paths.glimpses, {}, hidden.frames)
    for frame, (bodies, glimpses) in enumerate(zip(known, glimpsed, strict=True)):
        bodies += [each for each in glimpses if not _has_known_head(each.box_xyxy, bodies)]
        builder.place(_placed(clip, frame, bodies, timeline.at(frame), kept_ids, guesses))
    clip.people.sort(key=lambda person: person.id)
    clip.joins = [
        ProposedJoin(ids[link.earlier], ids[link.later], round(link.probability, 2))
        for link in joined.links
    ]
    people = {track.person for track in clip.tracks if track.label == PERSON}
    clip.doubts = doubts(
        clip, ids, [n for n in kept_ids.values() if n in people and clip.frames > 1]
    )
    return clip


def _bodies(paths: Sequence[Path], owners: dict[Path, int], frames: int) -> Iterator[list[_Body]]:
    """Those of each frame."""
    starting = defaultdict(list)
    for path in paths:
        starting[path.first].append(path)
    present: list[Path] = []
    for frame in range(frames):
        present = [path for path in present + starting.pop(frame, []) if path.last >= frame]
        yield [
            _Body(owners.get(p), p.bodies_xyxy[frame - p.first], p.slacks[frame - p.first])
            for p in present
        ]


def _unseen_tracks(hidden: Clip, people: Iterator[list[_Body]]) -> tuple[set[int], set[int]]:
    """The track numbers in which the closer search saw nobody: those to keep, and the scenery.

    Kept are things that are no people, such as cars, and people whom only the tracker saw.
    """
    timeline, frames, unseen = Timeline(hidden), Counter[int](), Counter[int]()
    for frame, bodies in enumerate(people):
        for track, keyframe in timeline.at(frame):
            if track.person is not None:
                frames[track.person] += 1
                unseen[track.person] += not _explains(bodies, keyframe.box)
    boxes = defaultdict[int | None, list[Box]](list)
    for track in hidden.tracks:
        boxes[track.person] += [keyframe.box for keyframe in track.keyframes]

    def moves(number: int) -> bool:
        own = np.array(boxes[number], float)
        return bool(np.ptp(centres(own), axis=0).max() > _MIN_TRAVEL * sizes(own)[:, 1].mean())

    things = {t.person for t in hidden.tracks if t.person is not None and t.label != PERSON}
    missed = {number for number in frames if unseen[number] > _UNSEEN_SHARE * frames[number]}
    kept = things | {number for number in missed if hidden.frames == 1 or moves(number)}
    return kept, missed - kept


def _placed(
    clip: Clip,
    frame: int,
    bodies: list[_Body],
    hidden: Sequence[tuple[Track, Keyframe]],
    kept_ids: dict[int, int],
    guesses: Collection[int | None],
) -> Iterator[_Placed]:
    open_boxes: list[tuple[str, Box]] = []
    for track, keyframe in hidden:
        if track.person in kept_ids:
            body = _body_in(keyframe.box) if track.label == PERSON else None
            yield kept_ids[track.person], track.label, keyframe._replace(body=body)
        elif track.label in (PERSON, MOTION):
            open_boxes.append((MOTION if track.person in guesses else track.label, keyframe.box))
        else:
            yield None, track.label, keyframe
    regions = _regions_of(bodies, [box for _, box in open_boxes])
    for place, (person, box_xyxy, slack) in enumerate(bodies):
        if body := _whole(box_xyxy, clip):
            box = body
            if place in regions:
                box = open_boxes[regions[place]][1]
            elif person is not None:  # Where the tracker had lost them, they are now hidden too.
                box = _whole(np.array(window(body)), clip) or body
            yield person, PERSON, Keyframe(frame, box, body, math.ceil(slack))
    for place, (label, box) in enumerate(open_boxes):
        if place in regions.values():
            continue
        if label == MOTION or _explains(bodies, box):
            yield None, MOTION, Keyframe(frame, box)
        else:
            yield None, PERSON, Keyframe(frame, box, _body_in(box))


def _regions_of(bodies: Sequence[_Body], boxes: Sequence[Box]) -> dict[int, int]:
    """The place in `boxes` of each person's own hidden region, best fits first."""
    own = stacked([body.box_xyxy for body in bodies])
    regions = np.array(boxes, float).reshape(-1, 4)
    held = intersection_area(own, regions) > _HELD_SHARE * sizes(own).prod(axis=1)[:, None]
    fits, pairs = iou(own, regions), dict[int, int]()
    for row, column in sorted(np.argwhere(held).tolist(), key=lambda at: -fits[*at]):
        if bodies[row].person is not None and row not in pairs and column not in pairs.values():
            pairs[row] = column
    return pairs


def _explains(bodies: Sequence[_Body], region: Box) -> bool:
    """Whether a hidden region is around somebody who is known, or around a part of them."""
    own = stacked([body.box_xyxy for body in bodies])
    shared = intersection_area(own, np.array([region], float))[:, 0]
    holds = (shared > _HELD_SHARE * sizes(own).prod(axis=1)).any()
    return bool(holds) or _is_part(np.array(_core(region), float), bodies)


def _has_known_head(box_xyxy: Floats, bodies: Sequence[_Body]) -> bool:
    """Whether a glimpse is a second box on somebody who is known: its top is at their head."""
    middle, top = centres(box_xyxy)[0], box_xyxy[1]
    for person, body, slack in bodies:
        reach_xy = np.multiply(_SAME_HEAD_XY, sizes(body)[1]) + slack
        if (
            person is not None
            and (np.abs([middle - centres(body)[0], top - body[1]]) < reach_xy).all()
        ):
            return True
    return False


def _is_part(box_xyxy: Floats, bodies: Sequence[_Body]) -> bool:
    shared = intersection_area(box_xyxy[None], stacked([body.box_xyxy for body in bodies]))
    return bool((shared > _PART_SHARE * sizes(box_xyxy).prod()).any())


def _body_in(region: Box) -> Box | None:
    """A guess, for somebody upright. Anybody else's head may be anywhere in the region."""
    left, top, right, bottom = region
    return _core(region) if right - left < bottom - top else None


def _core(region: Box) -> Box:
    box = np.array(region, float)
    left, top, right, bottom = (box + np.tile(sizes(box), 2) * _MARGIN_XYXY).tolist()
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def _whole(box_xyxy: Floats, clip: Clip) -> Box | None:
    """In whole pixels inside the picture, if any of it is."""
    left, top, right, bottom = map(round, box_xyxy.tolist())
    inside = Region(left, top, right, bottom).clipped(clip.width, clip.height)
    return box_of(inside) if inside.area else None
