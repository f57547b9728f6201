"""The equations of recurrent cells, which the cells of `mx.rnn` and of Gluon share.

Each function takes the cell's two projections, one of its input and one of its previous output, which have the values
of all gates along `axis`. It returns the next states, of which the first is the cell's output.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TypeAlias

from symbols.core.errors import require
from symbols.dsl.tensor import Tensor
from symbols.rnn.sequences import States

Activation: TypeAlias = str | Callable[[Tensor], Tensor]


def activate(F: ModuleType, x: Tensor, activation: Activation, name: str | None = None) -> Tensor:
    """Apply an activation that is given by its name or as a function."""
    return F.Activation(x, act_type=activation, name=name) if isinstance(activation, str) else activation(x)


def rnn_step(
    F: ModuleType, from_input: Tensor, from_state: Tensor, states: States, activation: Activation, axis: int = 1
) -> list[Tensor]:
    return [activate(F, from_input + from_state, activation, "out")]


def lstm_step(
    F: ModuleType,
    from_input: Tensor,
    from_state: Tensor,
    states: States,
    activation: Activation,
    axis: int = 1,
    *,
    gate_activation: Activation = "sigmoid",
) -> list[Tensor]:
    parts = F.split(from_input + from_state, num_outputs=4, axis=axis)
    input_gate = activate(F, parts[0], gate_activation, "i")
    forget_gate = activate(F, parts[1], gate_activation, "f")
    candidate = activate(F, parts[2], activation, "c")
    output_gate = activate(F, parts[3], gate_activation, "o")
    memory = F.elemwise_add(forget_gate * states[1], input_gate * candidate, name="state")
    output = F.elemwise_mul(output_gate, activate(F, memory, activation), name="out")
    return [output, memory]


def gru_step(
    F: ModuleType, from_input: Tensor, from_state: Tensor, states: States, activation: Activation, axis: int = 1
) -> list[Tensor]:
    """The reset gate is applied after the state has been multiplied by its weights, as in cuDNN."""
    input_reset, input_update, input_new = F.split(from_input, num_outputs=3, axis=axis)
    state_reset, state_update, state_new = F.split(from_state, num_outputs=3, axis=axis)
    reset, update = F.sigmoid(input_reset + state_reset), F.sigmoid(input_update + state_update)
    candidate = activate(F, input_new + reset * state_new, activation)
    return [F.elemwise_add((1 - update) * candidate, update * states[0], name="out")]


def state_window(kernel: Sequence[int], dilate: Sequence[int]) -> dict[str, Sequence[int]]:
    """Return the attributes of a convolution that keeps the size of a convolutional cell's state."""
    require(all(size % 2 for size in kernel), f"h2h_kernel must have odd sizes, but is {kernel}")
    return {"kernel": kernel, "dilate": dilate, "pad": [step * (size // 2) for size, step in zip(kernel, dilate)]}


@dataclass(frozen=True)
class CellKind:
    """What distinguishes plain, LSTM and GRU cells."""

    name: str
    step: Callable[[ModuleType, Tensor, Tensor, States, Activation, int], list[Tensor]]
    gate_names: tuple[str, ...]
    """What `mx.rnn` adds to a weight's name for each gate."""
    state_count: int


RNN = CellKind("rnn", rnn_step, ("",), state_count=1)
LSTM = CellKind("lstm", lstm_step, ("_i", "_f", "_c", "_o"), state_count=2)
GRU = CellKind("gru", gru_step, ("_r", "_z", "_o"), state_count=1)
