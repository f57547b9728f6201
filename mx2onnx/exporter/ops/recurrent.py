"""Recurrent layers: a native node for each layer, or a Scan for an LSTM that projects or clips its state."""

from __future__ import annotations

from collections.abc import Container, Sequence

from mx2onnx.exporter.ops.sequences import within_lengths
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import INT32, Type
from symbols.ops import recurrent as ops

Layer = Sequence[ops.Weights[Value]]


def _concat(g: Builder, parts: Sequence[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else g.Concat(*parts, axis=axis)


def _is_zero(x: Value) -> bool:
    source = x.producer.inputs[0] if x.producer and x.producer.op_type == "Expand" else x
    return source is not None and source.const is not None and not source.const.any()


@register(ops.RNN)
def rnn(
    g: Builder, op: ops.RNN, data: Value, packed: Value, state: Value, state_cell: Value | None, lengths: Value | None
) -> list[Value]:
    layers = op.unpack(g.size(data, 2), lambda start, stop, shape: g.reshape(g.Slice(packed, [start], [stop]), shape))
    write = _scanned_layer if op.projection_size or op.state_range else _native_layer
    firsts, finals = [x for x in (state, state_cell) if x is not None], []
    for at, layer in enumerate(layers):
        data, *states = write(g, op, layer, data, firsts, at * op.directions, lengths)
        finals.append(states)
    return [data, *(_concat(g, states, 0) for states in zip(*finals))][: op.output_count()]


def _native_layer(
    g: Builder, op: ops.RNN, layer: Layer, data: Value, firsts: Sequence[Value], start: int, lengths: Value | None
) -> list[Value]:
    size, order = op.state_size, [ops.MXNET_GATES[op.cell].index(gate) for gate in ops.ONNX_GATES[op.cell]]
    rows = [gate * size + row for gate in order for row in range(size)]

    def arranged(parts: Sequence[Value]) -> Value:
        stacked = _concat(g, [g.Unsqueeze(x, axes=[0]) for x in parts], 0)
        return stacked if len(order) == 1 else g.Gather(stacked, rows, axis=1)

    def own(x: Value) -> Value | None:
        return None if _is_zero(x) else x if op.num_layers == 1 else g.Slice(x, [start], [start + len(layer)], [0])

    weight, recurrence, *biases = map(arranged, list(zip(*layer))[:4])
    states = dict(zip(("state", "state_cell"), map(own, firsts)))
    optional = {"bias": g.Concat(*biases, axis=1), "sequence_length": lengths, **states}
    out, *finals = g.mx._onnx_recurrent(
        *(data, weight, recurrence, *optional.values()),
        mode=op.cell,
        hidden_size=size,
        direction="bidirectional" if op.bidirectional else "forward",
        given=tuple(name for name, x in optional.items() if x is not None),
        activations=op.activations * op.directions if op.mode == "rnn_relu" else (),
        linear_before_reset=op.mode == "gru",
    )
    if op.bidirectional:
        return [g.reshape(g.transpose(out, [0, 2, 1, 3]), [*data.shape[:2], 2 * size]), *finals]
    return [g.Squeeze(out, axes=[1]), *finals]


def _scanned_layer(
    g: Builder, op: ops.RNN, layer: Layer, data: Value, firsts: Sequence[Value], start: int, lengths: Value | None
) -> list[Value]:
    live = [] if lengths is None else [within_lengths(g, data, lengths, 0)]
    passes = [
        _scan(g, op, weights, data, [g.Gather(x, start + at) for x in firsts], live, at)
        for at, weights in enumerate(layer)
    ]
    *finals, outs = zip(*passes)
    states = [_concat(g, [g.Unsqueeze(x, axes=[0]) for x in each], 0) for each in finals]
    if lengths is not None:  # an empty sequence has a final state of zero, as in ONNX's LSTM
        states = [g.Where(g.Unsqueeze(g.cast(lengths, INT32) > 0, axes=[1]), x, 0) for x in states]
    return [_concat(g, outs, 2), *states]


def _scan(
    g: Builder, op: ops.RNN, w: ops.Weights[Value], data: Value, states: list[Value], live: list[Value], reverse: int
) -> list[Value]:
    """Write one direction of an LSTM as a Scan. Returns its final states and then its output."""
    sequences = [g.MatMul(data, g.Transpose(w.input_weight)) + (w.input_bias + w.hidden_bias), *live]

    def step(h: Value, c: Value, x: Value, is_live: Value | None = None) -> list[Value]:
        gates = g.Gemm(h, w.hidden_weight, x, transB=1)
        i, f, candidate, o = g.node("Split", gates, axis=1, split=[op.state_size] * 4, outputs=4)
        next_c = g.Sigmoid(f) * c + g.Sigmoid(i) * g.Tanh(candidate)
        if op.state_range:
            clipped = g.Clip(next_c, *op.state_range)
            next_c = g.Where(g.IsNaN(next_c), op.state_range[0], clipped) if op.lstm_state_clip_nan else clipped
        out = g.Sigmoid(o) * g.Tanh(next_c)
        out = out if w.projection is None else g.Gemm(out, w.projection, transB=1)
        if is_live is None:
            return [out, next_c, out]
        return [g.Where(is_live, out, h), g.Where(is_live, next_c, c), g.Where(is_live, out, 0)]

    carried = [Type(x.shape, x.dtype) for x in states]
    return g.node(
        "Scan",
        *states,
        *sequences,
        body=g.subgraph(carried + [Type(x.shape[1:], x.dtype) for x in sequences], step),
        num_scan_inputs=len(sequences),
        scan_input_directions=[1] * len(sequences) if reverse else None,
        scan_output_directions=[1] if reverse else None,
        outputs=[*carried, Type((*data.shape[:2], op.output_size), data.dtype)],
    )


def _activation_parameters(op: ops.OnnxRecurrent, values: Sequence[float], users: Container[str]) -> list[float] | None:
    """Return the alphas or betas of those activations that take one."""
    return [value for name, value in zip(op.activations, values) if name in users] or None


@register(ops.OnnxRecurrent)
def onnx_recurrent(g: Builder, op: ops.OnnxRecurrent, *inputs: Value | None) -> list[Value]:
    lengths = None if inputs[4] is None else g.cast(inputs[4], INT32)
    return g.node(
        op.mode.upper(),
        *inputs[:4],
        lengths,
        *inputs[5:],
        outputs=op.output_count(),
        hidden_size=op.hidden_size,
        direction=op.direction,
        activations=list(op.activations) or None,
        activation_alpha=_activation_parameters(op, op.activation_alpha, ops.ALPHAS),
        activation_beta=_activation_parameters(op, op.activation_beta, ops.BETAS),
        clip=op.clip,
        input_forget=1 if op.input_forget else None,
        linear_before_reset=1 if op.linear_before_reset and op.mode == "gru" else None,
    )
