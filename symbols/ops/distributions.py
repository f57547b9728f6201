"""The distributions that random operators sample, each as a base class with its parameters as attributes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import FLOAT32, FLOAT64, INT32, Array, DType, Type, static
from symbols.core.errors import require
from symbols.core.registry import Operator
from symbols.runtime.rng import generator

T = TypeVar("T")

_LARGEST_RATE = 1e18  # NumPy counts in int64


def _gamma(alpha: Array, beta: Array, shape: Ints) -> Array:
    return generator.standard_gamma(np.where(alpha > 0, alpha, np.nan), shape) * beta


def _poisson(lam: Array, shape: Ints) -> Array:
    return generator.poisson(np.nan_to_num(lam).clip(0, _LARGEST_RATE), shape)


_GENERATORS: dict[str, Callable[..., Array]] = {
    "uniform": lambda low, high, shape: low + generator.random(shape) * (high - low),
    "normal": lambda loc, scale, shape: loc + generator.standard_normal(shape) * scale,
    "gamma": _gamma,
    "exponential": lambda lam, shape: generator.standard_exponential(shape) / lam,
    "poisson": _poisson,
    "randint": generator.integers,
    "gumbel": lambda loc, scale, shape: loc + generator.gumbel(size=shape) * scale,
    "negative_binomial": lambda k, p, shape: _poisson(_gamma(k, np.divide(1 - p, p), shape), shape),
    "generalized_negative_binomial": lambda mu, alpha, shape: _poisson(
        np.where(alpha == 0, mu, _gamma(np.divide(1, alpha), alpha * mu, shape)), shape
    ),
}


class Sampler(Operator):
    """Base class. Generates values from a distribution that has one or two parameters."""

    distribution: ClassVar[str]

    def is_random(self) -> bool:
        return True

    def arguments(self, *inputs: T | None) -> Sequence[T | float | None]:
        """The distribution's parameters, each a number or one of the inputs. By default they are attributes."""
        return [value for name, value in self.attributes().items() if name not in ("shape", "size", "dtype")]

    def added_axes(self) -> int:
        """How many axes the result has after those that the parameters broadcast along."""
        return 0

    def infer_dtype(self, *inputs: Type) -> DType:
        dtype = self.attributes().get("dtype") or (INT32 if self.distribution == "randint" else FLOAT32)
        require(
            (dtype.kind == "f") != (self.distribution == "randint"),
            f"the {self.distribution} distribution cannot generate {dtype}",
        )
        return dtype

    def draw(self, *inputs: Array) -> Array:
        shape = static(self.result_shapes(*(Type(x.shape) for x in inputs))[0])
        parameters = (
            x.astype(FLOAT64).reshape(x.shape + (1,) * self.added_axes()) if isinstance(x, np.ndarray) else x
            for x in self.arguments(*inputs)
        )
        return _GENERATORS[self.distribution](*parameters, shape)


class Uniform(Sampler):
    distribution = "uniform"

    low: float = 0.0
    high: float = 1.0


class Normal(Sampler):
    distribution = "normal"

    loc: float = 0.0
    scale: float = 1.0

    def validate(self) -> None:
        require(self.scale >= 0, "scale must not be negative")


class Gamma(Sampler):
    distribution = "gamma"

    alpha: float = 1.0
    beta: float = 1.0

    def validate(self) -> None:
        require(self.alpha > 0 and self.beta > 0, "alpha and beta must be positive")


class Exponential(Sampler):
    distribution = "exponential"
    attribute_aliases: ClassVar = {"lambda": "lam"}  # its name in MXNet 0.9

    lam: float = 1.0

    def validate(self) -> None:
        require(self.lam > 0, "lam must be positive")


class Poisson(Sampler):
    distribution = "poisson"
    attribute_aliases: ClassVar = {"lambda": "lam"}

    lam: float = 1.0

    def validate(self) -> None:
        require(self.lam >= 0, "lam must not be negative")


class NegativeBinomial(Sampler):
    distribution = "negative_binomial"

    k: int = 1
    p: float = 1.0

    def validate(self) -> None:
        require(self.k >= 0 and 0 <= self.p <= 1, "k must not be negative, and p must be between 0 and 1")


class GeneralizedNegativeBinomial(Sampler):
    distribution = "generalized_negative_binomial"

    mu: float = 1.0
    alpha: float = 1.0

    def validate(self) -> None:
        require(self.mu >= 0 and self.alpha >= 0, "mu and alpha must not be negative")


class Integers(Sampler):
    distribution = "randint"

    low: int
    high: int

    def validate(self) -> None:
        require(self.low < self.high, "low must be less than high")
