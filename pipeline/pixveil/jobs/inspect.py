"""Describes a protected file: what anyone can see, and with a key what it hides."""

from contextlib import closing
from pathlib import Path
from typing import Any

from pixveil.format.filekey import FileKey
from pixveil.format.header import NO_STREAM, VERSION
from pixveil.frame import NO_TRACK
from pixveil.keys import identities as keys
from pixveil.media.containers.matroska import MatroskaReader
from pixveil.storage.reader import Container, ProtectedFile


def inspect(path: Path, identity: keys.KeySources | None) -> dict[str, Any]:
    identities = None if identity is None else keys.load_identities(identity)
    protected = ProtectedFile(path)
    core = protected.header.core
    facts: dict[str, Any] = {
        "format": VERSION,
        "container": str(protected.container),
        "mode": core.mode.value,
        "cipher": core.cipher,
        "kind": "video" if core.video else "picture",
        "width": core.width,
        "height": core.height,
        "samples": core.layout.name.lower(),
        "file_id": core.file_id.hex(),
        "key_slots": len(protected.header.slots),
        "verified": identities is not None,
    }
    if core.stream_id != NO_STREAM:
        facts |= {"stream_id": core.stream_id.hex(), "segment": core.segment}
    if identities:
        return facts | _hidden_facts(protected, FileKey.unlock(protected.header, identities))
    if protected.container == Container.MATROSKA:
        with closing(MatroskaReader(protected.open)) as reader:
            facts["frames"] = sum(1 for _ in reader.blocks())
    return facts


def _hidden_facts(protected: ProtectedFile, key: FileKey) -> dict[str, Any]:
    facts: dict[str, Any] = {"frames": 0, "seconds": 0.0, "regions": 0}
    tracks: dict[int, dict[str, Any]] = {}
    for opened in protected.records(key):
        record = opened.record
        if record.contents.source is not None and "source_name" not in facts:
            source = record.contents.source
            facts |= {f"source_{name}": source.get(name) for name in ("name", "size")}
            facts["model"] = source.get("model")
        for entry in record.contents.frames:
            facts["frames"] += 1
            facts["regions"] += len(entry.regions)
            facts["seconds"] = end = float((entry.pts + entry.duration) * entry.time_base)
            for region in entry.regions:
                first = {"track": region.track, "label": region.label, "start": entry.seconds}
                track = tracks.setdefault(region.track, first | {"first_frame": entry.index + 1})
                track |= {"end": end, "last_frame": entry.index + 1}
        facts["digest"] = record.digest.hex()
    return facts | {"tracks": [tracks[number] for number in sorted(tracks) if number != NO_TRACK]}
