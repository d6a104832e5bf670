"""Reads a video as upright frames with exact times."""

from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import chain, starmap
from pathlib import Path
from typing import NamedTuple

import av
import cv2
from av.container import InputContainer
from av.rational import AVRational
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from pixveil import limits
from pixveil.errors import BadInput
from pixveil.frame import Frame, Layout, Pixels, Planes
from pixveil.media import demux, pixel_formats
from pixveil.media.containers import matroska_headers
from pixveil.media.containers.mp4_boxes import Movie
from pixveil.media.info import Chapter, Colour, Crop, MediaInfo, Opener, Source, note
from pixveil.media.orientation import Orientation
from pixveil.media.video import decode, hardware
from pixveil.media.video.planes import picture_of
from pixveil.media.video.side_streams import SideReader
from pixveil.media.video.timestamps import Clock

# FFmpeg draws these text formats as video.
_NOT_FOOTAGE = {"tty", "bin", "xbin", "idf", "adf"}
_MUXERS_OWN_TAGS = {
    "major_brand",
    "minor_version",
    "compatible_brands",
    "encoder",
    "duration",
    "vendor_id",
}


class Decoded(NamedTuple):
    """A frame that is converted only if it is wanted. Times are the source's own, in ticks."""

    time: int | None
    duration: int
    pixels: Callable[[], Pixels]
    scaled: bool = False  # to the size of the first frame


