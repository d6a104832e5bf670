"""Reads a piece of a stream with a key. Times count from the file's first picture."""

from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from heapq import nlargest
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import av

from pixveil.errors import BadInput, DamagedFile, WrongKey
from pixveil.format.filekey import FileKey
from pixveil.format.header import Core, Header
from pixveil.format.record_body import Contents
from pixveil.format.records import Flag, open_record
from pixveil.format.stream import VIDEO_TRACK, StoredPacket
from pixveil.frame import SECOND, overlaps, span
from pixveil.media.video.muting import Sound
from pixveil.media.video.packets import REORDER_WINDOW
from pixveil.storage.gaps import Gap
from pixveil.storage.header import ProtectedFile
from pixveil.storage.reader import ModeReader
from pixveil.storage.spans import Span, groups_text
from pixveil.storage.stream import frames, keyless
from pixveil.storage.stream.chain import PieceChecker, extend
from pixveil.storage.stream.group import Group, Opened, Place
from pixveil.storage.stream.keys import StreamKey
from pixveil.storage.stream.pictures import Picture, Piece, open_piece
from pixveil.storage.stream.timeline import Timeline
from pixveil.storage.verified import VerifiedFrame, VerifiedRecord

_SEEK_BACK_SECONDS = (0, 2)  # how much earlier to aim, since a transport stream has no index


@dataclass
class _Pass:
    """One reading of the file, and what it has met."""

    strict: bool
    timeline: Timeline = field(default_factory=Timeline)
    spans: list[Span] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    group: Group | None = None  # the latest that opened
    reached: dict[bytes, int] = field(default_factory=dict)  # each stream's latest such group
    locked: tuple[int, int] | None = None  # the first and last group since, if for other keys
    locked_groups: int = 0
    # The times of the latest video packets, and of FRAMEs' packets that have not come yet.
    carried: deque[int] = field(default_factory=lambda: deque(maxlen=REORDER_WINDOW))
    awaited: set[int] = field(default_factory=set)

    @property
    def lacks_frames(self) -> bool:
        """Whether some packets lay in later pictures, as with padding or an open GOP."""
        return bool(self.awaited or (self.group and self.group.has_unfinished_field))

    def pair(self, contents: Contents, packets: list[StoredPacket]) -> None:
        times = [packet.pts for packet in packets if packet.track == VIDEO_TRACK]
        self.awaited.update(
            entry.source_pts
            for entry in contents.frames
            if entry.source_pts is not None and entry.source_pts not in self.carried
        )
        self.carried += times
        if self.awaited:
            self.awaited = set(nlargest(REORDER_WINDOW, self.awaited.difference(times)))

    def has_just_lost(self, number: int) -> bool:
        """Whether the picture before this one was skipped."""
        return bool(self.gaps) and (self.gaps[-1].unit, self.gaps[-1].stop) == ("frames", number)

    def lose(self, number: int) -> None:
        if self.has_just_lost(number):
            self.gaps[-1] = replace(self.gaps[-1], stop=number + 1)
        else:
            self.gaps.append(Gap("frames", number, number + 1))


