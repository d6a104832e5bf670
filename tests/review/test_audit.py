"""`audit`. Drawn figures test the logic, and the street sample a real model."""

import json
import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import pixveil
from footage import ffmpeg, read_frames
from pixveil.cli import app
from pixveil.detect.detections import Detections
from pixveil.detect.detector import Model, Pass, ScanPlan, Tuning
from pixveil.detect.models import load
from pixveil.errors import PixveilError
from pixveil.review.audit.covers import find_covers, head_shows
from support import ROOT, run_cli

FRAMES = 40
RED = 0, 0, 255


class RedShapes:
    """Takes anything red for a person, as a model may take legs for one."""

    classes = ("person",)
    score = 1
    tuning = Tuning(*[ScanPlan((Pass(320 * 256, 0.1),), margin=0.15)] * 2)

    def detect(self, image_bgr, class_ids, threshold):
        boxes = cv2.connectedComponentsWithStats(is_red(image_bgr).view(np.uint8))[2][1:, :4]
        boxes = boxes[boxes[:, 2:].min(axis=1) > 5].astype(float)
        boxes[:, 2:] += boxes[:, :2]
        return Detections(
            boxes, np.full(len(boxes), self.score, float), np.zeros(len(boxes), np.intp)
        )


def is_red(pixels):
    return (pixels[..., 2] > 200) & (pixels[..., 1] < 60) & (pixels[..., 0] < 60)


def places(index):
    """The left and top of two figures of 20 by 60, who walk opposite ways."""
    return {1: (20 + 4 * index, 20), 2: (280 - 4 * index, 140)}


def picture(index):
    pixels = np.full((240, 320, 3), (90, 150, 60), np.uint8)
    for left, top in places(index).values():
        pixels[top : top + 60, left : left + 20] = RED
    return pixels


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("audit") / "clip.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "10"}, width=320, height=240)
        for index in range(FRAMES):
            frame = av.VideoFrame.from_ndarray(picture(index), "bgr24")
            frame.pts, frame.time_base = index, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.fixture
def protect(clip, key, tmp_path):
    def run(name, bare=lambda person, index: False, height=70, **options):
        boxes = tmp_path / "boxes.txt"
        boxes.write_text(
            "".join(
                f"{index + 1},{person},{left - 4},{top - 4},30,{height}\n"
                for index in range(FRAMES)
                for person, (left, top) in places(index).items()
                if not bare(person, index)
            )
        )
        recipients = None if options.get("cover_only") else key.public
        return pixveil.protect(clip, tmp_path / name, recipients, boxes=boxes, **options).target

    return run


@pytest.fixture
def audit(monkeypatch):
    """Gives the exit status, and the report on each file."""
    monkeypatch.setattr(load, "load_model", lambda *_, **__: Model("red", "cpu", RedShapes()))

    def run(*arguments):
        result = CliRunner().invoke(app, ["audit", *map(str, arguments), "--json"])
        assert result.exception is None or isinstance(result.exception, PixveilError), result
        status = result.exception.exit_status if result.exception else 0
        return status, json.loads(result.stdout)["files"] if result.stdout else None

    return run


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", {}), ("a.mkv", {"mode": "frames"}), ("a.mp4", {}), ("a.mp4", {"cover_only": True})],
)
def test_legs_below_a_cover_are_nobody(protect, audit, name, options):
    status, [report] = audit(protect(name, height=35, **options))
    assert (status, report["frames"], report["people"], report["problems"]) == (0, FRAMES, [], [])


def test_files_in_every_mode_are_searched_whole(audit, protected):
    _, reports = audit(protected)
    assert [report["problems"] for report in reports] == [[]] * 6


@pytest.mark.parametrize("name", ["leaky.mkv", "leaky.mp4"])
def test_whoever_shows_is_listed_once_and_can_be_covered(protect, audit, tmp_path, name):
    def bare(person, index):
        return person == 2

    added, sheet = tmp_path / "added.txt", tmp_path / "sheet.png"
    status, [report] = audit(protect(name, bare), "-o", added, "--sheet", sheet, "--every", 1)
    [person] = report["people"]
    assert (status, person["start"], person["end"]) == (5, 0, 3.9)
    for sighting in person["sightings"]:
        corner = sighting["box"]["left"], sighting["box"]["top"]
        assert corner == pytest.approx(places(sighting["frame"] - 1)[2], abs=3)
    assert is_red(cv2.imread(str(sheet))).sum() > 3000
    assert sheet.stat().st_mode & 0o777 == added.stat().st_mode & 0o777 == 0o600

    mended = protect("mended.mp4", bare, add_boxes=added)
    assert not any(is_red(frame).any() for frame in read_frames(mended))
    assert audit(mended, "-o", added, "--force")[0] == 0
    assert protect("again.mp4", add_boxes=added).exists()  # An audit that found nobody is no error.


