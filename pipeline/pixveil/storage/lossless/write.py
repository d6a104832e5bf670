"""Writes `regions` and `frames` files, in which the stored pixels are the ciphertext."""

from collections.abc import Iterable, Sequence

from pixveil import limits
from pixveil.errors import LimitExceeded
from pixveil.format import pixels
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header, Mode
from pixveil.format.record_body import Contents, FrameEntry
from pixveil.format.records import Flag, RecordWriter
from pixveil.format.sealed import tag_of
from pixveil.frame import Frame, Region
from pixveil.media.containers import png
from pixveil.media.pictures import depth, icc
from pixveil.media.pictures import write as stills
from pixveil.media.video import side_streams
from pixveil.media.video.write import Coding, VideoWriter
from pixveil.storage.writer import Task
from pixveil.system.threads import with_last


def write_picture(task: Task, key: FileKey, header: Header) -> None:
    ((frame, regions),) = task.found
    records = RecordWriter(key)
    blobs = task.public.blobs
    if key.core.mode == Mode.REGIONS:
        blobs = blobs | _viewing_blobs(task, frame, regions)
    entry = _encrypt(key, records, frame, regions)
    picture = png.marked(stills.encode_png(frame.pixels, blobs, task.public.tags))
    tag = tag_of(png.without_pixels(picture))
    contents = Contents([entry], task.description, task.source.blobs, public=tag)
    envelope = header.as_item() + records.seal(contents, Flag.ENDED, frame.pixels)
    task.output.file.writelines([picture, png.wrap(envelope), png.END])


def _viewing_blobs(task: Task, frame: Frame, regions: Sequence[Region]) -> dict[str, bytes]:
    """The stored pixels must stay exact, so only a profile can make them look right."""
    if depth.narrow_band(frame.pixels, regions):
        task.summary.warn(
            "its 16-bit samples use a narrow range, and stay exact, so the public picture "
            "looks flat. --mode sealed stretches them"
        )
    if not task.public.profile:
        return {}
    if profile := icc.anonymous(task.public.profile):
        return {"icc": profile}
    task.summary.warn(
        "the public picture's colours are off, as its profile is more than primaries and curves. "
        "--mode sealed converts them, and --keep-metadata ICC publishes the whole profile"
    )
    return {}


def write_video(task: Task, key: FileKey, header: Header) -> None:
    source, records = task.source, RecordWriter(key)
    coding = Coding.NOISE if key.core.mode == Mode.FRAMES else Coding.LOSSLESS
    extras = task.public.as_extras()
    # Every group repeats what is needed to start there, but not the bulky attachments.
    repeated = {name: blob for name, blob in source.blobs.items() if name == side_streams.TEMPLATE}
    with VideoWriter(
        task.output.path, "matroska", source.info, coding, extras=extras, protected=True
    ) as video:
        for (frame, regions), last in with_last(task.found):
            packets = _fitting(source.side_packets(None if last else frame.seconds))
            contents = Contents([_encrypt(key, records, frame, regions)], packets=packets)
            envelope = b""
            if video.starts_group(frame):
                envelope = header.as_item()
                contents.source = task.description
                contents.blobs = repeated if frame.index else source.blobs
            envelope += records.seal(contents, Flag.ENDED if last else Flag.MORE, frame.pixels)
            video.write_side(contents.packets)
            video.write(frame, envelope)


def _encrypt(
    key: FileKey, records: RecordWriter, frame: Frame, regions: Sequence[Region]
) -> FrameEntry:
    """Encrypts `frame` in place, for the record that is sealed next."""
    regions = pixels.encryptable(regions, frame.pixels)
    pixels.encrypt(key, records.index, frame.pixels, regions)
    return FrameEntry.of(frame, regions)


def _fitting(packets: Iterable[bytes]) -> list[bytes]:
    taken, size = [], 0
    for packet in packets:
        taken.append(packet)
        if (size := size + len(packet)) > limits.RECORD_BYTES:
            raise LimitExceeded(
                f"over {limits.RECORD_BYTES >> 20} MiB of sound plays during a single frame",
                "--mode sealed has no such limit",
            )
    return taken
