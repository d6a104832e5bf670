"""Frames in, packets out: lossless for ciphertext and originals, H.264 to play anywhere."""

from dataclasses import replace
from enum import Enum, auto
from fractions import Fraction
from typing import Any

import av
import cv2
from av.codec.context import Flags
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from pixveil.frame import Frame, Layout, Pixels
from pixveil.media import pixel_formats
from pixveil.media.demux import Packet
from pixveil.media.info import UNSPECIFIED, Colour, Crop, MediaInfo
from pixveil.media.video.hardware import encoder_settings
from pixveil.media.video.packets import CodedTrack
from pixveil.media.video.planes import YuvPlanes, padded

DEFAULT_QUALITY = 80  # of 100; x264's CRF is 51 - quality / 3

_FFV1_FORMATS = {Layout.BGR16: "gbrp16le", Layout.BGRA16: "gbrap16le"}
_PNG_FORMATS = {
    Layout.GREY8: "gray",
    Layout.BGRA8: "rgba",
    Layout.GREY16: "gray16be",
    Layout.BGR16: "rgb48be",
    Layout.BGRA16: "rgba64be",
}
_MAX_GOP_FRAMES = 60  # from one forced keyframe to the next, however high the frame rate
_BT601 = 6  # the H.273 matrix for sources whose own swscale cannot make
# H.273 matrix to swscale's name for it.
_MATRICES = {UNSPECIFIED: "ITU601", 1: "ITU709", 5: "ITU601", _BT601: "ITU601", 9: "BT2020"}
# Without accurate rounding, swscale takes a short cut from BGR that costs 1.7 dB.
_INTERPOLATION = Interpolation.BICUBIC | Interpolation.ACCURATE_RND
_X265_CRF_STEP = 2  # above x264's, for about the same quality
_LARGE_LIVE_PIXELS = 1_000_000  # Above it, veryfast would take more time than the detector.
_SUPERFAST_CRF_STEP = 1.5  # above veryfast's, for about the same quality and size
# Plain ultrafast doubles the size. These tools win most of that back, and cost little.
_QUICK = {
    "preset": "ultrafast",
    "x264-params": "cabac=1:deblock=1:aq-mode=1:mbtree=1:rc-lookahead=8",
}
_LOW_LATENCY = {"tune": "zerolatency", "forced-idr": "1", "x264-params": "repeat-headers=1"}


class Coding(Enum):
    LOSSLESS = auto()
    NOISE = auto()  # lossless, with no attempt to compress
    PLAYABLE = auto()
    QUICK = auto()  # playable, for half the work and a larger file
    LIVE = auto()  # playable, and holds no frame back


_PLAYABLE = Coding.PLAYABLE, Coding.QUICK, Coding.LIVE


