"""Boxes files that mean something other than they seem to, beside true ones that look odd."""

import json
import re

import numpy as np
import pytest
from PIL import Image

import pixveil
from pixveil.detect import DetectSettings, open_finder
from pixveil.errors import BadInput
from pixveil.frame import Frame, Region
from pixveil.regions.mot import mot_line
from support import run_cli, shared

WIDTH, HEIGHT = 768, 576
LABELLED = {
    "pets09-s2l1": (768, 576),
    "mot16-11": (1920, 1080),
    "mot17-02": (1920, 1080),
    "kitti-15": (1224, 370),
    "tud-campus": (640, 480),
}
WALKERS = [
    (frame, person, left + step * frame, top + frame, 31.5, 76)
    for frame in range(1, 21)
    for person, (left, top, step) in enumerate([(500, 160, -4), (250, 220, 3), (640, 240, -5)], 1)
]


def text(rows, header="", separator=","):
    lines = [separator.join(f"{cell:g}" for cell in row) for row in rows]
    return "\n".join([header, *lines] if header else lines)


def scaled(across, down):
    return [(f, i, x * across, y * down, w * across, h * down) for f, i, x, y, w, h in WALKERS]


def at_frames(frames, rows=WALKERS):
    return [row for row in rows if row[0] in frames]


@pytest.fixture
def find(tmp_path):
    def run(content, length=20, size=(WIDTH, HEIGHT)):
        path = tmp_path / "boxes.txt"
        path.write_text(content, "utf-8")
        pixels = np.zeros((size[1], size[0], 1), np.uint8)
        finder = open_finder(DetectSettings(boxes=path), video=True)
        return [regions for _, regions in finder.find(Frame(pixels, n) for n in range(length))]

    return run


MISREAD = {
    "shares": (text(scaled(1 / WIDTH, 1 / HEIGHT)), 1, "not pixels"),
    "one row of shares": (text([*WALKERS, (20, 4, 0.5, 0.5, 0.1, 0.2)]), 61, "not pixels"),
    "percentages": (text(scaled(100 / WIDTH, 100 / HEIGHT)), 1, "percentages"),
    "id first": (text((i, f, *box) for f, i, *box in WALKERS), 1, "like the frame"),
    "key frames": (text(at_frames((1, 5, 10, 15, 20))), 4, "2-4, 6-9, 11-14, 16-19"),
    "every other frame": (text(row for row in WALKERS if (row[0] + row[1]) % 2), 4, "key frames"),
    "key frames, no ids": (text((f, -1, *b) for f, _, *b in WALKERS if f % 4 == 1), 4, "2-4"),
    "centres": (text(WALKERS, "image,obj,cx,cy,bw,bh"), 1, "header"),
    "centres in brackets": (text(WALKERS, "frame,id,x (centre),y (centre),w,h"), 1, "left, top"),
    "Korean header": (text(WALKERS, "정문\n프레임,번호,가로,세로,너비,높이"), 2, "header"),
    "centres in Korean": (text(WALKERS, "frame,id,중심x,중심y,w,h"), 1, "left, top"),
    "header over spaces": (text(WALKERS, "bild nr links oben breite hoehe", " "), 1, "header"),
    "corners behind #": (text(WALKERS, "# columns: frame, id, x1, y1, x2, y2"), 1, "width"),
    "centres behind #": (text(WALKERS, "# image obj cx cy bw bh"), 1, "header"),
    "two orders": (text(WALKERS) + "\n# frame,left,top,width,height,id", 61, "comment"),
    "no id": (text((f, x, y, 31, h, 0.87) for f, _, x, y, _, h in WALKERS), 1, "no id"),
    "no id, score 1": (text((f, x, y, 31, h, 1) for f, _, x, y, _, h in WALKERS), 1, "no id"),
    "no id, score 87": (text((f, x, y, 31, h, 87) for f, _, x, y, _, h in WALKERS), 1, "not an id"),
    "id last": (text((f, x, y, 31, h, i) for f, i, x, y, _, h in WALKERS), 1, "not an id"),
    "corners": (text((f, i, x, y, x + w, y + h) for f, i, x, y, w, h in WALKERS), 1, "corner"),
    "larger picture": (text(scaled(1.5, 1.5)), 3, "outside the 768x576"),
    "over the edge": (text((f, i, 760, *rest) for f, i, _, *rest in WALKERS), 1, "mostly outside"),
}


@pytest.mark.parametrize(("content", "line", "cause"), MISREAD.values(), ids=MISREAD)
def test_a_file_that_would_be_misread_is_refused(find, content, line, cause):
    with pytest.raises(BadInput, match=f"line {line}: .*{re.escape(cause)}") as caught:
        find(content)
    assert caught.value.hint


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (scaled(0.5, 0.5), "smaller picture"),
        ([row for row in WALKERS if row[1] != 2 or row[0] % 4 == 1], "id 2 has no box"),
        ([row for row in at_frames((1, 20)) if row[1] == 3], "frames 2-19"),
        (at_frames((1, 7, 12)), "frames 2-6, 8-11"),
    ],
)
def test_a_file_that_may_be_right_is_followed_with_a_warning(find, rows, cause, caplog):
    assert sum(map(len, find(text(rows)))) == len(rows)
    assert cause in caplog.text


