"""Protects files: decodes, finds the people, and hands both to the writer of the mode."""

import time
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from pixveil import ciphers, detect, limits
from pixveil.errors import BadInput, UsageError
from pixveil.format.filekey import FileKey
from pixveil.format.header import Core, Mode
from pixveil.frame import Frame
from pixveil.jobs.kept_metadata import public_part
from pixveil.jobs.options import VIDEO_SUFFIXES, Options, default_suffix
from pixveil.jobs.summary import Summary, Tally, log
from pixveil.keys import identities as keys
from pixveil.media.info import Source
from pixveil.media.source import is_video, open_source
from pixveil.regions.cover import Cover
from pixveil.storage.lossless import write as write_lossless
from pixveil.storage.reader import is_marked
from pixveil.storage.sealed import write as write_sealed
from pixveil.storage.writer import Found, Task
from pixveil.system.atomic import atomic_output, check_target
from pixveil.system.threads import Progress, in_thread, no_progress


class Protector:
    """Protects any number of files alike, loading each model once. It holds public keys only."""

    def __init__(
        self, options: Options, detection: detect.DetectSettings, recipients: keys.KeySources | None
    ) -> None:
        if options.cover_only and recipients:
            raise UsageError(
                "a --cover-only copy cannot be revealed, so it takes no recipient",
                "drop --cover-only to keep the original inside the file",
            )
        self.options = options
        self._detection = detection
        self._finders: dict[bool, detect.Finder] = {}
        # The user's own key is looked up, or made, only once a file is about to be written.
        self._recipients = None
        if recipients is not None and not options.cover_only:
            recipients = keys.as_list(recipients)
            self._recipients = keys.load_recipients(recipients)
            limits.check_count(len(self._recipients), limits.KEY_SLOTS, "recipients")
        self._inputs = [
            *keys.key_files(recipients),
            *filter(None, [detection.boxes, detection.zones]),
        ]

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
        check_target(target, force=force, sources=[path, *self._inputs])
        mode = self.options.mode_for(target)
        as_video = target.suffix.lower() in VIDEO_SUFFIXES
        # Sealing is for evidence, and only PyAV tells when a decoder has concealed damage.
        with closing(open_source(path, video=as_video, opencv=mode != Mode.SEALED)) as source:
            if source.info.video and not as_video:
                hint = f"name the output {default_suffix(mode, video=True)}"
                raise UsageError(f"{path} is a video, not a picture", hint)
            summary = Summary(path, target, "cover-only" if self.options.cover_only else mode.value)
            self._write(source, summary, target, mode, force, progress)
        self._warn(source, summary, mode)
        summary.seconds = time.perf_counter() - started
        return summary

    def prepare(self, *, video: bool) -> None:
        """Loads the model now, so that its failure is not taken for a fault in some file."""
        self._finder(self.options.mode_for(None), video=video)

    def default_target(self, path: Path) -> Path:
        """NAME.protected.mkv or the like, beside the source."""
        suffix = default_suffix(self.options.mode_for(None), video=is_video(path))
        return path.with_name(f"{path.stem}.{self.options.infix}{suffix}")

    def _write(
        self,
        source: Source,
        summary: Summary,
        target: Path,
        mode: Mode,
        force: bool,
        progress: Progress,
    ) -> None:
        path, options, info = summary.source, self.options, source.info
        before = _fingerprint(path)
        finder = self._finder(mode, video=info.video)
        if finder:
            summary.model, summary.device = finder.model, finder.device
        source.read_presentation()
        if mode != Mode.SEALED or options.keep_sound:
            source.open_side_tracks(public_sound=options.keep_sound)
        public = public_part(source, options, summary)
        description = {"name": path.name, "size": before[0], "model": summary.model}
        if mode == Mode.SEALED:  # The original holds its own metadata, which may be large.
            description |= replace(info, tags={}, video_tags={}, chapters=()).to_json()
        else:
            description |= {"public_sound": public.sound_tracks, **info.to_json()}
        with atomic_output(target, force=force) as output, ExitStack() as threads:
            frames: Iterable[Frame] = source.frames()
            if info.video:
                frames = threads.enter_context(in_thread(frames))
            found: Found = finder.find(frames) if finder else ((frame, []) for frame in frames)
            if info.video and finder:
                found = threads.enter_context(in_thread(found))
            found = _counted(found, summary, source.expected_frames, progress)
            task = Task(path, target, output, options, source, found, public, summary, description)
            if options.cover_only:
                write_sealed.write_cover_only(task)
            else:
                self._encrypt(task, mode, summary)
            if _fingerprint(path) != before:
                raise BadInput(f"{path} changed while it was read", "wait until it is complete")

    def _encrypt(self, task: Task, mode: Mode, summary: Summary) -> None:
        info, options = task.source.info, self.options
        self._recipients = self._recipients or keys.load_recipients(None)
        core = Core(mode, options.cipher, info.layout, info.video, info.width, info.height)
        key = FileKey.generate(core, options.backend)
        summary.cipher, summary.backend = options.cipher, ciphers.resolve_backend(options.backend)
        write = write_lossless.write_video if info.video else write_lossless.write_picture
        if mode == Mode.SEALED:
            write = write_sealed.write_sealed
        write(task, key, key.header(self._recipients))

    def _finder(self, mode: Mode, *, video: bool) -> detect.Finder | None:
        if mode == Mode.FRAMES:
            if self._detection.boxes or self._detection.model or self._detection.zones:
                log.info("frames mode encrypts every pixel, and uses no model, boxes or zones")
            return None
        if video not in self._finders:
            self._finders[video] = detect.open_finder(self._detection, video=video)
        return self._finders[video]

    def _warn(self, source: Source, summary: Summary, mode: Mode) -> None:
        cover_only = self.options.cover_only
        keeps_all = mode == Mode.SEALED and not cover_only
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
        if source.losses and mode != Mode.SEALED:
            summary.warn(
                f"{mode} mode does not keep {'; '.join(source.losses)}. "
                "--mode sealed keeps the whole file"
            )
        if mode != Mode.FRAMES:
            self._warn_of_presentation(source, summary, mode)
        if self.options.cover not in (None, Cover.FILL):
            summary.warn(f"a {self.options.cover} can be partly undone; the default fill cannot")
        if mode != Mode.FRAMES and not summary.people:
            summary.warn("nobody was found; look at the output before you share it")

    def _warn_of_presentation(self, source: Source, summary: Summary, mode: Mode) -> None:
        for caution in source.cautions:
            summary.warn(caution)
        if source.crop is None:
            return
        (width, height), info = source.crop.size, source.info
        crop = f"players crop it from {info.width}x{info.height} to {width}x{height}"
        if mode == Mode.REGIONS:
            summary.warn(
                f"{crop}, but regions mode shows the whole picture; --mode sealed crops it"
            )
        if self._detection.boxes or self._detection.zones:
            summary.warn(f"{crop}; boxes and zones are taken to describe the whole picture")


def _counted(found: Found, summary: Summary, total: int | None, progress: Progress) -> Found:
    tally = Tally(summary)
    for frame, regions in found:
        limits.check_count(len(regions), limits.REGIONS, f"regions in frame {frame.index + 1}")
        tally.add(regions)
        yield frame, regions
        progress(summary.frames, total)


def _fingerprint(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ino
