"""The rule for LSTM and GRU layers."""

from __future__ import annotations

from typing import NamedTuple

from symbols.core.dims import Array
from symbols.core.graph import Node, Output
from symbols.ops.recurrent import RNN
from symbols.runtime.kernels.simd import cells, epilogue, product
from symbols.runtime.tuned.dispatch import rule
from symbols.runtime.tuned.planner import Planner


class _Matrices(NamedTuple):
    input: product.Right
    hidden: product.Right


@rule(RNN)
def recurrent(
    planner: Planner,
    node: Node,
    op: RNN,
    data: Output,
    parameters: Output,
    state: Output,
    state_cell: Output | None,
    sequence_length: Output | None,
) -> bool:
    if op.cell not in ("lstm", "gru") or op.projection_size or op.state_range or sequence_length:
        return False
    source, first_states, width = planner.contiguous(data), planner.contiguous(state), planner.shape(data)[2]
    layers = planner.constants.pack(
        (node, width), [parameters], lambda: _pack(op, planner.constants[parameters], width)
    )
    result, *finals = (planner.allocate(output) for output in node.outputs)
    # The cells update their memory in place, so it can be the last output, which is the final memory.
    memory = finals[-1] if finals else planner.temporary(first_states.shape)
    planner.copy(memory, planner.read(state_cell or state))
    gates = planner.temporary([len(source) + 1, source.shape[1], op.rows])
    for depth, layer in enumerate(layers):
        target = result if layer is layers[-1] else planner.temporary(result.shape)
        for direction, weights in enumerate(layer):
            index = depth * op.directions + direction
            out = target[..., direction * op.state_size : (direction + 1) * op.state_size]
            last = _add_direction(
                planner, op, weights, source, gates, first_states[index], memory[index], out, direction == 1
            )
            if len(finals) == 2:
                planner.copy(finals[0][index], last)
        source = target
    return True


def _pack(op: RNN, parameters: Array, width: int) -> list[list[_Matrices]]:
    """Return the packed weights of each direction of each layer."""
    return [
        [
            _Matrices(
                product.packed(weights.input_weight.T[None], weights.input_bias),
                product.packed(weights.hidden_weight.T[None], weights.hidden_bias),
            )
            for weights in layer
        ]
        for layer in op.unpack(width, lambda start, stop, shape: parameters[start:stop].reshape(shape))
    ]


def _add_direction(
    planner: Planner,
    op: RNN,
    weights: _Matrices,
    source: Array,
    gates: Array,
    state: Array,
    memory: Array,
    out: Array,
    is_reversed: bool,
) -> Array:
    """Add the jobs of one direction of one layer, and return the array that holds its final state."""
    from_input, from_state = gates[:-1], gates[-1:]
    # The input's contribution to the gates is one large product for all time steps.
    inputs = product.strided(source.reshape(1, -1, source.shape[2]))
    planner.add(product.multiply(inputs, weights.input, epilogue.destination(from_input.reshape(1, -1, op.rows))))
    for time in range(len(source))[:: -1 if is_reversed else 1]:
        previous = product.strided(state[None])
        planner.add(
            product.multiply(previous, weights.hidden, epilogue.destination(from_state), backwards=time % 2 == 1),
            cells.step(op.cell, from_input[time], from_state, memory, out[time]),
        )
        state = out[time]
    return state
