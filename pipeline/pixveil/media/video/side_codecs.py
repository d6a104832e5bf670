"""Adds a side track to a container: copied where it can be, and converted where it cannot."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import av
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer

from pixveil.media import demux
from pixveil.media.demux import Packet
from pixveil.media.info import Opener

Convert = Callable[[Packet | None], list[Packet]]
"""Turns a packet into those of an output track. None flushes."""

_PCM = {"u8": "pcm_u8", "s16": "pcm_s16le", "s32": "pcm_s32le", "dbl": "pcm_f64le"}
_AAC_RATES = {8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000}  # Hz


def is_decodable_sound(stream: Any) -> bool:
    if stream.type != "audio" or not stream.codec_context:
        return False
    decoder = stream.codec_context
    return bool(decoder.sample_rate and decoder.channels and decoder.format)


def into_matroska(
    output: OutputContainer, stream: Any, codec: str, opener: Opener
) -> Convert | None:
    if codec == "mov_text":
        return _mov_text_to_subrip(output, stream)
    if stream.type == "audio" and not is_decodable_sound(stream):
        return None
    decoder = stream.codec_context
    if codec == "aac" and not decoder.extradata:
        return _unwrap_adts(output, stream, opener) or to_pcm(output, stream)
    if codec != "rawvideo" and (stream.type != "video" or decoder.width):
        try:
            return copy(output, stream, labelled=True)
        except ValueError:  # Matroska cannot hold this codec.
            pass
    return to_pcm(output, stream) if stream.type == "audio" else None


def copy(output: OutputContainer, stream: Any, *, labelled: bool) -> Convert:
    track = output.add_stream_from_template(stream, opaque=True)
    if labelled:
        _copy_labels(stream, track)

    def convert(packet: Packet | None) -> list[Packet]:
        if packet is None:
            return []
        packet.stream = track
        return [packet]

    return convert


def _unwrap_adts(output: OutputContainer, stream: Any, opener: Opener) -> Convert | None:
    """AAC in a transport stream has its configuration in each packet; Matroska needs it first."""
    try:
        with demux.open_container(opener) as container:
            twin = container.streams[stream.index]
            (first,) = BitStreamFilterContext("aac_adtstoasc", twin).filter(
                next(container.demux(twin))
            )
            configuration = bytes(first.get_sidedata("new_extradata"))
    except (av.FFmpegError, ValueError):
        return None
    unwrap = BitStreamFilterContext("aac_adtstoasc", stream)
    convert = copy(output, stream, labelled=True)
    track: Any = output.streams[-1]
    track.codec_context.extradata = configuration
    return lambda packet: [new for bare in unwrap.filter(packet) for new in convert(bare)]


def _copy_labels(stream: Any, track: Any) -> None:
    track.metadata.update({k: v for k, v in stream.metadata.items() if k in ("language", "title")})


def to_pcm(output: OutputContainer, stream: Any) -> Convert:
    """Keeps the decoder's samples exactly."""
    decoder = stream.codec_context
    return _transcode(output, stream, _pcm_codec(stream), decoder.rate, decoder.channels)


def add_pcm_track(output: OutputContainer, stream: Any) -> Any:
    """A track for the samples that are decoded from `stream`, with its labels."""
    rate, channels = stream.codec_context.sample_rate, stream.codec_context.channels
    track = output.add_stream(_pcm_codec(stream), rate, layout=layout_of(channels))
    _copy_labels(stream, track)
    return track


def _pcm_codec(stream: Any) -> str:
    samples = stream.codec_context.format
    return _PCM.get(samples and samples.packed.name, "pcm_f32le")


def to_aac(output: OutputContainer, stream: Any) -> Convert:
    decoder = stream.codec_context
    rate = decoder.rate if decoder.rate in _AAC_RATES else 48000
    return _transcode(output, stream, "aac", rate, decoder.channels if decoder.channels <= 6 else 2)


def _transcode(
    output: OutputContainer, stream: Any, codec: str, rate: int, channels: int
) -> Convert:
    track: Any = output.add_stream(codec, rate, layout=layout_of(channels))
    decoder = stream.codec_context
    position: int | None = None  # in samples

    def convert(packet: Packet | None) -> list[Packet]:
        nonlocal position
        converted = []
        for frame in decoder.decode(packet):
            # Containers round their times, so samples are counted, and only a real gap is kept.
            stated = round((frame.time or 0) * frame.rate)
            if position is None or stated > position + frame.rate // 10:
                position = stated
            frame.pts, frame.time_base = position, Fraction(1, frame.rate)
            position += frame.samples
            converted += track.encode(frame)
        return converted + (track.encode(None) if packet is None else [])

    return convert


def layout_of(channels: int) -> str:
    return f"{channels}c" if channels <= 8 else f"{channels} channels"


def _mov_text_to_subrip(output: OutputContainer, stream: Any) -> Convert:
    track = output.add_mux_stream("subrip")
    _copy_labels(stream, track)

    def convert(packet: Packet | None) -> list[Packet]:
        sample = bytes(packet or b"")
        if packet is None or not (text := sample[2 : 2 + int.from_bytes(sample[:2])]):
            return []
        cue: Packet = av.Packet(text)
        cue.time_base, cue.is_keyframe = packet.time_base, True
        cue.pts, cue.dts, cue.duration = packet.pts, packet.dts, packet.duration
        return [cue]

    return convert
