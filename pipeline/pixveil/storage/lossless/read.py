"""Reads `regions` and `frames` files: one record for each frame, in a PNG or in Matroska."""

import io
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from pixveil import limits
from pixveil.errors import DamagedFile, TruncatedFile
from pixveil.format import wire
from pixveil.format.filekey import FileKey
from pixveil.format.header import Core, Header
from pixveil.format.record_body import FrameEntry, PublicTag
from pixveil.format.records import open_record
from pixveil.format.sealed import tag_of
from pixveil.frame import SECOND, Layout, Pixels, overlaps
from pixveil.media.containers import matroska, png
from pixveil.media.containers.matroska import Block, MatroskaReader
from pixveil.media.containers.spliced import Spliced
from pixveil.media.info import Opener
from pixveil.media.pictures import read as picture
from pixveil.media.source import open_file
from pixveil.media.video import side_streams
from pixveil.media.video.muting import Sound
from pixveil.media.video.write import VideoWriter
from pixveil.storage.gaps import Gap
from pixveil.storage.header import Container, ProtectedFile
from pixveil.storage.lossless.public import PublicSound, block_part, check_container
from pixveil.storage.lossless.write import coding_for
from pixveil.storage.reader import ModeReader
from pixveil.storage.verified import VerifiedFrame, VerifiedRecord

_ENVELOPE_BYTES = limits.RECORD_BYTES + 2 * limits.SEALED_ITEM_BYTES
_TIME_TOLERANCE = Fraction(1, 1000)  # Matroska counts milliseconds.


def open_reader(path: Path, key: FileKey) -> ModeReader:
    return _VideoReader(path, key) if key.core.video else _PictureReader(path, key)


class _LosslessReader(ModeReader):
    def frames(self, start: int, end: int) -> Generator[VerifiedFrame]:
        with closing(self.records()) as records:
            for verified in records:
                if verified.record.index == 0:
                    self.info, self.blobs = verified.info(self.key), verified.record.contents.blobs
                if overlaps(verified.entry, start, end):
                    yield self._frame(verified)

    def noting_gaps(
        self, intact: Iterable[VerifiedRecord], gaps: list[Gap]
    ) -> Iterator[VerifiedRecord]:
        reached, ended = 0, False
        for verified in intact:
            if verified.record.index > reached:
                gaps.append(Gap("frames", reached, verified.record.index))
            reached, ended = verified.record.index + 1, verified.record.is_last
            yield verified
        if not ended:
            gaps.append(Gap("frames", reached, None))

    def _frame(self, verified: VerifiedRecord, *, follows: bool = True) -> VerifiedFrame:
        record, stored, _ = verified
        assert stored is not None

        def plain() -> Pixels:
            return VerifiedRecord(record, stored.copy()).decrypted(self.key).pixels

        return VerifiedFrame(verified.entry, plain, stored, follows)

    def _verify(self, envelope: bytes, stored: Pixels, header: Header | None) -> VerifiedRecord:
        record = open_record(self.key, record_in(envelope, header), stored)
        if [entry.index for entry in record.contents.frames] != [record.index]:
            raise DamagedFile("the record does not describe its frame")
        return VerifiedRecord(record, stored)


class _PictureReader(_LosslessReader):
    def intact_frames(self, start: int) -> Generator[VerifiedFrame]:
        with open_file(self.path) as file:
            verified = self._read(file, None)
        self.blobs = verified.record.contents.blobs
        yield self._frame(verified)

    def _checked(self, protected: ProtectedFile, file: BinaryIO) -> Generator[VerifiedRecord]:
        protected.require(Container.PNG)
        public = picture_tag(file)
        verified = self._read(file, protected.header)
        if verified.record.contents.public != public:
            raise DamagedFile("the picture's metadata was altered")
        yield verified._replace(public=bytes(public))

    def _scavenged(self, file: BinaryIO) -> Generator[VerifiedRecord]:
        with suppress(DamagedFile):
            yield self._read(file, None)

    def _read(self, file: BinaryIO, header: Header | None) -> VerifiedRecord:
        return self._verify(*stored_picture(file, self.key.core), header)


