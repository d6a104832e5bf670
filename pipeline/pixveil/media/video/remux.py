"""Muxes packets that are already coded, with their sound, into a file."""

from collections import deque
from fractions import Fraction
from typing import Any, Self

import av

from pixveil.errors import UsageError
from pixveil.media.info import MediaInfo
from pixveil.media.video import side_streams
from pixveil.media.video.packets import REORDER_WINDOW, CodedPacket, CodedTrack
from pixveil.media.video.write import Extras, close_output

CONTAINERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".ts": "mpegts",
    ".flv": "flv",
    ".avi": "avi",
}
# These muxers take any codec, and write what nothing can read.
_ONLY = {"mpegts": ("h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"), "flv": ("h264",)}
_PLAYABLE = ("aac", "mp3")
_PCM = ("pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le")
# The sound that each holds as it is. Matroska holds all.
_SOUND = {
    "mp4": (*_PLAYABLE, "ac3", "eac3", "opus", "flac", "alac"),
    "mov": (*_PLAYABLE, *_PCM, "ac3", "eac3", "alac"),
    "mpegts": (*_PLAYABLE, "mp2", "ac3", "eac3", "opus"),
    "avi": (*_PLAYABLE, *_PCM, "mp2", "ac3"),
    "flv": _PLAYABLE,
}


def container_for(suffix: str) -> str:
    if suffix not in CONTAINERS:
        raise UsageError(
            f"cannot write a video as {suffix or 'a name without a suffix'}",
            f"name the output {', '.join(CONTAINERS)}",
        )
    return CONTAINERS[suffix]


class PacketWriter:
    """A context manager, which finishes the file only if its block ends without an error.

    Video times are ticks of `info`. The file's time 0 is its earliest frame, less `extras.lead`.
    """

    def __init__(
        self, target: str, container: str, track: CodedTrack, info: MediaInfo, extras: Extras
    ) -> None:
        self.left_out: list[str] = []
        self._time_base, self._extras = info.time_base, extras
        options = muxer_options(container, info.time_base)
        self._output = av.open(target, "w", container, container_options=options)
        self._output.metadata.update(extras.tags)
        try:
            if track.codec not in _ONLY.get(container, track.codec):
                raise ValueError(track.codec)
            self._stream = track.add_to(self._output, info.time_base, info.rate)
        except ValueError:
            self._output.close()
            raise UsageError(
                f"{container} cannot hold {track.codec} video", "name the output .mkv"
            ) from None
        self._stream.metadata.update(extras.video_tags)
        self._held: deque[tuple[CodedPacket, list[bytes]]] = deque()  # with the sound before each
        self._sound: list[bytes] = []
        self._origin: int | None = None
        self._last_dts: int | None = None
        self._side: side_streams.SideWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, failure: BaseException | None, _trace: object) -> None:
        close_output(self._output, failure, self._finish, "written", "a .mkv holds the most")

    def write(self, packet: CodedPacket) -> None:
        self._held.append((packet, self._sound))
        self._sound = []
        if len(self._held) > REORDER_WINDOW:
            self._release()

    def write_side(self, packet: bytes) -> None:
        self._sound.append(packet)

    def _finish(self) -> None:
        while self._held:
            self._release()
        if self._side:
            for sound in self._sound:
                self._side.write(sound)
            self._side.finish()
            if not self._extras.sound_only:
                self.left_out += self._side.converted
        self._output.close()

    def _release(self) -> None:
        origin = self._start() if self._origin is None else self._origin
        # Not every source has decoding times, and a muxer wants them rising and never late.
        dts = min(
            (later.pts if later.dts is None else min(later.dts, later.pts)) - distance
            for distance, (later, _) in enumerate(self._held)
        )
        self._last_dts = dts = dts if self._last_dts is None else max(dts, self._last_dts + 1)
        coded, sound = self._held.popleft()
        if self._side:
            for each in sound:
                self._side.write(each)
        packet: Any = coded.to_av(self._time_base)
        packet.stream = self._stream
        packet.pts, packet.dts = max(coded.pts, dts) - origin, dts - origin
        self._output.mux(packet)

    def _start(self) -> int:
        extras, packets = self._extras, [packet for packet, _ in self._held]
        if self._output.format.name in ("mp4", "mov"):  # Their edit list hides what precedes 0.
            packets = [packet for packet in packets if not packet.hidden] or packets
        self._origin = min(packet.pts for packet in packets) - extras.lead
        if template := extras.blobs.get(side_streams.TEMPLATE):
            shift = Fraction(-self._origin * self._time_base)
            self._side = side_streams.SideWriter(
                self._output,
                template,
                shift,
                self.left_out,
                sound_only=extras.sound_only,
                skipped=extras.skipped,
                copied=_PLAYABLE if extras.sound_only else _SOUND.get(self._output.format.name, ()),
            )
        return self._origin


def muxer_options(container: str, time_base: Fraction) -> dict[str, str]:
    options = {"max_interleave_delta": "1000000", "fflags": "+bitexact"}
    if container == "matroska":  # Sound may start a little before 0.
        return options | {"avoid_negative_ts": "disabled"}
    if container in ("mp4", "mov"):
        timescale = time_base.denominator
        return options | {
            "movflags": "+faststart",
            "video_track_timescale": str(timescale),
            "movie_timescale": str(max(timescale, 1000)),
        }
    return options
