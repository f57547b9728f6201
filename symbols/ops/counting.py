"""Finding and counting elements."""

from __future__ import annotations

import numpy as np

from symbols.core.attrs import Floats
from symbols.core.dims import FLOAT32, FLOAT64, INT64, Array, DType, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Composer, Composite, Operator, Results, TensorLike, operator


@operator("_npx_nonzero", "_npi_nonzero")
class NonZero(Composite):
    """The coordinates of the elements that are not zero, with a row for each element."""

    def infer_dtype(self, x: Type) -> DType:
        return INT64

    def compose(self, F: Composer, x: TensorLike) -> TensorLike:
        return F.transpose(F._onnx_nonzero(x if x.ndim else F.expand_dims(x, axis=0)))


@operator("_npi_unique")
class Unique(Composite):
    """The distinct elements, or slices along `axis`, in ascending order.

    It can also return the first index of each, the indices that rebuild the input from them, and how often each occurs.
    """

    return_index: bool = False
    return_inverse: bool = False
    return_counts: bool = False
    axis: int | None = None

    def output_count(self) -> int:
        return 1 + self.return_index + self.return_inverse + self.return_counts

    def infer_dtype(self, data: Type) -> list[DType]:
        return [data.default_dtype(FLOAT32), INT64, INT64, INT64][: self.output_count()]

    def compose(self, F: Composer, data: TensorLike) -> Results:
        if self.axis is None or not data.ndim:
            results = F._onnx_unique(F.Reshape(data, shape=(-1,)))
        else:
            results = F._onnx_unique(data, axis=self.axis)
        wanted = (True, self.return_index, self.return_inverse, self.return_counts)
        return [result for result, is_wanted in zip(results, wanted) if is_wanted]


@operator("_histogram", "_npi_histogram")
class Histogram(Operator):
    """The number of elements in each bin, and the edges of the bins. The last bin includes its upper edge.

    There are `bin_cnt` equal bins over `range`, or else the input `bins` holds the edges.
    """

    bin_cnt: int | None = None
    range: Floats | None = None

    def validate(self) -> None:
        if self.bin_cnt is None:
            require(self.range is None, "attribute 'range' is only valid together with 'bin_cnt'")
        else:
            require(self.bin_cnt > 0, "attribute 'bin_cnt' must be positive")
            is_valid = self.range and len(self.range) == 2 and self.range[0] <= self.range[1]
            require(is_valid, "attribute 'range' must hold a lower and an upper limit")

    def takes(self, name: str) -> bool:
        return self.bin_cnt is None

    def output_count(self) -> int:
        return 2

    def equal_edges(self) -> Array:
        """The edges that the attributes describe, in float64. An empty range is widened to 1."""
        assert self.range and self.bin_cnt  # `validate` has checked them, unless the edges are an input
        (low, high), count = self.range, self.bin_cnt
        if low == high:
            low, high = low - 0.5, high + 0.5
        steps = np.arange(count + 1)
        return (high * steps + low * (count - steps)) / count

    def infer_dtype(self, data: Type, bins: Type | None) -> list[DType]:
        super().infer_dtype(data, bins)
        return [INT64, data.dtype]

    def infer(self, data: Type, bins: Type | None) -> list[Shape]:
        edges = bins.expect(None)[0] if bins else (self.bin_cnt or 0) + 1
        require(edges not in (0, 1), "input 'bins' must hold at least two edges")
        return [(edges - 1,), (edges,)]

    def run(self, data: Array, bins: Array | None = None) -> list[Array]:
        exact = self.equal_edges() if bins is None else bins.astype(FLOAT64)
        edges, values = exact.astype(data.dtype), data.astype(FLOAT64)
        inside = np.sort(values[(values >= exact[0]) & (values <= exact[-1])])
        # Integer edges are truncated. As in MXNet, that moves a value by one bin at most.
        rounded = edges if data.dtype.kind == "f" else np.trunc(exact)  # an edge may be beyond the range of the type
        inner_edges = np.maximum(rounded[1:-1], exact[:-2])
        return [np.diff(np.searchsorted(inside, inner_edges), prepend=0, append=len(inside)), edges]
