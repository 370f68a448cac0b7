import numpy as np
import pandas as pd
import pytest
from log_models import dense_model, draw_log, frame_of, gain

import cesaro
from cesaro import estimate


def test_a_long_log_gains_most_of_what_can_be_gained():
    mdp, usual = dense_model(8, 0.3)
    better = estimate(draw_log(mdp, usual, 20_000, 0)).improve()
    change = gain(mdp, better.policy) - gain(mdp, usual)
    assert better.improved
    assert 0 < better.low < change < better.high < better.low + 0.1
    assert change > 0.95 * (cesaro.solve(mdp).gain[0] - gain(mdp, usual))
    assert better.frame.groupby("state")["policy"].sum().tolist() == pytest.approx([1] * 8)
    assert "Improvement of 0." in repr(better)


@pytest.mark.parametrize("copies", [1, 4])
def test_noise_is_not_taken_for_a_gain(copies):
    mdp, usual = dense_model(20, 0)
    logs = [pd.concat([draw_log(mdp, usual, 2000, seed)] * copies) for seed in range(20)]
    kept = [it for it in (estimate(log).improve(usual) for log in logs) if not it.improved]
    assert len(kept) >= 19  # The test's level is 2.5%.
    for better in kept:
        assert (better.low, better.estimate, better.high) == (0, 0, 0)
        assert better.reason in repr(better)
        np.testing.assert_allclose(better.policy, usual)


def test_the_interval_holds_although_the_policy_was_chosen_on_the_log():
    mdp, usual = dense_model(20, 0.15)
    found = [estimate(draw_log(mdp, usual, 4000, seed)).improve() for seed in range(20)]
    changes = np.array([gain(mdp, it.policy) - gain(mdp, usual) for it in found])
    assert all(it.improved for it in found)
    assert sum(it.low < change < it.high for it, change in zip(found, changes, strict=True)) >= 18
    assert np.mean([it.estimate for it in found]) == pytest.approx(changes.mean(), abs=0.008)


def test_a_deterministic_logger_is_kept():
    mdp, _ = dense_model(5, 1)
    usual = np.eye(3)[[0, 1, 2, 0, 1]]
    better = estimate(draw_log(mdp, usual, 3000, 0)).improve()
    assert not better.improved
    assert "no action but the baseline's" in better.reason
    np.testing.assert_array_equal(better.policy, usual)
    unlogged = estimate(draw_log(mdp, usual, 3000, 0)).improve([2, 2, 0, 2, 2])
    assert "too little of what the baseline does" in unlogged.reason


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_an_action_gets_no_credit_for_good_times(epsilon):
    """The logger moves to the worse action while all rewards rise."""
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 10_000)
    action = (time > 0.503) ^ (rng.random(len(time)) < epsilon)
    reward = time - 0.2 * action + 0.2 * rng.standard_normal(len(time))
    log = pd.DataFrame({"state": 0, "action": 1 * action, "reward": reward, "next_state": 0})
    better = estimate(log).improve([[0.5, 0.5]])
    assert better.policy[0, 1] <= 0.5
    assert better.improved or not epsilon
    assert better.low <= 0.2 * (0.5 - better.policy[0, 1]) <= better.high


def test_the_order_of_sorted_rows_is_not_taken_for_seasons():
    mdp, usual = dense_model(4, 0.3)
    log = draw_log(mdp, usual, 5000, 1)
    expected = estimate(log).value([0, 1, 2, 0])
    for columns in "reward", "next_state", ["state", "action", "next_state"]:
        assert estimate(log.sort_values(columns)).value([0, 1, 2, 0])[:3] == pytest.approx(
            expected[:3]
        )


def test_one_sight_of_a_disaster_is_enough_in_any_fold():
    rows = [(0, "usual", 0.5, 0), (0, "shortcut", 0.6, 0)] * 1000 + [(0, "shortcut", -90, 0)]
    found = estimate(frame_of(rows).sample(frac=1, random_state=0))
    assert not any(found.improve(seed=seed).improved for seed in range(6))


def test_a_tiny_log_keeps_its_policy():
    for rows in [("a", "x", 1, "b")], [("a", "x", 1, "a"), ("a", "y", 0, "a")]:
        assert not estimate(frame_of(rows)).improve().improved


