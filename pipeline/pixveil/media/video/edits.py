"""Plays a sound track through its edit list, to the sample.

FFmpeg obeys an edit list in whole packets, and only marks those that were cut. A copy of the
packets would therefore hold the cut sound, so an edited track is decoded and cut here.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from pixveil.errors import LimitExceeded
from pixveil.media import demux
from pixveil.media.containers.mp4_boxes import Movie
from pixveil.media.info import Opener, note

# The samples by which common encoders delay their output, and which an edit list skips.
_PRIMING = {
    "aac": (1024, 2048, 2112),
    "mp3": (1105,),
    "mp2": (481,),
    "opus": (312,),
    "ac3": (256,),
    "eac3": (256,),
}
_LONGEST_PADDING = 8192  # samples that an encoder adds at either end
_PADDING_LEVEL = 0.1  # the most that padding measures, against the sound beside it
_PRE_ROLL = Fraction(1, 2)  # seconds in which a decoder settles after a seek
_SILENCE_SAMPLES = 4096  # in one frame
_LONGEST_PAUSE = 24 * 3600  # seconds
_LATEST_TICK = 1 << 62  # An edit can end later than FFmpeg can count.


class EditedSound:
    """One sound track of an MP4 or MOV. `container` must have been opened to ignore edit lists."""

    def __init__(
        self, container: InputContainer, index: int, movie: Movie, damage: list[str]
    ) -> None:
        self._container = container
        stream: Any = container.streams[index]
        self._stream, self._decoder = stream, stream.codec_context
        self._rate: int = self._decoder.sample_rate
        time_base = stream.time_base
        self._samples_a_tick = Fraction(time_base.numerator * self._rate, time_base.denominator)
        self._edits = movie.edits(stream.id)
        self._tick = movie.tick
        self._damage = damage

    def is_cut(self, *, exactly: bool) -> bool:
        """Whether the edits do more than delay the track and skip the encoder's padding.

        Unless `exactly`, anything as short as padding is taken for it, whatever it holds.
        """
        edits = self._edits[1:] if self._edits and self._edits[0].start is None else self._edits
        if not edits:
            return bool(self._edits)
        start, duration, speed = edits[0]
        if len(edits) > 1 or start is None or speed != 1:
            return True
        first = round(start * self._rate)
        if first > _LONGEST_PADDING:
            return True
        priming = _PRIMING.get(self._decoder.codec.canonical_name, ())
        if (
            exactly
            and first not in (0, *priming)
            and not _is_padding(self._levels(0, first), self._levels(first, 2 * first))
        ):
            return True
        if duration is None:
            return False
        last = round((start + duration + self._tick) * self._rate)
        after = self._levels(last, last + 2 * _LONGEST_PADDING)
        if len(after) > _LONGEST_PADDING:
            return True
        # The rest of the last packet is padding if the track's own length says so.
        stated = (self._stream.duration or 0) * self._samples_a_tick
        if not exactly or (last >= stated and len(after) < self._decoder.frame_size):
            return False
        return not _is_padding(after, self._levels(last - len(after), last))

    def frames(self) -> Iterator[av.AudioFrame]:
        """What a player plays, timed on the movie's clock. A pause within it is silence."""
        elapsed, written = Fraction(0), None
        for start, duration, speed in self._edits:
            if start is not None and speed > 0:
                first, end = round(start * self._rate), None
                if duration is not None:  # A slowed edit reaches less far into the media.
                    end = first + round(duration * min(speed, Fraction(1)) * self._rate)
                for position, frame in self._decoded(first, end):
                    position += round(elapsed * self._rate) - first
                    if position - (written or 0) > _LONGEST_PAUSE * self._rate:
                        raise LimitExceeded("the edit list of its sound has a pause of over a day")
                    if written is not None:
                        yield from self._silence(frame, written, position)
                    position = position if written is None else max(position, written)
                    written = position + frame.samples
                    yield self._timed(frame, position)
            elapsed += duration or 0

    def _levels(self, first: int, end: int) -> np.ndarray[Any, Any]:
        """The level of each sample, over all channels."""
        levels = [
            np.linalg.norm(converted.to_ndarray().reshape(converted.samples, -1), axis=1)
            for _, frame in self._decoded(first, end)
            for converted in av.AudioResampler("flt").resample(frame)
        ]
        return np.concatenate(levels) if levels else np.zeros(0)

    def _decoded(self, first: int, end: int | None) -> Iterator[tuple[int, av.AudioFrame]]:
        """The media's samples from `first` to before `end`, as frames with their positions."""
        with closing(self._decoded_from(first - round(_PRE_ROLL * self._rate))) as frames:
            for position, frame in frames:
                if end is not None and position >= end:
                    return
                low = max(first - position, 0)
                high = frame.samples if end is None else min(end - position, frame.samples)
                if low < high:
                    yield position + low, _part(frame, low, high)

    def _decoded_from(self, sample: int) -> Generator[tuple[int, av.AudioFrame]]:
        stream, expected = self._stream, None
        try:
            ticks = min(max(0, sample // self._samples_a_tick), _LATEST_TICK)
            self._container.seek(ticks, stream=stream)
            self._decoder.flush_buffers()
            for packet in self._container.demux(stream):
                for frame in self._decode(packet):
                    position = round((frame.pts or 0) * self._samples_a_tick)
                    # A coarse time base rounds times, so samples are counted across small gaps.
                    if expected and abs(position - expected) < self._samples_a_tick:
                        position = expected
                    expected = position + frame.samples
                    yield position, frame
        except av.FFmpegError:
            note(self._damage, "some of its sound cannot be read")

    def _decode(self, packet: demux.Packet) -> list[av.AudioFrame]:
        try:
            return list(self._decoder.decode(packet))
        except av.FFmpegError:
            note(self._damage, "some of its sound does not decode")
            return []

    def _silence(self, like: av.AudioFrame, first: int, end: int) -> Iterator[av.AudioFrame]:
        for position in range(first, end, _SILENCE_SAMPLES):
            frame = _new_frame(like, min(_SILENCE_SAMPLES, end - position))
            zero = b"\x80" if frame.format.packed.name == "u8" else b"\0"
            for plane in frame.planes:
                plane.update(zero * plane.buffer_size)
            yield self._timed(frame, position)

    def _timed(self, frame: av.AudioFrame, position: int) -> av.AudioFrame:
        frame.pts, frame.time_base = position, Fraction(1, self._rate)
        return frame


def has_long_codec_delay(opener: Opener, index: int) -> bool:
    """Whether a Matroska track tells its decoder to drop more than an encoder's priming."""
    with demux.open_container(opener) as container:
        packet = next(
            (p for p in demux.read_packets(container, []) if p.stream.index == index), None
        )
        if packet is None or not packet.has_sidedata("skip_samples"):
            return False
        skipped = int.from_bytes(bytes(packet.get_sidedata("skip_samples"))[:4], "little")
    return skipped > _LONGEST_PADDING


def _is_padding(skipped: np.ndarray[Any, Any], beside: np.ndarray[Any, Any]) -> bool:
    return bool(np.linalg.norm(skipped) <= _PADDING_LEVEL * np.linalg.norm(beside))


def _new_frame(like: av.AudioFrame, samples: int) -> av.AudioFrame:
    frame = av.AudioFrame(like.format, like.layout, samples)
    frame.sample_rate = like.sample_rate
    return frame


def _part(frame: av.AudioFrame, first: int, end: int) -> av.AudioFrame:
    part = _new_frame(frame, end - first)
    size = frame.format.bytes * (1 if frame.format.is_planar else frame.layout.nb_channels)
    for source, target in zip(frame.planes, part.planes, strict=True):
        target.update(bytes(source)[first * size : end * size].ljust(target.buffer_size, b"\0"))
    return part
