"""Layers: the form of the export, errors and dropout. tests/cases covers their values."""

import numpy as np
import onnx
import onnxruntime
import pytest

from cases import case, given, integers, weight
from cases.convolution import conv, deconv
from cases.fused import BIAS, FILTERS, fused_conv
from cases.quantization import CALIBRATED, min_max, signed, with_range
from support.harness import ENGINES, assert_engines_agree, export, op_types, results
from symbols.core.dims import Type
from symbols.core.errors import GraphError
from symbols.core.infer import infer
from symbols.formats.symbol_json import parse_graph
from symbols.runtime import kernels

QUANTIZED_CONV = fused_conv(signed("N,3,D,M"), FILTERS, BIAS, *min_max(-1, 1), quantized=True, **CALIBRATED)


def optimized_op_types(model, path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return op_types(onnx.load(path))


@pytest.mark.parametrize(
    ("layer", "nodes"),
    [
        (conv("N,3,H,W", "2,3,3,3"), ["Conv"]),
        (case("FullyConnected", "N,5", weight("3,5"), weight("3"), num_hidden=3), ["Gemm"]),
        (case("FullyConnected", "N,T,5", weight("3,5"), weight("3"), num_hidden=3, flatten=False), ["MatMul", "Add"]),
        (case("Pooling", "N,2,H,W", kernel=(3, 3), stride=(2, 2), pooling_convention="full"), ["MaxPool"]),
        (case("LeakyReLU", "N,3,H,W", weight("3"), act_type="prelu"), ["PRelu"]),
        (case("UpSampling", "N,2,H,W", scale=2, sample_type="nearest"), ["Resize"]),
        (QUANTIZED_CONV[0], ["DequantizeLinear"] * 3 + ["Conv", "QuantizeLinear"]),
    ],
)
def test_dynamic_axes_add_no_nodes(layer, nodes, tmp_path):
    written = op_types(export(layer, tmp_path / "model.onnx", dynamic=True))
    assert [each for each in written if each != "Identity"] == nodes


@pytest.mark.parametrize("opset", [12, 17, 20])
def test_onnxruntime_fuses_gelu(opset, tmp_path):
    model = export(case("LeakyReLU", "N,T,4", act_type="gelu"), tmp_path / "model.onnx", opset=opset)
    assert optimized_op_types(model, tmp_path / "optimized.onnx") == ["Gelu"]


def test_unquantised_layer_keeps_its_float_weights():
    real = case("_contrib_dequantize", integers("N,3,D,M", 0, 256, "uint8"), *min_max(0, 1))
    rounded = case("_contrib_quantize_v2", conv(real, "4,3,3,3"), min_calib_range=0, max_calib_range=4, out_type="auto")
    assert_engines_agree(case("_contrib_dequantize", *with_range(rounded)))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (conv("1,6,5,5", "4,3,3,3", num_group=2), "(?, 6, ?, ?)"),
        (case("Convolution", "1,5,3", "4,2,3", "4", kernel=2, num_filter=4, layout="NWC"), "(?, ?, 3)"),
        (deconv("1,4,2,2,2", "4,1,2,2,2"), "(?, 4, ?, ?, ?)"),
    ],
)
def test_the_weight_fixes_the_rank_and_channels_of_the_data(layer, shape):
    known = {name: Type(x.shape) for name, x in layer.arrays(0).items()} | {"x0": Type()}
    infer(parse_graph(layer.json()), known)
    assert repr(known["x0"].shape) == shape


@pytest.mark.parametrize("layer", [conv("3,2,H,W", "4,1,3,2", num_group=2, pad=(1, 2)), deconv("3,2,D,M", "2,2,3,2")])
def test_convolution_is_right_when_its_buffer_holds_only_some_windows(layer, monkeypatch):
    monkeypatch.setattr(kernels.convolution, "_BUFFER_ELEMENTS", 250)
    assert_engines_agree(layer)


@pytest.mark.parametrize("engine", ENGINES)
def test_dropout_in_mode_always_is_random(engine):
    out = results(case("Dropout", given(np.ones((4000, 3))), p=0.75, mode="always", axes=(1,)), engine)[0][0]
    assert set(np.unique(out)) == {0, 4}
    assert (out == out[:, :1]).all()
    assert out.mean() == pytest.approx(1, abs=0.2)  # seven standard deviations


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (conv("1,3,2,2", "2,3,3,3"), "larger than the padded input"),
        (conv("1,4,5,5", "2,3,3,3"), r"has shape \(1, 4, 5, 5\)"),
        (conv("1,3,5,5", "2,3,3,3", stride=(0, 1)), "stride .* at least 1"),
        (conv("1,3,5,5", "2,3,3,3", pad=(1,)), "one number for each"),
        (conv("1,3,5,5", "3,1,3,3", num_group=2), "must divide"),
        (deconv("1,3,2,2", "3,1,2,2", 2), "3 channels"),
        (deconv("1,1,2,2", "1,1,2,2", adj=(1, 1)), "less than stride"),
        (deconv("1,1,2,2", "1,1,2,2", target_shape=(4, 4)), "too large"),
        (deconv("1,1,1,1", "1,1,2,2", pad=(1, 1)), "would be empty"),
        (case("Pooling", "1,1,4,4"), "kernel must have"),
        (case("Pooling", "1,1,4,4", kernel=(2, 2), pool_type="lp"), "p_value"),
        (case("Pooling", integers("1,1,4,4", 0, 9, "int32"), kernel=(2, 2)), "floating-point"),
        (case("UpSampling", "1,1,2,2", "1,1,3,3", scale=2, sample_type="nearest"), "by an integer factor"),
        (case("LeakyReLU", "2,3,4", "4", act_type="prelu"), "does not match"),
        (case("softmax", "2,3", "3", use_length=True), r"but \(2,\) is expected"),
        (case("_contrib_dequantize", "2,3", *min_max(0, 1)), "must be int8 or uint8"),
        (case("_sg_mkldnn_conv", "1,3,5,5", FILTERS), "must have one subgraph"),
    ],
)
def test_errors_name_their_cause(layer, message):
    with pytest.raises(GraphError, match=message):
        results(layer, "eager")
