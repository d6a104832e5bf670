"""YuNet, the Ultralytics layouts, and int8."""

import shutil

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from pixveil.detect import DetectSettings, open_finder
from pixveil.detect.detections import iou
from pixveil.detect.models import cache, int8_cache, load
from pixveil.detect.models.catalogue import entry_named
from pixveil.detect.models.runtime import Runtime
from pixveil.errors import ModelError, UsageError
from pixveil.frame import Frame
from support import ROOT, run_cli

PLATE = [100.0, 200.0, 180.0, 240.0]  # In the model's 640 by 640.


def regions_of(pixels, **settings):
    ((_, regions),) = open_finder(DetectSettings(**settings), video=False).find([Frame(pixels)])
    return regions


def export(path, layout, names=("wheel", "plate"), **metadata):
    """A graph with an Ultralytics input and output, which always sees a plate."""
    scores = [0.0] * (len(names) - 1) + [0.9]
    row = {
        "v5": [140, 220, 80, 40, 0.95, *scores],
        "v8": [140, 220, 80, 40, *scores],
        "end to end": [*PLATE, 0.9, len(names) - 1],
        "unknown": [0.0] * 11,
    }[layout]
    table = np.zeros((1, 300, len(row)), np.float32)
    table[0, 7] = row
    table = table.transpose(0, 2, 1) if layout == "v8" else table
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["output0"], value=numpy_helper.from_array(table))],
        "export",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 640, 640])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, table.shape)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"names": str(dict(enumerate(names))), **metadata})
    onnx.save(model, path / "export.onnx")
    return str(path / "export.onnx")


@pytest.mark.parametrize("names", [("plate",), ("wheel", "plate")])
@pytest.mark.parametrize("layout", ["v5", "v8", "end to end"])
def test_each_ultralytics_layout_places_the_box(tmp_path, layout, names):
    model = export(tmp_path, layout, names)
    detector = load.load_model(model, video=False).detector
    found = detector.detect(np.zeros((720, 1280, 3), np.uint8), range(len(names)), 0.5)
    assert found.boxes_xyxy.tolist() == [[2 * edge for edge in PLATE]]
    assert found.class_ids.tolist() == [len(names) - 1]
    (region,) = regions_of(np.zeros((320, 320, 3), np.uint8), model=model, classes=("plate",))
    assert (region.label, region.track) == ("plate", 1)
    assert 30 < region.left < 50 < 90 < region.right < 110


def test_plates_are_not_counted_as_people(tmp_path, small):
    options = ["--model", export(tmp_path, "v8"), "--classes", "plate", "-o", tmp_path / "a.txt"]
    assert "1 object," in run_cli("detect", small.picture, *options).stderr


def test_what_an_export_cannot_do_is_an_error_with_a_hint(tmp_path):
    for error, options in [
        (UsageError, {"layout": "v8"}),  # It has no person class.
        (ModelError, {"layout": "unknown"}),
        (ModelError, {"layout": "v8", "task": "segment"}),
        (ModelError, {"layout": "v8", "names": ("wheel", "person")}),  # It fails the self-test.
    ]:
        with pytest.raises(error) as caught:
            open_finder(DetectSettings(export(tmp_path, **options)), video=False)
        assert caught.value.hint


def test_yunet_agrees_with_opencv(yunet_path, astronaut):
    picture = cv2.copyMakeBorder(astronaut.pixels, 0, 128, 0, 128, cv2.BORDER_CONSTANT)
    (face,) = cv2.FaceDetectorYN.create(str(yunet_path), "", (640, 640)).detect(picture)[1]
    found = load.load_model(str(yunet_path), video=False).detector.detect(picture, [0], 0.5)
    best = found.scores.argmax()
    np.testing.assert_allclose(found.boxes_xyxy[best], [*face[:2], *face[:2] + face[2:4]], atol=0.5)
    assert found.scores[best] == pytest.approx(face[-1], abs=0.01)


def test_faces_come_from_the_catalogue_and_belong_to_their_person(
    yunet_path, tiny_path, astronaut, monkeypatch, tmp_path
):
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path))
    shutil.copy(yunet_path, cache.cached_path(entry_named("yunet")))
    (face,) = regions_of(astronaut.pixels, classes=("face",))
    assert (face.label, face.track) == ("face", 1)
    assert face.area < 200 * 200
    assert max(face.left - 175, face.top - 60, 275 - face.right, 180 - face.bottom) < 0
    both = regions_of(astronaut.pixels, model=str(tiny_path), classes=("person", "face"))
    assert [(region.label, region.track) for region in both if region.track > 0] == [("person", 1)]


def test_int8_finds_what_floating_point_does(tiny_path):
    picture = cv2.VideoCapture(str(ROOT / "samples/street.mp4")).read()[1]
    exact, quick = (
        load.load_model(str(tiny_path), Runtime("cpu", int8=wanted), video=True)
        for wanted in (False, True)
    )
    assert quick.name != exact.name
    expected = exact.detector.detect(picture, [0], 0.5).weighted_nms(0.5)
    found = quick.detector.detect(picture, [0], 0.3).weighted_nms(0.5)
    assert len(expected) >= 4
    assert iou(expected.boxes_xyxy, found.boxes_xyxy).max(axis=1).min() > 0.75


def test_no_pair_of_int8_products_can_saturate_16_bits(tiny_path):
    graph = onnx.load_from_string(int8_cache.graph_for(tiny_path, Runtime("cpu"))).graph
    weights = [t for t in graph.initializer if t.data_type == TensorProto.INT8]
    largest = max(np.abs(numpy_helper.to_array(t).astype(int)).max() for t in weights)
    assert 2**14 < 2 * 255 * largest < 2**15


def test_a_damaged_int8_copy_is_made_again(tiny_path, tmp_path, monkeypatch):
    made = []
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path))
    monkeypatch.setattr(int8_cache, "_quantised", lambda *_: made.append(1) or b"graph")
    assert {int8_cache.graph_for(tiny_path, Runtime()) for _ in range(2)} == {b"graph"}
    (kept,) = (tmp_path / "int8").iterdir()
    kept.write_bytes(kept.read_bytes()[:-1])
    assert (int8_cache.graph_for(tiny_path, Runtime()), len(made)) == (b"graph", 2)


def test_int8_that_fails_its_self_test_gives_way_with_a_warning(tiny_path, monkeypatch, caplog):
    model = onnx.load_from_string(int8_cache.graph_for(tiny_path, Runtime("cpu")))
    first = next(t for t in model.graph.initializer if t.data_type == TensorProto.INT8)
    first.raw_data = bytes(len(first.raw_data))
    monkeypatch.setattr(int8_cache, "graph_for", lambda *_: model.SerializeToString())
    assert (
        open_finder(DetectSettings(str(tiny_path), device="cpu"), video=True).model
        == tiny_path.name
    )
    assert [record.levelname for record in caplog.records] == ["WARNING"]


@pytest.mark.parametrize(
    "wrong", [{"device": "gpu"}, {"preset": "slow"}, {"threads": 0}, {"look_ahead": -1}]
)
def test_a_wrong_setting_is_refused_before_any_model_is_fetched(wrong):
    with pytest.raises(UsageError):
        open_finder(DetectSettings(**wrong), video=True)
