"""What `protect`, `reveal` and `verify` do with many files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pixveil.cli import console
from pixveil.errors import DamagedFile, NotProtected, PixveilError, WrongKey
from pixveil.jobs.summary import Summary


def reveal_folder(
    source: Path,
    output: Path,
    identity: list[str] | None,
    reveal_one: Callable[[Path, Path], Summary],
) -> None:
    """Mirrors the protected files under `source` into `output`. A bad file stops no other."""
    from pixveil.jobs.batch import originals, protected_files, tree
    from pixveil.veil import keys

    tree.check_folder(output)
    identities = keys.load_identities(identity or None)
    if not (files := protected_files(source)):
        raise NotProtected(f"{source} holds no protected file")
    errors: list[PixveilError] = []
    with console.progress_bar(source.name) as progress:
        pairs = originals.revealed_names(files, source, output, identities)
        for done, (path, target) in enumerate(pairs):
            progress(done, len(files))
            try:
                summary = reveal_one(path, target)
            except PixveilError as error:
                errors.append(_shown(path, error))
                continue
            console.report("salvaged" if summary.damage else "revealed", summary)
            for gap in summary.gaps:
                console.say("missing:", "yellow", str(gap))
            if summary.damage:
                errors.append(DamagedFile(summary.damage))
    if errors:
        raise _gravest(errors)(f"{len(errors):,} of {len(files):,} files were not revealed whole")


def _shown(path: Path, error: PixveilError) -> PixveilError:
    console.error(str(error) if str(path) in str(error) else f"{path}: {error}", error.hint)
    return error


def _gravest(errors: Sequence[PixveilError]) -> type[PixveilError]:
    kinds = (kind for kind in (DamagedFile, WrongKey) if any(isinstance(e, kind) for e in errors))
    return next(kinds, PixveilError)
