"""Vision operators: the form of the export, errors and degenerate inputs. tests/cases covers their values."""

import numpy as np
import pytest

import symbols as mx
from cases import case, given, integers, weight
from cases.boxes import detections
from cases.regions import rois
from support.harness import assert_engines_agree, export, op_types, results
from symbols.core.errors import GraphError, UnsupportedError

NMS = case("_contrib_box_nms", detections("N,40"), id_index=0, topk=25)
WINDOW = {"kernel": (1, 1), "num_filter": 2, "no_bias": True}
MODULATED = case(
    "_contrib_ModulatedDeformableConvolution", "N,2,H,W", "N,2,H,W", "N,1,H,W", weight("2,2,1,1"), **WINDOW
)
POOLED = {"pooled_size": (2, 2), "spatial_scale": 0.5}
SENSITIVE = {"pooled_size": 2, "group_size": 2, "output_dim": 1, "spatial_scale": 0.5}
POOLINGS = [
    ("ROIPooling", POOLED),
    ("_contrib_ROIAlign", POOLED),
    ("_contrib_PSROIPooling", SENSITIVE),
    ("_contrib_DeformablePSROIPooling", {**SENSITIVE, "no_trans": True}),
]


def test_suppression_is_one_node_after_the_selection(tmp_path):
    nodes = op_types(export(NMS, tmp_path / "model.onnx", dynamic=True))
    assert nodes.count("NonMaxSuppression") == 1
    assert nodes.index("TopK") < nodes.index("NonMaxSuppression")
    assert "Loop" not in nodes


@pytest.mark.parametrize(
    ("layer", "opset", "nodes"),
    [
        (case("_contrib_BilinearResize2D", "1,2,4,4", height=8, width=8), 17, ["Resize"]),
        (case("_contrib_BilinearResize2D", "1,2,129,129", height=513, width=513), 17, ["Resize"]),
        (case("BilinearSampler", "N,2,H,W", "N,2,M,D"), 16, ["Transpose", "GridSample"]),
        (MODULATED, 19, ["DeformConv"]),
    ],
)
def test_native_operators_are_used(layer, opset, nodes, tmp_path):
    assert op_types(export(layer, tmp_path / "model.onnx", opset=opset)) == nodes


@pytest.mark.parametrize(("op", "attrs"), POOLINGS)
def test_regions_outside_give_zeros(op, attrs):
    outside = given([[-1, 0, 0, 4, 4], [2, 0, 0, 4, 4], [0, 900, 900, 904, 904], [1, -90, -90, -80, -80]])
    for engine in ("eager", "fixed"):
        [[out]] = results(case(op, "2,4,5,5", outside, **attrs), engine)
        np.testing.assert_array_equal(out, 0)


@pytest.mark.parametrize(("op", "attrs"), POOLINGS)
def test_empty_list_of_regions(op, attrs):
    [[out]] = results(case(op, "2,4,5,5", rois(0), **attrs), "eager")
    assert (len(out), *out.shape[2:]) == (0, 2, 2)


def test_engines_agree_on_degenerate_boxes():
    assert_engines_agree(case("_contrib_box_nms", integers("N,60,6", -1, 4), id_index=0, overlap_thresh=0.25))


@pytest.mark.parametrize("valid_thresh", [-1, 150, 198])
def test_nms_keeps_the_best_of_many_rows_in_their_order(valid_thresh):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 200, (9000, 6)).astype("float32")
    rows[:, 0] %= 3
    rows[::7, 1] = np.nan
    valid = [row for row in rows.tolist() if row[1] > valid_thresh and row[0] != 2]
    options = {"id_index": 0, "background_id": 2, "valid_thresh": valid_thresh, "overlap_thresh": 1}
    got = mx.nd.contrib.box_nms(mx.nd.array(rows), topk=12, **options).asnumpy()
    assert got[:12].tolist() == sorted(valid, key=lambda row: -row[1])[:12]
    assert (got[12:] == -1).all()


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (case("_contrib_box_nms", "3,5"), "refer to column 5"),
        (case("_contrib_box_nms", "3,6", score_index=3), "different columns"),
        (case("_contrib_box_nms", integers("3,6", 0, 9, "int32")), "floating-point"),
        (case("_contrib_box_decode", "1,3,4", "1,2,4"), "is expected"),
        (case("_contrib_MultiBoxDetection", "1,1,2", "1,8", "1,2,4"), "besides the background"),
        (case("_contrib_Proposal", "1,2,3,3", "1,4,3,3", "1,3"), "is expected"),
        (case("_contrib_PSROIPooling", "1,3,4,4", rois(1), **SENSITIVE), "needs 4 channels"),
        (case("_contrib_ROIAlign", "1,3,4,4", rois(1), position_sensitive=True, **POOLED), "multiple of 4"),
        (case("_contrib_DeformablePSROIPooling", "1,4,4,4", rois(1), "1,3,2,2", **SENSITIVE), "an x and a y"),
        (case("_contrib_DeformableConvolution", "1,2,3,3", "1,2,2,3", "2,2,1,1", **WINDOW), "is expected"),
        (case("_contrib_BilinearResize2D", "1,1,3,3", scale_height=2), "must both be given"),
        (case("_contrib_BilinearResize2D", "1,1,1,3", mode="to_even_down"), "cannot resize"),
        (case("Correlation", "1,1,2,2", "1,1,2,2"), "larger than the padded input"),
        (case("_image_crop", "3,3,1", x=2, y=0, width=2, height=1), "ends at 4"),
        (case("_image_normalize", "2,3,3", mean=(1, 2, 3)), "is expected"),
    ],
)
def test_errors_name_their_cause(layer, message):
    with pytest.raises(GraphError, match=message):
        results(layer, "eager")


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (case("_contrib_box_nms", "T,6", overlap_thresh=-1), "threshold is negative"),
        (case("_image_resize", "H,W,3", size=4, interp=3), "fixed height and width"),
    ],
)
def test_settings_that_onnx_cannot_express_are_refused(layer, message):
    with pytest.raises(UnsupportedError, match=message):
        results(layer, "dynamic")


def test_aligned_roi_align_of_an_inverted_region():
    regions = given([[0, 5, 1, 1, 4], [0, 5, 5, 1, 1], [0, 1, 1, 4, 4]])
    assert_engines_agree(
        case("_contrib_ROIAlign", "1,2,H,W", regions, pooled_size=(2, 2), spatial_scale=1, aligned=True)
    )
