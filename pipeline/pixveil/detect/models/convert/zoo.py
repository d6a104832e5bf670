"""Takes the network out of a model zoo YOLOv3 file, and writes it as the Darknet importer would.

keras-onnx leaves the layers among transposes, with padding and normalisation as nodes of their
own, and follows them with box decoding and NMS. The sizes of anchors and of upsampling are
computed in the graph, so YOLOv3's own are assumed: the caller compares the result with the file.
"""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from pixveil.detect.classes import coco_classes
from pixveil.detect.detections import Floats
from pixveil.detect.models.adapters.darknet import METADATA_KEY
from pixveil.detect.models.convert.graph import Graph, attributes_of
from pixveil.errors import ModelError

_HEAD_CHANNELS = 3 * (5 + 80)  # Anchors, times box, objectness and COCO classes.
# By the number of heads, then by stride.
_ANCHORS_WH = {
    2: {32: [[81, 82], [135, 169], [344, 319]], 16: [[23, 27], [37, 58], [81, 82]]},
    3: {
        32: [[116, 90], [156, 198], [373, 326]],
        16: [[30, 61], [62, 45], [59, 119]],
        8: [[10, 13], [16, 30], [33, 23]],
    },
}


def without_nms(source: bytes) -> bytes:
    """ONNX Runtime runs every node, also those whose output nobody asks for."""
    try:
        model = onnx.load_from_string(source)
    except Exception:  # The type is protobuf's. The runtime's verdict on the file is clearer.
        return source
    graph = model.graph
    dropped: set[str] = set()
    for node in graph.node:
        if node.op_type == "NonMaxSuppression" or dropped.intersection(node.input):
            dropped.update(node.output)
    if len(graph.output) != 3 or [v.name in dropped for v in graph.output] != [False, False, True]:
        return source
    del graph.output[2]
    for at in reversed(range(len(graph.node))):
        if dropped.intersection(graph.node[at].output):
            del graph.node[at]
    return bytes(model.SerializeToString())


def network_of(source: bytes) -> bytes | None:
    """None for a file that is in 8 bits already."""
    graph = onnx.load_from_string(source).graph
    if any(node.op_type in ("QLinearConv", "ConvInteger") for node in graph.node):
        return None
    try:
        return _ZooNetwork(graph).serialised()
    except (KeyError, IndexError, ValueError, RecursionError) as error:
        raise ModelError("its layers are not arranged as YOLOv3's") from error


@dataclass(frozen=True, slots=True)
class _ZooTensor:
    """A value of the new graph, where channels always come first."""

    name: str
    stride: int
    axes: tuple[int, ...] = (0, 1, 2, 3)
    """The order in which the source has these axes."""
    pads: tuple[int, ...] = (0, 0, 0, 0)
    """Zeros that the next convolution is to add: top, left, bottom, right."""
    convolution: tuple[Floats, Floats, dict[str, Any]] | None = None
    """Kernel, bias and attributes still to apply, so that normalisation can be folded in."""


