"""The NAL units of H.264 and H.265, and user data carried among them in SEI."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import dropwhile

from pixveil import limits
from pixveil.errors import DamagedFile

_START_CODE = b"\0\0\1"
_NEEDS_ESCAPE = re.compile(b"\0\0(?=[\0-\3])")
_UNREGISTERED = b"\5"  # the SEI payload type `user_data_unregistered`
_STOP_BIT = b"\x80"
_UUID_BYTES = 16
_MAX_CONFIGURATION_UNITS = 256


@dataclass(frozen=True)
class Syntax:
    """What tells the two codecs apart."""

    codec: str  # FFmpeg's name
    sei_header: bytes
    parameter_sets: tuple[int, ...]  # NAL unit types
    pictureless: re.Pattern[bytes]  # SEI, delimiters and filler, which remuxers add and drop

    def kind(self, unit: bytes) -> int:
        return unit[0] & 0x1F if self.codec == "h264" else unit[0] >> 1 & 0x3F

    def is_parameter_set(self, unit: bytes) -> bool:
        return self.kind(unit) in self.parameter_sets

    def has_sets_first(self, units: Iterable[bytes]) -> bool:
        """A slice ahead of a parameter set would be decoded with an older one."""
        from_first_slice = dropwhile(lambda unit: not self.is_picture_data(unit), units)
        return not any(map(self.is_parameter_set, from_first_slice))

    def is_picture_data(self, unit: bytes) -> bool:
        """True of slices, and of anything unknown."""
        return not self.is_parameter_set(unit) and not self.pictureless.match(unit)

    def user_data(self, uuid: bytes, data: bytes) -> bytes:
        """An SEI unit that holds one message."""
        size = len(uuid) + len(data)
        message = _UNREGISTERED + b"\xff" * (size // 255) + bytes([size % 255]) + uuid + data
        return self.sei_header + _NEEDS_ESCAPE.sub(b"\0\0\3", message + _STOP_BIT)

    def read_user_data(self, uuid: bytes, unit: bytes) -> bytes | None:
        """None for anybody else's unit. Ours must be byte for byte what `user_data` writes."""
        if not unit.startswith(self.sei_header + _UNREGISTERED):
            return None
        message = unit[len(self.sei_header) + 1 :].lstrip(b"\xff")[1:]
        if not message.startswith(uuid):  # It holds no zero byte, so it is never escaped.
            return None
        data = message[_UUID_BYTES:-1].replace(b"\0\0\3", b"\0\0")
        if self.user_data(uuid, data) != unit:
            raise DamagedFile("an SEI unit is malformed")
        return data


_PICTURELESS_H264 = re.compile(rb"(?s)\x06|(\x09.|\x0a|\x0b|\x0c\xff*\x80)\Z")
_PICTURELESS_H265 = re.compile(rb"(?s)\x4e\x01|(\x46\x01.|[\x48\x4a]\x01|\x4c\x01\xff*\x80)\Z")
H264 = Syntax("h264", b"\x06", (7, 8), _PICTURELESS_H264)
H265 = Syntax("hevc", b"\x4e\x01", (32, 33, 34), _PICTURELESS_H265)
SYNTAXES = {syntax.codec: syntax for syntax in (H264, H265)}


@dataclass(frozen=True)
class Framing:
    """How one track separates its units: by start codes, or by lengths of `prefix` bytes."""

    syntax: Syntax
    prefix: int = 0
    configured: tuple[bytes, ...] = ()  # the units that the container holds outside any packet

    @classmethod
    def of(cls, syntax: Syntax, configuration: bytes) -> "Framing":
        """`configuration` is an avcC or hvcC record, units with start codes, or empty."""
        if not configuration.startswith(b"\1"):
            return cls(syntax, 0, tuple(cls(syntax).split(configuration)))
        try:
            prefix = (configuration[4 if syntax is H264 else 21] & 3) + 1
            return cls(syntax, prefix, tuple(_configured_units(syntax, configuration)))
        except IndexError:
            raise DamagedFile("the video's parameter sets are malformed") from None

    def split(self, packet: bytes) -> list[bytes]:
        """The units, without the zeros that may trail them."""
        if self.prefix:
            units = self._split_by_length(packet)
        else:
            before, *units = packet.split(_START_CODE, limits.NAL_UNITS + 1)
            if before.strip(b"\0"):
                raise DamagedFile("a coded picture is malformed")
        if len(units) > limits.NAL_UNITS:
            raise DamagedFile("a coded picture has too many NAL units")
        return [unit for padded in units if (unit := padded.rstrip(b"\0"))]

    def join(self, units: Iterable[bytes]) -> bytes:
        if self.prefix:
            return b"".join(len(unit).to_bytes(self.prefix) + unit for unit in units)
        return b"".join(b"\0" + _START_CODE + unit for unit in units)

    def _split_by_length(self, packet: bytes) -> list[bytes]:
        units: list[bytes] = []
        end = 0
        while end < len(packet) and len(units) <= limits.NAL_UNITS:
            start = end + self.prefix
            end = start + int.from_bytes(packet[end:start])
            units.append(packet[start:end])
            # A decoder would take what follows a start code for a unit, which we had not seen.
            if end > len(packet) or _START_CODE in units[-1]:
                raise DamagedFile("a coded picture is malformed")
        return units


def _configured_units(syntax: Syntax, record: bytes) -> list[bytes]:
    units: list[bytes] = []

    def take(count: int, at: int) -> int:
        for _ in range(count):
            start = at + 2
            at = start + (record[at] << 8 | record[at + 1])
            unit = record[start:at].rstrip(b"\0")
            too_many = len(units) == _MAX_CONFIGURATION_UNITS
            if at > len(record) or not unit or _START_CODE in unit or too_many:
                raise IndexError
            units.append(unit)
        return at

    if syntax is H264:
        at = take(record[5] & 0x1F, 6)
        take(record[at], at + 1)
    else:
        at = 23
        for _ in range(record[22]):
            at = take(record[at + 1] << 8 | record[at + 2], at + 3)
    return units
