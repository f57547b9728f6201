"""The importer's interface: inputs and outputs, shape arithmetic, functions, files and errors."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import symbols as mx
from mx2onnx import export_model
from mx2onnx.importer import foreign_operators, get_model_metadata, import_model, import_to_gluon
from support.harness import assert_close, op_types
from support.onnx_models import (
    assert_imports,
    declared_axes,
    evaluate,
    exported,
    imported,
    input_names,
    parse,
    run,
    sample_inputs,
)
from symbols.core.errors import FileError, GraphError, ShapeError, UnsupportedError
from symbols.symbol.symbol import graph_of

RUNS = ({"N": 2, "T": 3}, {"N": 1, "T": 5})
NETWORK = """net (float[N,1,2,2] image) => (float[N,2] scores)
    <float[2,1,1,1] w = {1, -2}, float[2] gamma = {1, 2}, float[2] mean = {0.5, 0}, float[2] var = {2, 3},
     float half = {0.5}, float[2,2] dense = {1, 2, 3, 4}>
    {
        conv = Conv(image, w)
        norm = BatchNormalization(conv, gamma, gamma, mean, var)
        halved = Mul(norm, half)
        pooled = GlobalMaxPool(halved)
        flat = Flatten(pooled)
        scores = Gemm<transB=1>(flat, dense, gamma)
    }"""


@pytest.fixture
def network(tmp_path):
    onnx.save(parse(NETWORK), tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


def operators(checkpoint):
    return [node.op_name for node in graph_of(checkpoint[0]).steps]


def test_a_network_becomes_the_layers_of_mxnet():
    symbol, arg_params, aux_params = checkpoint = assert_imports(parse(NETWORK), *RUNS)
    assert operators(checkpoint) == ["Convolution", "BatchNorm", "_mul_scalar", "Pooling", "Flatten", "FullyConnected"]
    assert (set(arg_params), set(aux_params)) == ({"w", "gamma", "dense"}, {"mean", "var"})
    assert symbol.get_internals()["pooled_output"].infer_shape(image=(3, 1, 2, 2))[1] == [(3, 2, 1, 1)]
    assert foreign_operators(symbol) == []


def test_a_node_with_the_name_of_an_onnx_tensor_gives_that_tensor():
    model = parse("g (float[2] x) => (y) { a = Selu(x)  a_leakyrelu = Neg(a)  y = Abs(a_leakyrelu) }")
    kinds = {node.name: node.op_name for node in graph_of(imported(model)[0]).steps}
    assert (kinds["a"], kinds["a_leakyrelu"], kinds["y"]) == ("_mul_scalar", "negative", "abs")


def test_metadata(network):
    assert get_model_metadata(network) == {
        "input_tensor_data": [("image", (0, 1, 2, 2), onnx.TensorProto.FLOAT)],
        "output_tensor_data": [("scores", (0, 2))],
    }


@pytest.mark.slow
def test_import_to_gluon(network):
    (image,) = sample_inputs(parse(NETWORK), {"N": 3})
    assert_close(import_to_gluon(network, mx.cpu())(mx.nd.array(image)).asnumpy(), run(parse(NETWORK), image)[0])


def test_inputs_and_outputs_keep_their_names_order_types_and_ranks():
    model = parse("""g (int64 a, bool[2] unread, float[N] b) => (bool[N] less, float total, float again, int64[1] one)
        {
            wide = CastLike(a, b)
            less = Less(b, wide)
            total = ReduceSum<keepdims=0>(b)
            again = Identity(total)
            one = Constant<value_ints=[1]>()
        }""")
    checkpoint = assert_imports(model, *RUNS)
    assert input_names(checkpoint) == ["a", "unread", "b"]
    declared = checkpoint[0].attr_dict()
    assert [(declared[name]["__shape__"], declared[name]["__dtype__"]) for name in "ab"] == [
        ("()", "6"),
        ("(-1,)", "0"),
    ]
    again = exported(checkpoint, sample_inputs(model, RUNS[0])).graph
    assert [each.name for each in (*again.input, *again.output)] == [
        "a",
        "unread",
        "b",
        "less",
        "total",
        "again",
        "one",
    ]


def test_scalars_and_empty_tensors_survive_a_checkpoint(tmp_path):
    model = parse("""g (int64[2] x) => (int64[2] y, int64[0] none)
        <int64 large = {9007199254740993}, int64 small = {3}, int64[0] empty = {}>
        { a = Add(x, large)  y = Mul(a, small)  none = Concat<axis=0>(empty, empty) }""")
    mx.model.save_checkpoint(str(tmp_path / "m"), 0, *imported(model))
    y, none = evaluate(mx.model.load_checkpoint(str(tmp_path / "m"), 0), np.int64([0, 1]))
    assert (y.tolist(), none.shape, none.dtype) == ([27021597764222979, 27021597764222982], (0,), np.int64)


HEADS = """g (float[N,T,6] x) => (float[N,T,2,3] y) <int64[1] zero = {0}, int64 first = {0}, int64 two = {2}>
    {
        shape = Shape(x)
        batch = Gather(shape, first)
        time = Shape<start=1, end=2>(x)
        width = Gather(shape, two)
        depth = Div(width, two)
        %s
    }"""


def test_an_export_keeps_folded_sizes_fixed(tmp_path):
    model = parse("g (float[N,3] x) => (y) { width = Shape<start=1>(x)  scale = Cast<to=1>(width)  y = Div(x, scale) }")
    symbol, arg_params, _ = imported(model)
    path = export_model(symbol, arg_params, onnx_file_path=tmp_path / "again.onnx", dynamic=True)
    assert declared_axes(onnx.load(path)) == [("N", 3)]


def test_sizes_that_stay_become_codes_of_reshape():
    rest = """n = Unsqueeze(batch, zero)  h = Unsqueeze(two, zero)  d = Unsqueeze(depth, zero)
        target = Concat<axis=0>(n, time, h, d)
        y = Reshape(x, target)"""
    checkpoint = assert_imports(parse(HEADS % rest), *RUNS)
    assert [node.op.shape for node in graph_of(checkpoint[0]).steps] == [(0, 0, 2, 3)]


COMPUTED = {
    "reshape": "n = Unsqueeze(batch, zero)  rest = Constant<value_ints=[-1, 2]>()"
    " target = Concat<axis=0>(time, n, rest)  y = Reshape<allowzero=1>(x, target)",
    "expand": "ones = ConstantOfShape<value=int64[1] {1}>(shape)  none = Constant<value_ints=[-1]>()"
    " wanted = Concat<axis=0>(time, shape)  keep = Equal(wanted, none)  target = Where(keep, zero, wanted)"
    " y = Expand(ones, target)",
    "range": "one = Constant<value_int=1>()  y = Range(batch, width, one)",
    "slice": "one = Constant<value_ints=[1]>()  end = Sub(time, one)  y = Slice(x, zero, end, one)",
    "tile": "y = Tile(x, shape)",
    "pad": "pads = Concat<axis=0>(shape, zero, time, zero)  y = Pad(x, pads)",
    "split": "a, y = Split<axis=1, num_outputs=2>(x)",
    "top k": "y, at = TopK<axis=2>(x, time)",
    "flatten": "y = Flatten<axis=2>(x)",
    "narrow sizes": "small = Cast<to=6>(shape)  target = Cast<to=7>(small)  t = Transpose(x)  y = Reshape(t, target)",
    "data-dependent": "mask = Cast<to=9>(x)  flat = Constant<value_ints=[-1]>()  kept = Reshape(mask, flat)"
    " chosen = Compress(x, kept)  count = Shape(chosen)  y = Expand(two, count)",
}


@pytest.mark.parametrize("opset", [12, 21])
@pytest.mark.parametrize("nodes", COMPUTED.values(), ids=COMPUTED)
def test_sizes_that_are_computed(nodes, opset):
    model = parse(HEADS % nodes)
    model.graph.output[0].ClearField("type")
    checkpoint = assert_imports(model, *RUNS, opset=opset)
    fixed = op_types(exported(checkpoint, sample_inputs(model, RUNS[0])))
    assert "Shape" not in fixed or "NonZero" in fixed


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (7, "a = Upsample<scales=[1.0, 1.0, 2.0]>(x)  b = Slice<starts=[1], ends=[5], axes=[2]>(a)  y = Softmax(b)"),
        (9, "a = Pad<pads=[0, 1, 0, 0, 0, 2], value=2.0>(x)  b = Clip<max=1.0>(a)  y, at = TopK<k=2>(b)"),
        (11, "a, b = Split<axis=2, split=[2, 4]>(x)  c = Unsqueeze<axes=[0, -1]>(b)  y = ReduceSum<axes=[2]>(c)"),
        (12, "a = Hardmax(x)  b, mask = Dropout(a)  y = LogSoftmax<axis=0>(b)"),
    ],
)
def test_old_opsets(opset, nodes):
    model = parse(f"g (float[N,T,6] x) => (y) {{ {nodes} }}", opset)
    assert_imports(model, *RUNS)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Attention<q_num_heads=2, kv_num_heads=2, is_causal=1>(x, x, x)",
        "y = RMSNormalization(x, gain)",
        "t = Transpose<perm=[0, 2, 1]>(x)  y = GroupNormalization<num_groups=2>(t, gain, gain)",
    ],
)
def test_definitions_are_expanded_with_dynamic_axes(nodes):
    assert_imports(parse(f"g (float[N,T,4] x, float[4] gain) => (y) {{ {nodes} }}", 23), *RUNS)


def test_an_empty_batch_is_reshaped():
    model = parse(
        "g (float[N,T] x, float[N,S,2] like) => (y) { sizes = Shape(like)  y = Reshape<allowzero=1>(x, sizes) }"
    )
    assert evaluate(imported(model), np.zeros((0, 4), np.float32), np.zeros((0, 2, 2), np.float32))[0].shape == (
        0,
        2,
        2,
    )


def test_local_functions_take_attributes_defaults_and_optional_inputs():
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    model = parse(f"""g (float[N] x) => (y, z) <float top = {{0.5}}>
        {{ y = local.Outer<slope=0.5>(x, top)  z = local.Outer(x) }}
        {header} Outer <slope: float = 2.0> (a, high) => (b)
            {{ c = local.Inner<k: float = @slope>(a)  b = Clip(c, "", high) }}
        {header} Inner <k> (a) => (b) {{ b = LeakyRelu<alpha: float = @k>(a) }}""")
    y, z = evaluate(imported(model), np.float32([-1, 1]))
    assert (y.tolist(), z.tolist()) == ([-0.5, 0.5], [-2, 1])


def test_external_data(tmp_path):
    model = parse(NETWORK)
    for each in model.graph.initializer:
        each.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(each), each.name))
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    assert import_model(tmp_path / "net.onnx")[1]["dense"].asnumpy().tolist() == [[1, 2], [3, 4]]
    (tmp_path / "net.data").unlink()
    with pytest.raises(FileError, match="the content of 'w' cannot be read"):
        import_model(tmp_path / "net.onnx")


def test_foreign_operators_are_named():
    symbol, _, _ = imported(parse("g (float[2] x) => (y) { r = Round(x)  y = Cast<to=4>(r) }"))
    assert foreign_operators(symbol) == ["_onnx_round", "dtype=uint16"]


def test_all_that_is_unsupported_is_rejected_in_one_message():
    model = parse("""g (float[2,2] x, string[2] words, seq(float[2]) list, int64[1] axes, bool c) => (y) {
        a = SequenceLength(list)
        b = local.Custom(x)
        [second] d = local.Custom(b)
        e = Cast<to=16>(x)
        f = ReduceSum(x, axes)
        y = If(c) <then_branch = t () => (s) { s = DFT(b) }, else_branch = o () => (m) { m = Identity(b) }>
    }""")
    with pytest.raises(UnsupportedError) as refusal:
        imported(model)
    assert str(refusal.value).splitlines()[1:] == [
        "  element type string: input 'words'",
        "  a value of sequence type: input 'list'",
        "  operator SequenceLength: node 'a' (SequenceLength)",
        "  operator Custom of domain local: node 'b' (Custom) and 1 more",
        "  element type bfloat16: node 'e' (Cast)",
        "  ReduceSum: input 'axes' is not a constant: node 'f' (ReduceSum)",
        "  operator DFT: node 'y' (If)",
    ]


@pytest.mark.parametrize(
    ("opset", "nodes", "error", "message"),
    [
        (6, "y = Relu(x)", UnsupportedError, "has opset 6"),
        (99, "y = Relu(x)", UnsupportedError, "has opset 99"),
        (21, "s = Squeeze(x)  y = Relu(s)", UnsupportedError, "Squeeze without axes"),
        (21, "y = Bernoulli(x)", UnsupportedError, "operator Bernoulli"),
        (21, "y = Relu(nothing)", GraphError, "'nothing' is used before"),
        (21, "y = Relu<beta=1>(x)", GraphError, "node 'y' .Relu.: Unrecognized attribute"),
        (21, "y = Add(x, v)", GraphError, "node 'y' .Add.: .*inconsistent type"),
        (21, "y = Reshape(x, v)", GraphError, "contains a size below -1"),
        (21, "y, z = Split<axis=1>(x, w)", GraphError, "cannot be split"),
        (21, "y = Slice(x, w, w, w, w)", GraphError, "a step cannot be 0"),
        (21, "y = Unsqueeze(x, v)", GraphError, "out of range"),
    ],
)
def test_bad_models_are_rejected_with_the_cause(opset, nodes, error, message):
    with pytest.raises(error, match=message):
        imported(parse(f"g (float[N,3] x) => (y) <int64[1] v = {{-9}}, int64[2] w = {{0, 1}}> {{ {nodes} }}", opset))


def test_a_function_that_calls_itself_is_rejected():
    text = 'g (float x) => (y) { y = local.F(x) } <domain: "local"> F (a) => (b) { b = local.F(a) }'
    with pytest.raises(GraphError, match="functions call one another"):
        imported(parse(text))


def test_sizes_that_do_not_fit_at_run_time_are_reported():
    checkpoint = imported(parse("g (float[4] x, int64[2] sizes) => (y) { y = Reshape(x, sizes) }"))
    with pytest.raises(ShapeError, match=r"node 'y' .*cannot reshape"):
        evaluate(checkpoint, np.zeros(4, np.float32), np.int64([3, 3]))


@pytest.mark.parametrize("content", [None, b"", b'{"nodes": []}'])
def test_a_file_that_is_not_a_model_is_rejected(content, tmp_path):
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    with pytest.raises(FileError, match=r"bad\.onnx"):
        import_model(tmp_path / "bad.onnx")


def test_a_setting_that_an_opset_lacks_is_rejected_on_export():
    model = parse("""g (float[3] x, float[2] new) => (y) <int64[2] at = {1, 1}>
        { y = ScatterElements<reduction="max">(x, at, new) }""")
    checkpoint = assert_imports(model, opset=18)
    with pytest.raises(UnsupportedError, match="reduction=max only from opset 18"):
        exported(checkpoint, sample_inputs(model, {}), opset=17)


def test_exporting_does_not_load_the_importer():
    script = "import sys, mx2onnx; mx2onnx.export_model; print([m for m in sys.modules if 'mx2onnx.importer' in m])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
