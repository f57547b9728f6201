"""Operators that MXNet lacks, for traced Python code: their attributes are computed from other tensors' sizes."""

from __future__ import annotations

import operator as python
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from symbols.core.attrs import Ints
from symbols.core.dims import FLOAT32, Array, Dim, DType, Shape, Size, Type, broadcast, normalize_axis, replace_dims
from symbols.core.errors import GraphError, ShapeError, require
from symbols.core.registry import Operator, operator
from symbols.ops.reshaping import fit_shape

T = TypeVar("T")

ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": python.add,
    "-": python.sub,
    "*": python.mul,
    "/": python.truediv,
    "//": python.floordiv,
    "%": python.mod,
    "**": python.pow,
}


def combine_numbers(sign: str, a: float, b: float) -> float:
    try:
        return ARITHMETIC[sign](a, float(b) if sign == "**" else b)
    except ArithmeticError as error:
        raise ShapeError(f"{a} {sign} {b} cannot be computed ({error}); use other input sizes") from None


def combine_dims(sign: str, a: Dim | float, b: Dim | float) -> Dim:
    """Return what is known about the integer result of arithmetic on sizes that may be unknown."""
    if not isinstance(a, Size) and not isinstance(b, Size):
        return int(combine_numbers(sign, a, b))
    are_positive = all(isinstance(each, Size) or each > 0 for each in (a, b))
    if sign in ("*", "//") and are_positive and isinstance(a, Dim) and isinstance(b, Dim):
        return a * b if sign == "*" else a // b
    return Size()


class Sized(Operator):
    """Base class. `formula` computes a list of numbers from the sizes of the last inputs.

    It is in postfix notation, and `$k` is the size of the k-th of those inputs along `axes[k]`.
    For example, `$0 $1 * -1` is the list [size0 * size1, -1].
    """

    formula: str
    axes: Ints = ()

    def validate(self) -> None:
        vars(self)["shape_inputs"] = ("measured",) * len(self.axes)

    def infer_dtype(self, *inputs: Type) -> DType:
        return inputs[0].default_dtype(FLOAT32)

    def evaluate(
        self, shapes: Sequence[Sequence[T]], combine: Callable[[str, T | float, T | float], T | float]
    ) -> list[T | float]:
        """Evaluate the formula on the shapes of all inputs. `combine` applies an arithmetic sign to two numbers."""
        measured = shapes[len(shapes) - len(self.axes) :]
        stack: list[T | float] = []
        try:
            for term in self.formula.split():
                if term in ARITHMETIC:
                    stack[-2:] = [combine(term, stack[-2], stack[-1])]
                elif term.startswith("$"):
                    stack.append(measured[int(term[1:])][self.axes[int(term[1:])]])
                else:
                    stack.append(int(term) if term.lstrip("-").isdigit() else float(term))
        except ShapeError:
            raise
        except (IndexError, ValueError):
            raise GraphError(f"attribute 'formula': {self.formula[:80]!r} is not valid for these inputs") from None
        return stack

    def dims(self, inputs: Sequence[Type]) -> list[Dim]:
        numbers = self.evaluate([each.shape for each in inputs], combine_dims)
        return [each if isinstance(each, Size) else int(each) for each in numbers]

    def numbers(self, inputs: Sequence[Array]) -> list[float]:
        return self.evaluate([each.shape for each in inputs], combine_numbers)


@operator("_sized_number")
class SizedNumber(Sized):
    """The one number that the formula computes, as a tensor without axes."""

    dtype: DType = FLOAT32

    def infer_dtype(self, *inputs: Type) -> DType:
        return self.dtype

    def infer(self, *data: Type) -> Shape:
        count = len(self.evaluate([each.shape for each in data], lambda *_: 1))
        require(count == 1, f"the formula must compute one number, not {count}")
        return ()

    def run(self, *data: Array) -> Array:
        return np.array(self.numbers(data)[0])


@operator("_sized_reshape")
class SizedReshape(Sized):
    """Reshapes the first input to the sizes that the formula computes. One of them may be -1."""

    def infer(self, *data: Type) -> Shape:
        return fit_shape(data[0].shape, self.dims(data))

    def run(self, *data: Array) -> Array:
        return data[0].reshape(list(map(int, self.numbers(data))))


@operator("_sized_broadcast")
class SizedBroadcast(Sized):
    """Broadcasts the first input against the sizes that the formula computes."""

    def infer(self, *data: Type) -> Shape:
        return broadcast(data[0].shape, self.dims(data))

    def run(self, *data: Array) -> Array:
        return np.broadcast_to(data[0], np.broadcast_shapes(data[0].shape, tuple(map(int, self.numbers(data)))))


@operator("_sized_slice")
class SizedSlice(Sized):
    """Slices one axis of the first input as Python does. The formula computes the start and the end."""

    axis: int
    step: int = 1

    def infer(self, *data: Type) -> Shape:
        axis, bounds = normalize_axis(self.axis, data[0].ndim), self.dims(data)
        require(len(bounds) == 2 and self.step > 0, "the formula must compute two numbers, and step must be positive")
        size, (start, end) = data[0].shape[axis], bounds
        if isinstance(size, int) and isinstance(start, int) and isinstance(end, int):
            return replace_dims(data[0].shape, {axis: len(range(size)[start : end : self.step])})
        return replace_dims(data[0].shape, {axis: Size()})

    def run(self, *data: Array) -> Array:
        start, end = map(int, self.numbers(data))
        return data[0].take(range(data[0].shape[self.axis])[start : end : self.step], self.axis)
