"""Fourier transforms. ONNX has `DFT` from opset 17; before that, they are products with a matrix of sines."""

from __future__ import annotations

import math

from mx2onnx.ir.builder import Builder
from mx2onnx.ir.graph import Value
from mx2onnx.ir.registry import register
from symbols.core.dims import FLOAT64, Dim, product
from symbols.ops import signal as ops


def _fourier_matrix(g: Builder, length: Dim) -> Value:
    """The matrix of shape (length, 2 * length) that transforms real rows. Real and imaginary parts alternate."""
    positions = g.arange(length)
    steps = g.Unsqueeze(positions, axes=[1, 2]) * g.Unsqueeze(positions, axes=[1]) % length
    angles = g.cast(steps, FLOAT64) * (-2 * math.pi) / g.cast(length, FLOAT64)
    return g.reshape(g.Concat(g.Cos(angles), g.Sin(angles), axis=2), [length, -1])


def _dft(g: Builder, data: Value, parts: int, *, inverse: bool) -> Value:
    """Transform the last axis, in which each number has one or two parts. The result has shape (rows, length, 2)."""
    rows = g.reshape(g.cast(data, FLOAT64), [product(data.shape[:-1]), -1, parts])
    return g.shaped(g.DFT(rows, axis=1, inverse=int(inverse)), [*rows.shape[:2], 2])


@register(ops.FFT)
def fft(g: Builder, op: ops.FFT, data: Value) -> Value:
    if not g.has("DFT"):
        return g.MatMul(g.cast(data, FLOAT64), _fourier_matrix(g, data.shape[-1]))
    return g.reshape(_dft(g, data, 1, inverse=False), [*data.shape[:-1], -1])


@register(ops.InverseFFT)
def inverse_fft(g: Builder, op: ops.InverseFFT, data: Value) -> Value:
    if not g.has("DFT"):
        length = g.reshape(data, [*data.shape[:-1], -1, 2]).shape[-2]
        return g.MatMul(g.cast(data, FLOAT64), g.transpose(_fourier_matrix(g, length), [1, 0]))
    real = g.Gather(_dft(g, data, 2, inverse=True), 0, axis=2)
    return g.reshape(real * g.cast(real.shape[1], FLOAT64), [*data.shape[:-1], -1])  # ONNX divides by the length
