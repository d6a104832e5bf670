"""`detect` and `evaluate`."""

import json
import runpy
from contextlib import closing

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import pixveil
from footage import read_frames, write_boxes
from pixveil.batch.recipe import Recipe
from pixveil.cli import app
from pixveil.detect import DetectSettings, open_finder
from pixveil.errors import BadInput, OutputExists, UsageError
from pixveil.frame import Frame, Region
from pixveil.jobs.options import Options
from pixveil.media.source import open_source
from pixveil.regions.finder import VideoFile
from pixveil.review.contact_sheet import ContactSheet
from pixveil.review.find import write_regions
from support import ROOT, shared

STREET = ROOT / "samples/street.mp4"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def boxes_from(settings):
    with closing(open_source(STREET, video=True)) as source:
        found = open_finder(settings, video=True).find(source.frames(), VideoFile(STREET))
        return [[(r.left, r.top, r.right, r.bottom, r.track) for r in each] for _, each in found]


def test_what_detect_writes_reads_back_as_the_same_regions(tiny_path, tmp_path):
    rows, sheet, zones = (tmp_path / name for name in ("boxes.txt", "sheet.jpg", "zones.txt"))
    zones.write_text("always,0,0,1,40\nnever,1,200,766,30\n")
    command = "detect", STREET, "-o", rows, "--model", tiny_path, "--zones", zones
    run(*command, "--sheet", sheet)
    assert boxes_from(DetectSettings(boxes=rows)) == boxes_from(
        DetectSettings(str(tiny_path), zones=zones)
    )
    assert np.loadtxt(rows, delimiter=",").shape[1] == 10
    assert cv2.imread(str(sheet)).std() > 30
    assert sheet.stat().st_mode & 0o777 == 0o600
    with pytest.raises(OutputExists):
        run(*command)
    with pytest.raises(UsageError):
        run("detect", STREET, "-o", zones, "--zones", zones, "--force")


