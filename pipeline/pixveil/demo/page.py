"""Writes the page: one file with no script, which loads nothing."""

import base64
from collections.abc import Sequence
from html import escape
from importlib import resources

from pixveil.demo import experiment, measures
from pixveil.demo.experiment import Panel, Result
from pixveil.media.pictures.write import encode_png

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_NOTES = {
    "Why ECB fails": "It encrypts each block on its own, so equal blocks stay equal. Wherever a "
    "picture is flat, its outline survives. A noisy photo hides the fault better, until it has a "
    "patch of pure black or white. <code>pixveil protect</code> never offers ECB.",
    "Why a counter is used once": "CTR XORs the picture with a keystream. Here a second picture, "
    "the word SECRET, was given the same one. Each ciphertext alone is noise, yet their XOR is "
    "the XOR of the two pictures. pixveil derives a fresh key and counter for every slice.",
    "What FF1 adds": "It turns any run of bytes into as many bytes, so a region's ciphertext fits "
    "in its place and the scene stays useful. The box here is fixed; "
    "<code>pixveil protect</code> gets its boxes from a detector.",
}


def render(results: Sequence[Result], cipher: str) -> bytes:
    style = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    notes = "".join(f"<div><h3>{title}</h3><p>{text}</p></div>" for title, text in _NOTES.items())
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>pixveil: ECB, CTR and FF1</title>
<style>{style}</style>
</head>
<body>
<header>
<h1>{escape(experiment.HEADLINE)}</h1>
<p>{escape(experiment.subtitle(cipher))}</p>
</header>
<main>
{"".join(map(_section, results))}
<section class="notes">{notes}</section>
</main>
<footer><p>{escape(experiment.FOOTNOTE)}</p></footer>
</body>
</html>
""".encode()


def _section(result: Result) -> str:
    picture = result.picture
    return f"""<section>
<h2><bdi>{escape(picture.name)}</bdi> <small>{escape(picture.facts)}</small></h2>
<div class="panels">{"".join(map(_panel, result.panels))}</div>
</section>"""


def _panel(panel: Panel) -> str:
    step = panel.step
    data = base64.b64encode(encode_png(panel.preview, {}, {})).decode()
    bars = "".join(f"V{100 * (1 - height):.1f}h1" for height in panel.measures.bar_heights())
    rows = "".join(
        f"<dt>{label}</dt><dd>{escape(value)}</dd>"
        for label, value in zip(measures.LABELS, panel.measures.texts(), strict=True)
    )
    return f"""<figure class="{step.tone.name.lower()}">
<figcaption><h3>{step.title}</h3><b>{panel.remark or step.verdict}</b>
<p>{escape(step.explanation)}</p></figcaption>
<img alt="{step.title}" src="data:image/png;base64,{data}">
<svg viewBox="0 0 256 100" preserveAspectRatio="none" role="img" aria-label="Histogram of bytes">
<path d="M0 100{bars}V100z"/></svg>
<dl>{rows}</dl>
</figure>"""
