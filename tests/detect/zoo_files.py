"""Stand-ins for the model zoo's YOLOv3 files, written as keras-onnx writes them.

Opset 11; transposes around the layers; padding and normalisation as nodes; SAME_UPPER; loops that
count the grid; the letterbox undone; and NMS with 20 picks a class.
"""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TINY_NAMES = ["yolonms_layer_1", "yolonms_layer_1:1", "yolonms_layer_1:2"]
FULL_NAMES = [f"yolonms_layer_1/{end}:0" for end in ("ExpandDims_1", "ExpandDims_3", "concat_2")]
FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]  # Where a transpose puts the channels.


class Writer:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, kind, *inputs, **attributes):
        inputs = list(inputs)
        for at, value in enumerate(inputs):
            if not isinstance(value, str):
                array = np.array(value)
                array = array.astype("f4") if array.dtype.kind == "f" else array
                inputs[at] = f"constant_{len(self.constants)}"
                self.constants.append(numpy_helper.from_array(array, inputs[at]))
        self.nodes.append(helper.make_node(kind, inputs, [f"n{len(self.nodes)}:0"], **attributes))
        return self.nodes[-1].output[0]


def zoo_graph(imported_path, names=TINY_NAMES, *, order=(0, 1), size=("h", "w"), anchor_scale=1):
    """The network that `models import` wrote, with the zoo's inputs and outputs."""
    imported, op = onnx.load(imported_path), Writer()
    values = keras_layers(op, imported.graph)
    input_hw = op("Cast", op("Gather", op("Shape", "input_1"), [2, 3]), to=TensorProto.FLOAT)
    scale = op("ReduceMin", op("Div", input_hw, "image_shape"))
    border = op("Div", op("Sub", input_hw, op("Mul", "image_shape", scale)), 2.0)
    boxes, scores = [], []
    for head in json.loads(imported.metadata_props[0].value)["heads"]:
        grid_hw = op("Gather", op("Shape", values[head["output"]]), [1, 2])
        cells = op("Reshape", values[head["output"]], op("Concat", grid_hw, [3, 85], axis=0))
        shape = op("Concat", grid_hw, [1, 1], axis=0)
        counts = [arange(op, op("Gather", grid_hw, axis)) for axis in (0, 1)]
        counts = op("Reshape", counts[0], [-1, 1, 1, 1]), op("Reshape", counts[1], [1, -1, 1, 1])
        grid = op("Concat", *(op("Expand", counts[axis], shape) for axis in order), axis=3)
        offsets = op("Sigmoid", op("Gather", cells, [1, 0], axis=3))
        centres = op("Mul", op("Add", grid, offsets), float(head["stride"]))
        anchors_hw = np.array(head["anchors_wh"])[:, ::-1] * anchor_scale
        halves = op("Mul", op("Exp", op("Gather", cells, [3, 2], axis=3)), anchors_hw / 2)
        ends = [op(kind, op("Sub", centres, border), halves) for kind in ("Sub", "Add")]
        boxes.append(op("Reshape", op("Div", op("Concat", *ends, axis=3), scale), [1, -1, 4]))
        parts = [op("Sigmoid", op("Slice", cells, [a], [b], [3])) for a, b in ((4, 5), (5, 85))]
        scores.append(op("Reshape", op("Mul", *parts), [1, -1, 80]))
    boxes = op("Concat", *boxes, axis=1)
    scores = op("Transpose", op("Concat", *scores, axis=1), perm=[0, 2, 1])
    picks = op("NonMaxSuppression", boxes, scores, [20], [0.5], [0.6])
    picks = op("Unsqueeze", picks, axes=[0]) if names == TINY_NAMES else picks
    picks = op("Cast", picks, to=TensorProto.INT32)

    value, outputs = helper.make_tensor_value_info, []
    kinds = (TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.INT32)
    for name, result, kind in zip(names, (boxes, scores, picks), kinds, strict=True):
        op.nodes.append(helper.make_node("Identity", [result], [name]))
        outputs.append(value(name, kind, None))
    inputs = [
        value("input_1", TensorProto.FLOAT, ["N", 3, *size]),
        value("image_shape", TensorProto.FLOAT, ["N", 2]),
    ]
    graph = helper.make_graph(op.nodes, "model_2", inputs, outputs, op.constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)


