"""Writes what verified records hold: the original file, a picture or a video."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pixveil.errors import UsageError
from pixveil.format.filekey import FileKey
from pixveil.format.header import Core
from pixveil.frame import Frame
from pixveil.jobs.sound import disclosed_sound
from pixveil.jobs.summary import Summary
from pixveil.media.info import MediaInfo
from pixveil.media.pictures import depth, icc
from pixveil.media.pictures import write as stills
from pixveil.media.video.encode import Coding
from pixveil.media.video.muting import Mute
from pixveil.media.video.side_streams import TEMPLATE
from pixveil.media.video.write import Extras, VideoWriter
from pixveil.storage.modes import PICTURE_SUFFIXES, mode_of
from pixveil.storage.reader import ModeReader
from pixveil.storage.verified import VerifiedRecord
from pixveil.system.atomic import Output

_VIDEO_TARGETS = {
    ".mkv": ("matroska", Coding.LOSSLESS),
    ".mov": ("mov", Coding.LOSSLESS),
    ".mp4": ("mp4", Coding.PLAYABLE),
}
_VIEWING_QUALITY = 95  # On the scale of --quality.
_LOSSY_SUFFIXES = (".mp4", ".jpg", ".jpeg")


def check_suffix(core: Core, target: Path) -> None:
    suffix = target.suffix.lower()
    if core.video and suffix not in _VIDEO_TARGETS:
        hint = "name the output .mkv or .mov (exact), or .mp4 (plays anywhere)"
        raise UsageError(f"a video cannot be revealed as {target.name}", hint)
    if not core.video and suffix not in PICTURE_SUFFIXES:
        hint = "name the output .png (exact) or .jpg"
        raise UsageError(f"a picture cannot be revealed as {target.name}", hint)


def write_all(
    key: FileKey,
    described: VerifiedRecord,
    records: Iterable[VerifiedRecord],
    output: Output,
    target: Path,
    summary: Summary,
) -> None:
    """`described` is a record that holds the SOURCE field; it is among `records` too."""
    suffix = target.suffix.lower()
    if mode_of(key).keeps_original:
        _original(records, output)
        name = str((described.record.contents.source or {}).get("name", ""))
        if name and Path(name).suffix.lower() != suffix:
            summary.warn(f"the output is the original file, unconverted; its name was {name}")
        return
    info, blobs = described.info(key), described.record.contents.blobs
    if info.video:
        _video(key, described, records, output, suffix, summary)
    else:
        (verified,) = records
        pixels = verified.decrypted(key).pixels
        if suffix in _LOSSY_SUFFIXES:
            pixels = depth.stretched(pixels, depth.narrow_band(pixels))
        output.file.write(stills.encode(suffix, pixels, blobs, info.tags, _VIEWING_QUALITY))
    _warn_if_lossy(info, suffix, summary)


def write_pixels(
    reader: ModeReader,
    frames: Iterable[Frame],
    output: Output,
    target: Path,
    summary: Summary,
    mutes: list[Mute] | None = None,
) -> None:
    """Writes pixels, their colours and their times, and nothing else that the source held.

    With a list of `mutes`, even an empty one, it also writes the sound that remains.
    """
    info, suffix = reader.info, target.suffix.lower()
    if info.video:
        _video_of_frames(reader, iter(frames), output, suffix, summary, mutes)
    else:
        (frame,) = frames  # Also runs the reader to its end, and so to its last check.
        profile = icc.needed(reader.blobs, info.layout.channels)
        output.file.write(
            stills.encode_for_viewing(
                suffix, frame.pixels, profile, {}, {}, _VIEWING_QUALITY, exact=True
            )
        )
    _warn_if_lossy(info, suffix, summary)


def _video_of_frames(
    reader: ModeReader,
    frames: Iterator[Frame],
    output: Output,
    suffix: str,
    summary: Summary,
    mutes: list[Mute] | None,
) -> None:
    info, (container, coding), first = reader.info, _VIDEO_TARGETS[suffix], next(frames)
    with disclosed_sound(reader, mutes, first.seconds) as sound:
        extras = Extras({TEMPLATE: sound.template} if sound else {}, sound_only=True)
        with VideoWriter(
            output.path, container, info, coding, extras=extras, quality=_VIEWING_QUALITY
        ) as video:
            for frame in _from_zero(chain([first], frames), info):
                if sound:
                    end = first.seconds + float((frame.pts + frame.duration) * frame.time_base)
                    video.write_side(sound.take(end))
                video.write(frame)
    if sound and sound.left_out:
        summary.warn(f"the copy leaves out {', '.join(sound.left_out)}")


def _warn_if_lossy(info: MediaInfo, suffix: str, summary: Summary) -> None:
    if suffix in _LOSSY_SUFFIXES:
        exact = ".mkv" if info.video else ".png"
        summary.warn(f"{suffix} is lossy; reveal to {exact} for the exact pixels")


def _from_zero(frames: Iterable[Frame], info: MediaInfo) -> Iterator[Frame]:
    origin, last = None, -1
    for frame in frames:
        scale = frame.time_base / info.time_base
        origin = frame.pts * scale if origin is None else origin
        last = max(last + 1, round(frame.pts * scale - origin))
        duration = round(frame.duration * scale)
        yield replace(frame, pts=last, duration=duration, time_base=info.time_base)


def _original(records: Iterable[VerifiedRecord], output: Output) -> None:
    for verified in records:
        if piece := verified.record.contents.original:
            output.file.seek(piece.offset)  # After a gap, the rest stays where it was.
            output.file.write(piece.data)


def _video(
    key: FileKey,
    described: VerifiedRecord,
    records: Iterable[VerifiedRecord],
    output: Output,
    suffix: str,
    summary: Summary,
) -> None:
    container, coding = _VIDEO_TARGETS[suffix]
    info, blobs = described.info(key), described.record.contents.blobs
    extras = Extras(blobs, info.tags, info.chapters, info.video_tags, lead=info.lead)
    extras = replace(extras, skipped=described.muted_copies)
    rounded = False
    with VideoWriter(
        output.path, container, info, coding, extras=extras, quality=_VIEWING_QUALITY
    ) as video:
        for verified in records:
            frame = verified.decrypted(key)
            rounded = rounded or (1000 * frame.pts * frame.time_base).denominator != 1
            video.write_side(verified.record.contents.packets)
            video.write(frame)
    if video.left_out:
        summary.warn(f"{suffix} cannot hold {', '.join(video.left_out)}; reveal to .mkv for all")
    if rounded and container == "matroska":
        summary.warn(".mkv rounds frame times to milliseconds; reveal to .mov for the exact ones")
