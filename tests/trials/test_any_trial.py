"""Random small trials, with every awkward feature, give finite and coherent results."""

import dataclasses
import json

import numpy as np
import pytest

from cesaro import Trial

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")


@pytest.mark.parametrize("seed", range(16))
def test_the_status_is_coherent(tmp_path, seed):
    rng = np.random.default_rng(seed)
    n_states, size = rng.choice([1, 2, 5]), rng.choice([1, 2, 6, 30])
    choices = [
        {"state": s, "action": a} for s in range(n_states) for a in range(rng.integers(1, 5))
    ]
    learner = rng.choice(["default", "default", "psrl", "uniform"])
    trial = Trial.create(tmp_path / "t", choices, reward_range=(0, 4), control=0, learner=learner)
    levels = [[0], [3], [0, 4], [1, 2], rng.uniform(0, 4, 99)][rng.integers(5)]
    for season in range(rng.integers(1, 6)):
        units = {"unit": range(size), "state": rng.integers(n_states, size=size)}
        old = rng.random() < 0.25
        plan = trial.advise(units, season, dry_run=old).frame()
        plan["reward"], plan["next_state"] = (
            rng.choice(levels, size),
            rng.integers(n_states, size=size),
        )
        plan.loc[rng.random(size) < 0.2, "reward"] = np.nan
        plan.loc[rng.random(size) < 0.2, "action"] = "0"
        trial.record(plan, correct=True)
        if rng.random() < 0.2 and any(it["action"] == 1 for it in choices):
            trial.amend(retire="1")
    status = trial.status(margin=0.1)
    json.dumps(dataclasses.asdict(status), allow_nan=False)
    assert "nan" not in str(status)
    for state in status.cohorts[0].states:
        own = [it for it in status.cohorts[0].actions if it.state == state.state]
        assert sum(it.chance for it in own) == pytest.approx(1)
        assert state.chance == pytest.approx(max(it.chance for it in own))
        tested = [it for it in own if it.outcomes and not it.retired]
        if rivals := {it.action: it.chance for it in tested if not it.best}:
            assert rivals[state.runner_up] == pytest.approx(max(rivals.values()))
        for low, estimate, high in filter(None, [it.over_control for it in own]):
            assert low <= estimate <= high
    totals = trial.probabilities().groupby(["season", "state"]).probability.sum()
    assert list(totals) == pytest.approx([1] * len(totals))
