"""The namespaces that `mx.nd` and `mx.sym` both have: operators by their prefix, and the wrappers around some."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from symbols.core.errors import suggestion
from symbols.core.registry import OPERATORS, lookup
from symbols.dsl.arithmetic import BINARY
from symbols.dsl.functions import operator_function
from symbols.dsl.tensor import Tensor


class Namespace(ModuleType):
    """The operators whose names start with a prefix, without it. They are looked up on use, so a plugin's are found."""

    def __init__(self, name: str, kind: type[Tensor], prefix: str = "") -> None:
        super().__init__(name, type(self).__doc__)
        self._kind, self._prefix = kind, prefix

    def _offers(self, name: str) -> bool:
        return self._prefix + name in OPERATORS and name.isidentifier() and not name.startswith("_")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not self._offers(name):
            raise AttributeError(f"{self.__name__} has no {name!r}{suggestion(name, dir(self))}")
        return operator_function(self._kind, OPERATORS[self._prefix + name], name)

    def __dir__(self) -> list[str]:
        operators = filter(self._offers, (name.removeprefix(self._prefix) for name in OPERATORS))
        return sorted({*operators, *(name for name in (*vars(self), *dir(type(self))) if not name.startswith("_"))})


class Internal(Namespace):
    """The operators whose names start with an underscore."""

    def _offers(self, name: str) -> bool:
        return name in OPERATORS and name.startswith("_")


