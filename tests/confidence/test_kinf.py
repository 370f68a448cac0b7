import numpy as np
import pytest
from scipy import optimize, special

from cesaro.confidence.kinf import kinf


def divergence(values, weights, mean, top):
    values, weights = np.array(values, float), np.array(weights, float)
    return kinf(values, weights, 0, len(values), float(mean), float(top))[0]


@pytest.mark.parametrize("p", [0, 1e-30, 1e-9, 0.2, 0.5])
@pytest.mark.parametrize("q", [0.5 + 1e-6, 0.9, 1 - 1e-12])
def test_two_ends_give_the_bernoulli_divergence(p, q):
    expected = special.xlogy(p, p / q) + (1 - p) * np.log1p((q - p) / (1 - q))
    assert divergence([0, 1], [3 * (1 - p), 3 * p], q, 1) == pytest.approx(expected, rel=1e-8)


def test_the_ends_of_the_domain():
    assert divergence([0.2, 0.8], [1, 1], 0.4, 1) == 0
    assert divergence([0.2, 0.8], [1, 1], 1, 1) == np.inf
    assert divergence([-3], [1], 1, 5) == pytest.approx(np.log(2))


@pytest.mark.parametrize("seed", range(20))
def test_it_is_the_minimum_of_the_primal_problem(seed):
    rng = np.random.default_rng(seed)
    values, p = rng.random(4), rng.dirichlet(np.full(4, 3))
    top = values.max() + rng.choice([0, 0.1, 1])
    mean = p @ values + rng.uniform(0.05, 0.8) * (top - p @ values)
    found = optimize.minimize(
        lambda q: special.rel_entr(p, q[:4]).sum(),
        np.full(5, 0.2),
        method="SLSQP",
        bounds=[(1e-12, 1)] * 5,
        constraints=[
            {"type": "eq", "fun": lambda q: q.sum() - 1},
            {"type": "ineq", "fun": lambda q: q @ [*values, top] - mean},
        ],
        tol=1e-13,
    )
    assert divergence(values, p, mean, top) == pytest.approx(found.fun, rel=1e-5)
