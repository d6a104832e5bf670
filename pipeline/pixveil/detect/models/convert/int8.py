"""Rewrites an imported Darknet graph in 8-bit integers, which a CPU runs much faster.

ONNX Runtime's own quantiser gives a whole layer one range. Here each channel has its own, folded
into the weights on either side of it, so that every tensor shares one nominal scale.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from pixveil.detect.detections import Floats
from pixveil.detect.models.convert.graph import attributes_of

Run = Callable[[bytes, list[str]], Iterable[list[Floats]]]
"""Runs a float graph on each calibration picture, and gives the values that are named."""

_KNOWN = {"Add", "Concat", "Conv", "Identity", "LeakyRelu", "MaxPool", "Resize"}
# Without VNNI, x86 sums two products of 255 and a weight in 16 bits. This keeps that from
# saturating, so every CPU computes the same sums.
_LARGEST_WEIGHT = 64
# The codes of zero before and after the leaky activation, which leaves few negative values.
_ZERO_BEFORE = 128
_ZERO_AFTER = 24
_STEP_AFTER = (255 - _ZERO_BEFORE) / (255 - _ZERO_AFTER)


@dataclass(frozen=True, slots=True)
class _Coded:
    """A uint8 tensor whose value is `(code - zero) * steps[channel]`."""

    name: str
    steps: Floats
    zero: int
    means: Floats
    slope: float | None = None
    """A leaky activation still to apply. It commutes with pooling, after which it is cheaper."""


def quantised(graph: bytes, run: Run) -> bytes | None:
    """The graph with one input, `pixels`: [1, H, W, 4] of BGRA. None if it has other layers."""
    model = onnx.load_from_string(graph)
    nodes = model.graph.node
    if any(n.op_type not in _KNOWN or attributes_of(n).get("group", 1) != 1 for n in nodes):
        return None
    activated = [node.input[0] for node in nodes if node.op_type == "LeakyRelu"]
    heads = [node.input[0] for node in nodes if node.op_type == "Identity"]
    if {node.output[0] for node in nodes if node.op_type == "Conv"} != {*activated, *heads}:
        return None
    # Each term and result of a shortcut, by the name under which its range is measured.
    measured = {node.output[0]: node.input[0] for node in nodes if node.op_type == "LeakyRelu"}
    shortcuts = [node for node in nodes if node.op_type == "Add"]
    sums = [node.output[0] for node in shortcuts]
    measured |= {name: name for name in sums}
    if any(name not in measured for node in shortcuts for name in node.input):
        return None
    if not set(sums).isdisjoint(activated):
        return None
    statistics = _statistics(model, activated, sums, run)
    chains = [[measured[name] for name in (*node.input, *node.output)] for node in shortcuts]
    _share_ranges(statistics, chains)
    return _Rewriter(model, statistics).rewritten()


def _statistics(
    model: onnx.ModelProto, activated: list[str], sums: list[str], run: Run
) -> dict[str, Floats]:
    """For each channel of each named tensor: the peak that must fit, and its activated mean."""
    names = activated + sums
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(
        helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in names
    )
    peaks: dict[str, list[Floats]] = {name: [] for name in names}
    means: dict[str, list[Floats]] = {name: [] for name in names}
    for values in run(probe.SerializeToString(), names):
        for name, value in zip(names, values, strict=True):
            # A sum is not activated again, and has few codes for its negative values.
            weight, slope = (255 / _ZERO_AFTER - 1, 1) if name in sums else (1, 0.1)
            peaks[name].append(np.maximum(value, -weight * value).max(axis=(0, 2, 3)))
            means[name].append(np.maximum(value, slope * value).mean(axis=(0, 2, 3)))
    return {n: np.stack([np.max(peaks[n], axis=0), np.mean(means[n], axis=0)]) for n in names}


def _share_ranges(statistics: dict[str, Floats], shortcuts: list[list[str]]) -> None:
    """Codes can be added only if their steps are equal, all along a chain of shortcuts."""
    chains: dict[str, set[str]] = {}
    for names in shortcuts:
        chain = set(names).union(*(chains.get(name, ()) for name in names))
        chains |= dict.fromkeys(chain, chain)
    for name, chain in chains.items():
        statistics[name][0] = np.max([statistics[other][0] for other in chain], axis=0)


class _Rewriter:
    def __init__(self, model: onnx.ModelProto, statistics: dict[str, Floats]) -> None:
        self._model = model
        self._statistics = statistics
        self._floats = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._graph_nodes = list(model.graph.node)
        self._first_pool = _first_pool(self._graph_nodes)
        planes = self._op("Transpose", "pixels", perm=[0, 3, 1, 2])
        self._coded = {"image": _Coded(planes, np.full(4, 1 / 255), 0, np.full(4, 0.45))}

    def rewritten(self) -> bytes:
        heads: dict[str, str] = {}
        for node in self._graph_nodes:
            result, attributes = node.output[0], attributes_of(node)
            if node.op_type == "Identity":
                self._nodes.append(helper.make_node("Identity", [heads[node.input[0]]], [result]))
            elif node.op_type == "Conv" and result not in self._statistics:
                heads[result] = self._head(node, attributes)
            else:
                self._coded[result] = self._layer(node, attributes)
        shape = (1, "height", "width", 4)
        pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, shape)
        old = self._model
        model = helper.make_model(
            helper.make_graph(self._nodes, "int8", [pixels], old.graph.output, self._constants),
            opset_imports=[*old.opset_import, helper.make_opsetid("com.microsoft", 1)],
            ir_version=old.ir_version,
        )
        model.metadata_props.extend(old.metadata_props)
        return bytes(model.SerializeToString())

    def _layer(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> _Coded:
        source = node.input[0]
        match node.op_type:
            case "Conv":
                return self._convolve(node, attributes)
            case "LeakyRelu":
                return replace(self._coded[source], slope=attributes["alpha"])
            case "Add":
                x, y = map(self._activated, node.input)
                codes = _coding(1, _ZERO_AFTER)
                result = self._op(
                    "QLinearAdd", x.name, *codes, y.name, *codes, *codes, domain="com.microsoft"
                )
                return _Coded(result, x.steps, _ZERO_AFTER, self._statistics[node.output[0]][1])
            case "MaxPool":
                x = self._coded[source]
                if node is self._first_pool:  # `_convolve` has put each 2x2 block in a row.
                    attributes = {"kernel_shape": [1, 4], "strides": [1, 4]}
                return replace(x, name=self._op("MaxPool", x.name, **attributes))
            case "Resize":
                x, scales = self._activated(source), self._floats[node.input[2]]
                return replace(x, name=self._op("Resize", x.name, "", scales, **attributes))
        parts = [self._activated(name) for name in node.input]
        steps = np.concatenate([part.steps for part in parts])
        means = np.concatenate([part.means for part in parts])
        return _Coded(
            self._op("Concat", *(p.name for p in parts), axis=1), steps, _ZERO_AFTER, means
        )

    def _activated(self, name: str) -> _Coded:
        x = self._coded[name]
        if x.slope is not None:
            codes = *_coding(1, x.zero), *_coding(_STEP_AFTER, _ZERO_AFTER)
            result = self._op(
                "QLinearLeakyRelu", x.name, *codes, alpha=x.slope, domain="com.microsoft"
            )
            x = self._coded[name] = _Coded(result, x.steps * _STEP_AFTER, _ZERO_AFTER, x.means)
        return x

    def _convolve(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> _Coded:
        x = self._activated(node.input[0])
        kernel, bias = (self._floats[name] for name in node.input[1:])
        if node.input[0] == "image":
            # The fast kernels take channels in fours, so alpha comes along with no weight.
            kernel = np.pad(kernel[:, ::-1], [(0, 0), (0, 1), (0, 0), (0, 0)])
        kernel = kernel * x.steps.astype(np.float32)[:, None, None]
        unit = np.abs(kernel).max(axis=(1, 2, 3)).clip(1e-12) / _LARGEST_WEIGHT
        exact = kernel / unit[:, None, None, None]
        weights = np.rint(exact)
        # Rounding shifts a channel's mean, which the bias can take back.
        offsets = bias / unit + (exact - weights).sum(axis=(2, 3)) @ (x.means / x.steps)
        peaks, means = self._statistics[node.output[0]]
        # A channel that the calibration pictures left quiet may be loud in other footage.
        steps = np.sqrt(peaks * np.maximum(peaks, np.quantile(peaks, 0.9))).clip(1e-6) / 127
        scales = unit / steps
        in_blocks = self._first_pool is not None and node.input[0] == "image"
        if in_blocks:
            # With so few channels, gathering each pixel's neighbours costs more than the sums.
            # One kernel of 4x4 gives the four outputs of a 2x2 block from one gathering.
            pads = [[(0, 0), (0, 0), (y, 1 - y), (x, 1 - x)] for y in (0, 1) for x in (0, 1)]
            weights = np.concatenate([np.pad(weights, each) for each in pads])
            scales, offsets = np.tile(scales, 4), np.tile(offsets, 4)
            attributes = {**attributes, "kernel_shape": [4, 4], "strides": [2, 2]}
        result = self._op(
            "QLinearConv",
            *(x.name, *_coding(1, x.zero)),
            *(weights.astype(np.int8), scales.astype(np.float32), np.zeros(len(scales), "i1")),
            *_coding(1, _ZERO_BEFORE),
            np.rint(offsets).clip(-(2**30), 2**30).astype(np.int32),
            **attributes,
        )
        if in_blocks:
            blocks = self._op("Transpose", result, perm=[0, 2, 3, 1])
            rows = self._op("Reshape", blocks, np.array([0, 0, -1, len(steps)]))
            result = self._op("Transpose", rows, perm=[0, 3, 1, 2])
        return _Coded(result, steps, _ZERO_BEFORE, means)

    def _head(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> str:
        """The last layers stay in floating point: their values are box edges and scores."""
        x = self._activated(node.input[0])
        kernel, bias = (self._floats[name] for name in node.input[1:])
        values = self._op("DequantizeLinear", x.name, *_coding(1, x.zero))
        kernel = (kernel * x.steps[:, None, None]).astype(np.float32)
        return self._op("Conv", values, kernel, bias, **attributes)

    def _op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(value, f"c{len(self._constants)}"))
            names.append(value if isinstance(value, str) else self._constants[-1].name)
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], result, **attributes))
        return result


def _first_pool(nodes: list[onnx.NodeProto]) -> onnx.NodeProto | None:
    """The third layer, if the graph starts as tiny YOLOs do: 3x3, leaky, and a pool of 2x2."""
    if [node.op_type for node in nodes[:3]] != ["Conv", "LeakyRelu", "MaxPool"]:
        return None
    convolution, pool = attributes_of(nodes[0]), attributes_of(nodes[2])
    shapes = [
        [list(each.get(name, ())) for name in ("kernel_shape", "strides", "pads")]
        for each in (convolution, pool)
    ]
    if shapes != [[[3, 3], [1, 1], [1, 1, 1, 1]], [[2, 2], [2, 2], [0, 0, 1, 1]]]:
        return None
    private = {"image", *nodes[0].output, *nodes[1].output}
    return None if any(private & set(node.input) for node in nodes[3:]) else nodes[2]


def _coding(step: float, zero: int) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    return np.array(step, np.float32), np.array(zero, np.uint8)
