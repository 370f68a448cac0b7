import contextlib

import numpy as np
import pandas as pd
import pytest
from log_models import dense_model, draw_log, frame_of

import cesaro
from cesaro import ModelError, estimate
from cesaro.formats import LossWarning

pytestmark = pytest.mark.filterwarnings("error")


def one_state(action, reward, **columns):
    log = {"state": 0, "action": 1 * action, "reward": reward, "next_state": 0}
    return pd.DataFrame(log | columns)


def panel(n_rows=6000):
    """Ten years a field. Later years are better, and play the second action, which costs 0.1."""
    rng, year = np.random.default_rng(0), np.arange(n_rows) % 10
    action = rng.random(n_rows) < 0.2 + 0.06 * year
    reward = 0.1 * year - 0.1 * action + rng.normal(0, 0.3, n_rows)
    return one_state(action, reward, year=2010 + year, field=np.arange(n_rows) // 10)


def assert_first_action_wins(found, lead):
    better = found.improve([[0.5, 0.5]])
    assert better.policy.tolist() == [[1, 0]]
    assert better.low < lead / 2 < better.high


@pytest.mark.parametrize("order", [["field", "year"], ["action", "year"], ["reward"]])
def test_a_panel_is_compared_within_its_years_in_any_order(order):
    assert_first_action_wins(estimate(panel().sort_values(order)), 0.1)


def test_seasons_under_another_heading_can_be_named():
    log = panel().rename(columns={"year": "campagne"})
    assert_first_action_wins(estimate(log, columns={"season": "campagne"}), 0.1)


def test_a_cycle_without_its_column_is_refused():
    found = estimate(panel().drop(columns="year"))
    for attempt in found.improve, found.value:
        with pytest.raises(ModelError, match=r"lie 10 apart.* heading season or unit"):
            attempt()


def test_dates_show_the_drift_of_a_shuffled_log():
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 6000)
    action = rng.random(len(time)) < 0.2 + 0.6 * time
    dates = pd.date_range("2020-01-01", periods=len(time), freq="h")
    log = one_state(action, time - 0.1 * action + rng.normal(0, 0.3, len(time)), date=dates)
    assert_first_action_wins(estimate(log.sample(frac=1, random_state=0)), 0.1)


@pytest.mark.parametrize("seed", range(4))
def test_units_with_one_action_each_are_few_comparisons(seed):
    rng, unit = np.random.default_rng(seed), np.arange(4000) % 20
    log = one_state(unit % 2, rng.normal(0, 0.5, 20)[unit] + rng.normal(0, 0.1, len(unit)))
    assert not estimate(log.assign(machine_id=unit)).improve().improved
    with pytest.raises(ModelError, match="lie 20 apart"):
        estimate(log).improve()


def test_short_units_do_not_bias_a_reward_that_follows_the_next_state():
    """The chain keeps its state with chance 0.8 under the first action, which so earns 0.5."""
    rng, state, steps = np.random.default_rng(0), np.arange(6000) % 2, []
    level = rng.normal(0, 0.3, len(state))
    for _ in range(4):
        action = 1 * (rng.random(len(state)) < 0.7)
        after = 1 * (rng.random(len(state)) < np.where(action, 0.9, 0.2 + 0.6 * state))
        columns = {"state": state, "action": action, "reward": after + level, "next_state": after}
        steps.append(pd.DataFrame(columns).reset_index(names="unit"))
        state = after
    value = estimate(pd.concat(steps)).value([0, 0])
    assert 0.44 < value.low < 0.5 < value.high < 0.56


def test_drift_in_the_transitions_earns_an_action_no_credit():
    """Failures grow rarer while the second action spreads, though it fails more."""
    rng, state, rows = np.random.default_rng(0), 0, []
    for time in np.linspace(-1, 1, 20_000):
        action = int(rng.random() < 0.5 + 0.35 * time)
        after = int(rng.random() < (0.5 if state else 0.1 + 0.01 * action - 0.08 * time))
        rows.append((state, action, 1 - state, after))
        state = after
    found = estimate(frame_of(rows))
    assert cesaro.solve(found.mdp).policy[0] == 1
    assert found.improve().policy[0, 1] < 0.55
    assert found.value([0, 0]).estimate > found.value([1, 0]).estimate


