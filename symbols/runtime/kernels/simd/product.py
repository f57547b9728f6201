"""The matrix product behind dense layers, convolutions, attention and recurrent layers.

The left matrix is never copied. Its element (i, k) is at ``rows[i] + columns[k]``, which can describe the patches of an
image as well as any strided matrix. The right matrix is read in panels, each as wide as a tile (see ``tile``). A long
panel is cut into slabs, so that the part in use stays in the cache.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from symbols.core.dims import INT64, Array
from symbols.runtime.kernels.jit import THREADS
from symbols.runtime.kernels.simd.epilogue import IDENTITY, Destination, apply_nonlinearity
from symbols.runtime.kernels.simd.jobs import Floats, Job, Offsets, inline
from symbols.runtime.kernels.simd.memory import allocate, ceil_div, offsets, padded_copy, steps
from symbols.runtime.kernels.simd.processor import HOST, L2_BYTES, LANES
from symbols.runtime.kernels.simd.tile import GROUP, TILE_ROWS, compute_tiles, tile_registers
from symbols.runtime.kernels.simd.vector import shifted

PANEL = tile_registers(HOST) * LANES

# In floats. A block of the left matrix and two slabs of the right share the level 2 cache.
_BLOCK_SIZE = L2_BYTES // 4 // 3
_SLAB_DEPTH = 512
# A tile with fewer rows has too few sums to keep the processor busy, so 7 rows become 4 and 3.
_MIN_TILE_ROWS = 3


class Left(NamedTuple):
    """A stack of matrices, in which element (n, i, k) is ``values[n * matrix_step + rows[i] + columns[k]]``."""

    values: Floats
    matrix_step: int
    rows: Offsets
    columns: Offsets


class Right(NamedTuple):
    """A stack of matrices in panels, each with a bias to add to every row of the product.

    A matrix is stored panel by panel, and a panel row by row. The rows of the last panel are padded to whole vectors.
    """

    values: Floats
    matrix_step: int
    bias: Floats
    bias_step: int


class Product(NamedTuple):
    """The arguments of the kernel."""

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
    """Rows of (matrix, top row, bottom row, panel)."""
    task_count: int


def strided(matrices: Array) -> Left:
    """Describe a stack of matrices with any strides."""
    (_, height, depth), (matrix_step, row_step, step) = matrices.shape, steps(matrices)
    return Left(matrices, matrix_step, offsets([height], [row_step]), offsets([depth], [step]))


def packed(
    matrices: Array,
    bias: Array | None = None,
    reserve: Callable[[Sequence[int]], Array] = allocate,
    copy: Callable[[Array, Array], None] = np.copyto,
) -> Right:
    """Copy a stack of matrices into the order in which the kernel reads it.

    For values that change on every call, pass a ``reserve`` and a ``copy`` that add to the plan.
    """
    count, depth, width = matrices.shape
    values, whole = reserve([count, depth * ceil_div(width, LANES) * LANES]), width // PANEL * PANEL
    if whole:
        panels = matrices[..., :whole].reshape(count, depth, -1, PANEL, copy=False).swapaxes(1, 2)
        copy(values[:, : depth * whole].reshape(panels.shape, copy=False), panels)
    if whole < width:
        last_panel = values[:, depth * whole :].reshape(count, depth, -1, copy=False)
        copy(last_panel[..., : width - whole], matrices[..., whole:])
    if bias is None:
        return Right(values, values.shape[1], allocate([width]), 0)
    return Right(values, values.shape[1], padded_copy(bias.reshape(count, width)), width)


def multiply(left: Left, right: Right, out: Destination, backwards: bool = False) -> Job:
    """Multiply two stacks of matrices. ``out.values`` is a stack of matrices with contiguous rows.

    If the previous product had the same right matrix, reading it ``backwards`` starts with the part that is cached.
    """
    tasks = _schedule(*out.values.shape, len(left.columns))
    if backwards:
        tasks = np.concatenate([share[::-1] for share in np.array_split(tasks, THREADS)])
    return Job(_multiply, prepare(left, right, out, tasks), len(tasks))


def prepare(left: Left, right: Right, out: Destination, tasks: Array) -> Product:
    (matrix_step, row_step, _), width, depth = steps(out.values), right.bias.shape[-1], len(left.columns)
    slab_depth = ceil_div(depth, ceil_div(depth, _SLAB_DEPTH) * GROUP) * GROUP
    is_grouped = bool((np.diff(left.columns[: depth // GROUP * GROUP].reshape(-1, GROUP)) == 1).all())
    return Product(left, right, out, matrix_step, row_step, width, depth, slab_depth, is_grouped, tasks, len(tasks))


def stores_once(depth: int) -> bool:
    """Return whether a product of this depth has only one slab, so that it stores no partial sums."""
    return depth <= _SLAB_DEPTH


def divides_well(tasks: int) -> bool:
    """Return whether this many equal tasks keep all the threads busy for about the same time."""
    return tasks % THREADS == 0 or tasks >= 4 * THREADS


@functools.lru_cache(256)
def _schedule(count: int, height: int, width: int, depth: int) -> Array:
    """Return the tasks of a product. Each thread starts on an equal part of them."""
    panels, tiles = ceil_div(width, PANEL), ceil_div(height, TILE_ROWS)

    # Threads that divide the rows each read all of the right matrix. Threads that divide the panels each read all of
    # the left matrix, and share rows of the result. Choose whichever reads less, provided that the panels divide well.
    divide_rows = not divides_well(count * panels) or depth * width < height * (depth + width)
    row_shares = min(THREADS, tiles) if divide_rows else 1
    panel_shares = THREADS if row_shares == 1 and count < THREADS else 1

    # Within a thread's share, a block of rows stays in the cache while all the panels pass over it.
    rows_in_block = max(_BLOCK_SIZE // (min(depth, 2 * _SLAB_DEPTH) + PANEL), TILE_ROWS)
    blocks = min(ceil_div(height, rows_in_block * row_shares), tiles // row_shares)
    edges = np.minimum(np.arange(row_shares * blocks + 1) * tiles // (row_shares * blocks) * TILE_ROWS, height)
    share, matrix, block, panel = np.indices((row_shares, count, blocks, panels)).reshape(4, -1)
    tasks = np.stack([matrix, edges[share * blocks + block], edges[share * blocks + block + 1], panel], 1, dtype=INT64)
    return tasks[np.argsort(panel * panel_shares // panels, kind="stable")]


def _multiply(jobs: Sequence[Product], start: int, stop: int, thread: int) -> None:
    job = jobs[0]
    for task in range(start, stop):
        matrix, _, _, column = task_position(job, task)
        run_task(job, task, matrix * job.matrix_step + column)


@inline
def run_task(job: Product, task: int, origin: int) -> None:
    """Compute some rows of one panel. Row ``i`` is stored at ``job.out.values[origin + i * job.row_step]``."""
    for k in range(0, job.depth, job.slab_depth):
        is_last = k + job.slab_depth >= job.depth
        ahead = _slab(job, (task + 1) % job.task_count, 0) if is_last else _slab(job, task, k + job.slab_depth)
        _multiply_slab(job, task, origin, k, ahead)
    if job.out.activation.nonlinearity:
        _, top, bottom, column = task_position(job, task)
        for row in range(top, bottom):
            apply_nonlinearity(job.out, origin + row * job.row_step, min(job.width - column, PANEL))


@inline
def task_position(job: Product, task: int) -> tuple[int, int, int, int]:
    """Return a task's matrix, top row, bottom row and first column."""
    return job.tasks[4 * task], job.tasks[4 * task + 1], job.tasks[4 * task + 2], job.tasks[4 * task + 3] * PANEL


