"""MXNet runs the Fourier transforms and the count sketch only on a GPU, so their references are the definitions."""

import numpy as np

from cases import case, given, integers, normal, weight


def waves(length):
    return np.exp(-2j * np.pi * np.outer(np.arange(length), np.arange(length)) / length)


def fft(x):
    spectrum = x @ waves(x.shape[-1])
    return [np.stack([spectrum.real, spectrum.imag], -1).reshape(*x.shape[:-1], -1).astype(x.dtype)]


def inverse_fft(x):
    return [((x[..., ::2] + 1j * x[..., 1::2]) @ waves(x.shape[-1] // 2).conj()).real.astype(x.dtype)]


def count_sketch(x, h, s):
    return [np.stack([(x * s)[..., h[0] == target].sum(-1) for target in range(4)], -1)]


CASES = [
    case("_contrib_fft", "N,T", reference=fft),
    case("_contrib_fft", normal("N,2,M,8", "float64"), compute_size=2, reference=fft),
    case("_contrib_ifft", "N,C", reference=inverse_fft),
    case("_contrib_ifft", "N,2,M,16", reference=inverse_fft),
    case(
        "_contrib_count_sketch", "N,T", integers("1,T", 0, 4), integers("1,T", -1, 2), out_dim=4, reference=count_sketch
    ),
    case(
        "_contrib_count_sketch",
        "N,2,M,9",
        weight(integers("1,9", 0, 4)),
        weight("1,9"),
        out_dim=4,
        reference=count_sketch,
    ),
    case("_npi_hanning", M=8),
    case("_npi_hanning", M=1, dtype="int32"),
    case("_npi_hamming", M=7, dtype="float64"),
    case("_npi_hamming", M=0),
    case("_npi_blackman", M=6),
    case("_npi_blackman", M=3, dtype="int32"),
    case(
        "_contrib_count_sketch",
        normal("N,3", "float64"),
        given([[1, 1, 3]], "float64"),
        normal("1,3", "float64"),
        out_dim=4,
        reference=count_sketch,
    ),
]
