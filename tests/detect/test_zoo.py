"""The model zoo's layout, on a graph that wraps the Darknet weights in it."""

import re
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from detect.zoo_files import FULL_NAMES, TINY_NAMES, write_full_network, zoo_graph
from pixveil.detect import DetectSettings, open_finder
from pixveil.detect.detections import iou
from pixveil.detect.detector import rgb_planes
from pixveil.detect.finder import ModelFinder
from pixveil.detect.models import cache as store
from pixveil.detect.models import int8_cache
from pixveil.detect.models import load as loading
from pixveil.detect.models.adapters.darknet import DarknetDetector
from pixveil.detect.models.convert.darknet import convert_darknet
from pixveil.detect.models.load import load_model
from pixveil.detect.models.runtime import Runtime, Session
from pixveil.detect.presets import PRESETS
from pixveil.detect.scanner import Scanner
from pixveil.errors import ModelError
from pixveil.frame import Frame
from support import ROOT

INT8 = Runtime("cpu", int8=True)


@pytest.fixture
def zoo(tiny_path, tmp_path):
    def write(names=TINY_NAMES, **options):
        onnx.save(zoo_graph(tiny_path, names, **options), tmp_path / "zoo.onnx")
        return str(tmp_path / "zoo.onnx")

    return write


@pytest.fixture(scope="module")
def crowd():
    """28 people, which is more than the graph's own selection holds; not a multiple of 32."""
    person = cv2.resize(cv2.imread(str(ROOT / "samples/cameraman.png")), (110, 110))
    return np.tile(person, (4, 7, 1))


@pytest.mark.parametrize("names", [TINY_NAMES, FULL_NAMES])
def test_the_zoo_layout_gives_the_same_boxes_as_the_imported_one(zoo, tiny_path, crowd, names):
    found, expected = (
        load_model(path, video=False).detector.detect(crowd, [0, 2], 0.1).weighted_nms(0.45)
        for path in (zoo(names), str(tiny_path))
    )
    assert len(found) > 20
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)
    # Scores that nearly tie may come in either order.
    differences = np.abs(found.boxes_xyxy[:, None] - expected.boxes_xyxy).max(axis=2)
    assert differences.min(axis=0).max() < 0.05


def test_a_file_that_takes_only_416_is_used_at_that_size_with_a_warning(zoo, astronaut, caplog):
    model = load_model(zoo(size=(416, 416)), video=True)
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    ((_, regions),) = ModelFinder([(model, ["person"])], DetectSettings(), video=True).find(
        [astronaut]
    )
    assert any(r.left < 160 and r.top < 50 and r.right > 290 and r.bottom > 400 for r in regions)


@pytest.mark.parametrize("video", [True, False])
def test_the_default_model_runs_in_int8_as_the_imported_one_does(
    zoo, tiny_path, crowd, monkeypatch, caplog, video
):
    path = Path(zoo(TINY_NAMES if video else FULL_NAMES))
    monkeypatch.setattr(store, "fetch", lambda _: path)
    default = open_finder(DetectSettings(device="cpu"), video=video)
    assert (default.model, caplog.records) == (f"yolov3{'-tiny' if video else ''} (int8)", [])
    found, expected = (
        load_model(str(each), INT8, video=video).detector.detect(crowd, [0], least)
        for each, least in ((path, 0.2), (tiny_path, 0.3))
    )
    assert len(expected) > 20
    assert iou(expected.boxes_xyxy, found.boxes_xyxy).max(axis=1).min() > 0.85


def test_a_file_that_is_not_understood_runs_in_floating_point_and_says_so_each_time(zoo, caplog):
    path = zoo(anchor_scale=1.05)
    for _ in range(2):
        caplog.clear()
        assert open_finder(DetectSettings(path, device="cpu"), video=True).model == "zoo.onnx"
        assert ["int8" in record.getMessage() for record in caplog.records] == [True]


def test_int8_that_loses_people_is_not_used(zoo, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path))
    monkeypatch.setattr("pixveil.detect.models.convert.int8._LARGEST_WEIGHT", 2)
    assert load_model(zoo(), INT8, video=True).name == "zoo.onnx"
    assert "misses" in caplog.text


@pytest.mark.parametrize("names", [TINY_NAMES, FULL_NAMES])
def test_the_graph_s_nms_is_not_run(zoo, monkeypatch, names):
    graphs = []
    monkeypatch.setattr(
        loading, "Session", lambda *given: graphs.append(given[2]) or Session(*given)
    )
    load_model(zoo(names), video=False)
    (graph,) = (onnx.load_from_string(each).graph for each in graphs)
    assert "NonMaxSuppression" not in {node.op_type for node in graph.node}


@pytest.fixture(scope="module")
def full_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    (folder / "full.onnx").write_bytes(convert_darknet(*write_full_network(folder)))
    return folder / "full.onnx"


def test_the_full_network_s_shortcuts_survive_int8(full_path, tmp_path, crowd):
    onnx.save(zoo_graph(full_path, FULL_NAMES), tmp_path / "zoo.onnx")
    quick = Session(full_path, INT8, int8_cache.graph_for(tmp_path / "zoo.onnx", INT8))
    exact, picture = Session(full_path, INT8), crowd[:320, :416]
    pixels = cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA)[None]
    found = quick.run({"pixels": pixels}, exact.outputs)
    expected = exact.run({"image": rgb_planes(picture)}, exact.outputs)
    for first, second in zip(found, expected, strict=True):
        # Against what the picture changes, so that a constant output cannot pass.
        assert (first - second).std() < 0.25 * second.std(axis=(2, 3)).mean()


def test_the_full_network_sees_a_still_at_every_scale_only_if_thorough(full_path, monkeypatch):
    detector, frame = (
        DarknetDetector(Session(full_path, INT8)),
        Frame(np.zeros((1080, 1920, 3), "u1")),
    )
    nothing, seen = detector.detect(frame.pixels[:32, :32], [0], 2), []
    monkeypatch.setattr(detector, "detect", lambda image, *_: seen.append(image.size) or nothing)
    costs = {}
    for preset in ("balanced", "thorough"):
        seen.clear()
        scanner = Scanner(detector, ["person"], PRESETS[preset], video=False)
        scanner.scan(frame, scanner.tiles(frame))
        costs[preset] = sum(seen)
    assert costs["balanced"] < 0.4 * costs["thorough"]


def test_darknet_anchors_that_are_not_in_pixels_are_refused(tmp_path):
    cfg, weights = write_full_network(tmp_path)
    cfg.write_text(re.sub("anchors=.*", "anchors=" + ",".join(["0.3"] * 18), cfg.read_text()))
    (tmp_path / "names").write_text("".join(f"part {at}\n" for at in range(80)))
    with pytest.raises(ModelError):
        loading.import_darknet(cfg, weights, tmp_path / "parts.onnx", names=tmp_path / "names")


def test_exchanged_axes_fail_the_self_test(zoo):
    with pytest.raises(ModelError):
        open_finder(DetectSettings(zoo(order=(1, 0))), video=True)
