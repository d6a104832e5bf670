"""Encodes a picture afresh, with only the metadata that it is given."""

import zlib

import cv2
import numpy as np

from pixveil.errors import OutputError
from pixveil.frame import Pixels
from pixveil.media.containers import jpeg, png
from pixveil.media.pictures import exif, icc

PLAIN_SUFFIXES = (".bmp", ".tif", ".tiff", ".webp")
"""Lossless formats for a covered copy, which get no metadata."""

_XMP_IN_PNG = "XML:com.adobe.xmp"
_XMP_IN_JPEG = b"http://ns.adobe.com/xap/1.0/\0"
_ICC_IN_JPEG = b"ICC_PROFILE\0"
_JPEG_COMMENT_MARKER = 0xFE


def encode_png(pixels: Pixels, blobs: dict[str, bytes], tags: dict[str, str]) -> bytes:
    picture = _encode(".png", pixels, [])
    texts = {name: text.encode(errors="replace") for name, text in tags.items()}
    if "xmp" in blobs:
        texts[_XMP_IN_PNG] = blobs["xmp"]
    for name, text in texts.items():
        keyword = name.encode("latin-1", errors="replace")[:79]
        picture = png.with_chunk(picture, b"iTXt", keyword + bytes(5) + text)
    if "exif" in blobs:
        picture = png.with_chunk(picture, b"eXIf", blobs["exif"])
    if "icc" in blobs:
        picture = png.with_chunk(picture, b"iCCP", b"ICC\0\0" + zlib.compress(blobs["icc"]))
    return picture


def encode_jpeg(
    pixels: Pixels, blobs: dict[str, bytes], tags: dict[str, str], quality: int
) -> bytes:
    picture = _encode(".jpg", _flattened(pixels), [cv2.IMWRITE_JPEG_QUALITY, quality])
    segments = [(_JPEG_COMMENT_MARKER, text.encode(errors="replace")) for text in tags.values()]
    if "icc" in blobs:
        size = jpeg.MAX_SEGMENT - len(_ICC_IN_JPEG) - 2
        pieces = [blobs["icc"][at : at + size] for at in range(0, len(blobs["icc"]), size)][:255]
        numbered = [bytes([n, len(pieces)]) + piece for n, piece in enumerate(pieces, 1)]
        segments += [(jpeg.APP2, _ICC_IN_JPEG + piece) for piece in reversed(numbered)]
    for name, prefix in (("xmp", _XMP_IN_JPEG), ("exif", exif.PREFIX)):
        if name in blobs:
            segments.append((jpeg.APP1, prefix + blobs[name]))
    for kind, data in segments:
        if len(data) > jpeg.MAX_SEGMENT:
            raise OutputError("the metadata is too large for a JPEG", "name the output .png")
        picture = jpeg.with_segment(picture, kind, data)
    return picture


def encode(
    suffix: str, pixels: Pixels, blobs: dict[str, bytes], tags: dict[str, str], quality: int
) -> bytes:
    """A PNG or one of `PLAIN_SUFFIXES`, as `suffix` says, and otherwise a JPEG of `quality`."""
    if suffix in PLAIN_SUFFIXES:  # OpenCV's WebP is lossless unless it is given a quality.
        return _encode(suffix, pixels if suffix.startswith(".tif") else _eight_bit(pixels), [])
    if suffix == ".png":
        return encode_png(pixels, blobs, tags)
    return encode_jpeg(pixels, blobs, tags, quality)


def encode_for_viewing(
    suffix: str,
    pixels: Pixels,
    profile: bytes | None,
    blobs: dict[str, bytes],
    tags: dict[str, str],
    quality: int,
    *,
    exact: bool = False,
) -> bytes:
    """As `encode`, showing the colours of `profile` without publishing it.

    An `exact` PNG keeps its pixels, even if its colours are then off.
    """
    is_png = suffix == ".png"
    # Converting 16-bit samples would cost their low 8 bits.
    if profile and is_png and (exact or pixels.itemsize == 2) and (bare := icc.anonymous(profile)):
        blobs = blobs | {"icc": bare}
    elif profile and not (is_png and exact):
        pixels = icc.to_srgb(_eight_bit(pixels), profile)
    return encode(suffix, pixels, blobs, tags, quality)


def _eight_bit(pixels: Pixels) -> Pixels:
    return (pixels >> 8).astype(np.uint8) if pixels.itemsize == 2 else pixels


def _flattened(pixels: Pixels) -> Pixels:
    """8 bits, on white where the picture is transparent."""
    pixels = _eight_bit(pixels)
    if pixels.shape[2] < 4:
        return pixels
    bgr, opacity = np.ascontiguousarray(pixels[..., :3]), pixels[..., 3] / np.float32(255)
    return cv2.blendLinear(bgr, np.full_like(bgr, 255), opacity, 1 - opacity)


def _encode(extension: str, pixels: Pixels, options: list[int]) -> bytes:
    done, data = cv2.imencode(extension, pixels, options)
    if not done:
        raise OutputError(f"the picture cannot be encoded as {extension}")
    return data.tobytes()