class _ZooNetwork:
    def __init__(self, source: onnx.GraphProto) -> None:
        self._graph = Graph()
        self._nodes = source.node
        self._constants = {tensor.name: tensor for tensor in source.initializer}
        for node in source.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._constants[node.output[0]] = node.attribute[0].t
        self._tensors = {"input_1": _ZooTensor("image", 1)}

    def serialised(self) -> bytes:
        # Whatever does not follow from the picture by known layers is left out: that is decoding.
        for node in self._nodes:
            if node.input and node.input[0] in self._tensors and (result := self._layer(node)):
                self._tensors[node.output[0]] = result
        # By stride. Of a head's aliases, the last has its bias.
        found = {
            tensor.stride: tensor
            for tensor in self._tensors.values()
            if tensor.convolution and len(tensor.convolution[0]) == _HEAD_CHANNELS
        }
        heads: list[dict[str, Any]] = []
        for stride, anchors in _ANCHORS_WH[len(found)].items():
            name = f"head_{len(heads)}"
            shape = (1, _HEAD_CHANNELS, f"{name}_rows", f"{name}_columns")
            self._graph.output(name, self._written(found[stride]), shape)
            heads.append({"output": name, "stride": stride, "anchors_wh": anchors, "scale_xy": 1})
        described = {"classes": coco_classes(), "heads": heads, "stride": 32}
        return self._graph.serialise("zoo", {METADATA_KEY: json.dumps(described)})

    def _layer(self, node: onnx.NodeProto) -> _ZooTensor | None:
        x, attributes, op = self._tensors[node.input[0]], attributes_of(node), self._graph.op
        others = [self._tensors[name] for name in node.input[1:] if name in self._tensors]
        match node.op_type:
            case "Identity" | "Cast":
                return x
            case "Transpose":
                return replace(x, axes=tuple(x.axes[at] for at in attributes["perm"]))
            case "Pad":
                pads = attributes.get("pads") or self._constant(node.input[1]).tolist()
                rows, columns = x.axes.index(2), x.axes.index(3)
                return replace(
                    x, pads=tuple(pads[at] for at in (rows, columns, rows + 4, columns + 4))
                )
            case "Conv":
                kernel = self._constant(node.input[1])
                biased = len(node.input) > 2 and node.input[2] != ""
                bias = self._constant(node.input[2]) if biased else np.zeros(len(kernel), "f4")
                window = _window(attributes, kernel.shape[2], x.pads)
                stride = x.stride * window["strides"][0]
                return _ZooTensor(self._written(x), stride, convolution=(kernel, bias, window))
            case "BatchNormalization":
                scale, bias, mean, variance = map(self._constant, node.input[1:])
                gain = scale / np.sqrt(variance + attributes.get("epsilon", 1e-5))
                return _folded(x, gain, bias - mean * gain)
            case "Add" if others:
                return replace(x, name=op("Add", x.name, others[0].name))
            case "Add":
                return _folded(x, np.ones(1, "f4"), self._constant(node.input[1]).ravel())
            case "LeakyRelu":
                result = op("LeakyRelu", self._written(x), alpha=attributes.get("alpha", 0.01))
                return _ZooTensor(result, x.stride, x.axes)
            case "MaxPool":
                window = _window(attributes, attributes["kernel_shape"][0], x.pads)
                return _ZooTensor(op("MaxPool", x.name, **window), x.stride * window["strides"][0])
            case "Resize" | "Upsample":
                return _ZooTensor(self._graph.upsample(x.name, 2), x.stride // 2, x.axes)
            case "Concat":
                return replace(x, name=op("Concat", x.name, *(t.name for t in others), axis=1))
        return None

    def _written(self, x: _ZooTensor) -> str:
        if x.convolution is None:
            return x.name
        kernel, bias, window = x.convolution
        return self._graph.op("Conv", x.name, kernel, bias, **window)

    def _constant(self, name: str) -> Floats:
        return numpy_helper.to_array(self._constants[name])


def _folded(x: _ZooTensor, gain: Floats, offset: Floats) -> _ZooTensor:
    if x.convolution is None:
        raise ValueError("normalisation that does not follow a convolution")
    kernel, bias, window = x.convolution
    return replace(
        x, convolution=(kernel * gain[:, None, None, None], bias * gain + offset, window)
    )


def _window(attributes: dict[str, Any], size: int, earlier: tuple[int, ...]) -> dict[str, Any]:
    """With explicit pads. Every side is a multiple of the stride, so they are constant."""
    stride = attributes.get("strides", [1])[0]
    total = max(size - stride, 0)
    less, more = total // 2, total - total // 2
    automatic = {b"SAME_UPPER": [less, less, more, more], b"SAME_LOWER": [more, more, less, less]}
    own = automatic.get(attributes.get("auto_pad", b""), attributes.get("pads", [0] * 4))
    pads = [first + second for first, second in zip(own, earlier, strict=True)]
    return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": pads}
