import numpy as np
import pytest

from pixveil.detect import DetectSettings, open_finder
from pixveil.errors import BadInput
from pixveil.frame import NO_TRACK, Frame

ZONES = "always,0,0,30,10\nnever,25%,0,12.5%,50%\n"


@pytest.fixture
def find(tmp_path):
    def run(content):
        zones, boxes = tmp_path / "zones.txt", tmp_path / "boxes.txt"
        zones.write_bytes(content if isinstance(content, bytes) else content.encode())
        boxes.write_text("1,7,11,6,39,44")
        finder = open_finder(DetectSettings(boxes=boxes, zones=zones), video=True)
        return next(finder.find([Frame(np.zeros((60, 80, 3), np.uint8))]))[1]

    return run


@pytest.mark.parametrize(
    "content",
    [
        ZONES,
        ZONES.encode("utf-16"),
        ZONES.replace("\n", "\r\n").encode("utf-8-sig"),
        ZONES.replace(",", " ").replace("%", " %").upper(),
        ZONES.replace(",", ";").replace(".", ","),
        ZONES.replace("\n", ",the door\n"),
        f"Gate camera\nzone,left,top,width,height\n# a comment\n{ZONES},,,,\n",
        "Height,Width,Top,Left,Zone\n10,30,0,0,always\n50%,12.5%,0,25%,never",
    ],
)
def test_never_cuts_a_hole_and_always_wins(find, content):
    expected, covered = np.zeros((2, 60, 80), bool)
    expected[5:50, 10:50] = True
    expected[0:30, 20:30] = False
    expected[0:10, 0:30] = True
    regions = find(content)
    for region in regions:
        covered[region.window] = True
    assert np.array_equal(covered, expected)
    assert {(r.track, r.label) for r in regions} == {(7, "person"), (NO_TRACK, "zone")}


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    "row",
    [
        "alwys,0,0,30,10",
        "always",
        "always,0,0,30",
        "0,0,30,10",
        "always,0,0,0,10",
        "always,0,0,0.25,0.5",
        "always,0,0,1.000,10",
        "always,0,0,12,5%,50%",
        "always,900,0,30,10",
        "never,0,0,wide,10",
    ],
)
def test_a_doubtful_row_is_refused(find, row, first):
    with pytest.raises(BadInput):
        find(f"{row}\n{ZONES}" if first else f"{ZONES}{row}\n")


@pytest.mark.parametrize("content", ["", "a shopping list"])
def test_a_file_with_no_zone_is_refused(find, content):
    with pytest.raises(BadInput):
        find(content)
