"""Checks that the segments of recordings are all there, in order, and under their own names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from pixveil.errors import DamagedFile
from pixveil.format.header import NO_DIGEST, Core
from pixveil.format.records import ClearRecord, Flag, Record
from pixveil.live.deletions import Deletion
from pixveil.storage.sealed import segment_names as names
from pixveil.storage.sealed.citation import Citation, citations_in


class _FormerCore(NamedTuple):
    """As much of a `Core` as outlasts its file."""

    stream_id: bytes
    segment: int
    previous_segment: bytes
    signer: bytes


@dataclass
class CheckedSegment:
    """What the verified records of one segment say about its place. A locked one has none."""

    path: Path
    core: Core | _FormerCore
    stem: str | None = None  # that the recorder gave it
    records: int = 0
    flag: int = Flag.MORE
    digest: bytes = NO_DIGEST
    events: list[dict[str, Any]] = field(default_factory=list)
    last_us: int = 0  # when its last public frame was captured
    signed_records: int = 0  # how many of the records a good signature covers
    found_nothing: bool = False  # Its signer says that the folder was empty.

    @classmethod
    def deleted(cls, folder: Path, deletion: Deletion) -> "CheckedSegment":
        """A deletion's record stands in for its segment, and must fit the chain as that did."""
        stream, previous, signer, digest = map(
            bytes.fromhex, (deletion.stream, deletion.previous, deletion.signer, deletion.digest)
        )
        core = _FormerCore(stream, deletion.first, previous, signer)
        stem = deletion.name.partition(".")[0]
        segment = cls(folder / deletion.name, core, None, deletion.records, deletion.flag, digest)
        segment.add_signed_notes(deletion.notes | {"name": stem})
        return segment

    @property
    def is_deleted(self) -> bool:
        return isinstance(self.core, _FormerCore)

    def add(self, record: Record | ClearRecord) -> None:
        if isinstance(record, Record):
            if record.contents.source is not None and not self.records:
                self.stem = str(record.contents.source.get("name")).removesuffix(".mkv")
            self.events += record.contents.events
            if record.contents.frames:
                self.last_us = record.contents.frames[-1].captured_us
        self.records, self.flag, self.digest = self.records + 1, record.flag, record.digest

    def add_signed_notes(self, notes: dict[str, Any]) -> None:
        """They repeat in the clear what a key holder finds in the records."""
        self.found_nothing = "after" in notes and notes["after"] is None
        if self.stem is None:
            self.stem = notes["name"] if isinstance(notes.get("name"), str) else None
            self.events.append({"after": notes.get("after")})

    def matches(self, cited: Citation) -> bool:
        found = self.core.stream_id.hex(), self.core.segment, self.records
        return found == (*cited.place, cited.records) and cited.digest in (None, self.digest.hex())

    def notes(self) -> Iterator[str]:
        """What the recorder says it missed."""
        for event in self.events:
            if event.get("event") == "gap":
                span = f"from {_when(event.get('time'))} to {_when(event.get('until'))}"
                yield f"before it, the camera was lost {span}: {event.get('reason')}"
            elif event.get("event") == "lost" and self.flag != Flag.CONTINUES:
                when = _when(event.get("time"))
                yield f"the camera was lost at {when}, where it ends: {event.get('reason')}"
            elif event.get("event") == "frames" and event.get("dropped"):
                share = f"{event['dropped']} of {event.get('frames')} frames"
                yield f"the public video lacks {share}, which the original holds"


class RecordingCheck:
    """`growing` are the segments that a recorder still has open."""

    def __init__(self, segments: Sequence[CheckedSegment], growing: Sequence[Path]) -> None:
        self._streams: dict[str, list[CheckedSegment]] = defaultdict(list)
        for segment in sorted(segments, key=lambda segment: segment.core.segment):
            self._streams[segment.core.stream_id.hex()].append(segment)
        matches = filter(None, (names.SEGMENT.fullmatch(path.name) for path in growing))
        self._growing = {(match["tag"], int(match["number"])) for match in matches}
        # Each recording says where the one before it in its folder had got to.
        self._cited = [
            (segment, cited) for segment in segments for cited in citations_in(segment.events)
        ]

    def vouched_for(self, segment: CheckedSegment) -> bool:
        """Whether the next recording found this unfinished segment just as it is now."""
        return any(segment.matches(cited) for _, cited in self._cited)

    def pauses(self) -> Iterator[str]:
        """The times between two runs, of which no recorder was there to make a note."""
        for segment, cited in self._cited:
            times = {str(event.get("event")): event.get("time") for event in segment.events}
            ends = (e for e in self._streams.get(cited.stream, ()) if e.matches(cited))
            if "start" in times and "gap" not in times:
                since = max((each.last_us for each in ends), default=0)
                span = f"from {_when(since or None)} to {_when(times['start'])}"
                yield f"{segment.path}: before it, between two runs, nothing was recorded {span}"

    def faults(self, *, pruned: bool) -> Iterator[DamagedFile]:
        """With `pruned`, nothing is said of what came before the oldest segment of a folder."""
        oldest: dict[Path, CheckedSegment] = {}
        for first in sorted((segments[0] for segments in self._streams.values()), key=_age):
            oldest.setdefault(first.path.parent, first)
        excused: set[bytes] = set()
        if pruned:
            excused = {first.core.stream_id for first in oldest.values()}
        hint = "no deletion is recorded; if you delete old segments yourself, add --allow-pruned"
        for stream, segments in self._streams.items():
            first, last = segments[0], segments[-1]
            if first.core.segment and first.core.stream_id not in excused:
                span = _span(0, first.core.segment)
                yield DamagedFile(f"{span} missing before {first.path}", hint)
            yield from _out_of_place(segments)
            following = last.core.segment + 1
            # The next recording saw more of this one than there is now.
            cited_later = any(c.stream == stream and c.segment >= following for _, c in self._cited)
            growing = (names.tag_of(last.core.stream_id), following) in self._growing
            # A recorder that died between two segments never began the second.
            continues = last.flag == Flag.CONTINUES and not self.vouched_for(last)
            if cited_later or (continues and not growing):
                yield DamagedFile(
                    f"the recording goes on after {last.path}, and the rest is missing"
                )
        for segment, cited in self._cited:
            if cited.stream in self._streams:
                yield from _changed_since(cited, segment, self._streams[cited.stream])
            elif segment.core.stream_id not in excused:
                yield DamagedFile(f"the whole recording before {segment.path} is missing", hint)
        yield from _strangers(segments[0] for segments in self._streams.values())


