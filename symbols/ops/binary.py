"""Element-wise functions of two operands. Each has forms for equal shapes, for broadcasting and for a scalar."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ClassVar, Protocol, TypeVar

import numpy as np

from symbols.core.dims import BOOL, FLOAT32, FLOAT64, INT32, INT64, Array, DType, Shape, Type, broadcast, common_shape
from symbols.core.registry import Operator, operator, variant

T = TypeVar("T")


class _HasDType(Protocol):
    @property
    def dtype(self) -> DType: ...


TensorT = TypeVar("TensorT", bound=_HasDType)


def as_element(number: float, dtype: DType) -> Array:
    """Convert a number to an element type as C does: for an integer type, it is truncated and wraps around."""
    with np.errstate(all="ignore"):
        return np.array(number).astype(INT64 if dtype.kind in "iu" else dtype).astype(dtype)


def divide(a: Array, b: Array) -> Array:
    """Division that truncates integers towards zero."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _power(a: Array, b: Array) -> Array:
    if a.dtype.kind != "f":
        return np.float_power(a, b)
    return a * a * a if b.ndim == 0 and b == 3 else a**b  # GELU's cube: `pow` is slow for a negative base


_PREDICATES: dict[str, Callable[[Array, Array], Array]] = {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "lesser": np.less,
    "lesser_equal": np.less_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
}
_FUNCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    **_PREDICATES,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": divide,
    "mod": lambda a, b: np.where(b == 0, 0, np.mod(a, b)),
    "power": _power,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "hypot": lambda a, b: np.hypot(a, b, dtype=np.promote_types(a.dtype, FLOAT32)),
    "arctan2": lambda a, b: np.arctan2(a, b, dtype=np.promote_types(a.dtype, FLOAT32)),
    "copysign": lambda a, b: np.where(np.where(a < 0, b < 0, b >= 0), a, -a),  # unlike in C, -0.0 is not negative
}


class Binary(Operator):
    """Base class. The operands are cast to a common element type, and then `function` is applied."""

    function: ClassVar[str]
    is_numpy: ClassVar[bool] = False
    """Whether it belongs to `mx.np`, where operands may differ in type, comparisons give booleans and `/` floats."""

    def __init_subclass__(cls) -> None:
        cls.is_inequality = getattr(cls, "function", "").startswith(("greater", "lesser"))

    def gives_booleans(self) -> bool:
        return self.is_numpy and self.function in _PREDICATES

    def working_dtype(self, *dtypes: DType) -> DType:
        """The widest floating-point type among the operands, or else the integer type that can hold them all."""
        widest = np.result_type(*([each for each in dtypes if each.kind == "f"] or dtypes))
        if self.is_numpy and self.function == "div" and widest.kind != "f":
            return FLOAT32
        return INT32 if widest == np.int16 and widest not in dtypes else widest

    def infer_dtype(self, *inputs: Type) -> DType:
        if not self.is_numpy:
            super().infer_dtype(*inputs)
        known = next((each.dtype for each in inputs if each.has_dtype), FLOAT32)
        working = self.working_dtype(*(each.default_dtype(known) for each in inputs))
        return BOOL if self.gives_booleans() else working

    def apply(self, lhs: Array, rhs: Array, dtype: DType) -> Array:
        dtype = np.dtype(np.int8) if dtype == BOOL else dtype  # NumPy cannot subtract booleans
        return _FUNCTIONS[self.function](lhs.astype(dtype, copy=False), rhs.astype(dtype, copy=False))


class Broadcast(Binary):
    """Combines two arrays with broadcasting. `x % 0` is 0. Outside `mx.np`, a comparison has the inputs' type."""

    def infer(self, lhs: Type, rhs: Type) -> Shape:
        return broadcast(lhs.shape, rhs.shape)

    def run(self, lhs: Array, rhs: Array) -> Array:
        return self.apply(lhs, rhs, self.working_dtype(lhs.dtype, rhs.dtype))


class Elementwise(Broadcast):
    """Combines two arrays of the same shape. `x % 0` is 0, and a comparison has the inputs' type."""

    def infer(self, lhs: Type, rhs: Type) -> Shape:
        return common_shape(lhs, rhs)


class Scalar(Binary):
    """Combines an array with a number, which is first cast to the array's type unless `is_int` is false."""

    scalar: float = 1
    is_int: bool = True

    def working_dtype(self, *dtypes: DType) -> DType:
        dtype = super().working_dtype(*dtypes)
        if dtype == BOOL and self.gives_booleans():
            return BOOL
        if dtype.kind != "f" and not self.is_int:
            return FLOAT64
        return INT64 if dtype == BOOL else dtype

    def ordered(self, data: T, number: T) -> tuple[T, T]:
        return data, number

    def infer(self, data: Type) -> Shape:
        return data.shape

    def run(self, data: Array) -> Array:
        dtype = self.working_dtype(data.dtype)
        number = as_element(self.scalar, dtype)
        return self.apply(*self.ordered(data, number), dtype)


class ReversedScalar(Scalar):
    """Like the scalar form, but with the number as the left operand."""

    def ordered(self, data: T, number: T) -> tuple[T, T]:
        return number, data


