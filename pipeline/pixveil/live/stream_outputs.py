"""Where a live stream goes: to a recorder over RTSP, into a folder of pieces, or both."""

import logging
from pathlib import Path

from pixveil.live.publisher import Publisher
from pixveil.live.recording import OnSegment
from pixveil.live.segment import Counts
from pixveil.media.camera.timestamps import TIME_BASE
from pixveil.media.camera.write import EncodedFrame, FragmentWriter
from pixveil.media.containers import nal
from pixveil.media.info import MediaInfo
from pixveil.media.video.packets import CodedPacket, CodedTrack
from pixveil.storage import id_tags
from pixveil.storage.sealed import segment_names as names
from pixveil.storage.stream.seal import Tally
from pixveil.system.files import sync, sync_folder
from pixveil.system.locks import RECORDING, create_recording

log = logging.getLogger("pixveil")

_KEYFRAME_JITTER = 20  # milliseconds by which a keyframe may be early and still start a file


class StreamOutputs:
    """Takes one stream after another, each from `begin` to `end`."""

    def __init__(
        self,
        folder: Path | None,
        segment_seconds: float,
        publisher: Publisher | None,
        on_segment: OnSegment,
    ) -> None:
        self._folder, self._segment_ms = folder, round(1000 * segment_seconds)
        self._publisher, self._on_segment = publisher, on_segment
        self._file: _PieceFile | None = None
        self._info: MediaInfo | None = None
        self._reported: set[str] = set()
        if folder:
            names.take_over(folder)

    def begin(self, track: CodedTrack, info: MediaInfo, file_id: bytes, captured_us: int) -> None:
        self._track, self._info, self._file_id = track, info, file_id
        self._captured_us, self._number = captured_us, 0
        # go2rtc drops SEI that leads a frame, so a parameter set goes in front of it.
        framing = nal.Framing.of(nal.SYNTAXES[track.codec], track.configuration)
        self._lead = framing.join(framing.configured[-1:]) if track.codec == "h264" else b""
        log.info("this is stream %s", file_id.hex())

    def write(self, packet: CodedPacket, counts: Counts) -> None:
        """`counts` are of the camera's frames that the picture stands for."""
        assert self._info
        frame = EncodedFrame(packet.data, packet.pts, packet.duration, packet.keyframe)
        if self._publisher:
            sent = frame if frame.keyframe else frame._replace(data=self._lead + frame.data)
            self._publisher.send(sent, self._info, self._track)
        if not self._folder:
            return
        file = self._file
        if frame.keyframe and (
            file is None or frame.pts - file.origin >= self._segment_ms - _KEYFRAME_JITTER
        ):
            self._finish_file()
            stem = names.stem_for(self._captured_us + 1000 * frame.pts, self._file_id, self._number)
            path, self._number = self._folder / (stem + names.FINISHED), self._number + 1
            self._file = file = _PieceFile(path, self._track, self._info, self._file_id, frame.pts)
        assert file
        file.write(frame)
        file.counts.frames += counts.frames
        file.counts.dropped += counts.dropped
        file.counts.blanked += counts.blanked

    def report(self, tally: Tally) -> None:
        """Logs each kind of trouble once."""
        for kind, warning in tally.warnings().items():
            if kind not in self._reported:
                self._reported.add(kind)
                log.warning("%s", warning)

    def end(self) -> None:
        if self._publisher and self._info:
            self._publisher.send(None, self._info)
        self._info = None
        self._finish_file()

    def _finish_file(self) -> None:
        file, self._file = self._file, None
        if file:
            file.finish()
            self._on_segment(file.path, file.counts)


class _PieceFile:
    """A fragmented MP4 that is only appended to, so a crash costs its tail alone."""

    def __init__(
        self, path: Path, track: CodedTrack, info: MediaInfo, file_id: bytes, origin: int
    ) -> None:
        self.path, self.origin, self.counts = path, origin, Counts()
        self._fragments = FragmentWriter(
            lambda output: track.playable_in("mp4").add_to(output, TIME_BASE, info.rate),
            origin,
            tags=id_tags.for_stream({}, file_id),
        )
        self._unfinished = path.with_name(path.stem + RECORDING)
        self._file = create_recording(self._unfinished)
        sync_folder(path.parent)

    def write(self, frame: EncodedFrame) -> None:
        self._fragments.write(frame)
        self._flush()

    def finish(self) -> None:
        with self._file:
            self._fragments.close()
            self._flush()
            self._unfinished.rename(self.path)
        sync_folder(self.path.parent)

    def _flush(self) -> None:
        if fragments := self._fragments.take():
            self._file.write(fragments)
            self._file.flush()
            sync(self._file.fileno())
