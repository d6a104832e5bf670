"""Exports a span of one camera's time that crosses its segments, as one video with one report."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import chain
from pathlib import Path

from pixveil.errors import BadInput, DamagedFile, UsageError
from pixveil.frame import FOR_EVER, SECOND, Frame, Region
from pixveil.jobs import export
from pixveil.jobs.disclose import Disclosure, Selection
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.summary import Summary
from pixveil.jobs.verify import summary_of
from pixveil.keys.identities import Identity
from pixveil.regions.document import Clip
from pixveil.regions.tracks import TrackIndex
from pixveil.review.handover import Handover
from pixveil.storage.keyless import stated_digest
from pixveil.storage.reader import ModeReader
from pixveil.storage.seeking import FrameSeeker
from pixveil.storage.unlock import unlock_despite_damage
from pixveil.system.atomic import Output, atomic_output
from pixveil.system.threads import Progress, in_thread

_Missed = Mapping[int, Sequence[Region]]
_ROUNDING = timedelta(seconds=2)  # Names have whole seconds, so a smaller gap is none.


@dataclass
class Part:
    """What one segment gives. `start` and the exclusive `end` are microseconds into it."""

    path: Path
    begins: datetime  # the time of the segment's first frame, by its name
    start: int
    end: int
    people: frozenset[int] | None = None  # who shows, by their ids in `clip`; None is everybody
    clip: Clip | None = None
    # The rest is filled in as the copy is made. Times are seconds.
    damage: str | None = None
    taken: list[Fraction] = field(default_factory=list)  # from when until when in the segment
    placed: Fraction = Fraction(0)  # when it starts in the copy

    def date(self, seconds: Fraction) -> datetime:
        return self.begins + timedelta(seconds=float(seconds))


def export_span(
    parts: Sequence[Part],
    target: Path,
    identities: Sequence[Identity],
    *,
    reason: str | None,
    backend: str,
    model: str | None,
    audit_model: str | None,
    progress: Progress,
) -> Summary:
    """Lays the parts end to end, without sound. Of a damaged segment it takes what is intact."""
    disclosure_log.check_reason(reason)
    with ExitStack() as cleanup:
        readers = [
            cleanup.enter_context(closing(unlock_despite_damage(part.path, identities, backend)))
            for part in parts
        ]
        for part, reader in zip(parts, readers, strict=True):
            if _shape(reader) != _shape(readers[0]):
                raise BadInput(
                    f"the picture changes size or depth at {_text(part.begins)}",
                    "export each side of that time by itself",
                )
        summary = summary_of(parts[0].path.parent, target, readers[0].key)
        handover = _SpanHandover(target, audit_model, force=False)
        audited = all(part.people is not None for part in parts)
        selection = Selection(frozenset(), model=model)
        span = _SpanDisclosure(readers[0], selection, summary, progress, False, None, handover)
        span.parts, span.readers = parts, readers
        handover.prepare(span, [part.path for part in parts])
        span.write_span(target, reason, audited=audited)
        handover.write_report(summary, reason)
    return summary


def _shape(reader: ModeReader) -> tuple[int, int, int]:
    return reader.key.core.width, reader.key.core.height, reader.key.core.layout


class _SpanDisclosure(Disclosure):
    """To the audit it is one disclosure, whose times are those of the copy."""

    parts: Sequence[Part]
    readers: Sequence[ModeReader]

    def write_span(self, target: Path, reason: str | None, *, audited: bool) -> None:
        with atomic_output(target, private=True) as output:
            for part, reader in zip(self.parts, self.readers, strict=True):
                self.progress(0, None)  # Each line takes a whole file's hash, so allow a cancel.
                self._log(part, reader, "export", reason, {"output": str(target.absolute())})
            self._write_once(output, target, {})
            output.file.flush()
            if audited and self.check and (missed := self.check.missed(Path(output.path))):
                output.file.seek(0)
                output.file.truncate()
                self._write_once(output, target, missed)
        result = {
            "output": str(target.absolute()),
            "new_sha256": disclosure_log.file_digest(target),
        }
        for part, reader in zip(self.parts, self.readers, strict=True):
            if reader.key.core.signer:
                self._log(replace(part, people=frozenset()), reader, "result", reason, result)
        self.warn_of_unsearched()
        for warning in self.omissions():
            self.summary.warn(warning)
        for doubt in self.doubts:
            self.summary.warn(f"check {doubt}")

    def _log(
        self, part: Part, reader: ModeReader, action: str, why: str | None, detail: dict[str, str]
    ) -> None:
        shown = None if part.people is None else sorted(part.people)
        ranges = [(part.start / SECOND, part.end / SECOND if part.end < FOR_EVER else None)]
        disclosure_log.record(
            action, part.path, reader.key, tracks=shown, ranges=ranges, reason=why, detail=detail
        )

    def _write_once(self, output: Output, target: Path, missed: _Missed) -> None:
        with in_thread(self._joined(missed)) as frames:
            if (first := next(frames, None)) is None:
                raise UsageError("no intact frame lies in that time")
            export.write_pixels(self.reader, chain([first], frames), output, target, self.summary)

    def _joined(self, missed: _Missed) -> Generator[Frame]:
        self.shown, self.boxes_shown, self.doubts, self.unsearched = TrackIndex(), [], [], 0
        for done, (part, reader) in enumerate(zip(self.parts, self.readers, strict=True)):
            part.taken, part.placed = [], self.shown.end
            with closing(reader), closing(self._frames_of(part, reader, missed)) as frames:
                for frame in frames:
                    if not self.shown.frames:
                        self.reader = reader  # Only one that has given a frame knows its colours.
                    start = frame.pts * frame.time_base
                    part.taken = [
                        *(part.taken[:1] or [start]),
                        start + frame.duration * frame.time_base,
                    ]
                    pts = round((part.placed + start - part.taken[0]) / frame.time_base)
                    placed = replace(frame, index=self.shown.frames, pts=pts)
                    self.shown.add(placed, ())
                    yield placed
                    share = min(1, reader.position / max(1, reader.total))
                    self.progress(round(100 * (done + share)), 100 * len(self.parts))
        self.summary.frames = self.shown.frames

    def _frames_of(self, part: Part, reader: ModeReader, missed: _Missed) -> Generator[Frame]:
        try:
            for _ in reader.records():
                pass
        except DamagedFile as error:
            part.damage = str(error)
        if part.people is None:
            for verified in FrameSeeker(reader).between(part.start, part.end, []):
                yield verified.entry.frame(verified.plain())
            return
        selection = Selection(part.people, part.start, part.end)
        summary, first = summary_of(part.path, None, reader.key), self.shown.frames
        # The records were checked above, so the tolerant way of reading serves both cases.
        own = Disclosure(reader, selection, summary, lambda *_: None, True, part.clip, self.check)
        yield from own.covered({at - first: it for at, it in missed.items()}, stretch=False)
        self.boxes_shown += own.boxes_shown
        self.unsearched += own.unsearched
        if part.clip:
            self.doubts += (f"{part.path.name}, {doubt}" for doubt in own.doubts_in(part.clip))

    def omissions(self) -> Iterator[str]:
        """What the copy passes over."""
        reached = None
        for part in self.parts:
            if part.damage:
                yield f"{part.path.name} is damaged, and gave what is intact: {part.damage}"
            if part.taken:
                start, end = map(part.date, part.taken)
                if reached and start - reached > _ROUNDING:
                    yield (
                        f"there is no footage from {_text(reached)} to {_text(start)}, "
                        f"which is skipped at {float(part.placed):.1f} s"
                    )
                reached = end


class _SpanHandover(Handover):
    _most_items = None  # Every segment has to be accounted for.

    def _facts(self, summary: Summary, reason: str | None) -> Iterator[tuple[str, Sequence[str]]]:
        span = self._disclosure
        assert isinstance(span, _SpanDisclosure)
        assert summary.target
        parts = [part for part in span.parts if part.taken]
        everybody = any(part.people is None for part in parts)
        shown = [f"{_names(part)} in {part.path.name}" for part in parts if part.people]
        yield "Disclosed", ["everybody"] if everybody else shown or ["nobody"]
        yield "Camera", [parts[0].path.absolute().parent.name]
        first, last = parts[0].date(parts[0].taken[0]), parts[-1].date(parts[-1].taken[1])
        yield "Span", [f"{_text(first)} to {_text(last)}, by the recorder's clock"]
        yield "Left out", ["the sound", *span.omissions()]
        yield from self._authority(reason)
        yield "From", [line for part in parts for line in _source_lines(part)]
        length = f"{summary.frames:,} frames, {float(span.shown.end):.1f} s"
        sha256 = disclosure_log.file_digest(summary.target)
        yield "Export", [f"{summary.target.name}: {length}", f"SHA-256 {sha256}"]
        corrections = [text for part in parts if part.clip for text in part.clip.corrections]
        yield "Corrected", corrections or ["nothing, by hand"]
        yield (
            "Audit",
            ["not run, as nobody is covered" if everybody else self._audit, *self._covered],
        )
        yield "To check", span.doubts


def _source_lines(part: Part) -> Iterator[str]:
    start, end = map(float, part.taken)
    yield f"{part.path.name}: {start:.1f} to {end:.1f} s, placed at {float(part.placed):.1f} s"
    yield f"SHA-256 {disclosure_log.file_digest(part.path)}"
    if not part.damage and (digest := stated_digest(part.path)):
        yield f"digest {digest.hex()}"
    yield "damaged" if part.damage else "verified as unaltered"


def _names(part: Part) -> str:
    names = {person.id: person.name for person in part.clip.people} if part.clip else {}
    return ", ".join(names.get(each) or f"person {each}" for each in sorted(part.people or ()))


def _text(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
