"""The segments that one recorder writes, each tied to the one before."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pixveil.format import notes
from pixveil.format.filekey import FileKey
from pixveil.format.header import NO_DIGEST, NO_STREAM, Core, Mode
from pixveil.format.records import Flag
from pixveil.jobs.options import Options
from pixveil.live import deletions
from pixveil.live.segment import Counts, Segment
from pixveil.media.camera.read import Camera
from pixveil.media.camera.write import FragmentWriter, LiveEncoder, OriginalWriter
from pixveil.storage import id_tags
from pixveil.storage.keyless import stated_digest
from pixveil.storage.sealed import segment_names as names
from pixveil.storage.sealed.citation import cite
from pixveil.system.clock import LiveClock

OnSegment = Callable[[Path, Counts], None]


class Gap(NamedTuple):
    """Why nothing has been recorded since a moment."""

    since_us: int
    reason: str


def describe_segment(path: Path, counts: Counts) -> str:
    noun = "frame" if counts.frames == 1 else "frames"
    facts = f"{counts.frames:,} {noun}, {counts.dropped:,} dropped"
    if counts.dropped:
        facts += " from the public video"
    if counts.blanked:
        facts += f", {counts.blanked:,} wholly covered"
    if digest := stated_digest(path):
        facts += f", digest {digest.hex()}"
    return f"{path}: {facts}"


class Recording:
    """A segment stays open until the next begins, since its last record says whether one does."""

    def __init__(
        self,
        folder: Path,
        recipients: Sequence[str],
        options: Options,
        description: dict[str, Any],
        on_segment: OnSegment,
        clock: LiveClock,
    ) -> None:
        self.current: Segment | None = None
        self._folder, self._recipients, self._options = folder, recipients, options
        self._description, self._on_segment, self._clock = description, on_segment, clock
        self._stream_id, self._named_us = NO_STREAM, 0
        self._gap: dict[str, Any] | None = None
        kept = names.take_over(folder)
        self._after = deletions.last_deleted(folder) or kept

    def begin(self, camera: Camera, encoder: LiveEncoder, origin: int) -> Segment:
        file_id = secrets.token_bytes(16)
        writers = (
            OriginalWriter(camera, origin),
            FragmentWriter(encoder.add_stream, origin, video_tags=id_tags.for_sealed(file_id)),
        )
        before, info, captured = self.current, camera.info, camera.pace.captured_us(origin)
        if before:
            number, previous = before.number + 1, before.finish(Flag.CONTINUES)
        else:
            number, previous, self._stream_id = 0, NO_DIGEST, secrets.token_bytes(16)
        core = Core(
            Mode.SEALED,
            self._options.cipher,
            info.layout,
            True,
            info.width,
            info.height,
            file_id=file_id,
            stream_id=self._stream_id,
            segment=number,
            previous_segment=previous,
        )
        # Names sort in the order of recording, even when the clock is corrected backwards.
        self._named_us = max(captured, self._named_us) if before else captured
        stem = names.stem_for(self._named_us, self._stream_id, number)
        description = {"name": f"{stem}.mkv", **self._description, **info.to_json()}
        key = FileKey.generate(core, self._options.backend, self._options.sign)
        after = self._after._asdict() if self._after else None
        # Whoever checks a signed recording without a key needs these in the clear.
        clear: dict[str, Any] = {"name": stem} if before else {"name": stem, "after": after}
        slots = notes.as_slots(clear) if key.signer else []
        path = self._folder / (stem + names.FINISHED)
        self.current = None  # If the new segment fails, `close` must not abandon the finished one.
        try:
            header = key.header(self._recipients, slots, self._options.quorum)
            self.current = Segment(path, key, header, description, writers, origin)
        finally:  # Only now, so that nobody sees a finished segment without its successor.
            if before:
                self._publish(before)
        if not before:
            self.current.add_event("start", time=captured, after=after)
        if self._gap:
            self.current.add_event("gap", **self._gap, until=captured)
            self._gap = None
        self.current.checkpoint()
        return self.current

    def lose(self, since_us: int, reason: str) -> None:
        """Notes that the source is gone, and that the next segment comes after a gap."""
        self._gap = {"time": since_us, "reason": reason}
        if self.current:
            self.current.add_event("lost", **self._gap)
            self.current.checkpoint()

    def end(self) -> None:
        """Ends the recording. A later `begin` starts another, which cites this one."""
        if last := self.current:
            last.add_event("stop", time=self._clock.unix_us())
            last.finish(Flag.ENDED)
            self.current = None
            self._publish(last)
            self._after = cite(last.path)

    def close(self) -> None:
        """After an error: what was written stays, as after a crash."""
        if self.current:
            self.current.abandon()

    def _publish(self, segment: Segment) -> None:
        segment.publish()
        self._on_segment(segment.path, segment.counts)
