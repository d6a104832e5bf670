"""Finds the people of a protected file, by searching what it hides again, in memory."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pixveil
from pixveil.detect.detector import Model
from pixveil.detect.findings.cache import SWITCH
from pixveil.detect.models.catalogue import catalogue
from pixveil.detect.people.search import PeopleSearch, Schedule, finds_people
from pixveil.detect.settings import DetectSettings
from pixveil.errors import ModelError, PixveilError
from pixveil.format.filekey import Purpose
from pixveil.frame import FOR_EVER, PERSON, Frame
from pixveil.regions import document_file
from pixveil.regions.document import Clip, Document
from pixveil.storage.reader import ModeReader
from pixveil.storage.seeking import FrameSeeker
from pixveil.system.folders import cache_folder
from pixveil.system.threads import Progress, in_thread, no_progress

log = logging.getLogger("pixveil")

_CACHED_CLIPS = 64  # The least recently written go first.
_BY_HAND = ("boxes from ", "regions from ")  # How `protect` names what stands in for a model.


def search_facts(settings: DetectSettings) -> dict[str, Any]:
    """What `protect` notes in a file's encrypted description, for a later search of it."""
    paths = (Path(name).expanduser() for name in settings.models if name not in catalogue())
    facts = {"models": [str(path.absolute()) for path in paths], "drawn": bool(settings.add_boxes)}
    return {name: value for name, value in facts.items() if value}


def description_of(reader: ModeReader) -> dict[str, Any]:
    """What the file says of its source, and of how its regions were found."""
    with closing(reader.intact_records()) as records:
        first = next(records, None)
    return (first and first.record.contents.source) or {}


def model_for(reader: ModeReader, chosen: str | None) -> Model | None:
    """The one that is `chosen`, else one at hand: first of all, that which protected the file.

    None for a file whose regions the user gave, where no model is needed.
    """
    from pixveil.detect.models.load import load_last_converted, load_model
    from pixveil.detect.models.runtime import Runtime

    video, runtime = reader.key.core.video, Runtime("auto", int8=True)
    if chosen:
        if not finds_people(model := load_model(chosen, runtime, video=video)):
            raise ModelError(f"the model {model.name} does not find people")
        return model
    described = description_of(reader)
    used = str(described.get("model") or _BY_HAND[0])
    if used.startswith(_BY_HAND[0]):
        return None
    for choice in _choices(used, described.get("models")):
        with suppress(ModelError):
            if finds_people(model := load_model(choice, runtime, video=video)):
                return model
    if (last := load_last_converted(runtime)) and finds_people(last):
        if not used.startswith(_BY_HAND):
            log.info("%s is not here, so %s takes its place", used, last.name)
        return last
    if used.startswith(_BY_HAND):
        return None
    try:
        return load_model(None, runtime, video=video)
    except ModelError as error:
        raise ModelError(
            f"telling people apart needs a model, and {used}, which protected the file, is not "
            f"here: {error}",
            "give one with --model, or choose by number with --track",
        ) from error


def _choices(used: str, paths: object) -> list[str]:
    """Files of 0.1.0 hold only the models' names, such as `tiny.onnx (int8) and yunet`."""
    names = [name.removesuffix(" (int8)") for name in used.split(" and ")]
    stated = [path for path in paths if isinstance(path, str)] if isinstance(paths, list) else []
    return [*stated, *names] if not used.startswith(_BY_HAND) else []


@dataclass(frozen=True)
class PeopleOf:
    """One search. `start` and `end`, in microseconds, bound the part that is looked at."""

    reader: ModeReader
    model: Model | None
    start: int = 0
    end: int = FOR_EVER
    damaged: bool = False

    def clip(self, hidden: Clip, key: bytes, progress: Progress = no_progress) -> Clip:
        """`hidden` is the file's `stored_clip`, and `key` its `document_key`.

        Without a model, or with nobody whole to look at, each track number stays a person.
        """
        if self.model is None or not any(track.label == PERSON for track in hidden.tracks):
            return hidden
        if cached := self._cached_at(hidden):
            with suppress(PixveilError):
                return replace(document_file.load(cached, key).clips[0], name=hidden.name)
        search, described = PeopleSearch(self.model), description_of(self.reader)
        with in_thread(self._frames(progress)) as frames:
            for frame in frames:
                if (number := hidden.number_of(frame)) is not None:
                    search.add(frame, number, frame.regions)
        drawn = described.get("drawn") or str(described.get("model")).startswith(_BY_HAND)
        clip = search.people(hidden, drawn=bool(drawn) or "model" not in described)
        if cached:
            _keep(clip, cached, key)
        return clip

    def _frames(self, progress: Progress) -> Iterator[Frame]:
        reader, schedule = self.reader, Schedule()
        if self.damaged:
            frames = FrameSeeker(reader).between(self.start, self.end, [])
        else:
            frames = reader.frames(self.start, self.end)
        with closing(frames):
            for entry, plain, *_ in frames:
                if schedule.takes(entry.seconds):
                    yield replace(entry.frame(plain()), pixel_aspect=reader.info.pixel_aspect)
                progress(reader.position, reader.total or None)

    def _cached_at(self, hidden: Clip) -> Path | None:
        """The name tells nothing without the file's key."""
        if os.environ.get(SWITCH) or not (self.model and self.model.digest) or hidden.frames == 1:
            return None
        searched = pixveil.__version__, self.model.digest, self.start, self.end
        name = self.reader.key.mac(Purpose.DOCUMENT, repr(searched).encode())
        for part in (hidden.times, *hidden.tracks):
            name = self.reader.key.mac(Purpose.DOCUMENT, name + repr(part).encode())
        return cache_folder() / "people" / f"{name[:16].hex()}.json"


def _keep(clip: Clip, path: Path, key: bytes) -> None:
    """Failing to do so fails no job."""
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        document_file.save(Document([clip]), path, key, force=True)
        kept = sorted(path.parent.glob("*.json"), key=lambda each: each.stat().st_mtime_ns)
        for old in kept[:-_CACHED_CLIPS]:
            old.unlink()
