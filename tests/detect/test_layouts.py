"""YOLOX, PicoDet, RT-DETR, and models that are not detectors."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from pixveil.detect.detections import iou
from pixveil.detect.models.load import load_model
from pixveil.errors import ModelError
from support import shared

PERSON_XYXY = np.array([192, 38, 382, 316]) / (512, 320, 512, 320)  # The self-test's.


def assert_finds_the_labelled_people(detector):
    picture = cv2.VideoCapture(str(shared("data/pets09-s2l1/video.avi"))).read()[1]
    rows = np.loadtxt(shared("data/pets09-s2l1/gt.txt"), delimiter=",")
    left_top, sizes = np.hsplit(rows[rows[:, 0] == 1, 2:6], 2)
    found = detector.detect(picture, [0], 0.3)
    assert (iou(np.hstack([left_top, left_top + sizes]), found.boxes_xyxy).max(axis=1) > 0.5).all()


@pytest.mark.parametrize(
    ("file", "largest_wh"), [("yolox_nano", None), ("picodet_s_416_coco", (416, 416))]
)
def test_real_files_find_the_labelled_people(file, largest_wh, caplog):
    detector = load_model(str(shared(f"models/{file}.onnx")), video=True).detector
    assert detector.tuning.largest_wh == largest_wh
    assert not caplog.text
    assert_finds_the_labelled_people(detector)


def test_yolox_with_its_size_in_its_layers_runs_at_that_size(tmp_path, caplog):
    model = onnx.load(shared("models/yolox_nano.onnx"))
    last = next(node for node in model.graph.node if "output" in node.output)
    last.output[0] = "unshaped"
    model.graph.initializer.append(numpy_helper.from_array(np.array([1, 3549, 85]), "fixed"))
    model.graph.node.append(helper.make_node("Reshape", ["unshaped", "fixed"], ["output"]))
    onnx.save(model, tmp_path / "fixed.onnx")
    detector = load_model(str(tmp_path / "fixed.onnx"), video=True).detector
    assert "fixed size" in caplog.text
    assert_finds_the_labelled_people(detector)


def test_an_appearance_model_is_refused_with_the_reason():
    with pytest.raises(ModelError, match="not a detector"):
        load_model(str(shared("models/person-reidentification-retail-0288.onnx")), video=True)


def save(path, inputs, outputs, constants, nodes=()):
    graph = helper.make_graph(
        nodes,
        "rt-detr",
        [helper.make_tensor_value_info(*each) for each in inputs],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path / "model.onnx")
    return str(path / "model.onnx")


def authors_export(path, classes):
    """Always sees the self-test's person, and something of the last class."""
    inputs = [
        ("images", TensorProto.FLOAT, ["N", 3, 640, 640]),
        ("orig_target_sizes", TensorProto.INT64, ["N", 2]),
    ]
    constants = {
        "labels": np.array([[0, classes - 1]]),
        "shares": np.array([[PERSON_XYXY, (0, 0, 0.5, 0.25)]], np.float32),
        "scores": np.array([[0.9, 0.8]], np.float32),
    }
    nodes = [
        helper.make_node("Cast", ["orig_target_sizes"], ["size"], to=TensorProto.FLOAT),
        helper.make_node("Concat", ["size", "size"], ["scale"], axis=1),
        helper.make_node("Mul", ["shares", "scale"], ["boxes"]),
    ]
    return save(path, inputs, ["labels", "boxes", "scores"], constants, nodes)


def hugging_face_export(path, classes):
    logits = np.full((1, 2, classes), -6, np.float32)
    logits[0, 0, 0] = logits[0, 1, -1] = 2
    near, far = PERSON_XYXY.reshape(2, 2)
    boxes = np.array([[[*(near + far) / 2, *far - near], (0.25, 0.125, 0.5, 0.25)]], np.float32)
    inputs = [("pixel_values", TensorProto.FLOAT, ["batch", 3, "height", "width"])]
    return save(path, inputs, ["logits", "pred_boxes"], {"logits": logits, "pred_boxes": boxes})


@pytest.mark.parametrize("export", [authors_export, hugging_face_export])
def test_rt_detr_places_its_boxes_and_knows_only_coco(tmp_path, export):
    detector = load_model(export(tmp_path, 80), video=False).detector
    found = detector.detect(np.zeros((400, 1000, 3), np.uint8), [0, 79], 0.5)
    assert found.class_ids.tolist() == [0, 79]
    assert np.allclose(found.boxes_xyxy, [PERSON_XYXY * ((1000, 400) * 2), (0, 0, 500, 100)])
    with pytest.raises(ModelError, match="80 COCO classes"):
        load_model(export(tmp_path, 92), video=False)