class VideoEncoder:
    """Encoders made alike share their parameter sets, so their packets can mix in one stream.

    With `output`, it encodes for a new stream of that container, which is `stream`.
    `crop` applies to the playable codings. `protected` leaves out tags that OpenCV would act on.
    `hardware` names an encoder that replaces x264 for `output`.
    `grouped` is "h264" or "hevc", for a playable video with keyframes only on request.
    """

    def __init__(
        self,
        info: MediaInfo,
        coding: Coding,
        quality: int = DEFAULT_QUALITY,
        *,
        output: OutputContainer | None = None,
        crop: Crop | None = None,
        protected: bool = False,
        hardware: str | None = None,
        grouped: str | None = None,
    ) -> None:
        self._info = info
        self._coding, self._grouped = coding, grouped
        self._playable = coding in _PLAYABLE
        self._crop = crop or Crop(0, 0, info.width, info.height)
        # The source's own where possible, so that players show both alike.
        self._matrix = info.colour.matrix if info.colour.matrix in _MATRICES else _BT601
        self._reformatter = VideoReformatter()
        self._keyframe_seconds: Fraction | None = None
        self._since_keyframe = 0

        container = output.format.name if output else None
        codec, pixel_format, options = _choose_codec(coding, container, info, quality)
        device = None
        if hardware:
            codec, pixel_format, options, device = encoder_settings(
                hardware, self._crop.size, quality, options
            )
        if grouped:
            codec, options = _grouped_codec(grouped, coding, options)
        self.stream: Any = None
        if output:
            self.stream = output.add_stream(
                codec, info.rate, time_base=info.time_base, hwaccel=device
            )
            self._context: Any = self.stream.codec_context
        else:
            self._context = av.CodecContext.create(codec, "w")
            self._context.framerate, self._context.time_base = info.rate, info.time_base
            self._context.flags |= Flags.global_header
        self._context.pix_fmt = pixel_format
        self._context.options = options
        self._configure(protected)

    @property
    def track(self) -> CodedTrack:
        """Its configuration is known once a frame has been encoded."""
        context = self._context
        return CodedTrack(
            context.codec.canonical_name,
            context.width,
            context.height,
            bytes(context.extradata or b""),
            self._info.pixel_aspect,
            colour=Colour(self._matrix, int(context.color_primaries), int(context.color_trc)),
        )

    def starts_group(self, frame: Frame) -> bool:
        """Whether `frame`, encoded next, is made a keyframe.

        One a second keeps damage local, and lets a monitor join a live stream.
        """
        if self._coding in (Coding.PLAYABLE, Coding.QUICK) or self._grouped:
            return False  # x264 places them, or the caller does.
        if self._keyframe_seconds is None or self._since_keyframe >= _MAX_GOP_FRAMES:
            return True
        return frame.pts * frame.time_base - self._keyframe_seconds >= 1

    def encode(self, frame: Frame, pts: int, *, keyframe: bool = False) -> list[Packet]:
        """`pts` is in the time base of `info`."""
        picture = self._to_yuv420(frame) if self._playable else self._to_lossless(frame)
        picture.pts, picture.time_base = pts, self._info.time_base
        if keyframe or self.starts_group(frame):
            picture.pict_type = PictureType.I
            self._keyframe_seconds, self._since_keyframe = frame.pts * frame.time_base, 0
        self._since_keyframe += 1
        return list(self._context.encode(picture))

    def flush(self) -> list[Packet]:
        return list(self._context.encode(None))

    def _configure(self, protected: bool) -> None:
        context, info = self._context, self._info
        context.sample_aspect_ratio = info.pixel_aspect
        if self._playable:
            width, height = self._crop.size
            context.width, context.height = width + width % 2, height + height % 2  # for 4:2:0
            context.thread_type = "SLICE" if self._coding == Coding.LIVE else "FRAME"
            context.colorspace, context.color_range = self._matrix, ColorRange.MPEG
        else:
            context.width, context.height = info.width, info.height
            context.thread_count = 4  # It sets the slice count, which must not follow the CPU.
            context.field_order = (1, 2, 3)[info.field_order]
        # OpenCV changes lossless RGB that has colour tags, so they go only where they matter.
        if self._playable or (info.colour.wide and not protected):
            context.color_primaries = info.colour.primaries or UNSPECIFIED
            context.color_trc = info.colour.transfer or UNSPECIFIED

    def _to_lossless(self, frame: Frame) -> av.VideoFrame:
        pixel_format = self._context.pix_fmt
        picture = pixel_formats.to_frame(frame.pixels, pixel_format)
        return self._reformatter.reformat(picture, format=pixel_format, threads=1)

    def _to_yuv420(self, frame: Frame) -> av.VideoFrame:
        """Limited-range 8-bit 4:2:0, as most video is, passes with every sample unchanged."""
        crop, size = self._crop, (self._context.width, self._context.height)
        if isinstance(frame.planes, YuvPlanes):
            planes = frame.planes.cropped(crop).padded(*size)
            samples = [self._deinterlaced(plane) for plane in planes.samples]
            picture = replace(planes, samples=samples).to_frame()
        else:
            pixels = frame.pixels[crop.top : crop.bottom, crop.left : crop.right]
            picture = pixel_formats.to_frame(self._deinterlaced(padded(pixels, *size)))
            picture.color_range = ColorRange.JPEG
        same_matrix = frame.planes is not None and picture.colorspace == self._matrix
        converted = self._reformatter.reformat(
            picture,
            format="yuv420p",
            dst_colorspace=None if same_matrix else _MATRICES[self._matrix],  # type: ignore[arg-type]
            dst_color_range=ColorRange.MPEG,
            interpolation=_INTERPOLATION,
            threads=1,
        )
        converted.colorspace = self._matrix
        return converted

    def _deinterlaced(self, samples: Pixels) -> Pixels:
        """Blending the fields removes combing, and keeps frame times."""
        if not self._info.field_order:
            return samples
        return cv2.GaussianBlur(samples, (1, 3), 0).reshape(samples.shape)


def _grouped_codec(codec: str, coding: Coding, h264: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The encoder and its options, given those of an ordinary H.264 video."""
    options = {name: h264[name] for name in ("preset", "crf", "bf")} | {"forced-idr": "1"}
    if coding == Coding.LIVE:
        options["tune"] = "zerolatency"
    if codec == "h264":
        tools = [h264["x264-params"]] if coding == Coding.QUICK else []
        return "libx264", options | {
            "x264-params": ":".join([*tools, "keyint=infinite:scenecut=0"])
        }
    return "libx265", options | {
        "preset": "ultrafast" if coding == Coding.QUICK else "superfast",
        "crf": f"{min(51, float(options['crf']) + _X265_CRF_STEP):.1f}",
        "x265-params": "keyint=-1:scenecut=0:open-gop=0:bframes=0:info=0:log-level=none",
    }


def _choose_codec(
    coding: Coding, container: str | None, info: MediaInfo, quality: int
) -> tuple[str, str, dict[str, str]]:
    """The (codec, pixel format, options)."""
    layout = info.layout
    if coding in _PLAYABLE:
        # Without B-frames an MP4's duration is exact at any frame rate.
        group = str(min(250, max(1, round(2 * info.rate))))
        options = {"preset": "veryfast", "crf": f"{51 - quality / 3:.1f}", "bf": "0", "g": group}
        if coding == Coding.LIVE:
            options |= _LOW_LATENCY
            if info.width * info.height > _LARGE_LIVE_PIXELS:
                crf = min(51, float(options["crf"]) + _SUPERFAST_CRF_STEP)
                options |= {"preset": "superfast", "crf": f"{crf:.1f}"}
        elif coding == Coding.QUICK:
            options |= _QUICK
        return "libx264", "yuv420p", options
    if coding == Coding.NOISE and layout.dtype.itemsize == 1:  # Matroska has no raw 16-bit.
        return "rawvideo", pixel_formats.PACKED[layout], {}
    if layout == Layout.BGR8:
        options = {"qp": "0", "preset": "ultrafast", "tune": "zerolatency", "forced-idr": "1"}
        return "libx264rgb", "bgr24", options
    if container == "mov":
        return "png", _PNG_FORMATS[layout], {"compression_level": "3"}
    return "ffv1", _FFV1_FORMATS.get(layout, pixel_formats.PACKED[layout]), {"g": "1"}
