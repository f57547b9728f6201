"""A graph as a flat list of steps, for one set of input shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from symbols.core.dims import Array
from symbols.core.forking import delay_fork
from symbols.runtime.tuned.workspace import Slot


def _resolve(arrays: Iterable[Slot | Array], workspace: Array) -> list[Array]:
    return [each.view(workspace) if isinstance(each, Slot) else each for each in arrays]


@dataclass(frozen=True)
class PythonStep:
    """A call of a Python function on constants and on arrays in the workspace."""

    function: Callable[..., object]
    arguments: Sequence[Slot | Array]

    def __call__(self, workspace: Array) -> None:
        self.function(*_resolve(self.arguments, workspace))


@dataclass(frozen=True)
class Plan:
    """A plan holds no state of a call. Several threads can run it at once, each with its own workspace."""

    inputs: Mapping[str, Slot | Array]
    steps: Sequence[Callable[[Array], None]]
    outputs: Sequence[Slot | Array]
    workspace_size: int

    def run(self, arrays: Mapping[str, Array], workspace: Array) -> list[Array]:
        """Compute the outputs, as views of the workspace or of constants."""
        for name, target in zip(self.inputs, _resolve(self.inputs.values(), workspace)):
            target[...] = arrays[name]
        with delay_fork, np.errstate(all="ignore"):
            for step in self.steps:
                step(workspace)
        return _resolve(self.outputs, workspace)
