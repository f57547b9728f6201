"""The matrix product behind dense layers, convolutions, attention and recurrent layers.

The left matrix is never copied. Its element (i, k) is at ``rows[i] + columns[k]``, which can describe the patches of an
image as well as any strided matrix. The right matrix is read in panels, each as wide as a tile (see ``tile``). A long
panel is cut into slabs, so that the part in use stays in the cache.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.jit import THREADS
from symbols.runtime.kernels.simd.epilogue import Destination, apply_nonlinearity
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets, inline
from symbols.runtime.kernels.simd.memory import allocate, ceil_div, offsets, steps
from symbols.runtime.kernels.simd.processor import HOST, L2_BYTES, LANES
from symbols.runtime.kernels.simd.tile import GROUP, TILE_ROWS, compute_tile, tile_registers
from symbols.runtime.kernels.simd.vector import shifted

PANEL = tile_registers(HOST) * LANES

# In floats. A block of the left matrix and two slabs of the right share the level 2 cache.
_BLOCK_SIZE = L2_BYTES // 4 // 3
_SLAB_DEPTH = 512


class Left(NamedTuple):
    """A stack of matrices, in which element (n, i, k) is ``values[n * matrix_step + rows[i] + columns[k]]``."""

    values: Floats
    matrix_step: int
    rows: Offsets
    columns: Offsets


class Right(NamedTuple):
    """A stack of matrices in panels, each with a bias to add to every row of the product."""

    values: Floats
    matrix_step: int
    panel_step: int
    row_step: int
    bias: Floats
    bias_step: int


class _Product(NamedTuple):
    left: Left
    right: Right
    out: Destination
    matrix_step: int
    row_step: int
    width: int
    depth: int
    slab_depth: int
    is_grouped: int
    tasks: Offsets
    task_count: int


def strided(matrices: Array) -> Left:
    """Describe a stack of matrices with any strides."""
    (_, height, depth), (matrix_step, row_step, step) = matrices.shape, steps(matrices)
    return Left(matrices, matrix_step, offsets([height], [row_step]), offsets([depth], [step]))


def packed(matrices: Array, bias: Array | None = None) -> Right:
    """Copy a stack of matrices into the order in which the kernel reads it."""
    count, depth, width = matrices.shape
    panels = allocate((count, ceil_div(width, PANEL), depth, min(PANEL, ceil_div(width, LANES) * LANES)))
    for panel, start in enumerate(range(0, width, PANEL)):
        panels[:, panel, :, : width - start] = matrices[:, :, start : start + PANEL]
    biases = allocate((count, width))
    if bias is not None:
        biases[...] = bias.reshape(count, width)
    matrix_step, panel_step, row_step, _ = steps(panels)
    return Right(panels, matrix_step, panel_step, row_step, biases, width)


def in_place(matrices: Array) -> Right:
    """Describe a stack of matrices with contiguous rows without copying it, for values that change on every call."""
    matrix_step, row_step, _ = steps(matrices)
    return Right(matrices, matrix_step, PANEL, row_step, allocate(matrices.shape[2:]), 0)


def multiply(left: Left, right: Right, out: Destination) -> Job:
    """Multiply two stacks of matrices. ``out.values`` is a stack of matrices with contiguous rows."""
    depth, (matrix_step, row_step, _) = len(left.columns), steps(out.values)
    slab_depth = ceil_div(depth, ceil_div(depth, _SLAB_DEPTH) * GROUP) * GROUP
    is_grouped = bool((np.diff(left.columns[: depth // GROUP * GROUP].reshape(-1, GROUP)) == 1).all())
    tasks = _schedule(*out.values.shape, depth)
    job = _Product(
        left, right, out, matrix_step, row_step, out.values.shape[2], depth, slab_depth, is_grouped, tasks, len(tasks)
    )
    return Job(_multiply, job, len(tasks))


@functools.lru_cache(256)
def _schedule(count: int, height: int, width: int, depth: int) -> Array:
    """Return the tasks as rows of (matrix, top row, bottom row, panel), in an order that suits the caches."""
    cores = THREADS
    panels, tiles = -(-width // PANEL), -(-height // TILE_ROWS)
    # Cores that divide the rows must each read all of the right matrix, and the others all of the left and the result.
    is_uneven = count * panels % cores and count * panels < 4 * cores
    row_shares = min(cores, tiles) if is_uneven or depth * width < height * (depth + width) else 1
    panel_shares = cores if row_shares == 1 and count < cores else 1
    rows_in_block = max(_BLOCK_SIZE // (min(depth, 2 * _SLAB_DEPTH) + PANEL), TILE_ROWS)
    blocks = min(-(-height // (rows_in_block * row_shares)), tiles // row_shares)
    edges = np.minimum(np.arange(row_shares * blocks + 1) * tiles // (row_shares * blocks) * TILE_ROWS, height)
    share, matrix, block, panel = np.indices((row_shares, count, blocks, panels)).reshape(4, -1)
    tasks = np.stack([matrix, edges[share * blocks + block], edges[share * blocks + block + 1], panel], 1, dtype=INT64)
    return tasks[np.argsort(panel * panel_shares // panels, kind="stable")]


def _multiply(jobs: Sequence[_Product], start: int, stop: int) -> None:
    job = jobs[0]
    left, right, out, tasks = job.left, job.right, job.out, job.tasks
    for task in range(start, stop):
        matrix, top, bottom, panel = tasks[4 * task], tasks[4 * task + 1], tasks[4 * task + 2], tasks[4 * task + 3]
        width, corner = min(job.width - panel * PANEL, PANEL), matrix * job.matrix_step + panel * PANEL
        bias = shifted(right.bias, matrix * right.bias_step + panel * PANEL)
        ahead_step = (GROUP * PANEL * TILE_ROWS - 1) // (bottom - top) + 1
        for k in range(0, job.depth, job.slab_depth):
            depth, slab = min(job.slab_depth, job.depth - k), _slab(job, task, k)
            is_last = k + depth == job.depth
            # Weights come from main memory, so each tile of one slab prefetches a part of the next slab.
            ahead = _slab(job, (task + 1) % job.task_count, 0) if is_last else _slab(job, task, k + depth)
            slope, low, high, _ = out.activation
            for row in range(top, bottom, TILE_ROWS):
                target = shifted(out.values, corner + row * job.row_step)
                arguments = (
                    shifted(left.values, matrix * left.matrix_step),
                    shifted(left.rows, row),
                    shifted(left.columns, k),
                    depth,
                    depth // GROUP * GROUP if job.is_grouped else 0,
                    slab,
                    right.row_step,
                    shifted(ahead, (row - top) // TILE_ROWS * (depth // GROUP) * ahead_step),
                    ahead_step,
                    target if k else bias,
                    job.row_step if k else 0,
                    target,
                    job.row_step,
                    width,
                    shifted(out.residual, corner + row * job.row_step),
                    out.has_residual if is_last else 0,
                    slope if is_last else 1.0,
                    low if is_last else -np.inf,
                    high if is_last else np.inf,
                )
                compute_tile(min(bottom - row, TILE_ROWS), arguments)
        if out.activation.nonlinearity:
            for row in range(top, bottom):
                apply_nonlinearity(out, corner + row * job.row_step, width)


@inline
def _slab(job: _Product, task: int, k: int) -> Array:
    """Return the address of row ``k`` of a task's panel."""
    right, matrix, panel = job.right, job.tasks[4 * task], job.tasks[4 * task + 3]
    return shifted(right.values, matrix * right.matrix_step + panel * right.panel_step + k * right.row_step)
