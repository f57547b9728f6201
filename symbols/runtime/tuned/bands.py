"""Runs a chain of layers on one band of image rows at a time, so that the tensors between them stay in the cache.

The first layers of a network such as MobileNet do little arithmetic on large tensors. Run one after another, they
spend most of their time waiting for memory.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from symbols.core.dims import FLOAT32, Array
from symbols.runtime.kernels.jit import THREADS
from symbols.runtime.kernels.simd.epilogue import Activation, Destination, destination
from symbols.runtime.kernels.simd.memory import ceil_div
from symbols.runtime.kernels.simd.processor import L2_BYTES
from symbols.runtime.kernels.simd.window import Axis
from symbols.runtime.tuned.planner import Planner

# In floats. The threads divide a band between their caches, which also hold the previous band and the weights.
BAND_SIZE = THREADS * L2_BYTES // FLOAT32.itemsize // 3
_MAX_WEIGHTS = L2_BYTES // FLOAT32.itemsize // 8
# Rows where bands overlap are computed twice. A chain ends before that adds more than this fraction to any layer.
_MAX_OVERLAP = 0.2


class Layer(NamedTuple):
    add: Callable[[Array, int, Destination], None]
    """Adds the jobs for some rows of an image, given the number of rows of padding above them."""
    window: Axis
    """How the layer moves along the first spatial axis."""
    shape: Sequence[int]
    """The shape of the result for one image: (*space, channels)."""
    activation: Activation


def should_extend(chain: Sequence[Layer], window: Axis, shape: Sequence[int], weight_count: int) -> bool:
    """Return whether a chain should continue with a layer that has this window, result shape and number of weights."""
    if math.prod(chain[-1].shape) <= BAND_SIZE or weight_count > _MAX_WEIGHTS or window.pad >= window.extent:
        return False
    extended = [*chain, chain[-1]._replace(window=window, shape=shape)]
    computed = sum(len(rows[0]) for rows in _bands(extended))
    return computed <= (1 + _MAX_OVERLAP) * chain[0].shape[0]


def add_chain(planner: Planner, chain: Sequence[Layer], images: Array, out: Destination) -> None:
    """Add the jobs that apply the layers to a batch of images. ``out`` replaces the last layer's activation."""
    if len(chain) == 1:
        chain[0].add(images, chain[0].window.pad, out)
        return
    bands = _bands(chain)
    largest = max(len(rows) * math.prod(layer.shape[1:]) for band in bands for rows, layer in zip(band, chain[:-1]))
    buffers = planner.temporary([largest]), planner.temporary([largest])
    for index, band in itertools.product(range(len(images)), bands):
        source, first_row = images[index : index + 1], 0
        for layer, rows, buffer in zip(chain, band, itertools.cycle(buffers)):
            if layer is chain[-1]:
                part = slice(index, index + 1), slice(rows.start, rows.stop)
                target = out._replace(values=out.values[part], residual=out.residual[part])
            else:
                values = buffer[: len(rows) * math.prod(layer.shape[1:])].reshape(1, len(rows), *layer.shape[1:])
                target = destination(values, activation=layer.activation)
            top = rows.start * layer.window.stride - layer.window.pad - first_row
            layer.add(source[:, max(top, 0) :], max(-top, 0), target)
            source, first_row = target.values, rows.start


def _bands(chain: Sequence[Layer]) -> list[list[range]]:
    """For each band, return the rows that each layer computes."""
    height = chain[-1].shape[0]
    count = min(ceil_div(max(math.prod(layer.shape) for layer in chain[:-1]), BAND_SIZE), height)
    bands = []
    for band in range(count):
        rows = [range(height * band // count, height * (band + 1) // count)]
        for layer, previous in itertools.pairwise(reversed(chain)):
            first, last = (row * layer.window.stride - layer.window.pad for row in (rows[0][0], rows[0][-1]))
            rows.insert(0, range(max(first, 0), min(last + layer.window.extent, previous.shape[0])))
        bands.append(rows)
    return bands
