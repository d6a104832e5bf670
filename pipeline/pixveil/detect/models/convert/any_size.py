"""Lets a convolutional network that was exported for one input size take others."""

import onnx


def without_sizes(source: bytes) -> bytes:
    """The input is [batch, channels, height, width], and each output [batch, cells, values]."""
    model = onnx.load_model_from_string(source)
    graph = model.graph
    del graph.value_info[:]
    height, width = graph.input[0].type.tensor_type.shape.dim[2:]
    height.dim_param, width.dim_param = "height", "width"
    for output in graph.output:
        output.type.tensor_type.shape.dim[1].dim_param = f"{output.name}_cells"
    return bytes(model.SerializeToString())
