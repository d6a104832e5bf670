"""The regions document of a protected file: building it, its key, and finding its clip."""

import hashlib
import logging
from contextlib import closing
from pathlib import Path
from typing import Any

from pixveil.errors import BadInput, ModelError, UsageError
from pixveil.format.filekey import FileKey, Purpose
from pixveil.jobs import people
from pixveil.regions import document_file
from pixveil.regions.document import Clip, Document
from pixveil.regions.document_builder import ClipBuilder
from pixveil.storage.modes import mode_of
from pixveil.storage.reader import ModeReader
from pixveil.system.threads import Progress, no_progress

log = logging.getLogger("pixveil")


def document_key(key: FileKey) -> bytes:
    """For `document_file.load` and `save`: whoever can open the file can open its document."""
    return key.mac(Purpose.DOCUMENT, b"")


def stored_clip(
    reader: ModeReader, *, damaged: bool = False, progress: Progress = no_progress
) -> Clip:
    """What a protected file hides, with a person for each track number. No frame is decrypted."""
    check_has_tracks(reader)
    core = reader.key.core
    clip = Clip(reader.path.name, core.width, core.height, [], file_id=core.file_id.hex())
    builder = ClipBuilder(clip)
    with closing(reader.intact_records() if damaged else reader.records()) as records:
        for verified in records:
            for entry in verified.record.contents.frames:
                builder.add(entry, entry.regions)
            progress(len(clip.times), None)
    if not clip.times:
        raise BadInput(f"{reader.path} describes no frame")
    return clip


def document_of(
    reader: ModeReader,
    progress: Progress = no_progress,
    model: str | None = None,
    hidden: Clip | None = None,
) -> Document:
    """A new document for a protected file, to be checked by eye. Save it under `document_key`.

    The file is searched for people with `model`, or else with one that is at hand. `hidden` is its
    `stored_clip`, if the caller has that already.
    """
    hidden = hidden or stored_clip(reader)
    try:
        search = people.PeopleOf(reader, people.model_for(reader, model))
    except ModelError as error:
        if model:
            raise
        log.warning("%s; so each track counts as a person", error)
        return Document([hidden])
    return Document([search.clip(hidden, document_key(reader.key), progress)])


def load_clip(path: Path, reader: ModeReader) -> Clip:
    """The file's clip in a document that was made from the file itself, or from its source."""
    return clip_in(document_file.load(path, document_key(reader.key)), reader, str(path))


def clip_in(document: Document, reader: ModeReader, name: str) -> Clip:
    core = reader.key.core
    sized = [c for c in document.clips if (c.width, c.height) == (core.width, core.height)]
    found = [clip for clip in sized if clip.file_id == core.file_id.hex()]
    if found := found or _of_source(sized, reader):
        return found[0]
    raise BadInput(f"{name} describes neither {reader.path} nor the file that it was made from")


def check_has_tracks(reader: ModeReader) -> None:
    if not (mode := mode_of(reader.key)).has_tracks:
        raise UsageError(
            f"{reader.path} was protected in {mode.name} mode, which has no tracks",
            "reveal it, and protect the result in regions or sealed mode",
        )


def _of_source(clips: list[Clip], reader: ModeReader) -> list[Clip]:
    """By the source's hash where the file tells it, and otherwise by its name and size."""
    if mode_of(reader.key).keeps_packets:
        for _ in reader.intact_records():
            pass
        if [span.first_group for span in reader.spans] != [0]:
            return []  # Its times are no longer the source's.
    source: dict[str, Any] = {}
    original, has_original = hashlib.sha256(), False
    with closing(reader.intact_records()) as records:
        for verified in records:
            source = verified.record.contents.source or source
            if source and (source.get("sha256") or not mode_of(reader.key).keeps_original):
                break
            if piece := verified.record.contents.original:
                original.update(piece.data)
                has_original = True
    digest = source.get("sha256") or (original.hexdigest() if has_original else None)
    named = [clip for clip in clips if Path(clip.name).name == source.get("name")]
    if digest:
        return [clip for clip in named + clips if clip.sha256 == digest]
    named = [clip for clip in named if clip.size == source.get("size")]
    return named if len({clip.sha256 for clip in named}) == 1 else []
