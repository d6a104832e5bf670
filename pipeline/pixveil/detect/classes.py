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
    "heads": "head",
    "licenceplate": "plate",
    "licenseplate": "plate",
    "motorbike": "motorcycle",
    "numberplate": "plate",
    "pedestrians": "pedestrian",
    "people": "person",
    "persons": "person",
    "plates": "plate",
    "sofa": "couch",
    "tvmonitor": "tv",
}
# What VisDrone, KITTI, BDD100K, Cityscapes, Open Images and others call people: first the names
# that take in anybody on foot, then those of narrower kinds.
_ANY_PERSON = {"person", "pedestrian", "human", "humans", "humanbody"}
_SOME_PERSONS = {
    *("personsitting", "sittingperson", "otherperson", "persongroup", "crowd", "worker"),
    *("rider", "cyclist", "bicyclist", "motorcyclist"),
    *("man", "woman", "boy", "girl", "child", "adult"),
}


def bundled(name: str) -> bytes:
    """A file of the top-level models/ folder, which the wheel holds as pixveil/_models."""
    return (files("pixveil") / "_models" / name).read_bytes()


@cache
def coco_classes() -> tuple[str, ...]:
    return tuple(bundled("coco.names").decode().splitlines())


def ids_named(name: str, known: Sequence[str]) -> list[int]:
    """`person` takes in every kind of person. A kind stands only for itself."""
    wanted, names = {_plain(name)}, [_plain(candidate) for candidate in known]
    # A model that knows only cyclists must not pass for one that finds everybody.
    if "person" in wanted and (_ANY_PERSON.intersection(names) or {"man", "woman"} <= set(names)):
        wanted = _ANY_PERSON | _SOME_PERSONS
    return [at for at, candidate in enumerate(names) if candidate in wanted]


def class_ids(names: Sequence[str], known: Sequence[str], owner: str = "the model") -> list[int]:
    for name in names:
        if not ids_named(name, known):
            close = difflib.get_close_matches(name.lower(), known, n=1)
            hint = (
                f"did you mean {close[0]}?" if close else f"give --classes from: {', '.join(known)}"
            )
            raise UsageError(f"{owner} has no class {name!r}", hint)
    return sorted({at for name in names for at in ids_named(name, known)})


def _plain(name: str) -> str:
    name = re.sub(r"[\s_-]", "", name.casefold())
    return _SYNONYMS.get(name, name)
