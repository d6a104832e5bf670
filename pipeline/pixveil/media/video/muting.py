"""Decodes sound, and silences or bleeps spans of it. Times are seconds from the first frame.

Sound comes and goes as `side_streams` packets. What is muted leaves as PCM, since a coded
packet's neighbours hold some of its sound too.
"""

import io
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from pixveil.media.demux import Packet
from pixveil.media.info import Source, note
from pixveil.media.video import side_codecs, side_streams

_BLEEP_HZ = 1000
_BLEEP_LEVEL = 0.1  # Of full scale: the -20 dB of a broadcaster's line-up tone.
_MAX_DRIFT = 0.02  # Seconds by which counted samples may stray from their packets' times.
_READ_AHEAD = 0.5  # Seconds. Decoders hold sound back, and tracks are interleaved loosely.
_MAX_PAUSE = 10  # Seconds. A longer one stays a gap in the times; it may be a broken clock.
_PCM = {"s16": "pcm_s16le", "s32": "pcm_s32le", "flt": "pcm_f32le"}


class Mute(NamedTuple):
    start: float
    end: float
    bleep: bool = False


class Sound(NamedTuple):
    """A file's side tracks. Their times plus `offset` count from the first frame."""

    template: bytes
    packets: Iterable[bytes]
    offset: float = 0.0
    skipped: Sequence[int] = ()  # tracks that are no part of it


def sound_of(source: Source, offset: float = 0.0) -> Sound | None:
    """What a player would let be heard of a source whose side tracks are not open yet."""
    source.open_side_tracks(public_sound=True)
    if not source.sound_tracks:
        return None
    return Sound(source.blobs[side_streams.TEMPLATE], source.side_packets(None), offset)


class Samples(NamedTuple):
    track: int
    rate: int
    position: int  # of the first, in samples from the first frame; negative before it
    values: NDArray[Any]  # (samples, channels)

    @property
    def end(self) -> int:
        return self.position + len(self.values)


class _Track:
    """Gives one rate, layout and sample format, whatever the stream changes to."""

    def __init__(self, stream: Any, shape: tuple[str, int, int] | None) -> None:
        self.stream, decoder = stream, stream.codec_context
        own = decoder.format.packed.name if decoder.format else ""
        shape = shape or (own if own in _PCM else "flt", decoder.channels, decoder.rate)
        self.format, self.channels, self.rate = shape
        self._position: int | None = None
        self._resampler: Any = None
        self._resampled: tuple[object, ...] = ()

    def decode(self, packet: Packet | None, offset: float) -> Iterator[Samples]:
        for frame in self.stream.codec_context.decode(packet):
            position = self._position
            # Containers round their times, so samples are counted until they have drifted.
            stated = position if frame.time is None else round((frame.time + offset) * self.rate)
            if position is None or abs((stated or 0) - position) > _MAX_DRIFT * self.rate:
                position = stated or 0
            for values in self._converted(frame):
                yield Samples(self.stream.index, self.rate, position, values)
                position += len(values)
            self._position = position

    def _converted(self, frame: Any) -> Iterator[NDArray[Any]]:
        if (shape := (frame.format.name, frame.layout.name, frame.rate)) != self._resampled:
            same = frame.layout.nb_channels == self.channels
            layout = frame.layout if same else side_codecs.layout_of(self.channels)
            self._resampler = av.AudioResampler(self.format, layout, self.rate)
            self._resampled = shape
        frame.pts = None
        for converted in self._resampler.resample(frame):
            yield converted.to_ndarray().reshape(-1, self.channels).copy()


class SoundDecoder:
    """Decodes every sound track of a template. What does not decode is noted, and left out.

    `shape` is the (sample format, channels, rate) to convert to; by default, each track's own.
    """

    def __init__(self, sound: Sound, shape: tuple[str, int, int] | None = None) -> None:
        self.left_out: list[str] = []
        self.tracks: dict[int, _Track] = {}
        self.template = side_streams.open_template(sound.template)
        self._offset = sound.offset
        for stream in self.template.streams.audio:
            if stream.index in sound.skipped:
                continue
            if stream.codec_context and stream.codec_context.channels and stream.codec_context.rate:
                self.tracks[stream.index] = _Track(stream, shape)
            else:
                note(self.left_out, "a sound track that does not decode")

    def close(self) -> None:
        self.template.close()

    def decode(self, data: bytes | None) -> Iterator[Samples]:
        """None flushes."""
        number, packet = (None, None) if data is None else side_streams.unpacked(data)
        for track in self.tracks.values():
            if number in (None, track.stream.index):
                try:
                    yield from track.decode(packet, self._offset)
                except (av.FFmpegError, ValueError):
                    note(self.left_out, "some sound that does not decode")


