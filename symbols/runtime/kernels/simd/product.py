"""The matrix product that serves dense layers, convolutions, attention and recurrent layers.

Its left matrix is never copied: element (i, k) lies at `rows[i] + columns[k]`, which describes the patches of an image
as well as any strided matrix. Its right matrix is read in panels, each as wide as the tile of sums that fits in the
registers.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.jit import THREADS
from symbols.runtime.kernels.simd.epilogue import Output, apply_curve, finish
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets, inline
from symbols.runtime.kernels.simd.memory import allocate, offsets, steps
from symbols.runtime.kernels.simd.processor import LANES, REGISTERS
from symbols.runtime.kernels.simd.vector import load, prefetch, store, zeros

# A tile's sums take three quarters of the registers. The rest hold a row of the panel and an element of the left.
_TILE_ROWS = 6
_PANEL_REGISTERS = REGISTERS // 8
PANEL = _PANEL_REGISTERS * LANES

# In floats. A block of the left matrix and two slabs of the right should share the second-level cache.
_BLOCK_SIZE = 96 * 1024
_SLAB_DEPTH = 512


class Left(NamedTuple):
    """A stack of matrices, in which element (n, i, k) is `values[n * matrix_step + rows[i] + columns[k]]`."""

    values: Floats
    matrix_step: int
    rows: Offsets
    columns: Offsets


class Right(NamedTuple):
    """A stack of matrices in panels, and for each a row to add to the product."""

    values: Floats
    matrix_step: int
    panel_step: int
    row_step: int
    bias: Floats
    bias_step: int


class _Product(NamedTuple):
    left: Left
    right: Right
    out: Output
    matrix_step: int
    row_step: int
    width: int
    depth: int
    slab_depth: int
    tasks: Offsets
    task_count: int


def strided(matrices: Array) -> Left:
    """A stack of matrices with any strides."""
    (_, height, depth), (matrix_step, row_step, step) = matrices.shape, steps(matrices)
    return Left(matrices, matrix_step, offsets([height], [row_step]), offsets([depth], [step]))


def packed(matrices: Array, bias: Array | None = None) -> Right:
    """A copy of a stack of matrices, in the order in which the kernel reads it."""
    count, depth, width = matrices.shape
    panels = allocate((count, -(-width // PANEL), depth, min(PANEL, -(-width // LANES) * LANES)))
    for panel, start in enumerate(range(0, width, PANEL)):
        panels[:, panel, :, : width - start] = matrices[:, :, start : start + PANEL]
    row = allocate((count, width))
    if bias is not None:
        row[...] = bias.reshape(count, width)
    matrix_step, panel_step, row_step, _ = steps(panels)
    return Right(panels, matrix_step, panel_step, row_step, row, width)


def in_place(matrices: Array) -> Right:
    """A stack of matrices with contiguous rows, read where it lies. That suits one which changes with each run."""
    matrix_step, row_step, _ = steps(matrices)
    return Right(matrices, matrix_step, PANEL, row_step, allocate(matrices.shape[2:]), 0)


def multiply(left: Left, right: Right, out: Output) -> Job:
    """`out.values` is a stack of matrices with contiguous rows."""
    depth, (matrix_step, row_step, _) = len(left.columns), steps(out.values)
    slab_depth = -(-depth // -(-depth // _SLAB_DEPTH))
    tasks = _schedule(*out.values.shape, depth, THREADS)
    job = _Product(left, right, out, matrix_step, row_step, out.values.shape[2], depth, slab_depth, tasks, len(tasks))
    return Job(_multiply, job, len(tasks))


@functools.lru_cache(256)
def _schedule(count: int, height: int, width: int, depth: int, cores: int) -> Array:
    """The tasks (matrix, top row, bottom row, panel), in such an order that each core's stretch suits its cache."""
    panels, tiles = -(-width // PANEL), -(-height // _TILE_ROWS)
    # Cores that divide the rows must each read all of the right matrix, and the others all of the left and the result.
    is_uneven = count * panels % cores and count * panels < 4 * cores
    row_shares = min(cores, tiles) if is_uneven or depth * width < height * (depth + width) else 1
    panel_shares = cores if row_shares == 1 and count < cores else 1
    rows_in_block = max(_BLOCK_SIZE // (min(depth, 2 * _SLAB_DEPTH) + PANEL), _TILE_ROWS)
    blocks = min(-(-height // (rows_in_block * row_shares)), tiles // row_shares)
    edges = np.minimum(np.arange(row_shares * blocks + 1) * tiles // (row_shares * blocks) * _TILE_ROWS, height)
    share, matrix, block, panel = np.indices((row_shares, count, blocks, panels)).reshape(4, -1)
    tasks = np.stack([matrix, edges[share * blocks + block], edges[share * blocks + block + 1], panel], 1, dtype=INT64)
    return tasks[np.argsort(panel * panel_shares // panels, kind="stable")]


def _multiply(jobs: Any, start: int, stop: int) -> None:
    job = jobs[0]
    tasks = job.tasks
    for task in range(start, stop):
        matrix, top, bottom, panel = tasks[4 * task], tasks[4 * task + 1], tasks[4 * task + 2], tasks[4 * task + 3]
        count = min(job.width - panel * PANEL, PANEL)
        for k in range(0, job.depth, job.slab_depth):
            depth, slab = min(job.slab_depth, job.depth - k), _slab(job, task, k)
            # Weights come from main memory. Between them, the tiles of one slab fetch the next.
            ahead = _slab(job, task, k + depth) if k + depth < job.depth else _slab(job, (task + 1) % job.task_count, 0)
            pace = -(-PANEL * _TILE_ROWS // (bottom - top))
            for row in range(top, bottom, _TILE_ROWS):
                place = matrix, row, min(bottom - row, _TILE_ROWS), panel * PANEL, count
                stretch = k, depth, slab, ahead, pace
                if _PANEL_REGISTERS > 2 and count > 2 * LANES:
                    _tile_of_any_height(job, place, stretch, zeros(4))
                elif count > LANES:
                    _tile_of_any_height(job, place, stretch, zeros(2))
                else:
                    _tile_of_any_height(job, place, stretch, zeros(1))
                ahead += depth * pace
        if job.out.activation.curve:
            for row in range(top, bottom):
                apply_curve(job.out, matrix * job.matrix_step + row * job.row_step + panel * PANEL, count)


@inline
def _slab(job: _Product, task: int, k: int) -> int:
    """Where row `k` of a task's panel starts."""
    right, matrix, panel = job.right, job.tasks[4 * task], job.tasks[4 * task + 3]
    return matrix * right.matrix_step + panel * right.panel_step + k * right.row_step


@inline
def _tile_of_any_height(job: _Product, place: Any, stretch: Any, like: Any) -> None:
    if place[2] > 4:
        _tile(job, place, stretch, like, _TILE_ROWS)
    elif place[2] > 2:
        _tile(job, place, stretch, like, _TILE_ROWS - 2)
    else:
        _tile(job, place, stretch, like, _TILE_ROWS - 4)


@inline
def _tile(job: _Product, place: Any, stretch: Any, like: Any, most_rows: int) -> None:
    """Add one slab's share to a tile. `most_rows` is a constant, so the sums past it are compiled away."""
    matrix, row, rows, column, count = place
    k, depth, slab, ahead, pace = stretch
    left, right, step, last = job.left, job.right, job.row_step, rows - 1
    a, base = left.values, matrix * left.matrix_step
    target = matrix * job.matrix_step + row * step + column

    # A tile that lacks a row computes its last one twice.
    i1, i2, i3, i4, i5 = min(1, last), min(2, last), min(3, last), min(4, last), min(5, last)
    a0, a1, a2 = base + left.rows[row], base + left.rows[row + i1], base + left.rows[row + i2]
    a3, a4, a5 = base + left.rows[row + i3], base + left.rows[row + i4], base + left.rows[row + i5]
    if k:
        begun, at, by = job.out.values, target, step
    else:
        begun, at, by = right.bias, matrix * right.bias_step + column, 0
    s0, s1, s2 = load(begun, at, like), load(begun, at + i1 * by, like), load(begun, at + i2 * by, like)
    s3, s4, s5 = load(begun, at + i3 * by, like), load(begun, at + i4 * by, like), load(begun, at + i5 * by, like)

    for i in range(depth):
        b, at = load(right.values, slab + i * right.row_step, like), left.columns[k + i]
        prefetch(right.values, ahead + i * pace)
        s0 += a[a0 + at] * b
        s1 += a[a1 + at] * b
        s2 += a[a2 + at] * b
        s3 += a[a3 + at] * b
        s4 += a[a4 + at] * b
        s5 += a[a5 + at] * b

    is_complete = k + depth == job.depth
    _put(job.out, target, s0, count, is_complete)
    _put(job.out, target + i1 * step, s1, count, is_complete)
    if most_rows > 2:
        _put(job.out, target + i2 * step, s2, count, is_complete)
        _put(job.out, target + i3 * step, s3, count, is_complete)
    if most_rows > 4:
        _put(job.out, target + i4 * step, s4, count, is_complete)
        _put(job.out, target + i5 * step, s5, count, is_complete)


@inline
def _put(out: Output, index: int, sums: Any, count: int, is_complete: bool) -> None:
    if is_complete:
        finish(out, index, sums, count)
    else:
        store(out.values, index, sums, count)