def test_thousandths_of_a_large_frame_get_a_warning(find, caplog):
    rows = [(f, i, x + 300, y + 600, w, h) for f, i, x, y, w, h in WALKERS]
    find(text(rows), size=(1920, 1080))
    assert "thousandths" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        text(((f, *box, i) for f, i, *box in WALKERS), "# frame,left,top,width,height,id"),
        text(((f, *box, i) for f, i, *box in WALKERS), "# frame x y w h id", " "),
        text(((i, f, *box) for f, i, *box in WALKERS), "id,frame,left,top,width,height"),
        text(WALKERS, "Frame,ID,Left (px),Top (px),Width (px),Height (px)"),
        text(WALKERS, "# boxes for the north gate camera"),
        text(WALKERS, "# the left and top of each box, and its width and height, are in pixels"),
        text(WALKERS, "# 1,1,5,5,20,20"),
        text(WALKERS, "People seen by the gate camera"),
    ],
)
def test_headers_are_obeyed_and_prose_is_not(find, content, caplog):
    assert find(content) == find(text(WALKERS))
    assert not caplog.records


@pytest.mark.parametrize(
    "content",
    [
        "1,1,100,50,300,400\n2,1,100,50,300,400\n9,2,600,90,40,90",
        "1,1,1,1,9999,9999",
        "frame,id,left,top,width,height\n1,1,300,200,700,500",
        text((f, n, *box) for n, (f, _, *box) in enumerate(WALKERS, 5000)),
        text((f, -1, *box) for f, _, *box in WALKERS),
        text((f, n, *box) for n, (f, _, *box) in enumerate(at_frames((1, 9, 14)))),
        "".join(mot_line(n, Region(0, 100, 2, 102 + n)) + "1,2,700,9,9,9\n" for n in range(20)),
    ],
)
def test_unusual_but_true_files_pass(find, content, caplog):
    assert sum(map(len, find(content))) == len(re.findall(r"^\d", content, re.MULTILINE))
    assert not caplog.records


@pytest.mark.parametrize("name", LABELLED)
def test_published_labels_pass_whole_and_with_a_person_left_out(find, name, caplog):
    lines = shared(f"data/{name}/gt.txt").read_text().splitlines()
    first_person = lines[0].split(",")[1]
    length = max(int(line.split(",")[0]) for line in lines)
    for kept in (lines, [line for line in lines if line.split(",")[1] != first_person]):
        assert sum(map(len, find("\n".join(kept), length, LABELLED[name]))) == len(kept)
    assert not caplog.records


@pytest.mark.parametrize(
    "name",
    ["boxes_0_to_1.txt", "boxes_key_frames.txt", "boxes_other_header.csv", "boxes_no_id.txt"],
)
def test_a_refused_file_leaves_no_output(name, failing_files, key, tmp_path):
    street, boxes = failing_files / "street.mp4", failing_files / name
    with pytest.raises(BadInput, match=r"line \d+"):
        pixveil.protect(street, tmp_path / "out.mkv", key.public, boxes=boxes)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".webp", ".heic"])
def test_boxes_on_a_turned_photo_are_warned_of(suffix, key, tmp_path, caplog):
    if suffix == ".heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    boxes = tmp_path / "boxes.txt"
    boxes.write_text("1,1,30,30,20,20")
    for orientation in (1, 6):
        exif, photo = Image.Exif(), tmp_path / f"{orientation}{suffix}"
        exif[0x112] = orientation
        Image.new("RGB", (96, 64)).save(photo, exif=exif.tobytes())
        pixveil.protect(photo, tmp_path / f"{orientation}.out.png", key.public, boxes=boxes)
        assert ("was turned" in caplog.text) == (orientation == 6)


def test_the_command_says_that_a_photo_was_turned(failing_files, key, tmp_path):
    photo, boxes = failing_files / "turned.jpg", failing_files / "turned.boxes.txt"
    result = run_cli("protect", photo, "--boxes", boxes, "-r", key.public, "-o", tmp_path / "a.png")
    assert result.returncode == 0 and "was turned" in result.stderr


def test_warnings_reach_the_summary_and_the_report(small, key, tmp_path):
    boxes, report = tmp_path / "boxes.txt", tmp_path / "report.json"
    boxes.write_text("1,1,40,30,20,20\n30,1,40,30,20,20")
    summary = pixveil.protect(small.clip, tmp_path / "out.mp4", key.public, boxes=boxes)
    gap, length = summary.warnings
    assert "frames 2-29" in gap and "up to 30" in length
    options = "--boxes", boxes, "-r", key.public, "--report", report
    assert run_cli("protect", small.clip, *options, "-o", f"{tmp_path}/out/").returncode == 0
    (row,) = json.loads(report.read_text())["files"]
    assert row["warnings"] == summary.warnings
