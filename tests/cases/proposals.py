from functools import partial

import numpy as np

from cases import Input, case, given, normal, uniform


def propose(op, batch, **attrs):
    info = Input(f"{batch},3", lambda rng, size: rng.uniform((20, 20, 0.5), (32, 24, 2), size), "float32", "info")
    inputs = uniform(f"{batch},8,D,M", 0, 1), normal(f"{batch},16,D,M", scale=0.5), info
    return case(op, *inputs, feature_stride=8, scales=(1, 2), ratios=(0.5, 1), **{"rpn_min_size": 4, **attrs})


def python_proposal(scores, deltas, info, *, stride, ratios, scales, min_size, threshold, before, after):
    """The Python operator of MXNet's Faster R-CNN example, one box at a time. It pads in order, not at random."""
    (image_height, image_width, zoom), boxes = info[0], []
    widths = [round(stride / ratio**0.5) for ratio in ratios]
    sizes = [
        np.array([width, round(width * ratio)]) * scale for width, ratio in zip(widths, ratios) for scale in scales
    ]
    for row, column, anchor in np.ndindex(int(image_height / stride), int(image_width / stride), len(sizes)):
        shift, growth = deltas[0, 4 * anchor : 4 * anchor + 4, row, column].reshape(2, 2)
        centre = np.array([column, row]) * stride + (stride - 1) / 2 + shift * sizes[anchor]
        half = (np.exp(growth) * sizes[anchor] - 1) / 2
        box = np.clip([centre - half, centre + half], 0, [image_width - 1, image_height - 1])
        if min(box[1] - box[0] + 1) >= min_size * zoom:
            boxes.append((scores[0, len(sizes) + anchor, row, column], box))

    def overlap(a, b):
        shared = np.maximum(np.minimum(a[1], b[1]) - np.maximum(a[0], b[0]) + 1, 0).prod()
        return shared / ((a[1] - a[0] + 1).prod() + (b[1] - b[0] + 1).prod() - shared)

    kept = []
    for score, box in sorted(boxes, key=lambda pair: -pair[0])[:before]:
        if all(overlap(box, other) <= threshold for _, other in kept):
            kept.append((score, box))
    rows = np.resize(np.array([[0, *box.ravel(), score] for score, box in kept], np.float32), (after, 6))
    return [rows[:, :5], rows[:, 5:]]


def custom(stride, ratios, min_size, threshold, before, after):
    settings = {"ratios": ratios, "scales": (1, 2), "threshold": threshold}
    return case(
        "Custom",
        uniform("1,8,D,M", 0, 1),
        normal("1,16,D,M", scale=0.5),
        given([[3.5 * stride, 3 * stride, 1.5]]),
        op_type="proposal",
        feat_stride=stride,
        rpn_min_size=min_size,
        rpn_pre_nms_top_n=before,
        rpn_post_nms_top_n=after,
        output_score=True,
        **settings,
        reference=partial(python_proposal, stride=stride, min_size=min_size, before=before, after=after, **settings),
    )


CASES = [
    propose("_contrib_Proposal", 1, rpn_post_nms_top_n=10),
    propose("_contrib_Proposal", 1, rpn_pre_nms_top_n=-1, rpn_post_nms_top_n=60, rpn_min_size=8, output_score=True),
    propose("_contrib_MultiProposal", "N", rpn_pre_nms_top_n=60, rpn_post_nms_top_n=12, output_score=True),
    propose("_contrib_MultiProposal", "N", rpn_pre_nms_top_n=9, rpn_post_nms_top_n=12, threshold=0.2, iou_loss=True),
    custom(stride=8, ratios=(0.5, 1), min_size=5, threshold=0.7, before=40, after=30),
    # One anchor is 8.5 high before rounding, which gives 8 here and 9 in `_contrib_Proposal`.
    custom(stride=12, ratios=(0.5, 2), min_size=2, threshold=0.3, before=12, after=3),
]
