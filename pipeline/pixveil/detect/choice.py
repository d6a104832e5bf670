"""Decides which model finds which class."""

import logging
from collections.abc import Sequence

from pixveil.detect.classes import class_ids, coco_classes, ids_named
from pixveil.detect.detector import Model
from pixveil.detect.models.catalogue import FOR_FACES, PLATES_HINT
from pixveil.detect.models.load import load_model
from pixveil.detect.models.runtime import Runtime
from pixveil.detect.settings import DetectSettings
from pixveil.errors import UsageError

log = logging.getLogger("pixveil")

Assignment = tuple[Model, Sequence[str]]
"""A model, and the classes that it is to find."""


def choose_models(settings: DetectSettings, *, video: bool) -> list[Assignment]:
    """Each given model finds all the classes that it has. Default models find the rest."""
    runtime = Runtime(settings.device, settings.threads, int8=True)
    given = [load_model(choice, runtime, video=video) for choice in settings.models]
    missing = [name for name in settings.classes if not _any_has(given, name)]
    if any(ids_named(name, ["plate"]) for name in missing):
        raise UsageError("plates need a model of their own, given with --model", PLATES_HINT)
    chosen: list[Assignment] = [(model, _classes_for(model, settings.classes)) for model in given]
    _check_defaults_have(missing, given)
    faces = [name for name in missing if ids_named(name, ["face"])]
    others = [name for name in missing if name not in faces]
    if others:
        default = load_model(None, runtime, video=video)
        if given:
            log.warning("no given model finds %s, so %s does", ", ".join(others), default.name)
        chosen.append((default, others))
    if faces:
        chosen.append((load_model(FOR_FACES, runtime, video=video), faces))
        if given:
            log.info("no given model finds faces, so %s does", FOR_FACES)
    return chosen


def _any_has(models: Sequence[Model], name: str) -> bool:
    return any(ids_named(name, model.detector.classes) for model in models)


def _classes_for(model: Model, asked: Sequence[str]) -> list[str]:
    """A model that would sit idle is a mistake: the user expects it to hide something."""
    names = [name for name in asked if _any_has([model], name)]
    if not names:
        class_ids(asked, model.detector.classes, f"the model {model.name}")
    return names


def _check_defaults_have(names: Sequence[str], given: Sequence[Model]) -> None:
    """Before any download, so that a misspelt class costs nothing."""
    known = [name for model in given for name in model.detector.classes]
    class_ids(names, list(dict.fromkeys([*known, *coco_classes(), "face", "head", "plate"])))
