"""Units that stop sooner after one action, and so may lack their last rows."""

import numpy as np
import pandas as pd
import pytest

from cesaro import ModelError, estimate

pytestmark = pytest.mark.filterwarnings("ignore::cesaro.formats.LossWarning")
ROWS = 6000


def one_state(action, rng, **columns):
    """The second action pays 0.1 more in the rows that are kept."""
    steps = {"state": 0, "action": action, "reward": rng.normal(0.1 * action, 0.3), "next_state": 0}
    return pd.DataFrame(steps | columns)


def customers(seed, hazards):
    """Each of 600 customers keeps to one action, and leaves at that action's rate."""
    rng, habit = np.random.default_rng(seed), np.arange(600) % 2
    customer = np.arange(600).repeat(rng.geometric(np.take(hazards, habit)))
    return one_state(habit[customer], rng, customer=customer)


def dropped(log):
    found = estimate(log)._adjusted.dropped
    return 0 if found is None else found.sum()


def test_an_action_after_which_units_stop_sooner_may_have_lost_its_worst_rows():
    log = customers(0, [0.05, 0.2])
    for rows in log, log.assign(day=log.index).sample(frac=1, random_state=0):
        assert dropped(rows) == pytest.approx(300, rel=0.05)
        assert "units stop sooner" in estimate(rows).improve().reason
    with pytest.raises(ModelError, match="units stop sooner"):
        estimate(log, reward_range=(-2, 2)).certify()
    ends = log.customer != log.customer.shift(-1)
    assert dropped(log.assign(terminated=ends)) == dropped(log.assign(truncated=ends)) == 0
    assert estimate(log, missing_at_random=True).improve().improved


def test_the_lost_rows_may_be_worse_than_any_that_remain():
    """The second action loses 0.02 on average. A customer leaves after any reward below -0.5."""
    rng, lives = np.random.default_rng(0), []
    for customer in range(2000):
        action = customer % 2
        reward = rng.normal(-0.02 * action, (0.25, 0.6)[action], 500)
        lives += [(customer, action, it) for it in reward[: np.argmax(reward < -0.5)]]
    log = pd.DataFrame(lives, columns=["customer", "action", "reward"])
    found = estimate(log.assign(state=0, next_state=0))
    assert "units stop sooner" in found.improve([0]).reason
    assert found.value([1]).low < -0.02


def test_the_usual_action_may_have_lost_its_best_rows():
    """The second action loses 0.02 on average. A patient leaves after any reward above 0.5."""
    rng, lives = np.random.default_rng(0), []
    for patient in range(2000):
        action = patient % 2
        reward = rng.normal(-0.02 * action, (0.6, 0.25)[action], 500)
        lives += [(patient, action, it) for it in reward[: np.argmax(reward > 0.5)]]
    log = pd.DataFrame(lives, columns=["patient", "action", "reward"])
    found = estimate(log.assign(state=0, next_state=0))
    assert "units stop sooner" in found.improve([0]).reason
    assert found.value([0]).high > 0


def test_an_action_that_keeps_its_units_longer_is_shown_once_their_ends_are_marked():
    log = customers(0, [0.2, 0.05])
    assert "truncated" in estimate(log).improve().reason
    log["truncated"] = log.customer != log.customer.shift(-1)
    assert estimate(log).improve().policy.tolist() == [[0, 1]]


def test_units_that_stop_for_other_reasons_lack_no_rows():
    assert not any(dropped(customers(seed, [0.1, 0.1])) for seed in range(10))
    # Fields join in any year. The log ends when the second action is at its most common.
    rng, (year, field) = np.random.default_rng(0), np.divmod(np.arange(ROWS), 600)
    panel = one_state(1 * (rng.random(ROWS) < year / 10), rng, year=year, field=field)
    assert dropped(panel[year >= rng.integers(10, size=600)[field]]) == 0
    # An episode ends at its goal, which the second action reaches more often.
    log = one_state(rng.integers(2, size=ROWS), rng)
    log["next_state"] = 1 * (rng.random(ROWS) < 0.05 + 0.3 * log.action)
    assert dropped(log.assign(episode=log.next_state.shift(fill_value=0).cumsum())) == 0
