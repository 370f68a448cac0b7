"""The bounds against their closed forms, and their coverage on chains that mix slowly."""

import math

import numpy as np
import pytest

from cesaro import MDP, ModelError, confidence, simulate
from cesaro.confidence import markov_chains


def sticky(up, down):
    """A two-state chain that starts in its rarer state, with its law and its mixing time."""
    P = np.array([[1 - up, up], [down, 1 - down]])
    law = np.array([down, up]) / (up + down)
    t_mix = math.ceil(math.log(0.25 / law.max()) / math.log(1 - up - down))
    return MDP(P[:, None], [[0.1], [0.9]], noise="bernoulli", start=law.argmin()), law, t_mix


def test_the_formulas():
    assert markov_chains.mcdiarmid_tail(30, [3, 4], 2) == pytest.approx(2 * math.exp(-4))
    assert markov_chains.mean_reward_tail(0.1, 9000, 4) == pytest.approx(2 * math.exp(-5))
    assert markov_chains.distance_tail(0.1, 9000, 4) == markov_chains.mean_reward_tail(0.1, 9000, 4)
    assert markov_chains.mean_reward_tail(0.1, 1, 4) == 1
    assert markov_chains.mean_reward_radius(900, 2, 2 / math.e) == pytest.approx(0.1)
    assert markov_chains.expected_distance([0.99, 0.01], 800, 0.5) == pytest.approx(
        0.0198**0.5 + 0.01
    )
    assert markov_chains.least_gap(5) == 0.1
    assert markov_chains.stationary_radius(38 * 600, 3, 2, 2 / math.e) == pytest.approx(0.1)
    t, horizon, delta = 50, 1000, 0.05
    paper = math.sqrt(8 * 3 * math.log(16 * t * horizon / delta))
    assert markov_chains.path_width(3, t, delta / (4 * horizon)) == pytest.approx(paper)


def test_the_radius_inverts_the_tail():
    radius = markov_chains.mean_reward_radius(500, 7, 0.03)
    assert markov_chains.mean_reward_tail(radius, 500, 7) == pytest.approx(0.03)
    assert markov_chains.mcdiarmid_tail(radius, np.full(500, 1 / 500), 7) == pytest.approx(0.03)


@pytest.mark.parametrize(("up", "down"), [(0.005, 0.005), (0.01, 0.001)])
def test_coverage_on_slow_chains(up, down):
    (mdp, law, t_mix), n, delta = sticky(up, down), 50_000, 0.1
    gain, runs = law @ mdp.reward, [simulate(mdp, "uniform", n, k, record=True) for k in range(100)]

    def covered(claimed_t_mix):
        found = [markov_chains.gain_interval(run.rewards, claimed_t_mix, delta) for run in runs]
        assert all(it.radius < 0.35 for it in found)
        return np.mean([it.low <= gain <= it.high for it in found])

    assert covered(t_mix) >= 1 - delta
    if up == down:  # The test has teeth: an interval that ignores the mixing time fails it.
        assert covered(1) < 1 - delta

    balls = [markov_chains.stationary_ball(run.states[:-1], 2, t_mix, delta) for run in runs]
    distances = np.array([np.abs(ball.law - law).sum() / 2 for ball in balls])
    errors = np.abs([ball.law @ mdp.reward - gain for ball in balls])
    assert balls[0].radius < 1
    assert np.mean(distances <= balls[0].radius) >= 1 - delta
    assert np.mean(errors <= markov_chains.mean_reward_radius(n, t_mix, delta)) >= 1 - delta
    gap = 1 - (1 - up - down) ** 2  # The chain is reversible.
    assert markov_chains.least_gap(t_mix) <= gap
    assert distances.mean() <= markov_chains.expected_distance(law, n, gap)


def test_an_interval_is_in_reward_units_and_within_the_range():
    unit = markov_chains.gain_interval([0, 1, 1, 1] * 100, 1)
    assert unit == pytest.approx((0.75, math.sqrt(math.log(80) / 50), 0.75 - unit.radius, 1))
    wide = markov_chains.gain_interval([-10, 20, 20, 20] * 100, 1, reward_range=(-10, 20))
    assert wide == pytest.approx((12.5, 30 * unit.radius, 12.5 - 30 * unit.radius, 20))
    assert markov_chains.gain_interval([], 1) == pytest.approx(
        (math.nan, math.inf, 0, 1), nan_ok=True
    )


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (markov_chains.gain_interval, ([0.5, 2], 1), "reward 2 is outside"),
        (markov_chains.gain_interval, ([math.nan], 1), "reward nan is outside"),
        (markov_chains.gain_interval, ([[0.5]], 1), "expected a vector"),
        (markov_chains.gain_interval, ([0.5], math.inf), "t_mix is inf"),
        (markov_chains.gain_interval, ([0.5], 0), "t_mix is 0"),
        (markov_chains.gain_interval, ([0.5], 1, 95), "delta is 95"),
        (markov_chains.stationary_ball, ([0, 2], 2, 1), "states holds 2"),
        (markov_chains.stationary_ball, ([], 2, 1), "empty"),
        (markov_chains.expected_distance, ([0.5, 0.6], 10, 0.1), "sum to 1"),
        (markov_chains.mcdiarmid_tail, (0.1, [-1], 1), "non-negative"),
        (markov_chains.mean_reward_radius, (0, 1), "n is 0"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(ModelError, match=message):
        function(*arguments)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_rewards_only_scales_the_bounds(unit):
    rewards = np.linspace(0, 1, 5000)
    scaled = confidence.gain_interval(unit * rewards, 2, reward_range=(0, unit))
    assert np.divide(scaled, unit) == pytest.approx(confidence.gain_interval(rewards, 2))
    assert confidence.mcdiarmid_tail(30 * unit, [3 * unit, 4 * unit], 2) == pytest.approx(
        2 * np.exp(-4)
    )
