import numpy as np

from cases import Input, case, given, normal


def rois(count, dtype="float32"):
    """Regions of the first two images: some smaller than a pixel, and some reaching outside."""

    def draw(rng, size):
        start = rng.uniform(-3, 10, (size[0], 2))
        return np.column_stack([rng.randint(0, 2, size[0]), start, start + 12 * rng.uniform(0.1, 1, start.shape) ** 2])

    return Input(f"{count},5", draw, dtype, "rois")


NO_IMAGE = given([[-1, 0, 0, 3, 3], [5, 0, 0, 3, 3]])
HALVES = given([[0, 0.5, -0.5, 2.5, 4.5], [1, 3, 3, 1, 1]])
DOUBLE_ON_EDGE = normal("1,1,H,W", "float64"), given([[0, 0, 0, 9, 9]], "float64")


def zeros(*shape):
    return lambda *arrays: [np.zeros(shape, "float32")]


def deformable(*inputs, **attrs):
    return case("_contrib_DeformablePSROIPooling", *inputs, spatial_scale=0.5, **attrs)


def rotated(count, dtype="float32"):
    return Input(
        f"{count},6",
        lambda rng, size: rng.uniform((0, 0, 0, 0, 0, -180), (2, 14, 14, 16, 16, 180), size),
        dtype,
        "rotated",
    )


CASES = [
    case("ROIPooling", "N,C,H,W", rois("T"), pooled_size=(2, 3), spatial_scale=0.7),
    case("ROIPooling", "2,1,H,W", HALVES, pooled_size=(2, 2), spatial_scale=1),
    case("ROIPooling", "2,1,H,W", NO_IMAGE, pooled_size=(2, 2), spatial_scale=1),
    case("_contrib_ROIAlign", "N,C,H,W", rois("T"), pooled_size=(2, 3), spatial_scale=0.7),
    case("_contrib_ROIAlign", normal("N,2,H,W", "float64"), rois(4, "float64"), pooled_size=(3, 1), spatial_scale=1),
    case("_contrib_ROIAlign", "N,C,H,W", rois("T"), pooled_size=(2, 3), spatial_scale=0.7, aligned=True),
    case(
        "_contrib_ROIAlign", "N,2,H,W", rois("T"), pooled_size=(2, 2), spatial_scale=0.5, sample_ratio=2, aligned=True
    ),
    case("_contrib_ROIAlign", "N,12,H,W", rois("T"), pooled_size=(2, 3), spatial_scale=1, position_sensitive=True),
    case(
        "_contrib_ROIAlign",
        "N,C,H,W",
        rois(3),
        pooled_size=(1, 2),
        spatial_scale=1,
        position_sensitive=True,
        aligned=True,
    ),
    case("_contrib_ROIAlign", "2,1,H,W", NO_IMAGE, pooled_size=(2, 2), spatial_scale=0.5, reference=zeros(2, 1, 2, 2)),
    case("_contrib_PSROIPooling", "N,8,H,W", rois("T"), spatial_scale=0.7, output_dim=2, pooled_size=2),
    case("_contrib_PSROIPooling", "2,9,H,W", HALVES, spatial_scale=1, output_dim=2, pooled_size=3, group_size=2),
    case("_contrib_PSROIPooling", *DOUBLE_ON_EDGE, spatial_scale=0.3, output_dim=1, pooled_size=1),
    deformable("N,8,H,W", rois("T"), output_dim=2, group_size=2, pooled_size=2, no_trans=True),
    deformable("N,16,H,W", rois("T"), "T,4,2,2", output_dim=4, group_size=2, pooled_size=3, part_size=2, trans_std=0.2),
    deformable(
        "N,3,H,W", rois("T"), "T,2,2,2", output_dim=3, group_size=1, pooled_size=2, sample_per_part=3, trans_std=0.3
    ),
    case("_contrib_RROIAlign", "N,2,H,W", rotated("M"), pooled_size=(2, 3), spatial_scale=0.5),
    case(
        "_contrib_RROIAlign",
        normal("N,C,H,W", "float64"),
        rotated("K", "float64"),
        pooled_size=(2, 1),
        spatial_scale=0.7,
        sampling_ratio=2,
    ),
]
