"""Trying input shapes on a graph, by inference alone."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from mx2onnx.exporter.inputs.spec import Axes, Input
from mx2onnx.exporter.source import Source
from symbols.core.dims import Dim, Size, Type
from symbols.core.errors import GraphError
from symbols.core.graph import Output
from symbols.core.infer import infer

# A search ends after this many trials, or after this many nodes in all. Counts, since the result must repeat.
_FEWEST_TRIALS = 40
_NODE_BUDGET = 100_000


class Fitter:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.obstacle: GraphError | None = None
        """Of all failed trials, the complaint that came from deepest in the graph."""
        self._depths: dict[object, int] = {node: depth for depth, node in enumerate(source.graph.steps)}
        self._trials_left = max(_FEWEST_TRIALS, _NODE_BUDGET // (len(self._depths) + 20))

    @property
    def is_exhausted(self) -> bool:
        return self._trials_left <= 0

    def types(self, inputs: Sequence[Input], sizes: Mapping[str, int] | None = None) -> dict[Output, Type]:
        """The type of each tensor, with some of the named axes at the given sizes."""
        self._trials_left -= 1
        named: dict[str, Dim] = dict(sizes or {})
        given = {name: Type(x.shape, x.dtype) for name, x in self.source.weights.items()}
        return infer(self.source.graph, given | {each.name: each.type(named) for each in inputs})

    def settle(self, inputs: Sequence[Input]) -> list[Input]:
        """The inputs, with all that the graph and its weights fix of them. Axes that must be equal get one name."""
        types = {x.node.name: each for x, each in self.types(inputs).items() if x.node.is_variable}
        names: dict[Size, str] = {}
        taken = set(axis_names(inputs))

        def name_of(size: Size, *wishes: str) -> str:
            if size not in names:
                spares = (f"{wishes[-1]}_{count}" for count in itertools.count(1))
                names[size] = size.name or next(x for x in itertools.chain(wishes, spares) if x not in taken)
                taken.add(names[size])
            return names[size]

        def axes_of(name: str) -> Axes:
            shape = types[name].shape
            return tuple(
                name_of(dim, letter, f"{name}_{axis}") if isinstance(dim, Size) else dim
                for axis, (dim, letter) in enumerate(zip(shape, _letters(shape)))
            )

        return [
            replace(x, shape=axes_of(x.name) if types[x.name].has_shape else None, dtype=types[x.name].dtype)
            for x in inputs
        ]

    def broadcast_clues(self, inputs: Sequence[Input], names: Collection[str]) -> tuple[dict[str, int], bool]:
        """For the named inputs: the sizes that their axes are broadcast against, and whether they gain axes by it."""
        types = [each for x, each in self.types(inputs).items() if x.node.is_variable and x.name in names]
        sizes = [(dim, each.ndim) for each in types for dim in each.shape if isinstance(dim, Size)]
        likely = {size.name: size.likely for size, _ in sizes if size.name and size.likely}
        return likely, any(size.lifted_rank == rank for size, rank in sizes)

    def try_settle(self, inputs: Sequence[Input]) -> list[Input] | None:
        try:
            return self.settle(inputs)
        except GraphError as error:
            self._note(error)
            return None

    def admits(self, inputs: Sequence[Input], sizes: Mapping[str, int]) -> bool:
        try:
            self.types(inputs, sizes)
        except GraphError as error:
            self._note(error)
            return False
        return True

    def _note(self, error: GraphError) -> None:
        if not self.obstacle or self._depths.get(error.place, -1) > self._depths.get(self.obstacle.place, -1):
            self.obstacle = error


def axis_names(inputs: Sequence[Input]) -> list[str]:
    return list(dict.fromkeys(dim for each in inputs for dim in each.shape or () if isinstance(dim, str)))


def _letters(shape: Sequence[Dim]) -> Sequence[str]:
    """What people call the axes: an image has its channels first, unless only its last size is fixed."""
    if len(shape) not in (4, 5):
        return ["N", "T", *"C" * len(shape)]
    spatial = "DHW"[5 - len(shape) :]
    return f"N{spatial}C" if isinstance(shape[1], Size) and isinstance(shape[-1], int) else f"NC{spatial}"