class StreamReader(ModeReader):
    seek_cost = 3 * SECOND

    def __init__(self, path: Path, key: FileKey) -> None:
        super().__init__(path, key)
        assert isinstance(key, StreamKey)
        self._keys = key
        self._latest = _Pass(strict=True)
        self._places: list[Place] | None = None
        self._timeline = Timeline()
        self._has_public_sound = False

    def opened(self, *, strict: bool) -> Generator[Opened]:
        """Every picture that the keys open. `strict` raises unless the whole piece is intact."""
        self._latest = reading = _Pass(strict)
        self.spans = reading.spans
        with open_piece(self.path) as piece:
            self.total = piece.container.size or 0
            self._has_public_sound = bool(piece.container.streams.audio)
            checker, self.position = PieceChecker(piece), 0
            pictures = checker.pictures() if strict else piece.pictures()
            try:
                for opened in self._open(enumerate(pictures), reading):
                    self.position = max(self.position, opened.picture.packet.pos or 0)
                    yield opened
            finally:
                self.chain = checker.group

    def records(self) -> Generator[VerifiedRecord]:
        with closing(self.opened(strict=True)) as pictures:
            yield from _as_records(pictures)

    def cautions(self) -> list[str]:
        reading = self._latest
        cautions = keyless.cautions(reading.spans, has_public_sound=self._has_public_sound)
        if count := reading.locked_groups:
            cautions.append(f"your keys do not open {count:,} of its groups, which are left out")
        if reading.lacks_frames:
            cautions.append("the original of a few pictures lay in a part that was cut off")
        return cautions

    def frames(self, start: int, end: int) -> Generator[VerifiedFrame]:
        for _ in self.records():  # A decoder reads only what it needs, so check all of it first.
            pass
        self._index()
        self.position, self.total = 0, max(0, min(self.duration, end) - start)
        with closing(self.intact_frames(start)) as found:
            for frame in found:
                if span(frame.entry)[0] >= end:
                    return
                if overlaps(frame.entry, start, end):
                    self.position = span(frame.entry)[1] - start
                    yield frame

    def intact_frames(self, start: int) -> Generator[VerifiedFrame]:
        places = self._index()
        if not places:
            raise DamagedFile("no group is intact")
        place = places[max(0, bisect_right(places, start, key=lambda each: each.time) - 1)]
        reading = _Pass(False, Timeline(dict(self._timeline.shifts), place.time))
        last = place.number
        with open_piece(self.path) as piece, closing(self._from(piece, place)) as pictures:

            def described() -> Iterator[Opened]:
                nonlocal last
                for opened in self._open(enumerate(pictures, place.number), reading):
                    if opened.contents.frames:
                        self._adopt(opened)
                    last = opened.number
                    yield opened

            yield from frames.decoded(described(), piece.syntax)
        if not self.spans:
            self.spans, self._latest = reading.spans, reading
        if any(gap.unit == "frames" and gap.start >= last for gap in reading.gaps):
            raise DamagedFile("the end of the file is damaged")

    @contextmanager
    def sound(self) -> Iterator[Sound | None]:
        with closing(self.opened(strict=False)) as pictures:
            first = next((each for each in pictures if each.contents.frames), None)
            if not (first and (template := first.group.description.side_tracks)):
                yield None
                return
            packets = (
                bytes(packet)
                for each in chain([first], pictures)
                for packet in each.packets
                if packet.track != VIDEO_TRACK and each.group.has_sound_of(template)
            )
            yield Sound(template, packets)

    def noting_gaps(
        self, intact: Iterable[VerifiedRecord], gaps: list[Gap]
    ) -> Iterator[VerifiedRecord]:
        yield from intact
        gaps += self.gaps

    @property
    def gaps(self) -> list[Gap]:
        """What the last reading had to skip."""
        return self._latest.gaps

    def _checked(self, protected: ProtectedFile, file: BinaryIO) -> Generator[VerifiedRecord]:
        return self.records()

    def _scavenged(self, file: BinaryIO) -> Generator[VerifiedRecord]:
        with closing(self.opened(strict=False)) as pictures:
            yield from _as_records(pictures)

    def _open(self, pictures: Iterable[tuple[int, Picture]], reading: _Pass) -> Iterator[Opened]:
        group: Group | None = None
        locked: Core | None = None
        for number, picture in pictures:
            try:
                if not (envelope := picture.envelope):
                    raise DamagedFile(picture.fault or "")
                if header := envelope.header:
                    group = locked = None
                    group = self._enter(header, picture, number, reading)
                    locked = None if group else header.core
                if locked:
                    reading.timeline.place(locked, envelope)
                    continue
                if group is None:
                    raise DamagedFile("its group's header is missing")
                contents, packets = group.add(envelope)
                assert group.last
                record, core = group.last, group.key.core
                extend(reading.spans, core, record, envelope.stamp)
            except DamagedFile as error:
                if reading.strict:
                    raise DamagedFile(f"{error} (frame {number + 1:,})") from None
                reading.lose(number)
                continue
            reading.pair(contents, packets)
            stamp = envelope.stamp
            end = reading.timeline.place(core, envelope) + stamp.duration
            yield Opened(group, picture, number, end, stamp.keep, record, contents, packets)

    def _enter(self, header: Header, picture: Picture, number: int, reading: _Pass) -> Group | None:
        """None for a group that is for other keys."""
        core, before, envelope = header.core, reading.group, picture.envelope
        assert envelope
        if (key := self._keys.of_group(header, strict=reading.strict)) is None:
            reading.locked = reading.locked[0] if reading.locked else core.segment, core.segment
            reading.locked_groups += 1
            return None
        open_record(key, envelope.record, envelope.stored)  # Until then, its time is not known.
        reached = reading.reached.get(core.file_id)
        if reached is not None and core.segment <= reached:
            raise DamagedFile("a group is repeated or out of order")
        if reading.strict and before and reading.locked:
            raise WrongKey(
                groups_text(*reading.locked, "for other keys, unlike those on both sides"),
                "pixveil trim cuts out either side",
            )
        just_lost = reading.has_just_lost(number)
        last = before.last if before else None
        follows = bool(
            last and last.flag == Flag.CONTINUES and last.digest == core.previous_segment
        )
        if reached is not None and not (follows or just_lost):
            first = reached if last and last.flag == Flag.MORE else reached + 1
            if first < core.segment:
                reading.gaps.append(Gap("groups", first, core.segment))
        time, packet = reading.timeline.place(core, envelope), picture.packet
        seek_time = packet.dts if packet.pts is None else packet.pts
        place = Place(core, number, reading.timeline.shifts[core.file_id], time, seek_time)
        after_loss = just_lost or (reached is not None and not follows)
        reading.group = Group(key, place, follows=follows, after_loss=after_loss)
        reading.reached[core.file_id], reading.locked = core.segment, None
        return reading.group

    def _adopt(self, opened: Opened) -> None:
        own, first = opened.group.key.core, self.key.core
        if (own.width, own.height, own.layout) != (first.width, first.height, first.layout):
            raise BadInput(
                f"its picture changes size at {opened.group.place.time / SECOND:.2f} s",
                "pixveil trim cuts out either side",
            )
        if own.file_id == first.file_id:
            self.info = opened.group.description.info

    def _index(self) -> list[Place]:
        """Checks only each group's first record."""
        if self._places is None:
            reading, places = _Pass(strict=False), []
            with open_piece(self.path) as piece:
                core, digest = None, b""
                for number, picture in enumerate(piece.pictures()):
                    with suppress(DamagedFile):
                        if (envelope := picture.envelope) and (header := envelope.header):
                            core, digest = None, b""
                            if group := self._enter(header, picture, number, reading):
                                places.append(group.place)
                            core = header.core
                        if envelope and core:
                            record = envelope.clear_record(core)
                            if not record.index or record.previous == digest:
                                digest = record.digest
                                reading.timeline.place(core, envelope)
            self._places, self._timeline = places, reading.timeline
            self.duration = reading.timeline.end
        return self._places

    def _from(self, piece: Piece, place: Place) -> Generator[Picture]:
        """The pictures from a group's first on."""
        for back in _SEEK_BACK_SECONDS if place.number and place.seek_time is not None else ():
            assert place.seek_time is not None
            try:
                piece.seek(place.seek_time - round(back / piece.video.time_base))
            except av.FFmpegError:
                break
            with closing(piece.pictures()) as pictures:
                for picture in pictures:
                    header = picture.envelope and picture.envelope.header
                    if header and header.core == place.core:
                        yield from chain([picture], pictures)
                        return
                    if (picture.packet.pts or 0) > place.seek_time:
                        break
        with open_piece(self.path) as again:
            yield from islice(again.pictures(), place.number, None)


def _as_records(pictures: Iterable[Opened]) -> Iterator[VerifiedRecord]:
    """Each with its number in the file and the fields that it finishes, from a SOURCE on."""
    described = False
    for opened in pictures:
        if described := described or opened.contents.source is not None:
            record = replace(opened.record, index=opened.number, contents=opened.contents)
            yield VerifiedRecord(record)
    if not described:
        raise DamagedFile("too little of it is left to hold any of the original")
