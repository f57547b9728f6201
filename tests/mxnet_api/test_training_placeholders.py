"""MXNet's training classes can be imported and subclassed, and say so when they are used."""

import importlib

import pytest

import symbols as mx
from symbols import gluon, nd
from symbols.compat import training
from symbols.core.errors import UnsupportedError


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda: mx.optimizer.Adam(learning_rate=0.1), "mx.optimizer.Adam"),
        (lambda: mx.kv.create("local"), "mx.kvstore.create"),
        (lambda: mx.contrib.amp.init(), "mx.contrib.amp.init"),
        (lambda: type("Warmup", (mx.lr_scheduler.LRScheduler,), {})(), "mx.lr_scheduler.LRScheduler"),
        (lambda: gluon.loss.L2Loss(weight=2)(nd.ones(1), nd.ones(1)), "mx.gluon.loss.L2Loss"),
        (lambda: gluon.data.vision.transforms.RandomHue(0.1)(nd.ones(1)), "transforms.RandomHue"),
        (lambda: mx.metric.F1(average="micro").update([], []), "mx.metric.F1"),
    ],
)
def test_using_a_placeholder_is_an_error_that_names_it(use, name):
    with pytest.raises(UnsupportedError, match=f"{name} is not supported"):
        use()


def test_model_that_holds_a_loss_runs():
    class Net(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.loss = gluon.loss.SoftmaxCrossEntropyLoss(sparse_label=False)

        def hybrid_forward(self, F, x, label=None):
            return self.loss(x, label) if mx.autograd.is_training() else x + 1

    assert Net()(nd.ones(1)).asscalar() == 2


def test_optimizers_can_be_registered():
    class Own(mx.optimizer.Optimizer):
        pass

    assert mx.optimizer.register(Own) is mx.optimizer.Optimizer.register(Own) is Own


@pytest.mark.parametrize("module", [mx, mx.optimizer, mx.contrib, mx.contrib.amp, gluon.loss, mx.metric])
def test_misspelt_name_is_an_attribute_error(module):
    assert not hasattr(module, "Adamm")


@pytest.mark.parametrize("owner", training._TRAINING_NAMES)
def test_every_row_of_the_table_is_applied(owner):
    importlib.import_module(owner)
    for paths, names in training._TRAINING_NAMES[owner].items():
        for module in [f"{owner}.{path}" for path in paths.split()] or [owner]:
            members = vars(importlib.import_module(module))
            assert all("placeholder" in members[name].__doc__ for name in names.split())


def test_function_with_a_custom_gradient_computes_its_forward():
    class Sign(mx.autograd.Function):
        def forward(self, x):
            self.save_for_backward(x)
            return nd.sign(x)

    assert Sign()(nd.array([-3])).asscalar() == -1
