"""Draws the labelled figure: a column for each mode, and a row for each picture."""

from collections.abc import Sequence

import numpy as np

from pixveil.demo import experiment, measures
from pixveil.demo.drawing import BOLD, colour, width_of, wrapped, write
from pixveil.demo.experiment import Panel, Result, Step
from pixveil.frame import Pixels

_TILE = 256  # also one pixel for each bar of a histogram
_GAP = 24  # Pixels between columns.
_MARGIN = 40  # Pixels at the left and right.
_WIDTH = 2 * _MARGIN + len(Step) * (_TILE + _GAP) - _GAP
# Heights in pixels, from the top of the figure down.
_TITLE_HEIGHT = 128
_HEADINGS_HEIGHT = 122
_NAME_HEIGHT = 58
_BARS_HEIGHT = 48
_LINE_HEIGHT = 27
_FOOTER_HEIGHT = 72
_ROW = _NAME_HEIGHT + _TILE + 12 + _BARS_HEIGHT + 6 + _LINE_HEIGHT * len(measures.LABELS) + 20
_INK = colour("#161b22")  # Headings.
_MUTED = colour("#5b6573")  # Lesser text.
_RULE = colour("#d8dde4")  # Lines between rows.
_WELL = colour("#f2f4f7")  # Behind pictures and charts.


def draw(results: Sequence[Result], cipher: str) -> Pixels:
    height = _TITLE_HEIGHT + _HEADINGS_HEIGHT + _ROW * len(results) + _FOOTER_HEIGHT
    canvas = np.full((height, _WIDTH, 3), 255, np.uint8)
    write(canvas, experiment.HEADLINE, (_MARGIN, 64), 36, _INK, BOLD)
    write(canvas, experiment.subtitle(cipher), (_MARGIN, 98), 20, _MUTED)
    lefts = range(_MARGIN, _WIDTH - _TILE, _TILE + _GAP)
    for left, step in zip(lefts, Step, strict=True):
        _head(canvas, step, left)
    for row, result in enumerate(results):
        top = _TITLE_HEIGHT + _HEADINGS_HEIGHT + row * _ROW
        canvas[top, _MARGIN:-_MARGIN] = _RULE
        name = result.picture.name
        write(canvas, name, (_MARGIN, top + 40), 22, _INK, BOLD)
        after = _MARGIN + width_of(name, 22, BOLD) + 14
        write(canvas, result.picture.facts, (after, top + 40), 17, _MUTED)
        for left, panel in zip(lefts, result.panels, strict=True):
            _panel(canvas, panel, left, top + _NAME_HEIGHT)
    canvas[height - _FOOTER_HEIGHT, _MARGIN:-_MARGIN] = _RULE
    write(canvas, experiment.FOOTNOTE, (_MARGIN, height - 34), 17, _MUTED)
    return canvas


def _head(canvas: Pixels, step: Step, left: int) -> None:
    tone = colour(step.tone.value)
    write(canvas, step.title, (left, _TITLE_HEIGHT + 26), 24, _INK, BOLD)
    write(canvas, step.verdict, (left, _TITLE_HEIGHT + 53), 19, tone, BOLD)
    for number, line in enumerate(wrapped(step.explanation, 17, _TILE + 4)):
        write(canvas, line, (left, _TITLE_HEIGHT + 79 + 22 * number), 17, _MUTED)


def _panel(canvas: Pixels, panel: Panel, left: int, top: int) -> None:
    picture = experiment.scaled(panel.preview, _TILE, noisy=panel.noisy)
    height, width, _ = picture.shape
    canvas[top - 1 : top + _TILE + 1, left - 1 : left + _TILE + 1] = _RULE
    tile = canvas[top : top + _TILE, left : left + _TILE]
    tile[:] = _WELL
    tile[(_TILE - height) // 2 :, (_TILE - width) // 2 :][:height, :width] = picture
    if panel.remark:
        tile[-32:] = _WELL
        write(canvas, panel.remark, (left + 10, top + _TILE - 10), 17, _INK)

    top += _TILE + 12
    chart = canvas[top : top + _BARS_HEIGHT, left : left + _TILE]
    chart[:] = _WELL
    bars = np.arange(_BARS_HEIGHT)[::-1, None] < panel.measures.bar_heights() * _BARS_HEIGHT
    chart[bars] = colour(panel.step.tone.value)

    baseline = top + _BARS_HEIGHT + 2
    for label, value in zip(measures.LABELS, panel.measures.texts(), strict=True):
        baseline += _LINE_HEIGHT
        write(canvas, label, (left, baseline), 17, _MUTED)
        write(canvas, value, (left + _TILE - width_of(value, 18, BOLD), baseline), 18, _INK, BOLD)
