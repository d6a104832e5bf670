"""One module for each arrangement of inputs and outputs that a model file can have."""

from pixveil.detect.detector import Detector
from pixveil.detect.models.adapters.darknet import DarknetDetector
from pixveil.detect.models.adapters.detr import DetrDetector
from pixveil.detect.models.adapters.ultralytics import UltralyticsDetector
from pixveil.detect.models.adapters.yunet import YunetDetector
from pixveil.detect.models.adapters.zoo import SquareZooDetector, ZooDetector
from pixveil.detect.models.runtime import Session
from pixveil.errors import ModelError

_LAYOUTS = (
    DarknetDetector,
    DetrDetector,
    ZooDetector,
    SquareZooDetector,
    YunetDetector,
    UltralyticsDetector,
)


def detectors_for(session: Session) -> list[Detector]:
    """The ways in which the file can be run, best first. The self-test decides between them."""
    found: list[Detector] = [layout(session) for layout in _LAYOUTS if layout.fits(session)]
    if found:
        return found
    raise ModelError(
        f"{session.path} has an unknown layout: inputs {session.inputs}, outputs {session.outputs}",
        "use an Ultralytics detection export, YuNet, a YOLOv3 file from the ONNX Model Zoo, "
        "or one made by `pixveil models import`",
    )
