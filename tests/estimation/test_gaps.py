"""Rows that a log lacks, against the number that was taken out."""

import numpy as np
import pandas as pd
import pytest

from cesaro import estimate

pytestmark = pytest.mark.filterwarnings("ignore::cesaro.formats.LossWarning")
ROWS = 6000
ROW = np.arange(ROWS)


def ring(n_states=7):
    """A walk that moves 0, 1 or 2 places. The first action pays 0.03 more."""
    rng = np.random.default_rng(0)
    state, action = rng.integers(3, size=ROWS + 1).cumsum() % n_states, rng.integers(2, size=ROWS)
    columns = {"state": state[:-1], "action": action, "reward": rng.normal(-0.03 * action, 0.3)}
    return pd.DataFrame(columns | {"next_state": state[1:]})


def censored(log):
    return log[(log.action == 0) | (log.reward > -0.35)]


def missing(log):
    found = estimate(log)._adjusted.missing
    return 0 if found is None else found.sum()


TRACES = {
    "states": ring(),
    "newest first": ring()[::-1],
    "steps": ring(1).assign(step=range(ROWS)),
    "shuffled dates": ring(1)
    .assign(date=pd.date_range("2001-01-01", periods=ROWS).astype(str))
    .sample(frac=1, random_state=0),
    "steps of episodes": ring(1).assign(t=np.arange(ROWS) % 50),
    "years of fields": ring(1).assign(field=np.arange(ROWS) % 100, year=np.arange(ROWS) // 100),
}


@pytest.mark.parametrize("trace", TRACES)
def test_an_action_gains_nothing_by_losing_its_bad_rows(trace):
    whole, log = TRACES[trace], censored(TRACES[trace])
    assert missing(whole) == 0
    assert missing(log) == pytest.approx(ROWS - len(log), rel=0.15)
    found = estimate(log, delayed_effects=False)
    assert "rows seem to be missing" in found.improve().reason
    assert found.value([1] * len(found.states)).low < -0.03
    trusting = estimate(log, delayed_effects=False, missing_at_random=True).improve()
    assert trusting.policy[:, 1].all()


def test_a_few_lost_rows_do_not_hide_a_large_lead():
    log = (
        ring()
        .assign(reward=lambda it: it.reward + 0.3 * it.action)
        .sample(frac=0.99, random_state=0)
    )
    assert missing(log.sort_index()) > 30
    assert estimate(log.sort_index()).improve().policy[:, 1].all()


def test_breaks_by_design_are_no_missing_rows():
    log, rng = ring(), np.random.default_rng(1)
    episode = np.cumsum(rng.random(ROWS) < 0.05)
    gaps = censored(log)
    for sound in [
        log.sample(frac=1, random_state=0),
        log.sort_values("state", kind="stable"),
        log.sort_values("action", kind="stable"),
        log.iloc[np.argsort(rng.permutation(ROWS)[episode], kind="stable")],
        log[np.arange(ROWS) % 20 > 0],
        log.assign(date=pd.bdate_range("2001-01-01", periods=ROWS)),
        log.assign(time=rng.exponential(size=ROWS).cumsum()),
        gaps.assign(truncated=np.append(np.diff(gaps.index) > 1, True)),
        gaps.assign(episode=gaps.index - np.arange(len(gaps))),
    ]:
        assert missing(sound) == 0


def calendars():
    """Whole logs whose clocks or states skip by design."""
    rng = np.random.default_rng(2)
    opened = np.cumsum(1 + (rng.random(ROWS) < 0.05))
    month = rng.integers(36, size=ROWS)[ROW // 8] + ROW % 8
    crew = rng.integers(20, size=ROWS)[np.cumsum(rng.random(ROWS) < 0.2)]
    dates, shuffled = pd.bdate_range("2001-01-01", periods=ROWS), rng.permutation(ROWS)
    return {
        "holidays of shops": ring(1).assign(store=ROW % 20, day=opened[ROW // 20]),
        "weekends of shops": ring(1).assign(store=ROW % 20, date=dates[opened[ROW // 20]]),
        "months of cohorts": ring(1).assign(user=ROW // 8, year=month // 12, month=month % 12),
        "turns on one clock": ring(1).assign(machine=crew, t=ROW),
        "weekends": ring(1).assign(date=dates),
        "episodes of one length": ring().iloc[np.argsort(shuffled[ROW // 10], kind="stable")],
    }


@pytest.mark.parametrize("name", calendars())
def test_gaps_by_design_are_not_counted_and_hide_no_others(name):
    whole = calendars()[name]
    log = whole[(whole.action == 0) | (whole.reward > -0.5)]
    assert missing(whole) == 0
    assert 0.5 < missing(log) / (len(whole) - len(log)) < 1.5


def test_holidays_that_the_states_bridge_are_no_missing_rows():
    opened = np.cumsum(1 + (np.random.default_rng(1).random(ROWS) < 0.04))
    assert missing(ring().assign(date=np.busday_offset("2001-01-01", opened).astype(str))) == 0


def test_days_that_all_shops_lack_are_missing_if_each_day_has_one_action():
    rng, day = np.random.default_rng(1), ROW // 20
    log = ring(1).assign(store=ROW % 20, day=day, action=rng.integers(2, size=ROWS)[day])
    log = log[(rng.random(ROWS) > 0.1)[day]]
    assert missing(log) == pytest.approx(ROWS - len(log), rel=0.1)
