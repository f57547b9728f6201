"""How an operator is declared, and the table of all operators.

An operator is a class. Its annotated fields are its attributes, in MXNet's order, and the parameters of its `run` are
its inputs. Everything else (parsing, the `sym.` and `nd.` functions, the docs) is derived from that.
"""

from __future__ import annotations

import copy
import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, dataclass_transform, get_origin, get_type_hints

import numpy as np

from symbols.core import attrs, limits
from symbols.core.dims import FLOAT32, Array, Dim, DType, Shape, Type
from symbols.core.errors import GraphError, ShapeError, UnsupportedError, located, require, suggestion

if TYPE_CHECKING:
    from symbols.core.graph import Graph

T = TypeVar("T")
Declared = TypeVar("Declared", bound="type[Operator]")

OPERATORS: dict[str, type[Operator]] = {}
"""Every operator, under its name and under each of its aliases."""

# Hints to MXNet's back ends, which never change a result.
_HINTS = {"ctx", "cudnn_off", "cudnn_tune", "forward_stype", "mkldnn_off", "num_args", "sparse_grad", "workspace"}

_USUAL_WEIGHT_NAMES = ("weight", "bias", "gamma", "beta", "moving_mean", "moving_var", "parameters")


class _Context:
    """What an operator knows besides its attributes."""

    subgraphs: tuple[Graph, ...] = ()
    numpy_shapes: bool = False
    """Whether the graph was saved in NumPy mode, where a size of 0 means empty and not unknown."""


