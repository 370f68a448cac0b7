"""Statistics with given counts, and a learner ready to plan from them."""

import numpy as np

from cesaro.learners import Statistics, make


def logged(state_ptr, counts, mean=0.0, variance=None):
    """`counts` has one row per pair. Rewards are binary, unless given another variance."""
    visits, squares = np.sum(counts, axis=1), mean if variance is None else variance + mean**2
    return Statistics.from_counts(state_ptr, np.array(counts), visits * mean, visits * squares)


def started(spec, problem):
    learner = make(spec)
    learner.start(problem, np.random.default_rng(0))
    return learner
