import numpy as np

from cases import case, integers

CASES = [
    case("broadcast_to", "N,1,2", shape=(0, 3, 2)),
    case("_npi_broadcast_to", "N,1", shape=(2, -2, 3)),
    case("broadcast_axis", "1,N,1", axis=(0, 2), size=(2, 3)),
    case("broadcast_like", "N,1", integers("N,T", 0, 9, "int32")),
    case("broadcast_like", "1,N,1", "M,T", lhs_axes=(-1, 0), rhs_axes=(0, -1)),
    case("tile", "N,M", reps=(2,)),
    case("tile", integers("N", -9, 9, "int8"), reps=(2, 1, 3)),
    case("repeat", "N,M,2", repeats=2, axis=-2),
    case("repeat", "N,M", repeats=3),
    case("_np_broadcast_to", "1,3", shape=(2, 2, 3), reference=lambda x: [np.broadcast_to(x, (2, 2, 3))]),
]
