"""A reader of formats 1 and 2 that follows docs/format.md and docs/ciphers.md, and nothing else.

It shares no code with pixveil, so it shows that those pages are enough and that the format has not
drifted from them. It knows only PIPO, AES and whole files, and holds a file in memory.
"""

import base64
import hashlib
import io
import json
import struct
import zlib
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from itertools import combinations
from operator import xor
from typing import NamedTuple

import av
import cv2
import numpy as np
import pyrage
from blake3 import blake3
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

MAGIC = b"pixveil\0"
CORE = struct.Struct(">8sHBBBBII16s16sI32s")
MODES = {1: "regions", 2: "frames", 3: "sealed", 4: "stream"}
CIPHERS = {1: ("pipo-128", 16), 2: ("pipo-256", 32), 10: ("aes-256", 32)}
KINDS = {1: "picture", 2: "video"}
LAYOUTS = {1: ("u1", 1), 2: ("u1", 3), 3: ("u1", 4), 4: ("<u2", 1), 5: ("<u2", 3), 6: ("<u2", 4)}
FRAME, SOURCE, BLOB, PACKET, ORIGINAL, PUBLIC = range(0x81, 0x87)
UUID = bytes.fromhex("7d1c3b0e9a4f4e62b5d8c6f1a2e47093")
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
SLICE_BYTES, RUN_BYTES, SLICE_RUNS = 524_288, 96, 512


class Invalid(Exception):
    """The file breaks a rule of the format, or the key does not open it."""


def require(condition, rule):
    if not condition:
        raise Invalid(rule)


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, count):
        require(0 <= count <= len(self.data) - self.at, "a length stays inside its parent")
        self.at += count
        return self.data[self.at - count : self.at]

    def number(self, size):
        return int.from_bytes(self.take(size), "big")

    def sized(self, length_size):
        return self.take(self.number(length_size))

    def unpack(self, layout):
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def rest(self):
        return self.take(len(self.data) - self.at)


def pipo(key, blocks):
    """Encrypts each row of an (n, 8) array of bytes."""
    pieces = np.frombuffer(key, np.uint8).reshape(-1, 8, 1)
    state = blocks.T ^ pieces[0]
    for i in range(1, {16: 13, 32: 17}[len(key)] + 1):
        x0, x1, x2, x3, x4, x5, x6, x7 = state
        a5 = x5 ^ (x6 & x7)
        a4 = x4 ^ (x3 & a5)
        a7, a6, a3 = x7 ^ a4, x6 ^ x3, x3 ^ (a4 | a5)
        b5 = a5 ^ a7
        b4 = a4 ^ (b5 & a6)
        a2 = x2 ^ (x0 & x1)
        a0 = x0 ^ (a2 | x1)
        a1, b2 = x1 ^ (a2 | a0), ~a2
        y0, y6, y5 = a7 ^ a1, a3 ^ b2, b4 ^ a0
        b6 = a6 ^ (y0 & b5)
        y3 = b6 ^ (y5 | y6)
        y4 = b5 ^ (y3 | y5)
        p, q = y0 ^ b6, y6 ^ b5
        state = np.stack([y0, a0 ^ q, b2 ^ p, y3, y4, y5, y6, a1 ^ y5 ^ (p & q)])
        left = np.array([0, 7, 4, 3, 6, 5, 1, 2], np.uint8)[:, None]
        state = (state << left | state >> (8 - left) % 8) ^ pieces[i % len(pieces)]
        state[0] ^= i
    return state.T


