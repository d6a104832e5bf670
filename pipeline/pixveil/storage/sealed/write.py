"""Writes a covered picture or video that plays anywhere, and seals the original inside it."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import IO

from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.format.record_body import FrameEntry
from pixveil.format.sealed import ORIGINAL_SLICE, SealedRecordWriter
from pixveil.frame import Pixels, Region
from pixveil.jobs.summary import log
from pixveil.media.containers import jpeg, mp4, png
from pixveil.media.info import Crop
from pixveil.media.pictures import depth
from pixveil.media.pictures import write as stills
from pixveil.media.pictures.read import PictureSource
from pixveil.media.source import open_file
from pixveil.media.video.write import Coding, VideoWriter
from pixveil.regions.cover import Cover, apply_cover
from pixveil.storage.writer import Task
from pixveil.system.threads import with_last

_SPOOL_BYTES = 1 << 20


def write_cover_only(task: Task) -> None:
    _write_public(task, lambda _: None)


def write_sealed(task: Task, key: FileKey, header: Header) -> None:
    file, suffix = task.output.file, task.target.suffix.lower()
    wrap: Callable[[bytes], bytes] = {".mp4": mp4.wrap, ".png": png.wrap}.get(suffix, bytes)
    # Track records are made while the public part is still growing. They wait, encrypted.
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(task.target.parent)) as spool:
        sink: IO[bytes] = spool
        vault = SealedRecordWriter(
            key, header, task.description, lambda item: sink.write(wrap(item))
        )
        _write_public(task, vault.add_frame)
        _mark(file, suffix)
        file.seek(0)
        for piece in iter(partial(file.read, _SPOOL_BYTES), b""):
            vault.public.update(piece)
        spool.seek(0)
        shutil.copyfileobj(spool, file)
    sink = file
    with open_file(task.path) as original:
        for piece in iter(partial(original.read, ORIGINAL_SLICE), b""):
            vault.add_original(piece)
    vault.finish()
    if suffix == ".png":
        file.write(png.END)


def _mark(file: IO[bytes], suffix: str) -> None:
    """Puts the marker near the front that tells a cut-off sealed file from an ordinary one."""
    file.seek(0)
    if suffix == ".mp4":
        start = mp4.marked(file.read(256))
    else:
        start = (png.marked if suffix == ".png" else jpeg.marked)(file.read())
        file.truncate(0)
    file.seek(0)
    file.write(start)


def _public_picture(task: Task, pixels: Pixels, regions: Sequence[Region], cover: Cover) -> bytes:
    public = task.public
    normalised = isinstance(task.source, PictureSource) and task.source.normalised
    band = depth.narrow_band(pixels, regions, always=normalised)
    if band and task.options.cover_only and not normalised:
        task.summary.warn(
            f"the copy shows the 16-bit samples from {band[0]:.0f} to {band[1]:.0f} "
            "as black to white, and does not keep their values"
        )
    pixels = depth.stretched(pixels, band)
    apply_cover(pixels, regions, cover)  # After the stretch, which would turn a fill white.
    quality = None if task.target.suffix.lower() == ".png" else task.options.public_quality
    return stills.encode_for_viewing(pixels, public.profile, public.blobs, public.tags, quality)


def _write_public(task: Task, on_frame: Callable[[FrameEntry], None]) -> None:
    source, public, quality = task.source, task.public, task.options.public_quality
    cover = task.options.cover or Cover.FILL
    if not source.info.video:
        ((frame, regions),) = task.found
        on_frame(FrameEntry.of(frame, regions))
        task.output.file.write(_public_picture(task, frame.pixels, regions, cover))
        return
    extras = public.as_extras()
    crop = source.crop or Crop(0, 0, source.info.width, source.info.height)
    shown = replace(source.info, width=crop.size[0], height=crop.size[1])
    with VideoWriter(
        task.output.path, "mp4", shown, Coding.PLAYABLE, extras=extras, quality=quality
    ) as video:
        for (frame, regions), last in with_last(task.found):
            apply_cover(frame.pixels, regions, cover)
            on_frame(FrameEntry.of(frame, regions))
            video.write_side(source.side_packets(None if last else frame.seconds))
            pixels = frame.pixels[crop.top : crop.bottom, crop.left : crop.right]
            video.write(replace(frame, pixels=pixels))
    for loss in video.left_out:
        log.warning("%s: the public video cannot hold %s", task.path, loss)
