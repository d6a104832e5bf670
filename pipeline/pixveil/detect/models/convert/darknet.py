"""Turns a Darknet YOLO network into an ONNX graph that takes any height and width."""

import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pixveil.detect.classes import coco_classes
from pixveil.detect.models.adapters.darknet import METADATA_KEY
from pixveil.detect.models.convert.darknet_files import Section, Weights, read_cfg
from pixveil.detect.models.convert.graph import Graph, fold_batch_norm
from pixveil.errors import BadInput
from pixveil.system.textfile import read_lines

log = logging.getLogger("pixveil")

_TINY_WEIGHTS_SHA256 = "dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c"
# Each of these changes what a layer computes, so ignoring one would give a wrong model.
_UNSUPPORTED_OPTIONS = (
    *("antialiasing", "binary", "dilation", "flipped", "maxpool_depth", "new_coords"),
    *("share_index", "stride_x", "stride_y", "weights_type", "xnor"),
)


@dataclass(frozen=True, slots=True)
class _Tensor:
    name: str
    channels: int
    stride: int
    """Input pixels to a cell."""


def convert_darknet(cfg: Path, weights: Path, names: Path | None = None) -> bytes:
    """`names` lists the classes, one a line; without it they are COCO's."""
    net, *layers = read_cfg(cfg)
    if net.integer("channels", 3) != 3:
        raise net.error("must have 3 channels")
    listed = [line for _, line in read_lines(names, "class names")] if names else coco_classes()
    network = _Network(Weights(weights), tuple(listed))
    for layer in layers:
        network.add(layer)
    if not network.heads:
        raise BadInput(f"{cfg} has no [yolo] layer, so it is not a YOLOv3 detector")
    return network.finish(cfg.stem)


