"""Container tags that name the file id. They outlast a remux, and re-encoding too."""

import re
from collections.abc import Iterable, Mapping

_STREAM = re.compile("pixveil stream ([0-9a-f]{32})")
_SEALED = re.compile("pixveil sealed ([0-9a-f]{32})")


def for_stream(tags: Mapping[str, str], file_id: bytes) -> dict[str, str]:
    """A container's tags, with a comment that names this stream and no other."""
    kept = filter(None, (_STREAM.sub("", text).strip("; ") for text in _values(tags, "comment")))
    others = {name: text for name, text in tags.items() if name.lower() != "comment"}
    return others | {"comment": "; ".join([*kept, f"pixveil stream {file_id.hex()}"])}


def for_sealed(file_id: bytes) -> dict[str, str]:
    """A video track's tags. Every MP4 track has a handler's name, so this adds no tag."""
    return {"handler_name": f"pixveil sealed {file_id.hex()}"}


def stream_id(tags: Mapping[str, str]) -> str | None:
    return _first(_STREAM, _values(tags, "comment"))


def sealed_id(video_tags: Mapping[str, str]) -> str | None:
    return _first(_SEALED, _values(video_tags, "handler_name"))


def hint(file_id: str) -> str:
    return f"look for the file with the id {file_id}; pixveil inspect prints a file's id"


def _values(tags: Mapping[str, str], name: str) -> list[str]:
    return [text for each, text in tags.items() if each.lower() == name]


def _first(pattern: re.Pattern[str], texts: Iterable[str]) -> str | None:
    return next((match[1] for text in texts if (match := pattern.search(text))), None)
