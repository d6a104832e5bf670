"""Chooses a model, and lets none through that has not passed the self-test."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from pixveil.detect import store
from pixveil.detect.catalogue import FALLBACK, FOR_STILLS, FOR_VIDEO, catalogue, entry_named
from pixveil.detect.detector import Model
from pixveil.detect.hub import NoHub, NotServed
from pixveil.detect.layouts import detectors_for
from pixveil.detect.runtime import Session
from pixveil.detect.selftest import self_test
from pixveil.errors import ModelError
from pixveil.output import atomic_output

log = logging.getLogger("pixveil")


def load_model(choice: str | None, *, video: bool) -> Model:
    """`choice` is a catalogue name or a path. Only the default, None, may fall back."""
    if choice is None:
        return _load_default(video)
    if choice in catalogue():
        return _load_named(choice)
    path = Path(choice).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises on a closed folder)
        raise ModelError(
            f"the model {choice} is neither a file nor a name in the catalogue",
            f"give the path of an ONNX file, or one of: {', '.join(catalogue())}",
        )
    return _load_file(path, path.name)


def pull_model(name: str) -> Path:
    """Fetches and tests a catalogue model, and returns its file."""
    path = store.fetch(entry_named(name))
    _load_file(path, name)
    return path


def import_darknet(
    cfg: Path, weights: Path, target: Path, *, names: Path | None = None, force: bool = False
) -> None:
    """Writes the ONNX form of a Darknet model, if that passes the self-test."""
    from pixveil.detect.convert.darknet import convert_darknet

    sources = [cfg, weights, *([names] if names else [])]
    with atomic_output(target, force=force, sources=sources) as output:
        graph = convert_darknet(cfg, weights, names)
        _load_file(target, weights.name, graph)
        output.file.write(graph)


def _load_default(video: bool) -> Model:
    try:
        return _load_named(FOR_VIDEO if video else FOR_STILLS)
    except NotServed as refusal:
        if isinstance(refusal, NoHub) and not store.is_cached(entry_named(FALLBACK)):
            raise
        advice = ", which is slow on video: see `pixveil models import --help`" if video else ""
        log.warning("%s; using %s instead%s", refusal, FALLBACK, advice)
    return _load_named(FALLBACK)


def _load_named(name: str) -> Model:
    return _load_file(store.fetch(entry_named(name)), name)


def _load_file(path: Path, name: str, graph: bytes | None = None) -> Model:
    session = Session(path, graph)
    *preferred, last_resort = detectors_for(session)
    for detector in preferred:
        with suppress(ModelError):
            self_test(detector, name)
            return Model(name, session.device, detector)
    self_test(last_resort, name)
    if preferred:
        log.warning("%s works only at a fixed size, so it will miss more small people", name)
    return Model(name, session.device, last_resort)
