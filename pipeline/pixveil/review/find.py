"""Finds the regions of a file without protecting it, so that they can be checked and edited."""

import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path

from pixveil import detect
from pixveil.detect.classes import ids_named
from pixveil.detect.detector import Model
from pixveil.detect.models.load import load_model
from pixveil.detect.models.runtime import Runtime
from pixveil.detect.people.search import PeopleSearch, finds_people
from pixveil.errors import BadInput, UsageError
from pixveil.frame import PERSON, Frame, Region
from pixveil.jobs.conditions import watched
from pixveil.jobs.summary import Summary
from pixveil.media.source import is_video, open_source
from pixveil.regions import document_file
from pixveil.regions.document import Clip, Document
from pixveil.regions.document_builder import ClipBuilder
from pixveil.regions.document_finder import source_hash
from pixveil.regions.finder import Finder, VideoFile
from pixveil.regions.mot import mot_line
from pixveil.regions.tracks import TrackIndex
from pixveil.review.contact_sheet import ContactSheet, check_sheet_name
from pixveil.system.atomic import atomic_output
from pixveil.system.threads import Progress, in_thread, no_progress

log = logging.getLogger("pixveil")


def write_regions(
    path: Path,
    target: Path,
    settings: detect.DetectSettings,
    *,
    files: Sequence[Path] = (),
    sheet: Path | None = None,
    force: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Writes a regions document or a MOTChallenge file, as `target` is named.

    `files` are the footage in `path`, if that is a folder. A contact sheet shows people.
    """
    started = time.perf_counter()
    if sheet:
        check_sheet_name(sheet, target)
    inputs, as_document = [path, *files, *settings.files], document_file.is_document_name(target)
    if path.is_dir() and (sheet or not as_document):
        raise UsageError(
            f"{path} is a folder, which only a regions document can describe",
            "name the output .json, and leave out --sheet",
        )
    summary = Summary(path, target)
    index, contact_sheet = TrackIndex(), ContactSheet()
    with ExitStack() as stack:
        rows, picture = (
            each
            and stack.enter_context(atomic_output(each, force=force, sources=inputs, private=True))
            for each in (target, sheet)
        )
        assert rows
        consider = contact_sheet.consider if picture else None
        if as_document:
            document = find_document(summary, settings, files, progress, consider)
            document_file.write(document, rows.file)
        else:
            for frame, regions in stack.enter_context(regions_in(summary, settings, progress)):
                index.add(frame, regions)
                rows.file.write("".join(mot_line(frame.index, each) for each in regions).encode())
                if consider:
                    consider(frame, regions)
            summary.count(index)
            summary.tracked = settings.uses_model and index.frames > 1
        if sheet and picture:
            picture.file.write(contact_sheet.encoded(sheet.suffix.lower()))
    summary.seconds = time.perf_counter() - started
    return summary


def find_document(
    summary: Summary,
    settings: detect.DetectSettings,
    files: Sequence[Path] = (),
    progress: Progress = no_progress,
    consider: Callable[[Frame, list[Region]], None] | None = None,
) -> Document:
    """A new document for `summary.source`: a file, or a folder with its `batch.tree.footage_in`.

    `consider` is shown each frame of a file.
    """
    root, finder = summary.source, _ClipFinder(settings)
    if not root.is_dir():
        clips = [finder.clip(summary, root.name, progress, consider)]
    elif settings.boxes or settings.add_boxes:
        raise UsageError("a boxes file describes one input, and a folder was given")
    else:
        clips = []
        for done, path in enumerate(files):
            progress(done, len(files))
            own, name = Summary(path), path.relative_to(root).as_posix()
            try:
                clips.append(finder.clip(own, name, no_progress, None))
            except BadInput as error:  # `protect --regions` will refuse the file, not pass it.
                summary.warn(f"{name} is left out: {error}")
            summary.model, summary.device = own.model or summary.model, own.device or summary.device
            summary.warnings += own.warnings
        if not clips:
            raise BadInput(f"there is no picture or video in {root}")
    summary.frames = sum(clip.frames for clip in clips)
    summary.people = sum(len(clip.people) for clip in clips)
    return Document(clips)


class _ClipFinder:
    """Loads each model once for any number of files."""

    def __init__(self, settings: detect.DetectSettings) -> None:
        self._settings = settings
        self._open_finder = cache(partial(detect.open_finder, settings))
        self._model = cache(partial(_people_model, settings))

    def clip(
        self,
        summary: Summary,
        name: str,
        progress: Progress,
        consider: Callable[[Frame, list[Region]], None] | None,
    ) -> Clip:
        path, search = summary.source, None
        clip = Clip(name, 0, 0, [], source_hash(path), path.stat().st_size)
        builder = ClipBuilder(clip)
        with regions_in(summary, self._settings, progress, self._open_finder) as found:
            for number, (frame, regions) in enumerate(found):
                if not number:
                    clip.width, clip.height = frame.width, frame.height
                    model = self._model(video=is_video(path))
                    search = PeopleSearch(model) if model else None
                builder.add(frame, regions)
                if search:
                    search.add(frame, number, regions)
                if consider:
                    consider(frame, regions)
        return search.people(clip, drawn=bool(self._settings.add_boxes)) if search else clip


def _people_model(settings: detect.DetectSettings, *, video: bool) -> Model | None:
    """The model with which to tell people apart, if a model is to find whole people at all."""
    if not settings.uses_model or not ids_named(PERSON, settings.classes):
        return None
    runtime = Runtime(settings.device, settings.threads, int8=True)
    models = (load_model(choice, runtime, video=video) for choice in (*settings.models, None))
    return next(filter(finds_people, models))


@contextmanager
def regions_in(
    summary: Summary,
    settings: detect.DetectSettings,
    progress: Progress,
    open_finder: Callable[..., Finder] | None = None,
) -> Iterator[Iterator[tuple[Frame, list[Region]]]]:
    """The frames of `summary.source` with the regions that `protect` would hide in them."""
    with frames_of(summary.source, progress) as (frames, video):
        finder = (open_finder or partial(detect.open_finder, settings))(video=video)
        summary.model, summary.device = finder.model, finder.device
        found = finder.find(frames, VideoFile(summary.source) if video else None)
        try:
            yield found if settings.boxes else watched(found, summary.warn, video=video)
        finally:
            # Or a traceback would keep the search's threads alive, and Python abort as it exits.
            if isinstance(found, Generator):
                found.close()


@contextmanager
def frames_of(
    path: Path, progress: Progress = no_progress, *, opencv: bool = True
) -> Iterator[tuple[Iterable[Frame], bool]]:
    """A file's frames, and whether it is a video."""

    def reported(frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            yield frame
            progress(frame.index + 1, source.expected_frames)

    with (
        closing(open_source(path, video=is_video(path), opencv=opencv)) as source,
        in_thread(source.frames()) as frames,
    ):
        yield reported(frames), source.info.video
    if source.damage:
        log.warning("%s is damaged (%s); only what decodes is used", path, "; ".join(source.damage))
