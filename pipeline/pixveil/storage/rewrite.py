"""What `grant` and `rekey` share: a copy with other envelopes, and its check."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from pixveil.errors import BadInput, DamagedFile
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header, Mode
from pixveil.format.records import Record
from pixveil.media.containers import matroska_edit, mp4, png
from pixveil.storage.reader import PARTS, Container, ProtectedFile, read_item
from pixveil.storage.sealed.segment_names import is_being_recorded
from pixveil.system.atomic import Output
from pixveil.system.threads import Progress

_WRAPS: dict[Container, Callable[[bytes], bytes]] = {
    Container.PNG: png.wrap,
    Container.JPEG: bytes,
    Container.MP4: mp4.wrap,
}


def check_finished(path: Path) -> None:
    """Waiting for the recorder's lock would take as long as the segment, which is then renamed."""
    if is_being_recorded(path) and path.exists():
        raise BadInput(f"{path} is still being recorded", "try again once it has its final name")


def copy(
    protected: ProtectedFile, target: BinaryIO, edit: Callable[[bytes], bytes], progress: Progress
) -> None:
    """Copies the public bytes, and what `edit` makes of each envelope. Half of the progress."""
    container = protected.container
    assert container

    def edited(envelope: bytes) -> bytes:
        progress(min(target.tell(), protected.size), 2 * protected.size)
        return edit(envelope)

    with protected.open() as file:
        if container == Container.MATROSKA:
            matroska_edit.copy(file, target, edited)
            return
        split: list[bytes] = []  # Only a sealed PNG has one item to a chunk.
        for part in PARTS[container](file):
            if part.public:
                target.writelines(part.pieces(file))
            elif protected.header.core.mode == Mode.SEALED:
                target.write(_WRAPS[container](edited(read_item(file, part))))
            else:
                split.append(part.read(file))
        if split:
            target.write(png.wrap(edited(b"".join(split))))
        if container == Container.PNG:
            target.write(png.END)


def check(output: Output, key: FileKey, header: Header, progress: Progress) -> Record:
    """Verifies an unfinished file as a reader will, and returns its last record."""
    output.file.flush()
    written = ProtectedFile(Path(output.path))
    if written.header != header:
        raise DamagedFile("a copy of the header was altered")
    last: deque[Record] = deque(maxlen=1)
    for opened in written.records(key):
        last.append(opened.record)
        progress(written.size + written.position, 2 * written.size)
    return last[0]
