"""Writes `regions` and `frames` files, in which the stored pixels are the ciphertext."""

from collections.abc import Sequence

from pixveil.frame import Frame, Region
from pixveil.jobs.stages import with_last
from pixveil.jobs.task import Task
from pixveil.media import png, stills, tracks
from pixveil.media.writer import Coding, VideoWriter
from pixveil.veil import pixels
from pixveil.veil.fields import Contents, FrameEntry
from pixveil.veil.filekey import FileKey
from pixveil.veil.header import Header, Mode
from pixveil.veil.records import Flag, RecordWriter


def write_picture(task: Task, key: FileKey, header: Header) -> None:
    ((frame, regions),) = task.found
    contents = Contents(source=task.description, blobs=task.source.blobs)
    record = _seal(key, RecordWriter(key), frame, regions, contents, last=True)
    picture = stills.encode_png(frame.pixels, task.public.blobs, task.public.tags)
    task.output.file.writelines([png.marked(picture), png.wrap(header.as_item() + record), png.END])


def write_video(task: Task, key: FileKey, header: Header) -> None:
    source, records = task.source, RecordWriter(key)
    coding = Coding.NOISE if key.core.mode == Mode.FRAMES else Coding.LOSSLESS
    extras = task.public.as_extras()
    # Every group repeats what is needed to start there, but not the bulky attachments.
    repeated = {name: blob for name, blob in source.blobs.items() if name == tracks.TEMPLATE}
    with VideoWriter(
        task.output.path, "matroska", source.info, coding, extras=extras, protected=True
    ) as video:
        for (frame, regions), last in with_last(task.found):
            contents = Contents(packets=source.side_packets(None if last else frame.seconds))
            envelope = b""
            if video.starts_group(frame):
                envelope = header.as_item()
                contents.source = task.description
                contents.blobs = repeated if frame.index else source.blobs
            envelope += _seal(key, records, frame, regions, contents, last=last)
            video.write_side(contents.packets)
            video.write(frame, envelope)


def _seal(
    key: FileKey,
    records: RecordWriter,
    frame: Frame,
    regions: Sequence[Region],
    contents: Contents,
    *,
    last: bool,
) -> bytes:
    """Encrypts `frame` in place, and returns its record."""
    regions = pixels.encryptable(regions, frame.pixels)
    pixels.encrypt(key, records.index, frame.pixels, regions)
    contents.frames = [FrameEntry.of(frame, regions)]
    return records.seal(contents, Flag.ENDED if last else Flag.MORE, frame.pixels)
