"""Builds ONNX graphs from other weight formats, with NumPy alone."""
