"""A picture's metadata: what is kept encrypted, and the named fields that are made public."""

import re
import struct
from collections.abc import Collection, Iterator
from typing import Any

from PIL import ExifTags, Image

from pixveil.errors import BadInput
from pixveil.media.pictures import pillow

PREFIX = b"Exif\0\0"
_TIFF_DESCRIPTIONS = {
    ExifTags.Base[name]
    for name in ("ImageDescription", "Make", "Model", "Software", "DateTime", "Artist", "Copyright")
}
_SUBDIRECTORIES = ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo
# These would turn the upright picture, or can hold a preview of it.
_NEVER_PUBLIC = {"Orientation", "MakerNote", "ExifOffset", "ExifInteroperabilityOffset"}
_SRGB = 1  # a value of the ColorSpace field
_ADOBE_RGB = 2  # Not in the standard, but some cameras write it.
# What Pillow raises for malformed metadata.
ERRORS = (
    OSError,
    ValueError,
    TypeError,
    KeyError,
    SyntaxError,
    AttributeError,
    ArithmeticError,
    struct.error,
)


def blobs_of(image: Image.Image) -> dict[str, bytes]:
    """EXIF, XMP and the colour profile, changed only to say that the picture is upright."""
    exif = _tiff_exif(image) if image.format == "TIFF" else image.info.get("exif")
    xmp = image.info.get("xmp")
    blobs = {}
    if isinstance(exif, bytes) and exif:
        blobs["exif"] = _upright(exif.removeprefix(PREFIX))
    if isinstance(xmp, bytes) and xmp:
        blobs["xmp"] = re.sub(rb'(tiff:Orientation(?:="|>))\d', rb"\g<1>1", xmp)
    if isinstance(icc := image.info.get("icc_profile"), bytes) and image.mode != "CMYK":
        blobs["icc"] = icc
    return blobs


@pillow.settings()
def _tiff_exif(image: Image.Image) -> bytes | None:
    """A TIFF's tags also lay out its pixels; only those that describe the picture are wanted."""
    try:
        tags, exif = image.getexif(), Image.Exif()
        exif.update({tag: value for tag, value in tags.items() if tag in _TIFF_DESCRIPTIONS})
        exif.update({tag: tags.get_ifd(tag) for tag in _SUBDIRECTORIES if tag in tags})
        return exif.tobytes() if exif else None
    except ERRORS:
        return None


def _upright(exif: bytes) -> bytes:
    """Patches in place: writing EXIF afresh would drop the thumbnail and break maker notes."""
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, directory)
        for at in range(directory + 2, directory + 2 + 12 * count, 12):
            if struct.unpack_from(order + "H", exif, at)[0] == ExifTags.Base.Orientation:
                return exif[: at + 2] + struct.pack(order + "HIHH", 3, 1, 1, 0) + exif[at + 12 :]
    except struct.error:
        pass
    return exif


@pillow.settings()
def marks_adobe_rgb(exif: bytes) -> bool:
    """Cameras embed no profile: they call the space uncalibrated, and the DCF rule "R03"."""
    tags = Image.Exif()
    try:
        tags.load(exif)
        space = tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace)
        if space in (_SRGB, _ADOBE_RGB):
            return bool(space == _ADOBE_RGB)
        return tags.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03"
    except ERRORS:
        return False


@pillow.settings()
def field_names(exif: bytes) -> list[str]:
    return [name for name, *_ in _fields(exif)]


@pillow.settings()
def only(exif: bytes, names: Collection[str]) -> bytes | None:
    """New EXIF that holds only the fields with these lower-case names."""
    chosen = Image.Exif()
    nested: dict[int, Any] = {}
    for name, tag, value, is_nested in _fields(exif):
        if name.lower() in names:
            (nested if is_nested else chosen)[tag] = value
    if nested:
        chosen[ExifTags.IFD.Exif] = nested
    try:
        return chosen.tobytes().removeprefix(PREFIX) if chosen else None
    except ERRORS:
        raise BadInput(
            "a field that was to stay public is malformed", "leave it out of --keep-metadata"
        ) from None


def _fields(exif: bytes) -> Iterator[tuple[str, int, Any, bool]]:
    """Yields (name, tag, value, whether it lies in the Exif subdirectory)."""
    tags = Image.Exif()
    try:
        tags.load(exif)
        for is_nested, directory in enumerate((dict(tags), tags.get_ifd(ExifTags.IFD.Exif))):
            for tag, value in directory.items():
                if tag == ExifTags.IFD.GPSInfo:
                    yield "GPS", tag, tags.get_ifd(tag), False
                elif (name := ExifTags.TAGS.get(tag)) and name not in _NEVER_PUBLIC:
                    yield name, tag, value, bool(is_nested)
    except ERRORS:
        return
