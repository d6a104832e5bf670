"""The functions that `import pixveil` offers. docs/python.md describes them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pixveil import detect
from pixveil.errors import UsageError
from pixveil.format.header import Mode
from pixveil.jobs import inspect as inspecting
from pixveil.jobs import reveal as revealing
from pixveil.jobs.options import Options, choose
from pixveil.jobs.protect import Protector
from pixveil.jobs.selection import Selection, Time
from pixveil.jobs.summary import Summary
from pixveil.keys.identities import KeySources
from pixveil.regions.cover import Cover
from pixveil.system.threads import Progress, no_progress

StrPath = str | os.PathLike[str]


def protect(
    source: StrPath,
    target: StrPath | None = None,
    recipients: KeySources | None = None,
    *,
    mode: str | None = None,
    model: StrPath | None = None,
    classes: str | Iterable[str] = "person",
    boxes: StrPath | None = None,
    preset: str = "balanced",
    device: str = "auto",
    zones: StrPath | None = None,
    cipher: str = "pipo-128",
    backend: str = "auto",
    cover: str | None = None,
    quality: int | None = None,
    cover_only: bool = False,
    keep_sound: bool = False,
    keep_metadata: str | Iterable[str] = (),
    force: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Hides the people in a picture or video, so that only `recipients` can get them back.

    `recipients` are public keys, or files of them; None means the user's own key. The other
    arguments are the options of `pixveil protect`. On any error, nothing is written.
    """
    options = Options(
        mode=choose(Mode, mode),
        cipher=cipher,
        backend=backend,
        cover=choose(Cover, cover),
        quality=quality,
        cover_only=cover_only,
        keep_sound=keep_sound,
        keep_metadata=split_names(keep_metadata),
    )
    detection = detect.DetectSettings(
        model=None if model is None else os.fspath(model),
        classes=split_names(classes),
        boxes=_optional_path(boxes),
        preset=preset,
        device=device,
        zones=_optional_path(zones),
    )
    return Protector(options, detection, recipients).protect(
        Path(source), _optional_path(target), force=force, progress=progress
    )


def reveal(
    source: StrPath,
    target: StrPath,
    identity: KeySources | None = None,
    *,
    tracks: int | Iterable[int] | None = None,
    start: Time | None = None,
    end: Time | None = None,
    reason: str | None = None,
    backend: str = "auto",
    salvage: bool = False,
    force: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Verifies a protected file and writes what it hides.

    `identity` is a secret key, a key file, or several; None means the user's own key. Raises
    `WrongKey` or `DamagedFile` and writes nothing. With `salvage`, damage is instead reported in
    the summary's `damage` and `gaps`, and what is intact is written.

    With `tracks`, only those people show, from `start` to `end` seconds, and all others are
    covered. The use of the key goes into the disclosure log, with its `reason`.
    """
    if tracks is None and (start is not None or end is not None):
        raise UsageError("a time range needs a track", "choose one with --track")
    return revealing.reveal(
        Path(source),
        Path(target),
        identity,
        selection=None if tracks is None else Selection.of(tracks, start, end),
        reason=reason,
        backend=backend,
        force=force,
        salvaging=salvage,
        progress=progress,
    )


def verify(
    source: StrPath,
    identity: KeySources | None = None,
    *,
    backend: str = "auto",
    progress: Progress = no_progress,
) -> Summary:
    """Raises `WrongKey` or `DamagedFile` unless the file opens and is as it was written."""
    return revealing.verify(Path(source), identity, backend=backend, progress=progress)


def inspect(source: StrPath, identity: KeySources | None = None) -> dict[str, Any]:
    """Describes a protected file. With an identity, also verifies it and lists its tracks."""
    return inspecting.inspect(Path(source), identity)


def split_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Names given as a list, or with commas between them, or both."""
    parts = (
        part for name in ([names] if isinstance(names, str) else names) for part in name.split(",")
    )
    return tuple(filter(None, map(str.strip, parts)))


def _optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)
