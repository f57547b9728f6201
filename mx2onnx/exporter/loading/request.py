"""What the user says about a model, as the loaders receive it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from symbols.formats.atomic import PathLike

if TYPE_CHECKING:
    from symbols.gluon.base import Block
    from symbols.symbol.symbol import Symbol

Model: TypeAlias = "PathLike | Symbol | Block"
Params: TypeAlias = PathLike | Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike]]
ShapeLike: TypeAlias = Sequence[int | str | None]
"""A name, `None` or -1 marks a dynamic axis."""
InputShapes: TypeAlias = Sequence[ShapeLike | None] | Mapping[str, ShapeLike | None]
ElementType: TypeAlias = str | type | np.dtype[np.generic]
InputTypes: TypeAlias = ElementType | Sequence[ElementType | None] | Mapping[str, ElementType | None]

ONLY_INPUT = ""
"""In a dict of shapes or types, this key stands for the input of a model that has just one."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """Where a model comes from, which part of it is wanted, and what the user says about its inputs."""

    model: Model
    params: Params | None = None
    """By default, the weights that were saved with the graph."""
    epoch: int | None = None
    code: str | None = None
    """The value of `--model`: Python code that builds the network. `model` is then the path of its weights."""
    outputs: Sequence[str] | None = None
    """Tensors to use in place of the graph's own outputs."""
    shapes: InputShapes | None = None
    dtypes: InputTypes | None = None
    examples: InputShapes | None = None
    """Fixed shapes that the inputs are known to accept."""
    samples: PathLike | Mapping[str, ArrayLike] | Sequence[ArrayLike] | None = None
    """Sample inputs. Python code is traced at their shapes, unless others are given."""
