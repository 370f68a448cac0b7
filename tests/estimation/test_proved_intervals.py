"""The proved intervals, on logs that break the premise of their proofs."""

import numpy as np
import pandas as pd
import pytest

from cesaro import ModelError, estimate

pytestmark = pytest.mark.filterwarnings("ignore::cesaro.formats.LossWarning")
ROWS = 50_000


def wins(kind):
    """The first action wins half of the time, and the second 45%."""
    rng, year = np.random.default_rng(0), np.arange(ROWS) * 10 // ROWS
    trend = (kind == "seasons") * (year - 4.5)
    action = 1 * (rng.random(ROWS) < 0.5 + 0.09 * trend)
    reward = 1 * (rng.random(ROWS) < 0.5 - 0.05 * action + 0.06 * trend)
    log = pd.DataFrame({"state": 0, "action": action, "reward": reward, "next_state": 0})
    if kind == "lost rows":
        return log.assign(step=log.index)[(action == 0) | (reward == 1) | (rng.random(ROWS) < 0.5)]
    return pd.concat([log[:200]] * 250) if kind == "copies" else log.assign(year=year)


@pytest.mark.parametrize("method", [{"worst_case": True}, {"t_mix": 1}])
@pytest.mark.parametrize("kind", ["lost rows", "copies", "seasons"])
def test_a_proved_interval_still_holds_the_gain(kind, method):
    found = estimate(wins(kind))
    for action, gain in enumerate([0.5, 0.45]):
        value = found.value([action], **method)
        assert value.low < min(gain, value.estimate) <= max(gain, value.estimate) < value.high


def test_a_log_with_gaps_is_certified_only_if_they_are_vouched_for():
    with pytest.raises(ModelError, match=r"rows seem to be missing.*missing_at_random=True"):
        estimate(wins("lost rows")).certify()
    log = wins("whole").assign(step=range(ROWS)).sample(frac=0.9, random_state=0).sort_index()
    certificate = estimate(log, missing_at_random=True).certify()
    assert certificate.policy.tolist() == [0]
    assert certificate.low < 0.5 < certificate.high
