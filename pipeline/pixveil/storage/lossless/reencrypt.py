"""Writes a `regions` or `frames` file again under another key. Plaintext exists only in memory."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from pixveil.format import pixels, record_body
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.format.records import RecordWriter
from pixveil.frame import Frame
from pixveil.media import demux
from pixveil.media.containers import png
from pixveil.media.pictures import write as stills
from pixveil.media.video import side_streams
from pixveil.media.video.write import Extras, VideoWriter
from pixveil.storage.header import ProtectedFile
from pixveil.storage.lossless.public import block_part
from pixveil.storage.lossless.write import coding_for, repeated_blobs
from pixveil.storage.verified import VerifiedRecord
from pixveil.system.atomic import Output

_MUXER_TAGS = {"encoder", "duration"}


def reencrypt(
    protected: ProtectedFile,
    verified: Iterator[VerifiedRecord],
    old: FileKey,
    new: FileKey,
    header: Header,
    output: Output,
) -> None:
    """Record bodies are carried over whole, so fields that this release does not know survive."""
    records, first = RecordWriter(new, header), next(verified)

    def sealed(frame: Frame, source: VerifiedRecord, body: bytearray, *, sign: bool) -> bytes:
        pixels.encrypt(new, records.index, frame.pixels, source.entry.regions)
        flag = source.record.flag
        return records.seal_body(body, flag, frame.pixels, public=source.public, sign=sign)

    if not old.core.video:
        frame = first.decrypted(old)
        envelope = header.as_item() + sealed(frame, first, bytearray(first.record.body), sign=True)
        _write_picture(protected, frame, envelope, output)
        return
    description = first.record.contents.source or {}
    blobs = repeated_blobs(first.record.contents.blobs)
    sound = first.tracks("public_sound")
    tags, muted = _public_tags(protected), first.tracks("muted_sound")
    extras = Extras(blobs if sound else {}, tags, sound_only=True, skipped=muted)
    info, coding = first.info(old), coding_for(old.core)
    with VideoWriter(output.path, "matroska", info, coding, extras=extras, protected=True) as video:
        for each in chain([first], verified):
            frame, contents = each.decrypted(old), each.record.contents
            envelope, body = b"", bytearray(each.record.body)
            if video.starts_group(frame):
                envelope = header.as_item()
                if contents.source is None:  # Another writer's keyframes lie elsewhere.
                    repeated = replace(contents, source=description, blobs=blobs | contents.blobs)
                    body = record_body.encode(repeated)
            # The new block gets the FRAME's time, from which another muxer's may differ a little.
            public = block_part(frame.pts * frame.time_base, (), last=False)
            each = each._replace(public=public + each.public[len(public) :])
            envelope += sealed(frame, each, body, sign=bool(envelope))
            video.write_side(p for p in contents.packets if side_streams.payload(p)[0] in sound)
            video.write(frame, envelope)


def _write_picture(protected: ProtectedFile, frame: Frame, envelope: bytes, output: Output) -> None:
    """The other chunks stay as they are, since the record vouches for them."""
    with protected.open() as file:
        public = (part.read(file) for part in png.parts(file) if part.public)
        output.file.writelines(chunk for chunk in public if chunk[4:8] != b"IDAT")
    fresh = png.chunks(stills.encode_png(frame.pixels, {}, {}))
    output.file.writelines(png.chunk(kind, data) for kind, data in fresh if kind == b"IDAT")
    output.file.writelines([png.wrap(envelope), png.END])


def _public_tags(protected: ProtectedFile) -> dict[str, str]:
    with demux.open_container(protected.open, "matroska") as container:
        tags = container.metadata.items()
        return {name: text for name, text in tags if name.lower() not in _MUXER_TAGS}
