"""The option delta=1/T, and the share of delta that each guess of the horizon takes."""

import dataclasses

import numpy as np
import pytest

import cesaro
from cesaro import ModelError, envs
from cesaro.learners import LEARNERS
from cesaro.learners.horizon import horizon_and_delta

WITH_DELTA = [
    name
    for name, kind in LEARNERS.items()
    if "delta" in {field.name for field in dataclasses.fields(kind)}
]


@pytest.mark.parametrize("name", WITH_DELTA)
def test_delta_may_be_one_over_the_horizon(name):
    mdp, specs = envs.random(3, 2), (f"{name}:delta=1/T", f"{name}:delta=0.0005")
    named, number = (cesaro.simulate(mdp, spec, 2000, record=True) for spec in specs)
    assert named.learner.resolved()["delta"] == 1 / 2000
    assert np.array_equal(named.actions, number.actions)
    with pytest.raises(ModelError, match="delta=1/T needs the horizon"):
        cesaro.simulate(mdp, specs[0], 10, hide_horizon=True)
    with pytest.raises(ModelError, match="'1/T'"):
        cesaro.learners.make(f"{name}:delta=1/t")


def test_each_horizon_of_a_comparison_gets_its_own_delta(tmp_path):
    for horizon in (100, 3000):
        learners = ["ucrl2b:delta=1/T", f"ucrl2b:delta={1 / horizon!r}"]
        results = cesaro.compare("riverswim:n=3", learners, horizon, 2, workers=1, out=tmp_path)
        final = results.runs.groupby("seed").pseudo_regret
        assert (final.size().tolist(), final.nunique().tolist()) == ([2, 2], [1, 1])


def test_the_guesses_cover_each_time_and_their_deltas_sum_to_less_than_delta():
    guesses = {horizon_and_delta(None, 0.1, time) for time in range(1, 2**12 + 1)}
    assert sorted(horizon for horizon, _ in guesses) == [2**j for j in range(1, 13)]
    assert sum(delta for _, delta in guesses) == pytest.approx(0.1 * 12 / 13)
    assert horizon_and_delta(50, 0.1, 50) == (50, 0.1)
    assert horizon_and_delta(50, 0.1, 51) == (100, 0.05)
