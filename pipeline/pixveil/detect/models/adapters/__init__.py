"""One module for each arrangement of inputs and outputs that a model file can have."""

from pixveil.detect.detector import Detector
from pixveil.detect.models.adapters.darknet import DarknetDetector
from pixveil.detect.models.adapters.detr import DetrDetector
from pixveil.detect.models.adapters.hyperlpr import HyperLprDetector
from pixveil.detect.models.adapters.picodet import PicodetDetector
from pixveil.detect.models.adapters.rtdetr import HuggingFaceRtDetrDetector, RtDetrDetector
from pixveil.detect.models.adapters.ultralytics import UltralyticsDetector
from pixveil.detect.models.adapters.yolox import FixedYoloxDetector, YoloxDetector
from pixveil.detect.models.adapters.yunet import YunetDetector
from pixveil.detect.models.adapters.zoo import SquareZooDetector, ZooDetector
from pixveil.detect.models.runtime import Session
from pixveil.errors import ModelError

_HINT = (
    "use an Ultralytics detection export, YOLOX, RT-DETR, PicoDet, YuNet, HyperLPR's y5fu, "
    "a YOLOv3 file from the ONNX Model Zoo, or one made by `pixveil models import`"
)
_LAYOUTS = (
    DarknetDetector,
    DetrDetector,
    ZooDetector,
    SquareZooDetector,
    YunetDetector,
    HyperLprDetector,
    PicodetDetector,
    RtDetrDetector,
    HuggingFaceRtDetrDetector,
    YoloxDetector,
    FixedYoloxDetector,
    UltralyticsDetector,
)


def detectors_for(session: Session) -> list[Detector]:
    """The ways in which the file can be run, best first. The self-test decides between them."""
    found: list[Detector] = [layout(session) for layout in _LAYOUTS if layout.fits(session)]
    if found:
        return found
    if len(session.outputs) == 1 and len(session.shapes[session.outputs[0]]) == 2:
        raise ModelError(
            f"{session.path} is not a detector: it gives no boxes, but one vector for a whole "
            "picture, as a classifier or an appearance (re-identification) model does",
            _HINT,
        )
    raise ModelError(
        f"{session.path} has an unknown layout: inputs {session.inputs}, outputs {session.outputs}",
        _HINT,
    )
