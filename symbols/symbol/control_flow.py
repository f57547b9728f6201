"""The functions of `mx.sym.contrib` that trace Python functions into the subgraphs of one node."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from symbols.core.errors import require
from symbols.core.graph import Graph, Node, Output, walk
from symbols.dsl.annotations import AttrScope, with_scope
from symbols.dsl.nesting import as_list, flatten, nest_like
from symbols.name import choose_name
from symbols.symbol.building import substitute
from symbols.symbol.symbol import Symbol, output_of, symbol_of, ungrouped, var

__all__ = ["cond", "foreach", "while_loop"]

_MARK = "__subgraph_name__"
_serial_numbers = itertools.count()


class _Body:
    """A function traced on stand-ins for its arguments, and cut loose from the graph around it."""

    def __init__(self, name: str, function: Callable[..., Any], *arguments: Any) -> None:
        self._mark = f"{name}{next(_serial_numbers)}"
        given = [output_of(each) for each in flatten(arguments)]
        with AttrScope(**{_MARK: self._mark}):
            stand_ins = [var(f"{self._mark}_input{position}") for position in range(len(given))]
            self.result = function(*nest_like(arguments, stand_ins))
            heads: list[Output] = []
            for each in flatten(self.result):
                # MXNet wants each output of a subgraph to be a tensor of its own, computed inside.
                is_own = self._computes(output_of(each)) and output_of(each) not in heads
                heads.append(output_of(each if is_own else Symbol._call("identity", each)))
        self.stand_ins = list(map(output_of, stand_ins))
        cut = self._cut(heads)
        self.graph = substitute(Graph(heads), cut)
        outside = {inner: outer for outer, inner in cut.items()} | dict(zip(self.stand_ins, given))
        self.variables = list(map(Output, self.graph.variables))
        self.sources = [outside[each] for each in self.variables]
        """For each variable of the subgraph, the tensor outside that it starts as."""

    def _computes(self, tensor: Output) -> bool:
        return not tensor.node.is_variable and tensor.node.attrs.get(_MARK) == self._mark

    def _cut(self, heads: Sequence[Output]) -> dict[Output, Output]:
        """A variable, with a name of its own, for each tensor that the body reads from outside."""
        inside = walk(heads, lambda node: list(filter(self._computes, node.inputs)))
        sources = dict.fromkeys(source for node in inside for source in node.inputs)
        variables: dict[str, tuple[Output, Output]] = {}
        for source in sources:
            if not self._computes(source) and source not in self.stand_ins:
                name = f"{source.name}_{len(variables)}" if source.name in variables else source.name
                attrs = dict(source.node.attrs) if source.node.is_variable else {}
                variables[name] = source, Output(Node(name, attrs=attrs))
        return dict(variables.values())

    def argument_positions(self) -> list[int]:
        """Where the function's arguments stand among the variables of the subgraph."""
        require(set(self.stand_ins) <= set(self.variables), "the body of a loop has to use all of its arguments")
        return [self.variables.index(each) for each in self.stand_ins]


def _node(op_name: str, bodies: Sequence[_Body], inputs: Sequence[Output], **attrs: Any) -> list[Symbol]:
    graphs = [body.graph for body in bodies]
    attrs |= {"num_args": len(graphs) + len(inputs), "num_outputs": len(graphs[-1].heads)}
    return list(map(symbol_of, Node(choose_name(None, op_name), op_name, with_scope(attrs), inputs, graphs).outputs))


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach") -> tuple[Any, Any]:
    """Runs `outputs, states = body(item, states)` along the first axis. Returns the stacked outputs and last states."""
    step = _Body(name, lambda item, states: ungrouped(body(item, states)), data, init_states)
    outputs, states = map(flatten, step.result)
    require(len(states) == len(flatten(init_states)), "body should return as many states as it takes")
    positions, data_count = step.argument_positions(), len(flatten(data))
    others = [position for position in range(len(step.sources)) if position not in positions]
    results = _node(
        "_foreach",
        [step],
        [step.sources[position] for position in positions + others],
        num_out_data=len(outputs),
        in_data_locs=positions[:data_count],
        in_state_locs=positions[data_count:],
        remain_locs=others,
    )
    return nest_like(tuple(step.result), results)


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """Runs `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` holds.

    Returns the outputs, stacked and padded to `max_iterations`, and the last variables.
    """
    require(max_iterations is not None, "while_loop needs max_iterations")
    variables = as_list(loop_vars)
    test = _Body(f"{name}_cond", cond, *variables)
    step = _Body(
        f"{name}_func", lambda *values: [[] if each is None else each for each in ungrouped(func(*values))], *variables
    )
    outputs, updated = map(flatten, step.result)
    require(len(updated) == len(flatten(variables)), "func should return as many loop variables as it takes")
    # Two loop variables may start as one tensor, so each keeps an input of its own, which the test then reads too.
    positions = step.argument_positions()
    carried = dict(zip(test.stand_ins, positions))
    inputs, test_positions = list(step.sources), []
    for variable, source in zip(test.variables, test.sources):
        test_positions.append(carried.get(variable, len(inputs)))
        inputs += [] if variable in carried else [source]
    results = _node(
        "_while_loop",
        [test, step],
        inputs,
        max_iterations=max_iterations,
        num_out_data=len(outputs),
        cond_input_locs=test_positions,
        func_input_locs=range(len(step.sources)),
        func_var_locs=positions,
    )
    return nest_like((step.result[0], loop_vars), results)


def cond(pred: Symbol, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond") -> Any:
    """The result of `then_func` if the one element of `pred` is not zero, and else that of `else_func`."""
    functions = {"cond": lambda: pred, "then": lambda: ungrouped(then_func()), "else": lambda: ungrouped(else_func())}
    bodies = {role: _Body(f"{name}_{role}", function) for role, function in functions.items()}
    counts = {len(bodies[role].graph.heads) for role in ("then", "else")}
    require(len(counts) == 1, "both branches should return as many outputs")
    inputs = list(dict.fromkeys(source for body in bodies.values() for source in body.sources))
    positions = {f"{role}_input_locs": list(map(inputs.index, body.sources)) for role, body in bodies.items()}
    return nest_like(bodies["then"].result, _node("_cond", list(bodies.values()), inputs, **positions))
