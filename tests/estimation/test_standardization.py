"""An action that is played most where it does best, against its mean effect over all stores."""

import numpy as np
import pandas as pd

from cesaro import estimate

STORE = np.arange(2000) // 50
SUITED = STORE % 2 == 0


def sales(seed, where_suited, elsewhere):
    """Half of the stores play the second action on half of their days, and the rest on a tenth."""
    rng = np.random.default_rng(seed)
    action = 1 * (rng.random(len(STORE)) < np.where(SUITED, 0.5, 0.1))
    reward = rng.normal(action * np.where(SUITED, where_suited, elsewhere), 0.3)
    reward += rng.normal(0, 0.1, len(STORE))[STORE]
    columns = {"state": 0, "action": action, "reward": reward, "next_state": 0, "store": STORE}
    log = pd.DataFrame(columns).sample(frac=1, random_state=seed)
    return estimate(log, delayed_effects=False)


def test_an_action_gets_no_credit_for_being_played_where_it_suits():
    logs = [sales(seed, 0.25, -0.3) for seed in range(10)]
    assert all(it.frame.reward[1] > it.frame.reward[0] + 0.1 for it in logs)
    results = [it.improve([0]) for it in logs]
    assert not any(it.improved for it in results)
    assert sum("where they did best" in it.reason for it in results) >= 5
    assert all(it.value([1]).low < -0.025 for it in logs)


def test_an_action_that_suits_all_stores_is_shown_however_unevenly_it_is_played():
    results = [sales(seed, 0.15, 0.15).improve([0]) for seed in range(10)]
    assert sum(it.improved and it.low < 0.15 < it.high for it in results) >= 9
