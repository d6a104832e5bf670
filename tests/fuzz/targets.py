"""Each of our parsers as a function of bytes, with seeds. Only a PixveilError may come out."""

import csv
import io
import json
import os
import struct
import tempfile
import zlib
from contextlib import closing
from fractions import Fraction
from functools import cache
from itertools import islice
from pathlib import Path
from unittest import mock

import av
import numpy as np
from blake3 import blake3
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from PIL import Image, ImageCms

import pixveil
from pixveil import detect
from pixveil.batch.ledger import BatchLedger, LedgerEntry, owner_of
from pixveil.batch.recipe import Recipe
from pixveil.batch.run import BatchRun
from pixveil.batch.verify import verify_folder
from pixveil.detect.models.convert.darknet_files import read_cfg
from pixveil.fields import FieldCipher, decrypt_csv, encrypt_csv
from pixveil.format import pixels, record_body, stream
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header, Mode
from pixveil.format.record_body import OriginalSlice
from pixveil.format.records import Flag, RecordWriter
from pixveil.frame import Frame, Layout
from pixveil.jobs.approval import Request, approve
from pixveil.jobs.log import check as log_check
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.options import Options
from pixveil.jobs.verify import Verifier
from pixveil.keys import identities as keys
from pixveil.keys.signing import load_allowed_signers
from pixveil.media.containers import nal, png
from pixveil.media.info import MediaInfo
from pixveil.media.pictures import exif, icc, panorama, payloads
from pixveil.media.source import open_stream
from pixveil.regions.zones import read_zones
from pixveil.storage.header import ProtectedFile
from pixveil.storage.modes import reader_for
from pixveil.storage.stream.pictures import open_piece
from pixveil.storage.unlock import key_of

VECTORS = Path(__file__).parents[1] / "format/vectors"
STREAMS = VECTORS.parent / "stream"
KEY = VECTORS / "key.txt"
EVIDENCE = VECTORS.parent / "evidence"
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
    records = [opened.record for p in paths for opened in reader_for(p, file_key(p)).records()]
    return [
        bytes(record_body.encode(record.contents)).rstrip(b"\0") + bytes(64) for record in records
    ]


@target(_bodies)
def record(data):
    """A decrypted body, which anyone who has the public key can choose."""
    key = file_key(VECTORS / "regions-grey8.png")
    contents = record_body.decode(data, key.core)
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


def _signed():
    return [
        path.read_bytes() for path in sorted(EVIDENCE.glob("signed-*")) if "--" not in path.name
    ]


@target(_signed)
def keyless(data):
    """What a stranger reads."""
    path = as_file(_with_good_crcs(data) if data.startswith(png.SIGNATURE) else data)
    pixveil.inspect(path)
    pixveil.verify(path, keyless=True)


@target(lambda: [(EVIDENCE / "request.json").read_bytes()])
def request(data):
    output, holders = Path(SCRATCH.name) / "approval", keys.load_identities(EVIDENCE / "b.txt")
    approve(Request.read(as_file(data)), output, holders, force=True)


@target(lambda: [(EVIDENCE / "approval.json").read_bytes()])
def approval(data):
    pixveil.verify(EVIDENCE / "quorum-2-of-3.png", [EVIDENCE / "a.txt", as_file(data)])


def _ssh_keys():
    key = Ed25519PrivateKey.from_private_bytes(bytes(32))
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    return [private, (EVIDENCE / "signer.pub").read_bytes()]


@target(_ssh_keys)
def ssh_key(data):
    keys.wrap(bytes(32), keys.load_recipients(as_file(data))[0])
    if b"PRIVATE" in data:
        keys.load_identities(as_file(data), "passphrase")


@target(lambda: [b'a,b namespaces="pix*",valid-after="20200101Z" ' + _ssh_keys()[1]])
def allowed_signers(data):
    load_allowed_signers(as_file(data))


def _streams():
    return [path for path in sorted(STREAMS.glob("*.mp4")) if "--" not in path.name]


@target(lambda: [path.read_bytes() for path in _streams()])
def protected_stream(data):
    _salvage(data, ".mkv")


def _coded_pictures():
    for path in _streams():
        with open_piece(path) as piece:
            configuration = bytes(piece.video.codec_context.extradata)
            head = bytes([piece.syntax is nal.H265, len(configuration)]) + configuration
            yield from (head + bytes(picture.packet) for picture in islice(piece.pictures(), 2))


@target(_coded_pictures)
def coded_picture(data):
    """A codec, a configuration and its length, and a packet."""
    syntax, length = (nal.H264, nal.H265)[any(data[:1])], sum(data[1:2])
    for unit in nal.Framing.of(syntax, data[2:][:length]).split(data[2 + length :]):
        if (carried := syntax.read_user_data(stream.UUID, unit)) is not None:
            assert bytes(stream.Envelope.parse(carried)) == carried


@cache
def _first_group():
    """Its key, its first picture, and its contents."""
    key = key_of(ProtectedFile(STREAMS / "h264.mp4"), keys.load_identities(KEY))
    opened = list(reader_for(STREAMS / "h264.mp4", key).opened(strict=True))[:2]
    contents = b"".join(each.record.contents.original.data for each in opened)
    return key, opened[0].picture, contents


@target(lambda: [_first_group()[2]])
def stream_contents(data):
    """A group's decrypted contents, which anyone who has the public key can choose."""
    key, first, _ = _first_group()
    body = record_body.encode_unpadded(record_body.Contents(original=OriginalSlice(0, data)))
    item = RecordWriter(key).seal_body(body, Flag.ENDED, first.envelope.stored)
    carried = nal.H264.user_data(stream.UUID, bytes(first.envelope._replace(record=item[8:])))
    units = [*first.sets, carried, *filter(nal.H264.is_picture_data, first.units)]
    path = as_file(nal.Framing(nal.H264).join(units))
    pixveil.reveal(path, Path(SCRATCH.name) / "output.mkv", KEY, force=True)
    with pixveil.Reader(path, KEY) as reader:
        list(reader)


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


