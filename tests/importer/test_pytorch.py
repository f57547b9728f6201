"""PyTorch modules agree with their imports, in type and value."""

import numpy as np
import pytest

from mx2onnx.importer import from_pytorch
from support.harness import assert_close
from support.onnx_models import evaluate, run_exported
from symbols.core.errors import UnsupportedError
from symbols.symbol.symbol import graph_of

pytest.importorskip("onnxscript", reason="needs the torch extra")
torch = pytest.importorskip("torch", reason="needs the torch extra")
nn = torch.nn
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning", "ignore::DeprecationWarning"),
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def flattened(results):
    return [results] if isinstance(results, torch.Tensor) else [x for each in results for x in flattened(each)]


def check(module, examples, *others, **options):
    """Import with the examples, and compare on them and on other inputs, on the engine and exported again."""
    imported = from_pytorch(module, examples, **options)
    for inputs in (examples, *others):
        arrays = [x.numpy() for x in inputs]
        wanted = [x.detach().numpy() for x in flattened(module.eval()(*inputs))]
        for results in (evaluate(imported, *arrays), run_exported(imported, *arrays)):
            for got, want in zip(results, wanted, strict=True):
                assert_close(got, want)
    return imported


def floats(*shape):
    return torch.randn(*shape)


def integers(*shape):
    return torch.randint(-3, 4, shape)


def test_cumsum():
    def sums(x, n, mask):
        return (
            x.cumsum(1),
            x.cumsum(-2, dtype=torch.float64),
            n.int().cumsum(0),
            x.half().cumsum(0),
            (n * 40).cumsum(1, dtype=torch.int8),
            x.sum().cumsum(0),
            mask.cumsum(1),
            mask.cumsum(0, dtype=x.dtype),
        )

    check(Function(sums), (floats(3, 4), integers(3, 4), floats(3, 4) > 0))


def test_masked_fill():
    def filled(x, n, mask):
        return x.masked_fill(mask, -np.inf), n.masked_fill(mask, 7), x.masked_fill(x > 0, x.sum())

    check(Function(filled), (floats(3, 4), integers(3, 4), floats(4) > 0))


def test_masked_select_has_a_size_that_depends_on_the_data():
    def selected(x, y):
        return x.masked_select(y > 0), x[x > 0] * 2

    x = floats(3, 4)
    check(Function(selected), (x, floats(4)), (-x.abs(), -torch.ones(4)), (x.abs(), torch.ones(4)))


def test_sorting():
    def ordered(x, n):
        return (
            x.sort(),
            x.sort(0, descending=True),
            x.argsort(0),
            x.argsort(descending=True),
            n.sort(stable=True, descending=True),
            (n > 0).sort(stable=True),
            x.sum().sort(),
        )

    check(Function(ordered), (floats(3, 5), integers(6)))


def test_logical_and_on_any_type():
    def both(x, n, mask):
        return x.logical_and(n), n.logical_and(mask), mask.logical_and(mask[0]), x.half().logical_and(n.to(torch.uint8))

    check(Function(both), (floats(3, 4).relu() / 4, integers(3, 4), floats(3, 4) > 0))


def test_negative_indices():
    check(
        Function(lambda x, n: (x.select(1, -1), x.select(-2, -3), x[-1, -2], x.take(n))),
        (floats(3, 4), -integers(2, 5).abs()),
    )


def test_repeat():
    check(
        Function(lambda x, n: (x.repeat(2, 3), x.repeat(2, 1, 2), n.repeat(3), x.repeat(0, 1))),
        (floats(2, 3), integers()),
    )


def test_batched_matmul_broadcasts_without_copying():
    symbol, _, _ = check(Function(torch.matmul), (floats(2, 1, 3, 4), floats(5, 4, 2)))
    assert [node.op_name for node in graph_of(symbol).steps] == ["_npi_matmul"]


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_recurrent_layers(cell):
    check(cell(3, 4, num_layers=2, bidirectional=True, batch_first=True), (floats(2, 5, 3),))
    check(cell(3, 4), (floats(2, 5, 3),), (floats(6, 7, 3),), dynamic_shapes=[{0: "time", 1: "batch"}])


def test_transformer():
    module = nn.Transformer(8, 2, num_encoder_layers=1, num_decoder_layers=1, dim_feedforward=16)
    sequences, causal = (floats(5, 2, 8), floats(4, 2, 8)), module.generate_square_subsequent_mask(4)
    check(module, (*sequences, floats(5, 5), causal), (*sequences, floats(5, 5), floats(4, 4)))


def test_a_module_in_training_is_imported_for_inference_with_dynamic_axes():
    module = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.Dropout(), nn.Flatten(), nn.Linear(12, 2))
    from_pytorch(module, floats(2, 2, 4, 4))
    assert all(each.training for each in module.modules())
    check(module, (floats(2, 2, 4, 4),), (floats(5, 2, 4, 4),), dynamic_shapes=[{0: "batch"}])


def test_one_example_may_stand_for_two_inputs():
    x = floats(3)
    check(Function(torch.sub), (x, x), (floats(3), floats(3)))


def test_what_pytorch_cannot_export_is_rejected():
    with pytest.raises(UnsupportedError, match="PyTorch cannot export Function"):
        from_pytorch(Function(lambda x: x if x.sum() > 0 else -x), floats(2))
    with pytest.raises(UnsupportedError, match="TorchScript"):
        from_pytorch(torch.jit.trace(torch.nn.ReLU(), floats(2)), floats(2))