class _VideoReader(_LosslessReader):
    _seeking: MatroskaReader | None = None

    def close(self) -> None:
        if self._seeking:
            self._seeking.close()
        self._seeking = None

    @contextmanager
    def sound(self) -> Iterator[Sound | None]:
        with closing(self.intact_records()) as records:
            first = next((each for each in records if each.record.contents.source), None)
            if not (first and (template := first.record.contents.blobs.get(side_streams.TEMPLATE))):
                yield None
                return
            packets = (p for each in chain([first], records) for p in each.record.contents.packets)
            yield Sound(template, packets, skipped=first.muted_copies)

    def intact_frames(self, start: int) -> Generator[VerifiedFrame]:
        if not start:  # The first cue may be damaged, or lie after the first intact frame.
            self.close()
        video = self._seeking = self._seeking or self._open_despite_damage()
        self.duration = round(video.seconds * SECOND)
        if start:
            video.seek(start / SECOND)
        previous = None
        for block in video.blocks():
            try:
                verified = self._read(video, block, None)
                _check_time(block, verified.entry)
                record = verified.record
                if previous and record.index <= previous.index:
                    continue
                if record.contents.source is not None:
                    self.info = verified.info(self.key)
            except DamagedFile:
                continue
            follows = previous is not None and record.previous == previous.digest
            yield self._frame(verified, follows=follows)
            if record.is_last:
                return
            previous = record
        raise TruncatedFile("the file is cut short")

    def _checked(self, protected: ProtectedFile, file: BinaryIO) -> Generator[VerifiedRecord]:
        protected.require(Container.MATROSKA)
        matroska.check_length(file)
        sound = PublicSound(())
        with closing(MatroskaReader(protected.open)) as video:
            for number, block in enumerate(video.blocks(), 1):
                self.position = block.packet.pos or 0
                try:
                    verified = self._read(video, block, protected.header)
                    _check_time(block, verified.entry)
                except DamagedFile as error:
                    raise DamagedFile(f"frame {number}: {error}") from None
                if number == 1:
                    sound = PublicSound(verified.tracks("public_sound"))
                    if video.track_types != ["video", *["audio"] * len(sound.digests())]:
                        raise DamagedFile("a track was added or removed")
                sound.add(verified.record.contents.packets)
                assert block.seconds is not None
                public = block_part(block.seconds, sound.digests(), last=verified.record.is_last)
                yield verified._replace(public=public)
            if video.sound_digests() != sound.digests():
                raise DamagedFile("the public sound was altered")
        check_container(file, self.key.core)

    def _scavenged(self, file: BinaryIO) -> Generator[VerifiedRecord]:
        found = False
        for verified in self._intact_blocks(lambda: open_file(self.path)):
            found = True
            yield verified
        # The damage is then before the frames, in a part that the core lets us write again.
        if not found and (opener := self._with_fresh_head()):
            yield from self._intact_blocks(opener)

    def _intact_blocks(self, opener: Opener) -> Iterator[VerifiedRecord]:
        with suppress(DamagedFile), closing(MatroskaReader(opener)) as video:
            for block in video.blocks():
                with suppress(DamagedFile):
                    yield self._read(video, block, None)

    def _read(self, video: MatroskaReader, block: Block, header: Header | None) -> VerifiedRecord:
        core = self.key.core
        stored = video.decode(block, (core.width, core.height), core.layout)
        return self._verify(block.envelope, stored, header)

    def _open_despite_damage(self) -> MatroskaReader:
        try:
            return MatroskaReader(lambda: open_file(self.path))
        except DamagedFile:
            if (opener := self._with_fresh_head()) is None:
                raise
            return MatroskaReader(opener)

    def _with_fresh_head(self) -> Opener | None:
        """The file's frames behind a Matroska header that is written anew."""
        with open_file(self.path) as file:
            if (start := matroska.first_cluster(file)) is None:
                return None
        head, coding = io.BytesIO(), coding_for(self.key.core)
        with VideoWriter(head, "matroska", self.info, coding, muxer_options={"live": "1"}) as video:
            video.start()
        return lambda: Spliced.open(head.getvalue(), open_file(self.path), start)


def record_in(envelope: bytes, header: Header | None) -> bytes:
    """With no `header`, a repeated one is not looked at."""
    match list(wire.items(envelope)):
        case [(wire.HEADER, repeated), (wire.RECORD, body)]:
            if header and repeated != bytes(header):
                raise DamagedFile("a copy of the header was altered")
        case [(wire.RECORD, body)]:
            pass
        case _:
            raise DamagedFile("the record is missing")
    return body


def picture_tag(file: BinaryIO) -> PublicTag:
    public = b"".join(part.read(file) for part in list(png.parts(file)) if part.public)
    return tag_of(png.without_pixels(public))


def stored_picture(file: BinaryIO, core: Core) -> tuple[bytes, Pixels]:
    """A PNG's envelope, and its stored pixels."""
    # Deflate grows noise by under 1%, and public metadata is a copy of what the record holds.
    frame_bytes = core.width * core.height * core.layout.channels * core.layout.dtype.itemsize
    if file.seek(0, os.SEEK_END) > 2 * (frame_bytes + _ENVELOPE_BYTES):
        raise DamagedFile("the file is far larger than its picture")
    file.seek(0)
    bare, envelope = png.pixels_and_envelope(file.read())
    fits = png.stated_size(bare) == (core.width, core.height)
    stored = picture.decode(bare) if fits else None
    if stored is None or Layout.of(stored) != core.layout:
        raise DamagedFile("the picture was altered")
    return envelope, stored


def _check_time(block: Block, entry: FrameEntry) -> None:
    if block.seconds is None or abs(block.seconds - entry.pts * entry.time_base) >= _TIME_TOLERANCE:
        raise DamagedFile("its time was altered")
