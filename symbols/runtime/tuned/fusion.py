"""Fuses the nodes that follow a layer into its kernel: a BatchNorm, then a residual sum, then an activation."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from symbols.core.dims import FLOAT32, Array
from symbols.core.graph import Node, Output
from symbols.core.registry import OPERATORS, Operator
from symbols.ops import activation as layers
from symbols.ops import unary
from symbols.ops.binary import Broadcast, Elementwise
from symbols.ops.dense import Dropout
from symbols.ops.normalization import BatchNorm
from symbols.runtime.kernels.simd import epilogue
from symbols.runtime.kernels.simd.epilogue import Activation, Destination
from symbols.runtime.tuned.dispatch import behaves_as
from symbols.runtime.tuned.planner import Planner

T = TypeVar("T")

_FUNCTIONS: dict[type[Operator], Activation] = {
    unary.Relu: Activation(low=0.0),
    unary.Sigmoid: Activation(nonlinearity=epilogue.SIGMOID),
    unary.Tanh: Activation(nonlinearity=epilogue.TANH),
}


def as_activation(op: Operator) -> Activation | None:
    """Describe an operator as an activation that kernels can apply, or return ``None``."""
    if behaves_as(op, layers.Activation):
        return _named_activation(op.act_type)
    if behaves_as(op, layers.LeakyReLU):
        if op.act_type in ("leaky", "rrelu"):
            return Activation(slope=op.fixed_slope)
        return Activation(nonlinearity=epilogue.GELU) if op.act_type == "gelu" else None
    if behaves_as(op, unary.Clip):
        return Activation(low=op.a_min, high=op.a_max) if op.a_min <= op.a_max else None
    return next((activation for declared, activation in _FUNCTIONS.items() if behaves_as(op, declared)), None)


def _named_activation(act_type: str) -> Activation | None:
    """An ``act_type`` runs the operator of that name, which a plugin may have replaced."""
    return _FUNCTIONS.get(OPERATORS.get(act_type, Operator))


def _own_activation(op: Operator) -> Activation | None:
    """Return the activation that an operator ends with, after which nothing else can be fused."""
    if behaves_as(op, BatchNorm) and op.act_type:
        return _named_activation(op.act_type)
    return as_activation(op)


def is_addition(op: Operator) -> bool:
    return (behaves_as(op, Broadcast) or behaves_as(op, Elementwise)) and op.function == "add"


def as_channel_scaling(planner: Planner, node: Node, channel_axis: int) -> BatchNorm | None:
    """Return a node's operator if it is a BatchNorm that scales and shifts the given axis by constants."""
    op = node.op
    if not behaves_as(op, BatchNorm) or op.output_mean_var or (op.act_type and not _named_activation(op.act_type)):
        return None
    is_constant = all(each in planner.constants for each in node.operands[1:])
    return op if is_constant and op.axis % len(planner.shape(Output(node))) == channel_axis else None


def scale_and_shift(planner: Planner, node: Node, op: BatchNorm) -> tuple[Array, Array]:
    gamma, beta, mean, variance = (planner.constants[each].astype(np.float64) for each in node.operands[1:])
    scale = (1 if op.fix_gamma else gamma) / np.sqrt(variance + op.eps)
    return scale, beta - mean * scale


class Fusion:
    """Follows a node's result through the nodes that can be fused with it. Each must be the only reader of the last."""

    def __init__(self, planner: Planner, node: Node) -> None:
        self._planner, self._node = planner, node
        self._result = Output(node)
        self._activation = _own_activation(node.op)

    def pack_weights(
        self,
        pack: Callable[[Array, Array], T],
        form: str,
        weight: Output,
        bias: Output | None,
        channel_axis: int = 1,
        weight_axis: int = 0,
    ) -> T:
        """Fold a following BatchNorm into the layer's weight and bias, and return ``pack(weight, bias)``.

        Args:
            pack: Converts the arrays for a kernel. It is called once for all input shapes, and must not depend on them.
            form: A name for what ``pack`` does. A layer can use different forms for different input shapes.
            weight: The layer's weight.
            bias: The layer's bias, if it has one.
            channel_axis: The axis of the layer's result that holds the channels.
            weight_axis: The axis of the weight that corresponds to it. ``pack`` gets this axis first.
        """
        planner, constants = self._planner, self._planner.constants
        sources = [weight] if bias is None else [weight, bias]
        reader = self.next_node()
        norm = as_channel_scaling(planner, reader, channel_axis) if reader else None
        if reader and norm:
            sources += reader.operands[1:]
            self._fuse(reader)
            self._activation = _own_activation(norm)

        def fold_and_pack() -> T:
            matrix = constants[weight].swapaxes(0, weight_axis)
            offset = np.zeros(len(matrix)) if bias is None else constants[bias].ravel()
            if reader and norm:
                scale, shift = scale_and_shift(planner, reader, norm)
                matrix = matrix * scale.astype(FLOAT32).reshape(-1, *[1] * (matrix.ndim - 1))
                offset = offset * scale + shift
            return pack(matrix, offset)

        return constants.pack((self._node, form), sources, fold_and_pack)

    def destination(
        self, channels_last: bool = False, residual: Output | None = None, in_place: bool = False
    ) -> Destination:
        """Fuse a following sum and activation, and allocate the result. A node that is a sum passes ``residual``.

        A kernel that stores each value only once can pass ``in_place``, which lets the result replace the residual.
        """
        if residual is None and self._activation is None:
            residual = self._fuse_sum()
        activation = self.activation()
        added = self._planner.contiguous(residual, channels_last) if residual else None
        values = self._planner.allocate(self._result, channels_last, over=added if in_place else None)
        return epilogue.destination(values, added, activation)

    def activation(self) -> Activation:
        """Fuse a following activation, unless there already is one, and return it."""
        if self._activation is None and (reader := self.next_node()):
            self._activation = as_activation(reader.op)
            if self._activation is not None:
                self._fuse(reader)
        return self._activation or epilogue.IDENTITY

    def _fuse_sum(self) -> Output | None:
        """If the result is added to a tensor that is already computed, fuse the sum and return that tensor."""
        planner, reader = self._planner, self.next_node()
        if reader is None or not is_addition(reader.op):
            return None
        (other,) = (each for each in reader.operands if each != self._result)
        if other not in planner.arrays:  # the layer that computes it can fuse the sum instead
            return None
        if planner.shape(other) != planner.shape(self._result) or planner.types[other].dtype != FLOAT32:
            return None
        self._fuse(reader)
        return other

    def next_node(self) -> Node | None:
        """Return the only reader of the result, skipping any Dropout that does nothing."""
        reader = self._planner.only_reader(self._result)
        while reader and behaves_as(reader.op, Dropout) and not reader.op.is_random():
            self._fuse(reader)
            reader = self._planner.only_reader(self._result)
        return reader

    def _fuse(self, node: Node) -> None:
        self._planner.fuse(node)
        self._result = Output(node)
