"""Writes what verified records hold: the original file, a picture or a video."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from pixveil.errors import UsageError
from pixveil.format.filekey import FileKey
from pixveil.format.header import Core, Mode
from pixveil.jobs.options import LOSSY_SUFFIXES, PICTURE_SUFFIXES
from pixveil.jobs.summary import Summary
from pixveil.media.info import MediaInfo
from pixveil.media.pictures import depth
from pixveil.media.pictures import write as stills
from pixveil.media.video.write import Coding, Extras, VideoWriter
from pixveil.storage.reader import VerifiedRecord
from pixveil.system.atomic import Output

VIDEO_TARGETS = {
    ".mkv": ("matroska", Coding.LOSSLESS),
    ".mov": ("mov", Coding.LOSSLESS),
    ".mp4": ("mp4", Coding.PLAYABLE),
}
VIEWING_QUALITY = 95


def check_suffix(core: Core, target: Path) -> None:
    """A sealed file gives its original under any name."""
    if core.mode != Mode.SEALED:
        check_kind(core, target)


def check_kind(core: Core, target: Path) -> None:
    suffix = target.suffix.lower()
    if core.video and suffix not in VIDEO_TARGETS:
        hint = "name the output .mkv or .mov (exact), or .mp4 (plays anywhere)"
        raise UsageError(f"a video cannot be revealed as {target.name}", hint)
    if not core.video and suffix not in PICTURE_SUFFIXES:
        hint = "name the output .png (exact) or .jpg"
        raise UsageError(f"a picture cannot be revealed as {target.name}", hint)


def restore(
    key: FileKey,
    described: VerifiedRecord,
    records: Iterable[VerifiedRecord],
    output: Output,
    target: Path,
    summary: Summary,
) -> None:
    """`described` is a record that holds the SOURCE field; it is among `records` too."""
    suffix = target.suffix.lower()
    if key.core.mode == Mode.SEALED:
        _original(records, output)
        name = str((described.record.contents.source or {}).get("name", ""))
        if name and Path(name).suffix.lower() != suffix:
            summary.warn(f"the output is the original file, unconverted; its name was {name}")
        return
    info, blobs = described.info(key), described.record.contents.blobs
    if info.video:
        _video(key, info, blobs, records, output, suffix, summary)
    else:
        (opened,) = records
        pixels = opened.decrypted(key).pixels
        if suffix == ".png":
            output.file.write(stills.encode_png(pixels, blobs, info.tags))
        else:
            pixels = depth.stretched(pixels, depth.narrow_band(pixels))
            output.file.write(stills.encode_jpeg(pixels, blobs, info.tags, VIEWING_QUALITY))
    warn_if_lossy(key.core, target, summary)


def warn_if_lossy(core: Core, target: Path, summary: Summary) -> None:
    if (suffix := target.suffix.lower()) in LOSSY_SUFFIXES:
        exact = ".mkv" if core.video else ".png"
        summary.warn(f"{suffix} is lossy; reveal to {exact} for the exact pixels")


def peeked(records: Iterator[VerifiedRecord]) -> tuple[VerifiedRecord, Iterator[VerifiedRecord]]:
    first = next(records)
    return first, chain([first], records)


def _original(records: Iterable[VerifiedRecord], output: Output) -> None:
    for opened in records:
        if piece := opened.record.contents.original:
            output.file.seek(piece.offset)  # After a gap, the rest stays where it was.
            output.file.write(piece.data)


def _video(
    key: FileKey,
    info: MediaInfo,
    blobs: dict[str, bytes],
    records: Iterable[VerifiedRecord],
    output: Output,
    suffix: str,
    summary: Summary,
) -> None:
    container, coding = VIDEO_TARGETS[suffix]
    extras = Extras(blobs, info.tags, info.chapters, info.video_tags, lead=info.lead)
    rounded = False
    with VideoWriter(
        output.path, container, info, coding, extras=extras, quality=VIEWING_QUALITY
    ) as video:
        for opened in records:
            frame = opened.decrypted(key)
            rounded = rounded or (1000 * frame.pts * frame.time_base).denominator != 1
            video.write_side(opened.record.contents.packets)
            video.write(frame)
    if video.left_out:
        summary.warn(f"{suffix} cannot hold {', '.join(video.left_out)}; reveal to .mkv for all")
    if rounded and container == "matroska":
        summary.warn(".mkv rounds frame times to milliseconds; reveal to .mov for the exact ones")
