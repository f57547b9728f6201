import numpy as np

from cases import case, integers, normal, weight


def einsum(subscripts, *inputs):
    return case("_npi_einsum", *inputs, subscripts=subscripts, num_args=len(inputs))


def half_product(a, b):
    return [(a.astype(np.float32) @ b).astype(np.float16)]


CASES = [
    case("dot", "N,4", weight("4,3")),
    case("dot", "T", "T"),
    case("dot", "N,2,C", "C,T,3"),
    case("dot", "C,N,2", "T,3,C", transpose_a=True, transpose_b=True),
    case("dot", normal("N,C", "float64"), normal("C", "float64")),
    case("dot", "C", "T,C", transpose_b=True),
    case("dot", normal("N,C", "float16"), normal("C,3", "float16"), reference=half_product),
    case("_np_dot", "N,2,C", "T,C,3"),
    case("_np_dot", "T", "T"),
    case("_np_dot", "", "N,3"),
    case("_npi_matmul", "N,1,2,C", "T,C,3"),
    case("_npi_matmul", "C", "N,C,3"),
    case("_npi_matmul", "N,T,C", "C"),
    case(
        "_npi_matmul",
        integers("N,T,C", -5, 5, "int32"),
        integers("C,2", -5, 5, "int32"),
        reference=lambda a, b: [a @ b],
    ),
    case("_npi_tensordot", "N,T,C", "C,2,N", a_axes_summed=(0, -1), b_axes_summed=(2, 0)),
    case("_npi_tensordot_int_axes", "N,T", "N,T", axes=2),
    case("_npi_tensordot_int_axes", "N,2", "T", axes=0),
    einsum("bij, bjk -> bik", "N,T,C", "N,C,2"),
    einsum("...jk,...j->...k", "N,C,2", "1,N,C"),
    einsum("bA,b,c", "N,T", "1", "2"),
    einsum("ii->i", "T,T"),
    einsum("i,->", integers("T", -5, 5, "int32"), integers("", 2, 5, "int32")),
]
