"""An entry's key and name. They take in the whole source, and all that could change its regions."""

import json
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from blake3 import blake3

import pixveil
from pixveil.detect.detector import Model
from pixveil.detect.settings import DetectSettings
from pixveil.media.source import open_file
from pixveil.regions.finder import VideoFile

# These apply after the search, change only its speed, or are described by the loaded models.
_NOT_OF_THE_SEARCH = {"add_boxes", "zones", "threads", "model", "device"}
_READ_BYTES = 1 << 20


class EntryKey(NamedTuple):
    name: str
    secret: bytes


def search_digest(
    models: Sequence[tuple[Model, Sequence[str]]], settings: DetectSettings
) -> bytes | None:
    """None if the contents of a model are unknown."""
    if any(model.digest is None for model, _ in models):
        return None
    from pixveil.detect.models.runtime import VERSION

    described = {
        "models": [(model.digest, model.device, classes) for model, classes in models],
        "settings": {k: v for k, v in asdict(settings).items() if k not in _NOT_OF_THE_SEARCH},
        "code": _code_digest(),
        "versions": [VERSION, *(each.__version__ for each in (pixveil, av, cv2, np))],
    }
    return blake3(json.dumps(described, sort_keys=True, default=str).encode()).digest()


def entry_key(search: bytes, file: VideoFile) -> EntryKey:
    """A plain checksum of the source, such as a batch ledger holds, does not give the secret."""
    decoding = json.dumps([file.opencv, file.decoder]).encode()
    hasher = blake3(search + decoding, derive_key_context="pixveil findings cache 1")
    with open_file(file.path) as source:
        while piece := source.read(_READ_BYTES):
            if file.abandoned.is_set():
                raise CancelledError
            hasher.update(piece)
    derived = hasher.digest(48)
    return EntryKey(derived[32:].hex(), derived[:32])


@cache
def _code_digest() -> str:
    """Of the whole package, since decoding changes what is found as much as detection does."""
    hasher = blake3()
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        hasher.update(blake3(path.read_bytes()).digest())
    return hasher.hexdigest()
