"""Writes a file in stream mode."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.format.stream import Keep
from pixveil.frame import Frame, Region
from pixveil.media.video import side_streams
from pixveil.media.video.encode import Coding
from pixveil.media.video.packets import CodedPacket, PacketSource
from pixveil.media.video.remux import PacketWriter, container_for
from pixveil.regions.cover import cover_frame
from pixveil.storage import id_tags
from pixveil.storage.stream import regions_only
from pixveil.storage.stream.encode import StreamEncoder
from pixveil.storage.stream.schedule import Load, Queued, Schedule
from pixveil.storage.stream.seal import Tally
from pixveil.storage.stream.settings import StreamSettings, public_codec
from pixveil.storage.writer import FrameWriter, WritePlan
from pixveil.system.atomic import Output

KEPT_IN_PACKETS = ("the user data in its video", "changes of size", "changes of sample format")
"""The starts of a source's `losses` that its own packets do not suffer."""

_MAX_TAG_BYTES = 2048  # Every group repeats the source's tags.


@contextmanager
def open_writer(
    output: Output, plan: WritePlan, key: FileKey, header: Header
) -> Iterator[FrameWriter]:
    with ExitStack() as cleanup:
        writer = _Writer(output, plan, (key, header), cleanup)
        yield writer
        muxer = writer.finish()
    for loss in muxer.left_out:
        plan.warn(f"the public video cannot hold {loss}")
    for warning in writer.tally.warnings().values():
        plan.warn(warning)
    if plan.keep == Keep.REGIONS:
        plan.warn(regions_only.NOT_THE_ORIGINAL)


class _Writer:
    def __init__(
        self, output: Output, plan: WritePlan, first: tuple[FileKey, Header], cleanup: ExitStack
    ) -> None:
        assert plan.original and plan.new_key
        self._output, self._plan, self._cleanup = output, plan, cleanup
        self._file_id = first[0].core.file_id
        info = plan.info
        self._source = None if plan.keep == Keep.REGIONS else PacketSource(plan.original)
        track = self._source.track if self._source else None
        if self._source:
            step = max(1, round(1 / (info.rate * info.time_base)))
            self._packets = cleanup.enter_context(closing(self._source.packets(step)))
        codec = public_codec(plan.codec, track.codec if track else "")
        self._encoder = StreamEncoder(
            StreamSettings(plan.new_key, codec, plan.quality, plan.pad_to),
            first,
            info,
            track,
            _describe(plan),
            self._mux,
            side_tracks=plan.blobs.get(side_streams.TEMPLATE),
            crop=plan.crop,
            coding=Coding.QUICK if plan.quick else Coding.PLAYABLE,
        )
        self.tally: Tally = self._encoder.tally
        self._schedule = Schedule(info.time_base)
        self._group_seconds: float | None = None
        self._muxer: PacketWriter | None = None
        self._public_sound: list[bytes] = []

    def write(self, frame: Frame, regions: Sequence[Region]) -> None:
        if self._source:
            load = self._schedule.take(self._packet_of(frame, self._source), frame.pts)
        else:
            load = Load(self._is_group_due(frame), [], [], frame.pts)
            self._encoder.add_hidden(frame, regions, keyframe=load.starts_group)
        cover_frame(frame, regions, self._plan.cover)
        self._encoder.add_picture(frame, regions, load)

    def write_side(self, packets: Iterable[bytes]) -> None:
        public = self._plan.public
        muted_copies = public.sound_tracks if public.muted_tracks else []
        for packet in packets:
            if side_streams.payload(packet)[0] not in muted_copies:
                self._encoder.add_sound(packet)
            if public.sound_tracks:
                self._public_sound.append(packet)

    def finish(self) -> PacketWriter:
        for packet in self._packets if self._source else ():
            self._schedule.add(packet)
        self._encoder.finish(self._schedule.rest())
        assert self._muxer  # A source has at least one frame.
        return self._muxer

    def _packet_of(self, frame: Frame, source: PacketSource) -> Queued | None:
        schedule = self._schedule
        while True:
            if not source.is_timed:
                own = schedule.by_rank(frame.index)
            else:
                own = None if frame.source_pts is None else schedule.by_time(frame.source_pts)
            if own or schedule.is_past(frame.source_pts if source.is_timed else None):
                return own
            if (packet := next(self._packets, None)) is None:
                return None
            schedule.add(packet)

    def _is_group_due(self, frame: Frame) -> bool:
        started = self._group_seconds
        if started is not None and frame.seconds < started + regions_only.GROUP_SECONDS - 1e-3:
            return False
        self._group_seconds = frame.seconds
        return True

    def _mux(self, packet: CodedPacket) -> None:
        if self._muxer is None:
            plan = self._plan
            extras = plan.public.as_extras()
            container = container_for(plan.suffix)
            muxer = PacketWriter(
                self._output.path,
                container,
                self._encoder.public_track.playable_in(container),
                plan.info,
                replace(extras, tags=id_tags.for_stream(extras.tags, self._file_id)),
            )
            self._muxer = self._cleanup.enter_context(muxer)
        for sound in self._public_sound:
            self._muxer.write_side(sound)
        self._public_sound.clear()
        self._muxer.write(packet)


def _describe(plan: WritePlan) -> dict[str, Any]:
    info = plan.info
    lost = [f"the attachment {name}" for name, _, _ in side_streams.attachments(plan.blobs)]
    if info.chapters:
        lost.append("its chapters")
    if len(json.dumps([info.tags, info.video_tags])) > _MAX_TAG_BYTES:
        info = replace(info, tags={}, video_tags={})
        lost.append("its many tags")
    if lost:
        plan.warn(f"stream mode does not keep {'; '.join(lost)}. --mode sealed keeps the file")
    return plan.description | replace(info, chapters=()).to_json()