@dataclass_transform(kw_only_default=True, eq_default=False)
class Operator(_Context):
    """An operator with its attributes. A subclass defines `infer` and `run`, both with one parameter for each input."""

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    auxiliary: ClassVar[tuple[str, ...]] = ()
    """The inputs that MXNet lists as auxiliary states."""
    any_dtype: ClassVar[tuple[str, ...]] = ()
    """The inputs, such as indices, that need not share the element type of the rest."""
    floats_only: ClassVar[bool] = False
    """Whether integers are refused as the inputs' shared element type."""
    is_foldable: ClassVar[bool] = True
    """Whether an export may store the result in its place when the inputs are constants."""
    has_label: ClassVar[bool] = False
    """Whether there is a last input, `label`, that only training reads. No method is given it."""
    weight_inputs: ClassVar[tuple[str, ...]] = _USUAL_WEIGHT_NAMES
    """The inputs that hold learned parameters."""
    shape_inputs: ClassVar[tuple[str, ...]] = ()
    """The inputs of which only the shape is read. They come after the others."""
    copies_values: ClassVar[bool] = False
    """Whether the result is the inputs' values, only reshaped, joined or cast. If it is a weight, so are they."""
    is_range: ClassVar[bool] = False
    """Whether the result counts positions, as `arange` does."""
    is_inequality: ClassVar[bool] = False
    """Whether it tests `<`, `<=`, `>` or `>=`. An input that is compared with a range is a sequence length."""
    is_sum: ClassVar[bool] = False
    """Whether it adds up elements. An input whose sum is used as a length or an index is a mask."""

    infer: ClassVar[Callable[..., Shape | list[Shape]]]
    """From the inputs' `Type`s to the output's shape, or a list of them. It checks and fills in the inputs' too."""
    run: ClassVar[Callable[..., Array | Sequence[Array]]]
    """From arrays to an array, or a list of them. It leaves its inputs alone; its results are cast for it."""

    def __init__(self, **values: Any) -> None:
        for name in values.keys() - self.fields().keys():
            raise GraphError(f"there is no attribute {name!r}{suggestion(name, self.fields())}")
        self.__dict__.update(values)
        for name in self.fields():
            require(hasattr(self, name), f"attribute {name!r} is missing")
        self.validate()

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in self.attributes().items())})"

    def attributes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fields()}

    def validate(self) -> None:
        """Refuse attributes that parse, and make no sense."""

    def takes(self, name: str) -> bool:
        """Whether these attributes call for the optional input `name`, which is one that defaults to `None`."""
        return True

    def output_count(self) -> int:
        return 1

    def output_names(self) -> Sequence[str]:
        count = self.output_count()
        return ["output"] if count == 1 else [f"output{index}" for index in range(count)]

    def infer_dtype(self, *inputs: Any) -> DType | list[DType]:
        """The element type of all outputs, or of each. It reads no shape.

        By default the inputs share one, which the result has too unless a `dtype` attribute says otherwise.
        """
        named = zip(self.parameters(), inputs) if self.any_dtype else (("", each) for each in inputs)
        tied = [each for name, each in named if each is not None and name not in self.any_dtype]
        common = next((each.dtype for each in tied if each.has_dtype), FLOAT32)
        require(common.kind == "f" or not self.floats_only, f"it needs floating-point inputs, and is given {common}")
        for each in tied:
            each.expect_dtype(common)
        declared = getattr(self, "dtype", None)
        return declared if isinstance(declared, np.dtype) else common

    def infer_backwards(self, results: Sequence[Type], *inputs: Any) -> None:
        """Fill in sizes of the inputs from what later nodes fix of the results, where no shared `Size` does that."""

    def label_shape(self, data: Type) -> Shape:
        return data.shape

    def index_limits(self, *inputs: Any) -> dict[str, Dim]:
        """The inputs that hold indices or lengths, each with the size that its values stay below, given the `Type`s."""
        return {}

    def inner_rounding(self, *inputs: Any) -> float:
        """How far two right results may be apart on these arrays, through rounding that no input takes part in."""
        return 0.0

    def is_random(self) -> bool:
        """Whether the result is sampled, so that it can be neither folded nor compared."""
        return False

    def samples(self) -> bool:
        """Whether it is random itself, or anything in its subgraphs is."""
        return self.is_random() or any(node.op.samples() for graph in self.subgraphs for node in graph.steps)

    def is_open(self) -> bool:
        """Whether the attributes leave a size of the result to be inferred from its use; see `sized`."""
        return False

    def sized(self, shape: Shape) -> Self:
        """An open operator, once inference has found the shape of its result."""
        return self.replace(shape=shape)

    def replace(self, **values: Any) -> Self:
        changed = copy.copy(self)
        changed.__dict__.update(values)
        return changed

    # The rest is derived from the declaration.

    @classmethod
    @functools.cache
    def fields(cls) -> dict[str, Any]:
        """The attributes, with their annotations."""
        hints = get_type_hints(cls, localns={"Graph": object})
        hints = {name: hint for name, hint in hints.items() if ClassVar not in (hint, get_origin(hint))}
        return {name: hint for name, hint in hints.items() if name not in _Context.__annotations__}

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, inspect.Parameter]:
        """Every input that the operator may compute on."""
        return dict(list(inspect.signature(cls.run).parameters.items())[1:])

    @classmethod
    @functools.cache
    def is_variadic(cls) -> bool:
        return any(each.kind is each.VAR_POSITIONAL for each in cls.parameters().values())

    @classmethod
    def parse(cls, texts: Mapping[str, str], subgraphs: Sequence[Graph] = (), numpy_shapes: bool = False) -> Self:
        """Make the operator from attribute strings. One that is unknown might change the result, and is refused."""
        fields, values = cls.fields(), dict[str, Any]()
        for name, text in texts.items():
            if name in fields:
                with located(f"attribute {name!r}"):
                    values[name] = attrs.parse(text, fields[name])
            elif fields and name not in _HINTS and not name.startswith("__"):
                values[name] = text
        op = cls.__new__(cls)
        op.subgraphs, op.numpy_shapes = tuple(subgraphs), numpy_shapes
        cls.__init__(op, **values)
        return op

    def input_names(self) -> list[str]:
        """The inputs that these attributes call for; a variadic one is left out."""
        fixed = [each for each in self.parameters().values() if each.kind is not each.VAR_POSITIONAL]
        names = [each.name for each in fixed if each.default is not None or self.takes(each.name)]
        return names + ["label"] * self.has_label

    def spread(self, operands: Sequence[T]) -> list[T | None]:
        """Arrange a node's operands as arguments: `None` stands for each optional input that it does not take."""
        names = self.input_names()[: -1 if self.has_label else None]
        if self.is_variadic():
            require(len(operands) >= max(len(names), 1), "it has too few inputs")
            return list(operands)
        require(len(operands) == len(names), f"it takes the inputs ({', '.join(names)}), and has {len(operands)}")
        given = dict(zip(names, operands))
        return [given.get(name) for name in self.parameters()]

    def result_dtypes(self, *operands: Type) -> list[DType]:
        dtypes = self.infer_dtype(*self.spread(operands))
        for each in operands:
            each.default_dtype(FLOAT32)
        return dtypes if isinstance(dtypes, list) else [dtypes] * self.output_count()

    def result_shapes(self, *operands: Type) -> list[Shape]:
        shapes = self.infer(*self.spread(operands))
        shapes = shapes if isinstance(shapes, list) else [shapes]
        if any(isinstance(dim, int) and dim < 0 for shape in shapes for dim in shape):
            raise ShapeError(f"inputs of shape {', '.join(str(each.shape) for each in operands)} are too small for it")
        if any(math.prod(dim or 1 for dim in shape if type(dim) is int) > limits.ELEMENTS for shape in shapes):
            raise ShapeError(f"a result of shape {shapes[0]} is past the limit of {limits.ELEMENTS:,} elements")
        return shapes

    def result_types(self, *operands: Type) -> list[Type]:
        dtypes = self.result_dtypes(*operands)
        return [Type(*pair) for pair in zip(self.result_shapes(*operands), dtypes, strict=True)]

    def compute(self, *operands: Array) -> list[Array]:
        """Check the arrays, so that no kernel is given shapes it cannot take, and run."""
        names = [f"input {name!r}" for name in self.input_names()] + ["an input"] * len(operands)
        types = self.result_types(*(Type(x.shape, x.dtype, name) for x, name in zip(operands, names)))
        with np.errstate(all="ignore"):
            results: Any = self.run(*self.spread(operands))
            results = results if isinstance(results, list | tuple) else [results]
            arrays = [np.asarray(x).astype(each.dtype, copy=False) for x, each in zip(results, types, strict=True)]
        for array, each in zip(arrays, types):
            each.name = "the result"
            each.expect(*array.shape)
        return arrays


