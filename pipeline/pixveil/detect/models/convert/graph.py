"""A small builder of ONNX graphs, in which every value is known by its name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from pixveil.detect.detections import Floats

Shape = Sequence[int | str]

_OPSET = 17
_IR_VERSION = 8  # The oldest that has this opset; onnx's default can be ahead of the runtime.
_EPSILON = 1e-5  # Added to the variance in batch normalisation.


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def op(self, kind: str, *inputs: str | NDArray[Any] | float, **attributes: Any) -> str:
        """Adds a node and names its result. Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], result, **attributes))
        return result

    def upsample(self, x: str, factor: int) -> str:
        scales = np.array([1.0, 1.0, factor, factor])
        nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.op("Resize", x, "", scales, mode="nearest", **nearest)

    def output(self, name: str, value: str, shape: Shape) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def serialise(self, name: str, metadata: Mapping[str, str]) -> bytes:
        """The model file. Its one input is `image`: RGB in 0..1, of any height and width."""
        shape: Shape = (1, 3, "height", "width")
        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, shape)
        model = helper.make_model(
            helper.make_graph(self._nodes, name, [image], self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="pixveil",
        )
        helper.set_model_props(model, dict(metadata))
        return bytes(model.SerializeToString())

    def _constant(self, value: NDArray[Any] | float) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64, copy=False)
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def fold_batch_norm(
    kernel: Floats, bias: Floats, scale: Floats, mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """The kernel and bias of one convolution that also does the normalisation after it."""
    gain = scale / np.sqrt(variance + _EPSILON)
    return kernel * gain[:, None, None, None], bias - mean * gain
