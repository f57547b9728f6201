"""Signal processing: Fourier transforms, window functions and count sketches."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from symbols.core.attrs import Floats
from symbols.core.dims import FLOAT32, FLOAT64, Array, Dim, DType, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, TensorLike, operator, variant
from symbols.ops.binary import as_element


class _Fourier(Operator):
    floats_only = True

    compute_size: int = 128


@operator("_contrib_fft")
class FFT(_Fourier):
    """The Fourier transform of real data along the last axis. Real and imaginary parts alternate in the result."""

    def infer(self, data: Type) -> Shape:
        require(data.ndim and data.shape[-1] != 0, "the last axis of input 'data' must not be empty")
        return *data.shape[:-1], data.shape[-1] * 2

    def run(self, data: Array) -> Array:
        return np.fft.fft(data.astype(FLOAT64, order="C")).view(FLOAT64)


@operator("_contrib_ifft")
class InverseFFT(_Fourier):
    """The real part of the inverse Fourier transform. It is not divided by the length."""

    def infer(self, data: Type) -> Shape:
        size = data.shape[-1] if data.ndim else 0
        is_valid = not isinstance(size, int) or (size > 0 and size % 2 == 0)
        require(is_valid, "the last axis of input 'data' must hold pairs of real and imaginary parts")
        return *data.shape[:-1], size // 2

    def run(self, data: Array) -> Array:
        return np.fft.ifft(data.astype(FLOAT64, order="C").view(np.complex128), norm="forward").real


@operator("_contrib_count_sketch")
class CountSketch(Composite):
    """Projects the last axis to `out_dim` elements: element `i`, times the sign `s[i]`, is added to element `h[i]`."""

    floats_only = True

    out_dim: int
    processing_batch_size: int = 32

    def infer(self, data: Type, h: Type, s: Type) -> Shape:
        require(data.ndim >= 2, "input 'data' must have at least two axes")
        s.expect(*h.expect(1, data.shape[-1]))
        return *data.shape[:-1], self.out_dim

    def index_limits(self, data: Type, h: Type, s: Type) -> dict[str, Dim]:
        return {"h": self.out_dim}

    def compose(self, F: Composer, data: TensorLike, h: TensorLike, s: TensorLike) -> TensorLike:
        projection = F.one_hot(F.Reshape(h, shape=(-1,)), depth=self.out_dim, dtype=data.dtype)
        return F.dot(F.broadcast_mul(data, s), projection)


class Window(Composite):
    """A symmetric window function of `M` points."""

    coefficients: ClassVar[Floats]
    """Those of `cos(k * x)` for `k` = 0, 1, ..., where `x` runs from -pi to pi."""

    M: int
    dtype: DType = FLOAT32

    def compose(self, F: Composer) -> TensorLike:
        if self.M == 1:
            return F._ones(shape=(1,))
        terms = []
        for k, coefficient in enumerate(self.coefficients):
            angles = F._linspace(start=-k * math.pi, stop=k * math.pi, num=max(self.M, 0), dtype=FLOAT64)
            # Like any scalar in MXNet, a coefficient is first cast to the result's type.
            terms.append(F._mul_scalar(F.cos(angles), scalar=float(as_element(coefficient, self.dtype))))
        return F.Cast(F.add_n(*terms), dtype=self.dtype)


variant(Window, "_npi_hanning", coefficients=(0.5, 0.5))
variant(Window, "_npi_hamming", coefficients=(0.54, 0.46))
variant(Window, "_npi_blackman", coefficients=(0.42, 0.5, 0.08))
