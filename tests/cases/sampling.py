from cases import case, normal, uniform

RESIZE = "_contrib_BilinearResize2D"

CASES = [
    case(RESIZE, "N,2,M,D", height=5, width=3),
    case(RESIZE, "1,C,M,D", height=1, width=9, align_corners=False),
    case(RESIZE, normal("N,1,H,M", "float64"), scale_height=0.7, scale_width=2.3, align_corners=False),
    case(RESIZE, normal("1,2,M,D", "float16"), mode="odd_scale", scale_height=2, scale_width=1.5),
    case(RESIZE, "N,1,3,1000", height=2, width=38, tolerance=1e-5),
    case(RESIZE, "N,1,300,1", height=413, width=1, align_corners=False, tolerance=1e-5),
    case(RESIZE, "N,2,M,D", "1,1,T,K", mode="like"),
    *(case(RESIZE, "1,1,M,D", mode=f"to_{parity}_{way}") for parity in ("even", "odd") for way in ("up", "down")),
    case("GridGenerator", "N,6", transform_type="affine", target_shape=(3, 4)),
    case("GridGenerator", "N,2,M,D", transform_type="warp"),
    case("BilinearSampler", "N,C,H,W", uniform("N,2,M,D", -1.4, 1.4)),
    case("BilinearSampler", normal("N,2,1,W", "float64"), uniform("N,2,M,2", -1.4, 1.4, "float64")),
    case("SpatialTransformer", "N,2,H,W", "N,6", target_shape=(3, 4), transform_type="affine", sampler_type="bilinear"),
]