def _strangers(starts: Iterable[CheckedSegment]) -> Iterator[DamagedFile]:
    """Finds a signed recording that began in an empty folder, and is not this folder's first."""
    firsts: dict[Path, CheckedSegment] = {}
    for start in sorted((each for each in starts if each.core.signer), key=_age):
        first = firsts.setdefault(start.path.parent, start)
        # Unless this holds, one camera's clock may simply have been set back.
        unrelated = first.found_nothing or first.core.signer != start.core.signer
        if start is not first and start.found_nothing and unrelated:
            yield DamagedFile(
                f"{first.path} and {start.path} were recorded into different folders: "
                "one may be from another camera",
                "keep each camera's recordings in a folder of their own",
            )


def _changed_since(
    cited: Citation, by: CheckedSegment, segments: Sequence[CheckedSegment]
) -> Iterator[DamagedFile]:
    """Where a recording no longer ends as the next one, which starts with `by`, found it."""
    if cited.digest is None:
        return
    for segment in segments:
        # One that is locked, damaged or cut before the cited record is reported in itself.
        unread = segment.flag == Flag.MORE and segment.records < max(1, cited.records)
        if segment.is_deleted and not segment.digest:  # It was too damaged to be cited.
            continue
        if segment.core.segment > cited.segment:
            yield DamagedFile(f"{segment.path} was not there when {by.path} was recorded")
        elif segment.core.segment == cited.segment and not unread and not segment.matches(cited):
            yield DamagedFile(f"{segment.path} was replaced after {by.path} was recorded")


def _out_of_place(segments: Sequence[CheckedSegment]) -> Iterator[DamagedFile]:
    for segment in segments:
        match = names.SEGMENT.fullmatch(segment.path.name)
        stem_now = match["stem"] if match else None
        if segment.stem and segment.stem != stem_now:
            yield DamagedFile(
                f"{segment.path} is out of place: it was recorded as {segment.stem}.mp4"
            )
        elif match and (match["tag"], int(match["number"])) != _named_place(segment.core):
            yield DamagedFile(f"{segment.path} is out of place: it was recorded under another name")
    for before, segment in pairwise(segments):
        step = segment.core.segment - before.core.segment
        if step > 1:
            span = _span(before.core.segment + 1, segment.core.segment)
            yield DamagedFile(f"{span} missing between {before.path} and {segment.path}")
        elif step == 0 and not _is_copy(before, segment):
            yield DamagedFile(
                f"{before.path} and {segment.path} claim the same place in a recording"
            )
        elif step == 1 and not _may_follow(before, segment):
            yield DamagedFile(f"{segment.path} does not follow {before.path}: one was swapped")
        elif step == 1 and before.core.signer and segment.core.signer != before.core.signer:
            yield DamagedFile(f"{segment.path} is not signed by the key that signed {before.path}")
        elif step == 1 and before.is_deleted and segment.core.signer != before.core.signer:
            yield DamagedFile(f"what was deleted as {before.path} was an unsigned stand-in")


def _is_copy(one: CheckedSegment, other: CheckedSegment) -> bool:
    """A plain copy is no fault, nor is one that outlasts the segment's expiry."""
    if not (one.is_deleted or other.is_deleted):
        return one.core == other.core
    links = {(each.core.previous_segment, each.core.signer) for each in (one, other)}
    digests = {each.digest for each in (one, other) if each.flag != Flag.MORE}
    return len(links) == 1 and len(digests) <= 1


def _named_place(core: Core | _FormerCore) -> tuple[str, int]:
    return names.tag_of(core.stream_id), core.segment


def _may_follow(before: CheckedSegment, segment: CheckedSegment) -> bool:
    if before.flag == Flag.MORE:  # It is reported in itself, as damaged or locked.
        return True
    return before.flag == Flag.CONTINUES and segment.core.previous_segment == before.digest


def _age(segment: CheckedSegment) -> str:
    return segment.stem or segment.path.name


def _span(start: int, stop: int) -> str:
    return f"segment {start} is" if stop == start + 1 else f"segments {start} to {stop - 1} are"


def _when(microseconds: Any) -> str:
    try:
        return f"{datetime.fromtimestamp(microseconds / 1e6, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (TypeError, ValueError, OverflowError, OSError):
        return "an unknown time"
