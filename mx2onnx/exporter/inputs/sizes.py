"""Finding sizes for the axes that vary, such that the graph takes them."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeAlias

from mx2onnx.exporter.inputs.fitting import Fitter
from mx2onnx.exporter.inputs.spec import Input

Sizes: TypeAlias = dict[str, int]

# The sizes that models are usually made for. A cheap one comes first, which is what a model that takes any will get.
_CUSTOMARY = (64, 224, 112, 32, 28, 96, 128, 256, 48, 24, 12, 16, 100, 160, 192, 227, 299, 300, 320, 384, 416, 448, 512)
_CANDIDATES = {
    "extent": (*_CUSTOMARY, *(size for size in range(1, 1025) if size not in _CUSTOMARY)),
    "frames": (8, 16, 32, 4, 64, 36, 1, 2),
    "batch": (1, 2, 4, 8, 16, 32, 64, 128),
}


def example_sizes(inputs: Sequence[Input]) -> Sizes:
    pairs = (pair for each in reversed(inputs) for pair in zip(each.shape or (), each.example or ()))
    return {name: size for name, size in pairs if isinstance(name, str) and size > 0}


def first_sizes(fitter: Fitter, inputs: Sequence[Input]) -> Sizes | None:
    """A size for every named axis: that of the examples where there is one."""
    known = example_sizes(inputs)
    groups = {role: [name for name in names if name not in known] for role, names in _by_role(inputs).items()}

    def extend(sizes: Sizes, roles: Sequence[str]) -> Iterator[Sizes]:
        if not roles:
            yield sizes
            return
        for size in itertools.takewhile(lambda _: not fitter.is_exhausted, _CANDIDATES[roles[0]]):
            if fitter.admits(inputs, more := sizes | dict.fromkeys(groups[roles[0]], size)):
                yield from extend(more, roles[1:])

    roles = [role for role in _CANDIDATES if groups.get(role)]
    return next(extend(known, roles), None) if roles or fitter.admits(inputs, known) else None


def second_sizes(fitter: Fitter, inputs: Sequence[Input], first: Sizes, tentative: Collection[str] = ()) -> Sizes:
    """Sizes that differ from the first on as many axes as the graph lets vary.

    A dense layer takes a narrow range of image sizes. Axes that are only `tentative` do not count as varying for that,
    unless it leaves in doubt which size the model was made for.
    """
    sizes, known = dict(first), example_sizes(inputs)
    by_role = _by_role(inputs)
    singles = [(role, [name]) for role, names in by_role.items() for name in names if len(names) > 1]
    for role, names in [*by_role.items(), *singles]:
        if any(sizes[name] != first[name] for name in names):
            continue
        is_certain = all(name in tentative and (name in known or first[name] in _CUSTOMARY) for name in names)
        changes = _changes(role, [first[name] for name in names], names[0] not in known, is_certain)
        for change in itertools.takewhile(lambda _: not fitter.is_exhausted, changes):
            trial = sizes | dict(zip(names, change))
            if trial != sizes and min(change) > 0 and fitter.admits(inputs, trial):
                sizes = trial
                break
    return sizes


def _changes(role: str, sizes: Sequence[int], is_guessed: bool, is_certain: bool) -> Iterable[list[int]]:
    # Odd and unequal steps come first: they show up rounding, and a height taken for a width.
    steps = [(7, 13), (32, 64), (32, 32)] if role == "extent" else [(1, 1), (4, 4)]
    yield from ([size + step for size, step in zip(sizes, itertools.cycle(pair))] for pair in steps)
    yield from ([int(size * factor) for size in sizes] for factor in (2, 0.5))
    if role == "extent" and is_guessed:
        yield from ([size] * len(sizes) for size in _CUSTOMARY)
    if not is_certain:
        yield from ([size + step for size in sizes] for step in (1, -1))


def _by_role(inputs: Sequence[Input]) -> dict[str, list[str]]:
    """The named axes, in groups that are tried at one size together."""
    roles: dict[str, str] = {}
    for shape in (each.shape or () for each in inputs):
        for axis, dim in enumerate(shape):
            if isinstance(dim, str):
                is_frames = len(shape) == 5 and axis == (1 if isinstance(shape[1], str) else 2)
                roles.setdefault(dim, "batch" if axis == 0 else "frames" if is_frames else "extent")
    return {role: [name for name in roles if roles[name] == role] for role in dict.fromkeys(roles.values())}
