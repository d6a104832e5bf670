"""Loads and saves a regions document: versioned JSON that only its owner can read.

One that comes from a protected file is encrypted, under a key from `jobs/documents.py`.
"""

import base64
import json
import re
import secrets
import zlib
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from pixveil.errors import BadInput, Unsupported
from pixveil.frame import PERSON
from pixveil.regions.document import (
    MUTE,
    Box,
    Clip,
    Document,
    Doubt,
    Keyframe,
    MutedSpan,
    Person,
    ProposedJoin,
    Track,
)
from pixveil.system import textfile
from pixveil.system.atomic import atomic_output

VERSION = 1

_MARK = "pixveil_regions"  # The name under which the version stands.
_NONCE_BYTES = 12
_MAX_NUMBER = 1 << 53  # What JavaScript counts exactly.
_REQUIRED: Any = object()
_KINDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}
_KINDS |= {list: "a list", dict: "an object"}

T = TypeVar("T")

Memo = dict[int, tuple[Clip | Track, str]]
"""The text of each clip and track that was written, by its identity. It makes saving an edit
quick, for a caller who replaces them and never changes one in place."""


def is_document_name(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def save(
    document: Document,
    path: Path,
    key: bytes | None = None,
    *,
    force: bool = False,
    sources: Iterable[Path] = (),
) -> None:
    """Writes the whole document or nothing. With a `key` of 32 bytes, it is encrypted."""
    with atomic_output(path, force=force, sources=sources, private=True) as output:
        write(document, output.file, key)


def write(
    document: Document, file: BinaryIO, key: bytes | None = None, memo: Memo | None = None
) -> None:
    if key is None and any(clip.file_id for clip in document.clips):
        raise ValueError("a document that comes from a protected file needs its key")
    data = text_of(document, {} if memo is None else memo).encode()
    if key is not None:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        sealed = nonce + AESGCM(key).encrypt(nonce, zlib.compress(data, 1), _MARK.encode())
        data = json.dumps({_MARK: VERSION, "encrypted": base64.b64encode(sealed).decode()}).encode()
    file.write(data + b"\n")


def text_of(document: Document, memo: Memo) -> str:
    """Checks whatever is not in `memo`, and leaves only this document's parts there."""
    texts = []
    kept: Memo = {}
    for clip in document.clips:
        if id(clip) not in memo:
            fresh = [track for track in clip.tracks if id(track) not in memo]
            replace(clip, tracks=fresh).check()
            memo |= {id(track): (track, _laid_out(_track_to_json(track))) for track in fresh}
            tracks = ",".join(memo[id(track)][1] for track in clip.tracks)
            outline = _laid_out(_clip_to_json(replace(clip, tracks=[])))
            memo[id(clip)] = clip, outline.replace('"tracks": []', f'"tracks": [{tracks}]')
        texts.append(memo[id(clip)][1])
        kept |= {id(part): memo[id(part)] for part in (clip, *clip.tracks)}
    memo.clear()
    memo |= kept
    return f'{{"{_MARK}": {VERSION}, "clips": [{",".join(texts)}]}}'


def load(path: Path, key: bytes | None = None) -> Document:
    """`key` is used only if the document is encrypted."""
    data = textfile.read_bytes(path, "regions document")
    try:
        stored = _parsed(data)
        if "encrypted" in stored:
            stored = _parsed(_decrypted(_field(stored, "encrypted", str), key))
        return from_json(stored)
    except BadInput as error:
        raise type(error)(f"cannot use the regions document {path}: {error}", error.hint) from None


def to_json(document: Document) -> dict[str, Any]:
    return {_MARK: VERSION, "clips": [_clip_to_json(clip) for clip in document.clips]}


def from_json(stored: dict[str, Any]) -> Document:
    """Raises `BadInput` unless every value has its type and every clip passes its check."""
    _only(stored, _MARK, "clips")
    return Document([_clip(each) for each in _items(stored, "clips", dict, _REQUIRED)])


def _clip_to_json(clip: Clip) -> dict[str, Any]:
    return {
        "name": clip.name,
        "sha256": clip.sha256,
        "size": clip.size,
        "file_id": clip.file_id,
        "width": clip.width,
        "height": clip.height,
        "people": [asdict(each) for each in clip.people],
        "muted": [asdict(each) for each in clip.muted],
        "joins": [asdict(each) for each in clip.joins],
        "doubts": [asdict(each) for each in clip.doubts],
        "corrections": clip.corrections,
        "tracks": [_track_to_json(track) for track in clip.tracks],
        "times": clip.times,
    }


def _track_to_json(track: Track) -> dict[str, Any]:
    keyframes = [_keyframe_to_json(each) for each in track.keyframes]
    return {"id": track.id, "person": track.person, "label": track.label, "keyframes": keyframes}


def _keyframe_to_json(keyframe: Keyframe) -> dict[str, Any]:
    stored = {"frame": keyframe.frame, "box": keyframe.box}
    if keyframe.body:
        stored["body"] = keyframe.body
    if keyframe.slack:
        stored["slack"] = keyframe.slack
    return stored


def _laid_out(stored: dict[str, Any]) -> str:
    """A line for each thing. Quotes in text are escaped, so the pattern never matches in it."""
    starts = r'(\{"(?:frame|id|name|start|earlier|first)": |(?<=\], )"\w+": \[(?!\d+(, \d+){3}\]))'
    return re.sub(starts, r"\n\1", json.dumps(stored)).replace(" \n", "\n")


def _parsed(data: bytes) -> dict[str, Any]:
    hint = "`pixveil detect IN -o NAME.json` writes one; a MOTChallenge file goes with --boxes"
    try:
        stored = json.loads(textfile.decode(data))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"it is not JSON ({error})", hint) from None
    if not isinstance(stored, dict) or _MARK not in stored:
        raise BadInput("it is some other JSON file", hint)
    if (version := _field(stored, _MARK, int)) != VERSION:
        raise Unsupported(f"it has version {version}, not {VERSION}", "upgrade pixveil")
    return stored


