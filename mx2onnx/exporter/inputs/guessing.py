"""Working out the input shapes that the caller did not give."""

from __future__ import annotations

import itertools
import logging
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from mx2onnx.exporter.inputs.fitting import Fitter, axis_names
from mx2onnx.exporter.inputs.sizes import Sizes, example_sizes, first_sizes, second_sizes
from mx2onnx.exporter.inputs.spec import Input
from mx2onnx.exporter.source import Source
from symbols.core import attrs
from symbols.core.errors import ShapeError, located
from symbols.core.graph import POSITION
from symbols.formats.declared_shapes import read_declared_shapes

logger = logging.getLogger(__name__)

_RANKS = (2, 3, 4, 5, 1)
_MOST_NAMED = 8
_INFERRED = "the graph and its weights"


def complete_inputs(source: Source, given: Sequence[Input], open_declared: bool) -> tuple[list[Input], list[str]]:
    """Inputs that all have a shape and a type, and in words what was assumed of them.

    An axis that the caller says nothing of is left to vary wherever the graph takes more than one size.
    With `open_declared` that goes for the shapes which variables declare, too.
    """
    fitter = Fitter(source)
    prepared, origins = _with_declared_shapes(source, given, open_declared)
    try:
        inputs = fitter.settle(prepared)
        if any(each.shape and each.example for each in given):
            fitter.types(inputs, example_sizes(inputs))
    except ShapeError as error:
        raise ShapeError(f"{error}; {_remedy(source, prepared, origins)}") from None
    for asked, found in zip(given, inputs):
        for axis, (dim, size) in enumerate(zip(asked.shape or (), found.shape or ())):
            if isinstance(dim, str) and isinstance(size, int):
                logger.warning("axis %d of %r cannot vary: the graph takes only %d", axis, asked.name, size)
    if not origins:
        return inputs, []

    inputs, first = _search(fitter, inputs)
    tentative = set(axis_names(inputs)) - set(axis_names(given))
    second = second_sizes(Fitter(source), inputs, first, tentative)
    fixed = {name: first[name] for name in tentative if second[name] == first[name]}
    inputs = [replace(each.at(fixed), example=each.at(first).known_sizes) for each in inputs]
    assumptions = [f"assumed {each}, from {origins[each.name]}" for each in inputs if each.name in origins]
    for assumption in assumptions:
        logger.info("%s", assumption)
    return inputs, assumptions


def _remedy(source: Source, inputs: Sequence[Input], origins: Mapping[str, str]) -> str:
    """For inputs and weights that do not fit each other."""
    shapes = ", ".join(
        f"{each} from {origins[each.name]}" if origins.get(each.name, _INFERRED) != _INFERRED else str(each)
        for each in inputs[:_MOST_NAMED]
        if each.shape is not None
    )
    weights = f"the weights in {source.files['params'].name}" if "params" in source.files else "the weights"
    mend = f"correct the inputs ({shapes})" if shapes else "give the inputs"
    return f"see whether {weights} belong to this graph, or {mend} with --input NAME=SHAPE:TYPE"


def _with_declared_shapes(
    source: Source, given: Sequence[Input], open_declared: bool
) -> tuple[list[Input], dict[str, str]]:
    """The inputs with what files and variables say of them and, for each that the caller gave no shape, its origin."""
    file = source.files.get("shapes") if any(each.shape is None and not each.example for each in given) else None
    declared = read_declared_shapes(file) if file else {}
    variables = {node.name: node for node in source.graph.variables}
    inputs, origins = [], {}
    for each in given:
        if each.shape is None:
            origins[each.name] = _INFERRED
            with located(variables[each.name]):
                hint = attrs.parse(variables[each.name].attrs.get("__shape__", "()"), attrs.Ints)
            if POSITION in variables[each.name].attrs:  # the importer has folded these sizes into the graph
                origins[each.name] = "the imported model"
                each = replace(each, shape=tuple(dim if dim >= 0 else "" for dim in hint))
            # A declared batch is that of training: it need not hold, and would make verification slow.
            elif each.example:
                each = replace(each, shape=("",) * len(each.example))
            elif file and each.name in declared:
                origins[each.name] = file.name.name
                shape = tuple(dim if dim > 0 and axis else "" for axis, dim in enumerate(declared[each.name]))
                each = replace(each, shape=shape)
            elif hint and open_declared:
                each = replace(each, shape=("",) * len(hint), example=(-1, *hint[1:]))
        inputs.append(each)
    return inputs, origins


def _search(fitter: Fitter, inputs: list[Input]) -> tuple[list[Input], Sizes]:
    """Ranks for the inputs that have none, and sizes at which the graph then runs."""
    unknown = [each.name for each in inputs if each.shape is None]
    best = inputs
    for ranked in _unstretched(fitter, _rankings(fitter, inputs), unknown):
        if vague := [name for name in unknown if _takes_any_rank(fitter, ranked, name)]:
            problem = f"nothing in the graph fixes the shape of {', '.join(map(repr, vague[:_MOST_NAMED]))}"
            raise ShapeError(f"{problem}; give it, with a name for each axis that varies: {_flags(inputs, vague)}")
        if (sizes := first_sizes(fitter, ranked)) is not None:
            return ranked, sizes
        best = ranked if best is inputs else best
    names = [each.name for each in best if each.shape is None or axis_names([each])]
    raise ShapeError(
        f"no shape was found for {', '.join(map(repr, names[:_MOST_NAMED]))} that the graph and its weights take; "
        f"put in the sizes: {_flags(best, names)}\nThe trial that got furthest ended at {fitter.obstacle}"
    )


def _rankings(fitter: Fitter, inputs: list[Input]) -> Iterator[list[Input]]:
    """Each choice of ranks that inference accepts, the likeliest first."""
    pending = [inputs]
    while pending and not fitter.is_exhausted:
        if (trial := fitter.try_settle(pending.pop())) is None:
            continue
        unknown = [each.name for each in trial if each.shape is None]
        if not unknown:
            yield trial
            continue
        pending += [_ranked(trial, unknown[:1], rank) for rank in reversed(_RANKS)]
        pending += [_ranked(trial, unknown, _RANKS[0])] * (len(unknown) > 4)  # the states of unrolled cells, at once


def _unstretched(fitter: Fitter, rankings: Iterable[list[Input]], names: Sequence[str]) -> Iterator[list[Input]]:
    """Suppose that a mean or a scale is broadcast to fit the named inputs, and not the other way round."""
    unlikely = []
    for ranked in rankings:
        sizes, gains_axes = fitter.broadcast_clues(ranked, names)
        if gains_axes:
            unlikely.append(ranked)
        else:
            yield fitter.try_settle([x.at(sizes).unnamed() if x.name in names else x for x in ranked]) or ranked
    yield from itertools.takewhile(lambda _: not fitter.is_exhausted, unlikely)


def _takes_any_rank(fitter: Fitter, inputs: list[Input], name: str) -> bool:
    shape = next(each.shape or () for each in inputs if each.name == name)
    is_free = all(isinstance(dim, str) for dim in shape)
    return is_free and all(fitter.admits(_ranked(inputs, [name], len(shape) + more), {}) for more in (1, 2))


def _ranked(inputs: list[Input], names: Sequence[str], rank: int) -> list[Input]:
    return [replace(each, shape=("",) * rank) if each.name in names else each for each in inputs]


def _flags(inputs: Sequence[Input], names: Sequence[str]) -> str:
    chosen = [each for each in inputs if each.name in names][:_MOST_NAMED]
    return " ".join(f"--input {shlex.quote(str(each) if each.shape else f'{each.name}=N,...')}" for each in chosen)
