"""Names what a photo carries beside its picture and metadata, which decoding leaves behind."""

import re
from collections import Counter
from collections.abc import Iterable

# Segments that are kept, reported elsewhere, or only say how the JPEG is coded.
_ACCOUNTED_FOR = {
    "APP0": (b"JFIF", b"JFXX", b"AVI1"),
    "APP1": (b"Exif\0", b"http://ns.adobe.com/xap/1.0/\0"),
    "APP2": (b"ICC_PROFILE\0", b"MPF\0"),
    "APP12": (b"Ducky",),
    "APP13": (b"Photoshop 3.0\0", b"Adobe_CM"),
    "APP14": (b"Adobe",),
    "APP15": (b"pixveil\0",),
}
_KNOWN_SEGMENTS = {
    b"FLIR\0": "its FLIR radiometric data",
    b"http://ns.adobe.com/xmp/extension/\0": "its extended XMP (such as a depth map)",
}
_PICTURE_BOXES = {b"ftyp", b"meta", b"mdat", b"free", b"skip"}
_AUXILIARY_TYPE = re.compile(rb"auxC\0{4}([^\0]*)")
_ALPHA_TYPES = (b":auxid:1", b":auxiliary:alpha")
_DEPTH_TYPES = (b":auxid:2", b":auxiliary:depth")
# An item's entry has an id of 2 or 4 bytes and a protection index before its type.
_ITEM = rb"infe(?:\x02.{7}|\x03.{9})"
_GAIN_MAP_ITEM = re.compile(_ITEM + rb"tmap", re.DOTALL)
_VIDEO_ITEM = re.compile(_ITEM + rb"mime[^\0]*\0video/", re.DOTALL)


def in_jpeg(segments: Iterable[tuple[str, bytes]]) -> list[str]:
    """`segments` are (marker name, data). DJI's thermal data has no signature to go by."""
    found: set[str] = set()
    unknown: Counter[str] = Counter()
    for marker, data in segments:
        if marker == "COM" or data.startswith(_ACCOUNTED_FOR.get(marker, ())):
            continue
        if known := {name for start, name in _KNOWN_SEGMENTS.items() if data.startswith(start)}:
            found |= known
        elif data.strip(b"\0"):  # Cameras pad with empty segments.
            unknown[marker] += len(data)
    if unknown:
        found.add(
            f"{unknown.total():,} bytes of its maker's data in {', '.join(unknown)} "
            "(such as radiometric or depth data)"
        )
    return sorted(found)


def in_heif(data: bytes, *, animated: bool) -> list[str]:
    """For HEIC and AVIF. The track of an `animated` file is its pictures, and is read."""
    found: set[str] = set()
    at = other = 0
    while at < len(data):
        size, kind = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8]
        if size == 1:
            size = int.from_bytes(data[at + 8 : at + 16])
        box = data[at : at + size] if size >= 8 else data[at:]
        if kind == b"meta":
            found |= _in_meta(box)
        elif kind == b"mpvd" or (kind == b"moov" and not animated):
            found.add("its motion clip")
        elif kind not in _PICTURE_BOXES and kind != b"moov" and box.strip(b"\0"):
            other += len(box)
        at += len(box)
    if other:
        found.add(f"{other:,} bytes after the picture (such as a clip)")
    return sorted(found)


def _in_meta(meta: bytes) -> set[str]:
    found = set()
    for urn in _AUXILIARY_TYPE.findall(meta):
        if urn.endswith(_DEPTH_TYPES):
            found.add("its depth map")
        elif b"gainmap" in urn:
            found.add("its HDR gain map")
        elif not urn.endswith(_ALPHA_TYPES):
            found.add("its auxiliary pictures (such as a portrait matte)")
    if _GAIN_MAP_ITEM.search(meta):
        found.add("its HDR gain map")
    if _VIDEO_ITEM.search(meta):
        found.add("its motion clip")
    return found
