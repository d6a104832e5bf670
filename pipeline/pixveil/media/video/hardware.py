"""Hardware video codecs. They run only on request, and one that cannot run is an error."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from pixveil.errors import BackendUnavailable, UsageError
from pixveil.media import demux
from pixveil.media.info import Opener
from pixveil.media.video import decode

_QP_TO_LAMBDA = 118  # FFmpeg's unit of `global_quality`.
_NVIDIA, _VAAPI, _APPLE = "an NVIDIA GPU and its driver", "a device in /dev/dri", "a Mac"
_OTHER_BUILD = "build PyAV against an FFmpeg that has it, with pip's --no-binary av"


@dataclass(frozen=True, slots=True)
class Decoder:
    device: str  # FFmpeg's name for the kind
    needs: str


@dataclass(frozen=True, slots=True)
class Encoder:
    codec: str
    pixel_format: str
    rate_control: Callable[[int, int], dict[str, str]]
    """The options for a quality out of 100, and for x264's nearest quantiser."""
    needs: str
    device: str | None = None  # if frames must be uploaded to one first


DECODERS = {
    "nvdec": Decoder("cuda", _NVIDIA),
    "vaapi": Decoder("vaapi", _VAAPI),
    "videotoolbox": Decoder("videotoolbox", _APPLE),
}
ENCODERS = {
    "nvenc": Encoder(
        "h264_nvenc",
        "yuv420p",
        lambda _, qp: {"preset": "p4", "rc": "vbr", "cq": str(qp), "b": "0"},
        _NVIDIA,
    ),
    "vaapi": Encoder(
        "h264_vaapi", "nv12", lambda _, qp: {"rc_mode": "CQP", "qp": str(qp)}, _VAAPI, "vaapi"
    ),
    "videotoolbox": Encoder(
        "h264_videotoolbox",
        "yuv420p",
        lambda quality, _: {"flags": "+qscale", "global_quality": str(quality * _QP_TO_LAMBDA)},
        f"{_APPLE} with Apple silicon",
    ),
}


def built_in() -> tuple[list[str], list[str]]:
    """The (decoders, encoders) that this FFmpeg has. Each still needs its hardware."""
    return (
        [name for name, decoder in DECODERS.items() if decoder.device in hwdevices_available()],
        [name for name, encoder in ENCODERS.items() if encoder.codec in av.codecs_available],
    )


def check_names(decoder: str | None, encoder: str | None) -> None:
    for what, name, known in ("decoder", decoder, DECODERS), ("encoder", encoder, ENCODERS):
        if name is not None and name not in known:
            raise UsageError(f"unknown {what} {name!r}", f"choose from {', '.join(known)}")


def encoder_settings(
    name: str, size_wh: tuple[int, int], quality: int, x264: dict[str, str]
) -> tuple[str, str, dict[str, str], HWAccel | None]:
    """The (codec, pixel format, options, device) that stand in for x264 with these options.

    It tries them, so that a job fails before its search, and not at its first frame.
    """
    encoder, (width, height) = ENCODERS[name], size_wh
    if encoder.codec not in av.codecs_available:
        raise BackendUnavailable(f"this FFmpeg has no {name} encoder", _OTHER_BUILD)
    options = encoder.rate_control(quality, round(float(x264["crf"])))
    options |= {"bf": x264["bf"], "g": x264["g"]}
    try:
        device = HWAccel(encoder.device) if encoder.device else None
        trial: Any = av.CodecContext.create(encoder.codec, "w", device)
        trial.width, trial.height = width + width % 2, height + height % 2
        trial.pix_fmt, trial.options = encoder.pixel_format, dict(options)
        trial.framerate, trial.time_base = Fraction(25), Fraction(1, 25)
        trial.open()
    except (av.FFmpegError, NotImplementedError) as error:
        raise BackendUnavailable(
            f"the {name} encoder does not start for {width}x{height}: {_cause(error)}",
            f"it needs {encoder.needs}, and a size that it takes; without --encoder, x264 is used",
        ) from error
    return encoder.codec, encoder.pixel_format, options, device


def decoded(
    name: str, opener: Opener, index: int, damage: list[str]
) -> Generator[tuple[decode.Timestamp, av.VideoFrame]]:
    """As `decode.with_pyav`, except that no frame may fail: that could be the hardware's fault."""
    decoder = DECODERS[name]
    if decoder.device not in hwdevices_available():
        raise BackendUnavailable(f"this FFmpeg has no {name} decoder", _OTHER_BUILD)
    hint = f"it needs {decoder.needs}, and an intact video of a kind that it takes; drop --decoder"
    with ExitStack() as cleanup:
        try:
            device = HWAccel(decoder.device, allow_software_fallback=False)
            container = cleanup.enter_context(demux.open_container(opener, hwaccel=device))
        except (av.FFmpegError, RuntimeError) as error:
            raise BackendUnavailable(
                f"the {name} decoder does not start: {_cause(error)}", hint
            ) from error
        if not _is_accelerated(container.streams[index]):
            raise BackendUnavailable(f"the {name} decoder does not take this codec", hint)
        for each in cleanup.enter_context(closing(decode.with_pyav(container, index, damage))):
            if decode.UNDECODABLE in damage:
                break
            yield each
        if decode.UNDECODABLE in damage:
            raise BackendUnavailable(f"the {name} decoder fails on some frames", hint)


def _is_accelerated(stream: Any) -> bool:
    return bool(stream.codec_context.is_hwaccel)


def _cause(error: Exception) -> str:
    """FFmpeg answers a missing driver with -1, which reads as "Operation not permitted"."""
    if isinstance(error, PermissionError):
        return "its driver does not load"
    return str(getattr(error, "strerror", None) or error)