def test_a_policy_keeps_labels_whose_order_the_user_did_not_give():
    mdp, usual = dense_model(3, 0.5)
    states, actions = np.array(["a", "b", "c"]), np.array(["x", "y", "z"])
    log = draw_log(mdp, usual, 3000, 0).sort_values(["state", "action"], ascending=False)
    log = log.assign(
        state=states[log.state], action=actions[log.action], next_state=states[log.next_state]
    )
    found, labelled = estimate(log), mdp.replace(state_labels=states, action_labels=actions)
    better = found.improve()
    assert list(better.policy.index) == ["c", "b", "a"]
    assert gain(labelled, better.policy) == pytest.approx(cesaro.solve(mdp).gain[0])
    assert gain(found.mdp, better.policy) == pytest.approx(found.value(better.policy).estimate)
    assert "changing 3 of 3 states" in repr(better)
    assert better.frame["count"].sum() == 3000


def test_seasons_with_one_action_each_are_few_comparisons():
    season = np.arange(7000) // 1000
    for seed in range(8):
        rng = np.random.default_rng(seed)
        reward = rng.normal(0, 1, 7)[season] + rng.normal(0, 0.1, 7000)
        log = pd.DataFrame({"state": 0, "action": season % 2, "reward": reward, "next_state": 0})
        assert not estimate(log).improve().improved


@pytest.mark.parametrize(("unit", "offset"), [(1e200, 0), (1e-200, 0), (1, 1e9)])
def test_the_units_of_the_rewards_do_not_matter(unit, offset):
    mdp, usual = dense_model(4, 0.3)
    log = draw_log(mdp, usual, 3000, 1)
    plain, moved = estimate(log), estimate(log.assign(reward=unit * log.reward + offset))
    better = moved.improve()
    np.testing.assert_array_equal(better.policy, plain.improve().policy)
    assert better.low / unit == pytest.approx(plain.improve().low, rel=1e-3)
    ends = (np.array(moved.value(better.policy)[:3]) - offset) / unit
    assert ends == pytest.approx(plain.value(better.policy)[:3], abs=1e-3)


def test_a_small_lead_that_all_states_share_is_found():
    mdp, usual = dense_model(100, 0)
    log = draw_log(mdp, usual, 30_000, 0, noise=1)
    better = estimate(log.assign(reward=log.reward + 0.08 * (log.action == 1))).improve()
    assert better.policy[:, 1].mean() > 0.8


def test_the_huge_costs_of_one_state_are_not_charged_to_the_rare_pairs_of_others():
    rng = np.random.default_rng(0)
    state = rng.integers(10, size=20_001)
    action = 1 * (rng.random(20_000) < np.where(state[:-1] == 1, 0.03, 0.5))
    reward = action * (state[:-1] == 1) - (state[:-1] == 0) * rng.lognormal(-2, 1.7, 20_000)
    log = {"state": state[:-1], "action": action, "reward": reward, "next_state": state[1:]}
    assert estimate(log).improve().policy[1].tolist() == [0, 1]


def test_frequencies_of_actions_that_were_held_for_long_are_rough():
    """The rule draws an action for 100 rows at a time. The second pays 0.01 more."""
    rng, covered = np.random.default_rng(0), 0
    for _ in range(10):
        action = rng.integers(2, size=40).repeat(100)
        log = {"state": 0, "action": action, "reward": 0.01 * action + rng.normal(0, 0.3, 4000)}
        kept = estimate(pd.DataFrame(log).assign(next_state=0)).improve(delta=0.01)
        covered += kept.low <= 0.01 * (kept.policy[0, 1] - 0.5) <= kept.high
    assert covered >= 8


def bids():
    """A bid costs 0.1. Were it to win a contract of 300 steps once in 1,000 times, it would pay."""
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=3000)
    log = pd.DataFrame({"action": action, "reward": rng.uniform(0.4, 0.6, 3000) - 0.1 * action})
    return log.assign(state=0, next_state=0)


def test_a_dropped_action_may_lead_to_a_lasting_state_that_the_log_lacks():
    found = estimate(bids(), states=2)
    assert "never shows the state '1'" in found.improve().reason
    assert found.value([1, 0]).high > (0.4 + 0.3) / 1.3
    for stay in 0, 10:
        assert estimate(bids(), states=2, unseen_stay=stay).improve().policy[0].tolist() == [1, 0]
    with pytest.raises(cesaro.ModelError, match="unseen_stay"):
        estimate(bids(), unseen_stay=-1)


def test_a_state_that_the_given_model_cannot_reach_costs_nothing():
    def like(entry):
        return cesaro.MDP(np.array([[[1, 0], [1 - entry, entry]], [[1, 0]] * 2]), np.eye(2))

    assert estimate(bids(), like=like(0)).improve().improved
    assert not estimate(bids(), like=like(0.001)).improve().improved


def test_a_kept_policy_is_in_doubt_where_the_log_never_was():
    """The rule is deterministic, but what it does in the second state is unknown."""
    kept = estimate(bids().query("action == 0"), states=2, actions=2).improve()
    assert kept.low < kept.estimate == 0 < kept.high
