"""Walks folders, and hands out names that no two files share."""

import os
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from pixveil.errors import BadInput, NotProtected, PixveilError, UsageError
from pixveil.storage.header import ProtectedFile, is_marked
from pixveil.storage.modes import PICTURE_SUFFIXES, VIDEO_SUFFIXES

OWN_PREFIX = ".pixveil-"
"""Starts the name of all that pixveil keeps in a folder for itself."""

# Recorders use all manner of extensions, so only those known to hold no footage are passed over.
_NOT_FOOTAGE = re.compile(
    r"(?i)\.(aae|csv|db|docx|html|idx|ini|json|log|md|md5|mp3|nfo|pdf|pub|sha256|srt|toml|txt|vtt"
    r"|wav|xlsx|xml|xmp|ya?ml|zip)"
)

OnError = Callable[[Path, BadInput], None]


def _raise(path: Path, error: BadInput) -> None:
    raise error


def walk(
    folder: Path,
    *,
    without: Path | None = None,
    on_error: OnError = _raise,
    known: Container[str] = (),
) -> list[Path]:
    """Every file under `folder`, in order of name, but none under the subfolder `without`.

    A linked folder is entered once, and only if the walk does not reach it by its real name.
    The relative paths in `known` are passed over, which is quick even for very many.
    """
    seen: set[Path] = set()
    if without and without.resolve() != folder.resolve():
        seen.add(without.resolve())
    files, folders, links = [], [folder], list[Path]()
    while folders or links:
        current = folders.pop() if folders else links.pop()
        if (real := current.resolve()) in seen:
            continue
        seen.add(real)
        try:
            names = os.listdir(current)  # noqa: PTH208
        except OSError as error:
            on_error(current, BadInput(f"cannot read {current}: {error.strerror}"))
            continue
        prefix = "".join(f"{part}/" for part in current.relative_to(folder).parts)
        paths = [
            current / n for n in names if not (n.startswith(OWN_PREFIX) or prefix + n in known)
        ]
        for path in sorted(paths, reverse=True):
            if not os.path.isdir(path):  # noqa: PTH112 (never raises)
                files.append(path)
            elif path.is_symlink():
                links.append(path)
            else:
                folders.append(path)
    return sorted(files)


def protected_files(
    folder: Path, *, without: Path | None = None, known: Container[str] = ()
) -> list[Path]:
    """The protected files under `folder`, damaged ones included, in order of name."""
    return [path for path in walk(folder, without=without, known=known) if may_be_protected(path)]


def footage_in(folder: Path) -> list[Path]:
    """The files under `folder` that `protect` would take, in order of name."""
    return [path for path in walk(folder) if not why_no_input(path)]


def why_no_input(path: Path) -> str | None:
    if holds_no_footage(path):
        return "it is not a picture or video"
    with suppress(BadInput):  # It is reported when its turn comes.
        if is_marked(path):
            return "it is already protected"
    return None


def holds_no_footage(path: Path) -> bool:
    """Judges by the name alone."""
    housekeeping = path.name.startswith("._") or (path.name.startswith(".") and not path.suffix)
    return housekeeping or bool(_NOT_FOOTAGE.fullmatch(path.suffix))


def has_output_suffix(path: Path) -> bool:
    if path.name.startswith("._"):  # macOS keeps a file's attributes under such a name.
        return False
    return path.suffix.lower() in VIDEO_SUFFIXES | PICTURE_SUFFIXES


def may_be_protected(path: Path) -> bool:
    """True for an unreadable file with a likely name, so that whoever opens it reports why."""
    try:
        if is_marked(path):
            return True
        if has_output_suffix(path):
            ProtectedFile(path)  # Damage, or a remux, may have taken the marker alone.
    except NotProtected:
        return False
    except PixveilError:
        pass
    return has_output_suffix(path)


def check_folder(output: Path) -> None:
    if not output.is_dir() and (os.path.lexists(output) or has_output_suffix(output)):
        raise UsageError(f"the output has to be a folder, and {output} is not one")


class Names:
    """Paths that are spoken for, compared as a file system that ignores case would."""

    def __init__(self, taken: Iterable[Path] = ()) -> None:
        self._taken: set[str] = set()
        for path in taken:
            self.take(path)

    def take(self, path: Path) -> None:
        self._taken.add(_folded(path))

    def __contains__(self, path: Path) -> bool:
        return _folded(path) in self._taken

    def first_free(self, folder: Path, stems: list[str], suffix: str) -> Path:
        """Takes the first free name: one of `stems`, or else the last with a number."""
        numbered: Iterator[str] = (f"{stems[-1]}-{number}" for number in count(2))
        paths = (folder / (stem + suffix) for stem in chain(stems, numbered))
        path = next(path for path in paths if path not in self)
        self.take(path)
        return path


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()
