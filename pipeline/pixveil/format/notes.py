"""What a header says in the clear about where its file came from. A signature covers it."""

import json
import re
from collections.abc import Sequence
from typing import Any, TypedDict

from pixveil.format.header import Core, Slot
from pixveil.keys import ssh

NOTES_SLOT = 3
_MAX_STEPS = 16  # Then the trail still fits a slot.
_ONE_LINE = re.compile(rb"[ -~]+")


class Step(TypedDict):
    """The file that a step, such as `rekey`, started from."""

    step: str
    file_id: str  # in hexadecimal, like `digest`
    digest: str
    signer: str | None  # a fingerprint


def as_slots(notes: dict[str, Any]) -> list[Slot]:
    return [Slot(NOTES_SLOT, json.dumps(notes, separators=(",", ":")).encode())] if notes else []


def text_in(slots: Sequence[Slot]) -> str | None:
    """Only the first slot counts, so that none can be added after a signature was made."""
    body = slots[0].body if slots and slots[0].kind == NOTES_SLOT else b""
    return body.decode() if _ONE_LINE.fullmatch(body) else None


def read(slots: Sequence[Slot]) -> dict[str, Any]:
    try:
        notes = json.loads(text_in(slots) or "{}")
    except (ValueError, RecursionError):
        return {}
    return notes if isinstance(notes, dict) else {}


def trail(notes: dict[str, Any]) -> list[Step]:
    """The steps that led to a file, oldest first."""
    steps = []
    for entry in notes["from"] if isinstance(notes.get("from"), list) else ():
        match entry:
            case {"step": str(step), "file_id": str(file_id), "digest": str(digest)}:
                signer = entry["signer"] if isinstance(entry.get("signer"), str) else None
                steps.append(Step(step=step, file_id=file_id, digest=digest, signer=signer))
    return steps


def after_step(notes: dict[str, Any], step: str, core: Core, digest: bytes) -> dict[str, Any]:
    """The notes of a file that `step` makes from one with these notes, core and digest."""
    signer = ssh.fingerprint(core.signer) if core.signer else None
    new = Step(step=step, file_id=core.file_id.hex(), digest=digest.hex(), signer=signer)
    steps = [*trail(notes), new]
    return notes | {"from": steps[:1] + steps[1:][1 - _MAX_STEPS :]}
