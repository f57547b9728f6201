import onnx
import pytest

import mx2onnx


@pytest.fixture
def checked(tmp_path):
    """Export a model to model.onnx, let `tamper` change its ONNX graph, and return the report of `verify`."""

    def call(symbol, weights=None, shapes=None, tamper=None, types="float32", **keywords):
        path = mx2onnx.export_model(symbol, weights or {}, shapes, types, tmp_path / "model.onnx", verify=False)
        if tamper:
            model = onnx.load(path)
            tamper(model.graph)
            onnx.save(model, path)
        return mx2onnx.verify(symbol, weights or {}, path, **keywords)

    return call


@pytest.fixture
def plant(own_tables):
    """Replace an operator's translation with `fault(right, g, op, *inputs)`, where `right` is the real one."""
    from mx2onnx.ir.registry import TRANSLATIONS
    from symbols.core.registry import lookup

    def call(name, fault):
        register = mx2onnx.register(name)
        right = TRANSLATIONS.find(lookup(name))
        register(lambda g, op, *inputs: fault(right, g, op, *inputs))

    return call
