"""Opens a webcam through Video4Linux, AVFoundation or DirectShow."""

import errno
import re
import sys
from contextlib import suppress

import av
import av.device
from av.container import InputContainer

from pixveil.media import demux

_LINUX_DEVICE = re.compile(r"/dev/(video\d+|v4l/by-(id|path)/[^/]+)")
_DIRECTSHOW_BUFFER = str(64 << 20)  # Bytes. The default holds less than one raw frame of 1080p.


def name_of(text: str) -> str | None:
    """What to open for a webcam's number or device, and None for any other text."""
    if text.isascii() and text.isdigit():
        return f"/dev/video{text}" if sys.platform == "linux" else text
    return text if sys.platform == "linux" and _LINUX_DEVICE.fullmatch(text) else None


def open_webcam(name: str, options: dict[str, str], timeout: float) -> InputContainer:
    if sys.platform == "darwin":
        # Most cameras refuse FFmpeg's default of 29.97 frames a second.
        options = options | {"framerate": "30"}
        return demux.open_input(f"{name}:none", "avfoundation", options, timeout)
    if sys.platform == "win32":
        options = options | {"rtbufsize": _DIRECTSHOW_BUFFER}
        return demux.open_input(f"video={_directshow_name(int(name))}", "dshow", options, timeout)
    with suppress(av.FFmpegError):  # Raw frames, the last resort, take ten times the room.
        return demux.open_input(name, "v4l2", options | {"input_format": "mjpeg"}, timeout)
    return demux.open_input(name, "v4l2", options, timeout)


def _directshow_name(number: int) -> str:
    cameras = []
    with suppress(av.FFmpegError):  # With no device at all, it reports an I/O error.
        devices = av.device.enumerate_input_devices("dshow")
        cameras = [device for device in devices if "video" in device.media_types]
    if number >= len(cameras):
        found = ", ".join(f"{at} ({camera.description})" for at, camera in enumerate(cameras))
        reason = f"there is no such webcam; Windows lists {found or 'none'}"
        raise av.FFmpegError(errno.ENODEV, reason)
    return cameras[number].name
