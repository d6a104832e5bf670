"""What a signature covers in a Matroska file beside its pixels: times, and the public sound."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import BinaryIO

from pixveil.errors import BadSignature
from pixveil.format.header import Core
from pixveil.media.containers import matroska, matroska_headers
from pixveil.media.video import side_streams


class PublicSound:
    """What each public sound track must hold, going by the records' PACKET fields."""

    def __init__(self, tracks: Iterable[int]) -> None:
        self._hashers = {track: hashlib.sha256() for track in tracks}

    def add(self, packets: Iterable[bytes]) -> None:
        for track, data in map(side_streams.payload, packets):
            if track in self._hashers:
                self._hashers[track].update(data)

    def digests(self) -> list[bytes]:
        return [hasher.digest() for hasher in self._hashers.values()]


def check_container(file: BinaryIO, core: Core) -> None:
    """A remux rewrites a track's header, so that is not signed. It must leave the picture alone."""
    matroska.check_structure(file)
    if core.signer and matroska_headers.changes_the_view(file):
        raise BadSignature("a crop, rotation or edit list was added after the file was signed")


def block_part(seconds: Fraction, sound: Sequence[bytes], *, last: bool) -> bytes:
    """A record's public part. The time is rounded as the muxer rounds it."""
    milliseconds = math.floor(seconds * 1000 + Fraction(1, 2)) % 2**64
    return b"".join([milliseconds.to_bytes(8), *(sound if last else ())])
