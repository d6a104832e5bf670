"""Decides which model finds which class."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pixveil.detect.classes import class_ids, coco_classes, ids_named
from pixveil.detect.detections import Detections
from pixveil.detect.detector import Detector, Image, Model
from pixveil.detect.heads import HEAD
from pixveil.detect.models.catalogue import FOR_FACES, PLATES_HINT
from pixveil.detect.models.download import NotServed
from pixveil.detect.models.load import load_model
from pixveil.detect.models.runtime import Runtime
from pixveil.detect.settings import DetectSettings
from pixveil.errors import UsageError
from pixveil.frame import PERSON

log = logging.getLogger("pixveil")

_FACE = "face"
_PLATE = "plate"


@dataclass(frozen=True, slots=True)
class Choice:
    models: list[tuple[Model, Sequence[str]]]
    """Each with the classes that it is to find."""
    heads_only: bool
    """Whether people are found only for their heads."""

    @property
    def faces_only(self) -> bool:
        """Whether faces are all that is found of people."""
        classes = [name for _, names in self.models for name in names]
        return _among(_FACE, classes) and not _among(PERSON, classes)


def choose_models(settings: DetectSettings, *, video: bool) -> Choice:
    """Each given model finds all the classes that it has. Default models find the rest."""
    runtime = Runtime(settings.device, settings.threads, int8=True)
    given = [load_model(choice, runtime, video=video) for choice in settings.models]
    asked = settings.classes
    missing = [name for name in asked if not _any_has(given, name)]
    if _among(_PLATE, missing):
        raise UsageError("plates need a model of their own, given with --model", PLATES_HINT)
    models = [(model, _classes_for(model, asked)) for model in given]
    # Before any download, so that a misspelt class costs nothing.
    known = [name for model in given for name in model.detector.classes]
    class_ids(missing, list(dict.fromkeys([*known, *coco_classes(), _FACE, HEAD, _PLATE])))

    needs_heads = _among(HEAD, missing)
    for_default = [name for name in missing if not (_among(_FACE, [name]) or _among(HEAD, [name]))]
    if needs_heads and not _any_has(given, PERSON) and not _among(PERSON, for_default):
        for_default.append(PERSON)
    if for_default:
        default = load_model(None, runtime, video=video)
        if given:
            log.info("no given model finds %s, so %s does", ", ".join(for_default), default.name)
        models.append((default, for_default))
    if _among(_FACE, missing) or (needs_heads and not _any_has(given, _FACE)):
        try:
            models.append((load_model(FOR_FACES, runtime, video=video), [_FACE]))
        except NotServed as refusal:
            if _among(_FACE, missing):
                raise
            log.warning("%s, so heads are found from people's bodies alone", refusal)
        else:
            if given:
                log.info("no given model finds faces, so %s does", FOR_FACES)

    if _among(HEAD, asked) and not any(_hides_people(model, asked) for model, _ in models):
        return Choice([_with_faces_as_heads(*each) for each in models], heads_only=True)
    return Choice(list(models), heads_only=False)


def _among(name: str, names: Sequence[str]) -> bool:
    return bool(ids_named(name, names))


def _any_has(models: Sequence[Model], name: str) -> bool:
    return any(_among(name, model.detector.classes) for model in models)


def _classes_for(model: Model, asked: Sequence[str]) -> list[str]:
    """A model that would sit idle is a mistake: the user expects it to hide something."""
    wanted = list(asked)
    if _among(HEAD, asked) and not _any_has([model], HEAD):
        wanted += [PERSON, _FACE]
    names = [name for name in wanted if _any_has([model], name)]
    if not names:
        class_ids(asked, model.detector.classes, f"the model {model.name}")
    return names


def _hides_people(model: Model, asked: Sequence[str]) -> bool:
    """Whether a class that was asked for, such as `cyclist`, is a kind of person to this model."""
    people = set(ids_named(PERSON, model.detector.classes))
    return any(people.intersection(ids_named(name, model.detector.classes)) for name in asked)


def _with_faces_as_heads(model: Model, names: Sequence[str]) -> tuple[Model, Sequence[str]]:
    """As a `face`, it would join its person's region, and could be cut off with the body."""
    if not _among(_FACE, names):
        return model, names
    renamed = [HEAD if _among(_FACE, [name]) else name for name in names]
    return replace(model, detector=_FacesAsHeads(model.detector)), renamed


class _FacesAsHeads:
    def __init__(self, detector: Detector) -> None:
        self._detector, self.tuning = detector, detector.tuning
        self.classes = tuple(HEAD if _among(_FACE, [name]) else name for name in detector.classes)

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        return self._detector.detect(image_bgr, class_ids, threshold)
