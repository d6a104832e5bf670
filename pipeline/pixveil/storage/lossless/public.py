"""What a signature covers in a Matroska file beside its pixels: times, and the public sound."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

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


def block_part(seconds: Fraction, sound: Sequence[bytes], *, last: bool) -> bytes:
    """A record's public part. The time is rounded as the muxer rounds it."""
    milliseconds = math.floor(seconds * 1000 + Fraction(1, 2)) % 2**64
    return b"".join([milliseconds.to_bytes(8), *(sound if last else ())])
