"""What segments are called, and what a recorder finds in its folder when it starts."""

import fcntl
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pixveil.errors import PixveilError, TruncatedFile
from pixveil.jobs.protected import ProtectedFile
from pixveil.jobs.summary import log
from pixveil.media import mp4
from pixveil.veil import wire

FINISHED, RECORDING, INTERRUPTED = ".mp4", ".recording.mp4", ".interrupted.mp4"
SEGMENT = re.compile(
    r"(?P<stem>\d{8}T\d{6}Z-(?P<tag>[0-9a-f]{6})-(?P<number>\d{6,}))(\.recording|\.interrupted)?\.mp4"
)


def stem_for(captured_us: int, stream_id: bytes, number: int) -> str:
    started = datetime.fromtimestamp(captured_us / 1e6, UTC)
    return f"{started:%Y%m%dT%H%M%SZ}-{tag_of(stream_id)}-{number:06}"


def tag_of(stream_id: bytes) -> str:
    return stream_id[:3].hex()


def is_being_recorded(path: Path) -> bool:
    """A recorder locks its segment. One that has just been renamed counts too."""
    if not path.name.endswith(RECORDING):
        return False
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        renamed = isinstance(error, FileNotFoundError) and not path.is_symlink()
        return renamed or isinstance(error, BlockingIOError)
    return False


def take_over(folder: Path) -> dict[str, Any] | None:
    """Renames what a killed recorder left, and describes the last segment for the next to cite."""
    for path in sorted(folder.glob(f"*{RECORDING}")):
        if (match := SEGMENT.fullmatch(path.name)) and not is_being_recorded(path):
            renamed = path.rename(folder / (match["stem"] + INTERRUPTED))
            log.warning(
                "the last run was interrupted. All but its last moments come back with: "
                "pixveil reveal --salvage %s -o %s.mkv",
                renamed,
                match["stem"],
            )
    segments = [path for path in folder.iterdir() if SEGMENT.fullmatch(path.name)]
    # Names have whole seconds, and two recordings can start within one.
    latest = sorted(segments, reverse=True)[:8]
    for path in sorted(latest, key=lambda p: (p.name[:16], p.stat().st_mtime_ns), reverse=True):
        with suppress(PixveilError):
            return cite(path)
    return None


def cite(path: Path) -> dict[str, Any]:
    """From what needs no key."""
    protected, records = ProtectedFile(path), 0
    with protected.open() as file, suppress(TruncatedFile):
        for part in mp4.parts(file):
            file.seek(part.offset)
            records += not part.public and file.read(len(wire.RECORD)) == wire.RECORD
    core = protected.header.core
    return {"stream": core.stream_id.hex(), "segment": core.segment, "records": records}
