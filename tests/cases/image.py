from cases import case, integers, normal


def pixels(shape):
    return integers(shape, 0, 256, "uint8")


CASES = [
    case("_image_to_tensor", pixels("M,D,3")),
    case("_image_to_tensor", "N,M,D,1"),
    case("_image_normalize", "N,3,M,D", mean=(0.1, 0.2, 0.3), std=(2, 3, 4)),
    case("_image_normalize", normal("1,M,D", "float16"), mean=0.5, std=2),
    case("_image_crop", pixels("H,W,3"), x=2, y=1, width=3, height=4),
    case("_image_crop", "N,H,W,1", x=0, y=3, width=5, height=2),
    case("_image_resize", pixels("H,W,3"), size=(11, 4)),
    case("_image_resize", pixels("N,H,W,1"), size=5, keep_ratio=True),
    case("_image_resize", pixels("H,W,3"), size=(6, 15), interp=0),
    case("_image_resize", "N,H,W,1", size=12, keep_ratio=True, interp=0),
    case("_image_resize", "N,H,W,2", size=6, keep_ratio=True),
    case("_image_resize", "H,W,1", size=(5, 12), interp=2),
    case("_image_resize", "N,7,9,1", size=(4, 3), interp=3),
    case("_image_resize", "7,9,2", size=(4, 10), interp=3),
    case("_image_resize", "N,7,9,1", size=8, interp=4),
    case("_image_flip_left_right", integers("H,8,3", 0, 256, "uint8")),
    case("_image_flip_top_bottom", "C,W,1"),
    case("_image_flip_left_right", "N,H,7,3", reference=lambda images: [images[:, :, ::-1]]),
    case("_image_normalize", "N,3,M,D", mean=(0.1, 0.2, 0.2), std=(2, 2, 2)),
    case("_image_resize", "7,W,1", size=5, keep_ratio=True),
]