class VideoSource(Source):
    """With `path`, frames are BGR, and OpenCV decodes them if it can do so correctly.

    Without it PyAV decodes, which also reports concealed damage, and YUV frames stay YUV.
    It can use a hardware `decoder` for `frames`.
    """

    def __init__(
        self, opener: Opener, path: Path | None = None, decoder: str | None = None
    ) -> None:
        super().__init__()
        self._opener = opener
        self._path, self._decoder = path, decoder
        self._side: SideReader | None = None
        self._cleanup = ExitStack()
        self._seeking = self._cleanup.enter_context(ExitStack())
        self._seeker: InputContainer | None = None
        self._reformatter = VideoReformatter()
        with demux.open_container(opener) as container:
            stream = _main_stream(container)
            self._index = stream.index
            others = (each for each in container.streams.video if each.index != stream.index)
            self.unread = [f"its video track or cover art {each.index}" for each in others]
            with closing(decode.with_pyav(container, stream.index, [])) as decoded:
                stamp, first = next(decoded, (None, None))
            if stamp is None or first is None:
                raise BadInput("none of its frames can be decoded")
            limits.check_size(first.width, first.height, video=True)
            self._stored_size = first.width, first.height
            matrix = first.side_data.get("DISPLAYMATRIX")
            self._orientation = (
                Orientation.from_display_matrix(bytes(matrix)) if matrix else Orientation()
            )
            self.info = _describe(container, stream, first, stamp.time or 0, self._orientation)
            seconds = (container.duration or 0) / av.time_base
            self.expected_frames = stream.frames or round(seconds * self.info.rate) or None
            self._family, self._track_id = demux.family(container), stream.id
            self._ordered_chapters = False
            self._panoramic_tags = _panoramic_tags(first)
            self._first = first

    def frames(self) -> Generator[Frame]:
        info = self.info
        clock, lost = Clock(info.time_base, info.rate), 0
        with closing(self._decoded()) as decoded:
            for index, (stamp, picture) in enumerate(decoded):
                times = *clock.place(stamp.time, stamp.duration), info.time_base
                if clock.mended:
                    note(self.losses, "frame times that repeat or go back (they are moved on)")
                if self.damage:
                    # A gap in the times counts lost frames best, but needs two times.
                    has_gap = index > 0 and stamp.time is not None
                    lost += clock.skipped if has_gap else stamp.failures
                yield Frame(picture, index, *times, info.pixel_aspect, stamp.time, lost)

    @property
    def stream_index(self) -> int:
        return self._index

    def frames_from(self, time: int, index: int) -> Generator[Frame]:
        """From the frame with this source time and index; none if a seek cannot find it.

        PyAV decodes them, and their times are not mended.
        """
        info, size = self.info, self._stored_size
        with (
            demux.open_container(self._opener) as container,
            closing(decode.with_pyav_from(container, self._index, time, lambda: None)) as decoded,
        ):
            for stamp, frame in decoded:
                if stamp.time is not None and stamp.time >= time:
                    picture = picture_of(frame, info.layout, size, self._orientation)
                    times = stamp.time - info.start, stamp.duration, info.time_base
                    yield Frame(picture, index, *times, info.pixel_aspect, stamp.time)
                    index += 1

    def decoded_from(self, seconds: float | None, sought: Callable[[], None]) -> Generator[Decoded]:
        """Starts at or before a time on the source's clock; for None, at the first frame.

        `sought` is called between a seek and its first read. Close one before starting the next.
        """
        stamp = None
        if seconds is not None:
            # It stays open, since a recording has no index but the one that FFmpeg builds up.
            if self._seeker is None:
                self._seeker = self._seeking.enter_context(demux.open_container(self._opener))
            time = round(seconds / self.info.time_base)
            with closing(decode.with_pyav_from(self._seeker, self._index, time, sought)) as frames:
                for stamp, frame in frames:
                    yield self._unconverted(stamp, frame)
        if stamp is None:
            with (
                demux.open_container(self._opener) as container,
                closing(decode.with_pyav(container, self._index, [])) as frames,
            ):
                yield from starmap(self._unconverted, frames)

    def packet_times(self) -> list[int]:
        """The times that the container gives its frames, in ticks. It decodes nothing."""
        with demux.open_container(self._opener) as container:
            stamps = decode.in_display_order(container, self._index)
            return [stamp.time for stamp in stamps if stamp.time is not None]

    def forget_seeks(self) -> None:
        """A decoder that has been fed a cut packet can spoil later frames, even after a flush."""
        self._seeker = None
        self._seeking.close()

    def read_presentation(self) -> None:
        width, height = self._stored_size
        crop = whole = Crop(0, 0, width, height)
        with self._opener() as file:
            if self._family == "mov":
                crop = Movie(file).crop(self._track_id, width, height)
            elif self._family == "matroska":
                crop = matroska_headers.crop(file, width, height)
                self._ordered_chapters = matroska_headers.has_ordered_chapters(file)
        if not (0 <= crop.left < crop.right <= width and 0 <= crop.top < crop.bottom <= height):
            self.cautions.append("its crop lies outside the picture, so the whole picture is used")
        elif crop != whole:
            self.crop = self._orientation.upright_crop(crop, width, height)
            self.losses.append("its crop (frames are kept whole)")
        cut = -self.info.start * self.info.time_base
        if self._family == "mov" and cut * self.info.rate >= 1:  # FFmpeg keeps them in fragments.
            self.cautions.append(
                f"its edit list cuts the first {float(cut):.1f} s, but it is a fragmented file, "
                "so those frames show; export the edited video first to leave them out"
            )
        if self._ordered_chapters:
            self.losses.append("the order of its chapters")
            self.cautions.append("its ordered chapters are ignored, so the frames they skip show")
        if self._panoramic_tags:
            self.losses.append(f"its {self._panoramic_tags} tags")
            self.cautions.append(
                f"the public video has no {self._panoramic_tags} tags, so players show it flat"
            )

    def open_side_tracks(self, *, public_sound: bool = False) -> None:
        origin = self.info.start * self.info.time_base
        self._side = SideReader(
            self._cleanup, self._opener, self._index, origin, self, public_sound=public_sound
        )
        if public_sound and self.sound_tracks and self._ordered_chapters:
            raise BadInput(
                "its ordered chapters may skip sound, which --keep-sound would publish",
                "drop --keep-sound, or export the edited video first",
            )
        if self._family == "mov":
            with self._opener() as file:
                movie = Movie(file)
                self.losses += movie.vendor_data()
                self.has_muted_sound = movie.mutes_sound()

    def side_packets(self, until: float | None) -> Iterable[bytes]:
        return self._side.take(until) if self._side else []

    def close(self) -> None:
        self._cleanup.close()

    def _decoded(self) -> Generator[tuple[decode.Timestamp, Pixels | Planes]]:
        """Upright pictures, all from one decoder."""
        if self._path and (count := self._frames_for_opencv(self._path)):
            with (
                demux.open_container(self._opener) as container,
                closing(
                    decode.with_opencv(self._path, container, self._index, count, self.damage)
                ) as frames,
            ):
                first = next(frames, None)
                if first and self._is_first(first[1]):
                    for stamp, pixels in chain([first], frames):
                        yield stamp, self._orientation.apply(pixels)
                    return
        with closing(self._with_pyav()) as decoded:
            for stamp, frame in decoded:
                self._note_changes(frame)
                if self._path:
                    yield stamp, self._orientation.apply(self._to_pixels(frame))
                else:
                    layout, size = self.info.layout, self._stored_size
                    yield stamp, picture_of(frame, layout, size, self._orientation)

    def _with_pyav(self) -> Generator[tuple[decode.Timestamp, av.VideoFrame]]:
        if self._decoder:
            yield from hardware.decoded(self._decoder, self._opener, self._index, self.damage)
            return
        with demux.open_container(self._opener) as container:
            yield from decode.with_pyav(container, self._index, self.damage)

    def _frames_for_opencv(self, path: Path) -> int | None:
        if self.info.layout != Layout.BGR8:
            return None
        if self._first.interlaced_frame:
            return None  # The two fields of a frame may come in two packets.
        if not str(path.absolute()).isprintable():
            return None  # OpenCV cannot take a name that is not UTF-8.
        with demux.open_container(self._opener) as container:
            return decode.frames_for_opencv(container, self._index, self.info.start)

    def _is_first(self, pixels: Pixels) -> bool:
        """Catches an OpenCV build that gets this kind of video wrong; rounding may differ."""
        first = self._to_pixels(self._first)
        return pixels.shape == first.shape and cv2.norm(pixels, first, cv2.NORM_L1) < 2 * first.size

    def _unconverted(self, stamp: decode.Timestamp, frame: av.VideoFrame) -> Decoded:
        def pixels() -> Pixels:
            return self._orientation.apply(self._to_pixels(frame))

        scaled = (frame.width, frame.height) != self._stored_size
        return Decoded(stamp.time, stamp.duration, pixels, scaled)

    def _note_changes(self, frame: av.VideoFrame) -> None:
        if (frame.width, frame.height) != self._stored_size:
            width, height = self._stored_size
            note(self.losses, f"changes of size (frames are scaled to the first, {width}x{height})")
        if pixel_formats.layout_for(frame.format) != self.info.layout:
            note(self.losses, "changes of sample format (frames take that of the first)")

    def _to_pixels(self, frame: av.VideoFrame) -> Pixels:
        return pixel_formats.to_pixels(
            frame, self.info.layout, self._reformatter, self._stored_size
        )


