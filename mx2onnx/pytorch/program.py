"""A translated model: statements that compute values, and the layers and weights that they use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from mx2onnx.pytorch.code import Code, literal, nn, settings, subexpressions, torch, unless
from mx2onnx.pytorch.naming import Words, node_words
from symbols.core.dims import FLOAT32, Array, Type, Typed
from symbols.core.graph import Node, Output

CodeT = TypeVar("CodeT", bound=Code)


@dataclass(frozen=True)
class Stored:
    """An array for the weights file: one of the checkpoint's, or the elements of some of them in another arrangement.

    Attributes:
        sources: The names of those weights.
        arrangement: Tells the arrangements of the same sources apart. It is `None` for a weight as it was saved.
        is_trainable: Whether MXNet's training would change it.
    """

    array: Array = field(compare=False)
    sources: tuple[str, ...] = ()
    arrangement: Hashable = None
    is_trainable: bool = True


class Value(Typed, Code):
    """A variable of the generated code. It usually holds a tensor, and then has a `shape`, a `dtype` and an `ndim`.

    Those three are what is known during the conversion. In the generated code, use `x.size(axis)` or `x.sizes`.

    Attributes:
        statement: What assigns it, unless it is a parameter or a weight.
        stored: Its content, if it holds nothing but weights.
        uncast: The value that this one is a cast of, if only MXNet's choice of types made that necessary.
    """

    def __init__(self, found: Type | None = None, words: Words = ()) -> None:
        super().__init__("value")
        self.type, self.words = found or Type(), words
        self.statement: Statement | None = None
        self.stored: Stored | None = None
        self.uncast: Value | None = None

    @property
    def sizes(self) -> list[Code | int]:
        """The size of each axis. Only those of a weight are numbers, so that the code works for any input size."""
        return [*self.stored.array.shape] if self.stored else [self.size(axis) for axis in range(self.ndim)]


class Member(Code):
    """An attribute of a module.

    Attributes:
        words: Its name in MXNet.
        constructor: The expression that creates it.
        state: Its arrays in the weights file, by their keys below its own.
        is_main: Whether it is a block or a layer with a weight matrix. A line of code usually starts with one.
    """

    words: Words
    constructor: Code
    state: Mapping[str, Stored]
    is_main = False


class Layer(Member):
    """A module, such as `nn.Conv2d`."""

    def __init__(self, words: Words, constructor: Code, state: Mapping[str, Stored]) -> None:
        super().__init__("self.layer")
        self.words, self.constructor, self.state = words, constructor, state
        self.is_main = any(stored.array.ndim > 1 for stored in state.values())


class Weight(Value, Member):
    """One of the checkpoint's arrays. It becomes a parameter or a buffer if code reads it, and not only a `Layer`."""

    def __init__(self, words: Words, stored: Stored) -> None:
        array = stored.array
        super().__init__(Type(array.shape, array.dtype), words)
        self.stored, self.state = stored, {"": stored}
        shape = array.shape[0] if array.ndim == 1 else array.shape
        zeros = torch.zeros(*settings(shape=shape), dtype=unless(FLOAT32, array.dtype))
        self.constructor = nn.Parameter(zeros) if stored.is_trainable else nn.Buffer(zeros)


class Statement:
    """An assignment. If there are several targets, the expression gives a tuple.

    Attributes:
        node: The MXNet node that it comes from, unless it calls a block.
        reads: The values that it reads, each with the number of times. Those of a block count as its own.
        members: The same for layers and weights.
        size: How many statements it stands for.
    """

    def __init__(self, targets: Sequence[Value], code: Code, node: Node | None = None) -> None:
        self.targets, self.code, self.node = targets, code, node
        self.reads, self.members, self.size = Counter[Value](), Counter[Member](), 1
        self.functions: list[Function] = []
        for part in subexpressions(code):
            if isinstance(part, Member):
                self.members[part] += 1
            elif isinstance(part, Value):
                self.reads[part] += 1
            elif isinstance(part, Function):
                self.functions.append(part)
                self.reads += free_values([*part.statements, part.returning], part.parameters)
                self.members += total(inner.members for inner in [*part.statements, part.returning])

    @cached_property
    def words(self) -> Words:
        return node_words(self.node) if self.node else ()

    @property
    def has_main_layer(self) -> bool:
        return any(member.is_main for member in self.members)

    @property
    def is_random(self) -> bool:
        return self.node is not None and self.node.op.contains_random()


class Function(Code):
    """The `forward` of a module, or a function inside it for the body of a loop or a branch.

    Attributes:
        values: If it was translated from an MXNet graph, the value of each of that graph's tensors.
    """

    def __init__(
        self,
        name: str,
        parameters: Sequence[Value],
        statements: list[Statement],
        results: Sequence[Value],
        values: Mapping[Output, Value] | None = None,
    ) -> None:
        super().__init__(name)
        self.name, self.parameters, self.statements, self.results = name, parameters, statements, results
        self.values = values or {}
        self.returning = Statement([], results[0] if len(results) == 1 else literal(tuple(results)))


@dataclass(frozen=True)
class Program:
    """A model as one flat function.

    Attributes:
        subgraphs: The function for each subgraph of a loop or a branch, by its node and its index there.
    """

    forward: Function
    subgraphs: Mapping[tuple[Node, int], Function]


def total(counters: Iterable[Counter[CodeT]]) -> Counter[CodeT]:
    result = Counter[CodeT]()
    for counter in counters:
        result.update(counter)
    return result


def free_values(statements: Sequence[Statement], parameters: Iterable[Value] = ()) -> Counter[Value]:
    """The values that some statements read and do not assign."""
    local = {*parameters, *(target for statement in statements for target in statement.targets)}
    reads = total(statement.reads for statement in statements)
    return Counter({value: count for value, count in reads.items() if value not in local})
