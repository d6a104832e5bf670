"""Text on a picture, in the font that OpenCV carries, so that no system font is needed."""

from collections.abc import Iterator

import cv2

from pixveil.frame import Pixels

Colour = tuple[int, int, int]
"""Blue, green, red."""

REGULAR = 400  # Font weights, as in CSS.
BOLD = 600


def colour(css: str) -> Colour:
    red, green, blue = bytes.fromhex(css.removeprefix("#"))
    return blue, green, red


def width_of(text: str, size: int, weight: int = REGULAR) -> int:
    return int(cv2.getTextSize((0, 0), text, (0, 0), cv2.FontFace("sans"), size, weight)[2])


def write(
    canvas: Pixels, text: str, at: tuple[int, int], size: int, ink: Colour, weight: int = REGULAR
) -> None:
    """`at` is the left end of the baseline."""
    cv2.putText(canvas, text, at, ink, cv2.FontFace("sans"), size, weight)


def wrapped(text: str, size: int, width: int) -> Iterator[str]:
    line = ""
    for word in text.split():
        if line and width_of(f"{line} {word}", size) > width:
            yield line
            line = ""
        line = f"{line} {word}".strip()
    yield line
