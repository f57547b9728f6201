"""The array type."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from symbols.context import Context, cpu
from symbols.core.dims import Array, Type
from symbols.core.errors import ShapeError, located, require
from symbols.core.registry import lookup
from symbols.dsl.annotations import as_stored
from symbols.dsl.arithmetic import IN_PLACE, Binary
from symbols.dsl.functions import Call
from symbols.dsl.nesting import as_list
from symbols.dsl.tensor import Tensor


@dataclass
class _Memory:
    """What an array shares with its views besides the elements."""

    version: int = 0


class NDArray(Tensor):
    """An array with MXNet's methods and arithmetic. It wraps a NumPy array, which is not copied."""

    _broadcasts = True
    stype = "default"
    grad = None
    attach_grad = Tensor.backward

    def __init__(self, data: Array) -> None:
        self._data = data
        self._memory = _Memory()

    @staticmethod
    def _apply(call: Call) -> Any:
        def absent(name: str) -> None:
            require(name == "label" and call.declared.has_label, f"input {name!r} is missing")

        with located(call.function_name):
            op = call.declared.parse(call.attrs)
            operands = [x._data for x in call.inputs(op, absent)[: -1 if op.has_label else None]]
            results = independent(op.compute(*operands), operands)
            if call.out is None:
                return results[0] if len(results) == 1 else results
            require(len(as_list(call.out)) == len(results), f"`out` should hold {len(results)} arrays")
            for result, target in zip(results, as_list(call.out)):
                result.copyto(target)
            return call.out

    def _view(self, data: Array) -> Self:
        view = type(self)(data)
        view._memory = self._memory
        return view

    def _rearranged(self, operator_name: str, share: bool, **kwargs: Any) -> Self:
        if not share:
            return super()._rearranged(operator_name, share, **kwargs)
        with located(operator_name):
            (result,) = lookup(operator_name).parse(as_stored(kwargs)).result_types(type_of(self))
        return self._view(self._data.reshape(result.static_shape))

    # What it is

    @property
    def shape(self) -> tuple[int, ...]:
        return self._data.shape

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def size(self) -> int:
        return self._data.size

    @property
    def dtype(self) -> type[np.generic]:
        return self._data.dtype.type

    @property
    def context(self) -> Context:
        return cpu()

    ctx = context

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        return f"\n{self._data}\n<NDArray {'x'.join(map(str, self.shape))} @{self.context}>"

    # Conversions and copies

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._data, dtype, copy=copy)

    def asnumpy(self) -> Array:
        """A copy, as a NumPy array."""
        return self._data.copy()

    def asscalar(self) -> Any:
        """The only element."""
        require(self.size == 1, f"an array of shape {self.shape} is not a scalar")
        return self._data.flat[0]

    def __bool__(self) -> bool:
        return self.size > 0 and bool(self.asscalar())

    def astype(self, dtype: Any, copy: bool = True) -> NDArray:
        return self._call("cast", self, dtype=dtype) if copy or np.dtype(dtype) != self.dtype else self

    def copy(self) -> NDArray:
        return NDArray(self.asnumpy())

    __copy__ = copy

    def copyto(self, other: NDArray | Context) -> NDArray:
        """Overwrites an array of the same shape, or makes a copy on a device. Returns the copy."""
        if isinstance(other, Context):
            return self.copy()
        if other.shape != self.shape:
            raise ShapeError(f"an array of shape {self.shape} cannot be copied to one of shape {other.shape}")
        other[...] = self
        return other

    def as_in_context(self, context: Context) -> Self:
        return self

    def detach(self) -> Self:
        return self._view(self._data)

    def wait_to_read(self) -> None:
        """Returns at once: every result is computed when it is asked for."""

    @property
    def T(self) -> NDArray:
        return self if self.ndim < 2 else self._call("transpose", self)

    def broadcast_to(self, shape: tuple[int, ...]) -> NDArray:
        """Unlike the operator, this also adds leading axes."""
        return self._call("broadcast_to", self[(None,) * (len(shape) - self.ndim)], shape=shape)

    def broadcast_like(self, other: NDArray, **kwargs: Any) -> NDArray:
        return self._call("broadcast_like", self, other, **kwargs) if kwargs else self.broadcast_to(other.shape)

    # Indexing

    def __iter__(self) -> Iterator[NDArray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> NDArray:
        """As in NumPy, but one element comes as shape (1,), and only a contiguous part is a view."""
        part = self._data[_index(key)]
        if self.ndim and not part.ndim:
            part = part.reshape(1)
        is_view = part.flags.c_contiguous and np.may_share_memory(part, self._data)
        return self._view(part) if is_view else NDArray(np.array(part, order="C"))

    def __setitem__(self, key: Any, value: Any) -> None:
        index = _index(key) if self.ndim else ...
        self._memory.version += 1
        try:
            self._data[index] = np.asarray(value)
        except ValueError as error:
            raise ShapeError(str(error)) from None


def _index(key: Any) -> tuple[Any, ...]:
    """A key for NumPy. Arrays of any type hold positions, and the final `...` makes even one element a view."""
    items = key if isinstance(key, tuple) else (key,)
    items = tuple(_positions(item) if isinstance(item, NDArray | np.ndarray | list) else item for item in items)
    return items if any(item is ... for item in items) else (*items, ...)


def _positions(item: Any) -> Array:
    positions = np.asarray(item)
    return positions if positions.dtype == bool else positions.astype(np.intp)


def _add_in_place_method(row: Binary) -> None:
    def method(self: NDArray, other: Any) -> Any:
        result = row.apply(NDArray, self, other)
        return result if result is NotImplemented else result.copyto(self)

    setattr(NDArray, f"__i{row.special_method}__", method)


for _row in IN_PLACE:
    _add_in_place_method(_row)


def version_of(array: NDArray) -> int:
    """A number that grows with every write to the array or to any view that shares its memory."""
    return array._memory.version


def type_of(array: NDArray) -> Type:
    return Type(array.shape, array._data.dtype)


def as_ndarray(value: Any) -> NDArray:
    """An `NDArray` as it is, or one that wraps a NumPy array."""
    if isinstance(value, NDArray):
        return value
    if not isinstance(value, np.ndarray):
        raise TypeError(f"an NDArray is needed, not {type(value).__name__}")
    return NDArray(value)


def independent(results: Iterable[Array], inputs: Iterable[Array]) -> list[NDArray]:
    """Wrap results for the caller, who may write to them. One that is a view of an input or of another is copied."""
    others, wrapped = list(inputs), []
    for result in results:
        is_own = result.flags.c_contiguous and result.flags.writeable
        if not is_own or any(np.may_share_memory(result, other) for other in others):
            result = result.copy()
        else:
            others.append(result)
        wrapped.append(NDArray(result))
    return wrapped
