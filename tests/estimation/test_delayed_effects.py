"""Delayed effects that are too weak to refuse a log."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from cesaro import ModelError, estimate


def repaid(seed, lead, shape=(1,), owed=0.0, rows=1000, by_state=False):
    """A favoured action pays `lead` more at once, and `owed` is taken back in this shape."""
    rng = np.random.default_rng(seed)
    state, action = rng.integers(2, size=rows + 1), rng.integers(2, size=rows)
    favoured = (action ^ by_state * state[:-1]) - 0.5
    reward = lead * favoured - owed * signal.lfilter(shape, [sum(shape)], favoured)
    columns = {"state": state[:-1], "action": action, "reward": rng.normal(reward, 0.3)}
    return pd.DataFrame(columns | {"next_state": state[1:]})


@pytest.mark.parametrize(
    ("shape", "by_state"),
    [([0] * 21 + [1], False), ([0, *0.8 ** np.arange(40)], False), ([0, 0, 1, 1, 1], True)],
)
def test_a_lead_that_is_taken_back_later_is_not_deployed(shape, by_state):
    fooled = trusting = 0
    for seed in range(6):
        log = repaid(seed, 0.1, shape, 0.15, by_state=by_state)
        with contextlib.suppress(ModelError):
            fooled += estimate(log).improve().improved
            trusting += estimate(log, delayed_effects=False).improve().improved
    assert fooled == 0
    assert trusting >= 4


def test_a_short_log_shows_a_large_lead():
    assert all(estimate(repaid(seed, 0.3)).improve().improved for seed in range(5))


def test_the_allowance_fades_in_a_long_log():
    def widening(rows):
        log = repaid(0, 0.1, rows=rows)
        wary, trusting = (estimate(log, delayed_effects=it).value([1, 1]) for it in (True, False))
        return (wary.high - wary.low) / (trusting.high - trusting.low)

    assert widening(1000) > 1.2
    assert 1 <= widening(100_000) < 1.1


def test_an_effect_that_fits_no_shape_is_not_half_allowed_for():
    """Two payments take back 0.14 of a lead of 0.1, and any one shape finds about half of that."""
    found = estimate(repaid(0, 0.1, [0, 0, 0, 1, *[0] * 20, 1], 0.14, 20_000, by_state=True))
    assert not found.improve().improved
    assert found.value([1, 0]).low < -0.02
