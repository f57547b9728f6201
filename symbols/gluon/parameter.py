"""A block's weights, alone and in dictionaries."""

from __future__ import annotations

import builtins
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from symbols import initializer, model, ndarray, symbol
from symbols.context import Context, cpu
from symbols.core.errors import Error, GraphError, ShapeError, inference_only, located, require, suggestion
from symbols.formats.atomic import PathLike
from symbols.ndarray import NDArray
from symbols.symbol import Symbol

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict", "tensor_types"]

tensor_types = (Symbol, NDArray)


class NotReadyError(Error, RuntimeError):
    """A block or a weight is used before the step that prepares it."""


class DeferredInitializationError(NotReadyError):
    """A weight's shape, and so its value, waits for the first input."""


class Parameter:
    """A weight. A size of 0 in its shape is unknown until it is loaded, or inferred from the block's first input."""

    def __init__(
        self,
        name: str,
        grad_req: str = "write",
        shape: int | Sequence[int] | None = None,
        dtype: Any = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Any = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        self.name, self.init, self.lr_mult, self.wd_mult = name, init, lr_mult, wd_mult
        self.grad_req = grad_req if differentiable else "null"
        self._allow_deferred_init = allow_deferred_init
        self._dtype = dtype
        self._shape: tuple[int, ...] | None = None
        self._data: NDArray | None = None
        self._var: Symbol | None = None
        self._pending: initializer.Fill | None = None
        """What is to fill it once its shape is known."""
        self.shape = shape

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name} (shape={self.shape}, dtype={self.dtype})"

    @property
    def shape(self) -> Any:
        """Setting it fills in the sizes that are unknown; the others have to agree."""
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        if shape is None:
            return
        new = tuple(max(int(size), 0) for size in np.atleast_1d(shape))
        old = self._shape or (0,) * len(new)
        if len(old) != len(new) or any(0 != a != b != 0 for a, b in zip(old, new)):
            raise ShapeError(f"parameter {self.name!r} has shape {old}, which does not fit {new}")
        if (merged := tuple(map(max, old, new))) != self._shape:
            self._shape, self._var = merged, None

    @property
    def dtype(self) -> Any:
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self.cast(dtype)

    def cast(self, dtype: Any) -> None:
        self._dtype, self._var = dtype, None
        self._data = None if self._data is None else self._data.astype(dtype, copy=False)

    def initialize(
        self, init: Any = None, ctx: Any = None, default_init: Any = None, force_reinit: bool = False
    ) -> None:
        """Fills it by `init`, or else its own initializer, or else `default_init`, as soon as its shape is known."""
        if self._data is not None and not force_reinit:
            warnings.warn(f"parameter {self.name!r} already has a value; force_reinit replaces it", stacklevel=2)
            return
        self._data, self._pending = None, _filler(init or self.init or default_init or initializer.Uniform())
        self._finish_deferred_init()
        if self._is_deferred and not self._allow_deferred_init:
            raise ShapeError(f"parameter {self.name!r} has the unknown shape {self.shape}, and no allow_deferred_init")

    @property
    def _is_deferred(self) -> bool:
        return self._pending is not None

    def _finish_deferred_init(self) -> None:
        if self._pending is not None and self.shape is not None and all(self.shape):
            data = ndarray.empty(self.shape, dtype=self.dtype)
            self._pending(self.name, data)
            self._data, self._pending = data, None

    def data(self, ctx: Context | None = None) -> NDArray:
        """Its value. Writing to that changes the weight."""
        if self._is_deferred:
            raise DeferredInitializationError(
                f"parameter {self.name!r} has no value until its shape {self.shape} is known; run the block once"
            )
        if self._data is None:
            raise NotReadyError(f"parameter {self.name!r} has no value; call load_parameters or initialize first")
        return self._data

    def set_data(self, data: Any) -> None:
        """Copies in a new value, cast to its element type."""
        self.shape = data.shape
        if self._data is None:
            self._data, self._pending = ndarray.array(data, dtype=self.dtype), None
        else:
            self._data[...] = data

    def _load_init(
        self, data: NDArray, ctx: Any = None, cast_dtype: bool = False, dtype_source: str = "current"
    ) -> None:
        require(dtype_source in ("current", "saved"), "dtype_source is one of current, saved")
        ours, saved = np.dtype(self.dtype or data.dtype), np.dtype(data.dtype)
        if ours != saved and not cast_dtype:
            raise ShapeError(
                f"parameter {self.name!r} holds {ours}, and was saved as {saved}; set cast_dtype to convert"
            )
        if self.dtype is None or (ours != saved and dtype_source == "saved"):
            self.cast(data.dtype)
        self.set_data(data)

    def var(self) -> Symbol:
        """The variable that stands for it in a graph."""
        if self._var is None:
            training = {"lr_mult": self.lr_mult, "wd_mult": self.wd_mult, "init": self._declared_init()}
            self._var = symbol.var(self.name, shape=self.shape, dtype=self.dtype, stype="default", **training)
        return self._var

    def _declared_init(self) -> Any:
        return self.init if isinstance(self.init, str | initializer.Initializer) else None

    def list_data(self) -> list[NDArray]:
        return [self.data()]

    def list_ctx(self) -> list[Context]:
        return [cpu()]

    def reset_ctx(self, ctx: Any) -> None:
        """Does nothing: there is one device."""

    def grad(self, ctx: Context | None = None) -> NoReturn:
        """Always an error."""
        raise inference_only("a gradient")

    list_grad = grad


