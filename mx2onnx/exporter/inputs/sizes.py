"""Searching for sizes of the dynamic axes that the graph accepts."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from mx2onnx.exporter.inputs.fitting import Fitter, axis_names
from mx2onnx.exporter.inputs.layouts import usual_layout
from mx2onnx.exporter.inputs.spec import Input

Sizes: TypeAlias = dict[str, int]

# The image sizes that models are commonly built for. A model that accepts any size gets the first, which is cheap.
_COMMON: tuple[int, ...] = (64, 224, 112, 32, 28, 96, 128, 256, 48, 24, 12, 16, 100, 160, 192, 227, 299, 300, 320, 384)
_COMMON += (416, 448, 512, 640, 608, 480, 768, 800, 1024, 1280)
_OTHER = tuple(size for size in sorted(range(1, 1025), key=lambda size: size % 8 > 0) if size not in _COMMON)
# The sides of common images that are not square: faces, lines of text, number plates and video frames.
_SIDES: tuple[int, ...] = (32, 112, 96, 128, 256, 64, 48, 192, 100, 280, 384, 640, 480, 320, 160, 30, 120, 80, 60, 40)
_SIDES += (200, 240, 360, 720, 20, 36, 72, 94, 140, 144, 168, 288, 352, 400, 600)
_SIDES += tuple(size for size in _COMMON if size not in _SIDES)

_BATCHES = (1, 2, 4, 8, 16, 32, 64, 128)
_FRAMES = (8, 16, 32, 4, 64, 36, 1, 2)
_CHANNELS = (3, 1, 2, 4, 6, 8, 16, 32, 64)
_EXTENTS = "HWT"


def example_sizes(inputs: Sequence[Input]) -> Sizes:
    """The size that each named axis has in the inputs' examples."""
    pairs = (pair for each in reversed(inputs) for pair in zip(each.shape or (), each.example or ()))
    return {name: size for name, size in pairs if isinstance(name, str) and size > 0}


def first_sizes(fitter: Fitter, inputs: Sequence[Input]) -> Sizes | None:
    """A size for every named axis, taken from the examples if possible. None if the search finds no sizes."""
    return next(itertools.chain(common_sizes(fitter, inputs), unusual_sizes(fitter, inputs)), None)


def common_sizes(fitter: Fitter, inputs: Sequence[Input]) -> Iterator[Sizes]:
    """For each batch size that has one, smallest first: the first common square size that the graph accepts."""
    for known, extents in _without_extents(fitter, inputs):
        yield from itertools.islice(_accepted(fitter, inputs, _squares(known, extents, _COMMON)), 1)


def unusual_sizes(fitter: Fitter, inputs: Sequence[Input]) -> Iterator[Sizes]:
    """The other square sizes and the rectangular sizes that the graph accepts, smallest batch first."""
    for known, extents in _without_extents(fitter, inputs):
        searches = _squares(known, extents, _OTHER), _rectangles(fitter, inputs, known, extents)
        # The two searches take turns, because either could use up the whole budget.
        trials = (trial for pair in itertools.zip_longest(*searches) for trial in pair if trial is not None)
        yield from _accepted(fitter, inputs, trials)


def second_sizes(fitter: Fitter, inputs: Sequence[Input], first: Sizes, guessed: Collection[str] = ()) -> Sizes:
    """Sizes that differ from `first` on as many axes as the graph allows.

    A dense layer accepts a narrow range of image sizes, such as 28 and 29. For a `guessed` axis that does not count as
    a second size, unless it is unclear which of them the model was built for.
    """
    sizes, known, roles = dict(first), example_sizes(inputs), axis_roles(inputs)
    for names in _groups(roles):
        if any(sizes[name] != first[name] for name in names):
            continue
        is_certain = all(name in guessed and (name in known or first[name] in _COMMON) for name in names)
        is_extent = roles[names[0]] in _EXTENTS
        changes = _changes([first[name] for name in names], is_extent, names[0] not in known, is_certain)
        trials = (sizes | dict(zip(names, change)) for change in changes if min(change) > 0)
        sizes = next(_accepted(fitter, inputs, (trial for trial in trials if trial != sizes)), sizes)
    return sizes


def _accepted(fitter: Fitter, inputs: Sequence[Input], trials: Iterable[Sizes]) -> Iterator[Sizes]:
    affordable = itertools.takewhile(lambda _: not fitter.is_exhausted, trials)
    return (trial for trial in affordable if fitter.accepts(inputs, trial))


