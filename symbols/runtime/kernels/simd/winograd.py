"""Winograd's 3x3 convolution, F(4x4, 3x3), which needs a quarter of the multiplications.

Filters and 6x6 patches of the image are evaluated as polynomials at six points along each axis. At each of the 36
pairs of points, the convolution is a matrix product over the channels. A 4x4 tile of the result is then interpolated
from the 36 products.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symbols.core.dims import FLOAT32, INT64, Array
from symbols.runtime.kernels.simd.epilogue import Destination, apply_nonlinearity, finish
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets, inline
from symbols.runtime.kernels.simd.memory import ceil_div, steps
from symbols.runtime.kernels.simd.processor import LANES
from symbols.runtime.kernels.simd.vector import Vector, load, store, zeros

TILE, PATCH = 4, 6
POINTS = PATCH * PATCH

# The points are 0, ±_A, ±_B and infinity. Their rounding error is several times smaller than with 1 and 2.
_A, _B = 0.625, 1.5


def tile_count(batch: int, height: int, width: int) -> int:
    return batch * ceil_div(height, TILE) * ceil_div(width, TILE)


def filters(weight: Array) -> Array:
    """Transform filters of shape (outputs, inputs, 3, 3) into matrices of shape (points, inputs, outputs)."""
    points = np.array([0, _A, -_A, _B, -_B])
    spans = np.prod(points[:, None] - points + np.eye(len(points)), axis=1)
    along_axis = np.vstack([np.vander(points, 3, increasing=True) / spans[:, None], [0, 0, 1]])
    spectra = np.kron(along_axis, along_axis).astype(FLOAT32) @ weight.swapaxes(0, 1).reshape(-1, 9).T
    return spectra.reshape(POINTS, weight.shape[1], len(weight))


def pixel_offsets(image: Array, result: Sequence[int], size: int, pad: Sequence[int]) -> Array:
    """For each tile of the result, return the offsets of a square of pixels in ``image``, or -1 for padding."""
    table = np.arange(len(image), dtype=INT64).reshape(-1, 1, 1, 1, 1) * steps(image)[0]
    inside = np.True_
    for axis, shape in (1, (-1, 1, size, 1)), (2, (1, -1, 1, size)):
        index = (np.arange(0, result[axis], TILE)[:, None] + np.arange(size) - pad[axis - 1]).reshape(shape)
        table, inside = table + index * steps(image)[axis], inside & (index >= 0) & (index < image.shape[axis])
    return np.where(inside, table, -1).reshape(-1, size * size)


class _Spectra(NamedTuple):
    """An array of shape (points, tiles, channels)."""

    values: Floats
    point_step: int
    tile_step: int
    channels: int


def _spectra(array: Array) -> _Spectra:
    point_step, tile_step, _ = steps(array)
    return _Spectra(array, point_step, tile_step, array.shape[2])


class _Evaluation(NamedTuple):
    image: Floats
    patches: Offsets
    spectra: _Spectra


def evaluate(image: Array, patches: Array, spectra: Array) -> Job:
    """Transform each patch of the image."""
    return Job(_evaluate, _Evaluation(image, patches, _spectra(spectra)), len(patches))


def _evaluate(jobs: Sequence[_Evaluation], start: int, stop: int, thread: int) -> None:
    job = jobs[0]
    spectra = job.spectra
    for tile in range(start, stop):
        for channel in range(0, spectra.channels, LANES):
            at, target = tile * POINTS, tile * spectra.tile_step + channel
            r0, r1, r2 = _read_row(job, at, channel), _read_row(job, at + 6, channel), _read_row(job, at + 12, channel)
            r3, r4 = _read_row(job, at + 18, channel), _read_row(job, at + 24, channel)
            r5 = _read_row(job, at + 30, channel)
            for x in range(PATCH):
                column = _at_points(r0[x], r1[x], r2[x], r3[x], r4[x], r5[x])
                for y in range(PATCH):
                    point = y * PATCH + x
                    store(spectra.values, target + point * spectra.point_step, column[y], spectra.channels - channel)


@inline
def _read_pixel(job: _Evaluation, at: int, channel: int) -> Vector:
    offset = job.patches[at]
    return zeros(1) if offset < 0 else load(job.image, offset + channel, zeros(1))


@inline
def _read_row(job: _Evaluation, at: int, channel: int) -> tuple[Vector, ...]:
    return _at_points(
        _read_pixel(job, at, channel),
        _read_pixel(job, at + 1, channel),
        _read_pixel(job, at + 2, channel),
        _read_pixel(job, at + 3, channel),
        _read_pixel(job, at + 4, channel),
        _read_pixel(job, at + 5, channel),
    )


@inline
def _at_points(d0: Vector, d1: Vector, d2: Vector, d3: Vector, d4: Vector, d5: Vector) -> tuple[Vector, ...]:
    aa, bb = _A * _A, _B * _B
    even_a, odd_a, even_b, odd_b = d4 - bb * d2, d3 - bb * d1, d4 - aa * d2, d3 - aa * d1
    at_zero, at_infinity = even_a - aa * (d2 - bb * d0), d5 - bb * d3 - aa * odd_a
    return at_zero, even_a + _A * odd_a, even_a - _A * odd_a, even_b + _B * odd_b, even_b - _B * odd_b, at_infinity


class _Interpolation(NamedTuple):
    spectra: _Spectra
    tiles: Offsets
    bias: Floats
    out: Destination


def interpolate(spectra: Array, tiles: Array, bias: Array, out: Destination) -> Job:
    """Transform the products back into tiles of the result."""
    return Job(_interpolate, _Interpolation(_spectra(spectra), tiles, bias, out), len(tiles))


def _interpolate(jobs: Sequence[_Interpolation], start: int, stop: int, thread: int) -> None:
    job = jobs[0]
    spectra = job.spectra
    for tile in range(start, stop):
        for channel in range(0, spectra.channels, LANES):
            at, bias = tile * spectra.tile_step + channel, load(job.bias, channel, zeros(1))
            c0, c1, c2 = _read_column(spectra, at, 0), _read_column(spectra, at, 1), _read_column(spectra, at, 2)
            c3, c4, c5 = _read_column(spectra, at, 3), _read_column(spectra, at, 4), _read_column(spectra, at, 5)
            for y in range(TILE):
                row = _from_points(c0[y], c1[y], c2[y], c3[y], c4[y], c5[y])
                for x in range(TILE):
                    offset = job.tiles[(tile * TILE + y) * TILE + x]
                    if offset >= 0:
                        finish(job.out, offset + channel, row[x] + bias, spectra.channels - channel)
        if job.out.activation.nonlinearity:
            for pixel in range(tile * TILE * TILE, (tile + 1) * TILE * TILE):
                if job.tiles[pixel] >= 0:
                    apply_nonlinearity(job.out, job.tiles[pixel], spectra.channels)


@inline
def _read_column(spectra: _Spectra, at: int, x: int) -> tuple[Vector, ...]:
    values, top, step, like = spectra.values, at + x * spectra.point_step, PATCH * spectra.point_step, zeros(1)
    return _from_points(
        load(values, top, like),
        load(values, top + step, like),
        load(values, top + 2 * step, like),
        load(values, top + 3 * step, like),
        load(values, top + 4 * step, like),
        load(values, top + 5 * step, like),
    )


@inline
def _from_points(
    at_zero: Vector, at_a: Vector, at_minus_a: Vector, at_b: Vector, at_minus_b: Vector, at_infinity: Vector
) -> tuple[Vector, ...]:
    even_a, odd_a, even_b, odd_b = at_a + at_minus_a, at_a - at_minus_a, at_b + at_minus_b, at_b - at_minus_b
    return (
        at_zero + even_a + even_b,
        odd_a * _A + odd_b * _B,
        even_a * _A**2 + even_b * _B**2,
        odd_a * _A**3 + odd_b * _B**3 + at_infinity,
    )
