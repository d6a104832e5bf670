"""The demo's pictures show what its labels say, whatever picture it is given."""

from collections import Counter
from html.parser import HTMLParser
from math import log2

import cv2
import numpy as np
import pytest

from footage import scene, write_picture
from pixveil import errors
from pixveil.demo import demo, experiment, pictures
from pixveil.demo.experiment import Step
from pixveil.demo.measures import measure
from support import run_cli


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def blocks(pixels, size):
    data = pixels.tobytes()
    return [data[at : at + size] for at in range(0, len(data) - size + 1, size)]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = Counter(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("cipher", "size"), [("pipo-128", 8), ("lea-256", 16)])
def test_ecb_shows_the_shape_and_ctr_repeats_no_block(cipher, size, tmp_path):
    assert run_cli("demo", "-o", tmp_path, "--cipher", cipher).returncode == 0
    graphic = pictures.graphic().pixels
    plain, ecb, ctr = (
        blocks(pixels, size)
        for pixels in (graphic, *(read(tmp_path / f"{m}.png") for m in ("ecb", "ctr")))
    )
    # ECB only renames blocks, so every outline is still there.
    assert len(set(zip(plain, ecb, strict=True))) == len(set(plain)) == len(set(ecb))
    assert len(set(ecb)) < len(ecb) / 100
    assert not set(plain) & set(ecb)
    assert len(set(ctr)) == len(ctr) == len(plain)
    assert read(tmp_path / "ctr-photo.png").shape == pictures.photo().pixels.shape
    page = Page(tmp_path / "index.html")
    assert page.tags["img"] == page.tags["svg"] == 12
    assert all(link.startswith("data:") for link in page.links)
    assert "url(" not in page.text


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 2), (3, 1, 3), (1, 1, 4), (7, 9), (33, 35, 4), (2, 3000, 3)], ids=str
)
def test_any_picture_keeps_its_size_and_layout(shape, dtype, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4, shape).astype(dtype)
    cv2.imwrite(str(tmp_path / "in.png"), pixels)
    written = demo(tmp_path / "in.png", tmp_path / "out")
    assert [path.name for path in written] == ["ecb.png", "ctr.png", "figure.png", "index.html"]
    for encrypted in map(read, written[:2]):
        assert (encrypted.shape, encrypted.dtype) == (shape, dtype)
    assert not {"nan", "inf"} & set(Page(written[3]).text.split())


def test_each_panel_is_what_it_is_called():
    picture = pictures.graphic()
    shown = {panel.step: panel.preview for panel in experiment.run(picture, "hight").panels}
    assert list(shown) == list(Step)
    assert np.array_equal(shown[Step.DECRYPTED], picture.pixels)
    second = pictures.second_message(picture.pixels)
    assert np.array_equal(shown[Step.REUSED], picture.pixels ^ second)
    changed = (shown[Step.FF1] != picture.pixels).any(axis=2)
    assert changed[picture.region.window].sum() == changed.sum() > 0.999 * picture.region.area


@pytest.mark.parametrize("size", [8, 16])
def test_measures_agree_with_their_definitions(size):
    pixels = scene(size=(1101, 1001)) // 64 * 64
    found, data = measure(pixels, size), blocks(pixels, size)
    counts = np.unique(pixels, return_counts=True)[1]
    assert found.entropy == pytest.approx(-sum(p * log2(p) for p in counts / pixels.size))
    assert found.repeated == pytest.approx(1 - len(set(data)) / len(data), abs=1e-12)
    pairs = [(pixels[:, :-1, c].ravel(), pixels[:, 1:, c].ravel()) for c in range(3)]
    assert found.correlation == pytest.approx(np.mean([np.corrcoef(*p)[0, 1] for p in pairs]))
    assert measure(np.full((2, 3, 1), 7, np.uint8), size).texts() == ("0.000", "n/a", "n/a")


def test_a_name_stays_text(tmp_path):
    name = "<script>&amp;\"'<img src=x> 사진"
    source = write_picture(tmp_path / "a.png").rename(tmp_path / f"{name}\udcff.png")
    page = Page(demo(source, tmp_path / "out")[-1])
    assert name in page.text
    assert (page.tags["script"], page.tags["img"]) == (0, 6)


def test_nothing_is_replaced_unasked_and_a_source_never(tmp_path):
    source = write_picture(tmp_path / "ctr.png")
    with pytest.raises(errors.OutputExists):
        demo(None, tmp_path)
    with pytest.raises(errors.UsageError):
        demo(source, tmp_path, force=True)
    with pytest.raises(errors.UsageError):
        demo(source, tmp_path / "out", cipher="rot13")
    with pytest.raises(errors.BadInput):
        demo(tmp_path / "missing.png", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]
