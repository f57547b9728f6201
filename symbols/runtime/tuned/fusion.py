"""The nodes after a layer that its kernel can do on the way: BatchNorm, a residual sum and an activation."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symbols.core.dims import FLOAT32, Array
from symbols.core.graph import Node, Output
from symbols.runtime.kernels.simd import epilogue
from symbols.runtime.kernels.simd.epilogue import Activation
from symbols.runtime.tuned.plan import Plan

SUMS = ("elemwise_add", "broadcast_add", "_npi_add")
NORMS = ("BatchNorm", "BatchNorm_v1", "_contrib_SyncBatchNorm")
ACTIVATIONS = ("Activation", "LeakyReLU", "clip", "relu", "sigmoid", "tanh")

_FIXED = {
    "relu": Activation(low=0.0),
    "sigmoid": Activation(curve=epilogue.SIGMOID),
    "tanh": Activation(curve=epilogue.TANH),
    "gelu": Activation(curve=epilogue.GELU),
}


def activation_of(op: Any) -> Activation | None:
    if op.name not in ACTIVATIONS:
        return None
    if op.name == "clip":
        low, high = -math.inf if op.a_min is None else op.a_min, math.inf if op.a_max is None else op.a_max
        return Activation(low=low, high=high) if low <= high else None
    kind = getattr(op, "act_type", op.name)
    return Activation(slope=op.fixed_slope) if kind in ("leaky", "rrelu") else _FIXED.get(kind)


def norm_of(plan: Plan, node: Node, channel_axis: int) -> tuple[Array, Array] | None:
    """The scale and the shift of a BatchNorm along that axis."""
    op: Any = node.op
    if op.name not in NORMS or op.output_mean_var or op.axis % len(plan.shape(Output(node))) != channel_axis:
        return None
    if op.act_type or not all(each in plan.constants for each in node.operands[1:]):
        return None
    gamma, beta, mean, variance = (plan.constants[each].astype(np.float64) for each in node.operands[1:])
    scale = (1 if op.fix_gamma else gamma) / np.sqrt(variance + op.eps)
    return scale, beta - mean * scale


class Tail:
    """Follows a node's result through those that can be fused with it. Each must be the only reader of the last."""

    def __init__(self, plan: Plan, node: Node) -> None:
        self._plan = plan
        self._end = Output(node)

    def fold_norm(self, weight: Array, bias: Output | None, channel_axis: int) -> tuple[Array, Array]:
        """The layer's weight, whose first axis is the result's channels, and its bias, with a BatchNorm folded in."""
        offset = np.zeros(len(weight)) if bias is None else self._plan.constants[bias].ravel()
        if (node := self._next()) and (norm := norm_of(self._plan, node, channel_axis)):
            self._absorb(node)
            scale, shift = norm
            return weight * scale.astype(FLOAT32).reshape(-1, *[1] * (weight.ndim - 1)), offset * scale + shift
        return weight, offset

    def output(
        self, channels_last: bool = False, residual: Output | None = None, activation: Activation | None = None
    ) -> epilogue.Output:
        """Absorb a sum and then an activation, unless the node itself is past that stage, and place the result."""
        plan = self._plan
        if not (residual or activation) and (node := self._next()) and node.op.name in SUMS:
            (other,) = (each for each in node.operands if each != self._end)
            # If the other term is still to come, it is its layer that gets the sum.
            if other in plan.arrays and (plan.shape(other), plan.types[other].dtype) == (
                plan.shape(self._end),
                FLOAT32,
            ):
                residual = other
                self._absorb(node)
        if not activation and (node := self._next()) and (activation := activation_of(node.op)):
            self._absorb(node)
        added = plan.dense(residual, channels_last) if residual else None
        return epilogue.output(plan.place(self._end, channels_last), added, activation or epilogue.IDENTITY)

    def _next(self) -> Node | None:
        while (node := self._plan.sole_reader(self._end)) and node.op.name == "Dropout" and not node.op.is_random():
            self._absorb(node)
        return node

    def _absorb(self, node: Node) -> None:
        self._plan.absorb(node)
        self._end = Output(node)
