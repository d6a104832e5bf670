"""Takes a protected file apart and puts it together again, for making faulty ones."""

import io
import struct
from fractions import Fraction

import av
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from blake3 import blake3

from pixveil.format import wire
from pixveil.format.filekey import Purpose
from pixveil.media.containers import jpeg, matroska, mp4, png

CARRIERS = {
    ".png": (png, png.wrap, png.END),
    ".jpg": (jpeg, bytes, b""),
    ".mp4": (mp4, mp4.wrap, b""),
}


def flipped(data, at, bit=0):
    changed = bytearray(data)
    changed[at] ^= 1 << bit
    return bytes(changed)


def with_items(data, suffix, edit):
    """Calls `edit` on a list of all the file's [tag, body], to change in place. None drops one."""
    if suffix == ".mkv":
        return with_blocks(data, lambda blocks: _edit_blocks(blocks, edit))
    module, wrap, end = CARRIERS[suffix]
    file = io.BytesIO(data)
    parts = [(part.public, part.read(file)) for part in module.parts(file)]
    envelopes = iter(_edited([body for public, body in parts if not public], edit))
    pieces = [
        body if public else (item := next(envelopes)) and wrap(item) for public, body in parts
    ]
    return b"".join(pieces) + end


def _edited(envelopes, edit):
    groups = [[list(item) for item in wire.items(envelope)] for envelope in envelopes]
    edit([item for group in groups for item in group])
    return [b"".join(wire.item(*item) for item in group if item[1] is not None) for group in groups]


def _edit_blocks(blocks, edit):
    for block, envelope in zip(blocks, _edited([b["envelope"] for b in blocks], edit), strict=True):
        block["envelope"] = envelope


def with_blocks(data, edit):
    """Remuxes a Matroska file after `edit` has changed its list of blocks."""
    output = io.BytesIO()
    options = {"allow_raw_vfw": "1"}
    with av.open(io.BytesIO(data)) as old, av.open(output, "w", "matroska", options) as new:
        new.metadata["encoding_tool"] = matroska.MARKER
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        blocks = [
            {
                "data": bytes(packet),
                "ms": packet.pts,
                "key": packet.is_keyframe,
                "envelope": bytes(packet.get_sidedata("matroska_block_additional"))[8:],
            }
            for packet in old.demux(video=0)
            if packet.size
        ]
        edit(blocks)
        for block in blocks:
            packet = av.Packet(block["data"])
            packet.stream, packet.time_base = stream, Fraction(1, 1000)
            packet.pts = packet.dts = block["ms"]
            packet.is_keyframe = block["key"]
            if block["envelope"]:
                addition = matroska.ADDITION_ID + block["envelope"]
                kind = packet_sidedata_type_from_literal("matroska_block_additional")
                side = PacketSideData(kind, len(addition))
                side.update(addition)
                packet.set_sidedata(side)
            new.mux(packet)
    return output.getvalue()


def checksummed(header, edit, key=None):
    """A header changed before its MAC, with a good checksum, and with `key` a good MAC too."""
    body = edit(header[:-64])
    body += key.mac(Purpose.HEADER_MAC, body) if key else header[-64:-32]
    return body + blake3(body).digest()


def resealed(key, record, stored, edit=bytes, flag=None, signature=b""):
    """A record whose decrypted body was changed by somebody who holds the file key."""
    index, old_flag, previous, length = struct.unpack_from(">QB32sI", record)
    body = bytearray(record[45 : 45 + length])
    key.ctr(Purpose.BODY, index, memoryview(body))
    body = bytearray(edit(bytes(body)))
    key.ctr(Purpose.BODY, index, memoryview(body))
    flag = bytes([old_flag if flag is None else flag])
    values = key.core_bytes, record[:8], flag, previous, bytes(body), stored
    digest = blake3(b"".join(wire.sized(value, 8) for value in values)).digest()
    mac = key.mac(Purpose.RECORD_MAC, digest + signature)
    return (
        record[:8] + flag + previous + wire.sized(bytes(body), 4) + wire.sized(signature, 2) + mac
    )
