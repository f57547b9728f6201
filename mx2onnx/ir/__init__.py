"""The ONNX graph: building it for one opset, folding constants, and saving it."""
