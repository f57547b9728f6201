"""What the networks share, and the table of models by name.

Saved weights are matched to layers by position and by automatic name. So the nesting of containers, their prefixes
and the order in which layers are created are all part of the file format, and follow MXNet's exactly.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from types import ModuleType

from symbols.core.errors import GraphError, suggestion
from symbols.dsl.tensor import Tensor
from symbols.gluon import nn
from symbols.gluon.contrib.nn import HybridConcurrent
from symbols.gluon.model_zoo.model_store import get_model_file

IMAGENET_CLASSES = 1000


class Classifier(nn.HybridBlock):
    """A network in two parts: `features` computes a description of the image, and `output` the class scores."""

    features: nn.HybridSequential
    output: nn.HybridBlock
    image_size = 224
    """The height and width of the images that the network was designed for."""

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return self.output(self.features(x))


MODELS: dict[str, Callable[..., Classifier]] = {}
"""For each model's name, the function that builds it from options such as `classes`."""


def register(
    name: str, network: Callable[..., Classifier], *args: object, **kwargs: object
) -> Callable[..., Classifier]:
    """Adds `network(*args, **kwargs)` to the table, and returns the public function that builds it."""
    MODELS[name] = functools.partial(network, *args, **kwargs)
    return functools.partial(build_model, name)


def build_model(name: str, *args: object, **kwargs: object) -> Classifier:
    """Builds a model of the table. The other arguments are those of `build_network`."""
    if name not in MODELS:
        raise GraphError(f"gluon.model_zoo.vision has no model named {name!r}{suggestion(name, MODELS)}")
    return build_network(name, MODELS[name], *args, **kwargs)


def build_network(
    name: str,
    network: Callable[..., Classifier],
    pretrained: object = False,
    ctx: object = None,
    root: object = None,
    **options: object,
) -> Classifier:
    """Calls `network(**options)` and, with `pretrained`, loads the weights of `name` from the folder `root`."""
    net = network(**options)
    if pretrained:
        net.load_parameters(get_model_file(name, None if root is None else str(root)))
    return net


def relu() -> nn.Activation:
    return nn.Activation("relu")


def sequence(*layers: nn.HybridBlock) -> nn.HybridSequential:
    """Runs layers in order, without adding to their names."""
    container = nn.HybridSequential(prefix="")
    container.add(*layers)
    return container


def stage(prefix: str, layers: Iterable[nn.HybridBlock]) -> nn.HybridSequential:
    """Runs layers in order. `layers` must be a generator, so that they are created, and named, under `prefix`."""
    container = nn.HybridSequential(prefix=prefix)
    with container.name_scope():
        container.add(*layers)
    return container


def branches(layers: Iterable[nn.HybridBlock], prefix: str = "") -> HybridConcurrent:
    """Runs layers side by side and concatenates their channels. With a `prefix`, `layers` must be a generator."""
    container = HybridConcurrent(axis=1, prefix=prefix)
    with container.name_scope():
        container.add(*layers)
    return container
