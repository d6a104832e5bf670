"""Class names, and the ways in which users spell them."""

import difflib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from pixveil.errors import UsageError

# Darknet's list keeps the PASCAL VOC names of some COCO classes.
_SYNONYMS = {
    "aeroplane": "airplane",
    "faces": "face",
    "motorbike": "motorcycle",
    "people": "person",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def bundled(name: str) -> bytes:
    """A file of the top-level models/ folder, which the wheel holds as pixveil/_models."""
    return (files("pixveil") / "_models" / name).read_bytes()


@cache
def coco_classes() -> tuple[str, ...]:
    return tuple(bundled("coco.names").decode().splitlines())


def ids_named(name: str, known: Sequence[str]) -> list[int]:
    return [at for at, candidate in enumerate(known) if _plain(candidate) == _plain(name)]


def class_ids(names: Sequence[str], known: Sequence[str]) -> list[int]:
    for name in names:
        if not ids_named(name, known):
            close = difflib.get_close_matches(name.lower(), known, n=1)
            hint = (
                f"did you mean {close[0]}?" if close else f"give --classes from: {', '.join(known)}"
            )
            raise UsageError(f"the model has no class {name!r}", hint)
    return sorted({at for name in names for at in ids_named(name, known)})


def _plain(name: str) -> str:
    name = re.sub(r"[\s_-]", "", name.casefold())
    return _SYNONYMS.get(name, name)
