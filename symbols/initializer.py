"""Ways to fill weights: `mx.init`."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from symbols.core.dims import Array
from symbols.core.errors import GraphError, require, suggestion
from symbols.ndarray import NDArray
from symbols.runtime.rng import generator

__all__ = [
    "Bilinear",
    "Constant",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "Uniform",
    "Xavier",
    "Zero",
    "create",
    "register",
]

Fill: TypeAlias = Callable[[str, NDArray], None]
InitializerLike: TypeAlias = "str | Fill | None"
Registered = TypeVar("Registered", bound="type[Initializer]")

_INITIALIZERS: dict[str, type[Initializer]] = {}
# What a variable that is no weight starts as, by the end of its name.
_STARTS = {"bias": 0, "beta": 0, "gamma": 1, "moving_mean": 0, "moving_var": 1, "min": 0, "max": 1}


class InitDesc(str):
    """The name of a variable, with its attributes."""

    attrs: Mapping[str, Any]

    def __new__(cls, name: str, attrs: Mapping[str, Any] | None = None) -> Self:
        described = super().__new__(cls, name)
        described.attrs = attrs or {}
        return described


class Initializer:
    """Fills an array. A subclass defines `_init_weight(name, arr)`; the keywords given here become its attributes."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs
        vars(self).update(kwargs)

    def dumps(self) -> str:
        """The text that `create` reads."""
        arguments = vars(self).get("_kwargs", {})
        return json.dumps([type(self).__name__.lower(), arguments], default=lambda x: np.asarray(x).tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Initializer) and self.dumps() == other.dumps()

    def __call__(self, desc: str, arr: NDArray) -> None:
        """The variable's own `__init__` attribute decides if it has one, and else the end of its name."""
        if own := getattr(desc, "attrs", {}).get("__init__"):
            create(own)._init_weight(desc, arr)
        elif desc.endswith("weight"):
            self._init_weight(desc, arr)
        else:
            starts = [value for ending, value in _STARTS.items() if desc.endswith(ending)]
            require(starts, f"the name {desc!r} does not say how to initialize it; give the variable an `init`")
            arr[:] = starts[0]

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} should define _init_weight")


def register(klass: Registered) -> Registered:
    """Lets an initializer be given by its name, in lower case."""
    _INITIALIZERS[klass.__name__.lower()] = klass
    return klass


def create(name: str | Initializer, **kwargs: Any) -> Initializer:
    """An initializer from its name, or from the text of its `dumps`."""
    if isinstance(name, Initializer):
        return name
    key, kwargs = json.loads(name) if name.startswith("[") else (name, kwargs)
    if key.lower() not in _INITIALIZERS:
        raise GraphError(f"there is no initializer {key!r}{suggestion(key, _INITIALIZERS)}")
    return _INITIALIZERS[key.lower()](**kwargs)


def _draw(distribution: str, scale: float, shape: tuple[int, ...]) -> Array:
    require(distribution in ("uniform", "normal", "gaussian"), f"there is no distribution {distribution!r}")
    if distribution == "uniform":
        return (generator.random(shape, np.float32) * 2 - 1) * scale
    return generator.standard_normal(shape, np.float32) * scale


@register
class Zero(Initializer):
    """Zeros."""

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[:] = 0


@register
class One(Initializer):
    """Ones."""

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[:] = 1


_INITIALIZERS.update(zeros=Zero, ones=One)


@register
class Constant(Initializer):
    """A number, or an array that broadcasts to the weight."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[:] = self._kwargs["value"]


@register
class Uniform(Initializer):
    """Even draws between `-scale` and `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[:] = _draw("uniform", self._kwargs["scale"], arr.shape)


@register
class Normal(Initializer):
    """Normal draws around zero, with deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[:] = _draw("normal", self._kwargs["sigma"], arr.shape)


@register
class Orthogonal(Initializer):
    """A random orthogonal matrix, times `scale`."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        matrix = _draw(self._kwargs["rand_type"], 1, (len(arr), math.prod(arr.shape[1:])))
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        arr[:] = self._kwargs["scale"] * (left @ right).reshape(arr.shape)


@register
class Xavier(Initializer):
    """Draws scaled by `sqrt(magnitude / fan)`, where the fan is that of the inputs, the outputs or their average."""

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        require(factor_type in ("in", "out", "avg"), "factor_type is one of in, out, avg")
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type, self.factor_type, self.magnitude = rnd_type, factor_type, magnitude

    def _init_weight(self, name: str, arr: NDArray) -> None:
        require(arr.ndim >= 2, f"{type(self).__name__} needs at least two axes, and {name!r} has shape {arr.shape}")
        outputs, inputs, *window = arr.shape
        fan = {"in": inputs, "out": outputs, "avg": (inputs + outputs) / 2}[self.factor_type] * math.prod(window)
        arr[:] = _draw(self.rnd_type, math.sqrt(self.magnitude / fan), arr.shape)


@register
class MSRAPrelu(Xavier):
    """He's normal draws, for a layer before a PReLU of the given slope."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Bilinear(Initializer):
    """The kernel with which a transposed convolution interpolates."""

    def _init_weight(self, name: str, arr: NDArray) -> None:
        require(arr.ndim == 4, f"Bilinear needs four axes, and {name!r} has shape {arr.shape}")
        factor = math.ceil(arr.shape[3] / 2)
        centre = factor - (1 + factor % 2) / 2
        arr[:] = np.outer(*(1 - abs(np.arange(size) - centre) / factor for size in arr.shape[2:]))


@register
class LSTMBias(Initializer):
    """Zeros, but for the forget gate."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[:] = np.repeat([0, self._kwargs["forget_bias"], 0, 0], len(arr) // 4)


class Mixed:
    """Fills each variable by the initializer of the first pattern that its name matches."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Fill]) -> None:
        require(len(patterns) == len(initializers), "each pattern needs one initializer")
        self._choices = list(zip(patterns, initializers))

    def __call__(self, name: str, arr: NDArray) -> None:
        matching = [fill for pattern, fill in self._choices if re.match(pattern, name)]
        require(matching, f"no pattern matches {name!r}; end the list with '.*'")
        matching[0](name, arr)
