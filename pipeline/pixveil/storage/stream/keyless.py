"""What anyone can read of a stream."""

from pathlib import Path
from typing import Any

from pixveil.errors import DamagedFile
from pixveil.format.stream import Keep
from pixveil.media import demux
from pixveil.storage.header import ProtectedFile
from pixveil.storage.spans import Span
from pixveil.storage.stream import regions_only
from pixveil.storage.stream.chain import extend
from pixveil.storage.stream.pictures import open_piece
from pixveil.storage.verified import SeenRecord


def last_record(protected: ProtectedFile) -> SeenRecord | None:
    core = envelope = None
    with open_piece(protected.path) as piece:
        for picture in piece.pictures():
            envelope = picture.envelope
            core = envelope.header.core if envelope and envelope.header else core
    return SeenRecord(envelope.clear_record(core), b"", 0) if core and envelope else None


def stated_facts(path: Path) -> dict[str, Any]:
    """For `inspect`. Nothing is checked."""
    spans: list[Span] = []
    core, frames = None, 0
    with open_piece(path) as piece:
        facts = {"container": demux.family(piece.container), "codec": piece.syntax.codec}
        for frames, picture in enumerate(piece.pictures(), 1):  # noqa: B007
            if envelope := picture.envelope:
                core = envelope.header.core if envelope.header else core
                try:
                    if core:
                        extend(spans, core, envelope.clear_record(core), envelope.stamp)
                except DamagedFile:
                    continue
    only_regions = any(span.keep == Keep.REGIONS for span in spans)
    return facts | {
        "keeps": f"regions: {regions_only.NOT_THE_ORIGINAL}" if only_regions else "original",
        "frames": frames,
        "spans": [span.to_json() for span in spans],
    }


def cautions(spans: list[Span], *, has_public_sound: bool) -> list[str]:
    found = []
    if any(span.keep == Keep.REGIONS for span in spans):
        found.append(regions_only.NOT_THE_ORIGINAL)
    if len({span.file_id for span in spans}) > 1:
        found.append("it joins different streams, and nothing shows that they belong together")
    if has_public_sound:
        found.append("its public sound is not authenticated")
    return found
