"""The input size of a model, and the cells that an anchor-free head divides it into."""

import math
from functools import lru_cache

import numpy as np

from pixveil.detect.detections import Floats
from pixveil.detect.models.runtime import Session


def fixed_size(session: Session) -> tuple[int, int] | None:
    """The width and height that the first input declares, if it is [batch, 3, height, width]."""
    match session.shapes[session.inputs[0]] if session.inputs else None:
        case [_, 3, int(height), int(width)]:
            return width, height
    return None


@lru_cache(maxsize=32)
def cells(size_wh: tuple[int, int], strides: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Each cell's column and row [n, 2], and its stride [n, 1]: head by head, then row by row."""
    heads = []
    for stride in strides:
        rows, columns = np.indices([math.ceil(side / stride) for side in reversed(size_wh)])
        heads.append(np.column_stack([columns.ravel(), rows.ravel(), np.full(rows.size, stride)]))
    table = np.vstack(heads).astype(np.float32)
    return table[:, :2], table[:, 2:]