class Composer(Generic[T]):
    """Applies operators to types, arrays or ONNX values alike: `F.sum(x, axis=(1,))`, or `F(operator, x)`.

    Attributes are given as the operator's fields hold them. An input that is `None` is left out.
    """

    def __init__(self, apply: Callable[..., list[T]]) -> None:
        self._apply = apply

    def __call__(self, op: Operator, *inputs: T | None) -> Any:
        results = self._apply(op, *(each for each in inputs if each is not None))
        return results[0] if len(results) == 1 else results

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *inputs, **values: self(lookup(name)(**values), *inputs)


class Composite(Operator):
    """An operator that is a composition of others. Its `compose(F, *inputs)` serves inference, engine and export."""

    compose: ClassVar[Callable[..., Any]]

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, inspect.Parameter]:
        return dict(list(inspect.signature(cls.compose).parameters.items())[2:])

    def infer(self, *inputs: Any, **_: Any) -> Any:
        results = self.compose(Composer(Operator.result_types), *inputs)
        return [each.shape for each in results] if isinstance(results, list) else results.shape

    def run(self, *inputs: Any, **_: Any) -> Any:
        return self.compose(Composer(Operator.compute), *inputs)


def operator(name: str, *aliases: str) -> Callable[[Declared], Declared]:
    """Enter an `Operator` subclass in the table. A `Custom` operator goes by the name `Custom:<op_type>`."""

    def enter(declared: Declared) -> Declared:
        declared.name, declared.aliases = name, aliases
        OPERATORS.update(dict.fromkeys((name, *aliases), declared))
        return declared

    return enter


def variant(family: Declared, name: str, *aliases: str, **members: Any) -> Declared:
    """Enter one row of a family's table: a subclass that differs in `members`. Functions among them take no `self`."""
    body = {key: staticmethod(value) if callable(value) else value for key, value in members.items()}
    declared: Any = type(name, (family,), {"__doc__": family.__doc__, "__module__": family.__module__, **body})
    return operator(name, *aliases)(declared)


def lookup(name: str) -> type[Operator]:
    if name not in OPERATORS:
        raise UnsupportedError(f"operator {name!r} is not supported{suggestion(name, OPERATORS)}")
    return OPERATORS[name]
