import numpy as np

from cases import Input, case, given, normal, uniform


def boxes(shape, dtype="float32", low=0.0):
    """Boxes as corners, close enough together that many overlap."""

    def draw(rng, size):
        start = rng.uniform(low, 0.4, (*size[:-1], 2))
        return np.concatenate([start, start + rng.uniform(0.3, 0.6, start.shape)], -1)

    return Input(f"{shape},4", draw, dtype, f"boxes({low})")


def detections(shape, dtype="float32", low=0.0):
    """Rows of (class, score, corners), with tied scores and with padding."""

    def draw(rng, size):
        labels = [rng.randint(-1, 3, size[:-1]), rng.randint(-1, 8, size[:-1]) / 8]
        return np.concatenate([np.stack(labels, -1), boxes(shape, low=low).draw(rng, size)], -1)

    return Input(f"{shape},6", draw, dtype, f"detections({low})")


INVERTED = [[0.9, 1, 1, 0, 0], [0.8, 0, 0, 1, 1], [0.7, 0, 0, 1, 1], [0.6, 0, 1, 1, 0]]
HALF_COVERED = [[0.9, 0, 0, 2, 1], [np.nan, 0, 0, 2, 1], [0.8, 0, 0, 1, 1]]
FAR_CLASSES = [[70000, 0.9, 0, 0, 0.01, 0.01], [70000, 0.8, 0, 0, 0.01, 0.009], [0, 0.7, 0, 0, 0.01, 0.01]]

CASES = [
    case("_contrib_box_nms", detections("N,H"), id_index=0, overlap_thresh=0.3),
    case("_contrib_box_nms", detections("N,40"), id_index=0, overlap_thresh=0.45, topk=25, valid_thresh=0.01),
    case("_contrib_box_nms", detections("N,2,H"), id_index=0, background_id=1, force_suppress=True, topk=8),
    case("_contrib_box_nms", detections("H", "float64", low=-0.2), out_format="center", valid_thresh=-0.5),
    case("_contrib_box_nms", detections("N,H", "float16"), in_format="center", overlap_thresh=0.2, topk=4),
    case("_contrib_box_nms", detections("N,T"), id_index=0, valid_thresh=2),
    case("_contrib_box_nms", detections("T"), topk=0),
    case("_contrib_box_nms", uniform("N,H,7", 0, 1), coord_start=0, score_index=5, out_format="center"),
    case("_contrib_box_nms", given(INVERTED), coord_start=1, score_index=0),
    case("_contrib_box_nms", given(HALF_COVERED), coord_start=1, score_index=0, topk=2),
    case("_contrib_box_nms", given(FAR_CLASSES), id_index=0),
    case("_contrib_box_iou", boxes("N,T"), boxes("M")),
    case("_contrib_box_iou", normal("T,4", "float64"), normal("2,M,4", "float64"), format="center"),
    case("_contrib_box_decode", "N,T,4", boxes("1,T")),
    case("_contrib_box_decode", "N,T,4", boxes("1,T"), std0=0.1, std2=0.2, std3=2, clip=0.5, format="corner"),
]
