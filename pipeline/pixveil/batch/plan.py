"""Decides what each file's output is called, and whether it still has to be made."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from pixveil.batch import ledger as ledgers
from pixveil.batch import side_files
from pixveil.batch.ledger import BatchLedger, LedgerEntry
from pixveil.batch.recipe import Recipe
from pixveil.batch.tree import Names, walk, why_no_input
from pixveil.errors import BadInput, OutputExists, PixveilError
from pixveil.jobs.summary import Summary
from pixveil.media.source import is_video
from pixveil.storage.header import ProtectedFile, is_marked
from pixveil.storage.modes import VIDEO_SUFFIXES
from pixveil.system.atomic import check_target


class Status(StrEnum):
    PLANNED = "planned"
    PROTECTED = "protected"
    COPIED = "copied"  # a side file
    SKIPPED = "skipped"  # finished by an earlier run
    IGNORED = "ignored"  # no input
    FAILED = "failed"


@dataclass(slots=True)
class Item:
    source: Path
    target: Path | None = None
    status: Status = Status.PLANNED
    reason: str = ""
    hint: str | None = None
    size: int = 0
    summary: Summary | None = None
    warnings: list[str] = field(default_factory=list)
    is_side_file: bool = False

    def fail(self, error: PixveilError | OSError) -> None:
        self.status, self.hint = Status.FAILED, getattr(error, "hint", None)
        self.reason = str(error) if str(self.source) in str(error) else f"{self.source}: {error}"


class Planner:
    """`inputs` are the files, such as keys, that an output must never replace."""

    def __init__(
        self, recipe: Recipe, ledger: BatchLedger, inputs: Sequence[Path], force: bool
    ) -> None:
        self._recipe, self._ledger, self._inputs, self._force = recipe, ledger, inputs, force
        self._mode = recipe.options.mode_for(None)
        self._by_owner: dict[str, list[Path]] = defaultdict(list)
        self._by_stamp: dict[str, list[Path]] = defaultdict(list)
        for target, entry in ledger.entries.items():
            self._by_owner[entry.owner].append(target)
            self._by_stamp[entry.stamp].append(target)

    def plan(self, sources: Sequence[Path], side_suffixes: Collection[str] = ()) -> list[Item]:
        items, pending = self._gather(sources, side_suffixes)
        folders = {parent for _, folder in pending for parent in (folder, *folder.parents)}
        # The sources, the folders to come, and the outputs that this run has assigned.
        used = Names([*(item.source for item, _ in pending), *self._inputs, *folders])
        # An output whose source is gone may be the only copy, so its name is not given again.
        names = Names([*(item.source for item, _ in pending), *self._inputs, *folders])
        for target in filter(os.path.exists, self._ledger.entries):  # Path.exists may raise.
            names.take(target)
        present = {ledgers.owner_of(item.source) for item, _ in pending}
        for item, folder in pending:
            try:
                if item.is_side_file:
                    self._name_side_file(item, folder / item.source.name)
                else:
                    self._name(item, folder, present, used, names)
            except (PixveilError, OSError) as error:
                item.fail(error)
        return items

    def check(self, item: Item) -> None:
        """Raises unless the item's output may be written."""
        assert item.target
        known = self._ledger.entries.get(item.target)
        check_target(item.target, force=self._force or bool(known), sources=[item.source])
        if known and not self._force and self._was_replaced(item.target, known):
            raise OutputExists(
                f"{item.target} is no longer the file that pixveil wrote",
                "move it away, or add --force",
            )

    def _gather(
        self, sources: Sequence[Path], side_suffixes: Collection[str]
    ) -> tuple[list[Item], list[tuple[Item, Path]]]:
        """All items, and those that are inputs with the folder of their output."""
        output, sources = self._ledger.folder, list({s.resolve(): s for s in sources}.values())
        outputs = Names(self._ledger.entries)
        items: list[Item] = []
        pending: dict[Path, tuple[Item, Path]] = {}

        def unreadable(path: Path, error: BadInput) -> None:
            items.append(Item(path))
            items[-1].fail(error)

        for source in sources:
            walked = source.is_dir()
            for path in walk(source, without=output, on_error=unreadable) if walked else [source]:
                inside = path.relative_to(source) if walked else Path(path.name)
                if path.absolute() in pending:
                    continue
                item = Item(path)
                items.append(item)
                wanted = path.suffix.lower() in side_suffixes and not path.name.startswith("._")
                item.is_side_file = bool(wanted and walked and output)
                if path in outputs:
                    item.status, item.reason = Status.IGNORED, "it is an output"
                elif walked and not item.is_side_file and (reason := why_no_input(path)):
                    item.status, item.reason = Status.IGNORED, reason
                else:
                    # Several source folders each get a subfolder of their own name.
                    prefix = source.resolve().name if walked and len(sources) > 1 else ""
                    folder = output / prefix / inside.parent if output else path.parent
                    pending[path.absolute()] = item, folder
        return items, list(pending.values())

    def _name_side_file(self, item: Item, target: Path) -> None:
        item.target = target
        if side_files.is_copied(item.source, target):
            item.status = Status.SKIPPED
        else:
            side_files.check(item.source, target, force=self._force, inputs=self._inputs)

    def _name(self, item: Item, folder: Path, present: set[str], used: Names, names: Names) -> None:
        """Gives the item its earlier output or a free name, and skips it if that is up to date."""
        source, entries = item.source, self._ledger.entries
        try:
            item.size = source.stat().st_size
            stamp, touched = ledgers.stamps_of(source)
        except OSError as error:
            raise BadInput(f"cannot read {source}: {error.strerror}") from error
        stems = [source.stem, source.name]
        if folder.resolve() == source.parent.resolve():
            stems = [f"{stem}.{self._recipe.options.infix}" for stem in stems]

        def unchanged(entry: LedgerEntry) -> bool:
            # The source is read only where its metadata leave a doubt.
            return entry.stamp == stamp and (
                entry.touched == touched or entry.checksum == ledgers.checksum_of(source)
            )

        def usable(target: Path) -> bool:
            """Whether this run could have chosen the name."""
            unnumbered = re.sub(r"-\d+\Z", "", target.stem)
            return target.parent == folder and (target.stem in stems or unnumbered == stems[-1])

        earlier = list(filter(usable, self._by_owner[ledgers.owner_of(source)]))
        if not earlier:
            # The sources may have moved, or be mounted elsewhere.
            earlier = [
                target
                for target in filter(usable, self._by_stamp[stamp])
                if entries[target].owner not in present and unchanged(entries[target])
            ]
        same = [target for target in earlier if unchanged(entries[target])]
        # An earlier output tells the kind of an unchanged source, which then need not be opened.
        video = same[0].suffix in VIDEO_SUFFIXES if same else is_video(source)
        suffix = self._recipe.options.suffix_for(source, video=video)
        # An archive that 0.1.0 began has the mode's own extension throughout.
        fitting = suffix, self._mode.default_suffix(video=video)
        kept = next((t for t in earlier if t.suffix in fitting and t not in used), None)
        item.target = kept or names.first_free(folder, stems, suffix)
        used.take(item.target)
        names.take(item.target)
        if kept and kept in same and not self._force and self._is_finished(kept):
            item.status = Status.SKIPPED
            return
        self.check(item)
        if kept and not self._force:
            item.reason = self._why_again(entries[kept], source_changed=kept not in same)

    def _why_again(self, entry: LedgerEntry, *, source_changed: bool) -> str:
        if entry.recipe and entry.recipe != self._recipe.digest:
            return "the settings or recipients changed"
        if entry.recipe and source_changed:
            return "it changed"
        return "the output is missing or unfinished"

    def _is_finished(self, target: Path) -> bool:
        entry = self._ledger.entries[target]
        if entry.recipe != self._recipe.digest or not target.is_file():
            return False
        if target.stat().st_size == entry.size:
            return True
        with suppress(PixveilError):  # Making it again would undo a change of who can open it.
            header = ProtectedFile(target).header
            rekeyed = entry.file_id not in ("", header.core.file_id.hex())
            return rekeyed or len(header.slots) != len(self._recipe.recipients)
        return False

    def _was_replaced(self, target: Path, entry: LedgerEntry) -> bool:
        # A covered copy has no marker, and an unfinished one no known size.
        if self._recipe.options.cover_only or not entry.recipe or not target.is_file():
            return False
        return target.stat().st_size not in (0, entry.size) and not is_marked(target)
