import numpy as np
import onnxruntime
import pytest

import mx2onnx
from symbols import gluon, nd


class Function(gluon.Block):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.fixture
def exported(tmp_path):
    """Exports a block or a function of one array, and returns a function that checks the file at a given shape."""

    def export(model, shape, **options):
        block = model if isinstance(model, gluon.Block) else Function(model)
        path = mx2onnx.export_model(
            block, onnx_file_path=tmp_path / "model.onnx", dynamic=True, dynamic_input_shapes=[shape], **options
        )
        session = onnxruntime.InferenceSession(path)

        def check(*sizes):
            x = np.random.default_rng(1).normal(size=sizes).astype(np.float32)
            (got,) = session.run(None, {"data": x})
            want = block(nd.array(x)).asnumpy()
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)

        return check

    return export