def _photo_metadata():
    pano = (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description xmlns:rdf="r" GPano:Full'
        b'PanoWidthPixels="9" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/">'
        b"<GPano:ProjectionType>equirectangular</GPano:ProjectionType></rdf:Description></x:xmpmeta>"
    )
    Image.new("RGB", (12, 8)).save(heif := io.BytesIO(), "AVIF")
    return [
        ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
        pano,
        heif.getvalue(),
    ]


@target(_photo_metadata)
def photo_metadata(data):
    """A colour profile, XMP, a JPEG segment, or the boxes of a HEIF file."""
    icc.anonymous(data)
    if profile := icc.needed({"icc": data}, 3):
        icc.to_srgb(np.zeros((8, 12, 3), np.uint8), profile)
    panorama.projection(data, headings=True)
    payloads.in_jpeg([(f"APP{len(data) % 16}", data)])
    payloads.in_heif(data, animated=False)


def _videos():
    for kind in ("mp4", "matroska"):
        with av.open(buffer := io.BytesIO(), "w", kind) as container:
            video = container.add_stream("libx264", 10, width=16, height=16)
            sound = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), "fltp", "mono")
            silence.rate, silence.pts = 8000, 0
            picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            container.mux([*video.encode(picture), *video.encode(None)])
            container.mux([*sound.encode(silence), *sound.encode(None)])
        yield buffer.getvalue()


@target(_videos)
def video(data):
    """A source's edit lists, crop, vendors' boxes and SEI."""
    with closing(open_stream(lambda: io.BytesIO(data), video=True)) as source:
        source.read_presentation()
        source.open_side_tracks(public_sound=True)
        for _ in islice(source.frames(), 10):
            pass
        for _ in islice(source.side_packets(None), 100):
            pass


@target(lambda: [KEY.read_bytes(), KEY.read_text().split()[-2].encode("utf-16")])
def key_file(data):
    keys.load_recipients(as_file(data))


@target(
    lambda: [b"frame;id;left;top;width;height\r\n1;2;3,5;4;5;6\r\n", b"# x\n1,1,2,2,5,5,1,-1\n"]
)
def boxes(data):
    finder = detect.open_finder(detect.DetectSettings(boxes=as_file(data)), video=True)
    for frame, regions in finder.find([Frame(np.zeros((8, 12, 3), np.uint8))]):
        pixels.encrypt(file_key(VECTORS / "regions-bgr8.png"), 0, frame.pixels, regions)
        record_body.encode(record_body.Contents([record_body.FrameEntry.of(frame, regions)]))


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


def _disclose(log, **facts):
    path = VECTORS / "sealed.jpg"
    with mock.patch.dict(os.environ, {disclosure_log.VARIABLE: str(log)}):
        disclosure_log.record("reveal", path, file_key(path), **facts)


def _logs():
    log = as_file(b"")
    _disclose(log, reason="=case;-7 \uac00\n")
    _disclose(log, tracks=[2, 15], detail={"start": 1.5, "recipients": ["age1"]})
    return [log.read_bytes(), b'\xef\xbb\xbf{"time":"2026-01-02T03:04:05Z","tracks":[1e9]}\r\n']


def _not_json(word):
    raise AssertionError(f"{word} is not JSON")


@target(_logs)
def disclosures(data):
    log = as_file(data)
    before = log_check.check_log(log)
    as_json, as_csv = (
        "".join(log_check.export(log_check.LogReport(log), as_json=wanted))
        for wanted in (True, False)
    )
    rows = list(csv.reader(io.StringIO(as_csv.encode().decode())))[1:]
    assert len(json.loads(as_json, parse_constant=_not_json)) == len(rows) == before.lines
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)
    _disclose(log)
    assert log_check.check_log(log).problems == before.problems


@cache
def _batch():
    """A source, and a folder that holds an output of its name."""
    source, folder = Path(SCRATCH.name) / "a.png", Path(SCRATCH.name) / "batch"
    Image.new("L", (12, 8)).save(source)
    folder.mkdir()
    (folder / source.name).write_bytes((VECTORS / "regions-grey8.png").read_bytes())
    return source, folder, Recipe.of(Options(Mode.FRAMES), detect.DetectSettings(), KEY)


def _ledgers():
    source, folder, recipe = _batch()
    (path := folder / ".pixveil-batch.jsonl").unlink(missing_ok=True)
    ledger, owner = BatchLedger(folder), owner_of(source)
    ledger.put(folder / "day 2/\uac00.mkv", LedgerEntry(owner))
    ledger.put(folder / source.name, LedgerEntry(owner, "1", "2", "3", recipe.digest, 4, "5"))
    return [path.read_bytes()]


@target(_ledgers)
def batch_ledger(data):
    """Anyone who can write to the output folder can choose it."""
    source, folder, recipe = _batch()
    (folder / ".pixveil-batch.jsonl").write_bytes(data)
    for path, entry in BatchLedger(folder).entries.items():
        assert folder in Path(os.path.normpath(path)).parents
        assert list(map(type, entry)) == list(map(type, LedgerEntry("")))
    BatchRun([source], folder, recipe).plan()
    list(verify_folder(folder, Verifier(KEY)))


def run(name, data):
    """Whether the parser accepted `data`."""
    try:
        TARGETS[name][0](data)
    except pixveil.PixveilError:
        return False
    return True
