import math

import numpy as np
import pytest
from hardness_models import chain_model, exact_law, small_model, stiff_model

from cesaro import mixing_time
from cesaro.chains import pseudo_spectral_gap, spectral_gap


def by_definition(P):
    """The gap and its k, trying every k that could win."""
    law = exact_law(P).astype(float)
    P, law = P[law > 0][:, law > 0], law[law > 0]
    adjoint = P.T * law / law[:, None]
    best, steps = (0.0, 0), 1
    while steps * best[0] < 1:
        product = np.linalg.matrix_power(adjoint, steps) @ np.linalg.matrix_power(P, steps)
        second = np.sort(np.append(np.linalg.eigvals(product).real, 0))[-2]
        best, steps = max(best, ((1 - second) / steps, steps)), steps + 1
    return best


def test_it_agrees_with_the_definition_on_the_closed_class():
    peaks = set()
    for seed in range(100):
        mdp = small_model(seed, most_states=7, most_actions=1)
        if math.isinf(mixing_time(mdp)):
            assert pseudo_spectral_gap(mdp) == 0
        else:
            expected, peak = by_definition(mdp.transitions.toarray())
            assert pseudo_spectral_gap(mdp) == pytest.approx(expected, rel=1e-10), seed
            peaks.add(peak)
    assert {1, 2, 3} < peaks


def test_a_slow_irreversible_chain_that_peaks_late():
    P = np.roll(np.eye(5), 1, axis=1)
    P[0, :2] = 0.002, 0.998
    expected, peak = by_definition(P)
    assert peak > 4
    assert pseudo_spectral_gap(chain_model(P)) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("chance", [0.1, 1e-7, 1e-20])
def test_a_tiny_gap_keeps_its_digits(chance):
    mdp = chain_model([[1 - chance, chance], [3 * chance, 1 - 3 * chance]])
    assert pseudo_spectral_gap(mdp) == pytest.approx(8 * chance - 16 * chance**2, rel=1e-10, abs=0)


def test_paulins_inequality_holds_on_stiff_chains():
    """Ortner's Lemma 6."""
    for seed in range(12):
        mdp = stiff_model(seed, most_actions=1)
        if math.isfinite(steps := mixing_time(mdp)):
            assert 1 / pseudo_spectral_gap(mdp) <= 2 * steps


@pytest.mark.parametrize("speed", [1, 1e-3, 1e-9])
@pytest.mark.parametrize("kind", ["ring", "random", "uniform"])
def test_the_iteration_for_large_chains_agrees_with_all_the_eigenvalues(kind, speed, monkeypatch):
    identity = np.eye(30)
    P = {
        "ring": (np.roll(identity, 1, 0) + np.roll(identity, -1, 0) + identity) / 3,
        "random": np.random.default_rng(0).dirichlet(np.full(30, 0.1), 30),
        "uniform": np.full((30, 30), 1 / 30),
    }[kind]
    mdp = chain_model(speed * P + (1 - speed) * identity)
    if kind == "random" and speed < 1:
        mdp = chain_model(speed * (P + P.T) / 9 + np.diag(1 - speed * (P + P.T).sum(axis=1) / 9))
    expected = pseudo_spectral_gap(mdp)
    monkeypatch.setattr(spectral_gap, "_MOST_DENSE", 2)
    assert pseudo_spectral_gap(mdp) == pytest.approx(expected, rel=1e-9)
