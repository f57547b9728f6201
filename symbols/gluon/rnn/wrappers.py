"""Cells that are made of other cells, or that stand between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from symbols import ndarray
from symbols.core.errors import GraphError
from symbols.gluon.base import Container
from symbols.gluon.parameter import ParameterDict
from symbols.gluon.rnn import sequences
from symbols.gluon.rnn.rnn_cell import HybridRecurrentCell, RecurrentCell


class _Compound(RecurrentCell):
    """Its states are those of its children, one after another."""

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [info for cell in self._children.values() for info in cell.state_info(batch_size)]

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any) -> list[Any]:
        cells = self._children.values()
        return [state for cell in cells for state in cell.begin_state(batch_size=batch_size, func=func, **kwargs)]

    def _with_states(self, states: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
        remaining = iter(states)
        return ((cell, [next(remaining) for _ in cell.state_info()]) for cell in self._children.values())


class SequentialRNNCell(_Compound, Container):
    """A stack of cells, each reading the outputs of the one before."""

    def _chain(self, run: Callable[[Any, Any, list[Any]], Any], x: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        following = []
        for cell, own in self._with_states(states):
            x, own = run(cell, x, own)
            following += own
        return x, following

    def forward(self, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        return self._chain(lambda cell, x, own: cell(x, own), inputs, states)

    def _unroll(self, length: int, inputs: Any, states: list[Any], layout: str, valid_length: Any) -> tuple[Any, Any]:
        return self._chain(lambda cell, x, own: cell.unroll(length, x, own, layout, None, valid_length), inputs, states)


class HybridSequentialRNNCell(SequentialRNNCell, HybridRecurrentCell):
    """A stack of hybrid cells."""


class BidirectionalCell(_Compound, HybridRecurrentCell):
    """Runs one cell forwards and another backwards, and joins their outputs. It can only be unrolled."""

    def __init__(self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_") -> None:
        super().__init__(prefix="")
        self.register_child(l_cell, "l_cell")
        self.register_child(r_cell, "r_cell")
        self._output_prefix = output_prefix

    def forward(self, *args: Any) -> Any:
        raise GraphError("a BidirectionalCell needs the whole sequence; call unroll")

    def _unroll(self, length: int, inputs: Any, states: list[Any], layout: str, valid_length: Any) -> tuple[Any, Any]:
        F, axis = sequences.namespace_of(inputs), layout.find("T")
        steps = sequences.as_steps(inputs, length, axis)
        (left, left_states), (right, right_states) = self._with_states(states)
        ahead, left_states = left.unroll(length, steps, left_states, layout, False, valid_length)
        backwards = sequences.reversed_steps(steps, valid_length)
        behind, right_states = right.unroll(length, backwards, right_states, layout, False, valid_length)
        pairs = enumerate(zip(ahead, sequences.reversed_steps(behind, valid_length)))
        outputs = [F.concat(*pair, dim=1, name=f"{self._output_prefix}t{step}") for step, pair in pairs]
        return sequences.masked(outputs, axis, valid_length), left_states + right_states


class DropoutCell(HybridRecurrentCell):
    """Passes its input through, as dropout does in inference."""

    def __init__(
        self, rate: float, axes: tuple[int, ...] = (), prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params)

    def _alias(self) -> str:
        return "dropout"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return []

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        return inputs, states

    def _unroll(self, length: int, inputs: Any, states: list[Any], layout: str, valid_length: Any) -> tuple[Any, Any]:
        return inputs, states


class ModifierCell(_Compound, HybridRecurrentCell):
    """The base of cells that change what another one does, with its weights and states."""

    def __init__(self, base_cell: RecurrentCell) -> None:
        super().__init__(prefix=base_cell.prefix + self._alias())
        self.base_cell = base_cell

    @property
    def params(self) -> ParameterDict:
        return self.base_cell.params


class ZoneoutCell(ModifierCell):
    """Runs its cell unchanged, as zoneout does in inference."""

    def __init__(self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0) -> None:
        super().__init__(base_cell)

    def _alias(self) -> str:
        return "zoneout"

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        return self.base_cell(inputs, states)


class ResidualCell(ModifierCell):
    """Adds the input of its cell to the output."""

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        output, states = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=f"t{self._counter}_fwd"), states

    def _unroll(self, length: int, inputs: Any, states: list[Any], layout: str, valid_length: Any) -> tuple[Any, Any]:
        F, axis = sequences.namespace_of(inputs), layout.find("T")
        outputs, states = self.base_cell.unroll(length, inputs, states, layout, False, valid_length)
        sums = [F.elemwise_add(*pair) for pair in zip(outputs, sequences.as_steps(inputs, length, axis))]
        return sequences.masked(sums, axis, valid_length), states
