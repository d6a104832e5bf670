"""One connection to a live source: its packets as they come, and the frames in them."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer

from pixveil import limits
from pixveil.errors import BadInput
from pixveil.frame import Pixels, Planes
from pixveil.media import demux, pixel_formats
from pixveil.media.camera import hls, tls, webcam
from pixveil.media.camera.address import Address
from pixveil.media.camera.timestamps import TIME_BASE, Pace, Timeline
from pixveil.media.demux import Packet
from pixveil.media.info import Colour, MediaInfo
from pixveil.media.orientation import Orientation
from pixveil.media.video.packets import CodedTrack
from pixveil.media.video.planes import picture_of
from pixveil.system.clock import SYSTEM_CLOCK, LiveClock

SCHEMES = ("rtsp", "rtsps", "http", "https", "webcam")
VIDEO = 0  # its track number; sound follows

# FFmpeg makes up the times of these, at 25 frames a second.
_UNTIMED = {"mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"}
_HEVC_SLICE = re.compile(rb"\x00\x00\x01([\x00-\x3f])")  # a start code, and a slice's NAL header
_HEVC_LEADING = range(6, 10)  # the NAL unit types RADL_N to RASL_R
_KEYFRAME_WAIT_SECONDS = 30  # for the first one, unless the timeout is longer
_MAX_PROBE_PACKETS = 300  # read at the start, to learn every stream's settings
_NOT_READY_DELAY = 0.005  # seconds before a source that has no packet yet is asked again


class CameraLost(BadInput):
    """The source cannot be read now. It may be back later."""


class LoginRefused(CameraLost):
    """The source did not accept the user name or password."""


class CameraPacket(NamedTuple):
    """One of the source's packets."""

    track: int
    data: bytes
    pts: int  # in TIME_BASE
    duration: int
    keyframe: bool
    due: float  # see Pace.add; 0 for sound
    leading: bool = False  # of an open GOP: sent after its keyframe, and shown before it


