"""Stored runs are reused for as long as a revision stands, so a revision must pin behaviour.

If this fails, raise the learner's `revision` (or `FiniteMDP.revision`, if the engine changed), and
add the new trace under the new numbers. Never change the trace of a released revision.
"""

import zlib

import pytest

import cesaro
from cesaro.experiments._kinds.mdp import MDPAdapter
from cesaro.learners import LEARNERS, learner_class

# (learner, its revision, the engine's revision): a checksum of the states and actions of one run.
TRACES = {
    ("default", 1, 1): 3015797031,
    ("osp", 1, 1): 2656462224,
    ("ucrl2", 1, 1): 3965884505,
    ("kl-ucrl", 1, 1): 4118949608,
    ("ucrl2b", 1, 1): 2259184055,
    ("ucrl3", 1, 1): 1421886348,
    ("scal", 1, 1): 1110329810,
    ("tucrl", 1, 1): 798799103,
    ("psrl", 1, 1): 3567418139,
    ("tsde", 1, 1): 1528279587,
    ("imed-rl", 1, 1): 3962707130,
    ("imed-kd", 1, 1): 2985594681,
    ("optimistic-q", 1, 1): 983627235,
    ("differential-q", 1, 1): 699924274,
    ("ucb", 1, 1): 1154240545,
    ("kl-ucb", 1, 1): 3428122236,
    ("thompson", 1, 1): 858686843,
    ("imed", 1, 1): 2782434225,
    ("uniform", 1, 1): 2465422983,
    ("oracle", 1, 1): 2619433349,
}


def trace(name):
    bandit = "bandits" in learner_class(name).__module__
    mdp = cesaro.load("bandit:means=0.3/0.45/0.5" if bandit else "random:states=4,actions=3,seed=1")
    run = cesaro.simulate(mdp, name, 30_000, seed=2, record=True)
    return zlib.crc32(repr([run.states.tolist(), run.actions.tolist()]).encode())


@pytest.mark.parametrize("name", LEARNERS)
def test_a_revision_pins_its_trace(name):
    assert trace(name) == TRACES.get((name, learner_class(name).revision, MDPAdapter.revision))
