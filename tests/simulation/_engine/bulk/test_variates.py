import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import stats

from cesaro.simulation._engine.bulk import variates
from cesaro.simulation._engine.streams import Purpose, branch, draw_uniform, stream

SAMPLES = 100_000
HUGE = 10**15


def sample(name, *parameters):
    draw, words = getattr(variates, f"draw_{name}"), stream(1, Purpose.LEAPS)
    parameters = tuple(map(float, parameters))
    return np.array([draw(words, *parameters) for _ in range(SAMPLES)])


def assert_distributed(draws, law, shift=0):
    """A chi-square test on 60 bins, whose ends reach far into both tails."""
    edges = np.unique(
        np.quantile(draws, stats.norm.cdf(np.linspace(-3.5, 3.5, 59)), method="lower")
    )
    edges = edges[edges < draws.max()]
    expected = len(draws) * np.diff(np.r_[0, law.cdf(edges + shift), 1])
    observed = np.bincount(edges.searchsorted(draws), minlength=len(expected))
    assert stats.chisquare(observed, expected).pvalue > 1e-4


@pytest.mark.parametrize(
    ("name", "parameters", "law"),
    [
        ("normal", (), stats.norm()),
        *(("gamma", (shape,), stats.gamma(shape)) for shape in (0.5, 1, 2.5, 1000)),
        *(
            ("binomial", it, stats.binom(*it))
            for it in [(1, 0.3), (20, 0.55), (24, 0.5), (300, 0.95), (10**5, 0.2)]
        ),
        ("binomial", (HUGE, 3e-15), stats.poisson(3)),
        ("binomial", (HUGE, 4e-14), stats.poisson(40)),
        *(
            ("hypergeometric", (good, total, drawn), stats.hypergeom(total, good, drawn))
            for good, total, drawn in [
                (3, 10, 8),
                (12, 24, 12),
                (13, 2000, 15),
                (70, 100, 60),
                (900, 1000, 200),
                (2000, 9000, 4000),
            ]
        ),
        ("hypergeometric", (0.3 * HUGE, HUGE, 5), stats.binom(5, 0.3)),
        ("hypergeometric", (40, HUGE, 0.7 * HUGE), stats.binom(40, 0.7)),
        ("hypergeometric", (10**8, HUGE, 2 * 10**7), stats.poisson(2)),
        *(
            ("negative_binomial", (n, odds), stats.nbinom(n, 1 / (1 + odds)))
            for n, odds in [(1, 0.01), (1, 3), (7, 0.5), (500, 20)]
        ),
        ("negative_binomial", (HUGE, 5e-15), stats.poisson(5)),
        ("negative_binomial", (1, 1e14), stats.expon(scale=1e14)),
        ("negative_binomial", (3, 1e100), stats.gamma(3, scale=1e100)),
        *(("beta_binomial", it, stats.betabinom(*it)) for it in [(9, 1, 1), (400, 30, 2)]),
        ("beta_binomial", (HUGE, 2, 3), stats.beta(2, 3, scale=HUGE)),
        ("beta_binomial", (HUGE, 2, HUGE), stats.nbinom(2, 0.5)),
    ],
    ids=lambda it: str(it) if isinstance(it, str | tuple) else "",
)
def test_variates_follow_their_law_or_a_limit_that_is_within_a_millionth(name, parameters, law):
    assert_distributed(sample(name, *parameters), law)


@pytest.mark.parametrize("n", [10**12, HUGE, 4 * HUGE])
def test_huge_counts_have_their_mean_and_variance_and_every_last_digit(n):
    for name, parameters, mean, variance in [
        ("gamma", (n,), n, n),
        ("binomial", (n, 0.75), 0.75 * n, 3 * n / 16),
        ("hypergeometric", (n / 4, n, n / 2), n / 8, 3 * n / 64),
        ("negative_binomial", (n / 10, 9), 0.9 * n, 9 * n),
        ("beta_binomial", (n, n / 2, n / 2), n / 2, n / 2),
    ]:
        draws = sample(name, *parameters)
        assert_distributed(draws - mean, stats.norm(0, math.sqrt(variance)))
        assert (draws - mean).var() / variance == pytest.approx(1, abs=4 * math.sqrt(2 / SAMPLES))
        if name != "gamma":
            assert stats.chisquare(np.bincount(draws.astype(np.int64) % 8)).pvalue > 1e-4


def test_certain_counts_are_certain():
    words = stream(0, Purpose.LEAPS)
    assert [variates.draw_binomial(words, 1e15, p) for p in (0.0, 1.0)] == [0, 1e15]
    assert variates.draw_hypergeometric(words, 1e15, 1e15, 77.0) == 77
    assert variates.draw_hypergeometric(words, 77.0, 1e15, 1e15) == 77
    assert variates.draw_negative_binomial(words, 1e15, 0.0) == 0


def test_the_envelope_covers_every_distribution_that_it_is_used_for():
    rng = np.random.default_rng(0)
    laws = [stats.poisson(mean) for mean in np.geomspace(1e-6, 1e4, 200)]
    for total in np.geomspace(24, 3000, 100).astype(int):
        laws.append(stats.binom(total, rng.uniform(12 / total, 0.5)))
        laws.append(stats.hypergeom(total, *rng.integers(12, total // 2 + 1, 2)))
    for law in laws:
        mean, variance = law.stats()
        k = np.arange(int(mean + 10 * math.sqrt(variance)) + 5)
        reach = np.maximum(abs(k - mean - 0.5), abs(k + 1 - mean - 0.5))
        width = variates.HAT_SLOPE * math.sqrt(variance + 0.5) + variates.HAT_OFFSET
        mass = np.exp(law.logpmf(k))
        assert (reach * np.sqrt(mass / mass.max())).max() <= width / 2


@pytest.mark.parametrize("n", [0, 5, 30, 31, 200, 10**6, HUGE])
def test_differences_of_log_factorials_keep_their_digits(n):
    for k in {-min(n, 150), -min(n, 1), 0, 1, 40, 300}:
        with localcontext(prec=50):
            factors = range(n + 1, n + k + 1) if k > 0 else range(n + k + 1, n + 1)
            exact = np.sign(k) * float(sum((Decimal(it) / (n + 1)).ln() for it in factors))
        assert variates.log_factorial_excess(float(n), float(k)) == pytest.approx(exact, abs=1e-12)


def test_branches_of_a_stream_are_uniform_and_uncorrelated():
    words, draws = stream(0, Purpose.LEAPS), []
    for at in range(10_000):
        streams = [words.copy() for _ in range(4)]
        for label in range(3):
            branch(streams[label], label)
        draws.append([draw_uniform(it) for it in streams])
        branch(words, at % 2)
    assert all(stats.kstest(column, "uniform").pvalue > 1e-3 for column in np.transpose(draws))
    assert np.abs(np.corrcoef(np.transpose(draws)) - np.eye(4)).max() < 0.04
