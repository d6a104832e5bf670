"""What an Ultralytics export's metadata changes, and which outputs are refused."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from pixveil.detect import DetectSettings, open_finder
from pixveil.detect.models.load import load_model
from pixveil.detect.models.runtime import Session
from pixveil.errors import ModelError, UsageError
from pixveil.frame import Frame

SHARES = [0.25, 0.5, 0.1, 0.2]  # Centre and size.
PERSON = [287, 177, 190, 278]  # Centre and size in the self-test's picture.
DISTANT_PERSON = [0.5 * 512 + 287 / 4, 0.25 * 320 + 177 / 4, 190 / 4, 278 / 4]
VISDRONE = ("pedestrian", "people", "bicycle", "car")


@pytest.fixture
def export(tmp_path):
    def write(rows, names=("plate",), *, transposed=False, side=640, **metadata):
        """A graph that always gives these rows, padded with zeros."""
        table = np.zeros((1, 300, len(rows[0])), np.float32)
        table[0, : len(rows)] = rows
        table = table.transpose(0, 2, 1) if transposed else table
        graph = helper.make_graph(
            [helper.make_node("Constant", [], ["output0"], value=numpy_helper.from_array(table))],
            "export",
            [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, side, side])],
            [helper.make_tensor_value_info("output0", TensorProto.FLOAT, table.shape)],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        metadata = {"names": dict(enumerate(names)), **metadata}
        helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        onnx.save(model, tmp_path / "export.onnx")
        return str(tmp_path / "export.onnx")

    return write


def regions_of(model, *classes, size_hw=(480, 640)):
    finder = open_finder(DetectSettings(model, classes), video=False)
    ((_, regions),) = finder.find([Frame(np.zeros((*size_hw, 3), np.uint8))])
    return regions


@pytest.mark.parametrize(
    "metadata",
    [{"head": "RTDETRDecoder"}, {"description": "Ultralytics rtdetr-l model trained on a.yaml"}],
)
@pytest.mark.parametrize(
    ("ending", "names"),
    [
        ([0.9], ["plate"]),
        ([0.01, 0.9], ["wheel", "plate"]),
        ([0.01, 0.01, 0.9], ["car", "wheel", "plate"]),
        ([0.9, 1], ["wheel", "plate"]),  # Newer exports give a score and a class.
    ],
)
def test_rt_detr_boxes_are_shares_of_the_picture(export, metadata, ending, names):
    detector = load_model(export([SHARES + ending], names, **metadata), video=False).detector
    found = detector.detect(np.zeros((300, 1000, 3), np.uint8), range(len(names)), 0.5)
    np.testing.assert_allclose(found.boxes_xyxy, [[200, 120, 300, 180]], atol=0.01)
    assert found.class_ids.tolist() == [len(names) - 1]


def scattered(low, high, *ending):
    """Candidates of a model that sees nothing in the test picture."""
    return [[*box, *ending] for box in np.random.default_rng(0).uniform(low, high, (300, 4))]


MISREAD = {
    "RT-DETR that does not say so": {"rows": [[*SHARES, 0.9, 0]]},
    "YOLO trained on a folder named rtdetr": {
        "rows": [[*SHARES, 0.9, 0]],
        "description": "Ultralytics best model trained on rtdetr/a.yaml",
    },
    "RT-DETR in pixels": {"rows": [[*PERSON, 0.9]], "head": "RTDETRDecoder"},
    "shares": {"rows": scattered(0, 1, 0.001), "transposed": True},
    "offsets in cells": {"rows": scattered([0, 0, 1, 1], [1, 1, 5, 5], 0.001, 0.5)},
    "corners as centres": {"rows": scattered([0, 0, 300, 300], [300, 300, 640, 640], 0.001, 0.5)},
    "centres as corners": {"rows": scattered([0, 0, 9, 9], [640, 640, 90, 90], 0.001, 0)},
    "another scale": {"rows": scattered([0, 0, 9, 9], [6400, 6400, 90, 90], 0.001, 0.5)},
    "logits": {"rows": [[*PERSON, -7]], "transposed": True},
    "not end to end": {"rows": [[*PERSON, 0.9, 0.5]], "end2end": True},
    "a size that is no size": {"rows": [[*PERSON, 0.9, 0.5]], "imgsz": "large"},
}


@pytest.mark.parametrize("kind", MISREAD)
def test_a_misread_model_is_refused_before_the_first_frame(export, kind):
    with pytest.raises(ModelError) as caught:
        open_finder(DetectSettings(export(**MISREAD[kind]), ("plate",)), video=False)
    assert caught.value.hint


def test_sound_candidates_pass(export):
    model = export(scattered([0, 0, 4, 4], [640, 640, 200, 200], 0.001), transposed=True)
    assert regions_of(model, "plate") == []


def test_boxes_that_first_show_during_the_job_are_checked_too(export, monkeypatch):
    finder = open_finder(DetectSettings(export([[0] * 6]), ("plate",)), video=False)
    monkeypatch.setattr(Session, "run", lambda *_: [np.array([[[0.2, 0.4, 0.3, 0.6, 0.9, 0]]])])
    with pytest.raises(ModelError):
        list(finder.find([Frame(np.zeros((480, 640, 3), np.uint8))]))


@pytest.mark.parametrize("nms", [True, False])
def test_a_threshold_in_the_graph_is_announced(export, caplog, nms):
    model = export([[100, 200, 180, 240, 0.9, 0]], args={"batch": 1, "nms": nms})
    assert len(regions_of(model, "plate")) == 1
    assert caplog.text.count("0.25") == int(nms)


@pytest.mark.parametrize(("side", "imgsz"), [("any", 1280), ("any", 320), (1280, 1280)])
def test_a_frame_is_seen_at_the_size_of_the_export(export, monkeypatch, side, imgsz):
    model = export([[0] * 6], side=side, imgsz=[imgsz, imgsz])
    widths, run = [], Session.run

    def watched(self, feeds, outputs):
        widths.append(np.count_nonzero(feeds["images"][0, 0, 0] == 0))  # Padding is grey.
        return run(self, feeds, outputs)

    monkeypatch.setattr(Session, "run", watched)
    regions_of(model, "plate", size_hw=(400, 400))
    assert widths[-1] == imgsz


def test_visdrone_s_pedestrians_and_people_are_persons(export):
    rows = [
        [*PERSON, 0.9, 0.8, 0, 0],
        [60, 300, 20, 50, 0.7, 0, 0, 0],
        [560, 90, 20, 30, 0, 0.7, 0, 0],
    ]
    model = export(rows, VISDRONE, transposed=True)
    assert [region.label for region in regions_of(model, "person")] == ["person"] * 3
    assert [region.label for region in regions_of(model, "pedestrian")] == ["pedestrian"] * 2


@pytest.mark.parametrize("names", [("Pedestrian", "Cyclist"), ("human", "rider"), ("man", "woman")])
def test_every_kind_of_person_is_hidden(export, names):
    model = export([[*PERSON, 0.9, 0], [60, 300, 20, 50, 0, 0.7]], names, transposed=True)
    assert len(regions_of(model, "person")) == 2


def test_a_model_for_some_people_only_does_not_pass_for_one_that_finds_all(export):
    model = export([[60, 300, 20, 50, 0.7, 0]], ("cyclist", "child"), transposed=True)
    assert len(regions_of(model, "cyclist")) == 1
    with pytest.raises(UsageError):
        regions_of(model, "person")


def test_a_drone_s_model_may_pass_the_self_test_from_afar(export):
    model = export([[*DISTANT_PERSON, 0.9, 0, 0, 0]], VISDRONE, transposed=True)
    assert len(regions_of(model, "person")) == 1