class Main(Namespace):
    """The operators with no prefix, and wrappers that choose an operator or fill in its attributes."""

    def __init__(self, name: str, kind: type[Tensor]) -> None:
        super().__init__(name, kind)
        vars(self).update({name: _binary_function(kind, name) for name in BINARY})

    def _create(self, operator_name: str, ctx: Any, dtype: Any, stype: str | None = None, **kwargs: Any) -> Any:
        # In `mx.sym` these functions have no `ctx`, and the type comes in its place.
        dtype = ctx if dtype is None and isinstance(ctx, str | type | np.dtype) else dtype
        return self._kind._call(operator_name, dtype=np.float32 if dtype is None else dtype, **kwargs)

    def zeros(self, shape: Any, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
        """Zeros, of float32 unless told otherwise."""
        return self._create("_zeros", ctx, dtype, shape=shape, **kwargs)

    def ones(self, shape: Any, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
        """Ones, of float32 unless told otherwise."""
        return self._create("_ones", ctx, dtype, shape=shape, **kwargs)

    def full(self, shape: Any, val: float, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
        """One value everywhere."""
        return self._create("_full", ctx, dtype, shape=shape, value=float(val), **kwargs)

    def eye(self, N: int, M: int = 0, k: int = 0, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
        """A matrix of `N` rows and `M` columns (0 for `N`), with ones on diagonal `k`."""
        return self._create("_eye", ctx, dtype, N=N, M=M, k=k, **kwargs)

    def arange(
        self,
        start: float,
        stop: float | None = None,
        step: float = 1.0,
        repeat: int = 1,
        infer_range: bool = False,
        ctx: Any = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> Any:
        """The values from `start` up to, and without, `stop`, each `repeat` times. One bound alone is the stop."""
        bounds: dict[str, Any] = {"start": start, "stop": stop, "step": step}
        return self._create("_arange", ctx, dtype, **bounds, repeat=repeat, infer_range=infer_range, **kwargs)

    def linspace(
        self, start: float, stop: float, num: int, endpoint: bool = True, ctx: Any = None, dtype: Any = None, **kw: Any
    ) -> Any:
        """`num` evenly spaced values."""
        return self._create("_linspace", ctx, dtype, start=start, stop=stop, num=num, endpoint=endpoint, **kw)

    def split_v2(
        self, ary: Any, indices_or_sections: int | Sequence[int], axis: int = 0, squeeze_axis: bool = False
    ) -> Any:
        """Splits into a number of equal sections, or before each of the given indices."""
        cuts = indices_or_sections
        indices, sections = ((), cuts) if isinstance(cuts, int | np.integer) else ((0, *cuts), 0)
        return self._kind._call(
            "_split_v2", ary, indices=indices, axis=axis, squeeze_axis=squeeze_axis, sections=sections
        )

    def Custom(self, *inputs: Any, op_type: str, **kwargs: Any) -> Any:
        """Applies the operator that is declared as `Custom:<op_type>`."""
        return operator_function(self._kind, lookup(f"Custom:{op_type}"), "Custom")(*inputs, **kwargs)


def _binary_function(kind: type[Tensor], name: str) -> Callable[..., Any]:
    def function(lhs: Any = None, rhs: Any = None, **kwargs: Any) -> Any:
        for left, right in (("left", "right"), ("base", "exp")):  # what MXNet calls them in some of these functions
            lhs, rhs = kwargs.pop(left, lhs), kwargs.pop(right, rhs)
        if kwargs:
            raise TypeError(f"{name} takes no {', '.join(kwargs)}")
        result = BINARY[name].apply(kind, lhs, rhs)
        if result is NotImplemented:
            raise TypeError(f"{name} takes {kind.__name__}s and numbers, not {type(lhs)} and {type(rhs)}")
        return result

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`{name}`, element by element. Either side may be a number."
    return function


class Random(Namespace):
    """Samplers. The parameters of a distribution are numbers, or tensors with one value for each distribution."""

    def _sample(self, distribution: str, parameters: Sequence[Any], shape: Any, dtype: Any, **kw: Any) -> Any:
        family = "_sample_" if isinstance(parameters[0], Tensor) else "_random_"
        if family == "_random_" and (out := kw.get("out")) is not None:
            shape, dtype = shape or out.shape, dtype or out.dtype
        return self._kind._call(family + distribution, *parameters, shape=shape, dtype=dtype, **kw)

    def uniform(
        self, low: Any = 0, high: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, **kw: Any
    ) -> Any:
        """Samples evenly between `low` and `high`."""
        return self._sample("uniform", (low, high), shape, dtype, **kw)

    def normal(
        self, loc: Any = 0, scale: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, **kw: Any
    ) -> Any:
        """Samples the normal distribution with mean `loc` and deviation `scale`."""
        return self._sample("normal", (loc, scale), shape, dtype, **kw)

    def randn(self, *shape: int, **kw: Any) -> Any:
        """`normal`, with the sizes given one by one."""
        return self.normal(shape=shape, **kw)

    def gamma(
        self, alpha: Any = 1, beta: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, **kw: Any
    ) -> Any:
        """Samples the gamma distribution with shape `alpha` and scale `beta`."""
        return self._sample("gamma", (alpha, beta), shape, dtype, **kw)

    def exponential(self, scale: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, **kw: Any) -> Any:
        """Samples the exponential distribution with mean `scale`."""
        return self._sample("exponential", (1 / scale,), shape, dtype, **kw)

    def poisson(self, lam: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, **kw: Any) -> Any:
        """Samples the Poisson distribution with mean `lam`."""
        return self._sample("poisson", (lam,), shape, dtype, **kw)

    def randint(self, low: int, high: int, shape: Any = None, dtype: Any = None, ctx: Any = None, **kw: Any) -> Any:
        """Samples the integers from `low` up to, and without, `high`."""
        return self._sample("randint", (low, high), shape, dtype, **kw)

    def multinomial(self, data: Any, shape: Any = None, get_prob: bool = False, **kwargs: Any) -> Any:
        """Draws positions along the last axis by their probabilities."""
        return self._kind._call("_sample_multinomial", data, shape=shape, get_prob=get_prob, **kwargs)


def populate(
    package_name: str, kind: type[Tensor], contrib: ModuleType
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Give a package its inner namespaces, importable as modules are, and return its `__getattr__` and `__dir__`.

    `contrib` holds the functions of that namespace which differ between arrays and symbols.
    """
    package = sys.modules[package_name]
    inner = {name: Namespace(f"{package_name}.{name}", kind, f"_{name}_") for name in ("contrib", "image", "linalg")}
    inner["random"] = Random(f"{package_name}.random", kind, "_random_")
    inner["op"] = Namespace(f"{package_name}.op", kind)
    inner["_internal"] = Internal(f"{package_name}._internal", kind)
    vars(inner["contrib"]).update({name: getattr(contrib, name) for name in contrib.__all__})
    vars(package).update(inner)
    sys.modules.update({namespace.__name__: namespace for namespace in inner.values()})
    kind._functions = main = Main(package_name, kind)
    return functools.partial(getattr, main), lambda: sorted({*package.__all__, *inner, *dir(main)})
