"""Reads Darknet's two files: the .cfg that lists the layers, and the .weights."""

import hashlib
import math
import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pixveil.detect.detections import Floats
from pixveil.errors import BadInput
from pixveil.system.textfile import read_bytes, read_lines

_ORDER_HINT = "the order is `pixveil models import CFG WEIGHTS -o MODEL.onnx`"
_PAIR_HINT = "check that the download is complete and that the two files belong together"


@dataclass(slots=True)
class Section:
    kind: str
    place: str
    options: dict[str, str] = field(default_factory=dict)

    def error(self, cause: str) -> BadInput:
        return BadInput(f"{self.place}: [{self.kind}] {cause}")

    def numbers(self, key: str, default: float | None = None) -> list[float]:
        if key not in self.options:
            if default is None:
                raise self.error(f"has no {key}")
            return [float(default)]
        try:
            values = [float(item) for item in self.options[key].rstrip(",").split(",")]
        except ValueError:
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise self.error(f"{key} is not a number: {self.options[key]!r}")
        return values

    def integers(self, key: str, default: int | None = None) -> list[int]:
        values = self.numbers(key, default)
        if not all(value.is_integer() for value in values):
            raise self.error(f"{key} is not a whole number: {self.options[key]!r}")
        return [int(value) for value in values]

    def integer(self, key: str, default: int | None = None, *, least: int = 1) -> int:
        value, *rest = self.integers(key, default)
        if rest or value < least:
            raise self.error(f"{key} must be one number, {least} or more")
        return value


def read_cfg(path: Path) -> list[Section]:
    """The [net] section, then the layers."""
    sections: list[Section] = []
    for number, line in read_lines(path, "Darknet cfg"):
        place = f"{path}, line {number}"
        key, equals, value = line.partition("=")
        if line.startswith(";"):
            continue
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(line[1:-1].strip().lower(), place))
        elif equals and sections:
            sections[-1].options.setdefault(key.strip(), value.strip())  # As Darknet: first wins.
        else:
            raise BadInput(f"{place}: expected a [section] or key=value", _ORDER_HINT)
    if not sections or sections[0].kind not in ("net", "network"):
        raise BadInput(f"{path} does not start with [net]", _ORDER_HINT)
    return sections


class Weights:
    """Hands out the file's floats in order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        data = read_bytes(path, "Darknet weights")
        self.sha256 = hashlib.sha256(data).hexdigest()
        major, minor = struct.unpack_from("<ii", data.ljust(8))
        # The header ends with the count of training images, which version 0.2 widened.
        header = 20 if major * 10 + minor >= 2 and max(major, minor) < 1000 else 16
        if len(data) < header or len(data) % 4:
            raise BadInput(f"{path} is not a whole Darknet weights file", _PAIR_HINT)
        self._left: Floats = np.frombuffer(data, "<f4", offset=header)

    def take(self, *shape: int) -> Floats:
        count = math.prod(shape)
        if count > len(self._left):
            raise BadInput(f"{self._path} has fewer weights than the cfg needs", _PAIR_HINT)
        taken, self._left = self._left[:count], self._left[count:]
        if not np.isfinite(taken).all():
            raise BadInput(f"{self._path} holds weights that are not numbers", _PAIR_HINT)
        return taken.reshape(shape)

    def finish(self) -> None:
        if extra := len(self._left):
            raise BadInput(f"{self._path} has {extra} more weights than the cfg uses", _PAIR_HINT)