# The function, then the names of its forms: for equal shapes, broadcasting, with a scalar, and with a scalar first.
_ARITHMETIC = {
    "add": (
        "elemwise_add _add _plus _Plus _grad_add _sparse_elemwise_add",
        "broadcast_add broadcast_plus _sparse_broadcast_add _sparse_broadcast_plus",
        "_plus_scalar _PlusScalar _scatter_plus_scalar",
    ),
    "sub": (
        "elemwise_sub _sub _minus _Minus _sparse_elemwise_sub",
        "broadcast_sub broadcast_minus _sparse_broadcast_sub _sparse_broadcast_minus",
        "_minus_scalar _MinusScalar _scatter_minus_scalar",
        "_rminus_scalar _RMinusScalar",
    ),
    "mul": (
        "elemwise_mul _mul _Mul _sparse_elemwise_mul",
        "broadcast_mul _sparse_broadcast_mul",
        "_mul_scalar _MulScalar",
    ),
    "div": (
        "elemwise_div _div _Div _sparse_elemwise_div _scatter_elemwise_div",
        "broadcast_div _sparse_broadcast_div",
        "_div_scalar _DivScalar",
        "_rdiv_scalar _RDivScalar",
    ),
    "mod": ("_mod _Mod", "broadcast_mod", "_mod_scalar _ModScalar", "_rmod_scalar _RModScalar"),
    "power": ("_power _Power", "broadcast_power", "_power_scalar _PowerScalar", "_rpower_scalar _RPowerScalar"),
    "maximum": ("_maximum _Maximum", "broadcast_maximum", "_maximum_scalar _MaximumScalar _npi_maximum_scalar"),
    "minimum": ("_minimum _Minimum", "broadcast_minimum", "_minimum_scalar _MinimumScalar _npi_minimum_scalar"),
    "hypot": ("_hypot _Hypot", "broadcast_hypot", "_hypot_scalar _HypotScalar _npi_hypot_scalar"),
}
_COMPARISONS = {
    name: (f"_{name} _{name.title()}", f"broadcast_{name}", f"_{name}_scalar _{name.title().replace('_', '')}Scalar")
    for name in _PREDICATES
}
for _function, _forms in (_ARITHMETIC | _COMPARISONS).items():
    for _family, _names in zip((Elementwise, Broadcast, Scalar, ReversedScalar), _forms):
        variant(_family, *_names.split(), function=_function)

_NUMPY_NAMES = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "true_divide",
    "mod": "mod",
    "power": "power",
    "arctan2": "arctan2",
    "copysign": "copysign",
}
for _function, _name in (_NUMPY_NAMES | {name: name.replace("lesser", "less") for name in _PREDICATES}).items():
    variant(Broadcast, f"_npi_{_name}", function=_function, is_numpy=True)
    variant(Scalar, f"_npi_{_name}_scalar", function=_function, is_numpy=True)
    if _function in ("sub", "div", "mod", "power", "arctan2", "copysign"):
        variant(ReversedScalar, f"_npi_r{_name}_scalar", function=_function, is_numpy=True)
for _function in ("maximum", "minimum", "hypot"):
    variant(Broadcast, f"_npi_{_function}", function=_function, is_numpy=True)


@operator("add_n", "ElementWiseSum", "_sparse_add_n", "_sparse_ElementWiseSum")
class AddN(Operator):
    """The sum of any number of arrays of the same shape."""

    checks_attributes = True

    def infer(self, *args: Type) -> Shape:
        return common_shape(*args)

    def run(self, *args: Array) -> Array:
        return functools.reduce(np.add, args)


@operator("where", "_sparse_where")
class Where(Operator):
    """Takes from `x` where `condition` is not zero, else from `y`. A condition of shape (N,) or (N, 1) picks rows."""

    any_dtype = ("condition",)

    def infer(self, condition: Type, x: Type, y: Type) -> Shape:
        is_column = condition.ndim == 2 and condition.shape[1] == 1
        if condition.ndim != 1 and not is_column:
            return common_shape(x, y, condition)
        condition.expect(*common_shape(x, y)[:1], *condition.shape[1:])
        return x.shape

    def run(self, condition: Array, x: Array, y: Array) -> Array:
        return np.where(np.expand_dims(condition, tuple(range(condition.ndim, x.ndim))), x, y)


class NumpyWhere(Operator):
    """Base class of NumPy's `where`. The operands are broadcast, and either may be a number."""

    any_dtype = ("condition",)

    def branches(self, *arrays: TensorT) -> tuple[TensorT | Array, TensorT | Array]:
        """The values for a true and for a false condition, given the inputs that follow the condition."""
        raise NotImplementedError

    def infer(self, *inputs: Type) -> Shape:
        return broadcast(*(each.shape for each in inputs))


@operator("_npi_where")
class WhereArrays(NumpyWhere):
    """Takes from `x` where `condition` is not zero, else from `y`. All three are broadcast."""

    def branches(self, *arrays: TensorT) -> tuple[TensorT | Array, TensorT | Array]:
        return arrays[0], arrays[1]

    def run(self, condition: Array, x: Array, y: Array) -> Array:
        return np.where(condition, x, y)


@operator("_npi_where_lscalar")
class WhereScalarElse(NumpyWhere):
    """Takes `scalar` where `condition` is not zero, else from the array."""

    scalar: float = 0

    def branches(self, *arrays: TensorT) -> tuple[TensorT | Array, TensorT | Array]:
        return as_element(self.scalar, arrays[0].dtype), arrays[0]

    def run(self, condition: Array, x: Array) -> Array:
        return np.where(condition, *self.branches(x))


@operator("_npi_where_rscalar")
class WhereElseScalar(WhereScalarElse):
    """Takes from the array where `condition` is not zero, else `scalar`."""

    def branches(self, *arrays: TensorT) -> tuple[TensorT | Array, TensorT | Array]:
        return super().branches(*arrays)[::-1]


@operator("_npi_where_scalar2")
class WhereScalars(NumpyWhere):
    """Takes the number `x` where `condition` is not zero, else `y`, as float32."""

    x: float = 0
    y: float = 0

    def branches(self, *arrays: TensorT) -> tuple[TensorT | Array, TensorT | Array]:
        return as_element(self.x, FLOAT32), as_element(self.y, FLOAT32)

    def run(self, condition: Array) -> Array:
        return np.where(condition, *self.branches())
