"""Video that is written as it happens, and is whole at every step: nothing is gone back to."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import OutputContainer

from pixveil.frame import Frame
from pixveil.media.camera.read import VIDEO, Camera, CameraLost, CameraPacket
from pixveil.media.camera.timestamps import MAX_REORDER_MS, TIME_BASE
from pixveil.media.containers import mp4
from pixveil.media.demux import Packet
from pixveil.media.info import MediaInfo, note
from pixveil.media.video import side_codecs, side_streams
from pixveil.media.video.encode import Coding, VideoEncoder

_UNBUFFERED = {"flush_packets": "1", "avoid_negative_ts": "disabled", "fflags": "+bitexact"}
_FRAGMENTED = _UNBUFFERED | {
    "movflags": "empty_moov+default_base_moof+skip_trailer+frag_discont",
    "frag_duration": "500000",  # microseconds
    "use_editlist": "0",
    "video_track_timescale": str(TIME_BASE.denominator),
}
_LIVE_MATROSKA = _UNBUFFERED | {
    "live": "1",
    "cluster_time_limit": "0",
    "max_interleave_delta": "100000",
}


class EncodedFrame(NamedTuple):
    """One frame of H.264 or H.265."""

    data: bytes
    pts: int
    duration: int
    keyframe: bool

    def packet(self, stream: Any, origin: int) -> Packet:
        packet: Packet = av.Packet(self.data)
        packet.stream, packet.time_base, packet.is_keyframe = stream, TIME_BASE, self.keyframe
        packet.pts = packet.dts = self.pts - origin
        packet.duration = self.duration
        return packet


class LiveEncoder:
    """One packet for each frame, at once, for any number of containers."""

    def __init__(self, info: MediaInfo, quality: int) -> None:
        self._info = info
        self._quality = quality
        self._encoder = VideoEncoder(info, Coding.LIVE, quality)

    def encode(self, frame: Frame, *, keyframe: bool = False) -> EncodedFrame:
        (packet,) = self._encoder.encode(frame, frame.pts, keyframe=keyframe)
        return EncodedFrame(bytes(packet), frame.pts, frame.duration, packet.is_keyframe)

    def blank(self, pts: int, duration: int) -> EncodedFrame:
        info = self._info
        grey = np.full((info.height, info.width, 3), 127, np.uint8)
        return self.encode(Frame(grey, 0, pts, duration, TIME_BASE), keyframe=True)

    def add_stream(self, output: OutputContainer) -> Any:
        """PyAV gives a muxer its parameter sets only through an encoder of the stream's own."""
        return VideoEncoder(self._info, Coding.LIVE, self._quality, output=output).stream


class _Sink:
    """A file that a muxer cannot seek in."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write

    def write(self, data: bytes) -> int:
        self._write(data)
        return len(data)


def _open(kind: str, options: dict[str, str], write: Callable[[bytes], object]) -> OutputContainer:
    sink: Any = _Sink(write)
    return av.open(sink, "w", kind, container_options=options)


class FragmentWriter:
    """A fragmented MP4 with `origin` as its time 0. Without `tags`, it is marked as sealed."""

    def __init__(
        self,
        add_stream: Callable[[OutputContainer], Any],
        origin: int,
        *,
        tags: dict[str, str] | None = None,
        video_tags: dict[str, str] | None = None,
    ) -> None:
        self._origin = origin
        self._made = bytearray()
        self._output = _open("mp4", _FRAGMENTED, self._made.extend)
        self._output.metadata.update(tags or {})
        self._stream = add_stream(self._output)
        self._stream.metadata.update(video_tags or {})
        self._output.start_encoding()
        if tags is None:
            self._made[:] = mp4.marked(bytes(self._made))

    def write(self, frame: EncodedFrame) -> None:
        self._output.mux(frame.packet(self._stream, self._origin))

    def take(self) -> bytes:
        """What is new since the last call: the file's head, or whole fragments."""
        length = mp4.whole_fragments(self._made)
        taken = bytes(self._made[:length])
        del self._made[:length]
        return taken

    def close(self) -> None:
        self._output.close()


