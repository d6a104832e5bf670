"""One module for each arrangement of inputs and outputs that a model file can have."""

from pixveil.detect.detector import Detector
from pixveil.detect.layouts.darknet import DarknetDetector
from pixveil.detect.layouts.detr import DetrDetector
from pixveil.detect.layouts.zoo import ZooDetector
from pixveil.detect.runtime import Session
from pixveil.errors import ModelError

_LAYOUTS = (DarknetDetector, DetrDetector, ZooDetector)


def detector_for(session: Session) -> Detector:
    for layout in _LAYOUTS:
        if layout.fits(session):
            return layout(session)
    raise ModelError(
        f"{session.path} has an unknown layout: inputs {session.inputs}, outputs {session.outputs}",
        "use a YOLOv3 file from the ONNX Model Zoo, or one made by `pixveil models import`",
    )
