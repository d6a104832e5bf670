"""One sealed segment of a recording. It is only appended to, so a crash costs its tail alone."""

import bisect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.format.record_body import FrameEntry
from pixveil.format.records import Flag
from pixveil.format.sealed import SealedRecordWriter
from pixveil.media.camera.read import VIDEO, CameraPacket
from pixveil.media.camera.write import EncodedFrame, FragmentWriter, OriginalWriter
from pixveil.media.containers import mp4
from pixveil.system.files import sync, sync_folder
from pixveil.system.locks import RECORDING, create_recording


class PublicFrame(NamedTuple):
    origin: int  # the time of its segment's first frame
    coded: EncodedFrame
    entry: FrameEntry  # still with the connection's index and times
    blanked: bool


@dataclass
class Counts:
    frames: int = 0  # in the original
    dropped: int = 0  # of those, the ones that the public video lacks
    blanked: int = 0  # and the ones that it shows wholly covered


class Segment:
    """Plaintext is never handed to the file: the original goes into encrypted records alone."""

    def __init__(
        self,
        path: Path,
        key: FileKey,
        header: Header,
        description: dict[str, Any],
        writers: tuple[OriginalWriter, FragmentWriter],
        origin: int,
    ) -> None:
        self.path, self.origin, self.counts = path, origin, Counts()
        self.number = key.core.segment
        self.has_public_frame = False
        self._original, self._public = writers
        self._times: list[int] = []  # of the original's frames, in order
        self._described = self._leading = 0
        self._pending = False
        self._holds_footage = False  # on the disk
        self._unfinished = path.with_name(path.stem + RECORDING)
        self._file = create_recording(self._unfinished)
        self._items: list[bytes] = []
        try:
            head = self._public.take()
            self._file.write(head)
            # A PUBLIC field covers all public bytes before it, so the first takes in the head.
            self._records = SealedRecordWriter(key, header, description, self._items.append)
            self._records.public.update(head)
            self._flush()
        except BaseException:
            self.abandon()
            raise
        sync_folder(path.parent)

    def add_packet(self, packet: CameraPacket) -> None:
        if packet.track == VIDEO:
            # The first keyframe's leading frames are counted in the segment before.
            counted_before = packet.leading and len(self._times) == 1
            if not counted_before:
                bisect.insort(self._times, packet.pts)
            elif not self._original.needs_leading:
                return
        self._original.write(packet)
        self._pending = True

    def add_leading(self, keyframe: CameraPacket, leading: Sequence[CameraPacket]) -> None:
        """Ends with the next segment's leading frames, which need this one's frames to decode.

        They need its keyframe too, which is stored in both and counted in the next. `leading`
        is all that have come so far.
        """
        if not self._leading:
            self._original.write(keyframe)
        for packet in leading[self._leading :]:
            self._original.write(packet)
            bisect.insort(self._times, packet.pts)
        self._leading = len(leading)
        self._pending = True

    def add_public(self, frame: PublicFrame) -> None:
        self.add_coded(frame.coded)
        index = bisect.bisect_left(self._times, frame.entry.pts)
        # Only a frame that this segment's original holds gets an entry.
        if index < len(self._times) and self._times[index] == frame.entry.pts:
            pts = frame.entry.pts - self.origin
            self._records.add_frame(replace(frame.entry, index=index, pts=pts, source_pts=pts))
            self._described += 1
            if frame.blanked:
                self.counts.blanked += 1

    def add_coded(self, coded: EncodedFrame) -> None:
        self._public.write(coded)
        self.has_public_frame = self._pending = True

    def add_event(self, event: str, **members: object) -> None:
        self._records.add_event({"event": event, **members})
        self._pending = True

    def checkpoint(self) -> None:
        """Puts on the disk all that has come so far."""
        if self._pending:
            self._collect()
            self._records.checkpoint()
            self._flush()

    def end_media(self, captured_us: int) -> None:
        """After this, only events may be added."""
        self._original.close()
        self._public.close()
        counts = self.counts
        counts.frames, counts.dropped = len(self._times), len(self._times) - self._described
        self.add_event("frames", time=captured_us, **vars(counts))

    def finish(self, flag: Flag) -> bytes:
        """Returns the digest that the next segment cites."""
        self._collect()
        digest = self._records.finish(flag)
        self._flush()
        return digest

    def publish(self) -> None:
        """Gives the finished segment its final name."""
        self._unfinished.rename(self.path)
        self._file.close()
        sync_folder(self.path.parent)

    def abandon(self) -> None:
        """After an error. A file with no footage in it would only fail `verify`, so it goes."""
        if not self._holds_footage:
            with suppress(OSError):
                self._unfinished.unlink()
        with suppress(OSError):  # After a full disk, closing fails again on the same bytes.
            self._file.close()

    def _collect(self) -> None:
        self._records.add_original(self._original.take())
        fragments = self._public.take()
        self._file.write(fragments)
        self._records.public.update(fragments)

    def _flush(self) -> None:
        self._file.writelines(map(mp4.wrap, self._items))
        self._items.clear()
        self._file.flush()
        sync(self._file.fileno())
        self._pending, self._holds_footage = False, bool(self._times)
