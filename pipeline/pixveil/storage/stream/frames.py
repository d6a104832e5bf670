"""Decodes what a stream carries, and pairs each frame with its regions."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from pixveil.format import stream
from pixveil.format.record_body import FrameEntry
from pixveil.format.stream import Keep
from pixveil.frame import NOT_SEARCHED, SECOND, Pixels, Region
from pixveil.media import demux, pixel_formats
from pixveil.media.containers import nal
from pixveil.media.demux import Packet
from pixveil.media.video.packets import REORDER_WINDOW
from pixveil.storage.stream import regions_only
from pixveil.storage.stream.group import Description, Opened
from pixveil.storage.verified import VerifiedFrame

_MAX_WAITING = 4096  # FRAMEs whose packets have not been decoded; older ones are given up


def decoded(pictures: Iterable[Opened], syntax: nal.Syntax) -> Iterator[VerifiedFrame]:
    decoder: _Decoder | None = None
    described, public = None, _PublicFrames(syntax)
    for opened in pictures:
        group, only_regions = opened.group, opened.keep == Keep.REGIONS
        if opened.record.index == 0:
            public = _PublicFrames(syntax)
        if only_regions:
            public.add(opened)
        if group is not described and opened.contents.frames:
            described = group
            if decoder is None:
                decoder = _Decoder(group.description, only_regions, follows=True)
            elif not (group.follows and decoder.fits(group.description)):
                yield from decoder.flush()
                decoder = _Decoder(group.description, only_regions, follows=not group.after_loss)
        if decoder and group is described:
            yield from decoder.add(opened, public)
    if decoder:
        yield from decoder.flush()


class _PublicFrames:
    """One group's own pictures, by their number in the file. Only authenticated units decode."""

    def __init__(self, syntax: nal.Syntax) -> None:
        self.frames: dict[int, av.VideoFrame] = {}
        self._framing = nal.Framing(syntax)
        self._decoder: av.VideoCodecContext | None = None
        self._spoilt = False

    def add(self, opened: Opened) -> None:
        picture, syntax = opened.picture, self._framing.syntax
        self._spoilt = self._spoilt or picture.fault is not None
        if self._spoilt:
            return
        if self._decoder is None:
            self._decoder = av.CodecContext.create(syntax.codec, "r")  # type: ignore[assignment]
            assert self._decoder
            self._decoder.options = dict(demux.DECODER_LIMITS)
        units = [*picture.sets, *filter(syntax.is_picture_data, picture.units)]
        packet: Packet = av.Packet(self._framing.join(units))
        packet.pts = opened.number
        with suppress(av.FFmpegError):
            self.frames |= {frame.pts or 0: frame for frame in self._decoder.decode(packet)}
        while len(self.frames) > 4 * REORDER_WINDOW:
            del self.frames[next(iter(self.frames))]


class _Decoder:
    """Fails closed: a frame that cannot be paired gets one untracked region over all of it."""

    def __init__(self, description: Description, only_regions: bool, *, follows: bool) -> None:
        self._description, self._only_regions, self._follows = description, only_regions, follows
        self._decoder = description.track.decoder()
        self._reformatter = VideoReformatter()
        self._entries: dict[int, tuple[FrameEntry, _PublicFrames]] = {}  # by their packet's time
        self._hidden: deque[int] = deque(maxlen=_MAX_WAITING)
        self._held: deque[av.VideoFrame] = deque()
        self._newest: FrameEntry | None = None
        self._previous: FrameEntry | None = None
        self._end = Fraction(0)  # of the latest picture, in seconds

    def fits(self, description: Description) -> bool:
        return description == self._description

    def add(self, opened: Opened, public: _PublicFrames) -> Iterator[VerifiedFrame]:
        self._end = Fraction(opened.end, SECOND)
        for entry in opened.contents.frames:
            self._newest = entry
            if entry.source_pts is not None:
                self._entries[entry.source_pts] = entry, public
        while len(self._entries) > _MAX_WAITING:
            del self._entries[next(iter(self._entries))]
        for stored in opened.packets:
            if stored.track == stream.VIDEO_TRACK and stored.data:
                packet: Packet = av.Packet(stored.data)
                packet.pts = stored.pts
                if stored.hidden:
                    self._hidden.append(stored.pts)
                yield from self._decode(packet)
        yield from self._release()

    def flush(self) -> Iterator[VerifiedFrame]:
        """Frames that lie after the last picture are left out."""
        yield from self._decode(None)
        end = round(self._end / self._description.info.time_base)
        for frame in self._held:  # A recorder under load gave these no picture.
            if self._previous and self._previous.pts < (time := frame.pts or 0) < end:
                yield self._verified(self._unsearched(time, self._previous), frame, None)

    def _decode(self, packet: Packet | None) -> Iterator[VerifiedFrame]:
        with suppress(av.FFmpegError):  # The source itself was damaged here.
            self._held += (f for f in self._decoder.decode(packet) if f.pts is not None)
        yield from self._release()

    def _release(self) -> Iterator[VerifiedFrame]:
        while self._held and self._newest:
            frame = self._held[0]
            time = frame.pts or 0
            may_be_described = time not in self._entries and time > self._newest.pts
            if may_be_described and len(self._held) <= REORDER_WINDOW:
                return
            self._held.popleft()
            if time in self._hidden:
                self._hidden.remove(time)
            elif paired := self._entries.pop(time, None):
                entry, public = paired
                yield self._verified(entry, frame, public.frames.pop(entry.index, None))
            elif self._previous and time > self._previous.pts:
                yield self._verified(self._unsearched(time, self._previous), frame, None)

    def _unsearched(self, time: int, previous: FrameEntry) -> FrameEntry:
        info = self._description.info
        everything = [Region(0, 0, info.width, info.height, label=NOT_SEARCHED)]
        return FrameEntry(previous.index, time, previous.duration, info.time_base, everything)

    def _verified(
        self, entry: FrameEntry, frame: av.VideoFrame, public: av.VideoFrame | None
    ) -> VerifiedFrame:
        follows, self._follows, self._previous = self._follows, True, entry
        if self._only_regions:
            return VerifiedFrame(entry, partial(self._joined, entry, frame, public), None, follows)
        return VerifiedFrame(entry, partial(self._upright, frame), None, follows)

    def _upright(self, frame: av.VideoFrame) -> Pixels:
        info, orientation = self._description.info, self._description.track.orientation
        size = (info.height, info.width) if orientation.transpose else (info.width, info.height)
        pixels = pixel_formats.to_pixels(frame, info.layout, self._reformatter, size)
        return orientation.apply(pixels)

    def _joined(
        self, entry: FrameEntry, hidden: av.VideoFrame, public: av.VideoFrame | None
    ) -> Pixels:
        pixels = self._whole_frame(public or hidden)
        crop, grid = self._description.crop, self._description.grid
        regions_only.put_back(pixels, self._whole_frame(hidden), entry.regions, crop, grid)
        return pixels

    def _whole_frame(self, picture: av.VideoFrame) -> Pixels:
        info, crop = self._description.info, self._description.crop
        width, height = crop.size
        even = width + width % 2, height + height % 2
        shown = pixel_formats.to_pixels(picture, info.layout, self._reformatter, even)
        if even == (width, height) == (info.width, info.height):
            return shown
        pixels = np.zeros((info.height, info.width, info.layout.channels), info.layout.dtype)
        pixels[crop.top : crop.bottom, crop.left : crop.right] = shown[:height, :width]
        return pixels
