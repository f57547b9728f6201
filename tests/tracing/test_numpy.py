"""`mx.np` gives NumPy's results, on arrays and in the export."""

import numpy
import pytest

import symbols as mx
from symbols import gluon, npx
from symbols.gluon import nn

X = numpy.random.default_rng(0).normal(size=(2, 3, 4)).astype("float32")

EXPRESSIONS = """
    2 - x / 3 * x ** 2 + 1 / (1 + abs(x)) - x.shape[0] / (9 - x)
    (x > 0) & ~(x >= 1) | (0.5 < x)
    x.sum() + x.mean(axis=(0, 1)) + x.max(1, keepdims=True) + np.min(x) + x.std(0) + np.var(x, ddof=1) + x.prod(0)
    x.argmax(axis=1) + np.argmin(x, 1) + np.argsort(x)[:, 0]
    np.sort(x) + x.cumsum(1) + np.flip(x, 1) + np.flip(x) + np.roll(x, 1, 2)
    x.reshape(-1, 4).T @ x.reshape((x.shape[0] * 3, -1))
    x.transpose(2, 0, 1).swapaxes(0, 1).flatten()
    np.moveaxis(np.expand_dims(x, 0), 0, -1).squeeze(-1)
    np.concatenate([x, np.ones_like(x), np.zeros((x.shape[0], 1, 4), dtype="float32")], axis=1)
    np.stack(np.split(x, 2, axis=-1), 1)
    np.hstack(np.split(x, [1], 1)[::-1]) + np.array_split(x, 2, 1)[1] + np.split(x, 1)[0]
    np.where(x > 0, x, 0.5) + np.where(x > 1, 2.0, x) + np.maximum(0, x) + np.minimum(x, x[0])
    np.clip(x, 0, 1) + x.clip(max=0.5) + x.clip(min=0) + np.around(x, 1)
    np.tile(x, (1, 2, 1)) + x.repeat(2, axis=1) + np.broadcast_to(x[0, 0], (x.shape[0], 6, 4))
    np.dot(x, x[0].T) + np.einsum("bij,bkj->bik", x, x) + np.tensordot(x, x[0], ([2], [1]))
    np.outer(x[0, 0], x[0, 1]) + np.eye(4, dtype="float32") + np.triu(x[0].T @ x[0], 1) + np.tril(x[0].T @ x[0])
    np.pad(x, ((0, 0), (1, 0), (0, 2)), constant_values=3) + np.pad(x, 1, "edge")[1:-1, 1:]
    np.linalg.norm(x, axis=-1) + np.linalg.norm(x) + np.linalg.norm(x, 1, axis=2)
    np.exp(x) + np.sqrt(np.abs(x)) + np.arange(4, dtype="float32") + np.linspace(0, 1, 4, dtype="float32")
    np.take(x, np.array([2, 0], dtype="int64"), axis=1)
    np.stack(np.meshgrid(x[0, 0], x[0, :, 0]))
    np.average(x, 1, x[0, :, 0] ** 2) + np.average(x, weights=abs(x)) + np.append(x, x).mean()
    np.inner(np.hsplit(x, 3)[1], np.vsplit(x[0], 3)[2])
    np.flipud(x) + np.fliplr(x) * np.dsplit(x, 2)[1].sum() + np.logspace(0, 1, 4, base=3, dtype="float32")
    x * (np.hanning(4) + 2 * np.hamming(4) + 4 * np.blackman(4)).astype("float32")
    x[0, 1, 2]
    x[x > 0]
    x[:, x[0, :, 0] < x[0, :, 0].max()]
    x[np.nonzero(x > 1)].sum()
"""


@pytest.mark.parametrize("expression", [line.strip() for line in EXPRESSIONS.strip().splitlines()])
def test_agrees_with_numpy(exported, expression):
    want, got = (eval(expression, {"np": np, "x": np.array(X)}) for np in (numpy, mx.np))
    assert isinstance(got, mx.np.ndarray) and (got.shape, got.dtype) == (want.shape, want.dtype)
    numpy.testing.assert_allclose(got.asnumpy(), want, rtol=1e-4, atol=1e-5)
    exported(lambda x: eval(expression, {"np": mx.np, "x": x.as_np_ndarray()}), ("N", 3, 4))(3, 3, 4)


def test_assignment_through_a_mask(exported):
    def function(x):
        y = x.as_np_ndarray() * 1
        y[y < 0] = 0
        y[y[:, 0] > 0.5] = x[0]
        return y

    exported(function, ("N", 3))(6, 3)


@mx.use_np
class Centred(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense, self.scale = nn.Dense(3), self.params.get("scale", shape=(3, 2))

    def hybrid_forward(self, F, x, scale):
        y = F.npx.relu(self.dense(x))
        return F.np.dot(y - y.mean(axis=1, keepdims=True), scale)[:, 0]


@pytest.mark.slow
def test_hybrid_block_in_numpy_mode(tmp_path):
    net, x = Centred(), mx.np.array(X)
    net.initialize()
    eager = net(x)
    net.hybridize()
    assert isinstance(net(x), mx.np.ndarray) and not npx.is_np_array()
    net.export(tmp_path / "net")
    loaded = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "data", tmp_path / "net-0000.params")
    numpy.testing.assert_allclose(loaded(x).asnumpy(), eager.asnumpy(), atol=1e-6)


def test_misspelt_name_is_an_error():
    with pytest.raises(AttributeError, match="nearest: 'concatenate'"):
        mx.np.concatinate([])
