"""Finds the regions of a file without protecting it, so that they can be checked and edited."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path

from pixveil import detect
from pixveil.errors import BadInput, UsageError
from pixveil.frame import Frame, Region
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
    root, open_finder = summary.source, cache(partial(detect.open_finder, settings))
    if not root.is_dir():
        clips = [_find_clip(summary, root.name, settings, open_finder, progress, consider)]
    elif settings.boxes or settings.add_boxes:
        raise UsageError("a boxes file describes one input, and a folder was given")
    else:
        clips = []
        for done, path in enumerate(files):
            progress(done, len(files))
            own, name = Summary(path), path.relative_to(root).as_posix()
            try:
                clips.append(_find_clip(own, name, settings, open_finder, no_progress, None))
            except BadInput as error:  # `protect --regions` will refuse the file, not pass it.
                summary.warn(f"{name} is left out: {error}")
            summary.model, summary.device = own.model or summary.model, own.device or summary.device
            summary.warnings += own.warnings
        if not clips:
            raise BadInput(f"there is no picture or video in {root}")
    summary.frames = sum(clip.frames for clip in clips)
    summary.people = sum(len(clip.people) for clip in clips)
    return Document(clips)


def _find_clip(
    summary: Summary,
    name: str,
    settings: detect.DetectSettings,
    open_finder: Callable[..., Finder],
    progress: Progress,
    consider: Callable[[Frame, list[Region]], None] | None,
) -> Clip:
    path = summary.source
    clip = Clip(name, 0, 0, [], source_hash(path), path.stat().st_size)
    builder = ClipBuilder(clip)
    with regions_in(summary, settings, progress, open_finder) as found:
        for frame, regions in found:
            clip.width, clip.height = frame.width, frame.height
            builder.add(frame, regions)
            if consider:
                consider(frame, regions)
    return clip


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
        yield found if settings.boxes else watched(found, summary.warn, video=video)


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
