import numpy as np

from cases import case, integers, weight

thirds = case("SliceChannel", "N,3,M", num_outputs=3)

CASES = [
    case("Concat", "N,2,M", "N,T,M", num_args=2),
    case("Concat", integers("N,2", 0, 9, "uint8"), num_args=1, dim=-1),
    case("Concat", thirds[2], thirds[0], thirds[1], num_args=3),
    case("_rnn_param_concat", weight("4"), "T", num_args=2, dim=0),
    case("_npi_concatenate", "N,2", "M,2", num_args=2),
    case("_npi_concatenate", "N,2", "N,T", num_args=2, axis=-1),
    case("_npi_concatenate", "N,2", "T", num_args=2, axis=None),
    case("_npi_vstack", "M", "N,M", num_args=2),
    case("_npi_hstack", "N,M,2", "N,T,2", num_args=2),
    case("_npi_hstack", "M", "", "T", num_args=3),
    case("stack", "N,T", "N,T", num_args=2, axis=-1),
    case("_npi_stack", "N", num_args=1),
    case("SliceChannel", "N,C", num_outputs=2),
    case("SliceChannel", "N,3,M", num_outputs=3, axis=-2, squeeze_axis=True),
    case("SliceChannel", "N,1", num_outputs=1, squeeze_axis=True),
    case("SliceChannel", "2", num_outputs=2, axis=0, squeeze_axis=True),
    case("_split_v2", "N,T", indices=(0, 1, 3)),
    case("_split_v2", "N,5", indices=(0, 3)),
    case("_split_v2", "T,2", indices=(), sections=3, axis=0),
    case("_split_v2", "N,2", indices=(), sections=2, squeeze_axis=True),
    case("Concat", "N,2", "T", num_args=2, dim=None, reference=lambda *parts: [np.concatenate(parts, None)]),
    case("_np_atleast_1d", "", "N,2", num_args=2),
    case("_np_atleast_2d", "T", num_args=1),
    case("_np_atleast_3d", "", "T", "N,T", "N,2,1,T", num_args=4),
    case("_npi_dstack", "T", "1,T", "1,T,N", num_args=3),
    case("_npi_column_stack", "T", "T,N", num_args=2),
    case("_npi_column_stack", "", "1", num_args=2),
    case("_npi_hsplit", "N,T,2", indices=(0, 1, 3)),
    case("_npi_hsplit", "C", indices=(), sections=2),
    case("_npi_dsplit", "N,2,T", indices=(0, 2), axis=2),
    case("_npi_concatenate", "N,2", "N,T", num_args=2, axis=1),
    case("_npi_hstack", "N,M", "N,T", num_args=2),
    case("_npi_hstack", "N,2", num_args=1),
    case("_split_v2", "N,T", indices=(), sections=1),
    case("_npi_hsplit", "N,T", indices=(0, 2)),
]
