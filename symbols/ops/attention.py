"""The two matrix products of multi-head attention, for queries, keys and values that are interleaved by head."""

from __future__ import annotations

import math

import numpy as np

from symbols.core.dims import Array, Dim, Shape, Type, unify
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
from symbols.ops.products import matmul


class Interleaved(Operator):
    """Base class. The projections have the shape (time, batch, heads * parts * depth)."""

    floats_only = True

    heads: int

    def validate(self) -> None:
        require(self.heads > 0, "heads must be positive")

    def data_layout(self) -> str:
        return "TNC"

    def sizes(self, projections: Type, parts: int) -> tuple[Dim, Dim, Dim]:
        """The number of steps, the batch size, and the width of one part (queries, keys or values) over all heads."""
        time, batch, width = projections.expect(None, None, None)
        if isinstance(width, int):
            require(
                width and width % (self.heads * parts) == 0,
                f"the last axis has size {width}, which is not a multiple of {parts} * heads",
            )
        return time, batch, width // parts

    def part(self, projections: Array, parts: int, index: int) -> Array:
        """One projection, as a view of shape (batch * heads, time, depth)."""
        time, batch, width = projections.shape
        split = projections.reshape(time, batch * self.heads, parts, width // (self.heads * parts))
        return split[:, :, index].swapaxes(0, 1)

    def scores(self, queries: Array, keys: Array) -> Array:
        return matmul(queries, keys.swapaxes(1, 2)) / math.sqrt(queries.shape[2])

    def weighted(self, projections: Array, parts: int, attention: Array) -> Array:
        out = np.swapaxes(matmul(attention, self.part(projections, parts, -1)), 0, 1)
        return out.reshape(len(out), projections.shape[1], projections.shape[2] // parts)


@operator("_contrib_interleaved_matmul_selfatt_qk")
class SelfAttentionScores(Interleaved):
    """The scaled product of queries and keys, of shape (batch * heads, time, time)."""

    def infer(self, queries_keys_values: Type) -> Shape:
        time, batch, _ = self.sizes(queries_keys_values, 3)
        return batch * self.heads, time, time

    def run(self, queries_keys_values: Array) -> Array:
        return self.scores(self.part(queries_keys_values, 3, 0), self.part(queries_keys_values, 3, 1))


@operator("_contrib_interleaved_matmul_selfatt_valatt")
class SelfAttentionValues(Interleaved):
    """The values weighted by attention, of shape (time, batch, heads * depth)."""

    def infer(self, queries_keys_values: Type, attention: Type) -> Shape:
        time, batch, width = self.sizes(queries_keys_values, 3)
        attention.expect(batch * self.heads, time, time)
        return time, batch, width

    def run(self, queries_keys_values: Array, attention: Array) -> Array:
        return self.weighted(queries_keys_values, 3, attention)


@operator("_contrib_interleaved_matmul_encdec_qk")
class CrossAttentionScores(Interleaved):
    """The scaled product of queries and another sequence's keys, of shape (batch * heads, queries, keys)."""

    def infer(self, queries: Type, keys_values: Type) -> Shape:
        (time, batch, width), (keys, *shared) = self.sizes(queries, 1), self.sizes(keys_values, 2)
        unify(width, shared[1])
        return unify(batch, shared[0]) * self.heads, time, keys

    def run(self, queries: Array, keys_values: Array) -> Array:
        return self.scores(self.part(queries, 1, 0), self.part(keys_values, 2, 0))


@operator("_contrib_interleaved_matmul_encdec_valatt")
class CrossAttentionValues(Interleaved):
    """Another sequence's values weighted by attention, of shape (queries, batch, heads * depth)."""

    def infer(self, keys_values: Type, attention: Type) -> Shape:
        keys, batch, width = self.sizes(keys_values, 2)
        return attention.expect(batch * self.heads, None, keys)[1], batch, width

    def run(self, keys_values: Array, attention: Array) -> Array:
        return self.weighted(keys_values, 2, attention)
