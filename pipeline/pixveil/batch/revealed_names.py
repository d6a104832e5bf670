"""Names the outputs when a whole folder is revealed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from pixveil.batch.tree import Names
from pixveil.errors import PixveilError
from pixveil.keys import identities as keys
from pixveil.storage.modes import mode_of
from pixveil.storage.reader import ModeReader
from pixveil.storage.unlock import unlock_despite_damage

# Anyone with the public key can write a stored name, so nothing else is taken from it.
_EXTENSION = re.compile(r"\.[A-Za-z0-9]{1,8}\Z")


def revealed_names(
    files: Sequence[Path], source: Path, output: Path, identities: Sequence[keys.Identity]
) -> Iterator[tuple[Path, Path]]:
    """Pairs each of the files under `source` with a path of its own under `output`."""
    folders = {output / parent for path in files for parent in path.relative_to(source).parents}
    names = Names([*files, *folders])
    for path in files:
        suffix = _suffix(path, identities)
        stem = path.stem.removesuffix(suffix) or path.stem
        yield path, names.first_free(output / path.parent.relative_to(source), [stem], suffix)


def _suffix(path: Path, identities: Sequence[keys.Identity]) -> str:
    with suppress(PixveilError):  # Revealing the file reports it.
        reader = unlock_despite_damage(path, identities)
        mode = mode_of(reader.key)
        if mode.keeps_packets:
            return ".mkv"  # It holds every codec.
        if not mode.keeps_original:
            return mode.default_suffix(video=reader.key.core.video)
        if found := _EXTENSION.search(_stored_name(reader)):
            return found[0]
    return path.suffix


def _stored_name(reader: ModeReader) -> str:
    with closing(reader.intact_records()) as records:
        first = next(records, None)
    return str((first.record.contents.source or {}).get("name")) if first else ""
