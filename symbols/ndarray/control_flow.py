"""The functions of `mx.nd.contrib` that are not operators. On arrays, control flow is plain Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from symbols.core.errors import require
from symbols.dsl.nesting import as_list, flatten, nest_like
from symbols.ndarray.ndarray import NDArray

__all__ = ["cond", "foreach", "isfinite", "isinf", "isnan", "while_loop"]


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach") -> tuple[Any, Any]:
    """Runs `outputs, states = body(item, states)` along the first axis. Returns the stacked outputs and last states."""
    require(len({len(each) for each in flatten(data)}) == 1, "foreach needs data of one length")
    states, steps = init_states, []
    for items in zip(*flatten(data)):
        outputs, states = body(nest_like(data, items), states)
        steps.append(outputs)
    return _stack(steps, len(steps)), states


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """Runs `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` holds.

    Returns the outputs, stacked and padded with zeros to `max_iterations`, and the last variables.
    """
    require(max_iterations is not None, "while_loop needs max_iterations")
    variables, steps, limit = as_list(loop_vars), list[Any](), int(np.asarray(max_iterations).item())
    while len(steps) < limit and cond(*variables):
        outputs, updated = func(*variables)
        require(len(as_list(updated)) == len(variables), "func should return as many loop variables as it takes")
        variables = as_list(updated)
        steps.append([] if outputs is None else outputs)
    return _stack(steps, limit), variables[0] if isinstance(loop_vars, NDArray) else variables


def cond(pred: NDArray, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond") -> Any:
    """The result of `then_func` if the one element of `pred` is not zero, and else that of `else_func`."""
    return then_func() if pred else else_func()


def _stack(steps: list[Any], length: int) -> Any:
    series = zip(*map(flatten, steps))
    stacked = [NDArray._call("stack", *each, *[each[0].zeros_like()] * (length - len(steps))) for each in series]
    return nest_like(steps[0], stacked) if steps else []


def _element_test(test: np.ufunc) -> Callable[[NDArray], NDArray]:
    def function(data: NDArray) -> NDArray:
        """One where the test holds and zero elsewhere, of the type of `data`."""
        return NDArray(test(np.asarray(data)).astype(data.dtype))

    function.__name__ = function.__qualname__ = test.__name__
    return function


isfinite, isinf, isnan = map(_element_test, (np.isfinite, np.isinf, np.isnan))
