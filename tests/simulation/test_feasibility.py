import os

import pytest

import cesaro
from cesaro import ModelError
from cesaro.simulation import Simulation, uses_bulk

RIVER = cesaro.envs.riverswim(6)


class Plain:
    def act(self, state):
        return 0

    def observe(self, state, action, reward, next_state):
        pass


def test_bulk_is_the_default_only_above_a_hundred_million_steps():
    assert not uses_bulk(RIVER, "psrl", 10**8)
    assert uses_bulk(RIVER, "psrl", 10**8 + 1)
    assert uses_bulk(RIVER, "psrl", 10, bulk=True)
    assert not uses_bulk(RIVER, "psrl", 10**12, bulk=False)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"learner": "imed-rl"}, "decides at every step"),
        ({"learner": Plain()}, "decides at every step"),
        ({"learner": "osp"}, "keeps every observation"),
        ({"record": True}, "record=True"),
        ({"mdp": RIVER.replace(noise="beta")}, "Beta"),
    ],
)
def test_a_run_that_cannot_leap_is_stepped_or_says_why(changes, reason):
    arguments = {"mdp": RIVER, "learner": "psrl", "horizon": 2 * 10**8} | changes
    assert not uses_bulk(**arguments)
    with pytest.raises(ModelError, match=reason):
        cesaro.simulate(**arguments, bulk=True)


@pytest.mark.parametrize(("learner", "horizon"), [("differential-q", 10**14), (Plain(), 10**12)])
def test_a_run_of_days_is_refused_unless_stepping_is_asked_for(learner, horizon):
    with pytest.raises(ModelError, match=r"days or more.*decides at every step.*bulk=False"):
        cesaro.simulate(RIVER, learner, horizon)
    assert Simulation(RIVER, learner, horizon, bulk=False).estimated_seconds > 86_400


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_stepping_for_days_is_announced_before_it_starts():
    with pytest.raises(RuntimeWarning, match="days or more"):
        cesaro.simulate(RIVER, "uniform", 10**15, bulk=False)


def test_a_record_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(os, "sysconf", lambda name: 2**15, raising=False)
    with pytest.raises(ModelError, match=r"needs 1\.6 GB of memory, and this machine has 1\.07 GB"):
        cesaro.simulate(RIVER, "uniform", 10**8, record=True)
