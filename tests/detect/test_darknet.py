import json
import os
import subprocess
import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from typer.testing import CliRunner

from pixveil.cli.models import app
from pixveil.detect import DetectSettings, open_finder
from pixveil.detect.detector import rgb_planes
from pixveil.detect.models.convert import int8
from pixveil.detect.models.convert.darknet import convert_darknet
from pixveil.detect.models.load import import_darknet
from pixveil.detect.models.runtime import Runtime, Session
from pixveil.errors import BadInput, ModelError, OutputExists

CFG = """[net]
channels=3
[convolutional]
batch_normalize=1
filters=4
size=3
stride=2
pad=1
activation=leaky
[maxpool]
size=2
stride=1
[shortcut]
from=-2
[maxpool]
size=2
stride=2
[upsample]
[route]
layers=-1, 0
groups=2
group_id=1
[convolutional]
filters=18
activation=mish
[yolo]
mask=0,1,2
anchors=10,14, 23,27, 37,58, 81,82, 135,169, 344,319
classes=1
"""
SHAPES = [(4,), (4,), (4,), (4,), (4, 3, 3, 3), (18,), (18, 4)]
RANDOM = np.random.default_rng(1)
WEIGHTS = [RANDOM.normal(size=shape).astype("<f4") for shape in SHAPES]
WEIGHTS[3] **= 2
FLOATS = b"".join(part.tobytes() for part in WEIGHTS)
HEADER = np.array([0, 2, 0, 0, 0], "<i4").tobytes()


@pytest.fixture
def files(tmp_path):
    def write(cfg=CFG, weights=HEADER + FLOATS):
        paths = [tmp_path / name for name in ("net.cfg", "net.weights", "net.names")]
        for path, data in zip(paths, (cfg.encode(), weights, b"person\n"), strict=True):
            path.write_bytes(data)
        return paths

    return write


def plain_forward(image):
    """CFG's network, written out in NumPy."""
    bias, scale, mean, variance, kernel, last_bias, last_kernel = WEIGHTS

    def windows(x, size, stride):
        return np.lib.stride_tricks.sliding_window_view(x, (size, size), (1, 2))[
            :, ::stride, ::stride
        ]

    x = np.einsum("cyxij,ncij->yxn", windows(np.pad(image, [(0, 0), (1, 1), (1, 1)]), 3, 2), kernel)
    x = ((x - mean) / np.sqrt(variance + 1e-5) * scale + bias).transpose(2, 0, 1)
    first = np.where(x > 0, x, 0.1 * x)
    padded = np.pad(first, [(0, 0), (0, 1), (0, 1)], constant_values=-np.inf)
    x = windows(padded, 2, 1).max((3, 4)) + first
    x = windows(x, 2, 2).max((3, 4)).repeat(2, 1).repeat(2, 2)
    x = np.concatenate([x[2:], first[2:]])
    x = np.einsum("cyx,nc->nyx", x, last_kernel) + last_bias[:, None, None]
    return x * np.tanh(np.logaddexp(0, x))


def masked_anchors(graph):
    described = json.loads(onnx.load_from_string(graph).metadata_props[0].value)
    return described["heads"][-1]["anchors_wh"]


@pytest.mark.parametrize("header", [HEADER, np.array([0, 1, 0, 0], "<i4").tobytes()])
def test_the_graph_computes_the_network_at_any_size(files, header):
    graph = convert_darknet(*files("\ufeff" + CFG.replace("\n", "\r\n"), header + FLOATS))
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph)
    for size in [(8, 12), (20, 4)]:
        image = np.random.default_rng(2).random((3, *size), np.float32)
        (head,) = session.run(None, {"image": image[None]})
        np.testing.assert_allclose(head[0], plain_forward(image), rtol=1e-3, atol=1e-4)