def test_detect_warns_of_a_damaged_source(small, tmp_path, caplog):
    cut = tmp_path / "cut.jpg"
    jpeg = cv2.imencode(".jpg", cv2.imread(str(small.picture)))[1].tobytes()
    settings = DetectSettings(boxes=small.picture_boxes)
    for warnings, length in enumerate([len(jpeg), len(jpeg) * 3 // 4]):
        cut.write_bytes(jpeg[:length])
        write_regions(cut, tmp_path / "rows.txt", settings, force=True)
        assert len(caplog.records) == warnings


def test_the_contact_sheet_holds_the_doubtful_frames():
    sheet, doubtful = ContactSheet(), range(15, 400, 35)
    for at in range(400):
        frame = Frame(np.full((10, 64, 3), 255 * (at in doubtful), np.uint8), at, at)
        sheet.consider(frame, [Region(2, 2, 4, 4, label="motion")] * (at in doubtful))
    picture = cv2.imdecode(np.frombuffer(sheet.encoded(".png"), np.uint8), cv2.IMREAD_GRAYSCALE)
    areas = cv2.connectedComponentsWithStats((picture == 255).astype(np.uint8))[2][1:, 4]
    assert (areas > 50_000).sum() == len(doubtful)


@pytest.fixture(scope="module")
def leaky(small, key, tmp_path_factory):
    """Boxes that leave person 1 out of frames 5 to 8 and 20, and the file protected with them."""
    folder = tmp_path_factory.mktemp("leaky")
    boxes = write_boxes(folder / "boxes.txt", 25)
    gone = tuple(f"{frame},1," for frame in (5, 6, 7, 8, 20))
    rows = boxes.read_text().splitlines(keepends=True)
    boxes.write_text("".join(row for row in rows if not row.startswith(gone)))
    pixveil.protect(small.clip, folder / "out.mkv", recipients=[key.public], boxes=boxes)
    return boxes, folder / "out.mkv"


def test_evaluate_finds_the_exposures_in_a_file_and_without_one(small, leaky, tmp_path):
    command = "evaluate", small.clip, "--labels", small.clip_boxes, "--json"
    report = json.loads(run(*command, leaky[1], "--plot", tmp_path / "plot.png"))
    assert (report["labelled"], report["exposed"], len(report["exposures"])) == (50, 5, 2)
    longest = {"person": 1, "first_frame": 5, "last_frame": 8, "seconds": 0.4}
    assert report["longest_exposure"] == longest
    assert json.loads(run(*command, "--boxes", leaky[0]))["exposures"] == report["exposures"]
    assert (cv2.imread(str(tmp_path / "plot.png")) == (0x18, 0x27, 0xD6)).all(axis=2).any()


def test_evaluate_agrees_with_the_measuring_tool(small, leaky, tmp_path):
    labels = np.loadtxt(small.clip_boxes, delimiter=",")
    labels[:, 2:6] += np.random.default_rng(0).uniform(-3, 3, (len(labels), 4)).round(1)
    np.savetxt(tmp_path / "labels.txt", labels, "%g", ",")
    measure = runpy.run_path(str(shared("tools/hidden.py")))["measure"]
    hidden, total, area = measure(str(small.clip), str(leaky[1]), labels)
    report = json.loads(
        run("evaluate", small.clip, leaky[1], "--labels", tmp_path / "labels.txt", "--json")
    )
    assert 5 < hidden < 45
    assert (report["labelled"], report["exposed"]) == (total, total - hidden)
    assert report["encrypted_share"] == pytest.approx(area)


def test_evaluate_agrees_with_the_scorecard_on_heads_and_cost(small, leaky, tmp_path, monkeypatch):
    labels = np.loadtxt(small.clip_boxes, delimiter=",")
    labels[::3, 5] += 15  # Legs that stick out.
    np.savetxt(tmp_path / "labels.txt", labels, "%g", ",")
    monkeypatch.syspath_prepend(shared("tools"))
    score = runpy.run_path(str(shared("tools/scorecard.py")))["score"]
    pairs = enumerate(zip(read_frames(small.clip), read_frames(leaky[1]), strict=True), 1)
    pictures = ((*pair, labels[labels[:, 0] == number, 2:6]) for number, pair in pairs)
    expected = score(pictures, 0, whole_heads=True)
    command = "evaluate", small.clip, leaky[1], "--labels", tmp_path / "labels.txt"
    report = json.loads(run(*command, "--json"))
    assert report["hidden_share"] < report["heads_hidden_share"] < 1
    assert report["heads_hidden_share"] == pytest.approx(expected.heads)
    assert report["cost"] == pytest.approx(expected.cost)
    assert f"heads hidden {expected.heads:.2%}, cost {expected.cost:.2f}" in run(*command)


def test_added_boxes_are_hidden_too_and_join_no_track(tiny_path, tmp_path, caplog):
    added = tmp_path / "added.txt"
    added.write_text("".join(f"{frame},1,21,41,29,59\n" for frame in range(3, 16)))
    found = boxes_from(DetectSettings(str(tiny_path)))
    for regions in found[2:15]:
        regions.append((20, 40, 50, 100, -1))
    assert boxes_from(DetectSettings(str(tiny_path), add_boxes=added)) == found
    assert not caplog.records


def test_a_batch_is_redone_when_the_added_boxes_change(key, tmp_path):
    added, digests = tmp_path / "added.txt", set()
    for left in (5, 6):
        added.write_text(f"1,1,{left},5,20,40\n")
        digests.add(Recipe.of(Options(), DetectSettings(add_boxes=added), [key.public]).digest)
    assert len(digests) == 2


def test_evaluate_refuses_files_that_would_pass_by_differing_everywhere(
    small, key, leaky, tmp_path
):
    sealed = tmp_path / "sealed.mp4"
    pixveil.protect(small.clip, sealed, recipients=[key.public], boxes=leaky[0])
    for files in [(small.clip, sealed), (small.clip, small.clip), (STREET, leaky[1])]:
        with pytest.raises(BadInput):
            run("evaluate", *files, "--labels", small.clip_boxes)
