"""Only shapes and types are compared here; tests/test_samplers.py has the statistics."""

from functools import partial

from cases import case, given, normal, uniform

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
    sampler("_sample_multinomial", given([0.2, 0.8])),
    sampler("_sample_multinomial", uniform("N,2,T", 0.3, 1), shape=(3, 2), get_prob=True, dtype="float32"),
    sampler("_npi_uniform", low=0, high=2, size=(2, 3)),
    sampler("_npi_uniform", uniform("N,1", 1, 2), low=0, high=None),
    sampler("_npi_normal", "N,1", uniform("T", 1, 2), loc=None, scale=None),
    sampler("_npi_normal", loc=0, scale=1),
]
