"""The functions of `mx.nd.contrib` that are not operators. On arrays, control flow is plain Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from symbols.core.errors import require
from symbols.dsl.nesting import Nested, as_list, flatten, nest_like
from symbols.ndarray.ndarray import NDArray
from symbols.ndarray.tracing import CONTROL_FLOW

__all__ = ["cond", "foreach", "isfinite", "isinf", "isnan", "while_loop"]

_Tensors: TypeAlias = Nested[NDArray]
_Step: TypeAlias = tuple[_Tensors, _Tensors]
"""The outputs of a loop, and its states."""


def foreach(body: Callable[..., _Step], data: _Tensors, init_states: _Tensors, name: str = "foreach") -> _Step:
    """Run `outputs, states = body(item, states)` along axis 0. Returns the stacked outputs and the final states."""
    require(len({len(each) for each in flatten(data)}) == 1, "all data arrays of foreach must have the same length")
    states, steps = init_states, []
    for items in zip(*flatten(data)):
        outputs, states = body(nest_like(data, items), states)
        steps.append(outputs)
    return _stack(steps, len(steps)), states


def while_loop(
    cond: Callable[..., NDArray],
    func: Callable[..., _Step],
    loop_vars: NDArray | list[NDArray],
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> _Step:
    """Run `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` is true.

    Returns the outputs, stacked and padded with zeros to `max_iterations`, and the final loop variables.
    """
    require(max_iterations is not None, "while_loop needs max_iterations; pass an upper limit for the number of steps")
    variables, steps, limit = as_list(loop_vars), list[_Tensors](), int(np.asarray(max_iterations).item())
    while len(steps) < limit and _is_true(cond(*variables)):
        outputs, updated = func(*variables)
        require(
            len(flatten(updated)) == len(variables),
            "the func of while_loop must return as many loop variables as it takes",
        )
        variables = flatten(updated)
        steps.append([] if outputs is None else outputs)
    return _stack(steps, limit), variables[0] if isinstance(loop_vars, NDArray) else [*variables]


def cond(
    pred: NDArray, then_func: Callable[[], _Tensors], else_func: Callable[[], _Tensors], name: str = "cond"
) -> _Tensors:
    """Return `then_func()` if the single element of `pred` is nonzero, and otherwise `else_func()`."""
    return then_func() if _is_true(pred) else else_func()


def _is_true(condition: NDArray | bool) -> bool:
    return bool(condition._scalar(CONTROL_FLOW) if isinstance(condition, NDArray) else condition)


def _stack(steps: list[_Tensors], length: int) -> _Tensors:
    series = zip(*map(flatten, steps))
    stacked = [NDArray._call("stack", *each, *[each[0].zeros_like()] * (length - len(steps))) for each in series]
    return nest_like(steps[0], stacked) if steps else []


def isfinite(data: NDArray) -> NDArray:
    """Return 1 for each finite element and 0 for the others, in the type of `data`."""
    return NDArray._call("_npi_isfinite", data).astype(data.dtype)


def isinf(data: NDArray) -> NDArray:
    """Return 1 for each infinite element and 0 for the others, in the type of `data`."""
    return NDArray._call("_npi_isinf", data).astype(data.dtype)


def isnan(data: NDArray) -> NDArray:
    """Return 1 for each NaN and 0 for the other elements, in the type of `data`."""
    return NDArray._call("_npi_isnan", data).astype(data.dtype)
