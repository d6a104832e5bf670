"""Makes the 8-bit form of an imported model once, and keeps it in the cache."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from blake3 import blake3

from pixveil.detect.detections import Floats
from pixveil.detect.detector import Image, resized, rgb_planes
from pixveil.detect.layouts.darknet import METADATA_KEY
from pixveil.detect.runtime import Runtime, Session
from pixveil.detect.selftest import bundled_picture
from pixveil.detect.store import cache_folder
from pixveil.errors import OutputError
from pixveil.output import atomic_output
from pixveil.textfile import read_bytes

log = logging.getLogger("pixveil")

_RECIPE = b"1"  # Change it with the quantiser or the calibration pictures.
_DIGEST_BYTES = 32
_METADATA_BYTES = 1 << 20  # Metadata is the last field that the importer writes.


def graph_for(path: Path, runtime: Runtime) -> bytes | None:
    """None for a model that has no 8-bit form."""
    source = read_bytes(path, "model")
    if METADATA_KEY.encode() not in source[-_METADATA_BYTES:]:
        return None
    kept = cache_folder() / "int8" / blake3(_RECIPE).update(source).hexdigest(16)
    with suppress(OSError):
        content = kept.read_bytes()
        if blake3(graph := content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
            return graph or None
    graph = _quantised(path, source, runtime) or b""
    try:
        with atomic_output(kept, force=True) as output:
            output.file.writelines([blake3(graph).digest(), graph])
    except OutputError as error:
        log.warning("%s, so %s is converted to int8 on every run", error, path.name)
    return graph or None


def _quantised(path: Path, source: bytes, runtime: Runtime) -> bytes | None:
    from pixveil.detect.convert.int8 import quantised

    def run(graph: bytes, names: list[str]) -> Iterator[list[Floats]]:
        session = Session(path, runtime, graph)
        for picture in _calibration_pictures():
            yield session.run({"image": rgb_planes(picture, 32)}, names)

    Session(path, runtime, source)  # A damaged file gets the runtime's verdict, not the parser's.
    return quantised(source, run)


def _calibration_pictures() -> Iterator[Image]:
    """Each bundled picture, then a crowd of small copies, mirrored and in other colours."""
    for name in ("portrait.jpg", "selftest.jpg"):
        yield (picture := bundled_picture(name))
        small = resized(picture, 96, 96)
        copies = [np.roll(small, at + at // 3, axis=2)[:, :: (-1) ** at] for at in range(9)]
        yield np.vstack([np.hstack(copies[at : at + 3]) for at in (0, 3, 6)])