def _decrypted(text: str, key: bytes | None) -> bytes:
    if key is None:
        raise BadInput(
            "it is encrypted, since it comes from a protected file",
            "give it to reveal or view with that file",
        )
    try:
        sealed = base64.b64decode(text)
        nonce, body = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        return zlib.decompress(AESGCM(key).decrypt(nonce, body, _MARK.encode()))
    except (InvalidTag, ValueError, zlib.error):
        raise BadInput(
            "it was made for another protected file, or was altered",
            "rekey makes another file of the same one",
        ) from None


def _clip(stored: dict[str, Any]) -> Clip:
    _only(stored, *Clip.__annotations__)
    clip = Clip(
        _field(stored, "name", str),
        _field(stored, "width", int),
        _field(stored, "height", int),
        _items(stored, "times", int, _REQUIRED),
        _field(stored, "sha256", str, None),
        _field(stored, "size", int, None),
        _field(stored, "file_id", str, None),
        [_person(each) for each in _items(stored, "people", dict)],
        [_track(each) for each in _items(stored, "tracks", dict, _REQUIRED)],
        [_muted(each) for each in _items(stored, "muted", dict)],
        [_join(each) for each in _items(stored, "joins", dict)],
        [_doubt(each) for each in _items(stored, "doubts", dict)],
        _items(stored, "corrections", str),
    )
    try:
        clip.check()
    except BadInput as error:
        raise BadInput(f"in {clip.name}, {error}") from None
    return clip


def _person(stored: dict[str, Any]) -> Person:
    _only(stored, *Person.__annotations__)
    name, disclosed = _field(stored, "name", str, ""), _field(stored, "disclosed", bool, False)
    return Person(_field(stored, "id", int), name, disclosed)


def _track(stored: dict[str, Any]) -> Track:
    _only(stored, *Track.__annotations__)
    keyframes = [_keyframe(each) for each in _items(stored, "keyframes", dict)]
    person, label = _field(stored, "person", int, None), _field(stored, "label", str, PERSON)
    return Track(_field(stored, "id", int), keyframes, person, label)


def _keyframe(stored: dict[str, Any]) -> Keyframe:
    _only(stored, *Keyframe._fields)
    body = None if stored.get("body") is None else _box(stored, "body")
    slack = _field(stored, "slack", int, 0)
    return Keyframe(_field(stored, "frame", int), _box(stored, "box"), body, slack)


def _box(stored: dict[str, Any], name: str) -> Box:
    edges = _items(stored, name, int, _REQUIRED)
    if len(edges) != 4:
        raise BadInput(f'a "{name}" is not [left, top, right, bottom]')
    return edges[0], edges[1], edges[2], edges[3]


def _muted(stored: dict[str, Any]) -> MutedSpan:
    _only(stored, *MutedSpan.__annotations__)
    start, end = _field(stored, "start", float), _field(stored, "end", float)
    return MutedSpan(start, end, _field(stored, "kind", str, MUTE))


def _join(stored: dict[str, Any]) -> ProposedJoin:
    earlier, later = _field(stored, "earlier", int), _field(stored, "later", int)
    return ProposedJoin(earlier, later, _field(stored, "likeness", float))


def _doubt(stored: dict[str, Any]) -> Doubt:
    first, last = _field(stored, "first", int), _field(stored, "last", int)
    return Doubt(first, last, _items(stored, "people", int), _field(stored, "reason", str))


def _only(stored: dict[str, Any], *names: str) -> None:
    """A misspelt name would otherwise leave somebody showing, or audible, without a word."""
    if unknown := stored.keys() - names:
        raise BadInput(f'"{min(unknown)}" is none of {", ".join(names)}')


def _field(stored: dict[str, Any], name: str, kind: type[T], default: Any = _REQUIRED) -> T:
    if stored.get(name) is not None:
        return _typed(stored[name], name, kind)
    if default is _REQUIRED:
        raise BadInput(f'"{name}" is missing')
    return default  # type: ignore[no-any-return]


def _items(stored: dict[str, Any], name: str, kind: type[T], default: Any = ()) -> list[T]:
    return [_typed(item, name, kind) for item in _field(stored, name, list, default)]


def _typed(value: Any, name: str, kind: type[T]) -> T:
    if kind in (int, float) and type(value) in (int, float):
        if abs(value) < _MAX_NUMBER and (kind is float or value == int(value)):
            return kind(value)  # type: ignore[call-arg]
    elif type(value) is kind:
        return value
    raise BadInput(f'"{name}" holds {json.dumps(value)[:40]} where {_KINDS[kind]} belongs')
