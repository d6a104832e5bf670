"""Builds DETR with a ResNet-50 backbone from the hub's safetensors file.

The network is that of Carion et al., "End-to-End Object Detection with Transformers" (2020).
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from pixveil.detect.models.adapters.detr import METADATA_KEY
from pixveil.detect.models.convert.graph import Graph, fold_batch_norm

_BACKBONE = "model.backbone.conv_encoder.model"
_STAGE_BLOCKS = (3, 4, 6, 3)  # Residual blocks in each stage of ResNet-50.
_LAYERS = 6  # Of the encoder, and of the decoder.
_WIDTH = 256  # Channels of the transformer.
_HEADS = 8  # Of each attention layer.
_QUERIES = 100  # Object queries: the most boxes in one picture.
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406]).reshape(1, 3, 1, 1)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225]).reshape(1, 3, 1, 1)
# DETR scores COCO's category numbers, of which ten were never used.
_CATEGORIES = np.setdiff1d(np.arange(1, 91), [12, 26, 29, 30, 45, 66, 68, 69, 71, 83])


def convert_detr(weights: Path) -> bytes:
    return _Detr(weights).build()


class _Detr:
    """Past the backbone, every tensor is (tokens, width): there is no batch axis."""

    def __init__(self, weights: Path) -> None:
        self._weights = load_file(weights)
        self._graph = Graph()
        self._op = self._graph.op

    def build(self) -> bytes:
        op = self._op
        image = op("Div", op("Sub", "image", _IMAGENET_MEAN), _IMAGENET_DEVIATION)
        features = op("Conv", self._backbone(image), *self._pair("model.input_projection"))
        positions = self._tokens(self._positions(features))
        found = self._decoder(self._encoder(self._tokens(features), positions), positions)

        scores = op("Softmax", self._linear(found, "class_labels_classifier"), axis=-1)
        scores = op("Gather", scores, _CATEGORIES, axis=1)
        self._graph.output("scores", scores, (_QUERIES, len(_CATEGORIES)))
        for layer in range(2):
            found = op("Relu", self._linear(found, f"bbox_predictor.layers.{layer}"))
        boxes_cxcywh = op("Sigmoid", self._linear(found, "bbox_predictor.layers.2"))
        self._graph.output("boxes", boxes_cxcywh, (_QUERIES, 4))
        return self._graph.serialise("detr-resnet-50", {METADATA_KEY: "1"})

    def _backbone(self, image: str) -> str:
        op = self._op
        x = op("Relu", self._convolve(image, f"{_BACKBONE}.conv1", f"{_BACKBONE}.bn1", 2))
        x = op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(_STAGE_BLOCKS, 1):
            for block in range(blocks):
                stride = 2 if stage > 1 and block == 0 else 1
                x = self._bottleneck(x, f"{_BACKBONE}.layer{stage}.{block}", stride)
        return x

    def _bottleneck(self, x: str, name: str, stride: int) -> str:
        op = self._op
        y = op("Relu", self._convolve(x, f"{name}.conv1", f"{name}.bn1", 1))
        y = op("Relu", self._convolve(y, f"{name}.conv2", f"{name}.bn2", stride))
        y = self._convolve(y, f"{name}.conv3", f"{name}.bn3", 1)
        if f"{name}.downsample.0.weight" in self._weights:
            x = self._convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return op("Relu", op("Add", y, x))

    def _convolve(self, x: str, name: str, norm: str, stride: int) -> str:
        parts = ("bias", "weight", "running_mean", "running_var")
        statistics = (self._weights[f"{norm}.{part}"] for part in parts)
        kernel, bias = fold_batch_norm(self._weights[f"{name}.weight"], *statistics)
        pads = [kernel.shape[-1] // 2] * 4
        return self._op("Conv", x, kernel, bias, strides=[stride] * 2, pads=pads)

    def _positions(self, features: str) -> str:
        """The sine encoding of each cell's row, then of its column, in the shape of `features`."""
        op = self._op
        channel = np.arange(_WIDTH // 2).reshape(1, -1, 1, 1)
        frequency = 2 * np.pi / 10000 ** (channel // 2 * 2 / channel.size)
        phase = channel % 2 * np.pi / 2  # Odd channels hold the cosine.
        ones = op("Expand", 1.0, op("Shape", op("ReduceMax", features, axes=[1])))
        halves = []
        for axis in (2, 3):
            count = op("CumSum", ones, axis)
            share = op("Div", count, op("ReduceMax", count))
            halves.append(op("Sin", op("Add", op("Mul", share, frequency), phase)))
        return op("Concat", *halves, axis=1)

    def _tokens(self, planes: str) -> str:
        return self._op("Transpose", self._op("Reshape", planes, np.array([_WIDTH, -1])))

    def _encoder(self, x: str, positions: str) -> str:
        for layer in range(_LAYERS):
            name = f"model.encoder.layers.{layer}"
            placed = self._op("Add", x, positions)
            x = self._feed_forward(self._attend(x, f"{name}.self_attn", placed, placed, x), name)
        return x

    def _decoder(self, memory: str, positions: str) -> str:
        op = self._op
        queries = op("Identity", self._weights["model.query_position_embeddings.weight"])
        keys = op("Add", memory, positions)
        x = op("Identity", np.zeros((_QUERIES, _WIDTH)))
        for layer in range(_LAYERS):
            name = f"model.decoder.layers.{layer}"
            placed = op("Add", x, queries)
            x = self._attend(x, f"{name}.self_attn", placed, placed, x)
            x = self._attend(x, f"{name}.encoder_attn", op("Add", x, queries), keys, memory)
            x = self._feed_forward(x, name)
        return self._normalise(x, "model.decoder.layernorm")

    def _attend(self, x: str, name: str, query: str, key: str, value: str) -> str:
        op = self._op
        depth = _WIDTH // _HEADS

        def heads(tokens: str, order: list[int]) -> str:
            return op("Transpose", op("Reshape", tokens, np.array([-1, _HEADS, depth])), perm=order)

        query = heads(op("Mul", self._linear(query, f"{name}.q_proj"), depth**-0.5), [1, 0, 2])
        key = heads(self._linear(key, f"{name}.k_proj"), [1, 2, 0])
        value = heads(self._linear(value, f"{name}.v_proj"), [1, 0, 2])
        mixed = op("MatMul", op("Softmax", op("MatMul", query, key), axis=-1), value)
        mixed = op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), np.array([-1, _WIDTH]))
        total = op("Add", x, self._linear(mixed, f"{name}.out_proj"))
        return self._normalise(total, f"{name}_layer_norm")

    def _feed_forward(self, x: str, name: str) -> str:
        hidden = self._op("Relu", self._linear(x, f"{name}.fc1"))
        total = self._op("Add", x, self._linear(hidden, f"{name}.fc2"))
        return self._normalise(total, f"{name}.final_layer_norm")

    def _linear(self, x: str, name: str) -> str:
        return self._op("Gemm", x, *self._pair(name), transB=1)

    def _normalise(self, x: str, name: str) -> str:
        return self._op("LayerNormalization", x, *self._pair(name), axis=-1)

    def _pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