@pytest.mark.parametrize("late", ["payment", "switching cost"])
def test_carry_over_is_refused_until_the_state_shows_it(late):
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=3000)
    previous = np.roll(action, 1)
    owed = previous if late == "payment" else previous != action
    log = one_state(action, 0.1 * action - 0.2 * owed + rng.normal(0, 0.3, len(action)))
    with pytest.raises(ModelError, match="previous action part of state"):
        estimate(log).improve()
    by_season = log.assign(unit=np.arange(3000) // 10, year=np.arange(3000) % 10)
    with pytest.raises(ModelError, match="previous action part of state"):
        estimate(by_season.sample(frac=1, random_state=0)).improve()
    shown = log.assign(state=previous, next_state=action)
    policy = estimate(shown, delayed_effects=False).improve().policy
    assert policy.argmax(axis=1).tolist() == ([0, 0] if late == "payment" else [1, 1])


@pytest.mark.parametrize(("late", "best", "least"), [("payment", 0, 6), ("switching cost", 1, 14)])
def test_a_carry_over_that_the_state_shows_is_answered_by_default(late, best, least):
    """The gains are 0.05 and 0.15. The first is near the least that 3,000 rows can show."""
    policies = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        action = rng.integers(2, size=3000)
        previous = np.roll(action, 1)
        owed = previous if late == "payment" else previous != action
        log = one_state(action, 0.1 * action - 0.2 * owed + rng.normal(0, 0.3, len(action)))
        better = estimate(log.assign(state=previous, next_state=action)).improve()
        policies += [better.policy.argmax(axis=1).tolist()] * better.improved
    assert len(policies) >= least
    assert all(it == [best, best] for it in policies)


@pytest.mark.parametrize(("lag", "named"), [(2, "2"), (7, "5 to 8")])
def test_a_payment_some_steps_later_is_refused(lag, named):
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=3000)
    log = one_state(action, 0.1 * action - 0.2 * np.roll(action, lag) + rng.normal(0, 0.3, 3000))
    with pytest.raises(ModelError, match=f"actions of {named} steps before"):
        estimate(log).improve()


def test_a_carry_over_too_weak_to_refuse_is_in_the_interval():
    """The second action pays 0.06 at once, and takes it back in the next step."""
    rng, covered, answered = np.random.default_rng(0), 0, 0
    for _ in range(20):
        action = rng.integers(2, size=1000)
        log = one_state(action, 0.06 * (action - np.roll(action, 1)) + rng.normal(0, 0.3, 1000))
        with contextlib.suppress(ModelError):
            value = estimate(log).value([1])
            covered, answered = covered + (value.low < 0 < value.high), answered + 1
    assert covered >= 0.8 * answered >= 8


@pytest.mark.parametrize("kind", ["words", "numbers"])
def test_a_column_that_confounds_the_actions_is_refused_until_it_is_used(kind):
    """Hard cases pay 0.5 less, and mostly get the first action, which is better by 0.1."""
    rng = np.random.default_rng(0)
    hard = rng.random(4000) < 0.5
    action = rng.random(4000) < np.where(hard, 0.2, 0.8)
    log = one_state(action, rng.normal(0, 0.3, 4000) - 0.5 * hard - 0.1 * action)
    case = np.where(hard, "hard", "easy") if kind == "words" else hard + rng.normal(0, 0.2, 4000)
    with pytest.warns(LossWarning), pytest.raises(ModelError, match="'case' goes with both"):
        estimate(log.assign(case=case)).improve()
    assert_first_action_wins(estimate(log.assign(case=hard), columns="unit:case"), 0.1)


def test_columns_that_confound_nothing_pass():
    mdp, usual = dense_model(4, 0.3)
    log = draw_log(mdp, usual, 3000, 0)
    luck = np.random.default_rng(1).standard_normal(len(log))
    log = log.assign(reward=log.reward + luck)
    extra = log.assign(luck=luck, code=10 * log.action, after=log.next_state**2, row=log.index)
    with pytest.warns(LossWarning):
        assert estimate(extra).improve().low == estimate(log).improve().low > 0


def test_overlapping_exports_count_once():
    log = draw_log(*dense_model(5, 0.3), 2000, 0).round(1)
    exports = pd.concat([log[first : first + 500] for first in range(0, 2000, 100)])
    once, overlapping = (estimate(it).value([0] * 5)[:3] for it in (log, exports))
    assert overlapping == pytest.approx(once, abs=1e-3)


