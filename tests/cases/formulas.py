"""MXNet lacks these operators, so NumPy is the reference."""

import numpy as np

from cases import case

CASES = [
    case(
        "_sized_number",
        "N,T",
        "M",
        formula="0 $0 - 4 // $1 3 % + $0 0.5 ** /",
        axes=(1, 0),
        reference=lambda x, y: [np.array((-x.shape[1] // 4 + len(y) % 3) / x.shape[1] ** 0.5, np.float32)],
    ),
    case(
        "_sized_reshape",
        "N,T,4",
        "N",
        formula="$0 2 * -1",
        axes=(0,),
        reference=lambda x, y: [x.reshape(2 * len(y), -1)],
    ),
    case(
        "_sized_broadcast",
        "1,3",
        "N,T",
        formula="$0 1 + 2 1",
        axes=(1,),
        reference=lambda x, y: [np.broadcast_to(x, (y.shape[1] + 1, 2, 3))],
    ),
    case(
        "_sized_slice",
        "N,9",
        "T",
        formula="$0 4 - $0 2 *",
        axes=(0,),
        axis=1,
        step=2,
        reference=lambda x, y: [x[:, len(y) - 4 : 2 * len(y) : 2]],
    ),
]
