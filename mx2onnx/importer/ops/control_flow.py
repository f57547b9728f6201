"""If, Loop and Scan. What a subgraph reads from the graphs around it becomes an operand of its node."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mx2onnx.importer.context import Context, Traced, known_sizes, with_new_sizes
from mx2onnx.importer.reader import Body
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.attrs import Ints
from symbols.core.dims import BOOL, FLOAT32, INT64, Size, Type, normalize_axis
from symbols.core.errors import UnsupportedError, require
from symbols.core.graph import Graph, Output

_NO_LIMIT = 2**63 - 1


@imports("If")
def if_(g: Context, cond: Tensor, *, then_branch: Body, else_branch: Body) -> list[Tensor]:
    if cond.const is not None and cond.const.size == 1:
        return then_branch() if cond.const.item() else else_branch()
    traces = {
        "cond": g.trace([], lambda: [g.cast(cond, FLOAT32)]),  # MXNet only accepts a float32 condition
        "then": g.trace([], then_branch),
        "else": g.trace([], else_branch),
    }
    operands = list(dict.fromkeys(x for each in traces.values() for x in each.captured.values()))
    locations = {
        f"{name}_input_locs": [operands.index(each.captured[node]) for node in each.graph.variables]
        for name, each in traces.items()
    }
    graphs = [each.graph for each in traces.values()]
    counts = {"num_args": 3 + len(operands), "num_outputs": len(traces["then"].results)}
    return g.apply("_cond", *operands, subgraphs=graphs, **counts, **locations)


def _trace_loop(g: Context, states: Sequence[Tensor], step: Callable[..., list[Tensor]]) -> Traced:
    """Trace a loop body. If it changes the size of a state, trace it again with that size unknown."""
    shapes = [known_sizes(x.shape) for x in states]
    while True:
        types = [Type([Size() if dim < 0 else dim for dim in shape], x.dtype) for x, shape in zip(states, shapes)]
        traced = g.trace([Type((), INT64), Type((), BOOL), *types], step)
        following = [known_sizes(x.shape) for x in traced.results[1 : 1 + len(states)]]
        require(len(following) == len(states), "the loop body has too few outputs")
        if list(map(len, following)) != list(map(len, shapes)):
            raise UnsupportedError("a state whose number of axes changes")
        kept = [tuple(a if a == b else -1 for a, b in zip(*pair)) for pair in zip(shapes, following)]
        if kept == shapes:
            return traced
        shapes = kept


@imports("Loop")
def loop(
    g: Context, M: Tensor | None = None, cond: Tensor | None = None, *v_initial: Tensor, body: Body
) -> list[Tensor]:
    """Without `cond`, the standard says to ignore the body's condition. Runtimes still use it, and so does this."""
    limit = g.constant(_NO_LIMIT) if M is None else g.Reshape(M, [])
    is_running = g.constant(True) if cond is None else g.Reshape(cond, [])

    def step(number: Tensor, _: Tensor, *states: Tensor) -> list[Tensor]:
        ranks = [len(each.type.tensor_type.shape.dim) for each in body.proto.input]  # 0 or 1, as the model chose
        return body(*(g.Reshape(x, [1] * rank) for x, rank in zip((number, g.constant(True)), ranks)), *states)

    traced, count = _trace_loop(g, v_initial, step), len(v_initial)
    condition, *heads = traced.graph.heads
    graph, variables = Graph([condition, *heads[count:], *heads[:count]]), [*traced.inputs, *traced.captured]
    results = g.apply(
        "_onnx_loop",
        *(limit, is_running, *v_initial, *traced.captured.values()),
        subgraphs=[graph],
        num_outputs=len(heads),
        num_out_data=len(heads) - count,
        input_locs=[variables.index(node) for node in graph.variables],
    )
    return results[len(heads) - count :] + results[: len(heads) - count]


def _scan(
    g: Context, step: Callable[..., list[Tensor]], states: Sequence[Tensor], data: Sequence[Tensor]
) -> list[Tensor]:
    """A scan along axis 0, with inputs and results in ONNX's order: the states come first."""
    count = len(states)

    def body(*inputs: Tensor) -> list[Tensor]:
        slices = [x if whole.ndim > 1 else g.Reshape(x, []) for x, whole in zip(inputs[count:], data)]
        return step(*inputs[:count], *slices)

    types = [x.type for x in states] + [Type(x.shape[1:] or (1,), x.dtype) for x in data]
    traced = g.trace(list(map(with_new_sizes, types)), body)
    following, stacked = traced.graph.heads[:count], traced.graph.heads[count:]
    # `_foreach` needs its body to read every input, so an unused input becomes an extra output.
    unread = [Output(node) for node in traced.inputs if node not in traced.graph.variables]
    graph = Graph([*stacked, *unread, *following])
    locations = [graph.variables.index(node) for node in (*traced.inputs, *traced.captured)]
    results = g.apply(
        "_foreach",
        *(*data, *states, *traced.captured.values()),
        subgraphs=[graph],
        num_args=1 + len(locations),
        num_outputs=len(graph.heads),
        num_out_data=len(graph.heads) - count,
        in_state_locs=locations[:count],
        in_data_locs=locations[count : len(types)],
        remain_locs=locations[len(types) :],
    )
    return results[len(results) - count :] + results[: len(stacked)]


def _split(inputs: Sequence[Tensor], num_scan_inputs: int) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    require(0 < num_scan_inputs <= len(inputs), "num_scan_inputs must be from 1 to the number of inputs")
    return inputs[:-num_scan_inputs], inputs[-num_scan_inputs:]


def _for_each(tensors: Sequence[Tensor], axes: Ints, directions: Ints) -> list[tuple[Tensor, int, int]]:
    require(
        {len(axes), len(directions)} <= {0, len(tensors)},
        "the axes and directions must each be empty, or have one item for each tensor",
    )
    zeros = [0] * len(tensors)
    return [
        (x, normalize_axis(axis, x.ndim), back) for x, axis, back in zip(tensors, axes or zeros, directions or zeros)
    ]


def _directed(g: Context, x: Tensor, backwards: int) -> Tensor:
    return g.mx.reverse(x, axis=[0]) if backwards else x


@imports("Scan", since=9)
def scan(
    g: Context,
    *inputs: Tensor,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> list[Tensor]:
    states, data = _split(inputs, num_scan_inputs)
    sequences = _for_each(data, scan_input_axes, scan_input_directions)
    results = _scan(g, body, states, [_directed(g, g.moveaxis(x, axis, 0), back) for x, axis, back in sequences])
    stacks = _for_each(results[len(states) :], scan_output_axes, scan_output_directions)
    return results[: len(states)] + [g.moveaxis(_directed(g, x, back), 0, axis) for x, axis, back in stacks]


@imports("Scan")
def batched_scan(
    g: Context, sequence_lens: Tensor | None, *inputs: Tensor, body: Body, num_scan_inputs: int, directions: Ints = ()
) -> list[Tensor]:
    """At opset 8, every input and output has a batch axis in front."""
    if sequence_lens is not None:
        raise UnsupportedError("input 'sequence_lens'")

    def sample(*slices: Tensor) -> list[Tensor]:
        return scan(g, *slices, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions)

    return _scan(g, sample, [], inputs)
