"""Finds the regions of a file without protecting it, so that they can be checked and edited."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pixveil import detect
from pixveil.frame import Frame, Region
from pixveil.jobs.conditions import watched
from pixveil.jobs.summary import Summary
from pixveil.media.source import is_video, open_source
from pixveil.regions.finder import VideoFile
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
    sheet: Path | None = None,
    force: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Writes a MOTChallenge file to `target`, and a contact sheet, which shows people, if asked."""
    started = time.perf_counter()
    if sheet:
        check_sheet_name(sheet, target)
    inputs = [path, *settings.files]
    summary = Summary(path, target)
    index, contact_sheet = TrackIndex(), ContactSheet()
    with ExitStack() as stack:
        rows, picture = (
            each
            and stack.enter_context(atomic_output(each, force=force, sources=inputs, private=True))
            for each in (target, sheet)
        )
        assert rows
        for frame, regions in stack.enter_context(regions_in(summary, settings, progress)):
            index.add(frame, regions)
            rows.file.write("".join(mot_line(frame.index, each) for each in regions).encode())
            if picture:
                contact_sheet.consider(frame, regions)
        if sheet and picture:
            picture.file.write(contact_sheet.encoded(sheet.suffix.lower()))
    summary.count(index)
    summary.seconds = time.perf_counter() - started
    return summary


@contextmanager
def regions_in(
    summary: Summary, settings: detect.DetectSettings, progress: Progress
) -> Iterator[Iterator[tuple[Frame, list[Region]]]]:
    """The frames of `summary.source` with the regions that `protect` would hide in them."""
    with frames_of(summary.source, progress) as (frames, video):
        finder = detect.open_finder(settings, video=video)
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