class OriginalWriter:
    """The camera's own packets as Matroska, with `origin` as time 0. It stays in memory."""

    def __init__(self, camera: Camera, origin: int) -> None:
        self._origin = origin
        self._made = bytearray()
        self._left_out = camera.left_out
        # Only H.265 promises that later frames decode without a keyframe's leading frames.
        self.needs_leading: bool = camera.streams[VIDEO].codec_context.name != "hevc"
        self._output = _open("matroska", _LIVE_MATROSKA, self._made.extend)
        self._tracks: dict[int, side_codecs.Convert] = {}
        self._decode_times: dict[int, int] = {}
        for track in range(len(camera.streams)):
            if convert := _add_track(self._output, camera, track):
                self._tracks[track] = convert
        try:
            self._output.start_encoding()
        except av.FFmpegError as error:
            raise CameraLost(f"its packets cannot be stored: {error.strerror}") from None

    def write(self, unit: CameraPacket) -> None:
        if unit.track not in self._tracks:
            return
        packet: Packet = av.Packet(unit.data)
        packet.time_base = TIME_BASE
        packet.pts, packet.is_keyframe = unit.pts - self._origin, unit.keyframe
        packet.duration = unit.duration
        # Matroska stores no decoding times, but FFmpeg wants them in order, and RTP has none.
        earliest = unit.pts - self._origin - MAX_REORDER_MS
        packet.dts = max(earliest, self._decode_times.get(unit.track, earliest))
        self._decode_times[unit.track] = packet.dts
        try:
            self._output.mux(self._tracks[unit.track](packet))
        except (av.FFmpegError, ValueError):
            note(self._left_out, "packets that are malformed")

    def take(self) -> bytes:
        taken = bytes(self._made)
        self._made.clear()
        return taken

    def close(self) -> None:
        self._output.close()


class CameraSound:
    """The camera's sound as `side_streams` has it. `template` is None if there is none."""

    def __init__(self, camera: Camera) -> None:
        self._left_out = camera.left_out
        buffer = io.BytesIO()
        self._output = side_streams.new_template(buffer)  # It owns the encoders.
        self._tracks: dict[int, tuple[int, side_codecs.Convert]] = {}
        for track in range(VIDEO + 1, len(camera.streams)):
            if convert := _add_track(self._output, camera, track):
                self._tracks[track] = len(self._tracks), convert
        try:
            self.template = side_streams.described(self._output, buffer) if self._tracks else None
        except av.FFmpegError as error:
            raise CameraLost(f"its sound cannot be stored: {error.strerror}") from None

    def packed(self, unit: CameraPacket, origin: int) -> list[bytes]:
        if unit.track not in self._tracks:
            return []
        number, convert = self._tracks[unit.track]
        packet: Packet = av.Packet(unit.data)
        packet.time_base, packet.is_keyframe = TIME_BASE, unit.keyframe
        packet.pts = packet.dts = unit.pts - origin
        packet.duration = unit.duration
        try:
            return [side_streams.packed(number, converted) for converted in convert(packet)]
        except (av.FFmpegError, ValueError):
            note(self._left_out, "packets that are malformed")
            return []


def _add_track(output: OutputContainer, camera: Camera, track: int) -> side_codecs.Convert | None:
    """Adds one of the camera's tracks to a Matroska file."""
    stream = camera.streams[track]
    source, configuration = stream.codec_context, camera.configurations.get(track)
    if source.name == "aac" and not (source.extradata or configuration):
        note(camera.left_out, "AAC sound that has no configuration")
        return None
    try:
        convert = side_codecs.copy(output, stream, labelled=False)
    except ValueError:  # Matroska has no place of its own for G.711 and the like.
        if track == VIDEO:
            raise CameraLost(f"its {source.name} video cannot be stored") from None
        return side_codecs.to_pcm(output, stream)
    copy: Any = output.streams[-1]
    if configuration:
        copy.codec_context.extradata = configuration
    if track == VIDEO:
        copy.codec_context.width, copy.codec_context.height = camera.stored_size
        if source.name == "rawvideo":
            copy.codec_context.codec_tag = source.codec_tag
    return convert