class MutedSound:
    """The sound tracks of a template, as PCM with `mutes` applied, from `start` on.

    With `beside`, the new template has the tracks that were given first, under their numbers.
    """

    def __init__(
        self, sound: Sound, mutes: Sequence[Mute], *, start: float = 0.0, beside: bool = False
    ) -> None:
        self._decoder = SoundDecoder(sound)
        self.left_out = self._decoder.left_out
        self._mutes, self._start = mutes, start
        self._edges = np.array([(mute.start, mute.end) for mute in mutes]).reshape(-1, 2)
        self._packets, self._offset = iter(sound.packets), sound.offset
        self._read_to = -math.inf
        tracks = self._decoder.tracks
        self._waiting: dict[int, deque[Samples]] = {number: deque() for number in tracks}
        self._reached = {number: round(start * track.rate) for number, track in tracks.items()}
        first = len(self._decoder.template.streams) if beside else 0
        self.numbers = {old: new for new, old in enumerate(tracks, first)}
        """The number in the new template of each sound track's muted copy."""
        self.template = self._describe(beside) if tracks else b""

    def close(self) -> None:
        self._decoder.close()

    def take(self, until: float) -> Iterator[bytes]:
        """Reads the sound's own packets, and gives exactly the samples before `until`."""
        while self._read_to < until + _READ_AHEAD:
            data = next(self._packets, None)
            self._read_to = math.inf if data is None else side_streams.seconds(data) + self._offset
            self._add(data)
        yield from self._release(until)

    def convert(self, data: bytes | None) -> Iterator[bytes]:
        """For a caller that reads the packets itself. None flushes."""
        self._add(data)
        yield from self._release(math.inf)

    def _add(self, data: bytes | None) -> None:
        for samples in self._decoder.decode(data):
            if samples.end > self._reached[samples.track]:
                self._waiting[samples.track].append(samples)

    def _release(self, until: float) -> Iterator[bytes]:
        for number, waiting in self._waiting.items():
            while waiting:
                samples, reached = waiting[0], self._reached[number]
                stop = round(min(samples.end, until * samples.rate))
                # A pause is filled, since an encoder would close it and lose the sync.
                if samples.position - reached > _MAX_PAUSE * samples.rate:
                    reached = max(reached, min(stop, samples.position))
                for at in range(reached, min(stop, samples.position), samples.rate):
                    length = min(samples.rate, stop - at, samples.position - at)
                    pause = np.zeros((length, samples.values.shape[1]), samples.values.dtype)
                    yield self._packet(samples._replace(position=at, values=pause))
                if (first := max(reached, samples.position)) < stop:
                    values = samples.values[first - samples.position : stop - samples.position]
                    yield self._packet(samples._replace(position=first, values=values))
                self._reached[number] = max(reached, stop)
                if stop < samples.end:
                    break
                waiting.popleft()

    def _packet(self, samples: Samples) -> bytes:
        starts, ends = (self._edges * samples.rate).T
        touching = np.flatnonzero((starts < samples.end) & (ends > samples.position))
        # Where a silence and a bleep overlap, the bleep is heard.
        for mute in sorted(
            (self._mutes[at] for at in touching.tolist()), key=lambda mute: mute.bleep
        ):
            _overwrite(samples, mute)
        packet: Packet = av.Packet(samples.values.tobytes())
        packet.pts = packet.dts = samples.position - round(self._start * samples.rate)
        packet.time_base, packet.duration = Fraction(1, samples.rate), len(samples.values)
        packet.is_keyframe = True
        return side_streams.packed(self.numbers[samples.track], packet)

    def _describe(self, beside: bool) -> bytes:
        buffer = io.BytesIO()
        with side_streams.new_template(buffer) as template:
            for stream in self._decoder.template.streams if beside else ():
                side_codecs.copy(template, stream, labelled=True)
            for track in self._decoder.tracks.values():
                layout = side_codecs.layout_of(track.channels)
                template.add_stream(_PCM[track.format], track.rate, layout=layout)
            return side_streams.described(template, buffer)


def _overwrite(samples: Samples, mute: Mute) -> None:
    """Every sample that the span touches."""
    first = math.floor(max(mute.start * samples.rate, samples.position))
    stop = math.ceil(min(mute.end * samples.rate, samples.end))
    window = samples.values[first - samples.position : stop - samples.position]
    if mute.bleep:
        full_scale = np.iinfo(window.dtype).max if window.dtype.kind == "i" else 1
        tone = np.sin(2 * np.pi * _BLEEP_HZ * (np.arange(first, stop) / samples.rate - mute.start))
        window[:] = (_BLEEP_LEVEL * full_scale * tone)[:, None]
    else:
        window[:] = 0
