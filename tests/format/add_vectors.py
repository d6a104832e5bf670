"""Adds to vectors/ whichever files are missing. It never rewrites one: users hold their like.

Run as `PYTHONPATH=tests python -m format.add_vectors`. Needs ffmpeg.
"""

import hashlib
import json
import struct
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pyrage

import pixveil
from footage import ffmpeg, scene
from format.surgery import checksummed, flipped, resealed, with_blocks, with_items
from pixveil import ciphers
from pixveil.format import wire
from pixveil.format.filekey import FileKey
from pixveil.keys import identities as keys
from pixveil.media.containers import png
from pixveil.storage.header import ProtectedFile
from pixveil.storage.modes import reader_for

VECTORS = Path(__file__).parent / "vectors"
KEY = VECTORS / "key.txt"
LAYOUTS = {
    "grey8": "gray",
    "bgr8": "bgr24",
    "bgra8": "bgra",
    "grey16": "gray16le",
    "bgr16": "bgr48le",
    "bgra16": "bgra64le",
}
FAULTY_BASES = ["regions-bgr8.png", "regions-bgr8.mkv", "sealed.jpg", "sealed.mp4"]
DAMAGED, CUT, NEWER, LIMIT = "DamagedFile", "TruncatedFile", "Unsupported", "LimitExceeded"


def samples(layout, index=0):
    pixels = scene(index, (12, 8))
    if "grey" in layout:
        pixels = pixels[..., :1]
    elif "a" in layout:
        pixels = np.dstack([pixels, 255 - pixels[..., 0]])
    return np.ascontiguousarray(pixels.astype("<u2") * 251 if "16" in layout else pixels)


def whole_files(folder):
    """Yields (name, protected bytes, the bytes that it hides: its frames, or its original)."""
    boxes = folder / "boxes.txt"
    boxes.write_text("".join(f"{n},1,1,1,8,6\n{n},2,7,4,4,4\n" for n in (1, 3)))

    def protected(name, source, hidden, recipients=KEY, **options):
        mode = name.split("-")[0].split(".")[0]
        pixveil.protect(source, folder / name, recipients, mode=mode, boxes=boxes, **options)
        return name, (folder / name).read_bytes(), hidden or source.read_bytes()

    for layout, pixel_format in LAYOUTS.items():
        picture, video, raw = (folder / f"{layout}{end}" for end in (".png", ".nut", ".raw"))
        cv2.imwrite(picture, samples(layout))
        raw.write_bytes(b"".join(samples(layout, n).tobytes() for n in range(3)))
        given = "-f", "rawvideo", "-pix_fmt", pixel_format, "-s", "12x8", "-r", 2
        ffmpeg(*given, "-i", raw, "-c:v", "rawvideo", video)
        for mode in ("regions", "frames"):
            yield protected(f"{mode}-{layout}.png", picture, samples(layout).tobytes())
            yield protected(f"{mode}-{layout}.mkv", video, raw.read_bytes())
    picture, video, pixels = folder / "bgr8.png", folder / "bgr8.nut", samples("bgr8").tobytes()
    for suffix, source in ((".png", picture), (".jpg", picture), (".mp4", video)):
        yield protected(f"sealed{suffix}", source, None)
    for cipher in set(ciphers.CIPHERS) - {"pipo-128"}:
        yield protected(f"regions-{cipher}.png", picture, pixels, cipher=cipher)
    yield protected("regions-second-recipient.png", picture, pixels, [stranger(), KEY])
    tone = "-f", "lavfi", "-i", "sine=d=0.1:r=8000"
    ffmpeg("-i", video, *tone, "-c:v", "copy", "-c:a", "aac", folder / "sound.nut")
    yield protected("regions-sound.mkv", folder / "sound.nut", (folder / "bgr8.raw").read_bytes())


def stranger():
    return str(pyrage.x25519.Identity.generate().to_public())


def field(kind, value):
    return bytes([kind]) + wire.sized(value, 4)


def frame_field(*region, count=1, denominator=1):
    start = struct.pack(">QqqIIqqH", 0, 0, 0, 1, denominator, 0, 0, count)
    return field(0x81, start + struct.pack(">HHHHiB", *region, 1, 0))


def header_edits(key):
    """Yields (name, expected error or None, edit of each copy of the header)."""

    def patch(at, data):
        return lambda h: checksummed(h, lambda b: b[:at] + data + b[at + len(data) :])

    def slots(count, extra=b""):
        return lambda h: checksummed(h, lambda b: b[:90] + count.to_bytes(2) + extra + b[92:], key)

    yield "unknown-slot", None, slots(2, b"\x77\x00\x03abc")
    yield "header-checksum", DAMAGED, lambda h: flipped(h, -1)
    yield "slot-damaged", DAMAGED, lambda h: flipped(h, 150)
    yield "header-mac", DAMAGED, lambda h: checksummed(flipped(h, -40), bytes)
    yield "file-id-changed", DAMAGED, patch(22, bytes(16))
    yield (
        "slot-added",
        DAMAGED,
        lambda h: checksummed(h, lambda b: b[:91] + b"\2" + b[92:] + b"\x09\0\0"),
    )
    yield "no-slots", DAMAGED, lambda h: checksummed(h, lambda b: b[:90] + bytes(2), key)
    yield "header-trailing-byte", DAMAGED, lambda h: checksummed(h, lambda b: b + b"\0", key)
    yield "zero-width", DAMAGED, patch(14, bytes(4))
    yield "no-header", DAMAGED, lambda h: None
    yield "version-2", NEWER, patch(8, b"\0\2")
    yield "cipher-99", NEWER, patch(11, b"\x63")
    yield "huge-size", LIMIT, patch(14, struct.pack(">II", 60_000, 60_000))
    yield "257-slots", LIMIT, slots(257, b"\x77\0\0" * 256)
    theirs = bytes(key.header([stranger()]))
    yield "other-recipient", "WrongKey", lambda h: theirs


