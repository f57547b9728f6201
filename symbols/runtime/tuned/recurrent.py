"""The rule for LSTM and GRU layers."""

from __future__ import annotations

from symbols.core.dims import Array
from symbols.core.graph import Node, Output
from symbols.ops.recurrent import RNN, Weights
from symbols.runtime.kernels.simd import cells, epilogue, product
from symbols.runtime.tuned.plan import Plan, rule


@rule("RNN")
def recurrent(
    plan: Plan,
    node: Node,
    op: RNN,
    data: Output,
    parameters: Output,
    state: Output,
    state_cell: Output | None,
    sequence_length: Output | None,
) -> bool:
    if op.cell == "rnn" or op.projection_size or op.state_range or sequence_length:
        return False
    source, first_states, vector = plan.dense(data), plan.dense(state), plan.constants[parameters]
    result, *finals = (plan.place(output) for output in node.outputs)
    # The cells update their memory in place, so it ends up as the last of the final states.
    memory = finals[-1] if finals else plan.scratch(first_states.shape)
    plan.copy(memory, plan.read(state_cell or state))
    gates = plan.scratch([len(source) + 1, source.shape[1], op.rows])
    layers = op.unpack(source.shape[2], lambda start, stop, shape: vector[start:stop].reshape(shape))
    for depth, layer in enumerate(layers):
        target = result if layer is layers[-1] else plan.scratch(result.shape)
        for direction, weights in enumerate(layer):
            index, out = (
                depth * op.directions + direction,
                target[..., direction * op.state_size :][..., : op.state_size],
            )
            last = _sweep(plan, op, weights, source, gates, first_states[index], memory[index], out, direction == 1)
            if len(finals) == 2:
                plan.copy(finals[0][index], last)
        source = target
    return True


def _sweep(
    plan: Plan,
    op: RNN,
    weights: Weights[Array],
    source: Array,
    gates: Array,
    state: Array,
    memory: Array,
    out: Array,
    is_reversed: bool,
) -> Array:
    """Add the jobs of one direction of one layer, and return where its last state is."""
    from_input, from_state = gates[:-1], gates[-1:]
    # The inputs' share of the gates is one large product, for all times at once.
    inputs = product.strided(source.reshape(1, -1, source.shape[2]))
    input_weight = product.packed(weights.input_weight.T[None], weights.input_bias)
    plan.add(product.multiply(inputs, input_weight, epilogue.output(from_input.reshape(1, -1, op.rows))))
    hidden_weight = product.packed(weights.hidden_weight.T[None], weights.hidden_bias)
    for time in range(len(source))[:: -1 if is_reversed else 1]:
        plan.add(
            product.multiply(product.strided(state[None]), hidden_weight, epilogue.output(from_state)),
            cells.step(op.cell, from_input[time], from_state, memory, out[time]),
        )
        state = out[time]
    return state
