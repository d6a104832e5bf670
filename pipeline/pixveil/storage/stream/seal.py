"""Cuts each group's contents into records, and puts them into the coded pictures."""

from dataclasses import dataclass, replace

from pixveil.format import record_body, stream, wire
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.format.record_body import Contents, OriginalSlice
from pixveil.format.records import Flag, RecordWriter
from pixveil.format.stream import Envelope, Keep, Stamp
from pixveil.frame import SECOND
from pixveil.media.containers import nal
from pixveil.storage.writer import NewKey

_SAFE_PICTURE_BYTES = 1 << 20  # With more SEI in one picture, GStreamer stalls.
_LONG_GROUP = 10 * SECOND
_CATCH_UP_BYTES = 512 << 10  # of a large keyframe, in one picture
_MAX_PADDED_BACKLOG = 16 << 20  # bytes, past which the padding gives way


@dataclass
class Tally:
    """What a user should hear about."""

    overflows: int = 0  # pictures that had to exceed the padded size
    largest: int = 0  # bytes of SEI in one picture
    longest_group: int = 0  # microseconds

    def warnings(self) -> dict[str, str]:
        """By their kind."""
        warnings = {}
        if self.overflows:
            warnings["padding"] = (
                "the original did not always fit --pad-to, so some sizes show; "
                "choose a bitrate well above the source's"
            )
        if self.largest > _SAFE_PICTURE_BYTES:
            warnings["size"] = (
                f"a picture carries {self.largest / 1e6:.1f} MB, which some recorders cannot take"
            )
        if self.longest_group > _LONG_GROUP:
            warnings["groups"] = (
                f"its keyframes lie over {_LONG_GROUP // SECOND} s apart, "
                "and it can be cut or granted only at them"
            )
        return warnings


class Sealer:
    """Takes pictures in order. `first` is the key and header of group 0."""

    def __init__(
        self,
        syntax: nal.Syntax,
        first: tuple[FileKey, Header],
        new_key: NewKey,
        keep: Keep,
        pad_to: int | None,
    ) -> None:
        self.tally = Tally()
        self._syntax, self._new_key, self._keep, self._pad_to = syntax, new_key, keep, pad_to
        self._key, self._header = first
        self._records = RecordWriter(*first)
        self._backlog = bytearray()
        self._offset = self._group_time = 0

    def seal(
        self,
        sets: list[bytes],
        slices: list[bytes],
        span: tuple[int, int],
        fields: bytes,
        flag: Flag,
        *,
        flush: bool,
    ) -> list[bytes]:
        """The picture's NAL units. `span` is its time and the next one's, in microseconds.

        With `flush`, and at the end of a group, nothing is left for later pictures.
        """
        is_first = self._records.index == 0
        if is_first:
            self._group_time = span[0]
        self._backlog += fields
        added, duration = 0 if is_first else len(fields), span[1] - span[0]
        taken, size = self._sizes(added, duration, flush or flag != Flag.MORE)
        piece = OriginalSlice(self._offset, bytes(self._backlog[:taken]))
        del self._backlog[:taken]
        self._offset += taken
        body = record_body.encode_unpadded(Contents(original=piece)) + bytes(size - taken)

        stamp = Stamp(self._keep.number, span[0], duration, stream.picture_hash(sets, slices))
        envelope = Envelope(self._header if is_first else None, bytes(stamp), b"")
        item = self._records.seal_body(body, flag, envelope.stored, sign=True)
        envelope = envelope._replace(record=item[wire.ITEM_PREFIX :])
        unit = self._syntax.user_data(stream.UUID, bytes(envelope))

        self.tally.largest = max(self.tally.largest, len(unit))
        self.tally.longest_group = max(self.tally.longest_group, span[1] - self._group_time)
        if flag == Flag.CONTINUES:
            self._start_group()
        return [*(sets if is_first else ()), unit, *slices]

    def _sizes(self, added: int, duration: int, must_finish: bool) -> tuple[int, int]:
        """How much of the backlog a picture takes, and the size to which that is padded."""
        backlog = len(self._backlog)
        if self._pad_to is None:
            taken = backlog if must_finish else min(backlog, added + _CATCH_UP_BYTES)
            return taken, taken
        allowance = max(1, self._pad_to * min(duration, SECOND) // (8 * SECOND))
        if backlog > allowance and (must_finish or backlog > _MAX_PADDED_BACKLOG):
            self.tally.overflows += 1
            return backlog, backlog + -backlog % allowance
        return min(backlog, allowance), allowance

    def _start_group(self) -> None:
        core = self._key.core
        following = replace(core, segment=core.segment + 1, previous_segment=self._records.digest)
        self._key, self._header = self._new_key(following)
        self._records, self._offset = RecordWriter(self._key, self._header), 0
