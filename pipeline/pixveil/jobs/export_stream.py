"""Reveals a piece of a stream: the source's own packets, in the container that a name implies."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

from pixveil.errors import BadInput, DamagedFile
from pixveil.format import stream
from pixveil.format.stream import Keep, StoredPacket
from pixveil.frame import FOR_EVER, SECOND, Frame
from pixveil.jobs import export
from pixveil.jobs.summary import Summary
from pixveil.media.containers import nal
from pixveil.media.video import side_streams
from pixveil.media.video.packets import CodedPacket
from pixveil.media.video.remux import PacketWriter, container_for
from pixveil.media.video.write import Extras
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.reader import ModeReader
from pixveil.storage.seeking import FrameSeeker
from pixveil.storage.stream.group import Group
from pixveil.storage.stream.read import StreamReader
from pixveil.storage.verified import VerifiedFrame
from pixveil.system.atomic import Output, atomic_output
from pixveil.system.threads import Progress


def write(
    reader: ModeReader,
    target: Path,
    summary: Summary,
    *,
    force: bool,
    damaged: bool,
    announce: Callable[[], None],
    progress: Progress,
) -> None:
    """Calls `announce` before anything is written. Of a `damaged` file, it takes what is intact."""
    assert isinstance(reader, StreamReader)
    with closing(reader.opened(strict=not damaged)) as pictures:
        if (first := next(pictures, None)) is None:
            raise DamagedFile("no group is intact")
    keep, index = first.keep, TrackIndex()
    if keep == Keep.REGIONS:
        export.check_suffix(reader.key.core, target)
    container = container_for(target.suffix.lower())
    with atomic_output(target, force=force, private=True) as output, ExitStack() as cleanup:
        announce()
        copier = _Copier(output, container, summary, cleanup)
        for opened in cleanup.enter_context(closing(reader.opened(strict=not damaged))):
            if opened.keep != keep:
                raise _cannot_join("what it keeps", opened.group)
            for entry in opened.contents.frames:
                index.add(entry, entry.regions)
            for packet in opened.packets if keep == Keep.ORIGINAL else ():
                copier.write(opened.group, packet)
            progress(reader.position, reader.total)
        if damaged:
            summary.gaps += reader.gaps
        summary.count(index)
        if keep == Keep.REGIONS:
            _write_frames(reader, output, target, summary, progress)
        elif copier.frames:
            summary.frames = copier.frames
        else:
            raise DamagedFile("too little of it is left to hold any of the original")
    if copier.muxer and (lost := copier.muxer.left_out):
        summary.warn(f"{target.suffix} cannot hold {', '.join(lost)}; reveal to .mkv for all")


class _Copier:
    """Muxes the packets of any number of groups into one file."""

    def __init__(
        self, output: Output, container: str, summary: Summary, cleanup: ExitStack
    ) -> None:
        self._output, self._container = output, container
        self._summary, self._cleanup = summary, cleanup
        self.muxer: PacketWriter | None = None
        self.frames = 0

    def write(self, group: Group, packet: StoredPacket) -> None:
        if self.muxer is None:
            self._first = self._current = group.description
            self.muxer = self._open(group)
        description = group.description
        if packet.track != stream.VIDEO_TRACK:
            if not group.has_sound_of(self._first.side_tracks):
                raise _cannot_join("its sound", group)
            self.muxer.write_side(bytes(packet))
            return
        data, scale = packet.data, packet.time_base / self._first.info.time_base
        if description is not self._current:
            data = self._parameter_sets(group) + data
            self._current = description
        dts = None if packet.dts is None else round(packet.dts * scale)
        times = round(packet.pts * scale), dts, max(0, round(packet.duration * scale))
        self.muxer.write(CodedPacket(data, *times, packet.keyframe, packet.hidden))
        self.frames += 0 if packet.hidden else 1

    def _open(self, group: Group) -> PacketWriter:
        description = group.description
        info = description.info
        blobs = {side_streams.TEMPLATE: description.side_tracks} if description.side_tracks else {}
        lead = info.lead if group.key.core.segment == 0 else 0
        extras = Extras(blobs, info.tags, video_tags=info.video_tags, lead=lead)
        muxer = PacketWriter(self._output.path, self._container, description.track, info, extras)
        return self._cleanup.enter_context(muxer)

    def _parameter_sets(self, group: Group) -> bytes:
        """What a group's first packet needs in front, if the decoder's configuration changes."""
        old, new = self._current.track, group.description.track
        if (old.codec, old.configuration) == (new.codec, new.configuration):
            return b""
        if old.codec != new.codec or not (syntax := nal.SYNTAXES.get(new.codec)):
            raise _cannot_join("its codec", group)
        before, after = (nal.Framing.of(syntax, track.configuration) for track in (old, new))
        if before.prefix != after.prefix:
            raise _cannot_join("the framing of its packets", group)
        self._summary.warn(
            f"the source's settings change at {group.place.time / SECOND:.2f} s, "
            "so the packet there has the new ones in front"
        )
        return after.join(after.configured)


def _write_frames(
    reader: StreamReader, output: Output, target: Path, summary: Summary, progress: Progress
) -> None:
    """For a stream of regions only."""

    def frames(found: Iterable[VerifiedFrame]) -> Iterator[Frame]:
        for verified in found:
            yield verified.entry.frame(verified.plain())
            progress(reader.position, reader.total)

    with closing(FrameSeeker(reader).between(0, FOR_EVER, [])) as found:
        if (first := next(found, None)) is None:
            raise DamagedFile("none of its frames can be decoded")
        whole = frames(chain([first], found))
        export.write_pixels(reader, whole, output, target, summary, [])


def _cannot_join(what: str, group: Group) -> BadInput:
    return BadInput(
        f"{what} changes at {group.place.time / SECOND:.2f} s, which one file cannot hold",
        "cut it there with pixveil trim, and reveal each part",
    )
