import numpy as np

from cases import case, integers, normal, weight


def corner(large):
    """Slice a tensor that is too large for constant folding, so that its recording stays small."""
    return case("slice", large, begin=(-3,), end=(None,))


first_state = case("FullyConnected", case("_zeros", shape=(0, 3)), weight("4,3"), weight("4"), num_hidden=4)

CASES = [
    case("_zeros", shape=(2, 3), dtype="int32"),
    case("_npi_zeros", shape=(0, 2)),
    case("_zeros_without_dtype", shape=(2,), dtype=-1, reference=lambda: [np.zeros(2, "float32")]),
    case("_zeros_without_dtype", shape=(2,), dtype=1),
    case("_npi_ones", shape=()),
    case("_full", shape=(2,), value=2.7, dtype="int64"),
    corner(case("_full", shape=(9000, 2), value=2.7)),
    case("elemwise_add", first_state, "N,4"),
    case("elemwise_add", case("_ones", shape=(-1, -1)), "N,T", numpy_mode=True),
    case("elemwise_add", case("_ones"), "N,2"),
    case("zeros_like", integers("N,T", 0, 9, "uint8")),
    case("ones_like", normal("N,2", "float16")),
    case("_npi_full_like", "N,T", fill_value=-2.5, dtype="int32"),
    case("_eye", N=3, k=-1),
    case("_npi_eye", N=2, M=4, k=1, dtype="int32"),
    corner(case("_eye", N=5000, M=4, k=-4997)),
    case("_arange", start=1.5, stop=4, step=0.7, repeat=2),
    case("_arange", start=1.5, stop=7, step=1.5, dtype="int32"),
    case("_npi_arange", start=4),
    corner(case("_arange", start=3, stop=-9000, step=-0.5, repeat=2)),
    case("elemwise_add", case("_arange", start=2, infer_range=True), "T"),
    case("_linspace", start=1, stop=-8, num=5, dtype="int32"),
    case("_linspace", start=1, stop=2, num=1),
    corner(case("_linspace", start=1, stop=2, num=20000, endpoint=False)),
    case("_contrib_arange_like", "N,T", axis=-1),
    case("_contrib_arange_like", normal("N,M", "float64"), start=2, step=0.5, repeat=2),
    case("_npi_identity", shape=(3, 3), dtype="int32"),
    case("_npi_indices", dimensions=(2, 1, 3)),
    case("_npi_indices", dimensions=(2, 0), dtype="float32"),
    case("_npi_indices", dimensions=(100, 120), dtype="uint8"),
    case("_npi_logspace", start=-1, stop=2.5, num=5),
    case("_npi_logspace", start=0, stop=6, num=6, endpoint=False, base=3, dtype="int32"),
    case("_npi_indices", dimensions=()),
    case("_npi_logspace", start=0, stop=290, num=4, dtype="float64", tolerance=1e-9),
    case("_linspace", start=2, stop=5, num=2),
    case("_linspace", start=2, stop=5, num=1),
]
