"""A file's sound, mixed down to be drawn and played in the editor."""

import secrets
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing
from itertools import chain

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from pixveil.media.video.muting import Samples, Sound, SoundDecoder

RATE = 16_000  # Hz; enough for speech.
PEAKS_A_SECOND = 100

_SECOND_BYTES = 2 * RATE
_QUIETEST_DB = -60  # Draws as nothing. Loudness is logarithmic, so a distant voice shows too.
_HELD_SECONDS = 4  # Kept in memory, since the next packets are mixed into them.


class Listening:
    """The samples wait in a nameless file, under a key that dies with this object."""

    def __init__(self, seconds: float) -> None:
        self._seconds = int(seconds) + 1
        self._peaks = np.zeros((self._seconds, PEAKS_A_SECOND), np.uint8)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._key = secrets.token_bytes(32)
        self._lock = threading.Lock()
        self._places: dict[int, int] = {}  # Each second's place in the file, which is its nonce.
        self._written = 0
        self._held: dict[int, NDArray[np.float32]] = {}

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def read(self, sound: Sound, progress: Callable[[int, int], None]) -> bool:
        """Mixes all tracks. Returns whether there is one that decodes."""
        with closing(SoundDecoder(sound, ("flt", 1, RATE))) as decoder:
            for packet in chain(sound.packets if decoder.tracks else (), [None]):
                for samples in decoder.decode(packet):
                    self._mix(samples)
                    progress(samples.end // RATE, self._seconds)
            for second in list(self._held):
                self._store(second)
            return bool(decoder.tracks)

    @property
    def peaks(self) -> bytes:
        """The loudness of each hundredth of a second, from 0 to 255."""
        return self._peaks.tobytes()

    def second(self, number: int) -> bytes:
        """Its samples, as 16-bit little-endian numbers."""
        with self._lock:
            if (place := self._places.get(number)) is None:
                return bytes(_SECOND_BYTES)
            self._file.seek(place * _SECOND_BYTES)
            return self._crypt(place, self._file.read(_SECOND_BYTES))

    def _mix(self, samples: Samples) -> None:
        last = min((samples.end - 1) // RATE, self._seconds - 1)
        for second in range(max(samples.position // RATE, 0), last + 1):
            if second not in self._held:
                if len(self._held) == _HELD_SECONDS:
                    self._store(next(iter(self._held)))
                stored = np.frombuffer(self.second(second), "<i2")
                self._held[second] = stored / np.float32(32767)
            offset = second * RATE - samples.position
            part = np.nan_to_num(samples.values[max(offset, 0) : offset + RATE, 0])
            self._held[second][max(-offset, 0) :][: len(part)] += part

    def _store(self, second: int) -> None:
        values = self._held.pop(second).clip(-1, 1)
        decibels = 20 * np.log10(abs(values).reshape(PEAKS_A_SECOND, -1).max(axis=1) + 1e-9)
        self._peaks[second] = 255 * (1 - decibels / _QUIETEST_DB).clip(0, 1)
        with self._lock:
            place, self._written = self._written, self._written + 1
            self._file.seek(place * _SECOND_BYTES)
            self._file.write(self._crypt(place, (32767 * values).astype("<i2").tobytes()))
            self._places[second] = place

    def _crypt(self, place: int, data: bytes) -> bytes:
        counter = modes.CTR(place.to_bytes(8) + bytes(8))
        return Cipher(algorithms.AES(self._key), counter).encryptor().update(data)
