"""Frames in, regions out. ONNX Runtime is imported only once a model is needed."""

from pixveil.detect.finder import Finder, Settings, open_finder

__all__ = ["Finder", "Settings", "open_finder"]
