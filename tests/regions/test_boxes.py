import subprocess
import sys

import numpy as np
import pytest

from pixveil.detect import DetectSettings, open_finder
from pixveil.errors import BadInput, UsageError
from pixveil.frame import NO_TRACK, Frame, Region

ROWS = "1,7,11,21,10.5,20,1,-1,-1,-1\n3,-1,-5,41,20,90,0,-1,-1,-1\n"
EXPECTED = [[Region(10, 20, 22, 41, 7)], [], [Region(0, 40, 15, 60, NO_TRACK)]]


@pytest.fixture
def find(tmp_path):
    def run(content, length=3):
        path = tmp_path / "boxes.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        frames = (Frame(np.zeros((60, 80, 3), np.uint8), index) for index in range(length))
        finder = open_finder(DetectSettings(boxes=path), video=True)
        return [regions for _, regions in finder.find(frames)]

    return run


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        ROWS.encode("utf-8-sig"),
        ROWS.encode("utf-16"),
        ROWS.replace("\n", "\r\n"),
        ROWS.replace("\n", "\r"),
        ROWS.replace(",", ", "),
        ROWS.replace(",", ",\t"),
        ROWS.replace(",", "\t"),
        ROWS.replace(",", "  "),
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace("10.5", '"10,5"'),
        ROWS.replace("1,7,11", "1.000e+00,7.0,+11"),
        "".join(reversed(ROWS.splitlines(keepends=True))),
        f"# gate camera\n\n{ROWS},,,,,,\n",
        f"Gate camera 2\nframe,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n{ROWS}",
        "Track ID,Frame,W,H,X,Y\n7,1,10.5,20,11,21\n-1,3,20,90,-5,41",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(find, content, caplog):
    assert find(content) == EXPECTED
    assert not caplog.records


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    "row",
    [
        "1,7,11,21,10",
        "0,7,11,21,10,20",
        "1.5,7,11,21,10,20",
        "l,7,11,21,10,20",
        "#REF!,7,11,21,10,20",
        "1,-2,11,21,10,20",
        "1,7,11,21,0,20",
        "1,7,11,21,10,-20",
        "1,7,,21,10,20,1",
        "1,7,nan,21,10,20",
        "1,7,1e999,21,10,20",
        '1,7,"1,100",21,10,20',
        "1,000;7;11;21;10;20",
        "1;7;1.100;21;10,5;20",
        "frame,id,x1,y1,x2,y2",
    ],
)
def test_a_doubtful_row_is_refused(find, row, first):
    with pytest.raises(BadInput):
        find(f"{row}\n{ROWS}" if first else f"{ROWS}{row}\n")


@pytest.mark.parametrize("content", ["a shopping list\n", bytes(range(256))])
def test_another_kind_of_file_is_refused(find, content):
    with pytest.raises(BadInput):
        find(content)


@pytest.mark.parametrize(
    ("content", "length"), [(ROWS, 2), ("", 3), (ROWS * 10 + "2,1,99,1,5,5", 3)]
)
def test_a_file_that_does_not_fit_the_clip_is_warned_of(find, content, length, caplog):
    assert len(find(content, length)) == length
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_bad_settings_fail_before_any_frame(tmp_path):
    with pytest.raises(BadInput):
        open_finder(DetectSettings(boxes=tmp_path / "missing.txt"), video=True)
    with pytest.raises(UsageError):
        open_finder(DetectSettings(model="yolov3", boxes=tmp_path / "boxes.txt"), video=True)
    with pytest.raises(UsageError):
        open_finder(DetectSettings(classes=()), video=True)


def test_boxes_need_no_model_runtime(tmp_path):
    (tmp_path / "boxes.txt").write_text(ROWS)
    script = (
        "import pathlib, sys; from pixveil.detect import *\n"
        "open_finder(DetectSettings(boxes=pathlib.Path('boxes.txt')), video=True)\n"
        "sys.exit('onnxruntime' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
