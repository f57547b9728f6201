"""The distributions of the random operators, in the reference engine and in the export."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from cases import case, given, integers
from support.harness import results
from symbols.runtime import rng

pytestmark = pytest.mark.slow

COUNT = 20_000
ROWS = (2, COUNT)

both_engines = pytest.mark.parametrize("engine", ["eager", "fixed"])


@pytest.fixture(autouse=True)
def seeded():
    rng.seed(0)
    onnxruntime.set_seed(123456789)  # with a small seed, onnxruntime's nodes generate correlated numbers


def uniform(low, high):
    """Like the functions below, return the mean, variance and skewness of the distribution."""
    return (np.add(low, high) / 2, np.subtract(high, low) ** 2 / 12, 0)


def normal(loc, scale):
    return (loc, np.square(scale), 0)


def gamma(alpha, beta):
    return (np.multiply(alpha, beta), np.multiply(alpha, np.square(beta)), 2 / np.sqrt(alpha))


def poisson(lam):
    return (lam, lam, 1 / np.sqrt(lam))


def gumbel(loc, scale):
    return (np.add(loc, np.euler_gamma * scale), (np.pi * scale) ** 2 / 6, 1.13955)


def negative_binomial(k, p):
    k, p = np.array(k), np.array(p)
    return (k * (1 - p) / p, k * (1 - p) / p**2, (2 - p) / np.sqrt(k * (1 - p)))


def bernoulli(p):
    p = np.array(p)
    return (p, p * (1 - p), (1 - 2 * p) / np.sqrt(p * (1 - p)))


DISTRIBUTIONS = [
    (case("_random_uniform", low=-1, high=3, shape=ROWS), uniform(-1, 3)),
    (case("_random_normal", loc=2, scale=3, shape=ROWS, dtype="float64"), normal(2, 3)),
    (case("_random_normal", shape=ROWS, dtype="float16"), normal(0, 1)),
    (case("_random_gamma", alpha=0.5, beta=2, shape=ROWS), gamma(0.5, 2)),
    (case("_random_gamma", alpha=400, beta=0.5, shape=ROWS), gamma(400, 0.5)),
    (case("_random_uniform_like", f"2,{COUNT}", low=5, high=6), uniform(5, 6)),
    (case("_random_normal_like", f"2,{COUNT}", loc=-1, scale=0.1), normal(-1, 0.1)),
    (case("_random_gamma_like", f"2,{COUNT}", alpha=3), gamma(3, 1)),
    (case("_sample_uniform", given([0, -4]), given([1, 8]), shape=COUNT), uniform([0, -4], [1, 8])),
    (case("_sample_normal", given([0, 9]), given([1, 2]), shape=COUNT), normal([0, 9], [1, 2])),
    (case("_sample_gamma", given([1, 7]), given([3, 0.5]), shape=COUNT), gamma([1, 7], [3, 0.5])),
    (case("_random_exponential", lam=4, shape=ROWS), gamma(1, 0.25)),
    (case("_sample_exponential", given([0.5, 2]), shape=COUNT), gamma(1, [2, 0.5])),
    (case("_random_poisson_like", f"2,{COUNT}", lam=3), poisson(3)),
    (case("_sample_poisson", given([0.1, 10]), shape=COUNT), poisson([0.1, 10])),
    (case("_sample_poisson", given([10.1, 1e6]), shape=COUNT), poisson([10.1, 1e6])),
    (case("_npi_uniform", given([[2], [5]]), low=1, size=ROWS), uniform(1, [2, 5])),
    (case("_npi_normal", given([[2], [5]]), scale=3, size=ROWS), normal([2, 5], 3)),
    (case("_npi_gumbel", given([[2], [5]]), scale=3, size=ROWS), gumbel([2, 5], 3)),
    (case("_random_negative_binomial", k=3, p=0.4, shape=ROWS), negative_binomial(3, 0.4)),
    (
        case("_sample_negative_binomial", given([1, 40]), given([0.7, 0.2]), shape=COUNT),
        negative_binomial([1, 40], [0.7, 0.2]),
    ),
    (case("_random_generalized_negative_binomial", mu=6, alpha=0.5, shape=ROWS), negative_binomial(2, 0.25)),
    (case("_sample_generalized_negative_binomial", given([2, 30]), given([0, 0]), shape=COUNT), poisson([2, 30])),
    (case("_npi_bernoulli", prob=0.2, size=ROWS), bernoulli(0.2)),
    (case("_npi_bernoulli", logit=np.log(3), size=ROWS), bernoulli(0.75)),
    (case("_npi_bernoulli", given([[0.1], [0.7]]), size=ROWS), bernoulli([0.1, 0.7])),
    (case("_npi_bernoulli", given(np.log([[3], [0.25]])), is_logit=True, size=ROWS), bernoulli([0.75, 0.2])),
]


@both_engines
@pytest.mark.parametrize(("sampler", "moments"), DISTRIBUTIONS, ids=[str(each) for each, _ in DISTRIBUTIONS])
def test_moments(sampler, moments, engine):
    ((samples,),) = results(sampler, engine)
    mean, variance, skewness = (np.reshape(each, (-1, 1)) for each in moments)
    standard = (samples - mean) / np.sqrt(variance)
    for power, expected in ((1, 0), (2, 1), (3, skewness)):
        errors = standard**power - expected
        assert np.all(np.abs(errors.mean(1)) < 5 * errors.std(1) / np.sqrt(COUNT))
    assert abs(np.corrcoef(standard)[0, 1]) < 5 / np.sqrt(COUNT)


@both_engines
def test_integers_cover_their_range_evenly(engine):
    ((samples,),) = results(case("_random_randint", low=-2, high=3, shape=COUNT), engine)
    values, counts = np.unique(samples, return_counts=True)
    assert values.tolist() == [-2, -1, 0, 1, 2]
    np.testing.assert_allclose(counts / COUNT, 0.2, atol=0.015)


@both_engines
def test_poisson_gives_zero_unless_the_mean_is_positive(engine):
    ((samples,),) = results(case("_sample_poisson", given([0, -1, np.nan]), shape=100), engine)
    assert not samples.any()


@both_engines
def test_multinomial_follows_each_row(engine):
    chances = np.array([[0.1, 0, 0.9], [0, 0.5, 0.5], [0.7, 0.3, 0]])
    ((drawn, logarithms),) = results(case("_sample_multinomial", given(chances), shape=COUNT, get_prob=True), engine)
    np.testing.assert_allclose([np.bincount(row, minlength=3) / COUNT for row in drawn], chances, atol=0.015)
    np.testing.assert_allclose(np.exp(logarithms), np.take_along_axis(chances, drawn, 1), rtol=1e-5)


@both_engines
def test_negative_binomial_gives_zero_when_no_trial_can_fail(engine):
    ((samples,),) = results(case("_sample_negative_binomial", given([0, 3]), given([0.5, 1]), shape=100), engine)
    assert not samples.any()


@both_engines
def test_shuffle_moves_whole_rows_to_random_places(engine):
    rows = np.arange(2000).reshape(1000, 2)
    ((shuffled,),) = results(case("_shuffle", given(rows)), engine)
    np.testing.assert_array_equal(shuffled[shuffled[:, 0].argsort()], rows)
    assert abs(np.corrcoef(shuffled[:, 0], rows[:, 0])[0, 1]) < 5 / np.sqrt(len(rows))


@both_engines
@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (case("_npi_choice", a=3, size=COUNT), [1 / 3] * 3),
        (case("_npi_choice", "2,2", size=COUNT), [1 / 4] * 4),
        (case("_npi_choice", "3", given([0.2, 0, 0.8]), size=COUNT, weighted=True), [0.2, 0, 0.8]),
    ],
)
def test_choice_with_replacement(choice, expected, engine):
    ((chosen,),) = results(choice, engine)
    np.testing.assert_allclose(np.bincount(chosen) / COUNT, expected, atol=0.015)


@both_engines
@pytest.mark.parametrize("weighted", [False, True])
def test_choice_without_replacement(weighted, engine):
    weights = replace(integers(str(COUNT), 0, 1), draw=lambda rng, shape: np.resize([1, 3], shape) / (2 * COUNT))
    choice = case("_npi_choice", *[weights][:weighted], a=COUNT, size=1000, replace=False, weighted=weighted)
    ((chosen,),) = results(choice, engine)
    assert len(set(chosen)) == len(chosen)
    assert np.mean(chosen % 2) == pytest.approx(0.75 if weighted else 0.5, abs=0.07)


@both_engines
@pytest.mark.parametrize("inputs", [{"pvals": (0.2, 0, 0.1)}, {}])
def test_multinomial_counts_give_the_remainder_to_the_last_outcome(inputs, engine):
    tensors = [] if inputs else [given([0.2, 0, 0.1])]
    ((counts,),) = results(case("_npi_multinomial", *tensors, n=10, size=COUNT, **inputs), engine)
    assert (counts.sum(1) == 10).all()
    np.testing.assert_allclose(counts.mean(0), [2, 0, 8], atol=0.05)
    np.testing.assert_allclose(counts.var(0), [1.6, 0, 1.6], atol=0.1)


@both_engines
def test_negative_and_nan_probabilities_count_as_zero(engine):
    chances = given([[-1, 0.5], [0, 0], [np.nan, 0.5], [np.nan, np.nan]])
    ((drawn,),) = results(case("_sample_multinomial", chances, shape=COUNT), engine)
    np.testing.assert_allclose(drawn.mean(1), [1, 0.5, 1, 0.5], atol=0.015)
    ((counts,),) = results(case("_npi_multinomial", given([np.nan, 1, 0]), n=10), engine)
    assert counts.tolist() == [0, 10, 0]


@both_engines
def test_identical_nodes_sample_independently(engine):
    difference = case("elemwise_sub", case("_random_normal", shape=COUNT), case("_random_normal", shape=COUNT))
    ((samples,),) = results(difference, engine)
    assert samples.var() == pytest.approx(2, rel=0.05)


def test_seed_makes_samples_repeatable():
    sampler = case("_random_uniform", shape=4)
    first, second = results(sampler, "eager"), results(sampler, "eager")
    rng.seed(0)
    np.testing.assert_array_equal(results(sampler, "eager"), first)
    assert not np.array_equal(first, second)
