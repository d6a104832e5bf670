"""Writes video: lossless for ciphertext and originals, H.264 for what has to play anywhere."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from typing import Any, BinaryIO, Self

import av
import cv2
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, VideoReformatter

from pixveil.errors import OutputError
from pixveil.frame import Frame, Layout
from pixveil.media import pixel_formats
from pixveil.media.containers import matroska
from pixveil.media.demux import Packet
from pixveil.media.info import UNSPECIFIED, Chapter, MediaInfo, note
from pixveil.media.video import side_streams

DEFAULT_QUALITY = 80

_FFV1_FORMATS = {Layout.BGR16: "gbrp16le", Layout.BGRA16: "gbrap16le"}
_PNG_FORMATS = {
    Layout.GREY8: "gray",
    Layout.BGRA8: "rgba",
    Layout.GREY16: "gray16be",
    Layout.BGR16: "rgb48be",
    Layout.BGRA16: "rgba64be",
}
_LONGEST_GROUP = 60  # frames
_MP4_GAP = (1 << 31) - 2  # ticks
_BT601 = 6
# H.273 matrix to swscale's name for it.
_MATRICES = {UNSPECIFIED: "ITU601", 1: "ITU709", 5: "ITU601", _BT601: "ITU601", 9: "BT2020"}


class Coding(Enum):
    LOSSLESS = auto()
    NOISE = auto()  # lossless, with no attempt to compress
    PLAYABLE = auto()


@dataclass(frozen=True)
class Extras:
    """What goes into the file beside the frames."""

    blobs: dict[str, bytes] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    chapters: tuple[Chapter, ...] = ()
    video_tags: dict[str, str] = field(default_factory=dict)
    sound_only: bool = False
    lead: int = 0  # the first frame's time, in the video's time base


class VideoWriter:
    """A context manager, which finishes the file only if its block ends without an error.

    `container` is "matroska", "mp4" or "mov". With `protected`, each frame carries an envelope.
    """

    def __init__(
        self,
        target: str | BinaryIO,
        container: str,
        info: MediaInfo,
        coding: Coding,
        *,
        extras: Extras | None = None,
        protected: bool = False,
        quality: int = DEFAULT_QUALITY,
        muxer_options: dict[str, str] | None = None,
        encoder_options: dict[str, str] | None = None,
    ) -> None:
        self.left_out: list[str] = []
        self._info = info
        self._coding = coding
        self._protected = protected
        self._extras = extras = extras or Extras()
        self._reformatter = VideoReformatter()
        self._group_start: tuple[Fraction, int] | None = None
        self._written = 0
        self._longest_gap = (
            1 << 62 if container == "matroska" else _MP4_GAP // info.time_base.numerator
        )
        self._last_time = self._time_removed = 0
        self._durations: dict[int | None, int] = {}
        options = _muxer_options(container, info, extras) | (muxer_options or {})
        self._output = av.open(target, "w", container, container_options=options)
        self._output.metadata.update(extras.tags)
        if protected:
            self._output.metadata["encoding_tool"] = matroska.MARKER
        self._stream: Any = self._add_video(quality)
        self._stream.metadata.update(extras.video_tags)
        self._stream.codec_context.options.update(encoder_options or {})
        self._side = self._add_extras()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, failure: BaseException | None, _trace: object) -> None:
        try:
            if failure is None:
                self._mux(self._stream.encode(None))
                if self._side:
                    self._side.finish()
                self._output.close()
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            failure = error
        finally:
            with suppress(av.FFmpegError, OSError):  # The first error is the one to report.
                self._output.close()
        if isinstance(failure, av.FFmpegError) and not isinstance(failure, OSError):
            raise OutputError(f"the video cannot be encoded: {failure.strerror}") from failure

    def start(self) -> None:
        """Writes the container's header now, and not with the first frame."""
        self._output.start_encoding()

    def starts_group(self, frame: Frame) -> bool:
        """Whether `frame`, written next, is a keyframe. One a second keeps damage local."""
        if self._group_start is None:
            return True
        time, written = self._group_start
        return frame.pts * frame.time_base - time >= 1 or self._written - written >= _LONGEST_GROUP

    def write(self, frame: Frame, envelope: bytes | None = None) -> None:
        picture = self._convert(frame)
        picture.time_base = time_base = self._info.time_base
        scale = frame.time_base / time_base
        picture.pts = self._fit(round(frame.pts * scale) + self._extras.lead)
        self._durations[picture.pts] = min(round(frame.duration * scale), self._longest_gap)
        if self._coding != Coding.PLAYABLE and self.starts_group(frame):
            picture.pict_type = PictureType.I
            self._group_start = frame.pts * frame.time_base, self._written
        self._written += 1
        packets = self._stream.encode(picture)
        if envelope is not None:
            (packet,) = packets  # The lossless encoders hold no frame back.
            kind = packet_sidedata_type_from_literal("matroska_block_additional")
            data = matroska.ADDITION_ID + envelope
            addition: Any = PacketSideData(kind, len(data))  # type: ignore[call-arg]
            addition.update(data)
            packet.set_sidedata(addition, move=True)
        self._mux(packets)

    def write_side(self, packets: Iterable[bytes]) -> None:
        if self._side:
            for packet in packets:
                self._side.write(packet)

    def _fit(self, time: int) -> int:
        """Shortens a pause that the container cannot hold."""
        if (excess := time - self._time_removed - self._last_time - self._longest_gap) > 0:
            self._time_removed += excess
            note(self.left_out, "so long a pause between frames")
        self._last_time = time - self._time_removed
        return self._last_time

    def _mux(self, packets: list[Packet]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            self._output.mux(packet)

    def _add_video(self, quality: int) -> av.VideoStream:
        info = self._info
        codec, pixel_format, options = _encoder(
            self._coding, self._output.format.name, info, quality
        )
        width, height = info.width, info.height
        if self._coding == Coding.PLAYABLE:
            width, height = width + width % 2, height + height % 2  # as 4:2:0 needs
        stream: Any = self._output.add_stream(
            codec, info.rate, options, width=width, height=height, time_base=info.time_base
        )
        encoder = stream.codec_context
        encoder.pix_fmt = pixel_format
        encoder.sample_aspect_ratio = info.pixel_aspect
        if self._coding == Coding.PLAYABLE:
            encoder.thread_type = "FRAME"
            encoder.colorspace, encoder.color_range = self._matrix, ColorRange.MPEG
        else:
            encoder.thread_count = 4  # It sets the slice count, which must not follow the CPU.
            encoder.field_order = (1, 2, 3)[info.field_order]
        # OpenCV changes lossless RGB that has colour tags, so they go only where they matter.
        if self._coding == Coding.PLAYABLE or (info.colour.wide and not self._protected):
            encoder.color_primaries = info.colour.primaries or UNSPECIFIED
            encoder.color_trc = info.colour.transfer or UNSPECIFIED
        return stream  # type: ignore[no-any-return]

    def _add_extras(self) -> side_streams.SideWriter | None:
        extras, side = self._extras, None
        if template := extras.blobs.get(side_streams.TEMPLATE):
            shift = extras.lead * self._info.time_base
            side = side_streams.SideWriter(
                self._output, template, shift, self.left_out, sound_only=extras.sound_only
            )
        if not extras.sound_only:
            for name, kind, data in side_streams.attachments(extras.blobs):
                if self._output.format.name == "matroska":
                    self._output.add_attachment(name, kind, data)
                else:
                    self.left_out.append(f"the attachment {name}")
        chapters: list[Any] = [
            {"id": number, "start": start, "end": max(start, end), "time_base": Fraction(1, 1000)}
            | {"metadata": {"title": title}}
            for number, (start, end, title) in enumerate(extras.chapters, 1)
        ]
        if chapters:
            self._output.set_chapters(chapters)
        return side

    @property
    def _matrix(self) -> int:
        """The source's own where possible, so that players show both alike."""
        return self._info.colour.matrix if self._info.colour.matrix in _MATRICES else _BT601

    def _convert(self, frame: Frame) -> av.VideoFrame:
        pixel_format = self._stream.codec_context.pix_fmt
        if self._coding != Coding.PLAYABLE:
            picture = pixel_formats.to_frame(frame.pixels, pixel_format)
            return self._reformatter.reformat(picture, format=pixel_format, threads=1)
        pixels = frame.pixels
        if self._info.field_order:  # Blending the fields removes combing, and keeps frame times.
            pixels = cv2.GaussianBlur(pixels, (1, 3), 0)
        if frame.width % 2 or frame.height % 2:
            edges = 0, frame.height % 2, 0, frame.width % 2
            pixels = cv2.copyMakeBorder(pixels, *edges, cv2.BORDER_REPLICATE)
        picture = pixel_formats.to_frame(pixels.reshape(*pixels.shape[:2], -1))
        picture.color_range = ColorRange.JPEG
        converted = self._reformatter.reformat(
            picture,
            format=pixel_format,
            dst_colorspace=_MATRICES[self._matrix],  # type: ignore[arg-type]
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        converted.colorspace = self._matrix
        return converted


def _encoder(
    coding: Coding, container: str, info: MediaInfo, quality: int
) -> tuple[str, str, dict[str, str]]:
    """The (codec, pixel format, options)."""
    layout = info.layout
    if coding == Coding.PLAYABLE:
        # Without B-frames an MP4's duration is exact at any frame rate.
        group = str(min(250, max(1, round(2 * info.rate))))
        options = {"preset": "veryfast", "crf": f"{51 - quality / 3:.1f}", "bf": "0", "g": group}
        return "libx264", "yuv420p", options
    if coding == Coding.NOISE and layout.dtype.itemsize == 1:  # Matroska has no raw 16-bit.
        return "rawvideo", pixel_formats.PACKED[layout], {}
    if layout == Layout.BGR8:
        options = {"qp": "0", "preset": "ultrafast", "tune": "zerolatency", "forced-idr": "1"}
        return "libx264rgb", "bgr24", options
    if container == "mov":
        return "png", _PNG_FORMATS[layout], {"compression_level": "3"}
    return "ffv1", _FFV1_FORMATS.get(layout, pixel_formats.PACKED[layout]), {"g": "1"}


def _muxer_options(container: str, info: MediaInfo, extras: Extras) -> dict[str, str]:
    # Sound may start a little before 0; shifting everything would move the frame times.
    options = {"max_interleave_delta": "1000000"}
    if container == "matroska":
        return options | {"allow_raw_vfw": "1", "avoid_negative_ts": "disabled"}
    timescale = str(info.time_base.denominator)
    return options | {
        "movflags": "+faststart" + ("+use_metadata_tags" if extras.tags else ""),
        "video_track_timescale": timescale,
        "movie_timescale": timescale if info.time_base.denominator >= 1000 else "1000",
        "fflags": "+bitexact",  # no encoder tag
    }
