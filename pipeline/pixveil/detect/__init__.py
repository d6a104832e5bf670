"""Frames in, regions out. ONNX Runtime is imported only once a model is needed."""

from pixveil.detect.settings import DetectSettings, Finder, open_finder

__all__ = ["DetectSettings", "Finder", "open_finder"]
