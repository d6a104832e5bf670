"""Models and pictures for the detection tests."""

import cv2
import pytest

from pixveil.detect.models.load import import_darknet
from pixveil.frame import Frame
from support import ROOT, shared


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIXVEIL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def yunet_path():
    return shared("models/face_detection_yunet_2023mar.onnx")


@pytest.fixture(scope="session")
def tiny_files():
    return shared("models/yolov3-tiny.cfg"), shared("models/yolov3-tiny.weights")


@pytest.fixture(scope="session")
def tiny_path(tiny_files, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "tiny.onnx"
    import_darknet(*tiny_files, path)
    return path


@pytest.fixture
def astronaut():
    return Frame(cv2.imread(str(ROOT / "samples/astronaut.jpg")))
