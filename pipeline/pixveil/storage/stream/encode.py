"""Covered frames, packets and sound in; pictures that carry them out. For files and cameras."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from pixveil.format import record_body, stream
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.format.record_body import Contents, FrameEntry
from pixveil.format.records import Flag
from pixveil.format.stream import Keep, StoredPacket
from pixveil.frame import SECOND, Frame, Region
from pixveil.media.containers import nal
from pixveil.media.demux import Packet
from pixveil.media.info import Crop, MediaInfo
from pixveil.media.video import side_streams
from pixveil.media.video.encode import Coding, VideoEncoder
from pixveil.media.video.packets import CodedPacket, CodedTrack
from pixveil.storage.stream import regions_only
from pixveil.storage.stream.schedule import Load
from pixveil.storage.stream.seal import Sealer
from pixveil.storage.stream.settings import StreamSettings

_SOUND_LAG = Fraction(3, 2)  # seconds by which a file's sound may be read after its frames


@dataclass
class _Picture:
    """One that waits for its encoder, its sound, and the next picture."""

    pts: int
    duration: int
    starts_group: bool
    entry: FrameEntry | None
    packets: list[CodedPacket] = field(default_factory=list)


class _PictureEncoder:
    """Gives each frame's slices, apart from the parameter sets and the encoder's notes."""

    def __init__(
        self, syntax: nal.Syntax, info: MediaInfo, quality: int, crop: Crop | None, coding: Coding
    ) -> None:
        self._encoder = VideoEncoder(info, coding, quality, crop=crop, grouped=syntax.codec)
        self.framing = nal.Framing(syntax)
        self.coded: deque[list[bytes]] = deque()
        self.sets: list[bytes] = []

    def encode(self, frame: Frame, *, keyframe: bool) -> None:
        self._keep(self._encoder.encode(frame, frame.pts, keyframe=keyframe))

    def flush(self) -> None:
        self._keep(self._encoder.flush())

    @property
    def track(self) -> CodedTrack:
        return replace(self._encoder.track, configuration=self.framing.join(self.sets))

    def _keep(self, packets: list[Packet]) -> None:
        syntax = self.framing.syntax
        if packets and not self.sets:
            configured = self.framing.split(self._encoder.track.configuration)
            self.sets = list(filter(syntax.is_parameter_set, configured))
        for packet in packets:
            units = self.framing.split(bytes(packet))
            self.coded.append([unit for unit in units if syntax.is_picture_data(unit)])


class StreamEncoder:
    """Calls `emit` with each public packet, at least one picture after it was given.

    `track` describes the source's packets, and is None where only the regions are kept. `source`
    is the SOURCE field, and `side_tracks` the template of the sound. Times are ticks of `info`.
    """

    def __init__(
        self,
        settings: StreamSettings,
        first: tuple[FileKey, Header],
        info: MediaInfo,
        track: CodedTrack | None,
        source: dict[str, Any],
        emit: Callable[[CodedPacket], None],
        *,
        side_tracks: bytes | None = None,
        crop: Crop | None = None,
        coding: Coding = Coding.PLAYABLE,
    ) -> None:
        self._info, self._track, self._emit, self._crop = info, track, emit, crop
        syntax = nal.SYNTAXES[settings.codec]
        self._public = _PictureEncoder(syntax, info, settings.quality, crop, coding)
        self._hidden: _PictureEncoder | None = None
        self._source = source | {"time_base": info.time_base.as_integer_ratio(), "crop": crop}
        if track is None:
            self._hidden = _PictureEncoder(syntax, info, regions_only.QUALITY, crop, coding)
            self._source["grid"] = regions_only.GRID
        keep = Keep.ORIGINAL if track else Keep.REGIONS
        self._sealer = Sealer(syntax, first, settings.new_key, keep, settings.pad_to)
        self.tally = self._sealer.tally
        self._blobs = {side_streams.TEMPLATE: side_tracks} if side_tracks else {}
        waits = side_tracks and coding != Coding.LIVE
        self._lag = _SOUND_LAG / info.time_base if waits else 0
        self._waiting: deque[_Picture] = deque()
        self._sound: list[tuple[Fraction, bytes]] = []
        self._count = 0

    @property
    def public_track(self) -> CodedTrack:
        """Known once a packet has been emitted."""
        return self._public.track

    def add_sound(self, packet: bytes) -> None:
        stored = StoredPacket.parse(packet)
        self._sound.append((stored.pts * stored.time_base / self._info.time_base, packet))

    def add_hidden(self, frame: Frame, regions: Sequence[Region], *, keyframe: bool) -> None:
        """Where only the regions are kept, takes each frame before it is covered."""
        assert self._hidden
        self._hidden.encode(regions_only.cut_out(frame, regions, self._crop), keyframe=keyframe)

    def add_picture(
        self, covered: Frame, regions: Sequence[Region], load: Load, captured_us: int = 0
    ) -> None:
        if self._waiting:
            self._waiting[-1].packets += load.left_over
        entry = FrameEntry.of(covered, regions, captured_us)
        entry = replace(entry, index=self._count, source_pts=load.own_time)
        self._add(covered, _Picture(entry.pts, entry.duration, load.starts_group, entry))
        self._waiting[-1].packets += load.packets
        self._seal_ready()

    def finish(self, left_over: list[CodedPacket], closing: Frame | None = None) -> None:
        """`closing` is one more picture, which carries nothing: some recorders drop the last."""
        if not self._waiting:
            return
        self._waiting[-1].packets += left_over
        if closing:
            self._add(closing, _Picture(closing.pts, closing.duration, False, None))
        for encoder in filter(None, (self._public, self._hidden)):
            encoder.flush()
        while self._waiting:
            self._seal_next()

    def _add(self, frame: Frame, picture: _Picture) -> None:
        self._count += 1
        self._waiting.append(picture)
        self._public.encode(frame, keyframe=picture.starts_group)

    def _seal_ready(self) -> None:
        waiting = self._waiting
        while (
            len(waiting) > 1
            and waiting[-1].pts >= waiting[1].pts + self._lag
            and self._public.coded
            and (self._hidden is None or self._hidden.coded)
        ):
            self._seal_next()

    def _seal_next(self) -> None:
        picture = self._waiting.popleft()
        following = self._waiting[0] if self._waiting else None
        if following is None:
            flag, end = Flag.ENDED, picture.pts + picture.duration
        else:
            flag, end = Flag.CONTINUES if following.starts_group else Flag.MORE, following.pts
        is_last = following is None or following.entry is None
        fields = self._fields(picture, None if is_last else end)
        start, stop = (round(time * self._info.time_base * SECOND) for time in (picture.pts, end))
        public = self._public
        units = self._sealer.seal(
            public.sets, public.coded.popleft(), (start, stop), fields, flag, flush=is_last
        )
        data, duration = public.framing.join(units), end - picture.pts
        self._emit(CodedPacket(data, picture.pts, picture.pts, duration, picture.starts_group))

    def _fields(self, picture: _Picture, sound_until: int | None) -> bytes:
        if picture.entry is None:
            return b""
        if self._hidden:
            data = self._hidden.framing.join(self._hidden.coded.popleft())
            pts, duration = picture.pts, picture.duration
            picture.packets = [CodedPacket(data, pts, pts, duration, picture.starts_group)]
        contents = Contents(frames=[picture.entry])
        if picture.starts_group:
            track = self._group_track(picture)
            contents.source = self._source | {"video": track.to_json()}
            contents.blobs = {stream.VIDEO_BLOB: track.configuration, **self._blobs}
        for packet in picture.packets:
            times = packet.pts, packet.dts, packet.duration, self._info.time_base
            marks = packet.keyframe, packet.hidden
            stored = StoredPacket(stream.VIDEO_TRACK, *times, *marks, packet.data)
            contents.packets.append(bytes(stored))
        sound, self._sound = self._sound, []
        for time, data in sound:
            if sound_until is None or time < sound_until:
                contents.packets.append(data)
            else:
                self._sound.append((time, data))
        return bytes(record_body.encode_unpadded(contents))

    def _group_track(self, first: _Picture) -> CodedTrack:
        if self._hidden:
            return self._hidden.track
        assert self._track
        if first.packets and (changed := first.packets[0].configuration):
            self._track = replace(self._track, configuration=changed)
        return self._track
