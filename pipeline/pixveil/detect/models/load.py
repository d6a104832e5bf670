"""Chooses a model, and lets none through that has not passed the self-test."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from pixveil.detect.detector import Model
from pixveil.detect.models import cache, int8_cache
from pixveil.detect.models.adapters import detectors_for
from pixveil.detect.models.adapters.yolox import FixedYoloxDetector
from pixveil.detect.models.adapters.zoo import SquareZooDetector, is_zoo_file
from pixveil.detect.models.catalogue import FALLBACK, FOR_STILLS, FOR_VIDEO, catalogue, entry_named
from pixveil.detect.models.download import NoHub, NotServed
from pixveil.detect.models.runtime import Runtime, Session
from pixveil.detect.models.selftest import self_test
from pixveil.errors import ModelError
from pixveil.system.atomic import atomic_output
from pixveil.system.textfile import read_bytes

log = logging.getLogger("pixveil")

_PLAIN = Runtime("cpu")
_INT8_RUNTIME = Runtime("cpu", int8=True)


def load_model(choice: str | None, runtime: Runtime = _PLAIN, *, video: bool) -> Model:
    """`choice` is a catalogue name or a path. Only the default, None, may fall back."""
    on_gpu = runtime.wants_cuda()
    if choice is None:
        return _load_default(runtime, light=video and not on_gpu)
    if choice in catalogue():
        return _load_named(choice, runtime)
    path = Path(choice).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises on a closed folder)
        raise ModelError(
            f"the model {choice} is neither a file nor a name in the catalogue",
            f"give the path of an ONNX file, or one of: {', '.join(catalogue())}",
        )
    return _load_fastest(path, path.name, runtime)


def load_last_converted(runtime: Runtime) -> Model | None:
    """The 8-bit form of the YOLOv3 that was last converted here, wherever its own file now is."""
    for path, graph in int8_cache.kept_graphs():
        with suppress(ModelError):
            return _load_file(path, "YOLOv3 from the cache (int8)", runtime, graph)
    return None


def pull_model(name: str) -> Path:
    """Fetches and tests a catalogue model, and returns its file."""
    path = cache.fetch(entry_named(name))
    _load_fastest(path, name, _INT8_RUNTIME)  # A copy of the cache then has the 8-bit form too.
    return path


def import_darknet(
    cfg: Path, weights: Path, target: Path, *, names: Path | None = None, force: bool = False
) -> None:
    """Writes the ONNX form of a Darknet model, if that passes the self-test."""
    from pixveil.detect.models.convert.darknet import convert_darknet

    sources = [cfg, weights, *([names] if names else [])]
    with atomic_output(target, force=force, sources=sources) as output:
        graph = convert_darknet(cfg, weights, names)
        _load_file(target, weights.name, _PLAIN, graph)
        output.file.write(graph)
    # Now, so that the first job does not wait for it. Each job reports a refusal.
    with suppress(int8_cache.Int8Unavailable):
        int8_cache.graph_for(target, _PLAIN)


def _load_fastest(path: Path, name: str, runtime: Runtime) -> Model:
    if runtime.int8 and not runtime.wants_cuda() and (quick := _load_integers(path, name, runtime)):
        return quick
    return _load_file(path, name, runtime, _without_nms(path) if is_zoo_file(path) else None)


def _load_integers(path: Path, name: str, runtime: Runtime) -> Model | None:
    try:
        graph = int8_cache.graph_for(path, runtime)
    except int8_cache.Int8Unavailable as refusal:
        log.warning("%s has no int8 form, as %s; running it in floating point", name, refusal)
        return None
    if graph:
        try:
            return _load_file(path, f"{name} (int8)", runtime, graph)
        except ModelError as error:
            log.warning("%s; trying it in floating point", error)
    return None


def _without_nms(path: Path) -> bytes:
    from pixveil.detect.models.convert.zoo import without_nms

    return without_nms(read_bytes(path, "model"))


def _load_default(runtime: Runtime, *, light: bool) -> Model:
    try:
        return _load_named(FOR_VIDEO if light else FOR_STILLS, runtime)
    except NotServed as refusal:
        if isinstance(refusal, NoHub) and not cache.is_cached(entry_named(FALLBACK)):
            raise
        advice = ", which is slow on video: see `pixveil models import --help`" if light else ""
        log.warning("%s; using %s instead%s", refusal, FALLBACK, advice)
    return _load_named(FALLBACK, runtime)


def _load_named(name: str, runtime: Runtime) -> Model:
    return _load_fastest(cache.fetch(entry_named(name)), name, runtime)


def _load_file(path: Path, name: str, runtime: Runtime, graph: bytes | None = None) -> Model:
    session = Session(path, runtime, graph)
    candidates = detectors_for(session)
    failures = []
    for detector in candidates:
        try:
            self_test(detector, name)
        except ModelError as failure:
            failures.append(failure)
            continue
        if isinstance(detector, SquareZooDetector | FixedYoloxDetector):
            log.warning("%s works only at a fixed size, so it will miss more small people", name)
        return Model(name, session.device, detector, session.digest)
    raise failures[0]
