"""The cost volume of optical flow."""

from __future__ import annotations

import itertools

from mx2onnx.exporter.ops.slicing import END
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.ops import correlation as ops


@register(ops.Correlation)
def correlation(g: Builder, op: ops.Correlation, data1: Value, data2: Value) -> Value:
    border, pads = op.max_displacement, [0, 0, op.pad_size, op.pad_size] * 2
    first, second = (g.Pad(x, pads) if op.pad_size else x for x in (data1, data2))

    def shifted(x: Value, *shift: int) -> Value:
        return g.Slice(x, [border + each for each in shift], [each - border or END for each in shift], [2, 3])

    fixed, moved = shifted(first, 0, 0), (shifted(second, *each) for each in itertools.product(op.shifts, repeat=2))
    costs = (g.ReduceMean(fixed * each if op.is_multiply else g.Abs(fixed - each), axes=[1]) for each in moved)
    volume = g.Concat(*costs, axis=1)
    return volume if op.kernel_size == op.stride1 == 1 else g.mx(op.patch_mean, volume)
