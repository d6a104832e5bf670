"""Checks a disclosure before it gets its name, and writes the report that goes with it."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import pixveil
from pixveil.detect.detector import Model
from pixveil.detect.models.load import load_model
from pixveil.detect.models.runtime import Runtime
from pixveil.detect.views.view import Turn
from pixveil.errors import ModelError, OutputError
from pixveil.frame import Region
from pixveil.jobs import people
from pixveil.jobs.disclose import Disclosure
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.summary import Summary
from pixveil.redaction import redact
from pixveil.regions.document_builder import box_of, overlap
from pixveil.review.audit.appearances import Appearance
from pixveil.review.audit.auditor import Auditor, Report
from pixveil.review.audit.search import Searcher
from pixveil.storage.keyless import stated_digest
from pixveil.system.atomic import atomic_output, check_target

_SUBJECT_SHARE = 0.5  # Of what an audit finds. With more in a disclosed person's box, it is them.
_SWEEP_SECONDS = 1.0  # Between the frames of a long export that are searched whole,
_LONG_SECONDS = 20.0  # from this length on.
_LABEL_COLUMNS, _COLUMNS = 14, 96


def report_beside(export: Path) -> Path:
    return export.with_name(f"{export.name}.report.txt")


class Handover:
    """The check of one export. Give it to `reveal`, and call `write_report` afterwards."""

    _most_items: int | None = 8  # Of one list, so that the report stays on one page.

    def __init__(self, target: Path, model: str | None, *, force: bool) -> None:
        """Without a `model`, the audit takes one that is at hand."""
        self._path, self._choice, self._force = report_beside(target), model, force
        self._model: Model | None = None
        self._disclosure: Disclosure | None = None
        self._audit = "not run, for want of a model"
        self._covered: list[str] = []

    def prepare(self, disclosure: Disclosure, inputs: Iterable[Path]) -> None:
        check_target(self._path, force=self._force, sources=inputs)
        self._disclosure = disclosure
        if self._choice:
            self._model = load_model(self._choice, Runtime("auto", int8=True), video=False)

    def missed(self, export: Path) -> dict[int, list[Region]]:
        """Regions around whoever shows and is not meant to, by the export's frame numbers."""
        disclosure = self._disclosure
        assert disclosure
        if not (model := self._model or disclosure.model or self._at_hand(disclosure)):
            disclosure.summary.warn("the export was not audited; name a model with --audit-model")
            return {}
        every = _SWEEP_SECONDS if disclosure.shown.end - disclosure.origin > _LONG_SECONDS else None
        auditor = Auditor(Searcher(model.detector), every, Turn.UPRIGHT, None)
        report = auditor.audit(export, disclosure.progress)
        if report.problems or len(report.times) != len(disclosure.boxes_shown):
            cause = "; ".join(report.problems) or "it has another number of frames than was written"
            raise OutputError(
                f"the export cannot be audited: {cause}", "--no-check skips the audit"
            )
        regions = defaultdict(list)
        for stranger in _strangers(report, disclosure.boxes_shown):
            first, last = (
                float(disclosure.origin) + stranger.sightings[n].seconds for n in (0, -1)
            )
            box = report.place(stranger.best)
            self._covered.append(f"{first:.1f} to {last:.1f} s, near {box.left},{box.top}")
            disclosure.summary.warn(
                f"check {self._covered[-1]}: the audit found a figure there, which is now covered"
            )
            for index, region in stranger.regions(report.times, report.reach):
                regions[index].append(region.clipped(*report.size_wh))
        found = f"{len(self._covered)} found and covered" if regions else "nobody else was found"
        searched = f"{report.sweeps:,} of {len(report.times):,} frames searched whole"
        self._audit = f"{found}; {searched} with {model.name}"
        return regions

    def write_report(self, summary: Summary, reason: str | None) -> None:
        lines = ["Report of a disclosure", ""]
        for label, items in self._facts(summary, reason):
            for place, line in enumerate(
                line for item in _abridged(items, self._most_items) for line in _wrapped(item)
            ):
                lines.append(f"{'' if place else label:{_LABEL_COLUMNS}}{line}")
        with atomic_output(self._path, force=self._force, private=True) as output:
            output.file.write("".join(f"{line}\n" for line in lines).encode())
        summary.report = self._path

    def _at_hand(self, disclosure: Disclosure) -> Model | None:
        try:
            return people.model_for(disclosure.reader, disclosure.selection.model)
        except ModelError:
            return None

    def _facts(self, summary: Summary, reason: str | None) -> Iterator[tuple[str, Sequence[str]]]:
        disclosure = self._disclosure
        assert disclosure
        assert summary.target
        clip, selection = disclosure.clip, disclosure.selection
        names = {person.id: person.name for person in clip.people} if clip else {}
        shown = []
        for number, track in sorted(disclosure.shown.tracks.items()):
            name = names.get(number) or f"{'person' if clip else 'track'} {number}"
            spans = (f"{float(start):.1f} to {float(end):.1f} s" for start, end in track.spans)
            shown.append(f"{name}: {', '.join(spans)}")
        times = f"{float(disclosure.origin):.1f} to {float(disclosure.shown.end):.1f} s of the file"
        digest = stated_digest(summary.source)
        muted = [f"{m.kind}: {m.start:.1f} to {m.end:.1f} s" for m in clip.muted] if clip else []
        yield "Disclosed", shown or ["nobody"]
        yield "Pointed at", [str(point) for point in selection.points]
        yield "Sound", ["kept, if there is any", *muted] if selection.sound else ["left out"]
        yield from self._authority(reason)
        yield (
            "From",
            [
                summary.source.name,
                f"SHA-256 {disclosure_log.file_digest(summary.source)}",
                *([f"digest {digest.hex()}"] if digest and not summary.damage else []),
                f"damaged: {summary.damage}" if summary.damage else "verified as unaltered",
            ],
        )
        yield (
            "Export",
            [
                f"{summary.target.name}: {summary.frames:,} frames, {times}",
                f"SHA-256 {disclosure_log.file_digest(summary.target)}",
            ],
        )
        yield "Corrected", (clip and clip.corrections) or ["nothing, by hand"]
        yield "Audit", [self._audit, *self._covered]
        yield "To check", disclosure.doubts

    def _authority(self, reason: str | None) -> Iterator[tuple[str, Sequence[str]]]:
        assert self._disclosure
        key = self._disclosure.reader.key
        yield "Reason", [reason or "none was given"]
        yield "By", ["{account} on {host}".format(**disclosure_log.user()), f"key {key.opened_by}"]
        yield (
            "When",
            [f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, with pixveil {pixveil.__version__}"],
        )


def _strangers(report: Report, boxes_shown: Sequence[Sequence[Region]]) -> Iterator[Appearance]:
    """Whoever the audit saw outside the boxes of those who are disclosed."""
    for person in report.people:
        apart = []
        for sighting in person.sightings:
            box = report.place(sighting)
            shared = (overlap(box_of(box), box_of(each)) for each in boxes_shown[sighting.index])
            if sum(shared) <= _SUBJECT_SHARE * box.area:
                apart.append(sighting)
        if apart:
            yield Appearance(person.number, apart)


def _abridged(items: Sequence[str], most: int | None) -> Sequence[str]:
    if most is None or len(items) <= most:
        return items
    return [*items[: most - 1], f"and {len(items) - most + 1:,} more"]


def _wrapped(text: str) -> list[str]:
    """A name or a reason cannot pass for another entry, or steer a terminal."""
    plain = "".join(letter if letter.isprintable() else " " for letter in redact(text))
    return textwrap.wrap(plain, _COLUMNS - _LABEL_COLUMNS)
