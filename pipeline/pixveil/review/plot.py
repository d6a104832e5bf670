"""Draws an evaluation: when each labelled person shows, over the share that is encrypted."""

import math
from typing import BinaryIO

from PIL import Image, ImageDraw, ImageFont

from pixveil.review.evaluate import Evaluation

# The layout, in pixels.
_WIDTH = 1200
_LEFT = 70  # Where the axis of frames starts.
_RIGHT = 1170  # Where it ends.
_PEOPLE_TOP = 80  # Of the chart with a row for each person.
_PEOPLE_HEIGHT = 380
_AREA_HEIGHT = 180  # Of the chart of hidden area.
# Colours.
_INK = "#222222"
_GRID = "#e2e2e2"
_HIDDEN = "#a9c4dd"
_EXPOSED = "#d62718"
_AREA = "#2b6ca3"


def write_plot(result: Evaluation, file: BinaryIO) -> None:
    """As a PNG. It shows no frame, so it can be shared."""
    people = sorted({span.person for span in result.spans})
    pitch = min(20, _PEOPLE_HEIGHT / len(people))
    area_top = round(_PEOPLE_TOP + pitch * len(people)) + 50
    bottom = area_top + _AREA_HEIGHT
    image = Image.new("RGB", (_WIDTH, bottom + 55), "white")
    draw, frames = ImageDraw.Draw(image), len(result.areas)

    def text(x: float, y: float, words: str, anchor: str, size: int = 13) -> None:
        draw.text((x, y), words, _INK, ImageFont.load_default(size), anchor)

    def x_of(frame: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * frame / frames

    for frame in range(0, frames + 1, max(1, round(_tick(frames / 10)))):
        draw.line([(x_of(frame), _PEOPLE_TOP), (x_of(frame), bottom)], _GRID)
        text(x_of(frame), bottom + 8, f"{frame:,}", "mt")
    text(_WIDTH / 2, bottom + 30, "frame", "mt")
    headline = (
        f"{result.hidden / result.labelled:.2%} hidden, {result.area:.1%} of the frame encrypted"
    )
    text(_LEFT, 18, headline, "lt", 20)

    text(_LEFT, _PEOPLE_TOP - 10, "Each labelled person: hidden in blue, exposed in red", "ls", 15)
    tops = {person: _PEOPLE_TOP + pitch * at for at, person in enumerate(people)}
    for person in people[:: math.ceil(14 / pitch)]:
        text(_LEFT - 10, tops[person] + pitch / 2, str(person), "rm")
    for span in sorted(result.spans, key=lambda span: not span.hidden):
        left, top, inset = (
            x_of(span.first - 1),
            tops[span.person],
            pitch * (0.1 + 0.2 * span.hidden),
        )
        box = left, top + inset, max(x_of(span.last), left + 2), top + pitch - inset
        draw.rectangle(box, _HIDDEN if span.hidden else _EXPOSED)

    text(_LEFT, area_top - 10, "Share of the frame encrypted", "ls", 15)
    step = _tick(max(*result.areas, 0.01) / 5)
    steps = max(1, math.ceil(max(result.areas) / step))
    for at in range(steps + 1):
        y = bottom - _AREA_HEIGHT * at / steps
        draw.line([(_LEFT, y), (_RIGHT, y)], _GRID)
        text(_LEFT - 10, y, f"{100 * at * step:g}%", "rm")
    heights = (bottom - _AREA_HEIGHT * area / (step * steps) for area in result.areas)
    draw.line([(x_of(at + end), y) for at, y in enumerate(heights) for end in (0, 1)], _AREA, 2)
    image.save(file, "PNG")


def _tick(least: float) -> float:
    """The least of 1, 2 or 5 times a power of ten that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
