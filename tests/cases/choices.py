"""Only shapes and types are compared here. tests/ops/test_samplers.py checks the distributions."""

from functools import partial

from cases import case, given, integers, normal, uniform

sampler = partial(case, tolerance=None)

CASES = [
    sampler("_sample_multinomial", given([0.2, 0.8])),
    sampler("_sample_multinomial", uniform("N,2,T", 0.3, 1), shape=(3, 2), get_prob=True, dtype="float32"),
    sampler("_shuffle", integers("T,N", 0, 9, "int32")),
    sampler("_npi_bernoulli", prob=0.3, logit=None, is_logit=False, size=(2, 3), dtype="bool"),
    sampler("_npi_bernoulli", prob=None, logit=-1, is_logit=True),
    sampler("_npi_bernoulli", normal("N,T", "float64"), prob=None, logit=None, is_logit=True, dtype="int32"),
    sampler("_npi_bernoulli", uniform("3", 0, 1), prob=None, logit=None, is_logit=False, size=(2, 3)),
    sampler("_npi_choice", a=5, size=None),
    sampler("_npi_choice", "T", a=None, size=(2, 2), replace=False),
    sampler("_npi_choice", given([0.2, 0.8]), a=2, size=(3,), weighted=True),
    sampler("_npi_choice", "T", uniform("T", 0, 0.1), a=None, size=(3,), weighted=True, replace=False),
    sampler("_npi_multinomial", n=7, pvals=(0.25, 0.75), size=(2, 3)),
    sampler("_npi_multinomial", n=0, pvals=(0.25, 0.75)),
    sampler("_npi_multinomial", uniform("T", 0, 0.1), n=7),
]
