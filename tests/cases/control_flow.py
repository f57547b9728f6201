import numpy as np

from cases import Case, case, given, normal, variable, weight

x, y, h, w, count, limit = map(variable, ("x", "y", "h", "w", "count", "limit"))


def variables(*heads):
    """The variables of a subgraph, in the order that the `*_locs` attributes refer to."""
    found = (variables(*head.inputs) if isinstance(head, Case) else [head] for head in heads)
    return list(dict.fromkeys(each for group in found for each in group))


def locations(wanted, among):
    return [list(among).index(each) for each in wanted]


# In the next three functions, `data`, `states` and `reads` map each variable of the subgraphs to its operand.


def foreach(data, states, reads, outputs, following, **options):
    heads, operands = [*outputs, *following], data | states | reads
    return case(
        "_foreach",
        *operands.values(),
        subgraphs=[heads],
        num_args=1 + len(operands),
        num_outputs=len(heads),
        num_out_data=len(outputs),
        in_data_locs=locations(data, variables(*heads)),
        in_state_locs=locations(states, variables(*heads)),
        remain_locs=locations(reads, variables(*heads)),
        **options,
    )


def while_loop(states, reads, condition, outputs, following, max_iterations=4, **options):
    heads, operands = [*outputs, *following], reads | states
    return case(
        "_while_loop",
        *operands.values(),
        subgraphs=[[condition], heads],
        num_args=2 + len(operands),
        num_outputs=len(heads),
        num_out_data=len(outputs),
        max_iterations=max_iterations,
        cond_input_locs=locations(variables(condition), operands),
        func_input_locs=locations(variables(*heads), operands),
        func_var_locs=locations(states, variables(*heads)),
        **options,
    )


def cond(reads, condition, then, otherwise, **options):
    branches = {"cond": [condition], "then": then, "else": otherwise}
    return case(
        "_cond",
        *reads.values(),
        subgraphs=branches.values(),
        num_args=3 + len(reads),
        num_outputs=len(then),
        **{f"{name}_input_locs": locations(variables(*heads), reads) for name, heads in branches.items()},
        **options,
    )


def plus(a, b):
    return case("broadcast_add", a, b)


def scaled(a, factor):
    return case("_mul_scalar", a, scalar=factor)


def is_positive(a):
    return case("_greater_scalar", case("sum", a), scalar=0)


CELL = case("tanh", case("elemwise_add", x, case("FullyConnected", h, w, num_hidden=3, no_bias=True)))
BELOW_LIMIT, NEXT_COUNT = case("_lesser", count, limit), case("_plus_scalar", count, scalar=1)
DOUBLED = case("Concat", h, h, num_args=2, dim=1)


def doubling(steps, outputs, following, start=None, **options):
    states = {count: given([0]), h: start or normal("N,2")}
    return while_loop(states, {limit: given([steps])}, BELOW_LIMIT, outputs, [NEXT_COUNT, following], **options)


def stopped_early(steps, first, start):
    """A reference is needed because MXNet leaves the rows after the last step uninitialised."""
    rows = [start * 2**step * (step < steps[0]) for step in range(4)]
    return [np.stack(rows), steps, start * 2 ** steps[0]]


def onnx_loop(steps, going):
    """A loop that doubles its state and stacks the step numbers, until the count reaches 3."""
    heads = [case("_lesser_scalar", count, scalar=3), case("_copy", count), scaled(h, 2)]

    def reference(steps, going, start):
        ran = int(min(steps, 4) * going)
        return [np.arange(ran), start * 2**ran]

    operands = given(steps, "int64"), given(going, "bool"), "N,2"
    attrs = {"num_outputs": 2, "num_out_data": 1, "input_locs": [0, 2]}
    return case("_onnx_loop", *operands, subgraphs=[heads], reference=reference, **attrs)


CASES = [
    foreach({x: "T,N,3"}, {h: "N,3"}, {w: weight("3,3")}, [scaled(CELL, 2)], [CELL]),
    foreach({x: "T,N,3"}, {h: case("_zeros", shape=(0, 3))}, {w: "3,3"}, [], [CELL]),
    foreach({y: "T", x: "T,C"}, {}, {}, [plus(x, y), scaled(y, 3)], []),
    foreach(
        {x: "T,N,2"}, {h: "2"}, {}, *([foreach({y: x}, {w: h}, {}, [scaled(y, 2)], [plus(w, y)])[at]] for at in (0, 1))
    ),
    foreach(
        {x: "T,C"},
        {},
        {w: weight("1")},
        [cond({x: x, w: w}, is_positive(x), [plus(x, w)], [scaled(x, -1)])],
        [],
        reference=lambda x, w: [np.where(x.sum(1, keepdims=True) > 0, x + w, -x)],
    ),
    doubling(9, [scaled(h, 3)], scaled(h, 2)),
    doubling(2, [], scaled(h, 2)),
    doubling(0, [], scaled(h, 2)),
    doubling(2, [case("_copy", h)], scaled(h, 2), reference=stopped_early),
    doubling(0, [case("_copy", h)], scaled(h, 2), reference=stopped_early),
    doubling(2, [], DOUBLED, reference=lambda steps, first, start: [steps, np.tile(start, 4)]),
    cond({x: "N,3", y: given([1])}, case("_copy", y), [scaled(x, 2), plus(x, y)], [scaled(x, 3), case("_copy", x)]),
    cond({x: "N,3", y: given([0])}, case("_copy", y), [scaled(x, 2)], [case("tanh", x)]),
    cond({x: "N,3", y: weight(given([0]))}, case("_copy", y), [scaled(x, 2)], [case("tanh", x)]),
    cond({h: "N,3", y: given([1])}, is_positive(y), [DOUBLED], [scaled(h, 2)], reference=lambda h, y: [np.tile(h, 2)]),
    onnx_loop(9, True),
    onnx_loop(2, True),
    onnx_loop(2, False),
    # The branch that is not taken needs a size of 5, which must not be imposed on the input.
    cond(
        {x: "N,T", y: given([1])},
        case("_copy", y),
        [scaled(x, 2)],
        [case("elemwise_add", x, case("broadcast_to", case("slice_axis", x, axis=1, begin=0, end=1), shape=(0, 5)))],
        reference=lambda x, y: [x * 2],
    ),
]
