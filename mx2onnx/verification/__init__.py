"""Verification: showing that an ONNX file computes what the MXNet graph does.

`verifier.check` is the entry point. It chooses inputs (`feeds`), and then compares:

- each node in onnxruntime with the reference engine (`nodes`, with `subgraphs` and `distributions`);
- the file's weights with the checkpoint's (`weights`);
- the outputs of the whole optimised file with every reference (`outputs`, with `detections`).

`distance` measures a difference, and `rounding` tests whether rounding accounts for it.
"""
