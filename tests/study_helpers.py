"""Learners and checks that the tests of experiments share."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import cesaro
from cesaro.experiments._execution.task import DIVERGED, RunResult
from cesaro.experiments._storage.manifest import Entry, RunSpec, Schedule
from cesaro.experiments.results.series import Series

RIVER = cesaro.envs.riverswim(4)


@dataclass
class Drifter(cesaro.EpisodicLearner):
    """Swims right with a chance that depends on the seed.

    Attributes:
        pause: Seconds to sleep in each plan: a long run that needs no processor.
        log: A folder in which each process that finishes a run leaves its id.
    """

    lean: float = 0.5
    pause: float = 0.0
    log: str = ""

    def plan(self, statistics, rng):
        time.sleep(self.pause * (statistics.time > 0))
        if self.log and statistics.time:
            (Path(self.log) / str(os.getpid())).touch()
        right = self.lean * rng.random()
        return cesaro.Plan(np.tile([1 - right, right], self.problem.n_states), max_length=100)


def assert_same(first, second):
    assert len(first.series) == len(second.series)
    for one, other in zip(first.series, second.series, strict=True):
        assert len(one.seeds)
        np.testing.assert_array_equal(one.seeds, other.seeds)
        np.testing.assert_array_equal(one.regret, other.regret)
        np.testing.assert_array_equal(one.pseudo_regret, other.pseudo_regret)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def made_up(curves, times=(1, 10, 100), first_seed=0):
    """Results with these curves, given by learner or by model and learner."""
    schedule = Schedule(horizon=times[-1], hide_horizon=False, times=list(times))
    fields = {"kind": "mdp", "engine": 1, "model": "0", "learner": "x", "code": "", "options": {}}
    recipe = RunSpec(**fields, schedule=schedule.key, model_file="none.npz")
    series = []
    for labels, rows in curves.items():
        model, learner = labels if isinstance(labels, tuple) else ("model", labels)
        runs = {}
        for seed, row in enumerate(np.asarray(rows, float), first_seed):
            curve = np.broadcast_to(row, len(times))
            fate = [DIVERGED, "it blew up"] if np.isinf(curve).any() else []
            runs[seed] = RunResult(seed, curve, curve, *fate)
        entry = Entry(model=model, learner=learner, recipe=recipe.key)
        series.append(Series.gather(entry, recipe, schedule, list(runs), runs))
    return cesaro.Results(series, [])
