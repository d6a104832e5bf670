"""Writes `regions` and `frames` files, in which the stored pixels are the ciphertext."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from pixveil import limits
from pixveil.errors import LimitExceeded
from pixveil.format import pixels, record_body
from pixveil.format.filekey import FileKey
from pixveil.format.header import Core, Header, Mode
from pixveil.format.record_body import Contents, FrameEntry
from pixveil.format.records import Flag, RecordWriter
from pixveil.format.sealed import tag_of
from pixveil.frame import Frame, Region
from pixveil.media.containers import png
from pixveil.media.pictures import depth, icc
from pixveil.media.pictures import write as stills
from pixveil.media.video import side_streams
from pixveil.media.video.encode import Coding
from pixveil.media.video.write import VideoWriter
from pixveil.storage.lossless.public import PublicSound, block_part
from pixveil.storage.writer import FrameWriter, WritePlan
from pixveil.system.atomic import Output


@contextmanager
def open_writer(
    output: Output, plan: WritePlan, key: FileKey, header: Header
) -> Iterator[FrameWriter]:
    if not plan.info.video:
        yield _EncryptedPicture(output, plan, key, header)
        return
    coding, extras = coding_for(key.core), plan.public.as_extras()
    with VideoWriter(
        output.path, "matroska", plan.info, coding, extras=extras, protected=True
    ) as video:
        writer = _EncryptedVideo(video, plan, key, header)
        yield writer
        writer.finish()


def coding_for(core: Core) -> Coding:
    return Coding.NOISE if core.mode == Mode.FRAMES else Coding.LOSSLESS


def repeated_blobs(blobs: dict[str, bytes]) -> dict[str, bytes]:
    """Every keyframe repeats what is needed to start there, but not the bulky attachments."""
    return {name: blob for name, blob in blobs.items() if name == side_streams.TEMPLATE}


class _Encrypting:
    def __init__(self, plan: WritePlan, key: FileKey, header: Header) -> None:
        self._plan, self._key, self._header = plan, key, header.as_item()
        self._records = RecordWriter(key, header)
        self._source = plan.description | {"public_sound": plan.public.sound_tracks}
        if plan.public.muted_tracks:
            self._source["muted_sound"] = plan.public.muted_tracks
        self._source |= plan.info.to_json()

    def _encrypt(self, frame: Frame, regions: Sequence[Region]) -> FrameEntry:
        """Encrypts `frame` in place, for the record that is sealed next."""
        regions = pixels.encryptable(regions, frame.pixels)
        pixels.encrypt(self._key, self._records.index, frame.pixels, regions)
        return FrameEntry.of(frame, regions)


class _EncryptedPicture(_Encrypting):
    def __init__(self, output: Output, plan: WritePlan, key: FileKey, header: Header) -> None:
        super().__init__(plan, key, header)
        self._file = output.file

    def write(self, frame: Frame, regions: Sequence[Region]) -> None:
        public = self._plan.public
        blobs = public.blobs
        if self._key.core.mode == Mode.REGIONS:
            blobs = blobs | self._viewing_blobs(frame, regions)
        entry = self._encrypt(frame, regions)
        picture = png.marked(stills.encode_png(frame.pixels, blobs, public.tags))
        tag = tag_of(png.without_pixels(picture))
        contents = Contents([entry], self._source, self._plan.blobs, public=tag)
        envelope = self._header + self._records.seal(contents, Flag.ENDED, frame.pixels)
        self._file.writelines([picture, png.wrap(envelope), png.END])

    def write_side(self, packets: Iterable[bytes]) -> None:
        """A picture has none."""

    def _viewing_blobs(self, frame: Frame, regions: Sequence[Region]) -> dict[str, bytes]:
        """The stored pixels must stay exact, so only a profile can make them look right."""
        plan = self._plan
        if depth.narrow_band(frame.pixels, regions):
            plan.warn(
                "its 16-bit samples use a narrow range, and stay exact, so the public picture "
                "looks flat. --mode sealed stretches them"
            )
        if not plan.public.profile:
            return {}
        if profile := icc.anonymous(plan.public.profile):
            return {"icc": profile}
        plan.warn(
            "the public picture's colours are off, as its profile is more than primaries and "
            "curves. --mode sealed converts them, and --keep-metadata ICC publishes it whole"
        )
        return {}


class _EncryptedVideo(_Encrypting):
    """Holds one frame back, since a record says whether it is the last."""

    def __init__(self, video: VideoWriter, plan: WritePlan, key: FileKey, header: Header) -> None:
        super().__init__(plan, key, header)
        self._video = video
        self._sound = PublicSound(plan.public.sound_tracks if key.signer else ())
        self._held: tuple[Frame, Contents] | None = None
        self._packets: list[bytes] = []  # since the held frame
        self._packet_bytes = 0

    def write(self, frame: Frame, regions: Sequence[Region]) -> None:
        if self._held:
            self._store(*self._held, Flag.MORE)
        self._held = frame, Contents([self._encrypt(frame, regions)], packets=self._packets)
        self._packets, self._packet_bytes = [], 0

    def write_side(self, packets: Iterable[bytes]) -> None:
        for packet in packets:
            self._packets.append(packet)
            self._packet_bytes += len(packet)
            if self._packet_bytes > limits.RECORD_BYTES:
                raise LimitExceeded(
                    f"over {limits.RECORD_BYTES >> 20} MiB of sound plays during a single frame",
                    "--mode sealed has no such limit",
                )

    def finish(self) -> None:
        assert self._held
        frame, contents = self._held
        contents.packets += self._packets
        self._store(frame, contents, Flag.ENDED)

    def _store(self, frame: Frame, contents: Contents, flag: Flag) -> None:
        envelope, blobs = b"", self._plan.blobs
        if keyframe := self._video.starts_group(frame):
            envelope, contents.source = self._header, self._source
            contents.blobs = repeated_blobs(blobs) if frame.index else blobs
        self._sound.add(contents.packets)
        seconds, body = frame.pts * frame.time_base, record_body.encode(contents)
        public = block_part(seconds, self._sound.digests(), last=flag != Flag.MORE)
        envelope += self._records.seal_body(body, flag, frame.pixels, public=public, sign=keyframe)
        self._video.write_side(contents.packets)
        self._video.write(frame, envelope)
