"""Runs ONNX graphs, and turns ONNX Runtime's failures into ours."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixveil.errors import ModelError

# ONNX Runtime otherwise stores a device id and reports its use. It reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_FATAL_ONLY = 4


class Session:
    device = "cpu"

    def __init__(self, path: Path, graph: bytes | None = None) -> None:
        """`graph` stands in for a file that is not written yet."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = _threads()
        # The decoder and the encoder need the cores that idle workers would spin on.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        self.path = path
        try:
            self._session = onnxruntime.InferenceSession(
                graph or path, options, ["CPUExecutionProvider"]
            )
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
            raise ModelError(
                f"{path} is not a usable ONNX model: {_cause(error)}",
                "Darknet weights need `pixveil models import CFG WEIGHTS -o MODEL.onnx` first",
            ) from error
        self.inputs: list[str] = [value.name for value in self._session.get_inputs()]
        self.outputs: list[str] = [value.name for value in self._session.get_outputs()]

    def run(self, feeds: dict[str, NDArray[Any]], outputs: list[str]) -> list[NDArray[Any]]:
        try:
            results: list[NDArray[Any]] = self._session.run(outputs, feeds)
        except Exception as error:
            raise ModelError(f"the model {self.path} failed: {_cause(error)}") from error
        # NaN is under every threshold, so it would read as a frame with nobody in it.
        if any(np.isnan(result).any() for result in results):
            raise ModelError(f"the model {self.path} gave values that are not numbers")
        return results


def _threads() -> int:
    """Left alone, ONNX Runtime counts every core, also those that this process may not use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 16)


def _cause(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].rpartition("failed:")[2].split())[:200]
