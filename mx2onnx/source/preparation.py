"""Loads a model, and takes it to the graph and the inputs that a back end translates."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from mx2onnx.source.caveats import with_caveats
from mx2onnx.source.inputs.constraints import with_constraints
from mx2onnx.source.inputs.fitting import Fitter
from mx2onnx.source.inputs.guessing import complete_inputs
from mx2onnx.source.inputs.sizes import axis_roles, first_sizes
from mx2onnx.source.inputs.spec import Input, describe_inputs, require_weights, with_examples_from
from mx2onnx.source.loading.matching import match_variables
from mx2onnx.source.loading.opening import open_source
from mx2onnx.source.model import Source
from mx2onnx.source.options import ONLY_INPUT, ModelOptions, Rewrites
from mx2onnx.source.rewrites.attributes import ignore_attributes
from mx2onnx.source.rewrites.editing import with_caveat
from mx2onnx.source.rewrites.images import in_model_layout, preprocess_images
from mx2onnx.source.rewrites.inference import derive_inference_model, warn_about_labels
from mx2onnx.source.rewrites.integers import cast_integer_inputs
from mx2onnx.source.rewrites.nms import remove_nms
from mx2onnx.source.rewrites.outputs import in_node_order, select_outputs
from mx2onnx.source.rewrites.renaming import rename
from mx2onnx.source.rewrites.retinaface import decode_retinaface
from mx2onnx.source.rewrites.saved_batch import without_saved_batch
from mx2onnx.source.rewrites.zeros import replace_with_zeros
from mx2onnx.source.sample_images import are_images
from mx2onnx.source.samples import original_samples, read_samples
from mx2onnx.source.support import require_known_attributes, require_support
from symbols.core.errors import GraphError, listing

logger = logging.getLogger(__name__)

_T = TypeVar("_T")


@dataclass(frozen=True, kw_only=True)
class PreparedModel:
    source: Source
    inputs: list[Input]
    """The inputs of the converted model."""
    original_inputs: list[Input]
    """The inputs before any rewrite, with their shapes and types."""
    assumptions: list[str]
    """What was assumed about the inputs, in words."""

    def with_one_axis_fixed(self, names: Sequence[str]) -> PreparedModel | None:
        """Fix one of these axes. Returns `None` if the user asked for all of them to be dynamic."""
        requested = {name for spec in self.original_inputs for name in spec.requested_axes}
        name = next((name for name in reversed(names) if name not in requested), None)
        fitter = Fitter(self.source)
        if name is None or (sizes := first_sizes(fitter, self.inputs)) is None:
            return None
        is_single = axis_roles(self.inputs)[name] == "N" and fitter.accepts(self.inputs, sizes | {name: 1})
        fixed = {name: 1 if is_single else sizes[name]}
        assumption = (
            f"axis {name} is fixed at {fixed[name]}, because the converted graph cannot follow MXNet at every size"
        )
        logger.info("%s; --input chooses another size", assumption)
        return replace(
            self,
            inputs=[spec.at(fixed) for spec in self.inputs],
            original_inputs=[spec.at(fixed) for spec in self.original_inputs],
            assumptions=[*self.assumptions, assumption],
        )


@contextmanager
def prepare_model(options: ModelOptions, interface: Sequence[Input] | None = None) -> Iterator[PreparedModel]:
    """Load a model, complete its inputs, and apply the rewrites. Its files stay readable until the context ends.

    Args:
        options: The model, and what the user says about it.
        interface: The inputs of a file that was converted without rewrites. Then no shapes are guessed.
    """
    with open_model(options) as source:
        require_known_attributes(source.graph)
        source = inference_part(source, options)
        require_support(source.graph)
        source, inputs, assumptions = _with_inputs(source, options, interface)
        rewritten, new_inputs = _rewritten(with_caveats(source, inputs), inputs, options.rewrites)
        if interface is None:
            rewritten = with_constraints(rewritten, new_inputs)
        assumptions = [*rewritten.assumptions, *assumptions]
        yield PreparedModel(source=rewritten, inputs=new_inputs, original_inputs=inputs, assumptions=assumptions)


@contextmanager
def open_model(options: ModelOptions) -> Iterator[Source]:
    """Load the part of the model that the user asks for, which need not be valid or supported."""
    with open_source(options) as source:
        source = ignore_attributes(source, options.rewrites.ignore_attributes)
        if not source.call_order:  # Python code shows which are its weights and its inputs
            source = match_variables(source)
            source = without_saved_batch(source, options.examples if options.shapes is None else options.shapes)
        if options.rewrites.inference:
            source = derive_inference_model(source, force=True)
        if options.outputs:
            source = select_outputs(source, [options.outputs] if isinstance(options.outputs, str) else options.outputs)
        yield source


def inference_part(source: Source, options: ModelOptions) -> Source:
    """Drop the training part of the graph if that blocks the conversion, unless the user has chosen the outputs."""
    return source if options.outputs else derive_inference_model(source, force=False)


def _with_inputs(
    source: Source, options: ModelOptions, interface: Sequence[Input] | None
) -> tuple[Source, list[Input], list[str]]:
    """Give each input a shape and a type. Also returns what had to be assumed."""
    given = given_inputs(source, options)
    if interface is not None:
        require_weights(source, interface)
        inputs = with_examples_from(given, interface)
        return cast_integer_inputs(source, inputs), inputs, []
    require_weights(source, given)
    warn_about_labels(source)
    source, given = _with_samples(source, given, options)
    if options.rewrites.image_input:
        given = in_model_layout(source, given)
    source = cast_integer_inputs(source, given)
    return source, *complete_inputs(source, given, options.declared_are_examples)


def _with_samples(source: Source, given: list[Input], options: ModelOptions) -> tuple[Source, list[Input]]:
    """Take the shapes of the sample inputs as examples."""
    if are_images(options.samples) and not options.rewrites.preprocesses_images:
        remark = (
            "the images are given to the model as RGB values from 0 to 255; if it expects other values, "
            "add --bgr, --mean or --std, and otherwise --std 1"
        )
        if options.is_calibration_set:  # the images decide the ranges of the activations
            return with_caveat(source, remark), given
        logger.info("%s", remark)
    first_batch = next(iter(read_samples(original_samples(options), source, given)), {})
    shapes = {name: array.shape for name, array in first_batch.items()}
    if options.is_calibration_set:
        shapes = {name: (-1, *shape[1:]) for name, shape in shapes.items() if shape}
    return source, [replace(spec, example=shapes.get(spec.name, spec.example)) for spec in given]


def _rewritten(source: Source, inputs: list[Input], rewrites: Rewrites) -> tuple[Source, list[Input]]:
    if rewrites.decode:
        source = decode_retinaface(source, inputs, rewrites)
    elif rewrites.no_nms:
        source = remove_nms(source, inputs)
        inputs = [spec for spec in inputs if spec.name in source.graph.input_names]
    if rewrites.zeros:
        source, inputs = replace_with_zeros(source, inputs, rewrites.zeros)
    if rewrites.preprocesses_images:
        source, inputs = preprocess_images(source, inputs, rewrites)
    if rewrites.node_order:
        source = in_node_order(source)
    if rewrites.rename:
        source, inputs = rename(source, inputs, rewrites.rename)
    return source, inputs


def given_inputs(source: Source, options: ModelOptions) -> list[Input]:
    """The model's inputs, with the shapes and types that the user gave and nothing inferred."""
    if source.inputs:
        return [spec for spec in source.inputs if spec.name in source.graph.input_names]
    shapes, examples = (
        _name_only_input(source, given) if isinstance(given, Mapping) else given
        for given in (options.shapes, options.examples)
    )
    dtypes = _name_only_input(source, options.dtypes) if isinstance(options.dtypes, Mapping) else options.dtypes
    return describe_inputs(source, shapes, dtypes, examples)


def _name_only_input(source: Source, values: Mapping[str, _T]) -> Mapping[str, _T]:
    if ONLY_INPUT not in values:
        return values
    names = source.data_names
    if len(names) != 1:
        raise GraphError(f"the model has {len(names)} inputs ({listing(names)}); name each: --input NAME=SHAPE")
    if names[0] in values:
        raise GraphError(f"input {names[0]!r} is given twice with --input; remove one")
    return {names[0] if name == ONLY_INPUT else name: value for name, value in values.items()}
