"""The choice of device, with a stand-in for CUDA that runs on the CPU."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from onnx.parser import parse_model

from pixveil.detect.models import load, runtime
from pixveil.detect.models.catalogue import FOR_STILLS, FOR_VIDEO
from pixveil.detect.models.runtime import Runtime, Session, onnxruntime
from pixveil.errors import BackendUnavailable, ModelError

CUDA = "CUDAExecutionProvider"
HALVE = """
    <ir_version: 8, opset_import: ["": 13]>
    halve (float[N] x) => (float[N] y) <float half = {0.5}> { y = Mul(x, half) }
"""


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "halve.onnx"
    path.write_bytes(parse_model(HALVE).SerializeToString())
    return path


@pytest.fixture
def gpu(monkeypatch):
    """A GPU build. `fault` is how CUDA fails, and `sessions` has the shapes that each has run."""
    gpu = SimpleNamespace(listed=True, fault=None, sessions=[])

    class StandIn(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, **others):
            self.on_gpu = providers[0][0] == CUDA and gpu.fault != "is dropped"
            if self.on_gpu and gpu.fault == "raises":
                raise RuntimeError("CUDA failure 2: out of memory")
            super().__init__(model, options, ["CPUExecutionProvider"], **others)
            self.shapes = []
            gpu.sessions.append(self.shapes)

        def get_providers(self):
            return [CUDA] * self.on_gpu + super().get_providers()

        def run(self, outputs, feeds):
            if self.on_gpu and gpu.fault == "cannot run":
                raise RuntimeError("cuDNN is missing")
            self.shapes.append(feeds["x"].shape)
            return super().run(outputs, feeds)

    def forget():
        runtime._cuda_fault.cache_clear()
        runtime._warn_of_unused_gpu_build.cache_clear()

    monkeypatch.setattr(onnxruntime, "InferenceSession", StandIn)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA] * gpu.listed)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("noise"), raising=False)
    monkeypatch.setattr(load, "_load_named", lambda name, _: name)
    forget()
    yield gpu
    forget()


def test_a_working_gpu_gets_the_full_model(gpu, model, caplog):
    assert load.load_model(None, Runtime(), video=True) == FOR_STILLS
    assert Session(model, Runtime()).device == "cuda"
    assert Session(model, Runtime("cpu")).device == "cpu"
    assert not caplog.records


@pytest.mark.parametrize("fault", ["is dropped", "raises", "cannot run"])
def test_a_provider_that_does_not_start_is_no_gpu(gpu, model, fault, caplog, capsys):
    gpu.fault = fault
    assert load.load_model(None, Runtime(), video=True) == FOR_VIDEO
    assert Session(model, Runtime()).device == "cpu"
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    with pytest.raises(BackendUnavailable):
        Session(model, Runtime("cuda"))
    assert not capsys.readouterr().out


@pytest.mark.parametrize("overwritten", [False, True])
def test_the_cpu_build_warns_only_if_it_replaced_the_other(
    gpu, overwritten, tmp_path, monkeypatch, caplog
):
    gpu.listed = False
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    if overwritten:
        (tmp_path / "onnxruntime_gpu-1.30.0.dist-info").mkdir()
    assert not Runtime().wants_cuda()
    assert len(caplog.records) == overwritten
    with pytest.raises(BackendUnavailable):
        Runtime("cuda").wants_cuda()


def test_a_model_that_the_gpu_cannot_load_never_moves_to_the_cpu(gpu, model):
    assert Runtime().wants_cuda()
    gpu.fault = "raises"
    with pytest.raises(BackendUnavailable):
        Session(model, Runtime())
    with pytest.raises(ModelError):
        Session(model, Runtime(), b"not a graph")


def test_each_shape_that_keeps_coming_gets_a_gpu_session(gpu, model):
    session = Session(model, Runtime())
    for size in [2, 3] * 10 + list(range(4, 40)) + list(range(40, 60)) * 5:
        (halved,) = session.run({"x": np.ones(size, np.float32)}, ["y"])
        assert halved.tolist() == [0.5] * size
    _probe, _shared, *own = gpu.sessions
    assert own[:2] == [[(2,)] * 8, [(3,)] * 8]
    assert [len(set(shapes)) for shapes in own] == [1] * 6


def test_a_new_process_prefers_the_gpu_folder_and_keeps_its_denormals(model, tmp_path):
    """ONNX Runtime sets the thread's mode once in a process."""
    folder = tmp_path / "gpu"
    folder.mkdir()
    (folder / "onnxruntime").symlink_to(onnxruntime.__path__[0])
    (folder / "blake3.py").write_text("raise ImportError('only onnxruntime may come from here')")
    script = f"""
import pathlib, sys
from pixveil.detect.models.runtime import Runtime, Session, np, onnxruntime
assert onnxruntime.__file__.startswith({str(folder)!r})
session = Session(pathlib.Path({str(model)!r}), Runtime("cpu"))
session.run({{"x": np.ones(1, np.float32)}}, ["y"])
assert sys.float_info.min / 2 > 0
"""
    environment = os.environ | {"PIXVEIL_GPU_RUNTIME": str(folder)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_a_gpu_folder_that_does_not_load_gives_way_with_a_warning(tmp_path, monkeypatch, caplog):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('built for another Python')")
    monkeypatch.setenv("PIXVEIL_GPU_RUNTIME", str(tmp_path))
    for name in [name for name in sys.modules if name.startswith("onnxruntime")]:
        monkeypatch.delitem(sys.modules, name)
    (usual := tmp_path / "usual").mkdir()
    (usual / "onnxruntime.py").write_text("BUILD = 'cpu'")
    monkeypatch.syspath_prepend(usual)
    assert runtime.gpu_build.import_onnxruntime().BUILD == "cpu"
    assert [record.levelname for record in caplog.records] == ["WARNING"]
