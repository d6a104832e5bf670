"""The settings under which Pillow reads a user's file."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, ImageFile, PngImagePlugin

_lock = threading.RLock()


@contextmanager
def settings(*, truncated: bool = False) -> Iterator[None]:
    """Pillow's switches are global. Its size guard gives way to our own limits.

    It parses lazily, so any call that touches pixels or metadata may warn about them.
    """
    with _lock, warnings.catch_warnings(action="ignore"):
        saved = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = None, truncated
        text_limit, PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_CHUNK, 32 << 20
        try:
            yield
        finally:
            PngImagePlugin.MAX_TEXT_CHUNK = text_limit
            Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = saved