def test_only_the_published_tiny_weights_have_their_mask_corrected(files, tiny_files, caplog):
    assert masked_anchors(convert_darknet(*files())) == [[10, 14], [23, 27], [37, 58]]
    assert not caplog.records
    assert masked_anchors(convert_darknet(*tiny_files)) == [[23, 27], [37, 58], [81, 82]]
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    "weights",
    [
        b"",
        HEADER + FLOATS[:-4],
        HEADER + FLOATS[:-1],
        HEADER + FLOATS + bytes(4),
        HEADER + FLOATS[:-4] + np.float32("nan").tobytes(),
    ],
    ids=["empty", "short", "ragged", "long", "nan"],
)
def test_weights_that_do_not_fit_are_refused(files, weights):
    with pytest.raises(BadInput):
        convert_darknet(*files(weights=weights))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (CFG, ""),
        ("[net]", "<html>"),
        ("[upsample]", "[reorg]"),
        ("filters=4", "filters=four"),
        ("size=3", "size=3\ndilation=2"),
        ("stride=2", "stride=0"),
        ("mish", "selu"),
        ("from=-2", "from=9"),
        ("layers=-1, 0", "layers=-2, 0"),
        ("mask=0,1,2", "mask=0,1,6"),
        ("mask=0,1,2", "mask=0,1"),
        ("classes=1", "classes=80"),
        (CFG[CFG.index("[yolo]") :], ""),
    ],
    ids=lambda text: text[:16],
)
def test_a_cfg_that_cannot_be_followed_is_refused(files, old, new):
    with pytest.raises(BadInput):
        convert_darknet(*files(CFG.replace(old, new)))


def test_a_model_that_fails_the_self_test_is_neither_written_nor_used(files, tmp_path):
    cfg, weights, names = files()
    target = tmp_path / "out.onnx"
    with pytest.raises(ModelError):
        import_darknet(cfg, weights, target, names=names)
    assert sorted(tmp_path.iterdir()) == sorted([cfg, weights, names])
    target.write_bytes(convert_darknet(cfg, weights, names))
    with pytest.raises(ModelError):
        open_finder(DetectSettings(str(target)), video=False)


def test_the_import_command_replaces_a_file_only_when_forced(tiny_files, tmp_path, astronaut):
    target = tmp_path / "tiny.onnx"
    target.write_text("mine")
    command = ["import", *map(str, tiny_files), "-o", str(target)]
    assert isinstance(CliRunner().invoke(app, command).exception, OutputExists)
    assert target.read_text() == "mine"
    assert CliRunner().invoke(app, [*command, "--force"]).exit_code == 0

    ((_, regions),) = open_finder(DetectSettings(str(target)), video=False).find([astronaut])
    covered = np.zeros((512, 512), np.uint8)
    for region in regions:
        covered[region.window] = 1
    assert cv2.mean(covered[20:500, 40:350])[0] == 1


def test_a_model_that_gives_nan_is_an_error_not_an_empty_frame(tiny_path, tmp_path):
    model = onnx.load(tiny_path)
    # Only the fine head breaks, so the self-test's person is still found by the coarse one.
    bias = model.graph.initializer[-1]
    bias.raw_data = np.full(bias.dims, np.nan, np.float32).tobytes()
    onnx.save(model, tmp_path / "nan.onnx")
    with pytest.raises(ModelError):
        open_finder(DetectSettings(str(tmp_path / "nan.onnx")), video=True)


def test_running_a_model_leaves_no_telemetry_behind(tiny_path, tmp_path):
    script = (
        f"from pixveil.detect import *; open_finder(DetectSettings({str(tiny_path)!r}), video=True)"
    )
    environment = {**os.environ, "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    environment["PIXVEIL_CACHE"] = str(tiny_path.parent)
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []


def test_the_first_layer_in_blocks_gives_the_same_integers(tiny_path, astronaut, monkeypatch):
    def run(graph, names):
        session = Session(tiny_path, Runtime("cpu"), graph)
        yield session.run({"image": rgb_planes(astronaut.pixels[:96, :96])}, names)

    def heads():
        graph = int8.quantised(tiny_path.read_bytes(), run)
        pixels = cv2.cvtColor(astronaut.pixels[:128, 160:320], cv2.COLOR_BGR2BGRA)[None]
        return graph, onnxruntime.InferenceSession(graph).run(None, {"pixels": pixels})

    graph, in_blocks = heads()
    monkeypatch.setattr(int8, "_first_pool", lambda nodes: None)
    plain_graph, plain = heads()
    assert graph != plain_graph and all(map(np.array_equal, in_blocks, plain))