def test_a_leak_between_two_sweeps_is_found(protect, audit):
    leaky = protect("a.mkv", lambda person, index: person == 1 and index in (14, 15))
    status, [report] = audit(leaky, "--every", 1)
    assert status == 5
    assert [each["frame"] for each in report["people"][0]["sightings"]] == [15, 16]


def test_a_turned_picture_is_reported_in_its_own_pixels(audit, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.rot90(picture(0)[:100]))
    _, [report] = audit(tmp_path / "a.png", "--view", "left")
    box = report["people"][0]["sightings"][0]["box"]
    assert list(box.values()) == pytest.approx([20, 280, 80, 300], abs=3)


@pytest.mark.parametrize(("height", "score", "status"), [(30, 0.5, 0), (30, 1, 5), (60, 0.5, 5)])
def test_a_tiny_doubtful_figure_is_listed_apart(
    audit, monkeypatch, tmp_path, height, score, status
):
    monkeypatch.setattr(RedShapes, "score", score)
    cv2.imwrite(str(tmp_path / "a.png"), picture(0)[: 20 + height])
    outcome, [report] = audit(tmp_path / "a.png")
    assert (outcome, len(report["people" if status else "faint"])) == (status, 1)


def test_every_page_is_searched(audit, tmp_path):
    empty, second = Image.new("RGB", (320, 240), "green"), Image.fromarray(picture(0)[..., ::-1])
    empty.save(tmp_path / "a.tiff", save_all=True, append_images=[second])
    status, [report] = audit(tmp_path / "a.tiff")
    assert (status, len(report["people"])) == (5, 2)


@pytest.mark.parametrize("fault", ["cut", "junk", "empty", "second track", "clip after a photo"])
def test_what_is_not_searched_whole_never_passes(protect, audit, clip, tmp_path, fault):
    clean, folder = protect("clean.mkv"), tmp_path / "folder"
    folder.mkdir()
    shutil.copy(clean, folder)
    (folder / "notes.txt").write_text("no footage")
    bad, data = folder / "bad.mkv", clean.read_bytes()
    photo = cv2.imencode(".jpg", np.zeros((64, 64, 3), np.uint8))[1].tobytes()
    if fault == "second track":
        ffmpeg("-i", clean, "-i", clip, "-map", "0:v", "-map", "1:v", "-c", "copy", bad)
    else:
        contents = {"cut": data[: len(data) // 2], "junk": b"junk" * 99, "empty": b""}
        bad.write_bytes(contents.get(fault, photo + clip.read_bytes()))
    assert audit(bad)[0] == 1
    status, reports = audit(folder)
    assert (status, [bool(report["problems"]) for report in reports]) == (1, [True, False])


def test_wrong_usage_and_an_empty_folder(audit, clip, tmp_path):
    assert audit(tmp_path)[0] == 1
    for arguments in [
        (clip, "--every", "nan"),
        (clip, "--view", "sideways"),
        (clip, "--model", "a", "--model", "b"),
        (clip, "--sheet", tmp_path / "sheet.txt"),
        (clip, "-o", clip, "--force"),
        (tmp_path, "-o", tmp_path / "boxes.txt"),
    ]:
        assert audit(*arguments)[0] == 2


def test_a_real_scene_has_no_covers_and_noise_has_no_holes():
    street = cv2.imread(str(ROOT / "samples/street.jpg"))
    assert find_covers(street).mean() < 0.002
    street[100:400, 100:500] = np.random.default_rng(0).integers(256, size=(300, 400, 3))
    covers = find_covers(street)
    assert covers[103:397, 103:497].all()
    assert covers.sum() < 1.05 * 300 * 400


def test_a_head_before_a_grey_wall_shows():
    portrait = np.full((300, 300, 3), 127, np.uint8)
    cv2.circle(portrait, (150, 75), 25, (90, 130, 200), cv2.FILLED)
    portrait[100:290, 110:190] = RED
    assert head_shows(np.array([110.0, 50, 190, 290]), find_covers(portrait))


def test_a_real_model_finds_the_street_until_it_is_protected(tiny_path, key, tmp_path):
    street, covered = ROOT / "samples/street.jpg", tmp_path / "covered.jpg"
    result = run_cli("audit", street, "--model", tiny_path)
    assert result.returncode == 5
    assert "person 3, " in result.stdout
    pixveil.protect(street, covered, key.public, model=tiny_path)
    result = run_cli("audit", covered, "--model", tiny_path)
    assert (result.returncode, result.stdout) == (0, "")
