"""The models that can be asked for by name."""

import tomllib
from dataclasses import dataclass
from functools import cache

from pixveil.detect.classes import bundled
from pixveil.errors import UsageError

FOR_STILLS = "yolov3"
FOR_VIDEO = "yolov3-tiny"
FOR_FACES = "yunet"
FALLBACK = "detr-resnet-50"
# Its makers publish it on GitHub and not on the hub, so it has no entry.
PLATES_HINT = (
    "download HyperLPR's plate detector (4 MB, Apache-2.0) from "
    "https://github.com/szad670401/HyperLPR/raw/58ad4ef736fec5289e8c8cb842e066e70c4672c3"
    "/resource/models/onnx/y5fu_640x_sim.onnx and add --model y5fu_640x_sim.onnx"
)


@dataclass(frozen=True, slots=True)
class CatalogueEntry:
    name: str
    summary: str
    repository: str
    file: str
    sha256: str
    size: int
    licence: str
    layout: str
    revision: str | None = None
    """The hub's commit. Without one the hash alone pins the file."""


@cache
def catalogue() -> dict[str, CatalogueEntry]:
    tables = tomllib.loads(bundled("catalogue.toml").decode())
    return {name: CatalogueEntry(name, **table) for name, table in tables.items()}


def entry_named(name: str) -> CatalogueEntry:
    if name not in catalogue():
        raise UsageError(f"there is no model named {name!r}", f"try {', '.join(catalogue())}")
    return catalogue()[name]
