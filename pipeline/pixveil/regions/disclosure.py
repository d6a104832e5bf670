"""Decides what stays covered in a frame when some of its people are disclosed.

The margins that make hiding safe overlap everybody nearby, so they do not decide this. All that
was hidden stays covered, but for a window on the body of each person who is disclosed, and other
people's bodies are covered inside that window.
"""

from collections.abc import Collection, Sequence

from pixveil.frame import MOTION, PERSON, Region
from pixveil.regions.document import Clip, Keyframe, Track
from pixveil.regions.zones import without


def covers(
    clip: Clip,
    placed: Sequence[tuple[Track, Keyframe]],
    disclosed: Collection[int],
    hidden: Sequence[Region] = (),
) -> list[Region]:
    """The regions to cover in one frame, of which `placed` is `Clip.at`.

    `hidden` is what a protected file hides there, if the clip was not read from that file.
    """
    windows, firm = [], [region for region in hidden if not _gives_way(region)]
    for track, keyframe in placed:
        body = Region(*(keyframe.body or keyframe.box))
        if track.person in disclosed:
            windows.append(body)
        elif track.person is not None or track.label != MOTION:
            firm.append(body)
    covered = [*clip.regions(placed), *hidden]
    for window in windows:
        covered = [piece for region in covered for piece in without(region, window)]
    clipped = (region.clipped(clip.width, clip.height) for region in covered + firm)
    return [region for region in clipped if region.area]


def _gives_way(region: Region) -> bool:
    """Whether it is about people, of whom the document has the better account."""
    return region.label in (PERSON, MOTION)
