"""Makes the 8-bit form of a YOLOv3 model once, and keeps it in the cache."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from blake3 import blake3
from filelock import FileLock

from pixveil.detect.detections import Detections, Floats, sizes
from pixveil.detect.detector import Image, resized, rgb_planes
from pixveil.detect.models.adapters.darknet import METADATA_KEY, DarknetDetector
from pixveil.detect.models.adapters.zoo import TRAINED_WH, ZooDetector, is_zoo_file
from pixveil.detect.models.runtime import Runtime, Session
from pixveil.detect.models.selftest import bundled_picture
from pixveil.errors import ModelError, OutputError
from pixveil.system.atomic import atomic_output
from pixveil.system.folders import cache_folder
from pixveil.system.textfile import read_bytes

log = logging.getLogger("pixveil")

_RECIPE = b"3"  # Change it with the quantiser or the calibration pictures.
_DIGEST_BYTES = 32
_METADATA_BYTES = 1 << 20  # Metadata is the last field that the importer writes.
_REFUSAL = b"!"  # Kept before the reason in place of a graph, which never starts so.
_CONFIDENT = 0.4  # The score from which int8 must find a float model's box.
_MAX_SHIFT = 0.15  # Of a box's length.
_MIN_SHARE_FOUND = 0.9  # Of those boxes. With fewer, the int8 graph fails its check.


class Int8Unavailable(ModelError):
    """The model should have an 8-bit form, but none that can be trusted was made."""


def graph_for(path: Path, runtime: Runtime) -> bytes | None:
    """None for a kind of model that has no 8-bit form."""
    source = read_bytes(path, "model")
    if METADATA_KEY.encode() not in source[-_METADATA_BYTES:] and not is_zoo_file(path):
        return None
    kept = cache_folder() / "int8" / blake3(_RECIPE).update(source).hexdigest(16)
    graph = _read(kept)
    if graph is None:
        with ExitStack() as stack:
            # The full YOLOv3 takes gigabytes to convert, so workers share one conversion.
            with suppress(OSError):  # A read-only cache is reported when it is written to.
                kept.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(kept.parent.with_suffix(".lock")))
            if (graph := _read(kept)) is None:
                graph = _make(kept, path, source, runtime)
    if graph.startswith(_REFUSAL):
        raise Int8Unavailable(graph.removeprefix(_REFUSAL).decode())
    return graph or None


def kept_graphs() -> Iterator[tuple[Path, bytes]]:
    """Each graph in the cache with its file, the newest first."""
    with suppress(OSError):
        paths = (cache_folder() / "int8").iterdir()
        for kept in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
            if (graph := _read(kept)) and not graph.startswith(_REFUSAL):
                yield kept, graph


def _make(kept: Path, path: Path, source: bytes, runtime: Runtime) -> bytes:
    try:
        graph = _quantised(path, source, runtime) or b""
    except Int8Unavailable as refusal:
        graph = _REFUSAL + str(refusal).encode()
    try:
        with atomic_output(kept, force=True) as output:
            output.file.writelines([blake3(graph).digest(), graph])
    except OutputError as error:
        log.warning("%s, so %s is converted to int8 on every run", error, path.name)
    return graph


def _read(kept: Path) -> bytes | None:
    with suppress(OSError):
        content = kept.read_bytes()
        digest, graph = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if blake3(graph).digest() == digest:
            return graph
    return None


def _quantised(path: Path, source: bytes, runtime: Runtime) -> bytes | None:
    from pixveil.detect.models.convert.int8 import quantised
    from pixveil.detect.models.convert.zoo import network_of

    def run(graph: bytes, names: list[str]) -> Iterator[list[Floats]]:
        session = Session(path, runtime, graph)
        for picture in _calibration_pictures():
            yield session.run({"image": rgb_planes(picture, 32)}, names)

    # A damaged file gets the runtime's verdict, not the parser's.
    original = Session(path, runtime, source)
    from_zoo = ZooDetector.fits(original)
    picture = _trial_picture()
    try:
        network = network_of(source) if from_zoo else source
        if network is None:
            return None
        exact = DarknetDetector(Session(path, runtime, network) if from_zoo else original)
        if from_zoo and not _same(ZooDetector(original), exact, picture):
            raise ModelError("its network, taken out of the file, gives other boxes")
        del original  # Calibration needs the memory.
        graph = quantised(network, run)
        if graph is None and from_zoo:
            raise ModelError("it has layers that YOLOv3 has not")
        if graph is None:
            return None
        quick = DarknetDetector(Session(path, runtime, graph))
        if not _finds_as_much(exact, quick, picture):
            raise ModelError("in 8 bits it misses what it finds in floating point")
    except ModelError as error:
        raise Int8Unavailable(str(error)) from error
    return graph


def _same(zoo: ZooDetector, extracted: DarknetDetector, picture: Image) -> bool:
    """Compares every candidate, so each head and anchor counts. Their order differs."""

    def columns(found: Detections) -> Floats:
        return np.sort(np.column_stack([found.boxes_xyxy, 100 * found.scores]), axis=0)

    first, second = (columns(each.detect(picture, [0], 0)) for each in (zoo, extracted))
    return first.shape == second.shape and np.allclose(first, second, rtol=0.01, atol=0.5)


def _finds_as_much(exact: DarknetDetector, quick: DarknetDetector, picture: Image) -> bool:
    # With no threshold, both give every candidate in the same order.
    expected, found = (each.detect(picture, range(len(each.classes)), 0) for each in (exact, quick))
    expected, found = (each[expected.scores >= _CONFIDENT] for each in (expected, found))
    shifts = np.abs(found.boxes_xyxy - expected.boxes_xyxy).max(axis=1)
    in_place = shifts <= _MAX_SHIFT * sizes(expected.boxes_xyxy).max(axis=1)
    matched = in_place & (found.scores >= _CONFIDENT / 2)
    return bool(matched.sum() >= _MIN_SHARE_FOUND * len(expected))


def _trial_picture() -> Image:
    """People at sizes and in a light that calibration has not seen."""
    half, quarter = TRAINED_WH[0] // 2, TRAINED_WH[0] // 4
    pictures = [bundled_picture(name) for name in ("selftest.jpg", "portrait.jpg")]
    large = np.hstack([resized(each, half, half)[:, ::-1] for each in pictures])
    small = np.hstack([resized(each, quarter, quarter) for each in pictures * 2])
    return np.vstack([large, small, small[:, ::-1] // 2])


def _calibration_pictures() -> Iterator[Image]:
    """Each bundled picture, then a crowd of small copies, mirrored and in other colours."""
    for name in ("portrait.jpg", "selftest.jpg"):
        picture = bundled_picture(name)
        yield picture
        small = resized(picture, 96, 96)
        copies = []
        for at in range(9):
            recoloured = np.roll(small, at + at // 3, axis=2)
            copies.append(recoloured[:, ::-1] if at % 2 else recoloured)
        yield np.vstack([np.hstack(copies[at : at + 3]) for at in (0, 3, 6)])
