"""Runs ONNX graphs, and turns ONNX Runtime's failures into ours."""

import logging
import mmap
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from pixveil.errors import BackendUnavailable, ModelError

# ONNX Runtime otherwise stores a device id and reports its use. It reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

log = logging.getLogger("pixveil")

VERSION: str = onnxruntime.__version__

_EXTERNAL_DATA = b"\n\x08location\x12"  # In a graph whose weights are in other files.
_FATAL_ONLY = 4  # ONNX Runtime's log severity.
_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_CUDA_HINT = "it needs an NVIDIA GPU, and the onnxruntime-gpu package in place of onnxruntime"


@dataclass(frozen=True, slots=True)
class Runtime:
    """Where and how a model runs."""

    device: str = "auto"
    threads: int | None = None
    int8: bool = False
    """Whether a model that has an 8-bit form runs in it on a CPU."""

    def wants_cuda(self) -> bool:
        offered = _CUDA in onnxruntime.get_available_providers()
        if self.device == "cuda" and not offered:
            raise BackendUnavailable(f"ONNX Runtime has no {_CUDA} here", _CUDA_HINT)
        return offered and self.device != "cpu"


class Session:
    def __init__(self, path: Path, runtime: Runtime, graph: bytes | None = None) -> None:
        """`graph` stands in for the file's content."""
        providers = [_CUDA, _CPU] if runtime.wants_cuda() else [_CPU]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = runtime.threads or _threads()
        # The decoder and the encoder need the cores that idle workers would spin on.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        # That holds for this thread too, and NumPy 2.0 warns if it first works out its limits then.
        for kind in ("float32", "float64"):
            np.finfo(kind)
        self.path, self.runtime = path, runtime
        try:
            self._session = onnxruntime.InferenceSession(graph or path, options, providers)
            self._session.disable_fallback()
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
            raise ModelError(
                f"{path} is not a usable ONNX model: {_cause(error)}",
                "Darknet weights need `pixveil models import CFG WEIGHTS -o MODEL.onnx` first",
            ) from error
        # A provider that is installed but cannot start is dropped without an error.
        provider = self._session.get_providers()[0]
        if provider != providers[0]:
            if runtime.device == "cuda":
                raise BackendUnavailable(f"{_CUDA} did not start", _CUDA_HINT)
            log.warning("%s did not start, so the model runs on the CPU", _CUDA)
        self.device = "cuda" if provider == _CUDA else "cpu"
        self.digest = _digest(graph) if graph else _file_digest(path)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self.inputs: list[str] = [value.name for value in inputs]
        self.outputs: list[str] = [value.name for value in outputs]
        self.shapes: dict[str, list[Any]] = {v.name: v.shape for v in (*inputs, *outputs)}
        self.types: dict[str, str] = {value.name: value.type for value in inputs}

    def run(self, feeds: dict[str, NDArray[Any]], outputs: list[str]) -> list[NDArray[Any]]:
        try:
            results: list[NDArray[Any]] = self._session.run(outputs, feeds)
        except Exception as error:
            raise ModelError(f"the model {self.path} failed: {_cause(error)}") from error
        # NaN is under every threshold, so it would read as a frame with nobody in it.
        if any(np.isnan(result).any() for result in results):
            raise ModelError(f"the model {self.path} gave values that are not numbers")
        return results


def _file_digest(path: Path) -> str | None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph:
        return _digest(graph)


def _digest(graph: bytes | mmap.mmap) -> str | None:
    return None if graph.find(_EXTERNAL_DATA, 0) >= 0 else blake3(memoryview(graph)).hexdigest()


def _threads() -> int:
    """Left alone, ONNX Runtime counts every core, also those that this process may not use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 16)


def _cause(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].rpartition("failed:")[2].split())[:200]