class _Network:
    def __init__(self, weights: Weights, classes: tuple[str, ...]) -> None:
        self.heads: list[dict[str, Any]] = []
        self._graph = Graph()
        self._weights = weights
        self._classes = classes
        self._layers: list[_Tensor] = []

    def add(self, layer: Section) -> None:
        builders = {
            "convolutional": self._convolutional,
            "maxpool": self._maxpool,
            "route": self._route,
            "shortcut": self._shortcut,
            "upsample": self._upsample,
            "yolo": self._yolo,
        }
        if layer.kind not in builders:
            raise layer.error(f"is not supported, only {', '.join(builders)}")
        for option in _UNSUPPORTED_OPTIONS:
            if layer.options.get(option, "0") != "0":
                raise layer.error(f"option {option} is not supported")
        previous = self._layers[-1] if self._layers else _Tensor("image", 3, 1)
        self._layers.append(builders[layer.kind](layer, previous))

    def finish(self, name: str) -> bytes:
        self._weights.finish()
        stride = max(tensor.stride for tensor in self._layers)
        described = {"classes": self._classes, "heads": self.heads, "stride": stride}
        return self._graph.serialise(name, {METADATA_KEY: json.dumps(described)})

    def _convolutional(self, layer: Section, x: _Tensor) -> _Tensor:
        filters, size, stride, groups = (
            layer.integer(key, 1) for key in ("filters", "size", "stride", "groups")
        )
        padded = layer.integer("pad", 0, least=0)
        pad = size // 2 if padded else layer.integer("padding", 0, least=0)
        bias = self._weights.take(filters)
        normalised = layer.integer("batch_normalize", 0, least=0)
        statistics = self._weights.take(3, filters) if normalised else None
        kernel = self._weights.take(filters, x.channels // groups, size, size)
        if statistics is not None:
            scale, mean, variance = statistics
            kernel, bias = fold_batch_norm(kernel, bias, scale, mean, variance.clip(0))
        shape = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
        result = self._graph.op("Conv", x.name, kernel, bias, group=groups, **shape)
        return _Tensor(self._activate(layer, result, "logistic"), filters, x.stride * stride)

    def _activate(self, layer: Section, x: str, default: str) -> str:
        op = self._graph.op
        match layer.options.get("activation", default):
            case "linear":
                return x
            case "leaky":
                return op("LeakyRelu", x, alpha=0.1)
            case "logistic":
                return op("Sigmoid", x)
            case "mish":
                return op("Mul", x, op("Tanh", op("Softplus", x)))
            case other:
                raise layer.error(f"activation {other} is not supported")

    def _maxpool(self, layer: Section, x: _Tensor) -> _Tensor:
        stride = layer.integer("stride", 1)
        size = layer.integer("size", stride)
        total = layer.integer("padding", size - 1, least=0)
        pads = [total // 2] * 2 + [total - total // 2] * 2
        shape = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": pads}
        return _Tensor(self._graph.op("MaxPool", x.name, **shape), x.channels, x.stride * stride)

    def _upsample(self, layer: Section, x: _Tensor) -> _Tensor:
        factor = layer.integer("stride", 2)
        if x.stride % factor:
            raise layer.error("makes a layer finer than the input")
        return _Tensor(self._graph.upsample(x.name, factor), x.channels, x.stride // factor)

    def _route(self, layer: Section, _: _Tensor) -> _Tensor:
        parts = self._earlier(layer, "layers")
        if len({part.stride for part in parts}) > 1:
            raise layer.error("joins layers of different sizes")
        if (groups := layer.integer("groups", 1)) > 1:
            group = layer.integer("group_id", 0, least=0)
            parts = [self._slice(part, group, part.channels // groups) for part in parts]
        if len(parts) == 1:
            return parts[0]
        result = self._graph.op("Concat", *(part.name for part in parts), axis=1)
        return _Tensor(result, sum(part.channels for part in parts), parts[0].stride)

    def _slice(self, x: _Tensor, group: int, channels: int) -> _Tensor:
        start, end, axis = np.array([[group * channels], [(group + 1) * channels], [1]])
        return _Tensor(self._graph.op("Slice", x.name, start, end, axis), channels, x.stride)

    def _shortcut(self, layer: Section, x: _Tensor) -> _Tensor:
        result = x.name
        for other in self._earlier(layer, "from"):
            if (other.channels, other.stride) != (x.channels, x.stride):
                raise layer.error("adds layers of different shapes")
            result = self._graph.op("Add", result, other.name)
        return replace(x, name=self._activate(layer, result, "linear"))

    def _earlier(self, layer: Section, key: str) -> list[_Tensor]:
        """Darknet's indices are Python's: from the first layer, or back from this one."""
        try:
            return [self._layers[index] for index in layer.integers(key)]
        except IndexError:
            raise layer.error(f"{key} names a layer that does not come before it") from None

    def _yolo(self, layer: Section, x: _Tensor) -> _Tensor:
        anchors = layer.numbers("anchors")
        pairs = [anchors[at : at + 2] for at in range(0, len(anchors) - 1, 2)]
        mask = layer.integers("mask") if "mask" in layer.options else list(range(len(pairs)))
        if mask == [0, 1, 2] and self._weights.sha256 == _TINY_WEIGHTS_SHA256:
            # These weights were trained with 1,2,3. The cfg that is published with them today
            # says 0,1,2, which halves the boxes of small people. Retrained weights match it.
            log.warning("%s: using mask 1,2,3, which yolov3-tiny was trained with", layer.place)
            mask = [1, 2, 3]
        if not all(0 <= at < len(pairs) for at in mask):
            raise layer.error("mask names an anchor that is not listed")
        classes = layer.integer("classes", 20)
        if classes != len(self._classes):
            raise BadInput(
                f"{layer.place}: the model has {classes} classes, not {len(self._classes)}",
                "give their names, one a line, with --names FILE",
            )
        if x.channels != len(mask) * (5 + classes):
            raise layer.error(f"needs {len(mask) * (5 + classes)} filters before it")
        output = f"head_{len(self.heads)}"
        self._graph.output(output, x.name, (1, x.channels, f"{output}_rows", f"{output}_columns"))
        self.heads.append(
            {
                "output": output,
                "stride": x.stride,
                "anchors_wh": [pairs[at] for at in mask],
                "scale_xy": layer.numbers("scale_x_y", 1)[0],
            }
        )
        return x