def ctr(key, iv, data):
    counters = np.arange(-(-len(data) // 8), dtype=np.uint64) + np.frombuffer(iv, ">u8")
    stream = pipo(key, counters.astype(">u8").view(np.uint8).reshape(-1, 8)).ravel()
    return (np.frombuffer(data, np.uint8) ^ stream[: len(data)]).tobytes()


def aes_ctr(key, iv, data):
    counters = ((int.from_bytes(iv) + n) % 2**128 for n in range(-(-len(data) // 16)))
    blocks = b"".join(counter.to_bytes(16) for counter in counters)
    stream = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(blocks)
    return bytes(map(xor, data, stream))


def ff1_decrypt(key, tweaks, runs):
    """FF1 at radix 256 with 8-byte blocks, on runs of one length with tweaks of one length."""
    n, t = len(runs[0]), len(tweaks[0])
    u, v = n // 2, n - n // 2
    d = 4 * -(-v // 4) + 4
    p = b"\1\2\1" + (256).to_bytes(3, "big") + struct.pack(">BBII", 10, u % 256, n, t)
    counters = np.arange(1, -(-d // 8), dtype=">u8").view(np.uint8).reshape(-1, 8)

    def round_function(i, halves):
        middle = bytes((-t - v - 1) % 8) + bytes([i])
        pairs = zip(tweaks, halves, strict=True)
        text = b"".join(p + tweak + middle + half.to_bytes(v, "big") for tweak, half in pairs)
        r = np.zeros((len(runs), 8), np.uint8)
        for blocks in np.frombuffer(text, np.uint8).reshape(len(runs), -1, 8).swapaxes(0, 1):
            r = pipo(key, r ^ blocks)
        s = np.hstack([r, pipo(key, (r[:, None] ^ counters).reshape(-1, 8)).reshape(len(r), -1)])
        return [int.from_bytes(row[:d].tobytes(), "big") for row in s]

    a = [int.from_bytes(run[:u], "big") for run in runs]
    b = [int.from_bytes(run[u:], "big") for run in runs]
    for i in reversed(range(10)):
        modulus = 256 ** (v if i % 2 else u)
        a, b = [(x - y) % modulus for x, y in zip(b, round_function(i, a), strict=True)], a
    return b"".join(x.to_bytes(u, "big") + y.to_bytes(v, "big") for x, y in zip(a, b, strict=True))


def keyed(key, message, length=32):
    return blake3(message, key=key).digest(length)


class Header:
    """A checked header, and the keys that `identities` find in it. With none, it has no keys."""

    def __init__(self, body, identities=(), approvals=()):
        require(blake3(body[:-32]).digest() == body[-32:], "the header's checksum is right")
        cursor = Cursor(body[:-64])
        self.core = cursor.take(CORE.size)
        magic, version, mode, cipher, layout, kind, width, height, *place = CORE.unpack(self.core)
        require(magic == MAGIC and version in (1, 2), "the file is of format 1 or 2")
        self.file_id, self.stream_id, self.segment, self.previous_segment = place
        self.signer = cursor.sized(2) if version == 2 else None
        self.core = body[: cursor.at]
        self.mode, self.kind = MODES[mode], KINDS[kind]
        self.cipher, self.key_size = CIPHERS[cipher]
        self.sample, channels = LAYOUTS[layout]
        self.shape = height, width, channels
        self.slots = [(cursor.number(1), cursor.sized(2)) for _ in range(cursor.number(2))]
        require(not cursor, "the MAC follows the slots")
        if not identities:
            return
        material = self.file_key(identities, approvals) + self.core
        header_key, self.mac_key, self.body_key, self.pixel_key = (
            blake3(material, derive_key_context=f"pixveil format 1 {purpose}").digest()
            for purpose in ("header mac", "record mac", "record body", "pixels")
        )
        require(keyed(header_key, body[:-64]) == body[-64:-32], "the header's MAC is right")

    def file_key(self, identities, approvals):
        for kind, body in self.slots:
            if kind == 1 and (plain := decrypted(body, identities)):
                return plain
        bodies = [body for kind, body in self.slots if kind == 2]
        for approval in approvals:
            listed = json.loads(approval)["slots"].get(hashlib.sha256(self.core).hexdigest(), [])
            bodies += map(base64.b64decode, listed)
        sharings = {}
        for body in bodies:
            if plain := decrypted(body[11:], identities):
                quorum, count, holder = body[8:11]
                sets = list(combinations(range(count), quorum - 1))
                cursor, shares = Cursor(plain), sharings.setdefault(body[:10], {})
                binding = hashlib.sha256(b"pixveil shares 1" + body[:11] + self.core).digest()
                require(cursor.take(32) == binding, "shares are bound to this file")
                shares |= {each: cursor.number(32) for each in sets if holder not in each}
                require(not cursor, "nothing follows the shares")
                if len(shares) == len(sets):
                    return reduce(xor, shares.values()).to_bytes(32, "big")
        raise Invalid("a slot, or a quorum of them, opens with the keys")

    def slice_keys(self, purpose_key, record, number, extra):
        derived = keyed(purpose_key, struct.pack(">QI", record, number), self.key_size + extra)
        return derived[: self.key_size], derived[self.key_size :]

    def sliced_ctr(self, purpose_key, record, data):
        run, block = (aes_ctr, 16) if self.cipher == "aes-256" else (ctr, 8)
        return b"".join(
            run(*self.slice_keys(purpose_key, record, number, block), data[at : at + SLICE_BYTES])
            for number, at in enumerate(range(0, len(data), SLICE_BYTES))
        )

    def as_pixels(self, data):
        return np.frombuffer(data, self.sample).reshape(self.shape).copy()

    def decrypt_pixels(self, record, stored, regions):
        if self.mode == "frames":
            return self.as_pixels(self.sliced_ctr(self.pixel_key, record, stored))
        pixels, inside = self.as_pixels(stored), np.zeros(self.shape[:2], bool)
        for region in regions:
            inside[region.top : region.bottom, region.left : region.right] = True
        data, plain = pixels[inside].tobytes(), b""
        require(len(data) not in (1, 2), "regions hold no bytes, or at least three")
        count = max(1, len(data) // RUN_BYTES) if data else 0
        runs = [data[r * RUN_BYTES : (r + 1) * RUN_BYTES] for r in range(count - 1)]
        for number, first in enumerate(range(0, count, SLICE_RUNS)):
            key, start = self.slice_keys(self.pixel_key, record, number, 3)
            tweaks = [start + struct.pack(">I", first + r) for r in range(SLICE_RUNS)]
            if full := runs[first : first + SLICE_RUNS]:
                plain += ff1_decrypt(key, tweaks[: len(full)], full)
            if len(full) < SLICE_RUNS:
                plain += ff1_decrypt(key, [tweaks[len(full)]], [data[len(plain) :]])
        pixels[inside] = np.frombuffer(plain, self.sample).reshape(-1, self.shape[2])
        return pixels


def decrypted(message, identities):
    try:
        return pyrage.decrypt(message, list(map(pyrage.x25519.Identity.from_str, identities)))
    except pyrage.DecryptError:
        return None


def hash_values(*values):
    return blake3(b"".join(struct.pack(">Q", len(value)) + value for value in values)).digest()


class Item(NamedTuple):
    tag: bytes
    body: bytes
    pixels: bytes = b""
    public_length: int = 0
    seconds: Fraction | None = None
    sound: bytes = b""  # the hashes of the file's public sound tracks


def split_items(data, **context):
    cursor, items = Cursor(data), []
    while cursor:
        items.append(Item(cursor.take(4), cursor.sized(4), **context))
        require(items[-1].tag in (b"pxvH", b"pxvR"), "an item is a header or a record")
    return items


def one_item(data, public):
    items = split_items(data, public_length=len(public))
    require(len(items) == 1, "a sealed file has one item to a chunk or box")
    return items[0]


def read_png(data):
    require(data[33:41] == b"\0\0\0\0pvMK", "the marker follows IHDR")
    cursor, parts, name = Cursor(data), [], None
    public, described = cursor.take(8), b""
    while name != b"IEND":
        start, length = cursor.at, cursor.number(4)
        name, value = cursor.take(4), cursor.take(length)
        require(cursor.number(4) == zlib.crc32(name + value), "a chunk's CRC is right")
        if name == b"pvEN":
            require(length <= 2**20, "a chunk has at most 1 MiB")
            parts.append((value, public))
        elif name != b"IEND":
            public += data[start : cursor.at]
            described += data[start : cursor.at] * (name != b"IDAT")
    require(not cursor, "nothing follows IEND")
    if MODES[CORE.unpack_from(parts[0][0], 8)[2]] == "sealed":
        return [one_item(*part) for part in parts], public
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    stored = pixels.astype(pixels.dtype.newbyteorder("<")).tobytes()
    envelope = b"".join(value for value, _ in parts)
    return split_items(envelope, pixels=stored, public_length=len(described)), described


def read_jpeg(data):
    require(data[20:32] == b"\xff\xef\x00\x12" + MAGIC, "the marker is at offset 20")
    length = int.from_bytes(data[32:40], "big")
    return split_items(data[length:], public_length=length), data[:length]


def read_mp4(data):
    cursor, items, public = Cursor(data), [], b""
    while cursor:
        start, (size, name) = cursor.at, cursor.unpack(">I4s")
        wide = size == 1
        value = cursor.take(cursor.number(8) - 16 if wide else size - 8)
        if name == b"ftyp":
            brands = [value[at : at + 4] for at in range(8, len(value), 4)]
            require(b"pxvl" in brands, "the marker is a compatible brand")
        if name == b"uuid" and wide and value[:16] == UUID:
            items.append(one_item(value[16:], public))
        else:
            public += data[start : cursor.at]
    require(items and items[-1].public_length == len(public), "no box follows the last record")
    return items, public


def stored_pixels(frame, layout):
    """Repacks a decoded frame by hand, since a format conversion need not be exact."""
    sample, channels = LAYOUTS[layout]
    planes = [np.frombuffer(plane, sample).reshape(frame.height, -1) for plane in frame.planes]
    if (name := frame.format.name).startswith("gbr"):
        order = [1, 0, 2, 3][:channels]
        return np.dstack([planes[i][:, : frame.width] for i in order]).tobytes()
    require(name in ("gray", "gray16le", "bgr24", "bgra"), f"{name} is a known pixel format")
    return planes[0][:, : frame.width * channels].tobytes()


def read_matroska(data):
    blocks, frames = [], []
    with av.open(io.BytesIO(data)) as container:
        sound = {stream.index: hashlib.sha256() for stream in container.streams.audio}
        require(len(container.streams) == 1 + len(sound), "there is only video and sound")
        for packet in container.demux():
            if packet.stream.index in sound:
                sound[packet.stream.index].update(bytes(packet))
                continue
            if packet.size:
                extra = bytes(packet.get_sidedata("matroska_block_additional"))
                require(extra[:8] == (1).to_bytes(8, "big"), "the BlockAddID is 1")
                blocks.append((extra[8:], packet.pts * packet.time_base))
            frames += packet.decode()
        layout, items = CORE.unpack_from(blocks[0][0], 8)[4], []
        for (extra, seconds), frame in zip(blocks, frames, strict=True):
            items += split_items(extra, pixels=stored_pixels(frame, layout), seconds=seconds)
    items[-1] = items[-1]._replace(sound=b"".join(each.digest() for each in sound.values()))
    return items, b""


def read_container(data):
    """The items in order, and the public bytes of a sealed file."""
    if data.startswith(PNG_SIGNATURE):
        return read_png(data)
    if data.startswith(b"\xff\xd8"):
        return read_jpeg(data)
    return read_mp4(data) if data[4:8] == b"ftyp" else read_matroska(data)


class Region(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    track: int
    name: str


@dataclass
class Frame:
    index: int
    seconds: Fraction
    duration: Fraction
    regions: list
    pixels: np.ndarray | None = None


@dataclass
class Contents:
    header: Header
    frames: list = field(default_factory=list)
    source: dict = field(default_factory=dict)
    blobs: dict = field(default_factory=dict)
    packets: list = field(default_factory=list)  # of (track, seconds, data)
    original: bytes = b""


def open_record(header, item, index, previous):
    """Returns the record's digest, its flag and its fields as (type, value)."""
    cursor = Cursor(item.body)
    clear = cursor.take(8), cursor.take(1), cursor.take(32)
    body, signature, mac = cursor.sized(4), cursor.sized(2), cursor.rest()
    digest = hash_values(header.core, *clear, body, item.pixels)
    covered = digest if header.signer else digest + signature
    require(keyed(header.mac_key, covered) == mac, "a record's MAC is right")
    require((clear[0], clear[2]) == (struct.pack(">Q", index), previous), "the chain is unbroken")
    is_padded = len(body) in (512, 1024, 2048) or len(body) % 4096 == 0
    require(is_padded or header.mode == "stream", "a body is padded")
    cursor, fields = Cursor(header.sliced_ctr(header.body_key, index, body)), []
    while cursor and (kind := cursor.number(1)):
        require(kind < 0x80 or FRAME <= kind <= PUBLIC, "every critical field is known")
        fields.append((kind, cursor.sized(4)))
    require(not any(cursor.rest()), "padding is zeros")
    return digest, clear[1][0], fields


def parse_frame(cursor, shape):
    index, time, duration, numerator, denominator, _, _, count = cursor.unpack(">QqqIIqqH")
    regions = [Region(*cursor.unpack(">4Hi"), cursor.sized(1).decode()) for _ in range(count)]
    require(min(time, duration) >= 0 and (index or not time), "times count from 0")
    for left, top, right, bottom, *_ in regions:
        require(left < right <= shape[1] and top < bottom <= shape[0], "a region is in the frame")
    tick = Fraction(numerator, denominator)
    return Frame(index, time * tick, duration * tick, regions)


def take_field(contents, kind, value, public):
    cursor = Cursor(value)
    if kind == FRAME:
        contents.frames.append(parse_frame(cursor, contents.header.shape))
        require(contents.frames[-1].index == len(contents.frames) - 1, "frames are in order")
    elif kind == SOURCE:
        contents.source = json.loads(value)
    elif kind == BLOB:
        name = cursor.sized(1).decode()
        contents.blobs[name] = cursor.rest()
    elif kind == PACKET:
        track, time, _, _, numerator, denominator, _ = cursor.unpack(">HqqqIIB")
        contents.packets.append((track, Fraction(time * numerator, denominator), cursor.rest()))
    elif kind == ORIGINAL:
        require(cursor.number(8) == len(contents.original), "the original has no gap")
        contents.original += cursor.rest()
    elif kind == PUBLIC:
        expected = struct.pack(">Q", len(public)) + blake3(public).digest()
        require(value == expected, "PUBLIC covers the public bytes since the one before")


def only_header(items):
    require(items and items[0].tag == b"pxvH", "the header comes first")
    require(len({item.body for item in items if item.tag == b"pxvH"}) == 1, "headers are the same")
    return items[0].body


def ssh_string(data):
    return struct.pack(">I", len(data)) + data


def statement_of(header, index, flag, digest, transcript, covered):
    slots = b"".join(struct.pack(">BH", k, len(b)) + b for k, b in header.slots[:covered])
    state = {1: "more follow", 2: "continues in the next segment", 3: "ended"}[flag]
    text = f"pixveil record 2\nfile id: {header.file_id.hex()}\n"
    if any(header.stream_id):
        text += f"recording: {header.stream_id.hex()}, segment {header.segment}\n"
    text += f"record: {index}, {state}\ndigest: {digest.hex()}\ntranscript: {transcript.hex()}\n"
    text += f"slots: {covered}, {blake3(slots).hexdigest()}\n"
    kind, notes = header.slots[0]
    if kind == 3 and notes and all(0x20 <= byte <= 0x7E for byte in notes):
        text += f"notes: {notes.decode()}\n"
    return text.encode()


def check_signature(signer, statement, signature):
    start = ssh_string(b"ssh-ed25519") + struct.pack(">I", 32)
    require(signer.startswith(start), "the signer has an Ed25519 key")
    parts = b"pixveil", b"", b"sha512", hashlib.sha512(statement).digest()
    try:
        key = Ed25519PublicKey.from_public_bytes(signer[len(start) :])
        key.verify(signature, b"SSHSIG" + b"".join(map(ssh_string, parts)))
    except InvalidSignature:
        raise Invalid("a signature is good") from None


def check_signed(data, signer):
    """Checks a file with only the signer's public key, in wire form. Returns its last statement."""
    items, public = read_container(data)
    header = Header(only_header(items))
    require(header.signer == signer, "the core names the signer")
    digest, transcript, field, flag, tagged = bytes(32), bytes(32), b"", 1, 0
    for index, item in enumerate(item for item in items if item.tag == b"pxvR"):
        require(flag == 1, "no record follows the last")
        cursor, earlier_field = Cursor(item.body), field
        clear = cursor.take(8), cursor.take(1), cursor.take(32)
        require((clear[0], clear[2]) == (struct.pack(">Q", index), digest), "the chain is unbroken")
        body, field, mac, flag = cursor.sized(4), cursor.sized(2), cursor.rest(), clear[1][0]
        digest, part = hash_values(header.core, *clear, body, item.pixels), b""
        if item.seconds is not None:
            part = struct.pack(">Q", round(item.seconds * 1000)) + item.sound
        elif field:
            seen, tagged = public[tagged : item.public_length], item.public_length
            part = struct.pack(">Q", len(seen)) + blake3(seen).digest()
        transcript = hash_values(transcript, earlier_field, mac, part)
        if field:
            require(len(field) == 99, "a signature field has 99 bytes")
            scheme, covered, stated, signature = struct.unpack(">BH32s64s", field)
            require((scheme, stated) == (1, transcript), "the scheme and transcript are right")
            require(1 <= covered <= len(header.slots), "the covered slots are there")
            statement = statement_of(header, index, flag, digest, transcript, covered)
            check_signature(signer, statement, signature)
    require(flag in (2, 3) and field, "the last record is there, and is signed")
    return statement


def read(data, *identities, approvals=()):
    """Verifies and decrypts the bytes of a protected file with age secret keys."""
    items, public = read_container(data)
    header = Header(only_header(items), identities, approvals)
    if header.signer:
        check_signed(data, header.signer)
    contents, digest, flag, kinds, tagged = Contents(header), bytes(32), 1, [], 0
    for index, item in enumerate(item for item in items if item.tag == b"pxvR"):
        require(flag == 1, "no record follows the last")
        digest, flag, fields = open_record(header, item, index, digest)
        kinds = [kind for kind, _ in fields]
        require(index or SOURCE in kinds, "record 0 has SOURCE")
        for kind, value in fields:
            take_field(contents, kind, value, public[tagged : item.public_length])
        tagged = item.public_length if PUBLIC in kinds else tagged
        if header.mode != "sealed":
            require(kinds.count(FRAME) == 1, "a record has one FRAME")
            frame = contents.frames[index]
            frame.pixels = header.decrypt_pixels(index, item.pixels, frame.regions)
            if item.seconds is not None:
                require(abs(item.seconds - frame.seconds) * 1000 < 1, "a block is on time")
    require(flag in (2, 3), "the file is not cut short")
    if header.mode == "sealed":
        require([item.tag for item in items[-2:]] == [b"pxvH", b"pxvR"], "the header is repeated")
        require(PUBLIC in kinds, "the last record has PUBLIC")
        require([item.tag for item in items].count(b"pxvH") == 2, "the header has one copy")
    return contents