def _without_extents(fitter: Fitter, inputs: Sequence[Input]) -> Iterator[tuple[Sizes, dict[str, str]]]:
    """Accepted sizes for the batch, channel and depth axes, together with the roles of the axes that remain."""
    known = _sizes_if_inputs_match(fitter, inputs) | example_sizes(inputs)
    roles = {name: role for name, role in axis_roles(inputs).items() if name not in known}

    def extend(sizes: Sizes, choices: Sequence[tuple[str, Sequence[int]]]) -> Iterator[Sizes]:
        if not choices:
            yield sizes
            return
        (role, candidates), *others = choices
        trials = (sizes | {name: size for name in roles if roles[name] == role} for size in candidates)
        for accepted in _accepted(fitter, inputs, trials):
            yield from extend(accepted, others)

    choices = [each for each in (("N", _BATCHES), ("C", _CHANNELS), ("D", _FRAMES)) if each[0] in roles.values()]
    extents = {name: role for name, role in roles.items() if role in _EXTENTS}
    return ((sizes, extents) for sizes in extend(known, choices))


def _sizes_if_inputs_match(fitter: Fitter, inputs: Sequence[Input]) -> Sizes:
    """The sizes that follow if inputs of the same rank have the same shape, as they do if they are broadcast."""
    if len(inputs) < 2:
        return {}
    tied = [
        replace(each, shape=tuple(f"{len(axes)}_{at}" if isinstance(dim, str) else dim for at, dim in enumerate(axes)))
        for each in inputs
        for axes in [each.shape or ()]
    ]
    settled = fitter.try_settle(tied) or []
    return example_sizes([replace(each, example=found.known_sizes) for each, found in zip(inputs, settled)])


def _squares(known: Sizes, extents: Collection[str], sides: Sequence[int]) -> Iterator[Sizes]:
    return (known | dict.fromkeys(extents, side) for side in (sides if extents else sides[:1]))


def _rectangles(fitter: Fitter, inputs: Sequence[Input], known: Sizes, extents: dict[str, str]) -> Iterator[Sizes]:
    """Pairs of a height and a width that the graph each accepts alone, the most common first."""
    heights = [name for name, role in extents.items() if role == "H"]
    widths = [name for name in extents if name not in heights]
    if heights and widths:
        tall, wide = (list(_accepted(fitter, inputs, _squares(known, names, _SIDES))) for names in (heights, widths))
        for row, column in sorted(itertools.product(range(len(tall)), range(len(wide))), key=max):
            if tall[row][heights[0]] != wide[column][widths[0]]:
                yield tall[row] | wide[column]


def _changes(sizes: Sequence[int], is_extent: bool, is_guessed: bool, is_certain: bool) -> Iterator[list[int]]:
    # Odd and unequal steps come first: they expose rounding errors, and a height that is mistaken for a width.
    steps = [(7, 13), (32, 64), (32, 32)] if is_extent else [(1, 1), (4, 4)]
    yield from ([size + step for size, step in zip(sizes, itertools.cycle(pair))] for pair in steps)
    yield from ([int(size * factor) for size in sizes] for factor in (2, 0.5))
    if is_extent and is_guessed:
        yield from ([size] * len(sizes) for size in _COMMON)
    if not is_certain:
        yield from ([size + step for size in sizes] for step in (1, -1))


def axis_roles(inputs: Sequence[Input]) -> dict[str, str]:
    """The role of each named axis. Only images have channels here: the features of a sequence can have any size."""
    roles: dict[str, str] = {}
    for each in inputs:
        shape = each.shape or ()
        for dim, role in zip(shape, each.layout or usual_layout(shape)):
            if isinstance(dim, str):
                roles.setdefault(dim, "T" if role == "C" and len(shape) < 4 else role)
    return {name: roles[name] for name in axis_names(inputs)}


def _groups(roles: dict[str, str]) -> list[list[str]]:
    """The sets of axes that may have to change together, from the largest to single axes."""
    letters = ("N", _EXTENTS, "HW", "H", "W", "T", "D", "C")
    groups = [tuple(name for name, role in roles.items() if role in each) for each in letters]
    return [list(group) for group in dict.fromkeys([*groups, *((name,) for name in roles)]) if group]
