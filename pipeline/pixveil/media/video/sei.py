"""Finds user data, such as a camera's GPS or events, in the SEI of H.264 and H.265 packets."""

import re
from collections.abc import Iterator
from typing import Any

# SEI payload types of user data.
_REGISTERED = 4
_UNREGISTERED = 5
_UUID_BYTES = 16
_ENCODER_NOTES = (b"x264 - core", b"x265 (build", b"Lavc")
_START_CODE = re.compile(b"\0\0\1")
_MESSAGE_HEAD = re.compile(b"(\xff*[^\xff])(\xff*[^\xff])")  # type and size, each a sum of bytes


def has_user_data(decoder: Any, packet: bytes) -> bool:
    """An encoder's note of its own version and settings does not count."""
    codec = decoder.codec.canonical_name
    if codec not in ("h264", "hevc"):
        return False
    for unit in _nal_units(codec, decoder.extradata or b"", packet):
        if codec == "h264" and unit[0] & 0x1F == 6:
            body = unit[1:]
        elif codec == "hevc" and unit[0] >> 1 in (39, 40):
            body = unit[2:]
        else:
            continue
        for kind, payload in _messages(body.replace(b"\0\0\3", b"\0\0")):
            if kind == _REGISTERED:
                return True
            if kind == _UNREGISTERED and not payload.startswith(_ENCODER_NOTES, _UUID_BYTES):
                return True
    return False


def _nal_units(codec: str, configuration: bytes, packet: bytes) -> Iterator[bytes]:
    at = 4 if codec == "h264" else 21  # where avcC and hvcC give the size of a length prefix
    if len(configuration) <= at or configuration[0] != 1:
        yield from filter(None, _START_CODE.split(packet)[1:])
        return
    prefix, position = (configuration[at] & 3) + 1, 0
    while position < len(packet):
        start = position + prefix
        position = start + int.from_bytes(packet[position:start])
        if unit := packet[start:position]:
            yield unit


def _messages(body: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while head := _MESSAGE_HEAD.match(body, position):
        position = head.end() + sum(head[2])
        yield sum(head[1]), body[head.end() : position]
