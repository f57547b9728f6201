"""Matching anchors or detections with reference boxes."""

from __future__ import annotations

import numpy as np

from symbols.core.dims import INT64, Array, Dim, Shape, Type
from symbols.core.errors import require
from symbols.core.registry import Operator, operator
from symbols.ops.boxes import convert
from symbols.ops.products import widened


@operator("_contrib_bipartite_matching")
class BipartiteMatching(Operator):
    """Pairs the rows and columns of each matrix greedily, best score first, while scores are better than `threshold`.

    It returns the column of each row and the row of each column, or -1. As in MXNet, `topk` allows `topk + 1` pairs.
    """

    floats_only = True

    is_ascend: bool = False
    threshold: float
    topk: int = -1

    def output_count(self) -> int:
        return 2

    def infer(self, data: Type) -> list[Shape]:
        require(data.ndim >= 2, "input 'data' must have at least two axes")
        *batch, rows, columns = data.shape
        return [(*batch, rows), (*batch, columns)]

    def run(self, data: Array) -> list[Array]:
        *batch, rows, columns = data.shape
        column_of_row, row_of_column = np.full((*batch, rows), -1), np.full((*batch, columns), -1)
        sign = -1 if self.is_ascend else 1
        for matrix in np.ndindex(*batch):
            scores = sign * widened(data[matrix]).ravel()
            eligible = np.flatnonzero(scores > sign * np.float32(self.threshold))
            pairs_left = min(rows, columns, self.topk + 1 if self.topk > 0 else rows)
            for position in eligible[np.argsort(-scores[eligible], kind="stable")].tolist():
                row, column = divmod(position, columns)
                if column_of_row[matrix][row] < 0 and row_of_column[matrix][column] < 0:
                    column_of_row[matrix][row], row_of_column[matrix][column] = column, row
                    pairs_left -= 1
                    if not pairs_left:
                        break
        return [column_of_row, row_of_column]


@operator("_contrib_box_encode", "_npx_box_encode")
class BoxEncode(Operator):
    """The normalised offsets from each anchor to its matching box in `refs`, and a mask. All boxes are corners.

    Both outputs are 0 for the anchors whose value in `samples` is not above 0.5.
    """

    floats_only = True

    def output_count(self) -> int:
        return 2

    def infer(self, samples: Type, matches: Type, anchors: Type, refs: Type, means: Type, stds: Type) -> list[Shape]:
        batch, count, _ = anchors.expect(None, None, 4)
        matches.expect(*samples.expect(batch, count))
        require(refs.expect(batch, None, 4)[1] != 0, "input 'refs' must hold at least one box")
        stds.expect(*means.expect(4))
        return [anchors.shape] * 2

    def index_limits(self, samples: Type, matches: Type, anchors: Type, refs: Type, *_: Type) -> dict[str, Dim]:
        return {"matches": refs.shape[1]}

    def run(
        self, samples: Array, matches: Array, anchors: Array, refs: Array, means: Array, stds: Array
    ) -> list[Array]:
        matched = np.take_along_axis(refs, matches.astype(INT64).clip(0, refs.shape[1] - 1)[..., None], axis=1)
        anchor, ref = (convert(widened(each), "corner", "center") for each in (anchors, matched))
        shifts, growths = (ref[..., :2] - anchor[..., :2]) / anchor[..., 2:], np.log(ref[..., 2:] / anchor[..., 2:])
        mask = np.broadcast_to(samples[..., None] > 0.5, anchors.shape)
        return [np.where(mask, (np.concatenate([shifts, growths], axis=2) - means) / stds, 0), mask]
