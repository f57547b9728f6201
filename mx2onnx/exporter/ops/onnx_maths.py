"""The operators of imported models that round, take remainders and resize."""

from __future__ import annotations

from collections.abc import Sequence

from mx2onnx.exporter.ops.onnx_shapes import require_opset
from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT32, normalize_axes
from symbols.ops import onnx_maths as ops


@register(ops.Round)
def round_(g: Builder, op: ops.Round, data: Value) -> Value:
    return g.Round(data) if data.dtype.kind == "f" else data


@register(ops.Fmod)
def fmod(g: Builder, op: ops.Fmod, lhs: Value, rhs: Value) -> Value:
    return g.Mod(lhs, rhs, fmod=1)


@register(ops.Resize)
def resize(g: Builder, op: ops.Resize, data: Value, target: Value, roi: Value | None) -> Value:
    settings = {name: value for name, value in op.attributes().items() if value != getattr(ops.Resize, name, value)}
    axes, is_scaled = normalize_axes(op.axes, data.ndim), target.dtype.kind == "f"

    def for_all_axes(given: Value, others: Sequence[int | Value]) -> Value:
        """Extend a vector that covers only `axes` to all axes, with entries from `others`."""
        rows = range(len(others) // data.ndim)
        places = [row * data.ndim + axis for row in rows for axis in axes]
        order = [len(others) + places.index(at) if at in places else at for at in range(len(others))]
        return given if places == list(range(len(others))) else g.Gather(g.Concat(others, given, axis=0), order)

    if op.antialias:
        require_opset(g, 18, "antialias")
    if op.coordinate_transformation_mode == "half_pixel_symmetric":
        require_opset(g, 19, "half_pixel_symmetric")
    if "keep_aspect_ratio_policy" in settings:
        require_opset(g, 18, "keep_aspect_ratio_policy")
        settings["axes"] = axes
    else:
        target = for_all_axes(target, [1] * data.ndim if is_scaled else g.sizes(data))
        roi = None if roi is None else for_all_axes(roi, [0] * data.ndim + [1] * data.ndim)
    absent = g.constant([], FLOAT32) if g.opset < 13 else None  # before opset 13, no input can be omitted
    scales, sizes = (target, None) if is_scaled else (absent, target)
    return g.Resize(data, absent if roi is None else roi, scales, sizes, **settings)
