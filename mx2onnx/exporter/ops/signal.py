"""Fourier transforms. ONNX has `DFT` from opset 17; before that, they are products with a matrix of sines."""

from __future__ import annotations

import math

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT64, Dim, DType, product
from symbols.ops import signal as ops


def _fourier_matrix(g: Builder, length: Dim, dtype: DType) -> Value:
    """The matrix of shape (length, 2 * length) that transforms real rows. Real and imaginary parts alternate."""
    positions = g.arange(length)
    steps = g.Unsqueeze(positions, axes=[1, 2]) * g.Unsqueeze(positions, axes=[1]) % length
    angles = g.cast(steps, dtype) * (-2 * math.pi) / g.cast(length, dtype)
    return g.reshape(g.Concat(g.Cos(angles), g.Sin(angles), axis=2), [length, -1])


def _dft(g: Builder, data: Value, parts: int, *, inverse: bool) -> Value:
    """Transform the last axis, in which each number has one or two parts. The result has shape (rows, length, 2)."""
    rows = g.reshape(g.cast(data, FLOAT64), [product(data.shape[:-1]), -1, parts])
    return g.shaped(g.DFT(rows, axis=1, inverse=int(inverse)), [*rows.shape[:2], 2])


@register(ops.FFT)
def fft(g: Builder, op: ops.FFT, data: Value) -> Value:
    if not g.has("DFT"):
        x = g.widened(data)
        return g.MatMul(x, _fourier_matrix(g, x.shape[-1], x.dtype))
    return g.reshape(_dft(g, data, 1, inverse=False), [*data.shape[:-1], -1])


@register(ops.InverseFFT)
def inverse_fft(g: Builder, op: ops.InverseFFT, data: Value) -> Value:
    if not g.has("DFT"):
        x, length = g.widened(data), g.reshape(data, [*data.shape[:-1], -1, 2]).shape[-2]
        return g.MatMul(x, g.transpose(_fourier_matrix(g, length, x.dtype), [1, 0]))
    real = g.Gather(_dft(g, data, 2, inverse=True), 0, axis=2)
    return g.reshape(real * g.cast(real.shape[1], FLOAT64), [*data.shape[:-1], -1])  # ONNX divides by the length
