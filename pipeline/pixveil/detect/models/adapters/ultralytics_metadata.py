"""What an Ultralytics export says about itself. Values are Python literals, not JSON."""

import ast
import re
from dataclasses import dataclass
from typing import Any

from pixveil.detect.classes import coco_classes
from pixveil.detect.models.runtime import Session
from pixveil.errors import ModelError

HINT = "export a detection model, as in `yolo export model=MODEL.pt format=onnx`"

_DEFAULT_SIDE = 640  # Pixels, for an export that states no size.
_MAX_SIDE = 8192  # Pixels. A larger stated size is refused.
_DEFAULT_NMS_THRESHOLD = 0.25  # The score that built-in NMS needs, unless stated.


@dataclass(frozen=True, slots=True)
class ExportMetadata:
    classes: tuple[str, ...]
    size_wh: tuple[int, int]
    """The size that the model was exported for."""
    rt_detr: bool
    selects: bool
    """Whether it states that each row is a chosen box, with its score and class."""
    nms_threshold: float | None
    """The score under which the graph itself drops boxes."""


def read_export(session: Session) -> ExportMetadata:
    metadata = session.metadata
    if (task := metadata.get("task", "detect")) != "detect":
        raise ModelError(f"{session.path} is for the task {task!r}, not detection", HINT)
    arguments = _literal(session, "args", dict) or {}
    threshold = None
    if arguments.get("nms"):
        stated = arguments.get("conf")
        threshold = stated if isinstance(stated, int | float) else _DEFAULT_NMS_THRESHOLD
    # Older exports have no `head`. Their description names the network, then the training data.
    network = metadata.get("head") or metadata.get("description", "").partition(" trained on ")[0]
    return ExportMetadata(
        classes=_class_names(session),
        size_wh=_size(session),
        rt_detr=bool(re.search(r"rt[-_ ]?detr", network, re.IGNORECASE)),
        selects=threshold is not None or bool(_literal(session, "end2end", bool)),
        nms_threshold=threshold,
    )


def _class_names(session: Session) -> tuple[str, ...]:
    names = _literal(session, "names", dict, list)
    if names is None:
        return coco_classes()
    if not names or (isinstance(names, dict) and set(names) != set(range(len(names)))):
        raise _unreadable(session, "names")
    return tuple(str(names[at]) for at in range(len(names)))


def _size(session: Session) -> tuple[int, int]:
    stated = _literal(session, "imgsz", int, list, tuple)
    if stated is None:
        return _DEFAULT_SIDE, _DEFAULT_SIDE
    sides = [stated, stated] if isinstance(stated, int) else stated
    if len(sides) != 2 or not all(isinstance(s, int) and 32 <= s <= _MAX_SIDE for s in sides):
        raise _unreadable(session, "imgsz")
    height, width = sides
    return width, height


def _literal(session: Session, key: str, *kinds: type) -> Any:
    if key not in session.metadata:
        return None
    try:
        value = ast.literal_eval(session.metadata[key])
    except (ValueError, SyntaxError, TypeError, RecursionError) as error:
        raise _unreadable(session, key) from error
    if value is not None and not isinstance(value, kinds):
        raise _unreadable(session, key)
    return value


def _unreadable(session: Session, key: str) -> ModelError:
    return ModelError(f"the `{key}` metadata in {session.path} cannot be read", HINT)