def _main_stream(container: InputContainer) -> av.VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams or demux.family(container) in _NOT_FOOTAGE:
        raise BadInput("it holds no picture or video")
    if streams[0].codec_context is None:
        raise BadInput("there is no decoder for its video")
    decoder = streams[0].codec_context
    limits.check_size(decoder.width, decoder.height, video=True)
    return streams[0]


def _panoramic_tags(frame: av.VideoFrame) -> str:
    kinds = []
    if frame.side_data.get("SPHERICAL"):
        kinds.append("360-degree")
    stereo = frame.side_data.get("STEREO3D")
    if stereo and any(bytes(stereo)[:4]):  # AVStereo3D starts with its type, which is 0 for 2D.
        kinds.append("stereo 3D")
    return " and ".join(kinds)


def _describe(
    container: InputContainer,
    stream: av.VideoStream,
    first: av.VideoFrame,
    start: int,
    orientation: Orientation,
) -> MediaInfo:
    size, aspect = (first.width, first.height), _fraction(stream.sample_aspect_ratio, 1)
    if orientation.transpose:
        size, aspect = size[::-1], 1 / aspect
    time_base = _fraction(stream.time_base, Fraction(1, 90_000))
    container_start = Fraction(container.start_time or 0, av.time_base)
    field_order = 0
    if first.interlaced_frame and not orientation.transpose:
        # FFmpeg's AVFieldOrder: 3 and 5 store the bottom field first.
        field_order = 2 if stream.codec_context.field_order in (3, 5) else 1
    return MediaInfo(
        *size,
        pixel_formats.layout_for(first.format),
        video=True,
        time_base=time_base,
        rate=_fraction(stream.guessed_rate, 25),
        pixel_aspect=aspect,
        colour=Colour(int(first.colorspace), int(first.color_primaries), int(first.color_trc)),
        field_order=field_order,
        start=start,
        lead=max(0, round(start - container_start / time_base)),
        tags=_tags(container.metadata),
        video_tags=_tags(stream.metadata),
        chapters=tuple(
            Chapter(
                max(0, round(1000 * chapter["start"] * _fraction(chapter["time_base"], 1))),
                max(0, round(1000 * chapter["end"] * _fraction(chapter["time_base"], 1))),
                demux.valid_text(chapter["metadata"].get("title", "")),
            )
            for chapter in container.chapters()
        ),
    )


def _tags(metadata: dict[str, str]) -> dict[str, str]:
    return {name: text for name, text in metadata.items() if name.lower() not in _MUXERS_OWN_TAGS}


def _fraction(value: Fraction | AVRational | None, default: Fraction | int) -> Fraction:
    if value is None or value.numerator <= 0 or value.denominator <= 0:
        return Fraction(default)
    return Fraction(value.numerator, value.denominator)
