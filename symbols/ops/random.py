"""Random operators. Each distribution has three forms: a given shape, another tensor's shape, or parameter tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import FLOAT32, FLOAT64, INT32, Array, DType, Shape, Size, Type, broadcast, common_shape, static
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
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


class _Uniform(Sampler):
    distribution = "uniform"

    low: float = 0.0
    high: float = 1.0


class _Normal(Sampler):
    distribution = "normal"

    loc: float = 0.0
    scale: float = 1.0

    def validate(self) -> None:
        require(self.scale >= 0, "scale must not be negative")


class _Gamma(Sampler):
    distribution = "gamma"

    alpha: float = 1.0
    beta: float = 1.0

    def validate(self) -> None:
        require(self.alpha > 0 and self.beta > 0, "alpha and beta must be positive")


class _Exponential(Sampler):
    distribution = "exponential"
    attribute_aliases: ClassVar = {"lambda": "lam"}  # its name in MXNet 0.9

    lam: float = 1.0

    def validate(self) -> None:
        require(self.lam > 0, "lam must be positive")


class _Poisson(Sampler):
    distribution = "poisson"
    attribute_aliases: ClassVar = {"lambda": "lam"}

    lam: float = 1.0

    def validate(self) -> None:
        require(self.lam >= 0, "lam must not be negative")


class _NegativeBinomial(Sampler):
    distribution = "negative_binomial"

    k: int = 1
    p: float = 1.0

    def validate(self) -> None:
        require(self.k >= 0 and 0 <= self.p <= 1, "k must not be negative, and p must be between 0 and 1")


class _GeneralizedNegativeBinomial(Sampler):
    distribution = "generalized_negative_binomial"

    mu: float = 1.0
    alpha: float = 1.0

    def validate(self) -> None:
        require(self.mu >= 0 and self.alpha >= 0, "mu and alpha must not be negative")


class _Integers(Sampler):
    distribution = "randint"

    low: int
    high: int

    def validate(self) -> None:
        require(self.low < self.high, "low must be less than high")


class _Shaped(Sampler):
    shape: Ints = ()
    dtype: DType | None = None

    def is_open(self) -> bool:
        return (-1 if self.numpy_shapes else 0) in self.shape

    def infer(self) -> Shape:
        unknown = -1 if self.numpy_shapes else 0
        return tuple(Size() if dim == unknown else dim for dim in self.shape) or (() if self.numpy_shapes else (1,))

    def run(self) -> Array:
        return self.draw()


class _Like(Sampler):
    shape_inputs = ("data",)

    def infer_dtype(self, *inputs: Type) -> DType:
        dtype = inputs[0].default_dtype(FLOAT32)
        require(dtype.kind == "f", f"the {self.distribution} distribution cannot generate {dtype}")
        return dtype

    def infer(self, data: Type) -> Shape:
        return data.shape

    def run(self, data: Array) -> Array:
        return self.draw(data)


@operator("_random_uniform", "random_uniform", "uniform")
class RandomUniform(_Shaped, _Uniform):
    """Samples uniformly between `low` and `high`."""


@operator("_random_normal", "random_normal", "normal")
class RandomNormal(_Shaped, _Normal):
    """Samples the normal distribution with mean `loc` and standard deviation `scale`."""


@operator("_random_gamma", "random_gamma")
class RandomGamma(_Shaped, _Gamma):
    """Samples the gamma distribution with shape `alpha` and scale `beta`."""


@operator("_random_exponential", "random_exponential")
class RandomExponential(_Shaped, _Exponential):
    """Samples the exponential distribution with rate `lam`."""


@operator("_random_poisson", "random_poisson")
class RandomPoisson(_Shaped, _Poisson):
    """Samples the Poisson distribution with mean `lam`."""


@operator("_random_negative_binomial", "random_negative_binomial")
class RandomNegativeBinomial(_Shaped, _NegativeBinomial):
    """Samples the number of failures before `k` successes, each of which has probability `p`."""


@operator("_random_generalized_negative_binomial", "random_generalized_negative_binomial")
class RandomGeneralizedNegativeBinomial(_Shaped, _GeneralizedNegativeBinomial):
    """Samples the negative binomial distribution with mean `mu` and variance `mu + alpha * mu**2`."""


@operator("_random_randint", "random_randint", "_npi_random_randint")
class RandomIntegers(_Shaped, _Integers):
    """Samples the integers from `low` to `high` (exclusive)."""


@operator("_random_uniform_like")
class RandomUniformLike(_Like, _Uniform):
    """Uniform samples with the shape and type of `data`."""


@operator("_random_normal_like")
class RandomNormalLike(_Like, _Normal):
    """Normal samples with the shape and type of `data`."""


@operator("_random_gamma_like")
class RandomGammaLike(_Like, _Gamma):
    """Gamma samples with the shape and type of `data`."""


@operator("_random_exponential_like")
class RandomExponentialLike(_Like, _Exponential):
    """Exponential samples with the shape and type of `data`."""


@operator("_random_poisson_like")
class RandomPoissonLike(_Like, _Poisson):
    """Poisson samples with the shape and type of `data`."""


@operator("_random_negative_binomial_like")
class RandomNegativeBinomialLike(_Like, _NegativeBinomial):
    """Negative binomial samples with the shape and type of `data`."""


@operator("_random_generalized_negative_binomial_like")
class RandomGeneralizedNegativeBinomialLike(_Like, _GeneralizedNegativeBinomial):
    """Generalised negative binomial samples with the shape and type of `data`."""


class _PerElement(Sampler):
    shape: Ints = ()
    dtype: DType | None = None

    def arguments(self, *inputs: T | None) -> Sequence[T | float | None]:
        return list(inputs)

    def added_axes(self) -> int:
        return len(self.shape)

    def infer(self, *inputs: Type) -> Shape:
        return common_shape(*inputs) + self.shape


@operator("_sample_uniform", "sample_uniform")
class SampleUniform(_PerElement):
    """Uniform samples of the given `shape` for each pair of bounds."""

    distribution = "uniform"

    def run(self, low: Array, high: Array) -> Array:
        return self.draw(low, high)


@operator("_sample_normal", "sample_normal")
class SampleNormal(_PerElement):
    """Normal samples of the given `shape` for each mean and standard deviation."""

    distribution = "normal"

    def run(self, mu: Array, sigma: Array) -> Array:
        return self.draw(mu, sigma)


@operator("_sample_gamma", "sample_gamma")
class SampleGamma(_PerElement):
    """Gamma samples of the given `shape` for each `alpha` and scale `beta`."""

    distribution = "gamma"

    def run(self, alpha: Array, beta: Array) -> Array:
        return self.draw(alpha, beta)


@operator("_sample_exponential", "sample_exponential")
class SampleExponential(_PerElement):
    """Exponential samples of the given `shape` for each rate."""

    distribution = "exponential"

    def run(self, lam: Array) -> Array:
        return self.draw(lam)


@operator("_sample_poisson", "sample_poisson")
class SamplePoisson(_PerElement):
    """Poisson samples of the given `shape` for each mean."""

    distribution = "poisson"

    def run(self, lam: Array) -> Array:
        return self.draw(lam)


@operator("_sample_negative_binomial", "sample_negative_binomial")
class SampleNegativeBinomial(_PerElement):
    """Negative binomial samples of the given `shape` for each number of successes and their probability."""

    distribution = "negative_binomial"

    def run(self, k: Array, p: Array) -> Array:
        return self.draw(k, p)


@operator("_sample_generalized_negative_binomial", "sample_generalized_negative_binomial")
class SampleGeneralizedNegativeBinomial(_PerElement):
    """Generalised negative binomial samples of the given `shape` for each mean and dispersion."""

    distribution = "generalized_negative_binomial"

    def run(self, mu: Array, alpha: Array) -> Array:
        return self.draw(mu, alpha)


class _Broadcasting(Sampler):
    """A random operator of `mx.np`. Each parameter is either an attribute or an input."""

    size: Ints | None = None
    dtype: DType = FLOAT32

    def takes(self, name: str) -> bool:
        return super().arguments()[name == "input2"] is None

    def arguments(self, *inputs: T | None) -> Sequence[T | float | None]:
        tensors = (x for x in inputs if x is not None)
        return [next(tensors) if number is None else number for number in super().arguments()]

    def infer(self, *inputs: Type | None) -> Shape:
        shape = broadcast(self.size or (), *(x.shape for x in inputs if x is not None))
        require(self.size in (None, shape), f"the parameters do not broadcast to size {self.size}")
        return shape

    def run(self, input1: Array | None = None, input2: Array | None = None) -> Array:
        return self.draw(*(x for x in (input1, input2) if x is not None))


class _Bounds(Sampler):
    low: float | None = None
    high: float | None = None


class _Moments(Sampler):
    loc: float | None = None
    scale: float | None = None


@operator("_npi_uniform")
class NumpyUniform(_Broadcasting, _Bounds):
    """Samples uniformly between bounds that are numbers or arrays."""

    distribution = "uniform"


@operator("_npi_normal")
class NumpyNormal(_Broadcasting, _Moments):
    """Samples normal distributions whose mean and standard deviation are numbers or arrays."""

    distribution = "normal"


@operator("_npi_gumbel")
class NumpyGumbel(_Broadcasting, _Moments):
    """Samples Gumbel distributions whose location and scale are numbers or arrays."""

    distribution = "gumbel"

    def output_names(self) -> Sequence[str]:
        return ["output0"]  # MXNet has a hidden second output
