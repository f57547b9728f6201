"""An operator gets a kernel of the tuned engine only if it means exactly what that kernel computes."""

import inspect

import pytest

from cases import case
from support.harness import ALL_CASES, assert_close, expected, symbol_of
from support.layers import act, assert_engines_agree, conv, dense, norm, residual, wrapped
from symbols.core.registry import OPERATORS, Operator
from symbols.executor import Runner
from symbols.ops.dense import Dropout
from symbols.ops.random import Sampler
from symbols.runtime.tuned import dispatch, planner
from symbols.symbol.symbol import graph_of

pytestmark = pytest.mark.slow

# Before you add an attribute or a trait here, make the operator's rule (and `fusion`) handle or reject it.
HANDLED = {
    "Pooling": "count_include_pad global_pool kernel layout p_value pad pool_type pooling_convention stride",
    "AdaptiveAveragePooling": "output_size",
    "BatchNorm": "act_type axis eps fix_gamma max_calib_range min_calib_range momentum output_mean_var "
    "use_global_stats",
    "Pad": "constant_value mode pad_width",
    "Convolution": "dilate kernel layout no_bias num_filter num_group pad stride",
    "Deconvolution": "adj dilate kernel layout no_bias num_filter num_group pad stride target_shape",
    "FullyConnected": "flatten no_bias num_hidden",
    "BatchDot": "compose transpose_a transpose_b",
    "Dot": "keeps_an_axis transpose_a transpose_b",
    "MatMul": "",
    "SelfAttentionScores": "heads",
    "CrossAttentionScores": "heads",
    "SelfAttentionValues": "heads",
    "CrossAttentionValues": "heads",
    "Activation": "act_type",
    "LeakyReLU": "act_type lower_bound slope upper_bound",
    "Clip": "a_max a_min function is_exact",
    "relu": "function is_exact",
    "sigmoid": "function is_exact",
    "tanh": "function is_exact",
    "Broadcast": "function is_numpy",
    "Elementwise": "function is_numpy",
    "Repeat": "axis repeats",
    "Tile": "reps",
    "UpSampling": "multi_input_mode num_filter sample_type scale",
    "Concat": "dim inferred_inputs",
    "Softmax": "axis dtype is_logarithm sign temperature use_length",
    "LayerNorm": "axis eps output_mean_var",
    "RNN": "bidirectional lstm_state_clip_max lstm_state_clip_min lstm_state_clip_nan mode num_layers p "
    "projection_size state_outputs state_size use_sequence_length",
    "BoxNMS": "background_id coord_start force_suppress id_index in_format out_format overlap_thresh score_index topk "
    "valid_thresh",
    "Dropout": "axes mode p",
}


def settings_of(declared):
    """Return the names of a class's attributes and of the traits that it adds to those of all operators."""
    bases = [each for each in declared.__mro__ if each not in Operator.__mro__]
    return {name for each in bases for name in inspect.get_annotations(each)}


def test_rules_handle_every_attribute_of_their_operators():
    found = {each.__name__: settings_of(each) for each in (*dispatch.RULES, Dropout)}
    assert found == {name: set(settings.split()) for name, settings in HANDLED.items()}


def has_special_treatment(declared):
    has_rule = dispatch.implementing_class(declared) in dispatch.RULES
    reads_shapes = declared.shape_inputs and not issubclass(declared, Sampler)
    return has_rule or reads_shapes or declared.run in dispatch._VIEW_METHODS


@pytest.mark.parametrize("name", sorted({each.name for each in OPERATORS.values() if has_special_treatment(each)}))
def test_operators_with_special_treatment_agree_with_mxnet(name):
    for family, each in ALL_CASES:
        if OPERATORS[each.kind].name == name:
            results = Runner(graph_of(symbol_of(each)))(wrapped(each.arrays(0)))
            for got, want in zip(results, expected(family, each, 0), strict=True):
                assert_close(got.asnumpy(), want, each.tolerance)


def network():
    block = residual(lambda x: norm(conv(x, 4, 4, pad=(1, 1)), 4), "N,4,5,5")
    return case("softmax", case("relu", dense(case("Flatten", act(block, "leaky")), 100, 7)))


@pytest.mark.parametrize("name", sorted({node.op_name for node in graph_of(symbol_of(network())).steps}))
def test_a_subclass_that_overrides_a_method_does_not_get_its_parent_s_kernel(name, monkeypatch):
    parent = OPERATORS[name]

    class Shifted(parent):
        def run(self, *inputs):
            result = parent.run(self, *inputs)
            first = result[0] if isinstance(result, list) else result
            return first + 1 if first.any() else first  # on zeros, it still returns a view if its parent does

        run.__signature__ = inspect.signature(parent.run)

    monkeypatch.setitem(OPERATORS, name, Shifted)
    assert_engines_agree(network())


def test_a_subclass_that_only_changes_a_trait_is_not_run_as_its_parent(monkeypatch):
    class Logarithmic(OPERATORS["softmax"]):
        is_logarithm = True

    monkeypatch.setitem(OPERATORS, "softmax", Logarithmic)
    assert_engines_agree(network())


def test_a_subclass_that_only_adds_an_attribute_keeps_the_kernel(monkeypatch):
    class ForkConvolution(OPERATORS["Convolution"]):
        algorithm: int = 0

    monkeypatch.setitem(OPERATORS, "Convolution", ForkConvolution)
    monkeypatch.setattr(planner, "_reference_call", lambda node, *_: pytest.fail(f"no rule took {node}"))
    assert_engines_agree(conv("N,3,H,W", 3, 4))
