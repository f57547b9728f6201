"""From MXNet to ONNX: loading a source, describing its inputs, translating operators, and simplifying the result."""