def record_edits(key, stored):
    """Likewise, of the last record."""

    def prefixed(data):
        return lambda r: resealed(key, r, stored, lambda body: data + body)

    yield "ignorable-field", None, prefixed(field(0x7F, b"later"))
    yield "signature", None, lambda r: resealed(key, r, stored, signature=b"S" * 64)
    for name, at in {"index": 7, "flag": 8, "previous": 20, "body": 60, "mac": -1}.items():
        yield f"record-{name}", DAMAGED, lambda r, at=at: flipped(r, at, 1)
    yield "record-trailing-byte", DAMAGED, lambda r: r + b"\0"
    yield "signature-added", DAMAGED, lambda r: r[:-34] + b"\0\1S" + r[-32:]
    yield "never-ends", CUT, lambda r: resealed(key, r, stored, flag=1)
    yield "flag-9", NEWER, lambda r: resealed(key, r, stored, flag=9)
    yield "critical-field", NEWER, prefixed(field(0xFF, b"later"))
    if key.core.video:
        return
    yield "padding-not-zero", DAMAGED, lambda r: resealed(key, r, stored, lambda b: b + b"\0\1")
    yield "field-overruns", DAMAGED, prefixed(b"\x01\xff\xff\xff\xff")
    yield "event-not-json", DAMAGED, prefixed(field(0x01, b"{"))
    yield "region-outside", DAMAGED, prefixed(frame_field(0, 0, 13, 8))
    yield "region-empty", DAMAGED, prefixed(frame_field(4, 4, 4, 8))
    yield "zero-time-base", DAMAGED, prefixed(frame_field(0, 0, 4, 4, denominator=0))
    yield "4097-regions", LIMIT, prefixed(frame_field(0, 0, 4, 4, count=4097))


def variants(name):
    """Yields (name of the change, expected error or None, bytes) for one whole file."""
    path = VECTORS / name
    data, suffix, protected = path.read_bytes(), path.suffix, ProtectedFile(path)
    key = FileKey.unlock(protected.header, keys.load_identities(KEY))
    stored = list(reader_for(path, key).records())[-1].stored

    def on(tag, edit, which):
        def apply(items):
            for item in [item for item in items if item[0] == tag][which]:
                item[1] = edit(item[1])

        return with_items(data, suffix, apply)

    for change, error, edit in header_edits(key):
        yield change, error, on(wire.HEADER, edit, slice(None))
    for change, error, edit in record_edits(key, b"" if stored is None else stored.tobytes()):
        yield change, error, on(wire.RECORD, edit, slice(-1, None))
    yield "first-record-dropped", DAMAGED, on(wire.RECORD, lambda r: None, slice(1))
    yield "unknown-item", DAMAGED, with_items(data, suffix, lambda i: i[-1].__setitem__(0, b"pxvX"))
    yield "cut-in-half", CUT, data[: len(data) // 2]
    yield "cut-last-byte", CUT, data[:-1]
    yield "cut-after-marker", CUT, data[: data.index(b"pxvH") - 40]
    yield (
        "bytes-added",
        DAMAGED,
        data + b"\0\0\0\x08free" * (suffix != ".jpg") + (suffix == ".jpg") * wire.item(wire.RECORD),
    )
    if name != "regions-bgr8.png":
        yield "spare-header", DAMAGED, on(wire.HEADER, lambda h: flipped(h, 30), slice(-1, None))
    if name.startswith("sealed"):
        yield "last-record-dropped", CUT, on(wire.RECORD, lambda r: None, slice(-1, None))
        yield "slice-dropped", DAMAGED, on(wire.RECORD, lambda r: None, slice(1, 2))
        yield "public-changed", DAMAGED, flipped(data, data.index(b"pxvH") - 45)
        yield (
            "marker-changed",
            DAMAGED,
            flipped(data, data.index(b"pxvl" if suffix == ".mp4" else b"pixveil")),
        )
    if suffix == ".png":
        yield "chunk-added", DAMAGED, data[:-12] + png.chunk(b"tEXt", b"Title\0Forged") + png.END
    if suffix == ".mkv":
        yield "last-frame-dropped", CUT, with_blocks(data, list.pop)
        yield "middle-frame-dropped", DAMAGED, with_blocks(data, lambda b: b.pop(1))
        yield "frame-repeated", DAMAGED, with_blocks(data, lambda b: b.append(b[-1]))
        yield "time-changed", DAMAGED, with_blocks(data, lambda b: b[1].update(ms=501))
        yield "pixels-swapped", DAMAGED, with_blocks(data, lambda b: b[2].update(data=b[0]["data"]))
    if suffix == ".mp4":
        yield "remuxed", "NotProtected", ffmpeg("-i", path, "-c", "copy", "-f", "ismv", "-")


def main():
    if not KEY.exists():
        pixveil.keygen(KEY)
    index = VECTORS / "index.json"
    expected = json.loads(index.read_text()) if index.exists() else {}

    def add(name, data, result):
        if name not in expected:
            (VECTORS / name).write_bytes(data)
            expected[name] = result

    with tempfile.TemporaryDirectory() as folder:
        for name, data, hidden in whole_files(Path(folder)):
            add(name, data, {"sha256": hashlib.sha256(hidden).hexdigest()})
    for base in FAULTY_BASES:
        stem, suffix = base.split(".")
        for change, error, data in variants(base):
            add(f"{stem}--{change}.{suffix}", data, {"error": error} if error else expected[base])
    rows = (f"  {json.dumps(name)}: {json.dumps(expected[name])}" for name in sorted(expected))
    index.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
