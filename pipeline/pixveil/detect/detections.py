"""The one type that every model's output becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixveil.errors import ModelError

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True, slots=True)
class Detections:
    """Boxes in pixels, unclipped. Index it like an array: `found[found.scores > 0.5]`."""

    boxes_xyxy: Floats
    scores: Floats
    class_ids: NDArray[np.intp]

    def __post_init__(self) -> None:
        count = len(self.scores)
        if self.boxes_xyxy.shape != (count, 4) or self.class_ids.shape != (count,):
            raise ModelError("the model's boxes and scores do not match in number")
        if not np.isfinite(self.boxes_xyxy).all():
            raise ModelError("the model gave a box of infinite size")

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: NDArray[Any]) -> "Detections":
        return Detections(self.boxes_xyxy[which], self.scores[which], self.class_ids[which])

    @classmethod
    def above(
        cls, threshold: float, boxes_xyxy: Floats, scores: Floats, class_ids: Sequence[int]
    ) -> "Detections":
        """From `scores` with a row for each box and a column for each of `class_ids`."""
        rows, columns = np.nonzero(scores >= threshold)
        return cls(boxes_xyxy[rows], scores[rows, columns], np.asarray(class_ids)[columns])

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(
            np.concatenate([part.boxes_xyxy for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.class_ids for part in parts]),
        )

    def with_boxes(self, boxes_xyxy: Floats) -> "Detections":
        return replace(self, boxes_xyxy=boxes_xyxy)

    def scaled(self, x: float, y: float) -> "Detections":
        return self.with_boxes(self.boxes_xyxy * (x, y, x, y))

    def weighted_nms(self, iou_threshold: float) -> "Detections":
        """NMS by class, best first. Each kept box is the score-weighted mean of its group."""
        waiting = np.argsort(-self.scores, kind="stable")
        kept, boxes = [], []
        while len(waiting):
            best = waiting[0]
            same = iou(self.boxes_xyxy[[best]], self.boxes_xyxy[waiting])[0] > iou_threshold
            same &= self.class_ids[waiting] == self.class_ids[best]
            same[0] = True
            group, waiting = waiting[same], waiting[~same]
            kept.append(best)
            boxes.append(self.scores[group] @ self.boxes_xyxy[group] / self.scores[group].sum())
        return self[np.array(kept, np.intp)].with_boxes(stacked(boxes))


def corners(centres_xy: Floats, sizes_wh: Floats) -> Floats:
    return np.concatenate([centres_xy - sizes_wh / 2, centres_xy + sizes_wh / 2], axis=-1)


def sizes(boxes_xyxy: Floats) -> Floats:
    return boxes_xyxy[..., 2:] - boxes_xyxy[..., :2]


def centres(boxes_xyxy: Floats) -> Floats:
    return np.asarray((boxes_xyxy[..., :2] + boxes_xyxy[..., 2:]) / 2)


def moved(boxes_xyxy: Floats, steps_xy: Floats) -> Floats:
    return np.asarray(boxes_xyxy + np.concatenate([steps_xy, steps_xy], axis=-1))


def stacked(boxes_xyxy: Sequence[Floats]) -> Floats:
    """A row for each box, also if there is none."""
    return np.array(boxes_xyxy, float).reshape(-1, 4)


def hull(first_xyxy: Floats, second_xyxy: Floats) -> Floats:
    near = np.minimum(first_xyxy[:2], second_xyxy[:2])
    return np.concatenate([near, np.maximum(first_xyxy[2:], second_xyxy[2:])])


def intersection_area(first_xyxy: Floats, second_xyxy: Floats) -> Floats:
    """A row for each of the first boxes, a column for each of the second."""
    first, second = first_xyxy[:, None], second_xyxy[None]
    near = np.maximum(first[..., :2], second[..., :2])
    far = np.minimum(first[..., 2:], second[..., 2:])
    return np.asarray(np.maximum(far - near, 0).prod(-1))


def iou(first_xyxy: Floats, second_xyxy: Floats) -> Floats:
    """Intersection over union, laid out as `intersection_area` is."""
    shared = intersection_area(first_xyxy, second_xyxy)
    union = sizes(first_xyxy).prod(-1)[:, None] + sizes(second_xyxy).prod(-1) - shared
    return np.asarray(shared / np.maximum(union, 1e-9))


def blended(old: Floats, new: Floats, share: float) -> Floats:
    """Moves `share` of the way from `old` to `new`, and no further."""
    return old + min(share, 1) * (new - old)
