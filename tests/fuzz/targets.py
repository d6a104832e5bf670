"""Each of our parsers as a function of bytes, with seeds. Only a PixveilError may come out."""

import io
import json
import struct
import tempfile
import zlib
from contextlib import closing
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
from blake3 import blake3
from PIL import Image

import pixveil
from pixveil import detect
from pixveil.detect.convert.darknet_files import read_cfg
from pixveil.detect.zones import read_zones
from pixveil.fields import FieldCipher, decrypt_csv, encrypt_csv
from pixveil.frame import Frame, Layout
from pixveil.jobs.protected import ProtectedFile
from pixveil.media import exif, png
from pixveil.media.info import MediaInfo
from pixveil.media.source import open_stream
from pixveil.veil import fields, keys, pixels
from pixveil.veil.filekey import FileKey
from pixveil.veil.header import Header

VECTORS = Path(__file__).parents[1] / "format/vectors"
KEY = VECTORS / "key.txt"
SCRATCH = tempfile.TemporaryDirectory()
TARGETS = {}


def target(seeds):
    def register(parse):
        TARGETS[parse.__name__] = parse, seeds
        return parse

    return register


def as_file(data):
    (path := Path(SCRATCH.name) / "input").write_bytes(data)
    return path


def whole(pattern):
    return [path for path in sorted(VECTORS.glob(pattern)) if "--" not in path.name]


@cache
def file_key(path):
    return FileKey.unlock(ProtectedFile(path).header, keys.load_identities(KEY))


@target(lambda: [bytes(ProtectedFile(path).header)[:-32] for path in whole("*-*.png")])
def header(data):
    data += blake3(data).digest()  # Otherwise nothing gets past the checksum.
    parsed = Header.parse(data)
    assert bytes(parsed) == data
    FileKey.unlock(parsed, keys.load_identities(KEY))


def _bodies():
    paths = [VECTORS / name for name in ("regions-sound.mkv", "sealed.mp4", "regions-bgr8.png")]
    records = [opened.record for p in paths for opened in ProtectedFile(p).records(file_key(p))]
    return [bytes(fields.encode(record.contents)).rstrip(b"\0") + bytes(64) for record in records]


@target(_bodies)
def record(data):
    """A decrypted body, which anyone who has the public key can choose."""
    key = file_key(VECTORS / "regions-grey8.png")
    contents = fields.decode(data, key.core)
    for entry in contents.frames:
        pixels.decrypt(key, 0, np.zeros((8, 12, 1), np.uint8), entry.regions)
    info = MediaInfo.from_json(contents.source or {}, (12, 8), Layout.GREY8, True, Fraction(1))
    json.dumps(info.to_json())


def _salvage(data, suffix):
    output = Path(SCRATCH.name) / f"output{suffix}"
    pixveil.reveal(as_file(data), output, KEY, salvage=True, force=True)


def _with_good_crcs(data):
    fixed, at = bytearray(data), len(png.SIGNATURE)
    while at + 12 <= len(data) and (end := at + 8 + int.from_bytes(data[at : at + 4])) + 4 <= len(
        data
    ):
        struct.pack_into(">I", fixed, end, zlib.crc32(data[at + 4 : end]))
        at = end + 4
    return bytes(fixed)


@target(lambda: [path.read_bytes() for path in whole("*.png")])
def protected_png(data):
    _salvage(_with_good_crcs(data) if len(data) % 4 else data, ".png")


@target(lambda: [path.read_bytes() for path in whole("*.jpg")])
def protected_jpeg(data):
    _salvage(data, ".png")


@target(lambda: [path.read_bytes() for path in whole("*.mp4")])
def protected_mp4(data):
    _salvage(data, ".mkv")


@target(lambda: [path.read_bytes() for path in whole("*.mkv")])
def protected_matroska(data):
    _salvage(data, ".mkv")


def _pictures():
    tags = Image.Exif()
    tags.update({0x112: 6, 0x10F: "Maker", 0x8825: {1: "N"}, 0x8769: {0x9003: "2020:01:02"}})
    image = Image.radial_gradient("L").resize((12, 8)).convert("RGB")
    for kind in ("JPEG", "MPO", "PNG", "GIF", "TIFF", "WEBP", "BMP"):
        pages = (
            {}
            if kind in ("JPEG", "BMP")
            else {"save_all": True, "append_images": [image.rotate(9)]}
        )
        image.save(buffer := io.BytesIO(), kind, exif=tags.tobytes(), **pages)
        yield buffer.getvalue()


@target(_pictures)
def picture(data):
    with closing(open_stream(lambda: io.BytesIO(data), video=bool(len(data) % 2))) as source:
        for _ in source.frames():
            pass
        exif.only(source.blobs.get("exif", b""), {"make", "gps", "datetimeoriginal"})


@target(lambda: [KEY.read_bytes(), KEY.read_text().split()[-2].encode("utf-16")])
def key_file(data):
    keys.load_recipients(as_file(data))


@target(
    lambda: [b"frame;id;left;top;width;height\r\n1;2;3,5;4;5;6\r\n", b"# x\n1,1,2,2,5,5,1,-1\n"]
)
def boxes(data):
    finder = detect.open_finder(detect.Settings(boxes=as_file(data)), video=True)
    for frame, regions in finder.find([Frame(np.zeros((8, 12, 3), np.uint8))]):
        pixels.encrypt(file_key(VECTORS / "regions-bgr8.png"), 0, frame.pixels, regions)
        fields.encode(fields.Contents([fields.FrameEntry.of(frame, regions)]))


@target(lambda: [b"# zone\nalways, 1, 0, 4, 4\r\nnever;0%;92,5%;40%;8%\n"])
def zones(data):
    read_zones(as_file(data))


@target(lambda: [b"[net]\nwidth=32\n[convolutional]\nfilters=8 # x\n[route]\nlayers=-1, 0\n"])
def darknet_cfg(data):
    read_cfg(as_file(data))


def _tables():
    text = 'Gate\r\n\r\nname;plate\r\n"a;""b";AB12 CDE\r\n\uac00;"12\uac003456"\r\n;\r\n'
    return [*(text.encode(name) for name in ("utf-8-sig", "utf-16")), b"plate,n\n123456,1\n"]


@target(_tables)
def csv_file(data):
    cipher = FieldCipher.from_key(bytes(16))
    hidden, back = (Path(SCRATCH.name) / name for name in ("hidden", "back"))
    encrypt_csv(as_file(data), hidden, "plate", cipher, force=True)
    try:
        decrypt_csv(hidden, back, "plate", cipher, force=True)
    except pixveil.PixveilError as error:
        raise AssertionError("what encrypts must decrypt") from error
    assert back.read_bytes() == data


def run(name, data):
    """Whether the parser accepted `data`."""
    try:
        TARGETS[name][0](data)
    except pixveil.PixveilError:
        return False
    return True