def _filler(init: Any) -> initializer.Fill:
    """In Gluon an initializer fills whatever it is given as a weight, with no regard to the name."""
    chosen = initializer.create(init) if isinstance(init, str) else init
    attrs = {"__init__": chosen} if isinstance(chosen, initializer.Initializer) else {}
    return lambda name, array: chosen(initializer.InitDesc(name, attrs), array)


class Constant(Parameter):
    """A weight whose value is given in the code."""

    def __init__(self, name: str, value: Any) -> None:
        self.value = ndarray.array(value)
        super().__init__(name, "null", self.value.shape, self.value.dtype, init=initializer.Constant(self.value))

    def _declared_init(self) -> None:
        """The value is saved with the weights, and does not belong in the graph too."""


class ParameterDict(Mapping[str, Parameter]):
    """Parameters by their full names. Those that `shared` has are used in place of new ones."""

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: dict[str, Parameter] = {}

    def __repr__(self) -> str:
        return f"{self._prefix}{' ' * bool(self._prefix)}(\n" + "".join(f"  {each}\n" for each in self.values()) + ")"

    def __getitem__(self, name: str) -> Parameter:
        return self._params[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __bool__(self) -> bool:
        return True  # as in MXNet, where `if params:` asks whether any were passed

    @property
    def prefix(self) -> str:
        return self._prefix

    def _find(self, name: str) -> Parameter | None:
        if name not in self._params and self._shared is not None and name in self._shared:
            self._params[name] = self._shared[name]
        return self._params.get(name)

    def get(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """The parameter `prefix + name`. If there is none it is made, with the arguments of `Parameter`."""
        found = self._find(self._prefix + name)
        if found is None:
            found = self._params[self._prefix + name] = Parameter(self._prefix + name, *args, **kwargs)
        found.shape = kwargs.get("shape")
        if kwargs.get("dtype") is not None and np.dtype(kwargs["dtype"]) != np.dtype(found.dtype):
            raise ShapeError(f"parameter {found.name!r} already holds {np.dtype(found.dtype)}")
        return found

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """The constant `prefix + name`. If there is none it is made from `value`."""
        name = self._prefix + name
        found = self._find(name)
        if found is None:
            require(value is not None, f"there is no constant {name!r}, and no value to make it from")
            found = self._params[name] = Constant(name, value)
        elif value is not None:
            same = isinstance(found, Constant) and np.array_equal(found.value, ndarray.array(value))
            require(same, f"{name!r} already exists, with another value")
        return found

    def update(self, other: Mapping[str, Parameter]) -> None:
        for name, parameter in other.items():
            require(self._params.setdefault(name, parameter) is parameter, f"two parameters have the name {name!r}")

    def initialize(self, init: Any = None, ctx: Any = None, verbose: bool = False, force_reinit: bool = False) -> None:
        """`init`, by default `Uniform()`, fills the parameters that have no initializer of their own."""
        for parameter in self.values():
            parameter.initialize(None, ctx, init, force_reinit)

    def setattr(self, name: str, value: Any) -> None:
        for parameter in self.values():
            builtins.setattr(parameter, name, value)

    def reset_ctx(self, ctx: Any) -> None:
        """Does nothing: there is one device."""

    def save(self, filename: PathLike, strip_prefix: str = "") -> None:
        for name in self:
            require(name.startswith(strip_prefix), f"parameter {name!r} does not start with {strip_prefix!r}")
        ndarray.save(filename, {name.removeprefix(strip_prefix): each.data() for name, each in self.items()})

    def load(self, filename: PathLike, *args: Any, **kwargs: Any) -> None:
        """`load_dict`, from a file."""
        arrays = model.load_named(filename)
        with located(filename):
            self.load_dict(arrays, *args, **kwargs)

    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Takes the values of the parameters from arrays, named with or without `arg:` and `aux:`."""
        arrays = {restore_prefix + name: array for name, array in model.untagged(param_dict).items()}
        load_values(self, arrays, allow_missing, ignore_extra, cast_dtype, dtype_source)


def load_values(
    parameters: Mapping[str, Parameter],
    arrays: Mapping[str, NDArray],
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
) -> None:
    """A parameter that is shared, and so goes by several names, needs a value under one of them."""
    found = {parameters[name] for name in arrays if name in parameters}
    for name, parameter in parameters.items():
        if parameter not in found and not allow_missing:
            raise GraphError(f"parameter {name!r} is missing{suggestion(name, arrays)}; allow_missing passes over it")
    for name in arrays:
        if name not in parameters and not ignore_extra:
            raise GraphError(
                f"there is no parameter {name!r}{suggestion(name, parameters)}; ignore_extra passes over it"
            )
    for name, array in arrays.items():
        if name in parameters:
            parameters[name]._load_init(array, None, cast_dtype, dtype_source)
