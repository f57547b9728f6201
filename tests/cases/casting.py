from cases import case, given, integers, normal, uniform, weight

mixed = normal("N,3", "float16"), normal("2"), integers("2", 0, 9, "int32")

CASES = [
    *(case(name, "N,3") for name in ("_copy", "_np_copy", "BlockGrad", "make_loss")),
    case("MakeLoss", "N,3", grad_scale=2, normalization="batch"),
    case("_contrib_gradientmultiplier", "N,3", scalar=-1.5),
    case("cast_storage", "N,3", stype="default"),
    case("IdentityAttachKLSparseReg", "N,3", weight("3"), penalty=0.1),
    case("_identity_with_attr_like_rhs", "N,3", "N,3"),
    case("Cast", normal("N,3", scale=4), dtype="int32"),
    case("Cast", uniform("N,3", 0, 255), dtype="uint8"),
    case("Cast", "N,3", dtype="float16"),
    case("Cast", given([0, 0.25, -2]), dtype="bool"),
    case("Cast", given([300, -1, 128], "int32"), dtype="int8"),
    case("amp_cast", "N,3", dtype="float16"),
    case("amp_cast", integers("N,3", 0, 9, "int32"), dtype="float16"),
    case("amp_multicast", "N,3", "2", num_outputs=2),
    # MXNet's oneDNN build cannot run this operator on float16.
    case("amp_multicast", *mixed, num_outputs=3, reference=lambda a, b, c: [a.astype("float32"), b, c]),
    case("amp_multicast", *mixed, num_outputs=3, cast_narrow=True, reference=lambda a, b, c: [a, b.astype(a.dtype), c]),
]
