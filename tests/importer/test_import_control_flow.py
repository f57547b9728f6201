"""ONNX's If, Loop and Scan: imported, run and exported again, against onnxruntime."""

import pytest

from support.harness import op_types
from support.onnx_models import assert_imports, declared_axes, exported, imported, parse, sample_inputs
from symbols.core.errors import UnsupportedError

# Stands for `$c_and_m`: a condition and a count that differ between the sizes at which a model is run.
_PREAMBLE = """
    count = Size(x)  five = Constant<value_int=5>()  nine = Constant<value_int=9>()
    c = Less(count, nine)  m = Div(count, five)
"""

BRANCHES = """
g (float[N,3] x) => (float[N,3] y, float[?,3] z, int64 n) <float[3] w = {1, 2, 3}> {
    $c_and_m
    y, z, n = If(c) <
        then_branch = a () => (float[N,3] y1, float[?,3] z1, int64 n1) {
            y1 = Mul(x, w)  z1 = Concat<axis=0>(x, y1)  n1 = Constant<value_int=7>()
        },
        else_branch = b () => (float[N,3] y2, float[?,3] z2, int64 n2) {
            y2 = Neg(x)  z2 = Identity(x)  n2 = Size(x)
        }>
}"""

# The first branch only works for a batch of 2, which must not be taken for the size of the batch.
BRANCH_THAT_FIXES_A_SIZE = """
g (float[N,3] x) => (float[?,3] y, int64[2] shape) <int64 two = {2}, int64 zero = {0}, float[1,2] w = {1, 2}> {
    before = Shape(x)  n = Gather(before, zero)  c = Equal(n, two)
    y = If(c) <
        then_branch = a () => (float[?,3] y1) { y1 = MatMul(w, x) },
        else_branch = b () => (float[?,3] y2) { y2 = Neg(x) }>
    shape = Shape(x)
}"""

CONSTANT_CONDITION = """
g (float[N,3] x) => (float[3,N] y) <bool c = {1}> {
    y = If(c) <
        then_branch = a () => (float[3,N] y1) { y1 = Transpose(x) },
        else_branch = b () => (float[3,N] y2) { y2 = Identity(x) }>
}"""

COUNTED_LOOP = """
g (float[N,3] x) => (float[N,3] y, int64[?] numbers) {
    $c_and_m
    y, numbers = Loop(m, "", x) <body = b (int64 i, bool c, float[N,3] s) => (bool d, float[N,3] t, int64 j) {
        d = Identity(c)  f = Cast<to=1>(i)  t = Add(s, f)  j = Identity(i)
    }>
}"""

GROWING_STATE = """
g (float[N,3] x) => (float[N,?] y, int64 last) <int64 limit = {40}, int64 zero = {0}> {
    $c_and_m
    y, last = Loop("", c, x, zero) <
        body = b (int64 i, bool e, float[N,?] s, int64 k) => (bool d, float[N,?] t, int64 n) {
        t = Concat<axis=1>(s, x)  n = Size(s)  d = Less(n, limit)
    }>
}"""

NESTED = """
g (float[N,3] x) => (float[2,N,3] y) <int64[1] two = {2}, float zero = {0}> {
    $c_and_m
    y = Loop(two, "") <body = b (int64[1] i, bool[1] e) => (bool[1] d, float[N,3] rows) {
        d = Identity(e)  f = Cast<to=1>(i)
        rows = Scan(x) <num_scan_inputs=1, body = s (float[3] row) => (float[3] out) {
            out = If(c) <
                then_branch = t () => (float[3] a) { a = Add(row, f) },
                else_branch = u () => (float[3] z) { z = ReduceMax<axes=[0], keepdims=0>(x) }>
        }>
    }>
}"""

SCAN_ALONG_OTHER_AXES = """
g (float[N,3] x) => (float[N] total, float[N,3] a, float[3,N] b) {
    first = ReduceMin<axes=[1], keepdims=0>(x)
    total, a, b = Scan(first, x, x) <
        num_scan_inputs=2, scan_input_axes=[1, -1], scan_input_directions=[0, 1],
        scan_output_axes=[-1, 0], scan_output_directions=[0, 1],
        body = s (float[N] sum, float[N] u, float[N] v) => (float[N] next, float[N] p, float[N] q) {
            next = Add(sum, u)  p = Mul(next, v)  q = Sub(sum, v)
        }>
}"""

SCAN_OF_SCALARS_WITH_UNREAD_INPUTS = """
g (float[N,3] x) => (int64 last, float[N] squares) {
    $c_and_m
    v = ReduceMax<axes=[1], keepdims=0>(x)
    last, squares = Scan(m, x, v) <num_scan_inputs=2, body = s (int64 k, float[3] row, float e) => (int64 n, float p) {
        p = Mul(e, e)  n = Cast<to=7>(p)
    }>
}"""

BATCHED_SCAN = """
g (float[N,3] x) => (float[N,1] total, float[N,3,1] sums) {
    first = ReduceMax<axes=[1]>(x)  steps = Unsqueeze<axes=[2]>(x)
    total, sums = Scan("", first, steps) <
        num_scan_inputs=1, directions=[1],
        body = s (float[1] sum, float[1] e) => (float[1] next, float[1] out) { next = Add(sum, e)  out = Neg(next) }>
}"""

MODELS = {name.lower(): text for name, text in globals().items() if name.isupper() and name[0] != "_"}


def model_of(text, opset=17):
    return parse(text.replace("$c_and_m", _PREAMBLE), opset)


@pytest.mark.parametrize("name", MODELS)
def test_import(name):
    assert_imports(model_of(MODELS[name], opset=8 if name == "batched_scan" else 17), {"N": 2}, {"N": 4}, {"N": 1})


def test_a_loop_exports_back_with_no_state_added():
    model = model_of(COUNTED_LOOP)
    again = exported(imported(model), sample_inputs(model, {"N": 2}), declared_axes(model))
    assert op_types(again).count("Loop") == 1
    assert len(again.graph.node[op_types(again).index("Loop")].input) == 3


@pytest.mark.parametrize(
    ("text", "opset", "message"),
    [
        (BRANCHES.replace("z2 = Identity(x)", "z2 = Identity(w)"), 17, "a rank that varies"),
        (COUNTED_LOOP.replace("t = Add(s, f)", "t = ReduceMax<axes=[0], keepdims=0>(s)"), 17, "number of axes"),
        (BATCHED_SCAN.replace("x)", "x, int64[N] n)", 1).replace('""', "n"), 8, "sequence_lens"),
    ],
    ids=["If", "Loop", "Scan"],
)
def test_refusals(text, opset, message):
    with pytest.raises(UnsupportedError, match=message):
        imported(model_of(text, opset))
