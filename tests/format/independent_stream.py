"""A reader of stream mode that follows docs/stream-format.md, and shares no code with pixveil.

It knows MP4 alone, reads one stream, and holds it in memory.
"""

import json
import re
import struct
from dataclasses import dataclass, field

import av
from blake3 import blake3

from format.independent_reader import (
    BLOB,
    FRAME,
    ORIGINAL,
    PACKET,
    SOURCE,
    Cursor,
    Header,
    Item,
    check_signature,
    hash_values,
    open_record,
    require,
    statement_of,
)

UUID = bytes.fromhex("9b6f2c7e-51d4-4a8b-b3e9-c47a1d58f26e".replace("-", ""))
CODECS = {
    "h264": (b"\x06", {7, 8}, rb"\x06.*|\x09.|\x0a|\x0b|\x0c\xff*\x80"),
    "hevc": (b"\x4e\x01", {32, 33, 34}, rb"\x4e\x01.*|\x46\x01.|[\x48\x4a]\x01|\x4c\x01\xff*\x80"),
}


@dataclass
class Group:
    header: Header
    contents: bytes = b""
    records: int = 0
    flag: int = 1
    digest: bytes = bytes(32)
    transcript: bytes = bytes(32)
    signature: bytes = b""
    video: list = field(default_factory=list)


def configured_sets(codec, record):
    cursor, units = Cursor(record), []
    if codec == "h264":
        cursor.take(5)
        for mask in (0x1F, 0xFF):
            units += [cursor.sized(2) for _ in range(cursor.number(1) & mask)]
        return units
    cursor.take(22)
    for _ in range(cursor.number(1)):
        cursor.take(1)
        units += [cursor.sized(2) for _ in range(cursor.number(2))]
    return units


def pictures(path):
    """Each picture's data, and its hash."""
    with av.open(str(path)) as container:
        context = container.streams.video[0].codec_context
        (sei, set_types, unhashed), in_force = CODECS[context.name], {}
        earlier = configured_sets(context.name, context.extradata)
        for packet in filter(lambda packet: packet.size, container.demux(video=0)):
            cursor, units = Cursor(bytes(packet)), earlier
            while cursor:
                units.append(cursor.sized(4).rstrip(b"\0"))
            require(not any(b"\0\0\1" in unit for unit in units), "no unit holds a start code")
            sets, others, data, earlier = {}, [], b"", []
            for unit in units:
                kind = unit[0] & 31 if context.name == "h264" else unit[0] >> 1 & 63
                if kind in set_types:
                    require(not others, "no parameter set follows a slice")
                    sets.setdefault(kind, set()).add(unit)
                elif not re.fullmatch(unhashed, unit, re.S):
                    others.append(unit)
                elif unit.startswith(sei + b"\5") and UUID in unit:
                    data += user_data(unit[len(sei) + 1 :])
            if not (others or data):
                earlier = units
                continue
            in_force |= sets
            hashed = [*sorted(set().union(*in_force.values())), *others]
            yield data, blake3(b"".join(struct.pack(">I", len(u)) + u for u in hashed)).digest()


def user_data(escaped):
    cursor, size = Cursor(re.sub(b"\0\0\3", b"\0\0", escaped)), 0
    while (step := cursor.number(1)) == 255:
        size += step
    payload = cursor.take(size + step)
    require(payload.startswith(UUID) and cursor.rest() == b"\x80", "a unit has one message")
    return payload[16:]


def add_record(group, stamp, body):
    header, index = group.header, group.records
    require(group.flag == 1, "no record follows a group's last")
    item = Item(b"pxvR", body, stamp)
    group.digest, group.flag, fields = open_record(header, item, index, group.digest)
    (piece,) = [value for kind, value in fields if kind == ORIGINAL]
    require(int.from_bytes(piece[:8]) == len(group.contents), "the contents have no gap")
    group.contents, group.records = group.contents + piece[8:], index + 1
    if header.signer:
        signature, mac = body[-131:-32], body[-32:]
        require(body[-133:-131] == b"\0\x63", "every record is signed")
        group.transcript = hash_values(group.transcript, group.signature, mac, b"")
        scheme, covered, stated, signed = struct.unpack(">BH32s64s", signature)
        require((scheme, stated) == (1, group.transcript), "the transcript is right")
        statement = statement_of(header, index, group.flag, group.digest, stated, covered)
        check_signature(header.signer, statement, signed)
        group.signature = signature


def take_video(group):
    cursor, kinds = Cursor(group.contents), []
    while len(left := group.contents[cursor.at :]) >= 5 + int.from_bytes(left[1:5]):
        kinds.append(cursor.number(1))
        value = cursor.sized(4)
        require(kinds[-1] in (SOURCE, BLOB, FRAME, PACKET) or kinds[-1] < 0x80, "fields are known")
        if kinds[-1] == SOURCE:
            require(json.loads(value)["video"]["codec"] in CODECS, "the codec is known")
        if kinds[-1] == PACKET and value.startswith(b"\xff\xff"):
            group.video.append(value[35:])
    require(kinds[:2] == [SOURCE, BLOB], "SOURCE and the configuration come first")
    require(group.flag == 1 or not cursor, "a group's last record leaves no field unfinished")


def read(path, *identities):
    """The groups of an intact piece."""
    groups, stamps = [], []
    for data, picture_hash in pictures(path):
        cursor, items = Cursor(data), []
        while cursor:
            items.append((cursor.take(4), cursor.sized(4)))
        if items and items[0][0] == b"pxvH":
            header = Header(items.pop(0)[1], identities)
            if groups:
                last, own = groups[-1], (header.file_id, header.signer, header.segment - 1)
                before = last.header.file_id, last.header.signer, last.header.segment
                require(own == before, "groups are of one stream and signer, and rise by one")
                require((last.flag, last.digest) == (2, header.previous_segment), "they follow on")
            groups.append(Group(header))
        require(groups and [tag for tag, _ in items] == [b"pxvP", b"pxvR"], "the items are there")
        (_, stamp), (_, body) = items
        kept, time, _, stated = struct.unpack_from(">BQQ32s", stamp)
        require(kept in (1, 2) and stated == picture_hash, "the picture's hash is right")
        require(all(kept == k and time >= t for k, t in stamps[-1:]), "the stamps follow on")
        stamps.append((kept, time))
        add_record(groups[-1], stamp, body)
    for group in groups:
        take_video(group)
    return groups
