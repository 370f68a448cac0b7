"""Comparing actions within units, against least squares and against known leads."""

import numpy as np
import pandas as pd
import pytest

from cesaro import ModelError, estimate
from cesaro.estimation.within_groups import within_group_margins


def sales(seed, lead, tie, level):
    """Customers of under two rows. Big ones spend `level` more, and get `tie` more offers."""
    rng = np.random.default_rng(seed)
    customer = np.cumsum(rng.random(1000) < 0.6)
    big = (rng.random(1001) < 0.5)[customer] - 0.5
    offer = 1 * (rng.random(1000) < 0.5 + tie * big)
    reward = lead * offer + level * big + rng.normal(0, 0.3, 1000)
    columns = {"action": offer, "reward": reward, "customer": customer}
    return pd.DataFrame({"state": 0, "next_state": 0} | columns)


def test_the_margins_move_the_estimate_to_that_of_least_squares_with_a_level_for_each_unit():
    log = sales(1, lead=0.1, tie=0.6, level=0.1)
    design = np.column_stack([log.action, pd.get_dummies(log.customer)]).astype(float)
    within = np.linalg.lstsq(design, log.reward)[0][0]
    sample, contrast = estimate(log)._adjusted, (log.action - log.action.mean()).to_numpy()
    weights = contrast / (contrast @ contrast)
    down, up = within_group_margins(sample, weights, np.zeros(1000), 1e-9) * sample.unit
    assert weights @ log.reward + (up - down) / 2 == pytest.approx(within)


def test_units_that_differ_too_little_to_be_refused_lend_no_credit():
    answered = []
    for seed in range(8):
        found = estimate(sales(seed, lead=-0.01, tie=0.5, level=0.25))
        try:
            answered.append((found.improve(), found.value([1])))
        except ModelError:
            continue
    assert len(answered) >= 5
    assert not any(better.improved for better, _ in answered)
    assert sum("within each unit" in better.reason for better, _ in answered) >= 4
    assert all(value.low < -0.01 < value.high for _, value in answered)


@pytest.mark.parametrize(("tie", "level"), [(0, 0.2), (0.6, 0), (1, 0)])
def test_a_true_lead_is_shown_however_actions_go_with_units(tie, level):
    log = sales(0, 0.2, tie, level)
    better = estimate(log, delayed_effects=False).improve()
    assert better.improved
    assert better.low < 0.2 * (1 - log.action.mean()) < better.high
    shown = 0
    for log in (sales(seed, 0.2, tie, level) for seed in range(10)):
        better = estimate(log).improve()
        shown += better.improved and better.low < 0.2 * (1 - log.action.mean()) < better.high
    assert shown >= 7


def adoptions(seed, lead, trigger):
    """Each of 500 stores keeps the second action from the week after its first bad `trigger`."""
    rng = np.random.default_rng(seed)
    level, noise, other = rng.normal(0, 0.3, (500, 1)), *rng.normal(0, 0.3, (2, 500, 8))
    bad = {"luck": noise, "sales": level + noise, "other": level + other}[trigger] < -0.3
    action, (store, week) = 1 * (bad.cumsum(axis=1) > bad), np.indices(bad.shape)
    columns = {"action": action, "reward": level + noise + lead * action}
    columns |= {"store": store, "week": week}
    return pd.DataFrame({name: it.ravel() for name, it in columns.items()}).assign(
        state=0, next_state=0
    )


@pytest.mark.parametrize("trigger", ["luck", "sales"])
def test_an_action_gets_no_credit_for_the_end_of_a_bad_spell(trigger):
    for seed in range(4):
        found = estimate(adoptions(seed, -0.05, trigger))
        assert "return to normal" in found.improve([0]).reason


def test_poor_units_may_adopt_an_action_on_other_grounds_than_their_luck():
    results = [estimate(adoptions(seed, 0.2, "other")).improve([0]) for seed in range(8)]
    assert sum(it.improved and it.low < 0.2 < it.high for it in results) >= 7
