"""Only shapes and types are compared here. tests/ops/test_samplers.py checks the distributions."""

from functools import partial

from cases import case, integers, normal, uniform

sampler = partial(case, tolerance=None)

CASES = [
    sampler("_random_uniform", low=-1, high=2, shape=(2, 3)),
    sampler("_random_normal", shape=(3,), dtype="float16"),
    sampler("_random_gamma", alpha=0.5, shape=(2, 3), dtype="float64"),
    sampler("_random_randint", low=-3, high=4, shape=(2, 3)),
    sampler("elemwise_add", "N,3", case("_random_normal", shape=(0, 3))),
    sampler("_random_uniform_like", normal("N,3", "float64")),
    sampler("_random_normal_like", "N,T", loc=2),
    sampler("_random_gamma_like", "N,3", alpha=3),
    sampler("_sample_uniform", "N,2", uniform("N,2", 5, 6), shape=(3, 2)),
    sampler("_sample_normal", normal("N", "float64"), uniform("N", 1, 2, "float64")),
    sampler("_sample_gamma", uniform("N", 0.5, 2), uniform("N", 1, 2), shape=3, dtype="float16"),
    sampler("_random_exponential", lam=2, shape=(2, 3)),
    sampler("_random_exponential_like", normal("N,3", "float64")),
    sampler("_sample_exponential", uniform("N,T", 1, 2), shape=2),
    sampler("_random_poisson", lam=30, shape=(2, 3), dtype="float16"),
    sampler("_random_poisson_like", "N,3", lam=3),
    sampler("_sample_poisson", uniform("N,T", 0, 20)),
    sampler("_npi_uniform", low=0, high=2, size=(2, 3)),
    sampler("_npi_uniform", uniform("N,1", 1, 2), low=0, high=None),
    sampler("_npi_normal", "N,1", uniform("T", 1, 2), loc=None, scale=None),
    sampler("_npi_normal", loc=0, scale=1),
    sampler("_npi_gumbel", loc=0, scale=2, size=(2, 3)),
    sampler("_npi_gumbel", normal("N,T", "float64"), loc=None, scale=1),
    sampler("_random_negative_binomial", k=3, p=0.4, shape=(2, 3)),
    sampler("_random_negative_binomial_like", "N,3", k=2, p=0.5),
    sampler("_sample_negative_binomial", integers("N,T", 1, 5), uniform("N,T", 0.2, 1), shape=2, dtype="float64"),
    sampler("_random_generalized_negative_binomial", mu=3, alpha=0, shape=(2, 3), dtype="float16"),
    sampler("_random_generalized_negative_binomial_like", "N,3"),
    sampler("_sample_generalized_negative_binomial", uniform("N", 1, 5), uniform("N", 0, 1)),
    sampler("elemwise_add", "N,3", case("_random_normal", shape=(-1, 3)), numpy_mode=True),
]