@inline
def _multiply_slab(job: Product, task: int, origin: int, k: int, ahead: Array) -> None:
    """Add the products with one slab, which starts at row ``k`` of the right matrix, to a column of tiles."""
    left, right, out = job.left, job.right, job.out
    matrix, top, bottom, column = task_position(job, task)
    slab, depth = _slab(job, task, k), min(job.slab_depth, job.depth - k)
    bias = shifted(right.bias, matrix * right.bias_step + column)
    # Partial sums are stored as they are. Only the last slab applies the epilogue.
    is_last = k + depth == job.depth
    has_residual = out.has_residual if is_last else 0
    slope, low, high, _ = out.activation if is_last else IDENTITY
    # Weights come from main memory, so the tiles take turns to prefetch the next slab.
    ahead_step = GROUP * PANEL // ((bottom - top - 1) // TILE_ROWS + 1)
    row = top
    while row < bottom:
        height = 4 if TILE_ROWS < bottom - row < TILE_ROWS + _MIN_TILE_ROWS else min(bottom - row, TILE_ROWS)
        tiles, corner = max((bottom - row - _MIN_TILE_ROWS) // TILE_ROWS, 1), origin + row * job.row_step
        arguments = (
            tiles,
            shifted(left.values, matrix * left.matrix_step),
            shifted(left.rows, row),
            shifted(left.columns, k),
            depth,
            depth // GROUP * GROUP if job.is_grouped else 0,
            slab,
            ahead,
            ahead_step,
            shifted(out.values, corner) if k else bias,
            job.row_step if k else 0,
            shifted(out.values, corner),
            job.row_step,
            min(job.width - column, PANEL),
            shifted(out.residual, corner),
            has_residual,
            slope,
            low,
            high,
        )
        compute_tiles(height, arguments)
        row, ahead = row + tiles * height, shifted(ahead, depth // GROUP * ahead_step * tiles)


@inline
def _slab(job: Product, task: int, k: int) -> Array:
    """Return the address of row ``k`` of a task's panel."""
    matrix, _, _, column = task_position(job, task)
    row_step = min((job.width - column + LANES - 1) // LANES * LANES, PANEL)
    return shifted(job.right.values, matrix * job.right.matrix_step + column * job.depth + k * row_step)