def keras_layers(op, graph):
    """Each value of the imported graph by its name, with channels last."""
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    heads = {node.input[0] for node in graph.node if node.op_type == "Identity"}
    values = {"image": op("Transpose", "input_1", perm=LAST)}
    for node in graph.node:
        given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        window = {key: given.get(key) for key in ("kernel_shape", "strides")}
        inputs = [values[name] for name in node.input if name in values]
        if node.op_type not in ("Conv", "MaxPool", "Resize"):
            given |= {"axis": 3} if node.op_type == "Concat" else {}
            values[node.output[0]] = op(node.op_type, *inputs, **given)
            continue
        (x,), padding = inputs, "SAME_UPPER"
        if node.op_type == "Conv" and given["strides"] == [2, 2]:
            x, padding = op("Pad", x, [0, 1, 1, 0, 0, 0, 0, 0]), "VALID"
        x = op("Transpose", x, perm=FIRST)
        if node.op_type == "MaxPool":
            x = op("MaxPool", x, auto_pad=padding, **window)
        elif node.op_type == "Resize":
            x = op("Resize", x, np.zeros(0), weights[node.input[2]], **given)
        elif node.output[0] in heads:
            x = op("Conv", x, *(weights[n] for n in node.input[1:]), auto_pad=padding, **window)
        else:
            kernel, bias = (weights[name] for name in node.input[1:])
            scale, mean, variance = np.random.default_rng(0).uniform(0.01, 1, (3, len(bias)))
            gain = scale / np.sqrt(variance + 1e-3)
            x = op("Conv", x, kernel / gain[:, None, None, None], auto_pad=padding, **window)
            x = op("BatchNormalization", x, scale, bias + mean * gain, mean, variance, epsilon=1e-3)
        values[node.output[0]] = op("Transpose", x, perm=LAST)
    return values


def arange(op, count):
    name, value = f"loop_{len(op.nodes)}", helper.make_tensor_value_info
    nodes = [
        helper.make_node("Identity", [f"{name}_on"], [f"{name}_go"]),
        helper.make_node("Cast", [f"{name}_at"], [f"{name}_out"], to=TensorProto.FLOAT),
    ]
    inputs = [value(f"{name}_at", TensorProto.INT64, []), value(f"{name}_on", TensorProto.BOOL, [])]
    outputs = [
        value(f"{name}_go", TensorProto.BOOL, []),
        value(f"{name}_out", TensorProto.FLOAT, []),
    ]
    return op("Loop", count, True, body=helper.make_graph(nodes, name, inputs, outputs))


def write_full_network(folder, width=4):
    """The cfg of the full YOLOv3, whose own `width` is 32, and random weights."""
    random, sections, channels, floats = np.random.default_rng(0), ["[net]"], [], []

    def add(section, count):
        sections.append(section)
        channels.append(count)

    def convolve(filters, size, stride=1, activation="leaky", gain=1.4):
        count = (channels[-1] if channels else 3) * size**2
        floats.append(random.normal(0, 0.1, filters))
        floats.append(random.standard_normal(filters * count, "f4") * gain / count**0.5)
        options = f"filters={filters}\nsize={size}\nstride={stride}\npad=1\nactivation={activation}"
        add(f"[convolutional]\n{options}", filters)

    convolve(width, 3)
    for stage, blocks in enumerate((1, 2, 8, 8, 4)):
        convolve(width << stage + 1, 3, stride=2)
        for _ in range(blocks):
            convolve(width << stage, 1)
            convolve(width << stage + 1, 3, gain=0.3)
            add("[shortcut]\nfrom=-3", channels[-1])
    anchors = "10,13,16,30,33,23,30,61,62,45,59,119,116,90,156,198,373,326"
    for filters, mask, joined in ((16, "6,7,8", 61), (8, "3,4,5", 36), (4, "0,1,2", None)):
        for _ in range(3):
            convolve(filters * width, 1)
            convolve(filters * width * 2, 3)
        convolve(255, 1, activation="linear", gain=0.5)
        add(f"[yolo]\nmask={mask}\nanchors={anchors}\nclasses=80", 255)
        if joined:
            add("[route]\nlayers=-4", channels[-4])
            convolve(filters * width // 2, 1)
            add("[upsample]\nstride=2", channels[-1])
            add(f"[route]\nlayers=-1,{joined}", channels[-1] + channels[joined])
    (folder / "full.cfg").write_text("\n".join(sections))
    header = np.array([0, 2, 0, 0, 0], "<i4").tobytes()
    (folder / "full.weights").write_bytes(header + np.concatenate(floats, dtype="<f4").tobytes())
    return folder / "full.cfg", folder / "full.weights"