class Camera:
    """Connects, and reads on until a first frame has been decoded. No error quotes the address."""

    def __init__(
        self,
        address: Address,
        timeout: float,
        transport: str = "tcp",
        clock: LiveClock = SYSTEM_CLOCK,
    ) -> None:
        self.pace, self._clock = Pace(clock), clock
        self.left_out: list[str] = []
        self.configurations: dict[int, bytes] = {}  # of tracks whose header lacks one
        self._timeout = timeout
        self._early: list[CameraPacket] = []  # read while connecting
        self._fetcher = hls.Fetcher(address, timeout) if hls.needs_fetcher(address) else None
        failure = None
        try:
            self._container = _open(address, timeout, transport, self._fetcher)
            try:
                if address.trust and not self._fetcher and demux.family(self._container) == "hls":
                    raise CameraLost("HLS can be checked only at an address that ends in .m3u8")
                self._start()
            except BaseException:
                self.close()
                raise
        except (av.FFmpegError, IndexError) as error:
            failure = self._lost(error, address.trust)
        if failure:  # Raised out here, it is not chained to an error that holds the password.
            raise failure
        self.finite = address.scheme.startswith("http") and bool(self._container.duration)

    def packets(self) -> Iterator[CameraPacket]:
        """From the first keyframe on. Ends when the source does, or raises `CameraLost`."""
        early, self._early = self._early, []
        failure = None
        try:
            yield from chain(early, self._units)
        except (av.FFmpegError, IndexError) as error:
            failure = self._lost(error)
        if failure:
            raise failure

    def decode(self, unit: CameraPacket | None) -> list[av.VideoFrame] | None:
        """Returns None if `unit` does not decode. One thread may call this.

        Passing None ends a run of packets: the next must be a keyframe.
        """
        packet = None
        if unit:
            packet = av.Packet(unit.data)
            packet.pts, packet.time_base, packet.is_keyframe = unit.pts, TIME_BASE, unit.keyframe
        try:
            frames: list[av.VideoFrame] | None = self._decoder.decode(packet)
        except av.FFmpegError:
            frames = None
        if unit is None:
            self._decoder.flush_buffers()
        return frames

    def upright(self, frame: av.VideoFrame) -> Pixels | Planes:
        if (frame.width, frame.height) != self.stored_size:
            raise CameraLost("its picture changed size")
        return picture_of(frame, self.info.layout, self.stored_size, self._orientation)

    def coded_track(self) -> CodedTrack:
        """Raises `BadInput` for a codec that needs more than its packets."""
        return CodedTrack.of(self._decoder, self._first, self.streams[VIDEO].sample_aspect_ratio)

    def close(self) -> None:
        """Not while another thread is in `packets`."""
        with suppress(av.FFmpegError):
            self._container.close()

    def _start(self) -> None:
        found = self._container.streams
        if not found.video or found.video[0].codec_context is None:
            raise CameraLost("it sends no video that can be decoded")
        self.streams: list[Any] = [found.best("video")]
        for stream in found.audio:
            codec = stream.codec_context
            if codec is not None and codec.sample_rate and codec.channels:
                self.streams.append(stream)
            else:
                self.left_out.append("a sound track of unknown format")
        self._decoder = self.streams[VIDEO].codec_context
        self._decoder.options = dict(demux.DECODER_LIMITS)
        # AAC in a transport stream has its configuration in each packet; Matroska needs it first.
        self._unwrappers = {
            track: BitStreamFilterContext("aac_adtstoasc", stream)
            for track, stream in enumerate(self.streams)
            if stream.codec_context.name == "aac" and not stream.codec_context.extradata
        }
        self._extractor = None
        if self._decoder.name in ("h264", "hevc") and not self._decoder.extradata:
            self._extractor = BitStreamFilterContext("extract_extradata", self.streams[VIDEO])
        self._units, first = self._read(), None
        for unit in self._units:
            self._early.append(unit)
            if first is None and unit.track == VIDEO:
                first = next(iter(self.decode(unit) or ()), None)
            known = first is not None and self.configurations.keys() >= self._unwrappers.keys()
            if known or len(self._early) > _MAX_PROBE_PACKETS:
                break
        if first is None:
            raise CameraLost("none of its frames can be decoded")
        self.decode(None)
        self._first = first
        self._describe(first)

    def _describe(self, first: av.VideoFrame) -> None:
        limits.check_size(first.width, first.height, video=True)
        stream, matrix = self.streams[VIDEO], first.side_data.get("DISPLAYMATRIX")
        self._orientation = (
            Orientation.from_display_matrix(bytes(matrix)) if matrix else Orientation()
        )
        size = self.stored_size = first.width, first.height
        # The stream knows only what came while it was probed, which may be no keyframe.
        aspect = (
            _ratio(stream.sample_aspect_ratio) or _ratio(self._decoder.sample_aspect_ratio) or 1
        )
        rate = _ratio(stream.guessed_rate)
        if self._orientation.transpose:
            size, aspect = size[::-1], 1 / Fraction(aspect)
        self.info = MediaInfo(
            *size,
            pixel_formats.layout_for(first.format),
            video=True,
            time_base=TIME_BASE,
            rate=rate if 1 <= rate <= 120 else Fraction(25),
            pixel_aspect=Fraction(aspect),
            colour=Colour(int(first.colorspace), int(first.color_primaries), int(first.color_trc)),
        )

    def _read(self) -> Iterator[CameraPacket]:
        tracks = {stream.index: track for track, stream in enumerate(self.streams)}
        timelines = [Timeline() for _ in self.streams]
        untimed = demux.family(self._container) in _UNTIMED
        deadline = self._clock.monotonic() + max(self._timeout, _KEYFRAME_WAIT_SECONDS)
        group: int | None = None  # the last keyframe's time, while leading frames may follow
        for whole in self._demuxed():
            arrived = self._clock.monotonic()
            track, video = tracks[whole.stream.index], timelines[VIDEO]
            if arrived > deadline and (track != VIDEO or video.newest is None):
                raise CameraLost(
                    "it sends no keyframe" if video.newest is None else "its video stopped"
                )
            # Nothing before the first keyframe can be decoded.
            if not whole.size or (video.newest is None and (track or not self._can_start(whole))):
                continue
            scale = _ratio(whole.time_base) / TIME_BASE
            stated = None if whole.pts is None or untimed else round(whole.pts * scale)
            pts, due = timelines[track].place(stated, arrived, video.newest), 0.0
            duration, keyframe = round((whole.duration or 0) * scale), whole.is_keyframe
            leading = False
            if track == VIDEO:
                due = self.pace.add(video.newest or 0, arrived)
                if keyframe:
                    group = pts
                elif group is not None:
                    leading = self._is_leading(whole, pts < group)
                    group = group if leading else None
            for packet in self._unwrapped(track, whole):
                yield CameraPacket(
                    track, bytes(packet), pts, max(0, duration), keyframe, due, leading
                )
            if track == VIDEO:
                deadline = self._clock.monotonic() + self._timeout
        if failure := self._not_fetched():
            raise failure

    def _demuxed(self) -> Iterator[Packet]:
        """AVFoundation does not wait for a webcam's next frame, but says to try again."""
        heard_at = self._clock.monotonic()
        while True:
            with suppress(av.BlockingIOError):
                for packet in self._container.demux(self.streams):
                    yield packet
                    heard_at = self._clock.monotonic()
                return
            if self._clock.monotonic() > heard_at + self._timeout:
                raise self._silent()
            time.sleep(_NOT_READY_DELAY)

    def _can_start(self, packet: Packet) -> bool:
        """Whether decoding can start here: at a keyframe, once the parameter sets have come."""
        if self._extractor is None:
            return packet.is_keyframe
        with suppress(av.FFmpegError):  # The first packet may be the tail of a frame.
            for seen in self._extractor.filter(av.Packet(bytes(packet))):
                if seen.has_sidedata("new_extradata"):
                    sets = bytes(seen.get_sidedata("new_extradata"))
                    self._decoder.extradata = self.configurations[VIDEO] = sets
        return packet.is_keyframe and VIDEO in self.configurations

    def _is_leading(self, packet: Packet, earlier: bool) -> bool:
        """H.265 marks leading frames. Elsewhere they show by a time `earlier` than the keyframe."""
        has_start_codes = not (self._decoder.extradata or b"").startswith(b"\x01")  # not hvcC
        if self._decoder.name == "hevc" and has_start_codes:
            first = _HEVC_SLICE.search(bytes(packet))
            return first is not None and first[1][0] >> 1 in _HEVC_LEADING
        return earlier

    def _unwrapped(self, track: int, packet: Packet) -> list[Packet]:
        if track not in self._unwrappers:
            return [packet]
        try:
            packets: list[Packet] = self._unwrappers[track].filter(packet)
        except av.FFmpegError:  # A damaged header; without one the packet is noise.
            return []
        for bare in packets:
            if bare.has_sidedata("new_extradata"):
                self.configurations[track] = bytes(bare.get_sidedata("new_extradata"))
        return packets

    def _not_fetched(self) -> CameraLost | None:
        if not (self._fetcher and self._fetcher.failure):
            return None
        return (LoginRefused if self._fetcher.login_refused else CameraLost)(self._fetcher.failure)

    def _lost(
        self, error: av.FFmpegError | IndexError, trust: tls.Trust | None = None
    ) -> CameraLost:
        if failure := self._not_fetched():
            return failure
        if not isinstance(error, av.FFmpegError):
            return CameraLost("its tracks changed")
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            return LoginRefused("it refused the user name or password")
        if isinstance(error, av.ExitError | TimeoutError):
            return self._silent()
        return CameraLost(tls.reason(error, trust))

    def _silent(self) -> CameraLost:
        return CameraLost(f"it sent nothing for {self._timeout:g} s")


def _open(
    address: Address, timeout: float, transport: str, fetcher: hls.Fetcher | None
) -> InputContainer:
    options = {
        # A playlist or a redirection must not be able to name a local file.
        "protocol_whitelist": "http,https,tcp,tls,udp,rtp,crypto",
        "rtsp_transport": transport,
        "allowed_media_types": "video+audio",
        "analyzeduration": "500000",  # microseconds, for which the first packets are held back
        "fpsprobesize": "4",
        **tls.options(address.trust),
        **demux.DECODER_LIMITS,
    }
    if fetcher:  # FFmpeg can keep only its own connections open.
        options |= {"http_persistent": "0", "http_multiple": "0"}
        return demux.open_input(address.url, "hls", options, timeout, fetcher)
    if address.scheme == "webcam":
        return webcam.open_webcam(address.url, options, timeout)
    return demux.open_input(address.url, None, options, timeout)


def _ratio(value: Any) -> Fraction:
    return (
        Fraction(value.numerator, value.denominator) if value and value.denominator else Fraction()
    )
