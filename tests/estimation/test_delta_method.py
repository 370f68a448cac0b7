import numpy as np
import pandas as pd
import pytest
from log_models import dense_model, draw_log, frame_of, gain
from scipy import stats

import cesaro
from cesaro import ModelError, estimate


@pytest.mark.parametrize("successes", [0, 3, 60, 200])
def test_a_proportion_gets_about_wilsons_interval(successes):
    log = frame_of([(0, 0, 1.0 * (row < successes), 0) for row in range(200)])
    value, wilson = (
        estimate(log).value(),
        stats.binomtest(successes, 200).proportion_ci(method="wilson"),
    )
    assert value.estimate == pytest.approx(successes / 200)
    assert wilson.low - 0.012 <= value.low <= wilson.low + 1e-9
    assert wilson.high - 1e-9 <= value.high <= wilson.high + 0.012


def test_the_width_on_two_states_is_the_closed_form():
    """The gain p / (p + q) has the variance (q**2 var p + p**2 var q) / (p + q)**4."""
    n, p, q = 50_000, 0.1, 0.3
    moved = np.concatenate([np.arange(n) < p * n, np.arange(n) < q * n])
    state = np.repeat([0, 1], n)
    value = estimate(
        {"state": state, "action": 0 * state, "reward": state, "next_state": state ^ moved}
    ).value()
    deviation = np.sqrt((q * q * p * (1 - p) + p * p * q * (1 - q)) / n) / (p + q) ** 2
    assert value.estimate == pytest.approx(0.25)
    assert value.high - value.low == pytest.approx(2 * 1.96 * deviation, rel=0.03)


def test_the_interval_holds_for_the_optimum_of_the_same_log():
    mdp, usual = dense_model(30, 0)
    for seed in range(6):
        found = estimate(draw_log(mdp, usual, 9000, seed))
        value = found.value(cesaro.solve(found.mdp).policy)
        assert value.low < 0 < 0.015 < value.estimate < value.high < 0.05


def test_copies_of_rows_do_not_narrow_the_interval():
    mdp, usual = dense_model(5, 0.3)
    log = draw_log(mdp, usual, 2000, 0)
    rounded = log.assign(reward=log.reward.round())
    for once, copied in [
        (log, log.sample(6000, replace=True, random_state=0)),
        (rounded, pd.concat([rounded] * 3)),
    ]:
        first, second = (np.ptp(estimate(it).value()[:3]) for it in (once, copied))
        assert 0.95 * first < second < 1.4 * first


def test_seasons_widen_a_gain_but_not_a_comparison():
    mdp, usual = dense_model(5, 0.3)
    log = draw_log(mdp, usual, 10_000, 0)
    weather = np.random.default_rng(1).normal(0, 1, 10).repeat(1000)
    calm, seasonal = estimate(log), estimate(log.assign(reward=log.reward + weather))
    value = seasonal.value()
    assert value.low < gain(mdp, usual) < value.high
    assert value.high - value.low > 0.7
    assert seasonal.improve().low == pytest.approx(calm.improve().low, abs=0.02)


def common_rows():
    """Two states in which every policy earns about 0.5."""
    mdp = cesaro.MDP(np.full((2, 2, 2), 0.5), [[0.5, 0.45]] * 2)
    return draw_log(mdp, np.full((2, 2), 0.5), 4000, 0, noise=0.05)


@pytest.mark.parametrize("reward", [-5, 5])
def test_one_self_loop_does_not_absorb(reward):
    found = estimate(pd.concat([common_rows(), frame_of([(0, 0, 0.5, 2), (2, 0, reward, 2)])]))
    assert found.value().estimate == pytest.approx(0.475, abs=0.01)
    assert found.value([0, 0, 0]).estimate == pytest.approx(0.5, abs=0.01)
    assert found.improve().policy[2].tolist() == [0.5, 0.5]
    with pytest.raises(ModelError, match="too few rows to show what follows the state '2'"):
        _ = found.mdp
    assert cesaro.solve(found.observed_part()).gain == pytest.approx(0.5, abs=0.01)


def test_a_solver_is_not_offered_a_lucky_pair():
    found = estimate(pd.concat([common_rows(), frame_of([(0, 2, 0.62, 0)])]))
    assert cesaro.solve(found.mdp).gain == pytest.approx(0.5, abs=0.01)
    assert cesaro.solve(found.observed_part(min_count=1)).gain == pytest.approx(0.62)
    value = found.value([2, 0])
    assert np.isnan(value.estimate)
    assert value.low < 0.3


def test_a_model_of_rare_pairs_is_refused():
    mdp, usual = dense_model(40, 0.3)
    with pytest.raises(ModelError, match="mostly luck"):
        _ = estimate(draw_log(mdp, usual, 600, 0)).mdp


def test_a_state_that_truly_absorbs_is_kept():
    stuck = frame_of([(0, 1, 0.5, 2)] + [(2, 0, 0, 2)] * 100)
    found = estimate(pd.concat([common_rows(), stuck]))
    assert found.value([1, 1, 0]).estimate == pytest.approx(0, abs=0.01)
    assert cesaro.solve(found.mdp).policy[0] == 0


def test_two_short_outages_do_not_show_that_outages_are_short():
    """Two outages of a mean length of 3 steps are plausible if the true mean is 9 steps."""
    outage = [(0, 0, 1, 1), (1, 0, 0, 1), (1, 0, 0, 1), (1, 0, 0, 0)]
    value = estimate(frame_of(([(0, 0, 1, 0)] * 2500 + outage) * 2)).value()
    assert value.estimate == pytest.approx(1 - 6 / 5008)
    assert 0.98 < value.low < 1 - 4 * 9 / 5008


def test_one_long_stay_is_one_event():
    """A bid wins one contract, which the log ends only under the second action."""
    idle = [(0, 0, 0.5, 0), (0, 1, 0.3, 0)] * 700
    stay = [(0, 1, 0.3, 1), *[(1, 0, 1, 1), (1, 1, 1, 1)] * 200, (1, 1, 1, 0)]
    found = estimate(frame_of(idle + stay).sample(frac=1, random_state=0))
    with pytest.raises(ModelError, match="enters or leaves only a few times"):
        _ = found.mdp
    assert found.value([1, 0]).low < 0.5
    assert not found.improve().improved


def test_a_seldom_played_action_may_lead_to_a_declared_state_that_never_occurs():
    """An outage of 20 steps after 1% of the shortcuts is easily missed in 100 of them."""
    rows = [(0, 0, 0.5, 0)] * 9900 + [(0, 1, 0.6, 0)] * 100
    value = estimate(frame_of(rows), states=2).value([1, 0])
    assert value.low < 0.6 / (1 + 0.01 * 20)
