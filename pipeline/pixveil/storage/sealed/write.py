"""Writes a sealed file: the covered copy, then the tracks and the original, encrypted."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.format.record_body import FrameEntry
from pixveil.format.sealed import ORIGINAL_SLICE, SealedRecordWriter
from pixveil.frame import Frame, Region
from pixveil.media.containers import jpeg, mp4, png
from pixveil.storage.header import SUFFIXES, WRAPPERS, Container
from pixveil.storage.sealed.covered import open_covered
from pixveil.storage.writer import FrameWriter, WritePlan
from pixveil.system.atomic import Output

_SPOOL_BYTES = 1 << 20  # of records kept in memory; more go to a nameless file
_MP4_BRANDS_BYTES = 256  # FFmpeg's `ftyp` box lies within these.


@contextmanager
def open_writer(
    output: Output, plan: WritePlan, key: FileKey, header: Header
) -> Iterator[FrameWriter]:
    assert plan.original
    container = next(each for each in Container if plan.suffix in SUFFIXES[each])
    # The original holds its own metadata, which may be large.
    source = plan.description | replace(plan.info, tags={}, video_tags={}, chapters=()).to_json()
    file = output.file
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(plan.target.parent)) as spool:
        # Records are made while the public part is still growing. They wait, encrypted.
        items = _ItemSink(spool, container)
        records = SealedRecordWriter(key, header, source, items.write)
        with open_covered(output, plan, key.core.file_id) as covered:
            yield _Describing(covered, records)
        _mark(file, container)
        file.seek(0)
        while piece := file.read(_SPOOL_BYTES):
            records.public.update(piece)
        spool.seek(0)
        shutil.copyfileobj(spool, file)
    items.file = file
    with plan.original() as original:
        while piece := original.read(ORIGINAL_SLICE):
            records.add_original(piece)
    records.finish()
    if container == Container.PNG:
        file.write(png.END)


@dataclass
class _ItemSink:
    file: IO[bytes]
    container: Container

    def write(self, item: bytes) -> None:
        self.file.write(WRAPPERS[self.container](item))


@dataclass
class _Describing:
    """Notes each frame's time and regions on its way to be covered."""

    covered: FrameWriter
    records: SealedRecordWriter

    def write(self, frame: Frame, regions: Sequence[Region]) -> None:
        self.records.add_frame(FrameEntry.of(frame, regions))
        self.covered.write(frame, regions)

    def write_side(self, packets: Iterable[bytes]) -> None:
        self.covered.write_side(packets)


def _mark(file: IO[bytes], container: Container) -> None:
    """Puts the marker near the front that tells a cut-off sealed file from an ordinary one."""
    file.seek(0)
    if container == Container.MP4:
        start = mp4.marked(file.read(_MP4_BRANDS_BYTES))
    else:
        start = (png.marked if container == Container.PNG else jpeg.marked)(file.read())
        file.truncate(0)
    file.seek(0)
    file.write(start)
