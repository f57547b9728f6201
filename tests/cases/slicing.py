from cases import case, integers, weight

CASES = [
    case("slice", "N,3,H,W", begin=(None, None, 1, None), end=(None, 2, -1, None), step=(None, None, 2, -1)),
    case("slice", "T,3", begin=(1,), end=(6,)),
    case("slice", "T,M", begin=(-1, 0), end=(None, None)),
    case("slice", "T,2", begin=(-2, 9), end=(0, -9), step=(-2, -1)),
    case("slice", "T,2", begin=(-6,), end=(None,), step=(-1,), numpy_mode=True),
    case("slice_axis", "N,7,M", axis=-2, begin=2, end=None),
    case("slice_axis", "N,T", axis=1, begin=-3, end=-1),
    case("slice_axis", "N,T", axis=1, begin=1, end=-1),
    case("slice_axis", "T,2", axis=0, begin=-4, end=5),
    case("slice_like", "T,H", "N,M"),
    case("slice_like", weight("1,1,6,6,2"), "N,3,M,D", axes=(2, 3)),
    case("slice_like", "T,H,2", "N,M", axes=(-2,)),
    case("Crop", "N,1,H,W", "N,2,M,D", num_args=2),
    case("Crop", "N,1,H,W", "N,2,M,D", num_args=2, center_crop=True),
    case("Crop", "N,1,H,W", num_args=1, h_w=(2, 3), offset=(1, 4)),
    case("_slice_assign", "T,4,N", "2,2,N", begin=(1, None), end=(3, None), step=(1, -2)),
    case("_slice_assign", "N,2", "N,2", begin=(None,), end=(None,)),
    case("_slice_assign_scalar", integers("T,M", 0, 9, "int32"), scalar=-2.5, begin=(1, -2), end=(-1, None)),
]
