"""Publishing a folder: its formats and labels are kept, and the report says what was covered."""

import base64
import csv
import json

import cv2
import numpy as np
import pytest
from PIL import Image

from footage import scene, write_picture
from pixveil.cli.folders import BatchWishes, protect_many
from pixveil.detect import DetectSettings
from pixveil.errors import PixveilError, UsageError
from pixveil.jobs.options import Options
from pixveil.regions.cover import Cover

FORMATS = {"a.png": "PNG", "b.JPG": "JPEG", "c.bmp": "BMP", "d.tif": "TIFF", "sub/e.webp": "WEBP"}
BOX = {"frame": 1, "track": 4, "label": "person", "left": 10, "top": 20, "right": 41, "bottom": 51}


@pytest.fixture
def publish(tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "boxes.txt").write_text("1,4,11,21,30,30\n")
    for name in FORMATS:
        write_picture(tmp_path / "in" / name)
    (tmp_path / "in/sub/e.txt").write_text("0 0.5 0.5 0.2 0.4\n")
    (tmp_path / "in/notes.md").write_text("private")

    def publish(side_files, cover=None):
        reports = [tmp_path / "r.json", tmp_path / "r.csv"]
        options = Options(cover_only=True, cover=cover)
        wishes = BatchWishes(1, None, False, reports, False, side_files)
        detection = DetectSettings(boxes=tmp_path / "boxes.txt")
        protect_many([tmp_path / "in"], tmp_path / "out", options, detection, None, wishes)
        return json.loads(reports[0].read_text())

    return publish


def test_formats_labels_and_boxes_are_kept(publish, tmp_path):
    report, out = publish(["*.TXT"]), tmp_path / "out"
    expected = scene().copy()
    expected[20:51, 10:41] = 127
    for name, kind in FORMATS.items():
        with Image.open(out / name) as picture:
            assert picture.format == kind
        assert kind == "JPEG" or np.array_equal(cv2.imread(str(out / name)), expected)
    assert (out / "sub/e.txt").read_text() == "0 0.5 0.5 0.2 0.4\n"
    assert not (out / "notes.md").exists()
    assert (report["totals"]["protected"], report["totals"]["copied"]) == (5, 1)
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert json.loads(rows[0]["boxes"]) == report["files"][0]["boxes"] == [BOX]

    again = publish(["txt"])
    assert again["totals"]["skipped"] == 6
    assert again["files"][0]["boxes"] == [BOX]


def test_side_files_that_would_give_people_away_fail(publish, key, tmp_path, capsys):
    with pytest.raises(UsageError, match="may show people"):
        publish(["txt,png"])
    picture = base64.b64encode((tmp_path / "in/b.JPG").read_bytes()).decode()
    (tmp_path / "in/b.json").write_text(json.dumps({"imageData": picture}))
    (tmp_path / "in/key.txt").write_bytes(key.path.read_bytes())
    with pytest.raises(PixveilError, match="2 of 8 files"):
        publish(["txt", "json"], Cover.BLUR)
    assert not {"b.json", "key.txt"} & {path.name for path in (tmp_path / "out").iterdir()}
    said = " ".join(capsys.readouterr().err.split())
    assert said.count("can be partly undone") == said.count("all 5 files") == 1
