"""What `verify` makes of the records of deletions: which count, and what a reader should know."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from pixveil.format.header import Mode
from pixveil.keys import signing, ssh
from pixveil.live import deletions
from pixveil.live.check import CheckedSegment
from pixveil.live.deletions import Deletion
from pixveil.live.segment_list import DELETIONS, ListedSegment
from pixveil.storage.spans import FormerSpan

log = logging.getLogger("pixveil")

_UNSIGNED = (
    "are not signed. They tell expiry from an accident, but whoever can delete a segment "
    "can also write such a record"
)


class DeletionCheck:
    """`paths` are the files under `root`. With `allowed`, only what those keys signed counts."""

    def __init__(
        self, root: Path, paths: Sequence[Path], allowed: signing.AllowedSigners | None
    ) -> None:
        self._allowed = allowed
        self._present: dict[Path, set[str]] = defaultdict(set)
        for path in paths:
            if ListedSegment.named(path.name):
                self._present[path.parent].add(path.name)
        self._records: dict[Path, dict[str, Deletion]] = defaultdict(dict)
        self._warnings: list[tuple[Path, str]] = []
        emptied = (path.parent for path in root.glob(f"**/{DELETIONS}"))
        for folder in sorted({*self._present, *emptied}):
            self._read(folder)

    def _read(self, folder: Path) -> None:
        untrusted = set()
        for path in deletions.day_files(folder):
            try:
                day = list(deletions.read(path))
            except OSError as error:
                self._warnings.append((path, f"it cannot be read: {error.strerror}"))
                continue
            if spoilt := day.count(None):
                self._warnings.append((path, f"lines that are cut short or altered: {spoilt:,}"))
            for record in filter(None, day):
                if self._counts(record):
                    self._records[folder][record.name] = record
                else:
                    untrusted.add(record.name)
        if count := len(untrusted - self._records[folder].keys()):
            ignored = f"deletions that no allowed key signed, and that do not count: {count:,}"
            self._warnings.append((folder, ignored))

    def _counts(self, record: Deletion) -> bool:
        return not self._allowed or record.signed_by in self._allowed.names

    def went_meanwhile(self, path: Path) -> bool:
        """Whether retention has deleted the file since it was listed."""
        if path.name not in self._present[path.parent] or path.exists():
            return False
        if not ((record := deletions.find(path)) and self._counts(record)):
            return False
        self._records[path.parent][path.name] = record
        self._present[path.parent].remove(path.name)
        return True

    def _gone(self, *, pruned: bool = False) -> Iterator[tuple[Path, list[Deletion]]]:
        """With `pruned`, none from before a folder's oldest file, of which nothing is asked."""
        for folder, records in self._records.items():
            present = self._present[folder]
            oldest = min(present, default="~") if pruned else ""
            gone = (name for name in sorted(records.keys() - present) if name > oldest)
            yield folder, [records[name] for name in gone]

    def segments(self, *, pruned: bool) -> Iterator[CheckedSegment]:
        for folder, records in self._gone(pruned=pruned):
            sealed = (record for record in records if record.mode != Mode.STREAM)
            yield from (CheckedSegment.deleted(folder, record) for record in sealed)

    def spans(self, *, pruned: bool) -> dict[str, list[FormerSpan]]:
        """By the id of their stream."""
        spans = defaultdict(list)
        for _, records in self._gone(pruned=pruned):
            for each in records:
                if each.mode == Mode.STREAM:
                    link = each.previous, bytes.fromhex(each.signer), each.digest, each.flag
                    spans[each.stream].append(FormerSpan(each.first, each.last, *link))
        return dict(spans)

    def warnings(self) -> Iterator[tuple[Path, str]]:
        yield from self._warnings
        for folder, records in self._gone():
            if unsigned := sum(not record.key for record in records):
                yield folder, f"the records of {unsigned:,} of its deletions {_UNSIGNED}"
            for name in sorted(self._present[folder] & self._records[folder].keys()):
                yield folder / name, "its deletion is recorded, but it is still there"

    def log_spans(self) -> None:
        """One line for each stretch that is gone, so that a hole in the middle stands out."""
        for folder, records in self._records.items():
            present = self._present[folder]
            for kept, stretch in groupby(sorted({*records, *present}), present.__contains__):
                if not kept:
                    log.info("%s: %s", folder, self._described([records[name] for name in stretch]))

    def _described(self, records: Sequence[Deletion]) -> str:
        first, last = (
            f"{datetime.fromtimestamp(records[at].listed.start, UTC):%Y-%m-%d %H:%M:%S}"
            for at in (0, -1)
        )
        count = "1 segment" if len(records) == 1 else f"{len(records):,} segments"
        when = f"that began {first}" if first == last else f"that began from {first} to {last}"
        reasons = Counter(record.why for record in records)
        parts = [
            f"retention deleted {count} {when} UTC",
            " and ".join(
                f"{'all' if len(reasons) == 1 else format(number, ',')} for {why}"
                for why, number in reasons.items()
            ),
            f"the youngest at {_age_text(min(record.age for record in records))}",
        ]
        for public in dict.fromkeys(record.signed_by for record in records if record.key):
            name = self._allowed.names[public] if self._allowed else ""
            parts.append(f"signed by {name or ssh.fingerprint(public)}")
        return "; ".join(parts)


def _age_text(seconds: int) -> str:
    if seconds >= 2 * 86_400:
        return f"{seconds // 86_400:,} days"
    return f"{seconds // 3600} hours" if seconds >= 2 * 3600 else f"{seconds} s"
