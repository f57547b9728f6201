"""Verification: showing that an ONNX file computes what the MXNet graph does.

`verifier.check` is the entry point. `procedure` chooses inputs (`feeds`), and an `attempt` on them compares:

- the file's weights with the checkpoint's (`weights`);
- each node in onnxruntime with the reference engine (`nodes`), including the nodes of loops and branches (`pairing`)
  and random operators (`distributions`);
- the outputs of the whole optimised file with every reference (`outputs`, with `detections`).

`distance` measures a difference, `divergence` finds where it begins, and `rounding` tests whether rounding explains it.
"""
