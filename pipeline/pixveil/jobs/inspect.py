"""Describes a protected file: what anyone can see, and with a key what it hides."""

import logging
from pathlib import Path
from typing import Any

from pixveil.errors import OutputError
from pixveil.format import notes
from pixveil.format.header import NO_STREAM
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.verify import indexed
from pixveil.keys import identities as keys
from pixveil.keys import ssh, wrapping
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.header import ProtectedFile
from pixveil.storage.keyless import stated_digest
from pixveil.storage.modes import MODES
from pixveil.storage.reader import ModeReader
from pixveil.storage.stream import keyless as stream_keyless
from pixveil.storage.unlock import unlock

log = logging.getLogger("pixveil")


def inspect(
    path: Path, identity: keys.KeySources | None, reason: str | None = None
) -> dict[str, Any]:
    identities = None if identity is None else keys.load_identities(identity)
    protected = ProtectedFile(path)
    core = protected.header.core
    facts: dict[str, Any] = {
        "format": core.version,
        "container": str(protected.container),
        "mode": core.mode.value,
        "cipher": core.cipher,
        "kind": "video" if core.video else "picture",
        "width": core.width,
        "height": core.height,
        "samples": core.layout.name.lower(),
        "file_id": core.file_id.hex(),
        "key_slots": wrapping.count_keys(protected.header.slots),
        "verified": identities is not None,
    }
    if core.stream_id != NO_STREAM:
        facts |= {"stream_id": core.stream_id.hex(), "segment": core.segment}
    if quorum := wrapping.quorum_of(protected.header.slots):
        facts["quorum"] = "{} of {}".format(*quorum)
    if core.signer:
        facts["signer"] = ssh.fingerprint(core.signer)
    if MODES[core.mode].keeps_packets:
        facts |= stream_keyless.stated_facts(path)
    if identities:
        reader = unlock(path, identities)
        try:
            disclosure_log.record("inspect", path, reader.key, tracks=[], reason=reason)
        except OutputError as error:  # It shows no pixel, and must work on a read-only system.
            log.warning("%s; so this inspection is not recorded", error)
        return facts | _hidden_facts(reader)
    digest = stated_digest(path)
    facts["digest"] = digest.hex() if digest else None
    facts |= _trail(notes.read(protected.header.slots))
    if (frames := protected.count_frames()) is not None:
        facts["frames"] = frames
    return facts


def _trail(noted: dict[str, Any]) -> dict[str, Any]:
    return {"trail": steps} if (steps := notes.trail(noted)) else {}


def _hidden_facts(reader: ModeReader) -> dict[str, Any]:
    index = TrackIndex()
    records = indexed(reader.records(), index)
    first = last = next(records)
    for verified in records:
        last = verified
    assert reader.chain
    source = first.record.contents.source or {}
    return {
        "frames": index.frames,
        "seconds": float(index.end),
        "regions": index.regions,
        "source_name": source.get("name"),
        "source_size": source.get("size"),
        "model": source.get("model"),
        "digest": last.record.digest.hex(),
        **_trail(reader.chain.notes),
        "tracks": [
            {
                "track": number,
                "label": track.label,
                "start": float(track.spans[0][0]),
                "first_frame": track.first_frame + 1,
                "end": float(track.spans[-1][1]),
                "last_frame": track.last_frame + 1,
            }
            for number, track in sorted(index.tracks.items())
        ],
    }
