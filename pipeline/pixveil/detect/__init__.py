"""Frames in, regions out. ONNX Runtime is imported only once a model is needed."""

from pixveil.detect.finder import Split, open_finder
from pixveil.detect.settings import DetectSettings

__all__ = ["DetectSettings", "Split", "open_finder"]
