"""The base of `NDArray` and `Symbol`: arithmetic, and operators as methods."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType, ModuleType
from typing import Any, ClassVar, NoReturn, Self

from symbols.core.errors import inference_only
from symbols.core.registry import lookup
from symbols.dsl.arithmetic import ARITHMETIC, BINARY, Binary
from symbols.dsl.functions import operator_function

_METHODS = """
    abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort broadcast_axes broadcast_like
    broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag exp expm1 fix flip floor log log10 log1p log2
    log_softmax max mean min nanprod nansum norm one_hot ones_like pad pick prod radians rcbrt reciprocal relu repeat
    reshape_like rint round rsqrt shape_array sigmoid sign sin sinh size_array slice slice_axis slice_like softmax
    softmin sort space_to_depth split split_v2 sqrt square sum swapaxes take tan tanh tile topk transpose trunc
    zeros_like
"""


class Tensor:
    """What operators are applied to."""

    __array_priority__ = 1000.0  # NumPy then leaves `np.float32(2) * x` to us
    _functions: ClassVar[ModuleType]
    """The namespace of this kind of tensor."""
    _broadcasts: ClassVar[bool]
    """Whether arithmetic broadcasts. As in MXNet, it does on arrays and does not on symbols."""
    _apply: ClassVar[Callable[..., Any]]
    """Carries out a `Call`."""

    @classmethod
    def _call(cls, operator_name: str, /, *args: Any, **kwargs: Any) -> Any:
        return operator_function(cls, lookup(operator_name), operator_name)(*args, **kwargs)

    def __neg__(self) -> Self:
        return self._call("_MulScalar", self, scalar=-1.0)

    def __abs__(self) -> Self:
        return self._call("abs", self)

    def reshape(self, *shape: Any, **kwargs: Any) -> Self:
        """Takes the sizes as a tuple or one by one, with the codes of the `reshape` operator, and `reverse`."""
        if shape:
            kwargs["shape"] = shape[0] if len(shape) == 1 else shape
        return self._rearranged("reshape", True, **kwargs)

    def flatten(self, inplace: bool = False, **kwargs: Any) -> Self:
        """Merges all axes but the first."""
        return self._rearranged("flatten", inplace, **kwargs)

    def expand_dims(self, axis: int, inplace: bool = False, **kwargs: Any) -> Self:
        """Inserts an axis of size 1."""
        return self._rearranged("expand_dims", inplace, axis=axis, **kwargs)

    def squeeze(self, axis: Any = None, inplace: bool = False, **kwargs: Any) -> Self:
        """Removes axes of size 1."""
        return self._rearranged("squeeze", inplace, axis=axis, **kwargs)

    def _rearranged(self, operator_name: str, share: bool, **kwargs: Any) -> Self:
        """Apply an operator that changes only the shape. With `share`, an array's result is a view of it."""
        return self._call(operator_name, self, **kwargs)

    def as_nd_ndarray(self) -> Self:
        return self

    def backward(self, *args: object, **kwargs: object) -> NoReturn:
        """Always an error."""
        raise inference_only("a gradient")


class _Method:
    """A function of the namespace as a method. It is looked up on use, so `help` shows the function's signature."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, tensor: Tensor | None, kind: type[Tensor]) -> Callable[..., Any]:
        function = getattr(kind._functions, self._name)
        return function if tensor is None else MethodType(function, tensor)


def _add_special_methods(row: Binary) -> None:
    setattr(Tensor, f"__{row.special_method}__", lambda self, other: row.apply(type(self), self, other))
    if row in ARITHMETIC:
        setattr(Tensor, f"__r{row.special_method}__", lambda self, other: row.apply(type(self), other, self))


for _name in _METHODS.split():
    setattr(Tensor, _name, _Method(_name))
for _row in BINARY.values():
    if _row.special_method:
        _add_special_methods(_row)
