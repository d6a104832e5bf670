"""When each person of a clip appears, and the frame that shows them best."""

import math
from collections import defaultdict

from pixveil.regions.document import Clip, Keyframe, Track
from pixveil.regions.document_builder import overlap

_CANDIDATES = 24  # Frames that are considered for a portrait.


def tracks_by_person(clip: Clip) -> dict[int, list[Track]]:
    """Each list is in order of time."""
    grouped = defaultdict(list)
    for track in clip.tracks:
        if track.person is not None:
            grouped[track.person].append(track)
    return {person: sorted(own, key=lambda t: t.first) for person, own in grouped.items()}


def stretches(tracks: list[Track]) -> list[tuple[int, int]]:
    """The first and last frame of each unbroken appearance. `tracks` are in order of time."""
    found: list[tuple[int, int]] = []
    for track in tracks:
        if found and track.first <= found[-1][1] + 1:
            found[-1] = found[-1][0], max(found[-1][1], track.last)
        else:
            found.append((track.first, track.last))
    return found


def portrait(clip: Clip, person: int) -> Keyframe | None:
    """Where they are large, seen, whole and alone."""
    if not (own := clip.tracks_of(person)):
        return None
    first, last = own[0].first, max(track.last for track in own)
    others = [
        track
        for track in clip.tracks
        if track.person not in (None, person) and track.first <= last and track.last >= first
    ]
    frames = [(track, frame) for track in own for frame in range(track.first, track.last + 1)]
    step = -(-len(frames) // _CANDIDATES)

    def merit(keyframe: Keyframe) -> float:
        body = keyframe.body or keyframe.box
        area = overlap(body, body)
        beside = filter(None, (track.at(keyframe.frame) for track in others))
        shared = sum(overlap(body, each.body or each.box) for each in beside)
        cut_off = min(body[0], body[1], clip.width - body[2], clip.height - body[3]) <= 0
        # Height alone, since a box grows wide where it is unsure.
        faults = 1 + 20 * shared / area + cut_off + bool(keyframe.slack)
        return math.sqrt(body[3] - body[1]) / faults

    candidates = (track.at(frame) for track, frame in frames[step // 2 :: step])
    return max(filter(None, candidates), key=merit)
