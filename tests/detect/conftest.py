"""Models and pictures for the detection tests."""

import cv2
import pytest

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


@pytest.fixture
def astronaut():
    return Frame(cv2.imread(str(ROOT / "samples/astronaut.jpg")))
