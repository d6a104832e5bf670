"""Measures how many labelled people are hidden, and how much of the frame that takes."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixveil import detect
from pixveil.errors import BadInput
from pixveil.frame import Frame, Region
from pixveil.jobs.summary import Summary
from pixveil.regions.mot import MotRow, read_mot
from pixveil.review.find import frames_of, regions_in
from pixveil.storage.header import ProtectedFile
from pixveil.storage.modes import MODES
from pixveil.system.threads import Progress, no_progress

log = logging.getLogger("pixveil")

Mask = NDArray[np.bool_]

_BODY_SHARE = 0.90  # Of a labelled box. With less of it hidden, the person is exposed.
_HEAD_SHARE = 0.95  # Of its head, likewise.


@dataclass
class Span:
    """Consecutive frames, counted from 1, in which one labelled person is hidden, or is not."""

    person: int
    hidden: bool
    first: int
    last: int
    start: float
    seconds: float


@dataclass
class Evaluation:
    labelled: int = 0
    """Boxes: one for each person in each frame."""
    hidden: int = 0
    heads: int = 0
    """Boxes whose head zone is hidden, whatever shows of the rest."""
    labelled_area: float = 0.0
    """The share of each frame that its labels cover, summed over the frames."""
    areas: "array[float]" = field(default_factory=lambda: array("d"))
    """The share of each frame that is encrypted."""
    spans: list[Span] = field(default_factory=list)

    @property
    def area(self) -> float:
        return sum(self.areas) / len(self.areas)

    @property
    def cost(self) -> float:
        """The area encrypted over the area labelled."""
        return sum(self.areas) / self.labelled_area

    @property
    def longest_exposure(self) -> Span | None:
        exposures = (span for span in self.spans if not span.hidden)
        return max(exposures, key=lambda s: (round(s.seconds, 3), s.last - s.first), default=None)

    def to_json(self) -> dict[str, Any]:
        def exposure(span: Span) -> dict[str, Any]:
            frames = {"first_frame": span.first, "last_frame": span.last}
            return {"person": span.person, **frames, "seconds": round(span.seconds, 3)}

        return {
            "frames": len(self.areas),
            "labelled": self.labelled,
            "exposed": self.labelled - self.hidden,
            "hidden_share": self.hidden / self.labelled,
            "heads_hidden_share": self.heads / self.labelled,
            "encrypted_share": self.area,
            "cost": self.cost,
            "longest_exposure": exposure(self.longest_exposure) if self.longest_exposure else None,
            "exposures": [exposure(span) for span in self.spans if not span.hidden],
        }


def evaluate_output(
    source: Path, protected: Path, labels: Path, progress: Progress = no_progress
) -> Evaluation:
    """Judges a `regions` file by which of its pixels differ from the source's. It needs no key."""
    people = read_mot(labels)
    if not MODES[ProtectedFile(protected).header.core.mode].encrypts_regions:
        raise BadInput(
            f"{protected} is not in regions mode, so all of its pixels differ from the source's",
            "leave it out, and evaluate runs the detector on the source",
        )
    with (
        frames_of(source, progress) as (plain, _),
        frames_of(protected, opencv=False) as (veiled, _),
    ):
        result = score_masks(_differences(plain, veiled), people, labels)
    if result.area > 0.98:
        log.warning("nearly every pixel differs: was %s made from %s?", protected, source)
    return result


def evaluate_settings(
    source: Path, settings: detect.DetectSettings, labels: Path, progress: Progress = no_progress
) -> Evaluation:
    """Judges the regions that `protect` would hide."""
    people = read_mot(labels)
    with regions_in(Summary(source), settings, progress) as found:
        return score_masks(((frame, mask_of(frame, each)) for frame, each in found), people, labels)


def _differences(plain: Iterable[Frame], veiled: Iterable[Frame]) -> Iterator[tuple[Frame, Mask]]:
    for number, (before, after) in enumerate(zip_longest(plain, veiled), 1):
        if before is None or after is None or before.pixels.shape != after.pixels.shape:
            raise BadInput(
                f"frame {number} is missing from one of the files, or has another size",
                "give the source first, then the file that was protected from it",
            )
        channels = np.moveaxis(before.pixels != after.pixels, 2, 0)
        yield before, np.logical_or.reduce(np.ascontiguousarray(channels))


def mask_of(frame: Frame, regions: Iterable[Region]) -> Mask:
    mask = np.zeros((frame.height, frame.width), bool)
    for region in regions:
        mask[region.window] = True
    return mask


def score_masks(
    masks: Iterable[tuple[Frame, Mask]], people: dict[int, list[MotRow]], labels: Path
) -> Evaluation:
    result = Evaluation()
    latest: dict[int, Span] = {}
    for frame, mask in masks:
        result.areas.append(np.count_nonzero(mask) / mask.size)
        verdicts: dict[int, list[bool]] = defaultdict(list)
        labelled = np.zeros_like(mask)
        for row in people.get(frame.index, []):
            if not (body := _body(mask, row)).size:
                continue
            head_hidden = _is_head_hidden(mask, row)
            hidden = head_hidden and bool(body.mean() >= _BODY_SHARE)
            verdicts[row.track].append(hidden)
            result.labelled += 1
            result.hidden += hidden
            result.heads += head_hidden
            _body(labelled, row)[:] = True
        result.labelled_area += np.count_nonzero(labelled) / mask.size
        number, end = frame.index + 1, float((frame.pts + frame.duration) * frame.time_base)
        for person, each in verdicts.items():
            span = latest.get(person)
            if not span or span.last != number - 1 or span.hidden != all(each):
                span = latest[person] = Span(person, all(each), number, number, frame.seconds, 0)
                result.spans.append(span)
            span.last, span.seconds = number, end - span.start
    if not result.labelled:
        raise BadInput(f"no box in {labels} falls inside a frame", "are they this file's labels?")
    if (last := max(people) + 1) > len(result.areas):
        log.warning("%s names frames up to %d, but the last is %d", labels, last, len(result.areas))
    return result


def _body(mask: Mask, row: MotRow) -> Mask:
    return _crop(mask, row.left, row.top, row.width, row.height)


def _is_head_hidden(mask: Mask, row: MotRow) -> bool:
    """The head zone is the top sixth of the middle half. Outside the frame, it cannot show."""
    head = _crop(mask, row.left + row.width / 4, row.top, row.width / 2, row.height / 6)
    return bool(not head.size or head.mean() >= _HEAD_SHARE)


def _crop(mask: Mask, x: float, y: float, width: float, height: float) -> Mask:
    left, top, right, bottom = (max(0, round(edge)) for edge in (x, y, x + width, y + height))
    return mask[top:bottom, left:right]
