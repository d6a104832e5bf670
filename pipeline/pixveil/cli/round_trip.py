"""The check that `doctor` ends with: a drawn clip, protected and read back in every mode."""

import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import av
import numpy as np

import pixveil
from pixveil.errors import PixveilError
from pixveil.frame import Pixels
from pixveil.jobs.log import write as disclosure_log
from pixveil.storage.modes import MODES

_RATE, _FRAMES = 10, 20
_WIDTH, _HEIGHT = 160, 128
_LEFT, _TOP, _RIGHT, _BOTTOM = 48, 32, 112, 96  # of the white square that stands for a person
_HIDDEN_BELOW = 200  # The square's mean level: a fill or ciphertext is near 128.


def round_trip(folder: Path) -> Iterator[str]:
    """Yields the name of each mode that passes. It uses none of the user's keys, models or log."""
    source, boxes, key = folder / "source.mp4", folder / "boxes.txt", folder / "key.txt"
    _draw_clip(source)
    box = f"{_LEFT + 1},{_TOP + 1},{_RIGHT - _LEFT},{_BOTTOM - _TOP}"
    boxes.write_text("".join(f"{number + 1},1,{box}\n" for number in range(_FRAMES)))
    recipient = pixveil.keygen(key)
    original = _decoded(source)

    with mock.patch.dict(os.environ, {disclosure_log.VARIABLE: str(folder / "log.jsonl")}):
        for mode in MODES.values():
            protected = folder / f"{mode.name}{mode.video_suffixes[0]}"
            given = boxes if mode.has_tracks else None
            pixveil.protect(source, protected, [recipient], mode=mode.name, boxes=given)
            squares = [pixels[_TOP:_BOTTOM, _LEFT:_RIGHT] for pixels in _decoded(protected)]
            if len(squares) < _FRAMES or max(map(np.mean, squares)) >= _HIDDEN_BELOW:
                raise PixveilError(f"{mode.name} mode did not hide the square in every frame")
            suffix = source.suffix if mode.keeps_original else ".mkv"
            revealed = folder / f"{mode.name}-revealed{suffix}"
            pixveil.reveal(protected, revealed, key, reason="pixveil doctor")
            if not np.array_equal(_decoded(revealed), original):
                raise PixveilError(f"{mode.name} mode did not restore the frames")
            yield str(mode.name)


def _draw_clip(path: Path) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", _RATE)
        stream.width, stream.height = _WIDTH, _HEIGHT
        for number in range(_FRAMES):
            pixels = np.full((_HEIGHT, _WIDTH, 3), 4 * number, np.uint8)
            pixels[_TOP:_BOTTOM, _LEFT:_RIGHT] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())


def _decoded(path: Path) -> list[Pixels]:
    with av.open(path) as container:
        return [
            np.asarray(frame.to_ndarray(format="bgr24"), np.uint8)
            for frame in container.decode(video=0)
        ]