def test_a_dead_season_is_no_copy():
    reward = np.append(np.random.default_rng(0).integers(2, size=3000), np.zeros(1000))
    assert estimate(one_state(0, reward)).value().estimate == pytest.approx(reward.mean())


def periodic():
    P = np.zeros((6, 2, 6))
    for state in range(6):
        first = (state // 2 + 1) % 3 * 2
        P[state, :, first : first + 2] = [[0.9, 0.1], [0.3, 0.7]] if state < 2 else [1, 0]
    return cesaro.MDP(P, np.random.default_rng(0).random((6, 2)))


@pytest.mark.parametrize("learner", ["uniform", "psrl"])
@pytest.mark.parametrize("mdp", [periodic(), cesaro.envs.riverswim(), cesaro.envs.queue(8)])
def test_logs_of_an_mdp_are_not_refused(mdp, learner):
    for seed in range(3):
        run = cesaro.simulate(mdp, learner, 5000, record=True, seed=seed)
        assert estimate(run, like=mdp).improve().frame["count"].sum() == 5000


def test_a_late_payment_is_found_in_a_log_that_lists_the_newest_row_first():
    rng = np.random.default_rng(0)
    state, action = rng.integers(5, size=6001), rng.integers(2, size=6000)
    log = one_state(action, 0.1 * np.roll(action, 3) + rng.normal(0, 0.3, 6000))
    with pytest.raises(ModelError, match="3 to 4 steps before"):
        estimate(log.assign(state=state[:-1], next_state=state[1:])[::-1]).improve()


def test_lingering_outcomes_are_refused_only_if_the_actions_follow_them():
    rng = np.random.default_rng(0)
    demand, coin = np.convolve(rng.normal(0, 0.2, 6002), np.ones(3), "valid"), rng.random(6000)
    reactive, blind = coin < 0.3 + 0.4 * (np.roll(demand, 1) > 0), coin < 0.5
    with pytest.raises(ModelError, match="actions follow its latest outcomes"):
        estimate(one_state(reactive, demand - 0.1 * reactive)).improve()
    assert_first_action_wins(estimate(one_state(blind, demand - 0.1 * blind)), 0.1)


def patients(assignment):
    """Patients of 20 rows. The frail fall ill more often, and the second action adds to it."""
    rng, patient = np.random.default_rng(0), np.arange(10_000) // 20
    frail, coin = (rng.random(500) < 0.5)[patient], rng.random(10_000)
    action = {
        "by frailty": coin < 0.75 - 0.5 * frail,
        "by row": coin < 0.5,
        "by patient": coin[patient] < 0.5,
    }[assignment]
    ill = 1 * (rng.random(10_000) < 0.175 + 0.03 * action + 0.25 * frail)
    state = np.where(np.arange(10_000) % 20, np.roll(ill, 1), 0)
    return one_state(action, 1.0 - state, state=state, next_state=ill, patient=patient)


def test_small_units_are_refused_if_those_that_fare_better_get_other_actions():
    rng = np.random.default_rng(0)
    customer = np.cumsum(rng.random(6000) < 0.6)
    big = (rng.random(6001) < 0.5)[customer]
    offers = rng.random(6000) < 0.2 + 0.6 * big
    sales = one_state(offers, 0.4 * big + rng.normal(0, 0.3, 6000), customer=customer)
    for log in patients("by frailty"), sales.sample(frac=1, random_state=0):
        with pytest.raises(ModelError, match="units that fare better get other actions"):
            estimate(log).improve()


@pytest.mark.parametrize("assignment", ["by row", "by patient"])
def test_small_units_with_random_actions_pass(assignment):
    value = estimate(patients(assignment)).value([0, 0])
    assert value.low < 0.7 < value.high


def test_drift_in_the_transitions_does_not_excuse_the_outages():
    """Outages of ten steps grow more common. Every row of an outage still costs 1."""
    rng, state, rows = np.random.default_rng(0), 0, []
    for time in np.linspace(-1, 1, 30_000):
        after = int(rng.random() < (0.9 if state else 0.04 * (1 + time)))
        rows.append((state, 0, -state, after))
        state = after
    found = estimate(frame_of(rows))
    assert found._adjusted.effects
    assert found.value().estimate == pytest.approx(np.mean([it[2] for it in rows]), abs=0.002)
