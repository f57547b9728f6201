"""Random operators. Each distribution has three forms: a given shape, another tensor's shape, or parameter tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from symbols.core.attrs import Ints
from symbols.core.dims import FLOAT32, Array, DType, Shape, Size, Type, broadcast, common_shape
from symbols.core.errors import require
from symbols.core.registry import operator
from symbols.ops.distributions import (
    Exponential,
    Gamma,
    GeneralizedNegativeBinomial,
    Integers,
    NegativeBinomial,
    Normal,
    Poisson,
    Sampler,
    Uniform,
)

T = TypeVar("T")


class _Shaped(Sampler):
    shape: Ints = ()
    dtype: DType | None = None

    def needs_inferred_shape(self) -> bool:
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
class RandomUniform(_Shaped, Uniform):
    """Samples uniformly between `low` and `high`."""


@operator("_random_normal", "random_normal", "normal")
class RandomNormal(_Shaped, Normal):
    """Samples the normal distribution with mean `loc` and standard deviation `scale`."""


@operator("_random_gamma", "random_gamma")
class RandomGamma(_Shaped, Gamma):
    """Samples the gamma distribution with shape `alpha` and scale `beta`."""


@operator("_random_exponential", "random_exponential")
class RandomExponential(_Shaped, Exponential):
    """Samples the exponential distribution with rate `lam`."""


@operator("_random_poisson", "random_poisson")
class RandomPoisson(_Shaped, Poisson):
    """Samples the Poisson distribution with mean `lam`."""


@operator("_random_negative_binomial", "random_negative_binomial")
class RandomNegativeBinomial(_Shaped, NegativeBinomial):
    """Samples the number of failures before `k` successes, each of which has probability `p`."""


@operator("_random_generalized_negative_binomial", "random_generalized_negative_binomial")
class RandomGeneralizedNegativeBinomial(_Shaped, GeneralizedNegativeBinomial):
    """Samples the negative binomial distribution with mean `mu` and variance `mu + alpha * mu**2`."""


@operator("_random_randint", "random_randint", "_npi_random_randint")
class RandomIntegers(_Shaped, Integers):
    """Samples the integers from `low` to `high` (exclusive)."""


@operator("_random_uniform_like")
class RandomUniformLike(_Like, Uniform):
    """Uniform samples with the shape and type of `data`."""


@operator("_random_normal_like")
class RandomNormalLike(_Like, Normal):
    """Normal samples with the shape and type of `data`."""


@operator("_random_gamma_like")
class RandomGammaLike(_Like, Gamma):
    """Gamma samples with the shape and type of `data`."""


@operator("_random_exponential_like")
class RandomExponentialLike(_Like, Exponential):
    """Exponential samples with the shape and type of `data`."""


@operator("_random_poisson_like")
class RandomPoissonLike(_Like, Poisson):
    """Poisson samples with the shape and type of `data`."""


@operator("_random_negative_binomial_like")
class RandomNegativeBinomialLike(_Like, NegativeBinomial):
    """Negative binomial samples with the shape and type of `data`."""


@operator("_random_generalized_negative_binomial_like")
class RandomGeneralizedNegativeBinomialLike(_Like, GeneralizedNegativeBinomial):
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
