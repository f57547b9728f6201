"""The table that `Block.summary` prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from symbols.dsl.nesting import flatten
from symbols.gluon.parameter import Parameter

if TYPE_CHECKING:
    from symbols.gluon.base import Block


class Summary:
    """A forward hook that collects one row for each block that runs."""

    def __init__(self, inputs: Sequence[object]) -> None:
        self._rows = [("Input", _shapes(inputs), 0)]
        self._parameters: list[Parameter] = []

    def __call__(self, block: Block, inputs: object, outputs: object) -> None:
        own = list(block.params.values())
        self._rows.append((f"{type(block).__name__}-{len(self._rows)}", _shapes(outputs), _count(own)))
        self._parameters += own

    def __str__(self) -> str:
        header, *rows = (
            f"{layer:>20}  {shapes:>42} {count:>15}"
            for layer, shapes, count in [("Layer (type)", "Output Shape", "Param #"), *self._rows]
        )
        total, unique = _count(self._parameters), _count(list(set(self._parameters)))
        frozen = _count([each for each in self._parameters if each.grad_req == "null"])
        totals = [
            f"Total params: {total}",
            f"Trainable params: {total - frozen}",
            f"Non-trainable params: {frozen}",
            f"Shared params: {total - unique}",
            f"Unique parameters in model: {unique}",
        ]
        return "\n".join(["-" * 80, header, "=" * 80, *rows, "=" * 80, *totals, "-" * 80])


def _shapes(tensors: object) -> str:
    return ", ".join(str(getattr(each, "shape", each)) for each in flatten(tensors))


def _count(parameters: Sequence[Parameter]) -> int:
    return sum(each.data().size for each in parameters)
