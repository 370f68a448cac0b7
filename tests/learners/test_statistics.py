import copy
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse

import cesaro
from cesaro import ModelError
from cesaro.compiling import leaf
from cesaro.learners import Problem, Statistics
from cesaro.simulation._engine.drivers import start_driver

STATE_PTR = np.array([0, 2, 3, 4])
COUNTS = np.array([[2, 0, 1.5], [0, 0, 0], [0, 4, 0], [1, 1, 1]])
SUMS = np.array([1, 0, 2, 3.0]), np.array([0.5, 0, 1, 3])


@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
def test_statistics_give_back_the_counts_they_were_built_from(form):
    statistics = Statistics.from_counts(STATE_PTR, form(COUNTS), *SUMS, state=2)
    assert np.array_equal(statistics.transition_counts.toarray(), COUNTS)
    assert statistics.visits.tolist() == [3.5, 0, 4, 3]
    assert (statistics.time, statistics.state) == (10, 2)


@pytest.mark.parametrize("counts", [COUNTS.T, -COUNTS, COUNTS * np.nan])
def test_bad_counts_are_refused(counts):
    with pytest.raises(ModelError, match="counts"):
        Statistics.from_counts(STATE_PTR, counts, *SUMS)


def test_a_driver_adds_to_its_own_copy_of_loaded_statistics():
    loaded = Statistics.from_counts(STATE_PTR, COUNTS, *SUMS)
    driver = start_driver("uniform", Problem(STATE_PTR), 0)
    driver.load_statistics(loaded)
    driver.add_counts(1, 8, [2, 0, 1], [1, 1, 2], 4, 2)
    driver.observe(1, 2, 1.0, 0)
    added = driver.observed.transition_counts.toarray() - loaded.transition_counts.toarray()
    assert added.tolist() == [[0, 0, 0], [2, 4, 2], [1, 0, 0], [0, 0, 0]]
    assert (driver.observed.reward_sum - loaded.reward_sum).tolist() == [0, 4, 1, 0]
    assert driver.observed.time == loaded.time + 9


class WritesInPlan(cesaro.EpisodicLearner):
    def plan(self, statistics, rng):
        visits = statistics.visits
        visits[visits == 0] = 1


class WriterMemory(NamedTuple):
    arm: int


@leaf
def writing_act(memory, statistics, rng):
    statistics.visits[memory.arm] += 1
    return memory.arm


class WritesInAct(cesaro.StepwiseLearner):
    act = staticmethod(writing_act)

    def memory(self, rng):
        return WriterMemory(0)


@leaf
def adding_act(memory, statistics, rng):
    visits = statistics.visits
    visits += 1
    return memory.arm


class AddsInAct(WritesInAct):
    act = staticmethod(adding_act)


@pytest.mark.parametrize("learner", [WritesInPlan(), WritesInAct(), AddsInAct()])
def test_a_learner_cannot_write_to_its_statistics(learner):
    with pytest.raises(ModelError, match="may not change its statistics"):
        cesaro.simulate(cesaro.envs.bandit(), learner, 10)
    with pytest.raises(ModelError, match="may not change its statistics"):
        cesaro.Agent(learner, 1, 2).act(0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_the_view_of_a_copied_driver_follows_that_copy(clone):
    driver = start_driver("uniform", Problem(STATE_PTR), 0)
    twin = clone(driver)
    twin.observe(0, 1, 1.0, 2)
    assert (driver.observed.time, twin.observed.time) == (0, 1)
