"""Gives a frame that was not tracked its regions, from the tracked frames on each side of it."""

from collections.abc import Sequence
from dataclasses import replace

from pixveil.detect.tracking.margins import Box, Draft, hull


def interpolated(earlier: Sequence[Draft], later: Sequence[Draft], share: float) -> list[Draft]:
    """`share` is how far the frame is from `earlier` to `later`. Whatever either covers stays."""
    starts = {draft.track: draft for draft in earlier if draft.track}
    drafts = []
    for end in later:
        start = starts.pop(end.track, None) if end.track else None
        if start is None:
            drafts.append(end)
            continue
        box: Box = [a + share * (b - a) for a, b in zip(start.box, end.box, strict=True)]
        # The frame was skipped because nobody had left their box. So a box that is far on by now
        # went in one jump, later: after repeated frames, or at an edit within one scene.
        if hull(box, start.core) != tuple(box):
            box = hull(box, start.box)
        drafts.append(replace(end, box=box))
    return [*drafts, *starts.values(), *(draft for draft in earlier if not draft.track)]
