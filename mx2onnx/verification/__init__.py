"""Showing that an ONNX file computes what the MXNet graph does: onnxruntime against the eager engine."""
