"""Protects files: decodes, finds the people, and hands both to the writer of the mode."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from pixveil import detect, limits
from pixveil.detect.presets import preset_named
from pixveil.errors import BadInput, UsageError
from pixveil.format import aes
from pixveil.format.header import Core
from pixveil.format.stream import Keep
from pixveil.frame import Frame, Layout, Region
from pixveil.jobs.conditions import watched
from pixveil.jobs.kept_metadata import public_part
from pixveil.jobs.options import Options
from pixveil.jobs.people import search_facts
from pixveil.jobs.sound import muted_in_public, mutes_of
from pixveil.jobs.summary import Summary
from pixveil.keys import identities as keys
from pixveil.keys import wrapping
from pixveil.media.info import Source
from pixveil.media.pictures import depth
from pixveil.media.pictures.read import PictureSource
from pixveil.media.source import is_video, open_file, open_source
from pixveil.regions import document_file
from pixveil.regions.cover import Cover
from pixveil.regions.document import Clip
from pixveil.regions.document_finder import clip_for
from pixveil.regions.finder import Finder, VideoFile
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.header import is_marked
from pixveil.storage.modes import StorageMode
from pixveil.storage.sealed.covered import open_covered
from pixveil.storage.stream.write import KEPT_IN_PACKETS
from pixveil.storage.writer import FrameWriter, WritePlan
from pixveil.system.atomic import Output, atomic_output, check_target
from pixveil.system.logged import noting_warnings
from pixveil.system.threads import Progress, in_thread, no_progress

log = logging.getLogger("pixveil")


class Protector:
    """Protects any number of files alike, loading each model once. No key of its can open one."""

    def __init__(
        self,
        options: Options,
        detection: detect.DetectSettings,
        recipients: keys.KeySources | None,
        split: detect.Split | None = None,
    ) -> None:
        if options.cover_only and recipients:
            raise UsageError(
                "a --cover-only copy cannot be revealed, so it takes no recipient",
                "drop --cover-only to keep the original inside the file",
            )
        self.options = options
        self._detection, self._split = detection, split
        self._finders: dict[bool, Finder] = {}
        self._document = document_file.load(detection.regions) if detection.regions else None
        # The user's own key is looked up, or made, only once a file is about to be written.
        self._recipients = None
        if recipients is not None and not options.cover_only:
            recipients = keys.as_list(recipients)
            self._recipients = keys.load_recipients(recipients)
        wrapping.check_quorum(options.quorum, len(self._recipients or ["the user's own key"]))
        self.inputs = [*keys.key_files(recipients), *detection.files]
        if options.sign:
            self.inputs.append(options.sign.path)

    def protect(
        self,
        path: Path,
        target: Path | None = None,
        *,
        force: bool = False,
        progress: Progress = no_progress,
    ) -> Summary:
        started = time.perf_counter()
        if path.is_dir() or (target and target.is_dir()):
            raise UsageError(
                f"{path if path.is_dir() else target} is a folder, and this protects one file",
                "the command `pixveil protect DIR -o DIR` takes folders",
            )
        target = target or self.default_target(path)
        check_target(target, force=force, sources=[path, *self.inputs])
        mode = self.options.mode_for(target)
        if not mode.picture_suffixes and not is_video(path):
            raise UsageError(f"{path} is a picture, and {mode.name} mode takes only video")
        as_video = target.suffix.lower() in mode.video_suffixes
        # Sealing is for evidence, and only PyAV tells when a decoder has concealed damage.
        source = open_source(
            path, video=as_video, opencv=not mode.covers, decoder=self.options.decoder
        )
        with closing(source):
            if source.info.video and not as_video:
                hint = f"name the output {mode.default_suffix(video=True)}"
                raise UsageError(f"{path} is a video, not a picture", hint)
            name = "cover-only" if self.options.cover_only else mode.name.value
            summary = Summary(path, target, name, searched=mode.has_tracks)
            if mode.has_tracks and (self.options.cover_only or not source.info.video):
                summary.boxes = []
            self._write(source, summary, target, mode, force, progress)
        self._warn(source, summary, mode)
        summary.seconds = time.perf_counter() - started
        return summary

    def prepare(self, *, video: bool) -> None:
        """Loads the model now, so that its failure is not taken for a fault in some file."""
        if not self._document:
            self.finder(self.options.mode_for(None), video=video)

    def default_target(self, path: Path) -> Path:
        """NAME.protected.mkv or the like, beside the source."""
        suffix = self.options.mode_for(None).default_suffix(video=is_video(path))
        return path.with_name(f"{path.stem}.{self.options.infix}{suffix}")

    def finder(self, mode: StorageMode, *, video: bool, clip: Clip | None = None) -> Finder | None:
        """None for a mode that hides everything."""
        if not mode.has_tracks:
            if self._detection.model or self._detection.files:
                log.info(
                    "%s mode encrypts every pixel, and uses no model, boxes or zones", mode.name
                )
            return None
        if clip:
            return detect.open_finder(self._detection, video=video, clip=clip)
        if video not in self._finders:
            self._finders[video] = detect.open_finder(
                self._detection, video=video, split=self._split
            )
        return self._finders[video]

    def writer(
        self, mode: StorageMode, output: Output, plan: WritePlan, summary: Summary
    ) -> AbstractContextManager[FrameWriter]:
        """Opens a writer under a new file key."""
        info, options = plan.info, self.options
        if options.cover_only:
            return open_covered(output, plan)
        self._recipients = self._recipients or keys.load_recipients(None)
        core = Core(mode.name, options.cipher, info.layout, info.video, info.width, info.height)
        summary.cipher = options.cipher
        summary.backend = aes.backend_of(options.cipher, options.backend)
        new_key = partial(options.new_key, self._recipients)
        return mode.writer(output, replace(plan, new_key=new_key), *new_key(core))

    def _write(
        self,
        source: Source,
        summary: Summary,
        target: Path,
        mode: StorageMode,
        force: bool,
        progress: Progress,
    ) -> None:
        path, index = summary.source, TrackIndex()
        before = _fingerprint(path)
        clip = None
        if self._document:
            clip = clip_for(self._document, path, str(self._detection.regions))
        if finder := self.finder(mode, video=source.info.video, clip=clip):
            summary.model, summary.device = finder.model, finder.device
        plan = self._plan(source, summary, target, mode)
        plan.description.update(search_facts(self._detection))
        if clip:  # So that `reveal --regions` knows the document again.
            plan.description["sha256"] = clip.sha256
        plan, side_packets = muted_in_public(source, plan, mutes_of(clip), mode)
        summary.tracked = source.info.video
        file = VideoFile(path, opencv=not mode.covers, decoder=self.options.decoder)
        with atomic_output(target, force=force) as output:
            with (
                self.writer(mode, output, plan, summary) as writer,
                _found(source, finder, file, summary.warnings) as found,
            ):
                if finder and self._detection.uses_model:
                    found = watched(found, summary.warn, video=source.info.video)
                for frame, regions in found:
                    limits.check_regions(len(regions), frame.index)
                    if not index.frames and mode.has_tracks and _looks_flat(source, frame, regions):
                        summary.warn(
                            "its 16-bit samples use a narrow range, so the public video looks flat"
                        )
                    index.add(frame, regions)
                    summary.note_boxes(frame.index, regions)
                    writer.write_side(side_packets(frame.seconds))
                    writer.write(frame, regions)
                    progress(index.frames, source.expected_frames)
                writer.write_side(side_packets(None))
            if _fingerprint(path) != before:
                raise BadInput(f"{path} changed while it was read", "wait until it is complete")
        summary.count(index)

    def _plan(self, source: Source, summary: Summary, target: Path, mode: StorageMode) -> WritePlan:
        path, options = summary.source, self.options
        source.read_presentation()
        if options.keep_sound or not mode.keeps_original:
            source.open_side_tracks(public_sound=options.keep_sound)
        return WritePlan(
            target=target,
            info=source.info,
            description={"name": path.name, "size": path.stat().st_size, "model": summary.model},
            warn=summary.warn,
            blobs=source.blobs,
            public=public_part(source, options, summary),
            original=None if options.cover_only else partial(open_file, path),
            cover=options.cover or Cover.FILL,
            quick=preset_named(self._detection.preset).quick_encoding,
            quality=options.quality_in(mode),
            encoder=options.encoder,
            crop=source.crop,
            normalised=isinstance(source, PictureSource) and source.normalised,
            keep=options.keep,
            codec=options.codec,
            pad_to=options.pad_to,
        )

    def _warn(self, source: Source, summary: Summary, mode: StorageMode) -> None:
        cover_only = self.options.cover_only
        keeps_all = mode.keeps_original and not cover_only
        if source.damage:
            outcome = "all its bytes are kept" if keeps_all else "sealed mode keeps all its bytes"
            summary.warn(
                f"the source is damaged ({'; '.join(source.damage)}). "
                f"The output shows what decodes; {outcome}"
            )
        if not keeps_all and is_marked(summary.source):
            summary.warn("it is itself a protected file, and its encrypted part is left out")
        if source.losses and cover_only and not source.info.video:
            summary.warn(f"the copy leaves out {'; '.join(source.losses)}")
        losses = source.losses
        if mode.keeps_packets and self.options.keep != Keep.REGIONS:
            losses = [loss for loss in losses if not loss.startswith(KEPT_IN_PACKETS)]
        if losses and not mode.keeps_original:
            summary.warn(
                f"{mode.name} mode does not keep {'; '.join(losses)}. "
                "--mode sealed keeps the whole file"
            )
        if source.has_muted_sound and self.options.keep_sound:
            summary.warn("it has sound that players mute, and --keep-sound makes that audible")
        if mode.has_tracks:  # Otherwise nothing of the picture is public.
            self._warn_of_presentation(source, summary, mode)
        if self.options.cover not in (None, Cover.FILL):
            summary.warn(f"a {self.options.cover} can be partly undone; the default fill cannot")
        if mode.has_tracks and not summary.people:
            summary.warn("nobody was found; look at the output, or audit it, before you share it")

    def _warn_of_presentation(self, source: Source, summary: Summary, mode: StorageMode) -> None:
        for caution in source.cautions:
            summary.warn(caution)
        if source.crop is None:
            return
        (width, height), info = source.crop.size, source.info
        crop = f"players crop it from {info.width}x{info.height} to {width}x{height}"
        if not mode.covers:
            summary.warn(
                f"{crop}, but {mode.name} mode shows the whole picture; --mode sealed crops it"
            )
        if self._detection.files:
            summary.warn(f"{crop}; boxes and zones are taken to describe the whole picture")


@contextmanager
def _found(
    source: Source, finder: Finder | None, file: VideoFile, warnings: list[str]
) -> Iterator[Iterable[tuple[Frame, list[Region]]]]:
    """Each frame with its regions. A video is decoded on one thread and searched on another."""
    with ExitStack() as threads:
        frames: Iterable[Frame] = source.frames()
        if source.info.video:
            frames = threads.enter_context(in_thread(frames))
        if finder is None:
            yield ((frame, []) for frame in frames)
        elif source.info.video:
            found = threads.enter_context(
                in_thread(noting_warnings(finder.find(frames, file), warnings))
            )
            threads.callback(file.abandoned.set)
            yield found
        else:
            yield noting_warnings(finder.find(frames), warnings)


def _looks_flat(source: Source, frame: Frame, regions: list[Region]) -> bool:
    """Thermal video is not stretched as a picture is, since its range would change as it plays."""
    thermal = source.info.video and source.info.layout == Layout.GREY16
    return thermal and depth.narrow_band(frame.pixels, regions) is not None


def _fingerprint(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ino
