"""What `protect`, `reveal` and `verify` do with many files."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pixveil.cli import console
from pixveil.errors import BadInput, DamagedFile, NotProtected, PixveilError, WrongKey
from pixveil.jobs.summary import Summary

if TYPE_CHECKING:
    from pixveil.batch.plan import Item
    from pixveil.detect import DetectSettings
    from pixveil.jobs.options import Options
    from pixveil.jobs.verify import Verifier
    from pixveil.keys.identities import KeySources

_PROGRESS_SECONDS = 30  # Between two lines of progress.


class BatchWishes(NamedTuple):
    jobs: int | None
    scheduler: str | None
    dry_run: bool
    reports: list[Path]
    force: bool
    side_files: list[str]


def protect_many(
    sources: list[Path],
    output: Path | None,
    options: "Options",
    detection: "DetectSettings",
    recipients: list[str] | None,
    wishes: BatchWishes,
) -> None:
    from pixveil.batch.recipe import Recipe
    from pixveil.batch.report import check_report, write_report
    from pixveil.batch.run import BatchRun
    from pixveil.batch.side_files import parse_suffixes
    from pixveil.keys import identities as keys

    started = time.perf_counter()
    inputs = [*keys.key_files(recipients), *detection.files]
    if options.sign:
        inputs.append(options.sign.path)
    for path in wishes.reports:
        check_report(path, force=wishes.force, sources=[*sources, *inputs])
    side_suffixes = parse_suffixes(wishes.side_files)
    recipe = Recipe.of(options, detection, recipients, make_key=not wishes.dry_run)
    batch = BatchRun(
        sources, output, recipe, inputs=inputs, side_suffixes=side_suffixes, force=wishes.force
    )
    teller = _Teller(keeps_boxes=bool(wishes.reports))
    try:
        if wishes.dry_run:
            batch.plan()
            for item in batch.items:
                _list(item)
        else:
            with console.progress_bar("protecting") as progress:
                batch.run(
                    jobs=wishes.jobs,
                    scheduler=wishes.scheduler,
                    on_item=teller.tell,
                    progress=_logged(progress),
                )
    finally:
        teller.finish()
        for path in wishes.reports if batch.items else ():
            write_report(path, batch.items)
    counts = Counter(item.status.value for item in batch.items)
    total = len(batch.items) - counts["ignored"]
    if not any(item.status != "ignored" and not item.is_side_file for item in batch.items):
        raise BadInput("there is no picture or video to protect")
    wording = {"planned": "to protect", "skipped": "already done", "ignored": "not inputs"}
    facts = [f"{count:,} {wording.get(status, status)}" for status, count in counts.items()]
    if made := next((item.summary for item in batch.items if item.summary), None):
        facts.append(f"{made.mode} mode")
    models = {item.summary.model for item in batch.items if item.summary and item.summary.model}
    facts += [f"model {model}" for model in sorted(models)]
    console.say("files:", "bold", f"{', '.join(facts)}, {time.perf_counter() - started:.1f} s")
    if counts["failed"]:
        verb = "cannot be" if wishes.dry_run else "were not"
        raise PixveilError(f"{counts['failed']:,} of {total:,} files {verb} protected")


def _list(item: "Item") -> None:
    if item.status == "failed":
        console.error(item.reason, item.hint)
        return
    verb = {"planned": "protect", "skipped": "skip", "ignored": "ignore"}[item.status]
    if item.is_side_file and item.status == "planned":
        verb = "copy"
    arrow = f" -> {item.target}" if item.target else ""
    reason = f" ({item.reason})" if item.reason else ""
    print(console.plain(f"{verb:8}{item.source}{arrow}{reason}"))


class _Teller:
    """Says what became of each file. A warning that all of them have is said once, at the end."""

    def __init__(self, *, keeps_boxes: bool) -> None:
        self._keeps_boxes = keeps_boxes
        self._done: list[Path] = []
        self._common: list[str] = []

    def tell(self, item: "Item") -> None:
        if item.summary:
            if not self._done:
                self._common = list(item.warnings)
            for warning in [each for each in self._common if each not in item.warnings]:
                self._common.remove(warning)
                for source in self._done:
                    console.say("warning:", "yellow", f"{source}: {warning}")
            self._done.append(item.source)
            if not self._keeps_boxes:
                item.summary.boxes = None
        for warning in item.warnings:
            if not (item.summary and warning in self._common):
                console.say("warning:", "yellow", f"{item.source}: {warning}")
        if item.status == "failed":
            console.error(item.reason, item.hint)
        elif item.summary:
            console.say("protected", "bold green", f"{item.source} -> {item.target}")

    def finish(self) -> None:
        for warning in self._common:
            about = f"all {len(self._done):,} files" if len(self._done) > 1 else self._done[0]
            console.say("warning:", "yellow", f"{about}: {warning}")


def _logged(bar: Callable[[int, int | None], None]) -> Callable[[int, int | None], None]:
    """With no terminal to draw the bar on, a line now and then says the same."""
    started = said = time.monotonic()

    def progress(done: int, total: int | None) -> None:
        nonlocal said
        if done and total and time.monotonic() - said > _PROGRESS_SECONDS:
            said = time.monotonic()
            left = timedelta(seconds=round((said - started) * max(0, total - done) / done))
            console.say("progress:", "cyan", f"{done / total:.0%}, about {left} left")

    return bar if sys.stderr.isatty() else progress


def reveal_folder(
    source: Path,
    output: Path,
    identity: "KeySources | None",
    reveal_one: Callable[[Path, Path], Summary],
) -> None:
    """Mirrors the protected files under `source` into `output`. A bad file stops no other."""
    from pixveil.batch import revealed_names, tree
    from pixveil.batch.verify import find_protected
    from pixveil.keys import identities as keys
    from pixveil.system.locks import is_being_recorded

    tree.check_folder(output)
    identities = keys.load_identities(identity or None)
    files, faults = find_protected(source)
    if not (total := len(files) + len(faults)):
        raise NotProtected(f"{source} holds no protected file")
    errors = [_shown(fault.path, fault.error) for fault in faults if fault.error]
    with console.progress_bar(source.name) as progress:
        pairs = revealed_names.revealed_names(files, source, output, identities)
        for done, (path, target) in enumerate(pairs):
            progress(done, len(files))
            try:
                summary = reveal_one(path, target)
            except PixveilError as error:
                if is_being_recorded(path):
                    left = f"{path}: it is still being recorded, and was not revealed"
                    console.say("warning:", "yellow", left)
                else:
                    errors.append(_shown(path, error))
                continue
            console.report("salvaged" if summary.damage else "revealed", summary)
            for gap in summary.gaps:
                console.say("missing:", "yellow", str(gap))
            if summary.damage:
                errors.append(DamagedFile(summary.damage))
    if errors:
        raise _gravest(errors)(f"{len(errors):,} of {total:,} files were not revealed whole")


def verify_folder(
    folder: Path, verifier: "Verifier", *, pruned: bool, interrupted: bool
) -> Counter[bytes]:
    """Returns how many files each key signed. No key stands for unsigned files."""
    from pixveil.batch import verify

    errors: list[PixveilError] = []
    signers: Counter[bytes] = Counter()
    with console.progress_bar(folder.name) as progress:
        for path, error, warning, signer in verify.verify_folder(
            folder, verifier, pruned=pruned, interrupted=interrupted, progress=_logged(progress)
        ):
            if error:
                errors.append(_shown(path, error))
            elif warning:
                console.say("warning:", "yellow", f"{path}: {warning}")
            else:
                signers[signer] += 1
    whole = signers.total()
    files = console.counted(whole, "file")
    if errors:
        raise _gravest(errors)(
            f"{folder} has {console.counted(len(errors), 'fault')}; {files} intact"
        )
    if not whole:
        raise NotProtected(f"{folder} holds no finished protected file")
    return signers


def _shown(path: Path | None, error: PixveilError) -> PixveilError:
    named = path is None or str(path) in str(error)
    console.error(str(error) if named else f"{path}: {error}", error.hint)
    return error


def _gravest(errors: Sequence[PixveilError]) -> type[PixveilError]:
    kinds = (kind for kind in (DamagedFile, WrongKey) if any(isinstance(e, kind) for e in errors))
    return next(kinds, PixveilError)
