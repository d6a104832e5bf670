"""Runs a batch: hands files to workers, tries again where that may help, and keeps the ledger."""

import logging
import os
import secrets
import shutil
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from pixveil.batch import side_files
from pixveil.batch.cluster import ClusterPool
from pixveil.batch.ledger import BatchLedger, LedgerEntry, owner_of
from pixveil.batch.local import LocalPool
from pixveil.batch.plan import Item, Planner, Status
from pixveil.batch.recipe import Recipe
from pixveil.batch.tree import OWN_PREFIX, check_folder
from pixveil.batch.work import Job, Outcome, Pool
from pixveil.errors import OutputError, PixveilError
from pixveil.system import files
from pixveil.system.locks import sole_writer
from pixveil.system.threads import Progress, no_progress

log = logging.getLogger("pixveil")

_MAX_ATTEMPTS = 3  # for each file, where the failure may pass, as when a worker dies


class BatchRun:
    """Protects files and folders into `output`, or with none, each file beside its source.

    `items` says what became of every file, even if `run` raises.
    """

    def __init__(
        self,
        sources: Sequence[Path],
        output: Path | None,
        recipe: Recipe,
        *,
        inputs: Sequence[Path] = (),
        side_suffixes: Collection[str] = (),
        force: bool = False,
    ) -> None:
        if output:
            check_folder(output)
        self.items: list[Item] = []
        self._sources, self._output, self._recipe = sources, output, recipe
        self._inputs, self._side_suffixes, self._force = inputs, side_suffixes, force
        # Named after the locked folder, drafts can belong to no other run that is still alive.
        self._drafts = f"{OWN_PREFIX}drafts-{owner_of(output) if output else secrets.token_hex(12)}"
        self._noted: set[str] = set()

    def plan(self) -> None:
        """Fills `items`, and writes nothing."""
        self._ledger = BatchLedger(self._output)
        self._planner = Planner(self._recipe, self._ledger, self._inputs, self._force)
        self.items = self._planner.plan(self._sources, self._side_suffixes)

    def run(
        self,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        on_item: Callable[[Item], None] = lambda item: None,
        progress: Progress = no_progress,
    ) -> None:
        """`on_item` hears of each file once its fate is known. Progress counts source bytes."""
        with ExitStack() as stack:
            if self._output:
                stack.enter_context(sole_writer(self._output))
            self.plan()
            self._copy_side_files()
            waiting = deque(item for item in self.items if item.status == Status.PLANNED)
            for item in self.items:
                if item.status != Status.PLANNED:
                    on_item(item)
            targets = (*self._ledger.entries, *(item.target for item in self.items))
            stack.callback(self._tidy, {target.parent for target in targets if target})
            if not waiting:
                return
            pool: Pool = (
                ClusterPool(self._recipe, scheduler, jobs)
                if scheduler
                else LocalPool(self._recipe, jobs, [item.target for item in waiting if item.target])
            )
            self._drive(stack.enter_context(closing(pool)), waiting, on_item, progress)

    def _copy_side_files(self) -> None:
        for item in self.items:
            if item.is_side_file and item.target and item.status == Status.PLANNED:
                try:
                    side_files.copy(item.source, item.target, force=self._force)
                    item.status = Status.COPIED
                except (PixveilError, OSError) as error:
                    item.fail(error)

    def _drive(
        self, pool: Pool, waiting: deque[Item], on_item: Callable[[Item], None], progress: Progress
    ) -> None:
        running: dict[Job, Item] = {}
        shares: dict[Job, float] = {}
        attempts = Counter[Path]()
        done, total = 0, sum(item.size for item in waiting)

        def report_progress() -> None:
            under_way = sum(running[job].size * share for job, share in shares.items())
            progress(done + round(under_way), total)

        def advanced(job: Job, share: float) -> None:
            shares[job] = share
            report_progress()

        def fill() -> None:
            while waiting and pool.has_room():
                item = waiting.popleft()
                assert item.target
                name = secrets.token_hex(8) + item.target.suffix
                job = Job(
                    item.source.absolute(), item.target.parent.absolute() / self._drafts / name
                )
                running[job] = item
                attempts[item.source] += 1
                pool.submit(job)

        progress(0, total)
        fill()
        while running:
            job, outcome = pool.wait(advanced)
            item = running.pop(job)
            shares.pop(job, None)
            if outcome.error and outcome.fatal:
                raise outcome.error
            if outcome.transient and attempts[item.source] < _MAX_ATTEMPTS:
                log.warning("%s: %s; trying again", item.source, _named(outcome.error, job, item))
                waiting.append(item)
                fill()
                continue
            fill()  # The worker starts on its next file while this one is put away.
            try:
                self._accept(item, job, outcome)
            except (PixveilError, OSError) as error:
                item.fail(PixveilError(_named(error, job, item), getattr(error, "hint", None)))
            done += item.size
            report_progress()
            on_item(item)

    def _accept(self, item: Item, job: Job, outcome: Outcome) -> None:
        # The search logs its warnings without the file's name, but the summary has them.
        own = outcome.summary.warnings if outcome.summary else []
        for level, note in outcome.notes:
            text = _named(note, job, item)
            if level >= logging.WARNING and (note in own or text.startswith(f"{item.source}: ")):
                item.warnings.append(text.removeprefix(f"{item.source}: "))
            elif text not in self._noted:  # Every worker says the same about its model.
                self._noted.add(text)
                log.log(level, "%s", text)
        if outcome.error:
            raise outcome.error
        assert item.target and outcome.entry and outcome.summary
        self._planner.check(item)
        # With this line first, a crash at any point leaves an output that the next run may redo.
        self._ledger.put(item.target, LedgerEntry(owner_of(item.source)))
        try:
            files.rename(job.draft, item.target)
        except OSError as error:
            shared = "every worker must see the same folders under the same paths"
            hint = shared if isinstance(error, FileNotFoundError) else None
            raise OutputError(f"cannot write {item.target}: {error.strerror}", hint) from error
        self._ledger.put(item.target, outcome.entry._replace(owner=owner_of(item.source)))
        item.status, item.summary = Status.PROTECTED, outcome.summary
        item.summary.source, item.summary.target = item.source, item.target

    def _tidy(self, folders: set[Path]) -> None:
        """Removes this run's drafts and any that a killed one left, and makes the names last."""
        for folder in folders:
            if os.path.isdir(drafts := folder / self._drafts):  # noqa: PTH112 (never raises)
                shutil.rmtree(drafts, ignore_errors=True)
                files.sync_folder(folder)


def _named(message: object, job: Job, item: Item) -> str:
    """A worker's words, with the files named as the user names them."""
    text = str(message).replace(str(job.draft), str(item.target))
    return text.replace(str(job.source), str(item.source))
