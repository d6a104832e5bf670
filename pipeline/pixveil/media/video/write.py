"""Muxes encoded frames, with their sound, chapters and tags, into a file."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, BinaryIO, Self

import av
from av.container import OutputContainer
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from pixveil.errors import OutputError
from pixveil.frame import Frame
from pixveil.media.containers import matroska
from pixveil.media.demux import Packet
from pixveil.media.info import Chapter, Crop, MediaInfo, note
from pixveil.media.video import side_streams
from pixveil.media.video.encode import DEFAULT_QUALITY, Coding, VideoEncoder

_MAX_MP4_GAP = (1 << 31) - 2  # ticks between two frames; a longer pause is shortened


@dataclass(frozen=True)
class Extras:
    """What goes into the file beside the frames."""

    blobs: dict[str, bytes] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    chapters: tuple[Chapter, ...] = ()
    video_tags: dict[str, str] = field(default_factory=dict)
    sound_only: bool = False
    skipped: Collection[int] = ()  # side tracks to leave out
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
        crop: Crop | None = None,
        muxer_options: dict[str, str] | None = None,
        hardware: str | None = None,
    ) -> None:
        self.left_out: list[str] = []
        self._info = info
        self._extras = extras = extras or Extras()
        self._longest_gap = (
            1 << 62 if container == "matroska" else _MAX_MP4_GAP // info.time_base.numerator
        )
        self._last_time = self._time_removed = 0
        self._durations: dict[int | None, int] = {}
        options = _muxer_options(container, info, extras) | (muxer_options or {})
        self._output = av.open(target, "w", container, container_options=options)
        self._output.metadata.update(extras.tags)
        if protected:
            self._output.metadata["encoding_tool"] = matroska.MARKER
        self._encoder = VideoEncoder(
            info,
            coding,
            quality,
            output=self._output,
            crop=crop,
            protected=protected,
            hardware=hardware,
        )
        self._encoder.stream.metadata.update(extras.video_tags)
        self._side = self._add_extras()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, failure: BaseException | None, _trace: object) -> None:
        close_output(self._output, failure, self._finish, "encoded")

    def _finish(self) -> None:
        self._mux(self._encoder.flush())
        if self._side:
            self._side.finish()
        self._output.close()

    def start(self) -> None:
        """Writes the container's header now, and not with the first frame."""
        self._output.start_encoding()

    def starts_group(self, frame: Frame) -> bool:
        """Whether `frame`, written next, is a keyframe of a lossless video."""
        return self._encoder.starts_group(frame)

    def write(self, frame: Frame, envelope: bytes | None = None) -> None:
        scale = frame.time_base / self._info.time_base
        pts = self._fit(round(frame.pts * scale) + self._extras.lead)
        self._durations[pts] = min(round(frame.duration * scale), self._longest_gap)
        packets = self._encoder.encode(frame, pts)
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
            packet.stream = self._encoder.stream
            packet.duration = self._durations.pop(packet.pts, 0)
            self._output.mux(packet)

    def _add_extras(self) -> side_streams.SideWriter | None:
        extras, side = self._extras, None
        if template := extras.blobs.get(side_streams.TEMPLATE):
            shift = extras.lead * self._info.time_base
            side = side_streams.SideWriter(
                self._output,
                template,
                shift,
                self.left_out,
                sound_only=extras.sound_only,
                skipped=extras.skipped,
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


def close_output(
    output: OutputContainer,
    failure: BaseException | None,
    finish: Callable[[], None],
    verb: str,
    hint: str | None = None,
) -> None:
    """Calls `finish` unless there was a `failure`. FFmpeg's own errors become `OutputError`."""
    try:
        if failure is None:
            finish()
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        failure = error
    finally:
        with suppress(av.FFmpegError, OSError):  # The first error is the one to report.
            output.close()
    if isinstance(failure, av.FFmpegError) and not isinstance(failure, OSError):
        raise OutputError(f"the video cannot be {verb}: {failure.strerror}", hint) from failure
