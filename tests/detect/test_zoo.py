"""The model zoo's layout, on a graph that wraps the Darknet weights in it."""

import json

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from pixveil.detect import Settings, open_finder
from pixveil.detect.loading import load_model
from pixveil.errors import ModelError
from support import ROOT

TINY_NAMES = ["yolonms_layer_1", "yolonms_layer_1:1", "yolonms_layer_1:2"]
FULL_NAMES = [f"yolonms_layer_1/{end}:0" for end in ("ExpandDims_1", "ExpandDims_3", "concat_2")]


def zoo_graph(tiny_path, names, *, order=(0, 1), only_416=False):
    """Boxes as y1, x1, y2, x2 with the letterbox undone, all scores, then 20 picks a class."""
    model = onnx.load(tiny_path)
    graph, heads = model.graph, json.loads(model.metadata_props.pop().value)["heads"]

    def op(kind, *inputs, **attributes):
        inputs = list(inputs)
        for at, value in enumerate(inputs):
            if not isinstance(value, str):
                array = np.array(value)
                array = array.astype("f4") if array.dtype.kind == "f" else array
                inputs[at] = f"zoo_constant_{len(graph.initializer)}"
                graph.initializer.append(numpy_helper.from_array(array, inputs[at]))
        graph.node.append(helper.make_node(kind, inputs, [f"zoo_{len(graph.node)}"], **attributes))
        return graph.node[-1].output[0]

    graph.input[0].name = graph.node[0].input[0] = "input_1"
    graph.input.append(helper.make_tensor_value_info("image_shape", TensorProto.FLOAT, [1, 2]))
    if only_416:
        for axis in graph.input[0].type.tensor_type.shape.dim[2:]:
            axis.dim_value = 416
    input_hw = op("Cast", op("Shape", "input_1", start=2), to=TensorProto.FLOAT)
    scale = op("ReduceMin", op("Div", input_hw, "image_shape"))
    border = op("Div", op("Sub", input_hw, op("Mul", "image_shape", scale)), 2.0)
    boxes, scores = [], []
    for head in heads:
        grid_hw = op("Shape", head["output"], start=2)
        cells = op("Reshape", head["output"], op("Concat", [3, 85], grid_hw, axis=0))
        cells = op("Transpose", cells, perm=[2, 3, 0, 1])
        ones = op("Expand", 1.0, op("Concat", grid_hw, [1, 1], axis=0))
        grid = op("Concat", *(op("CumSum", ones, axis, exclusive=1) for axis in order), axis=3)
        offsets = op("Sigmoid", op("Gather", cells, [1, 0], axis=3))
        centres = op("Mul", op("Add", grid, offsets), float(head["stride"]))
        anchors_hw = np.array(head["anchors_wh"])[:, ::-1]
        halves = op("Mul", op("Exp", op("Gather", cells, [3, 2], axis=3)), anchors_hw / 2)
        ends = [op(kind, op("Sub", centres, border), halves) for kind in ("Sub", "Add")]
        boxes.append(op("Reshape", op("Div", op("Concat", *ends, axis=3), scale), [1, -1, 4]))
        parts = [op("Sigmoid", op("Gather", cells, at, axis=3)) for at in ([4], range(5, 85))]
        scores.append(op("Reshape", op("Mul", *parts), [1, -1, 80]))
    boxes = op("Concat", *boxes, axis=1)
    scores = op("Transpose", op("Concat", *scores, axis=1), perm=[0, 2, 1])
    picks = op("NonMaxSuppression", boxes, scores, [20], [0.5], [0.6])
    picks = op("Cast", picks, to=TensorProto.INT32)
    picks = op("Unsqueeze", picks, [0]) if names == TINY_NAMES else picks

    del graph.output[:]
    kinds = (TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.INT32)
    for name, value, kind in zip(names, (boxes, scores, picks), kinds, strict=True):
        graph.node.append(helper.make_node("Identity", [value], [name]))
        graph.output.append(helper.make_tensor_value_info(name, kind, None))
    return model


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
        load_model(path, video=False).detector.detect(crowd, [0, 2], 0.1).merged(0.45)
        for path in (zoo(names), str(tiny_path))
    )
    assert len(found) > 20
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)
    # Scores that nearly tie may come in either order.
    differences = np.abs(found.boxes_xyxy[:, None] - expected.boxes_xyxy).max(axis=2)
    assert differences.min(axis=0).max() < 0.05


def test_a_file_that_takes_only_416_is_used_at_that_size_with_a_warning(zoo, astronaut, caplog):
    finder = open_finder(Settings(zoo(only_416=True)), video=True)
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    ((_, regions),) = finder.find([astronaut])
    assert any(r.left < 160 and r.top < 50 and r.right > 290 and r.bottom > 400 for r in regions)


def test_exchanged_axes_fail_the_self_test(zoo):
    with pytest.raises(ModelError):
        open_finder(Settings(zoo(order=(1, 0))), video=True)
