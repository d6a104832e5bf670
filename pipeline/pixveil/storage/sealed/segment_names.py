"""What segments are called, and what a recorder finds in its folder when it starts."""

import logging
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pixveil.errors import PixveilError
from pixveil.storage.sealed.citation import Citation, cite
from pixveil.system.locks import RECORDING, is_being_recorded

log = logging.getLogger("pixveil")

FINISHED = ".mp4"
INTERRUPTED = ".interrupted.mp4"
SEGMENT = re.compile(
    r"(?P<stem>\d{8}T\d{6}Z-(?P<tag>[0-9a-f]{6})-(?P<number>\d{6,}))(\.recording|\.interrupted)?\.mp4"
)


def stem_for(captured_us: int, stream_id: bytes, number: int) -> str:
    started = datetime.fromtimestamp(captured_us / 1e6, UTC)
    return f"{started:%Y%m%dT%H%M%SZ}-{tag_of(stream_id)}-{number:06}"


def tag_of(stream_id: bytes) -> str:
    return stream_id[:3].hex()


def take_over(folder: Path) -> Citation | None:
    """Renames what a killed recorder left, and describes the last segment for the next to cite."""
    for path in sorted(folder.glob(f"*{RECORDING}")):
        if (match := SEGMENT.fullmatch(path.name)) and not is_being_recorded(path):
            if path.is_file() and not path.stat().st_size:
                path.unlink()
                log.warning("removed %s, which the last run left empty", path)
                continue
            renamed = path.rename(folder / (match["stem"] + INTERRUPTED))
            log.warning(
                "the last run was interrupted. All but its last moments come back with: "
                "pixveil reveal --salvage %s -o %s.mkv",
                renamed,
                match["stem"],
            )
    segments = {path: m for path in folder.iterdir() if (m := SEGMENT.fullmatch(path.name))}
    # Names have whole seconds, and two recordings can start within one.
    latest = sorted(segments, reverse=True)[:8]
    latest.sort(key=lambda path: (path.name[:16], path.stat().st_mtime_ns), reverse=True)
    for tag in dict.fromkeys(segments[path]["tag"] for path in latest):
        # Within a recording the number decides: copying and `grant` change a file's time.
        recording = {int(m["number"]): path for path, m in segments.items() if m["tag"] == tag}
        for number in sorted(recording, reverse=True):
            with suppress(PixveilError):
                return cite(recording[number])
    return None
