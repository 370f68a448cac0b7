import copy
import pickle
import sys

import numpy as np
import pytest

import cesaro
from cesaro.compiling import leaf
from cesaro.simulation._engine.generator_handle import GeneratorHandle, as_generator


@leaf
def draws(pointers):
    rng = as_generator(pointers)
    return rng.random(), rng.standard_normal(), rng.beta(2.0, 3.0)


def test_a_borrowed_generator_draws_as_numpy_does():
    lent, twin = np.random.default_rng(3), np.random.default_rng(3)
    handle = GeneratorHandle(lent)
    for _ in range(5):
        assert draws(handle.pointers) == (twin.random(), twin.standard_normal(), twin.beta(2, 3))
        assert lent.random() == twin.random()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_draws_from_its_own_generator(clone):
    handle = GeneratorHandle(np.random.default_rng(3))
    twin = clone(handle)
    assert draws(handle.pointers) == draws(twin.pointers)


def test_an_agents_steps_leave_no_references_behind():
    agent = cesaro.Agent("thompson", 1, 3)
    agent.act(0)
    before = sys.getrefcount(agent._driver.rng)
    for _ in range(100):
        agent.observe(0, agent.act(0), 1.0, 0)
    after = sys.getrefcount(agent._driver.rng)
    assert after == before
