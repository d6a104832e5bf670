"""Colour profiles for a public picture. A user's profile can name a person, device or date."""

import io
import struct
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageCms

from pixveil.frame import Pixels
from pixveil.media.pictures import exif

_HEADER_BYTES = 128  # before the table of tags
_D50 = 0.9642, 1.0, 0.8249  # the white point of every profile, as XYZ
_PRIMARIES = b"rXYZ", b"gXYZ", b"bXYZ"
_CURVES = b"rTRC", b"gTRC", b"bTRC"
_PARAMETER_COUNTS = 1, 3, 4, 5, 7  # by the function type of a parametric curve
_SAME_COLOUR = 3  # levels of 255; the many profiles called sRGB differ by this much


def _fixed(*values: float) -> bytes:
    return struct.pack(f">{len(values)}i", *(round(value * 65536) for value in values))


def _xyz(values: Sequence[float]) -> bytes:
    return b"XYZ " + bytes(4) + _fixed(*values)


def _assemble(space: bytes, numbers: Mapping[bytes, bytes]) -> bytes:
    """A display profile with no date, maker, device or serial number."""
    name = b"Colours of the source\0"
    tags = {
        b"desc": b"desc" + bytes(4) + len(name).to_bytes(4) + name + bytes(78),
        b"cprt": b"text" + bytes(4) + b"None\0",
        b"wtpt": _xyz(_D50),
        **numbers,
    }
    start, table, body = _HEADER_BYTES + 4 + 12 * len(tags), b"", b""
    for signature, data in tags.items():
        table += struct.pack(">4sII", signature, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    kind = b"mntr" + space + b"XYZ "
    header = struct.pack(
        ">I4xI12s12x4s28x12s48x", start + len(body), 0x02400000, kind, b"acsp", _fixed(*_D50)
    )
    return header + len(tags).to_bytes(4) + table + body


def _rgb(curve: bytes, *primaries: Sequence[float]) -> bytes:
    colorants = dict(zip(_PRIMARIES, map(_xyz, primaries), strict=True))
    return _assemble(b"RGB ", colorants | dict.fromkeys(_CURVES, curve))


# The primaries are XYZ, adapted to D50.
ADOBE_RGB = _rgb(
    b"curv" + struct.pack(">4xIH", 1, 563),  # gamma 563/256
    (0.60974, 0.31111, 0.01947),
    (0.20528, 0.62567, 0.06087),
    (0.14919, 0.06322, 0.74457),
)
DISPLAY_P3 = _rgb(
    b"para" + struct.pack(">4xH2x", 3) + _fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045),
    (0.51512, 0.24120, -0.00105),
    (0.29198, 0.69225, 0.04189),
    (0.15710, 0.06657, 0.78407),
)


def needed(blobs: Mapping[str, bytes], channels: int) -> bytes | None:
    """The picture's profile, if viewers obey it and would show other colours without it."""
    profile = blobs.get("icc")
    if profile is None and exif.marks_adobe_rgb(blobs.get("exif", b"")):
        profile = ADOBE_RGB
    if profile is None or profile[16:20] != (b"GRAY" if channels == 1 else b"RGB "):
        return None
    probe = _probe(profile)
    shown = _shown(probe, profile)
    return None if shown is None or _alike(shown, probe) else profile


def anonymous(profile: bytes) -> bytes | None:
    """A new profile of only the primaries and curves; None if they do not give its colours."""
    space = profile[16:20]
    wanted = (b"kTRC",) if space == b"GRAY" else _PRIMARIES + _CURVES
    try:
        (count,) = struct.unpack_from(">I", profile, _HEADER_BYTES)
        table = profile[_HEADER_BYTES + 4 : _HEADER_BYTES + 4 + 12 * count]
        offsets = {name: at for name, at, _ in struct.iter_unpack(">4sII", table)}
        rebuilt = _assemble(space, {name: _numbers(profile, offsets[name]) for name in wanted})
    except (struct.error, LookupError):
        return None
    probe = _probe(profile)
    original, shown = _shown(probe, profile), _shown(probe, rebuilt)
    if original is None or shown is None or not _alike(original, shown):
        return None
    return rebuilt


def to_srgb(pixels: Pixels, profile: bytes) -> Pixels:
    """8-bit pixels in the colours that a `needed` profile gives them."""
    converted = pixels.copy()
    colour = slice(None) if pixels.shape[2] == 1 else slice(2, None, -1)
    converted[..., colour] = _transform(pixels[..., colour], profile)
    return converted


def _numbers(profile: bytes, at: int) -> bytes:
    """A tag cut to the length that its type needs, since anything may fill the rest."""
    kind = profile[at : at + 4]
    if kind == b"curv":
        (points,) = struct.unpack_from(">I", profile, at + 8)
        return kind + bytes(4) + profile[at + 8 : at + 12 + 2 * points]
    if kind == b"para":
        (function,) = struct.unpack_from(">H", profile, at + 8)
        parameters = profile[at + 12 : at + 12 + 4 * _PARAMETER_COUNTS[function]]
        return kind + struct.pack(">4xH2x", function) + parameters
    if kind == b"XYZ ":
        return kind + bytes(4) + profile[at + 8 : at + 20]
    raise KeyError(kind)


def _probe(profile: bytes) -> Pixels:
    """One row of colours. Full saturation is left out: rounding there moves dark channels far."""
    if profile[16:20] == b"GRAY":
        return np.arange(256, dtype=np.uint8).reshape(1, -1, 1)
    levels = np.arange(48, 256, 32, dtype=np.uint8)
    return np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)


def _alike(first: Pixels, second: Pixels) -> bool:
    return bool(np.abs(first.astype(int) - second).max() <= _SAME_COLOUR)


def _shown(samples: Pixels, profile: bytes) -> Pixels | None:
    """None for a broken profile, which viewers ignore."""
    try:
        return _transform(samples, profile)
    except (ImageCms.PyCMSError, OSError):
        return None


def _transform(samples: Pixels, profile: bytes) -> Pixels:
    """Takes and gives 8-bit grey or RGB."""
    channels = samples.shape[2]
    image = Image.fromarray(np.ascontiguousarray(samples[..., 0] if channels == 1 else samples))
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), image.mode, "RGB")
    return np.asarray(transform.apply(image))[..., :channels]
