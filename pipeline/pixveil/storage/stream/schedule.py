"""Decides which of the source's packets each public picture carries, and where groups start."""

from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from pixveil.media.video.packets import REORDER_WINDOW, CodedPacket

_MIN_GROUP_SECONDS = Fraction(45, 100)  # Where every frame is a keyframe, most start no group.


@dataclass(slots=True)
class Queued:
    packet: CodedPacket
    number: int  # in decoding order
    time: int  # on the source's clock; the packet's own times are moved to the stream's
    starts_group: bool
    moved: bool = False


class Load(NamedTuple):
    """What goes with one picture."""

    starts_group: bool
    left_over: list[CodedPacket]  # for the picture before, which ends its group with them
    packets: list[CodedPacket]
    own_time: int | None  # of the packet that holds this picture's frame


class Schedule:
    """Takes packets in decoding order, and is asked for frames in display order."""

    def __init__(self, time_base: Fraction) -> None:
        self.waiting: deque[Queued] = deque()  # not carried yet
        self._unshown: list[Queued] = []  # not paired with a frame yet
        self._min_group = _MIN_GROUP_SECONDS / time_base
        self._group_time: int | None = None
        self._count = self._offset = 0
        self._started = False

    def add(self, packet: CodedPacket) -> None:
        since = None if self._group_time is None else packet.pts - self._group_time
        starts = packet.keyframe and (
            since is None or not 0 <= since < self._min_group or packet.configuration is not None
        )
        if starts:
            self._group_time = packet.pts
        queued = Queued(packet, self._count, packet.pts, starts)
        self._count += 1
        self.waiting.append(queued)
        if not packet.hidden:
            self._unshown.append(queued)

    def by_time(self, time: int) -> Queued | None:
        return next((each for each in self._unshown if each.time == time), None)

    def by_rank(self, rank: int) -> Queued | None:
        return next((each for each in self._unshown if each.packet.rank == rank), None)

    def is_past(self, time: int | None) -> bool:
        """Whether so many later packets have come that a frame's own cannot be among the rest."""
        later = (each for each in self._unshown if time is None or each.time > time)
        return sum(1 for _ in later) > 2 * REORDER_WINDOW

    def take(self, own: Queued | None, pts: int) -> Load:
        """For a picture at `pts` on the stream's clock, whose frame is in the packet `own`."""
        if own:
            self._offset = own.time - pts
            self._move(own)
            oldest = own.number - REORDER_WINDOW
            self._unshown = [q for q in self._unshown if q is not own and q.number > oldest]
        time = pts + self._offset
        due = (each.number for each in self.waiting if each.time <= time)
        last = own.number if own else max(due, default=-1)
        # A leading frame is sent after its keyframe, but is shown in the group before.
        starts = [
            each.number
            for each in self.waiting
            if each.starts_group and each.number <= last and each.time <= time
        ]
        before = self._pop_until(starts[-1]) if starts else []
        packets = self._pop_until(starts[-1] + 1) if starts else []
        while self.waiting and self.waiting[0].number <= last and not self.waiting[0].starts_group:
            packets.append(self._move(self.waiting.popleft()))
        own_time = own.packet.pts if own else None
        if not self._started:
            self._started = True
            return Load(True, [], before + packets, own_time)
        return Load(bool(starts), before, packets, own_time)

    def rest(self) -> list[CodedPacket]:
        return self._pop_until(self._count)

    def _pop_until(self, number: int) -> list[CodedPacket]:
        packets = []
        while self.waiting and self.waiting[0].number < number:
            packets.append(self._move(self.waiting.popleft()))
        return packets

    def _move(self, queued: Queued) -> CodedPacket:
        packet = queued.packet
        if not queued.moved:
            queued.moved = True
            packet.pts -= self._offset
            packet.dts = None if packet.dts is None else packet.dts - self._offset
        return packet
