"""Loads ONNX Runtime: its GPU build, if that is installed in a folder of its own.

`onnxruntime` and `onnxruntime-gpu` are two packages with the same files. In one folder, whichever
pip writes last replaces the other, so an upgrade of pixveil would put the CPU build back.
"""

import importlib
import importlib.util
import logging
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pixveil.system.processes import command_line

log = logging.getLogger("pixveil")

_NAME = "onnxruntime"


def gpu_folder() -> Path:
    return Path(os.environ.get("PIXVEIL_GPU_RUNTIME") or Path(sys.prefix, "onnxruntime-gpu"))


def install_command() -> str:
    target = ["--target", str(gpu_folder())]
    return command_line(["pip", "install", "--upgrade", *target, "onnxruntime-gpu[cuda,cudnn]"])


def import_onnxruntime() -> Any:
    # ONNX Runtime otherwise stores a device id and reports its use. It reads this as it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    # The folder stays off `sys.path`, where its copies of NumPy and others would replace ours.
    spec = None if _NAME in sys.modules else PathFinder.find_spec(_NAME, [str(gpu_folder())])
    if spec and spec.loader:
        module = sys.modules[_NAME] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except (ImportError, OSError) as error:  # It was installed for another Python, say.
            for name in [name for name in sys.modules if name.partition(".")[0] == _NAME]:
                del sys.modules[name]
            log.warning(
                "ONNX Runtime's GPU build does not load (%s); run %s", error, install_command()
            )
    return importlib.import_module(_NAME)


def is_overwritten() -> bool:
    """For a build without CUDA: whether pip still believes that the GPU build is installed."""
    return any(any(Path(folder).glob("onnxruntime_gpu-*.dist-info")) for folder in sys.path)
