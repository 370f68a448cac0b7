"""Stored runs are reused for as long as a revision stands, so a revision must pin behaviour.

If this fails, raise the learner's `revision` (or `MDPAdapter.revision`, if the engine changed), and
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
    ("default", 2, 1): 3015797031,
    ("default", 3, 1): 3562965009,
    ("default", 4, 1): 223260779,
    ("osp", 1, 1): 2656462224,
    ("ucrl2", 1, 1): 3965884505,
    ("kl-ucrl", 1, 1): 4118949608,
    ("kl-ucrl", 2, 1): 4118949608,
    ("ucrl2b", 1, 1): 2259184055,
    ("ucrl3", 1, 1): 1421886348,
    ("scal", 1, 1): 1110329810,
    ("tucrl", 1, 1): 798799103,
    ("tucrl", 2, 1): 798799103,
    ("c-ucrl", 1, 1): 985407663,
    ("psrl", 1, 1): 3567418139,
    ("psrl", 2, 1): 3567418139,
    ("psrl", 4, 1): 1318890965,
    ("psrl", 5, 1): 690970305,
    ("psrl", 6, 1): 690970305,
    ("tsde", 1, 1): 1528279587,
    ("tsde", 2, 1): 303851297,
    ("tsde", 4, 1): 3234906653,
    ("tsde", 5, 1): 2192761347,
    ("tsde", 6, 1): 2192761347,
    ("imed-rl", 1, 1): 3962707130,
    ("imed-rl", 2, 1): 3962707130,
    ("imed-kd", 1, 1): 2985594681,
    ("optimistic-q", 1, 1): 983627235,
    ("optimistic-q", 2, 1): 983627235,
    ("differential-q", 1, 1): 699924274,
    ("rvi-q", 1, 1): 3123624531,
    ("ucb", 1, 1): 1154240545,
    ("kl-ucb", 1, 1): 3428122236,
    ("thompson", 1, 1): 858686843,
    ("imed", 1, 1): 2782434225,
    ("uniform", 1, 1): 2465422983,
    ("oracle", 1, 1): 2619433349,
}


# The same keys, for a run with a hidden horizon and other rewards, and one on a large model.
FURTHER_TRACES = {
    ("default", 2, 1): 2179727280,
    ("default", 3, 1): 3106525163,
    ("default", 4, 1): 1882795315,
    ("osp", 1, 1): 218969514,
    ("ucrl2", 1, 1): 2796814688,
    ("kl-ucrl", 2, 1): 512740062,
    ("ucrl2b", 1, 1): 1280926093,
    ("ucrl3", 1, 1): 218136454,
    ("scal", 1, 1): 574976788,
    ("tucrl", 2, 1): 1427035038,
    ("c-ucrl", 1, 1): 880418524,
    ("psrl", 2, 1): 1270106421,
    ("psrl", 4, 1): 1552961650,
    ("psrl", 5, 1): 24531302,
    ("psrl", 6, 1): 24531302,
    ("tsde", 2, 1): 3097243029,
    ("tsde", 4, 1): 3494976554,
    ("tsde", 5, 1): 99445999,
    ("tsde", 6, 1): 99445999,
    ("imed-rl", 2, 1): 3772997574,
    ("imed-kd", 1, 1): 3311508187,
    ("optimistic-q", 2, 1): 4019551955,
    ("differential-q", 1, 1): 4238443722,
    ("rvi-q", 1, 1): 3904594397,
    ("ucb", 1, 1): 2899768157,
    ("kl-ucb", 1, 1): 1494795810,
    ("thompson", 1, 1): 1144251007,
    ("imed", 1, 1): 1239086428,
    ("uniform", 1, 1): 208372602,
    ("oracle", 1, 1): 891012131,
}
PLANS_OTHERWISE_IF_LARGE = {"default": 300, "psrl": 40, "tsde": 40, "imed-rl": 3000}


def checksum(model, name, horizon, **settings):
    run = cesaro.simulate(cesaro.load(model), name, horizon, seed=2, record=True, **settings)
    return zlib.crc32(repr([run.states.tolist(), run.actions.tolist()]).encode())


def is_bandit(name):
    return "bandits" in learner_class(name).__module__


def trace(name):
    model = "bandit:means=0.3/0.45/0.5" if is_bandit(name) else "random:states=4,actions=3,seed=1"
    return checksum(model, name, 30_000)


def further_trace(name):
    model = "bandit:means=0.3/0.45/0.5" if is_bandit(name) else "garnet:states=6,branching=2"
    noise = "beta" if learner_class(name).bounded_rewards else "gaussian"
    total = checksum(f"{model},noise={noise}", name, 5000, hide_horizon=True)
    if name in PLANS_OTHERWISE_IF_LARGE:
        total ^= checksum("garnet:states=1100", name, PLANS_OTHERWISE_IF_LARGE[name])
    return total


@pytest.mark.parametrize("name", LEARNERS)
def test_a_revision_pins_its_traces(name):
    key = name, learner_class(name).revision, MDPAdapter.revision
    assert (trace(name), further_trace(name)) == (TRACES.get(key), FURTHER_TRACES.get(key))


def test_the_revisions_pin_a_run_sampled_in_bulk():
    run = cesaro.simulate(cesaro.load("riverswim:noise=bernoulli"), "ucrl2", 10**12, seed=2)
    key = learner_class("ucrl2").revision, MDPAdapter.revision
    assert run.bulk
    assert zlib.crc32(repr(run.visits.tolist()).encode()) == {(1, 1): 4173797225}.get(key)
