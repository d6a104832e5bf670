"""Copies the files that go with a dataset's footage, such as its labels, if they are asked for."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from pixveil.batch.tree import holds_no_footage
from pixveil.errors import BadInput, UsageError
from pixveil.media.source import open_file
from pixveil.system.atomic import atomic_output, check_target
from pixveil.system.textfile import split_names

# A side file is published as it is. LabelMe, for one, keeps the whole picture in its JSON.
_UNPUBLISHABLE = {
    "a picture": re.compile(
        rb"\xff\xd8\xff[\xdb\xe0-\xef]|\x89PNG\r\n|/9j/[2-7][A-Za-z0-9+/]{32}|iVBORw0KGgo"
    ),
    "a secret key": re.compile(rb"(?i)AGE-SECRET-KEY-|AGE-PLUGIN-|PRIVATE KEY-----"),
    "a regions document": re.compile(rb'"pixveil_regions"'),
}
_OPAQUE = {".docx", ".pdf", ".xlsx", ".zip"}  # They compress what they hold.
_PIECE_BYTES = 1 << 20
_OVERLAP_BYTES = 64  # Longer than anything that is searched for.


def parse_suffixes(names: Iterable[str]) -> frozenset[str]:
    """From extensions as users type them, such as `txt`, `.json` or `*.xml`."""
    suffixes = frozenset(f".{name.lstrip('*.').lower()}" for name in split_names(names))
    for suffix in sorted(suffixes):
        if suffix in _OPAQUE or not holds_no_footage(Path(f"file{suffix}")):
            raise UsageError(
                f"a {suffix} file may show people, so it is not copied as a side file",
                "name extensions such as txt, json, xml, csv or yaml",
            )
    return suffixes


def is_copied(source: Path, target: Path) -> bool:
    return os.path.isfile(target) and filecmp.cmp(source, target, shallow=False)  # noqa: PTH113


def check(source: Path, target: Path, *, force: bool, inputs: Iterable[Path]) -> None:
    """Raises unless `source` may be published under the name `target`."""
    check_target(target, force=force, sources=[source, *inputs])
    with open_file(source) as file:
        tail = b""
        while piece := file.read(_PIECE_BYTES):
            for what, pattern in _UNPUBLISHABLE.items():
                if pattern.search(tail + piece):
                    raise BadInput(f"{source} holds {what}, so it is not copied")
            tail = piece[-_OVERLAP_BYTES:]


def copy(source: Path, target: Path, *, force: bool) -> None:
    with open_file(source) as file, atomic_output(target, force=force) as output:
        shutil.copyfileobj(file, output.file)
