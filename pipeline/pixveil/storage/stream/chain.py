"""Checks, without a key, that a piece's pictures and groups are all there and in order."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from pixveil import limits
from pixveil.errors import BadSignature, DamagedFile, TruncatedFile
from pixveil.format.header import Core
from pixveil.format.records import ChainChecker, ClearRecord, Flag, Record
from pixveil.format.stream import Stamp
from pixveil.media.video.packets import video_tracks
from pixveil.storage.spans import FormerSpan, Span, groups_text
from pixveil.storage.stream.pictures import Picture, Piece

_NAMED_FAULTS = 8  # More are only counted.


def extend(spans: list[Span], core: Core, record: Record | ClearRecord, stamp: Stamp) -> None:
    """Adds a record to the last span, or starts another where it does not follow on."""
    if not (spans and spans[-1].is_continued_by(core, record)):
        limits.check_count(len(spans) + 1, limits.STREAM_SPANS, "separate spans")
        spans.append(Span.starting(core, stamp))
    elif not spans[-1].admits(stamp):
        raise DamagedFile("a picture's stamp was altered")
    spans[-1].extend(core, record, stamp)


class PieceChecker:
    """Its attributes say what `pictures` has checked so far."""

    def __init__(self, piece: Piece) -> None:
        self.spans: list[Span] = []
        self.group: ChainChecker | None = None  # the latest
        self._piece = piece

    def pictures(self) -> Generator[Picture]:
        """Yields pictures until the first fault, and raises unless the whole piece is intact."""
        if len(video_tracks(self._piece.container)) > 1:
            raise DamagedFile("another video track was added")
        pictures, streams = self._linked(), set()
        for picture in pictures:
            streams.add(self.spans[-1].file_id)
            if len(streams) < len(self.spans):
                with suppress(DamagedFile):  # Only the rest tells a missing group from a moved one.
                    for _ in pictures:
                        pass
                raise DamagedFile(_listed(list(dict.fromkeys(_order_faults(self.spans)))))
            yield picture
        if not self.spans:
            raise DamagedFile("it holds no picture")

    def _linked(self) -> Iterator[Picture]:
        for number, picture in enumerate(self._piece.pictures(), 1):
            try:
                self._add(picture)
            except DamagedFile as error:
                group = f", in group {self.group.header.core.segment + 1:,}" if self.group else ""
                raise type(error)(f"{error} (frame {number:,}{group})", error.hint) from None
            yield picture

    def _add(self, picture: Picture) -> None:
        envelope = picture.envelope
        if envelope and envelope.header:
            if self.group and envelope.header.core.signer != self.group.header.core.signer:
                raise BadSignature("the next group has another signer, or none")
            self.group = ChainChecker(envelope.header)
        if picture.fault and picture.packet.is_corrupt:
            raise TruncatedFile("the file is cut short, or has lost data")
        if picture.fault or not envelope:
            raise DamagedFile(picture.fault or "")
        if self.group is None:
            raise TruncatedFile("it does not start at a keyframe, so its start cannot be checked")
        core = self.group.header.core
        record = envelope.clear_record(core)
        if not envelope.header and record.index != self.group.next_index:
            raise DamagedFile("a picture is missing, repeated or out of place")
        if core.signer and not record.signature:
            raise BadSignature("a signature was removed")
        self.group.add(record, b"")
        extend(self.spans, core, record, envelope.stamp)


def _order_faults(spans: Sequence[Span]) -> Iterator[str]:
    for file_id in dict.fromkeys(span.file_id for span in spans):
        places = [at for at, span in enumerate(spans) if span.file_id == file_id]
        own = [spans[at] for at in places]
        yield from (fault for fault, _ in missing_between(own))
        reached = -1
        for span in sorted(own, key=lambda span: span.first_group):
            if span.first_group <= reached:
                yield groups_text(span.first_group, min(reached, span.last_group), "repeated")
            reached = max(reached, span.last_group)
        for at, (before, span) in enumerate(pairwise(own), 1):
            repeats = any(span.overlaps(earlier) for earlier in own[:at])
            if span.first_group < before.first_group and not repeats:
                yield groups_text(span.first_group, span.last_group, "out of order")
        for foreign in spans[places[0] : places[-1]]:
            if foreign.file_id != file_id:
                yield f"groups of another stream, {foreign.file_id}, lie inside it"


def missing_between(spans: Sequence[Span | FormerSpan]) -> Iterator[tuple[str, bool]]:
    """What is wrong between spans of one stream, and whether that is a mere gap.

    They may be in any order, and overlap.
    """
    ordered = sorted(spans, key=lambda span: span.first_group)
    reached = ordered[0]
    for span in ordered[1:]:
        if span.signer != reached.signer:
            yield f"group {span.first_group + 1:,} has another signer, or none", False
        if span.first_group > reached.last_group:
            group = reached.last_group + 1  # as users count it
            if reached.flag == Flag.ENDED:
                yield f"group {span.first_group + 1:,} was added after the end", False
                continue
            if reached.flag == Flag.MORE:
                yield f"the end of group {group:,} is missing", True
            if span.first_group > group:
                yield groups_text(group, span.first_group - 1, "missing"), True
            elif reached.flag != Flag.MORE and span.previous != reached.digest:
                yield f"group {group:,} or {group + 1:,} was altered or replaced", False
        if (span.last_group, span.end) > (reached.last_group, reached.end):
            reached = span


def _listed(faults: list[str]) -> str:
    more = f"; and {len(faults) - _NAMED_FAULTS:,} more" if len(faults) > _NAMED_FAULTS else ""
    return "; ".join(faults[:_NAMED_FAULTS]) + more or "its groups do not follow on"
