"""Opens whatever a user hands over, by its content and never by its name."""

import errno
import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

import av
from PIL import Image

from pixveil.errors import BadInput
from pixveil.media.containers import jpeg
from pixveil.media.info import Opener, Source
from pixveil.media.pictures import read as picture
from pixveil.media.video.read import VideoSource
from pixveil.system.files import open_to_read

_MOTION_JPEG_PROBE_BYTES = 8 << 20  # searched for further pictures after the first
_JPEG_HEAD_BYTES = 20  # with which every frame of one stream starts
_MAX_JPEGS_IN_PHOTO = 3  # itself, a preview and a depth or gain map


def open_file(path: Path) -> BinaryIO:
    """Opens an input. The file object has no name, from which FFmpeg would guess a format."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        if not status.st_size:
            raise OSError(errno.EINVAL, "it is empty")
        return open_to_read(path)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error


def is_video(path: Path) -> bool:
    """False for a still picture. What is no picture at all counts as a video."""
    with open_file(path) as file, suppress(BadInput):
        image = picture.identify(file)
        return image is None or picture.is_animation(image) or _is_motion_jpeg(file, image)
    return False


def open_source(
    path: Path, *, video: bool, opencv: bool = True, decoder: str | None = None
) -> Source:
    """Opens a picture or video. `video` says which a picture of several frames is read as."""
    open_file(path).close()
    try:
        return open_stream(
            lambda: open_file(path), video=video, path=path if opencv else None, decoder=decoder
        )
    except BadInput as error:
        raise type(error)(f"cannot read {path}: {error}", error.hint) from error


def open_stream(
    opener: Opener, *, video: bool, path: Path | None = None, decoder: str | None = None
) -> Source:
    with ExitStack() as cleanup:
        file = cleanup.enter_context(opener())
        image = picture.identify(file)
        if image and not (video and _is_motion_jpeg(file, image)):
            source = picture.PictureSource(file, image, video=video)
            cleanup.pop_all()
            return source
    try:
        return VideoSource(opener, path, decoder)
    except av.FFmpegError as error:
        with opener() as file:
            lost_index = file.read(8)[4:] == b"ftyp"
        if lost_index:
            raise BadInput(
                "the MP4's index is missing or damaged",
                "a recording that was never finished needs a repair tool first",
            ) from error
        raise BadInput("it is not a picture or video that can be decoded") from error


def _is_motion_jpeg(file: BinaryIO, image: Image.Image) -> bool:
    """Whether the file is JPEGs laid end to end; a photo has at most a few after its own."""
    if image.format != "JPEG":
        return False
    file.seek(0)
    data = file.read(_MOTION_JPEG_PROBE_BYTES)
    length = jpeg.picture_length(data)
    head = data[:_JPEG_HEAD_BYTES]
    if length is None or not data.startswith(head, length):
        return False
    return data.count(head) > _MAX_JPEGS_IN_PHOTO
