"""What the networks share, and the table of models by name.

Saved weights are matched to layers by position and by automatic name. So the nesting of containers, their prefixes
and the order in which layers are created are all part of the file format, and follow MXNet's exactly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import ModuleType
from typing import TypeAlias

from symbols.core.errors import GraphError, suggestion
from symbols.dsl.tensor import Tensor
from symbols.formats.atomic import PathLike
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


Constructor: TypeAlias = Callable[..., Classifier]

MODELS: dict[str, Constructor] = {}
"""For each model's name, the public function that builds it."""


def constructor(name: str, network: Constructor, *args: object, **kwargs: object) -> Constructor:
    """Return a function that builds `network(*args, **kwargs)`, and can load the pretrained weights of `name`."""

    def build(
        pretrained: bool = False, ctx: object = None, root: PathLike | None = None, **options: object
    ) -> Classifier:
        """Build the network. The arguments are those of `get_model`."""
        net = network(*args, **kwargs, **options)
        if pretrained:
            net.load_parameters(get_model_file(name, root))
        return net

    return build


def register(name: str, network: Constructor, *args: object, **kwargs: object) -> Constructor:
    """Like `constructor`, but also add the function to the table."""
    MODELS[name] = constructor(name, network, *args, **kwargs)
    return MODELS[name]


def find_model(name: str) -> Constructor:
    if name not in MODELS:
        raise GraphError(f"gluon.model_zoo.vision has no model named {name!r}{suggestion(name, MODELS)}")
    return MODELS[name]


def relu() -> nn.Activation:
    return nn.Activation("relu")


def sequence(*layers: nn.HybridBlock) -> nn.HybridSequential:
    """Run layers in order, without adding to their names."""
    container = nn.HybridSequential(prefix="")
    container.add(*layers)
    return container


def stage(prefix: str, layers: Iterable[nn.HybridBlock]) -> nn.HybridSequential:
    """Run layers in order. `layers` must be a generator, so that they are created, and named, under `prefix`."""
    container = nn.HybridSequential(prefix=prefix)
    with container.name_scope():
        container.add(*layers)
    return container


def branches(layers: Iterable[nn.HybridBlock], prefix: str = "") -> HybridConcurrent:
    """Run layers side by side and concatenate their channels. With a `prefix`, `layers` must be a generator."""
    container = HybridConcurrent(axis=1, prefix=prefix)
    with container.name_scope():
        container.add(*layers)
    return container
