"""Runs ONNX graphs, and turns ONNX Runtime's failures into ours."""

import ctypes
import io
import logging
import mmap
import os
import sys
import threading
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from pixveil.detect.models import gpu_build
from pixveil.detect.models.denormals import flushed_denormals
from pixveil.errors import BackendUnavailable, ModelError

onnxruntime = gpu_build.import_onnxruntime()

log = logging.getLogger("pixveil")

VERSION: str = onnxruntime.__version__

_EXTERNAL_DATA = b"\n\x08location\x12"  # In a graph whose weights are in other files.
_FATAL_ONLY = 4  # ONNX Runtime's log severity.
_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
# By default cuDNN times every algorithm for each new shape, which takes seconds.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC"}
_MAX_SHAPES = 6  # with a GPU session of their own; each holds a copy of the weights
_RUNS_FOR_OWN_SESSION = 3  # A shape that comes less often does not repay loading one.
# A convolution, since cuDNN is loaded only when the first one runs.
_PROBE = """
    <ir_version: 8, opset_import: ["": 13]>
    probe (float[1, 1, 4, 4] x) => (float[1, 1, 1, 1] y) { y = Conv(x, x) }
"""

_Shapes = tuple[tuple[int, ...], ...]  # of a run's inputs
_probing = threading.Lock()


@dataclass(frozen=True, slots=True)
class Runtime:
    """Where and how a model runs."""

    device: str = "auto"
    threads: int | None = None
    int8: bool = False
    """Whether a model that has an 8-bit form runs in it on a CPU."""

    def wants_cuda(self) -> bool:
        """True only once CUDA has run a graph, since the answer also chooses the model."""
        if self.device == "cpu":
            return False
        with _probing:
            fault = _cuda_fault()
        if fault and self.device == "cuda":
            hint = f"it needs an NVIDIA GPU with its driver, and: {gpu_build.install_command()}"
            raise BackendUnavailable(fault, hint)
        if fault:
            _warn_of_unused_gpu_build(fault)
        return fault is None


class Session:
    def __init__(self, path: Path, runtime: Runtime, graph: bytes | None = None) -> None:
        """`graph` stands in for the file's content."""
        self.path, self.runtime = path, runtime
        self.device = "cuda" if runtime.wants_cuda() else "cpu"
        # Kept only for the further sessions that a GPU needs.
        self._model = (graph or path) if self.device == "cuda" else None
        self._session = self._open(graph or path)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._shape_runs = Counter[_Shapes]()
        self._shape_sessions: dict[_Shapes, Any] = {}
        self.digest = _digest(graph) if graph else _file_digest(path)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self.inputs: list[str] = [value.name for value in inputs]
        self.outputs: list[str] = [value.name for value in outputs]
        self.shapes: dict[str, list[Any]] = {v.name: v.shape for v in (*inputs, *outputs)}
        self.types: dict[str, str] = {value.name: value.type for value in inputs}

    def run(self, feeds: dict[str, NDArray[Any]], outputs: list[str]) -> list[NDArray[Any]]:
        session = self._session_for(feeds)
        try:
            with flushed_denormals():
                results: list[NDArray[Any]] = session.run(outputs, feeds)
        except Exception as error:
            raise ModelError(f"the model {self.path} failed: {_cause(error)}") from error
        # NaN is under every threshold, so it would read as a frame with nobody in it.
        if any(np.isnan(result).any() for result in results):
            raise ModelError(f"the model {self.path} gave values that are not numbers")
        return results

    def _open(self, model: bytes | Path) -> Any:
        gpu_fault = None
        if self.device == "cuda":
            try:
                return _start(model, cuda=True, threads=self.runtime.threads)
            except Exception as error:  # The CPU tells whether the file is to blame.
                gpu_fault = error
        try:
            session = _start(model, cuda=False, threads=self.runtime.threads)
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
            raise ModelError(
                f"{self.path} is not a usable ONNX model: {_cause(error)}",
                "Darknet weights need `pixveil models import CFG WEIGHTS -o MODEL.onnx` first",
            ) from error
        if gpu_fault:  # The model was chosen for a GPU, and may be far too slow without one.
            raise BackendUnavailable(
                f"the GPU cannot load {self.path}: {_cause(gpu_fault)}",
                "free some of its memory, or use --device cpu",
            ) from gpu_fault
        return session

    def _session_for(self, feeds: dict[str, NDArray[Any]]) -> Any:
        """CUDA plans each convolution again when its shape changes, as from a frame to a tile."""
        if self._model is None:
            return self._session
        shapes = tuple(feed.shape for feed in feeds.values())
        if shapes not in self._shape_sessions and len(self._shape_sessions) < _MAX_SHAPES:
            self._shape_runs[shapes] += 1
            # A graph with one size of input never needs a second session.
            if self._shape_runs[shapes] >= _RUNS_FOR_OWN_SESSION and len(self._shape_runs) > 1:
                self._shape_sessions[shapes] = self._another_session(self._model)
        return self._shape_sessions.get(shapes, self._session)

    def _another_session(self, model: bytes | Path) -> Any:
        try:
            return _start(model, cuda=True, threads=self.runtime.threads)
        except Exception as error:
            log.info("the GPU holds no further copy of %s: %s", self.path, _cause(error))
            return self._session


def _start(model: bytes | Path, *, cuda: bool, threads: int | None) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads or _threads()
    # The decoder and the encoder need the cores that idle workers would spin on.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    providers = [(_CUDA, _CUDA_OPTIONS), _CPU] if cuda else [_CPU]
    with flushed_denormals():
        # Its own fallback would print to stdout, and carry on with the CPU.
        session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=0)
    session.disable_fallback()
    dict(session.get_modelmeta().custom_metadata_map)  # It fails on text that is not UTF-8.
    # A provider whose libraries are missing is dropped without an error.
    if cuda and session.get_providers()[0] != _CUDA:
        raise RuntimeError("its libraries do not load")
    return session


def run_probe(*, cuda: bool) -> None:
    """Runs a tiny graph, and raises whatever ONNX Runtime does."""
    from onnx.parser import parse_model

    session = _start(parse_model(_PROBE).SerializeToString(), cuda=cuda, threads=1)
    session.run(None, {"x": np.ones((1, 1, 4, 4), np.float32)})


@cache
def _cuda_fault() -> str | None:
    """Why models cannot run on CUDA. A GPU build lists the provider even where there is no GPU."""
    if _CUDA not in onnxruntime.get_available_providers():
        if gpu_build.is_overwritten():
            return "the onnxruntime package has overwritten the files of onnxruntime-gpu"
        return f"ONNX Runtime has no {_CUDA} here"
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    printed = io.StringIO()
    try:
        with redirect_stdout(printed):
            # This finds the CUDA libraries that pip installed. It came with ONNX Runtime 1.21.
            if hasattr(onnxruntime, "preload_dlls"):
                onnxruntime.preload_dlls()
            run_probe(cuda=True)
    except Exception as error:
        return f"{_CUDA} did not start: {_missing_library(printed.getvalue()) or _cause(error)}"
    return None


def _missing_library(preload_output: str) -> str | None:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "there is no NVIDIA driver"
    return next((line for line in preload_output.splitlines() if "Failed to load" in line), None)


@cache
def _warn_of_unused_gpu_build(fault: str) -> None:
    """Says it once, and only to those who installed the GPU build."""
    if _CUDA in onnxruntime.get_available_providers():
        log.warning("%s; models run on the CPU", fault)
    elif gpu_build.is_overwritten():
        log.warning("%s, so models run on the CPU; run %s", fault, gpu_build.install_command())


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
