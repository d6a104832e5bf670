"""Writes a protected file again under another key. Plaintext exists only in memory."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from pixveil.errors import DamagedFile
from pixveil.format import pixels, record_body, wire
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header, Mode
from pixveil.format.records import RecordWriter
from pixveil.frame import Frame
from pixveil.media import demux
from pixveil.media.containers import png
from pixveil.media.pictures import write as stills
from pixveil.media.video import side_streams
from pixveil.media.video.write import Coding, Extras, VideoWriter
from pixveil.storage import rewrite
from pixveil.storage.reader import ProtectedFile, VerifiedRecord
from pixveil.system.atomic import Output
from pixveil.system.threads import Progress

_MUXER_TAGS = {"encoder", "duration"}


class Rewriter:
    """Record bodies are carried over whole, so fields that this release does not know survive."""

    def __init__(
        self, protected: ProtectedFile, old: FileKey, new: FileKey, header: Header, output: Output
    ) -> None:
        self._protected = protected
        self._old, self._new = old, new
        self._header = header.as_item()
        self._output = output
        self._records = RecordWriter(new)

    def write(self, verified: Iterator[VerifiedRecord], progress: Progress) -> None:
        """Reads `verified` to its end, where its last checks are made."""
        core = self._old.core
        if core.mode == Mode.SEALED:
            self._sealed(verified, progress)
        elif core.video:
            self._video(verified, progress)
        else:
            self._picture(next(verified))
        if next(verified, None):
            raise _changed()

    def _sealed(self, verified: Iterator[VerifiedRecord], progress: Progress) -> None:
        def resealed(item: bytes) -> bytes:
            if item.startswith(wire.HEADER):
                return self._header
            if (opened := next(verified, None)) is None:
                raise _changed()
            return self._records.seal_body(bytearray(opened.record.body), opened.record.flag)

        rewrite.copy(self._protected, self._output.file, resealed, progress)

    def _picture(self, opened: VerifiedRecord) -> None:
        frame, record = self._reencrypted(opened, bytearray(opened.record.body))
        fresh = png.chunks(stills.encode_png(frame.pixels, {}, {}))
        data = [png.chunk(kind, data) for kind, data in fresh if kind == b"IDAT"]
        target = self._output.file
        # The other chunks stay as they are, since the record vouches for them.
        with self._protected.open() as file:
            for part in (part for part in png.parts(file) if part.public):
                if (chunk := part.read(file))[4:8] == b"IDAT":
                    target.writelines(data)
                    data = []
                else:
                    target.write(chunk)
        target.writelines([png.wrap(self._header + record), png.END])

    def _video(self, verified: Iterator[VerifiedRecord], progress: Progress) -> None:
        first = next(verified)
        source, blobs = first.record.contents.source or {}, first.record.contents.blobs
        template = {name: blob for name, blob in blobs.items() if name == side_streams.TEMPLATE}
        sound = source.get("public_sound") or []
        extras = Extras(template if sound else {}, self._public_tags(), sound_only=True)
        coding = Coding.NOISE if self._old.core.mode == Mode.FRAMES else Coding.LOSSLESS
        info = first.info(self._old)
        with VideoWriter(
            self._output.path, "matroska", info, coding, extras=extras, protected=True
        ) as video:
            for opened in chain([first], verified):
                contents, entry = opened.record.contents, opened.entry
                assert opened.stored is not None
                starts = video.starts_group(Frame(opened.stored, 0, entry.pts, 0, entry.time_base))
                body = bytearray(opened.record.body)
                if starts and contents.source is None:  # Another writer's keyframes lie elsewhere.
                    repeated = replace(contents, source=source, blobs=template | contents.blobs)
                    body = record_body.encode(repeated)
                frame, record = self._reencrypted(opened, body)
                video.write_side(p for p in contents.packets if side_streams.payload(p)[0] in sound)
                video.write(frame, self._header + record if starts else record)
                progress(self._protected.position, 2 * self._protected.size)

    def _reencrypted(self, opened: VerifiedRecord, body: bytearray) -> tuple[Frame, bytes]:
        frame = opened.decrypted(self._old)
        pixels.encrypt(self._new, self._records.index, frame.pixels, opened.entry.regions)
        return frame, self._records.seal_body(body, opened.record.flag, frame.pixels)

    def _public_tags(self) -> dict[str, str]:
        with demux.open_container(self._protected.open, "matroska") as container:
            tags = container.metadata.items()
            return {name: text for name, text in tags if name.lower() not in _MUXER_TAGS}


def _changed() -> DamagedFile:
    return DamagedFile("the file changed while it was read")
