"""Copies a protected file with other envelopes, as `grant` and `rekey` do."""

from collections.abc import Callable
from typing import BinaryIO

from pixveil.format.header import Mode
from pixveil.media.containers import matroska_edit, png
from pixveil.storage.header import WRAPPERS, Container, ProtectedFile, read_item


def copy(protected: ProtectedFile, target: BinaryIO, edit: Callable[[bytes], bytes]) -> None:
    """Copies the public bytes, and what `edit` makes of each envelope."""
    container = protected.container
    with protected.open() as file:
        if container == Container.MATROSKA:
            matroska_edit.copy(file, target, edit)
            return
        split: list[bytes] = []  # Only a sealed PNG has one item to a chunk.
        for part in protected.parts(file):
            if part.public:
                target.writelines(part.pieces(file))
            elif container == Container.PNG and protected.header.core.mode != Mode.SEALED:
                split.append(part.read(file))
            else:
                target.write(WRAPPERS[container](edit(read_item(file, part))))
        if split:
            target.write(png.wrap(edit(b"".join(split))))
        if container == Container.PNG:
            target.write(png.END)
