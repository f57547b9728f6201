"""Cells: `output, states = cell(inputs, states)` is one step, and `unroll` is a whole sequence."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from symbols import ndarray, symbol
from symbols.core.errors import require
from symbols.dsl.nesting import flatten
from symbols.gluon.block import Block, HybridBlock
from symbols.gluon.parameter import ParameterDict
from symbols.gluon.rnn import sequences
from symbols.name import Prefix
from symbols.ndarray import NDArray


class RecurrentCell(Block):
    """A subclass defines one step, and `state_info`."""

    _counter = _init_counter = -1
    """The numbers of the last step and of the last state that was made, which go into the names of nodes."""

    def reset(self) -> None:
        """Starts a new sequence."""
        self._counter = self._init_counter = -1
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """For each state, the arguments that make it, such as its `shape`."""
        raise NotImplementedError(f"{type(self).__name__} should define state_info")

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any) -> list[Any]:
        """The first states, each made by `func`."""
        states = []
        for info in self.state_info(batch_size):
            self._init_counter += 1
            states.append(func(name=f"{self.prefix}begin_state_{self._init_counter}", **(info or {}) | kwargs))
        return states

    def __call__(self, *args: Any) -> Any:
        self._counter += 1
        return super().__call__(*args)

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: list[Any] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        """Runs `length` steps over a tensor or a list of steps, and returns the outputs and the last states.

        The outputs are one tensor with `merge_outputs`, a list with `False`, and whichever is at hand with `None`.
        With `valid_length`, each sample stops at its own length, and its later outputs are zero.
        """
        require("T" in layout and "N" in layout, f"layout {layout!r} needs a T for time and an N for the batch")
        self.reset()
        if begin_state is None:
            first = flatten(inputs)[0]
            batch_axis = layout.find("N") if sequences.is_merged(inputs) else 0
            if isinstance(first, NDArray):
                begin_state = self.begin_state(
                    batch_size=first.shape[batch_axis], dtype=first.dtype, func=ndarray.zeros
                )
            else:
                begin_state = self.begin_state(batch_size=0, func=symbol.zeros)  # inference finds the batch size
        outputs, states = self._unroll(length, inputs, begin_state, layout, valid_length)
        return sequences.arranged(outputs, length, layout.find("T"), merge_outputs), states

    def _unroll(self, length: int, inputs: Any, states: list[Any], layout: str, valid_length: Any) -> tuple[Any, Any]:
        F, axis = sequences.namespace_of(inputs), layout.find("T")
        outputs, history = [], []
        for step in sequences.as_steps(inputs, length, axis):
            output, states = self(step, states)
            outputs.append(output)
            history.append(states)
        if valid_length is not None:
            states = [F.SequenceLast(F.stack(*series), valid_length, True) for series in zip(*history)]
        return sequences.masked(outputs, axis, valid_length), states

    def _get_activation(self, F: Any, x: Any, activation: Any, **kwargs: Any) -> Any:
        """Applies an activation that is given by its name, or as a block."""
        return F.Activation(x, act_type=activation, **kwargs) if isinstance(activation, str) else activation(x)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell whose step is a `hybrid_forward(F, inputs, states)`."""


class _GatedCell(HybridRecurrentCell):
    _gates: int
    _state_count = 1

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._hidden_size, self._input_size = hidden_size, input_size
        rows = self._gates * hidden_size
        for name, shape, init in (
            ("i2h_weight", (rows, input_size), i2h_weight_initializer),
            ("h2h_weight", (rows, hidden_size), h2h_weight_initializer),
            ("i2h_bias", (rows,), i2h_bias_initializer),
            ("h2h_bias", (rows,), h2h_bias_initializer),
        ):
            setattr(self, name, self.params.get(name, shape=shape, init=init, allow_deferred_init=True))

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [{"shape": (batch_size, self._hidden_size), "__layout__": "NC"} for _ in range(self._state_count)]

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any], **weights: Any) -> tuple[Any, list[Any]]:
        step, rows = f"t{self._counter}_", self._gates * self._hidden_size
        from_input, from_state = (
            F.FullyConnected(x, weights[f"{part}_weight"], weights[f"{part}_bias"], num_hidden=rows, name=step + part)
            for part, x in (("i2h", inputs), ("h2h", states[0]))
        )
        # The nodes in between are numbered within the step, so that no two steps give the same name.
        with Prefix(self.prefix + step):
            states = self._next_states(F, from_input, from_state, states)
        return states[0], states

    def _next_states(self, F: Any, from_input: Any, from_state: Any, states: list[Any]) -> list[Any]:
        raise NotImplementedError


class RNNCell(_GatedCell):
    """A plain cell. After `activation` it takes the arguments of `GRUCell`."""

    _gates = 1

    def __init__(self, hidden_size: int, activation: Any = "tanh", *args: Any, **kwargs: Any) -> None:
        super().__init__(hidden_size, *args, **kwargs)
        self._activation = activation

    def _alias(self) -> str:
        return "rnn"

    def _next_states(self, F: Any, from_input: Any, from_state: Any, states: list[Any]) -> list[Any]:
        return [self._get_activation(F, from_input + from_state, self._activation, name="out")]


class LSTMCell(_GatedCell):
    """An LSTM cell, whose states are its output and its memory. It takes the arguments of `GRUCell` too."""

    _gates, _state_count = 4, 2

    def __init__(
        self, *args: Any, activation: Any = "tanh", recurrent_activation: Any = "sigmoid", **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._activation, self._recurrent_activation = activation, recurrent_activation

    def _alias(self) -> str:
        return "lstm"

    def _next_states(self, F: Any, from_input: Any, from_state: Any, states: list[Any]) -> list[Any]:
        gate, squash = self._recurrent_activation, self._activation
        parts = zip(F.split(from_input + from_state, num_outputs=4), (gate, gate, squash, gate), "ifco")
        admit, forget, candidate, emit = (self._get_activation(F, x, kind, name=name) for x, kind, name in parts)
        memory = F.elemwise_add(forget * states[1], admit * candidate, name="state")
        return [F.elemwise_mul(emit, self._get_activation(F, memory, squash), name="out"), memory]


class GRUCell(_GatedCell):
    """A GRU cell, in the form that resets the state after multiplying it by its weights."""

    _gates = 3

    def _alias(self) -> str:
        return "gru"

    def _next_states(self, F: Any, from_input: Any, from_state: Any, states: list[Any]) -> list[Any]:
        resets, updates, (fresh, recalled) = zip(*(F.split(x, num_outputs=3) for x in (from_input, from_state)))
        reset, update = (F.sigmoid(a + b) for a, b in (resets, updates))
        return [F.elemwise_add((1 - update) * F.tanh(fresh + reset * recalled), update * states[0], name="out")]
