"""How a learner that was made for one unit would share out a season's units.

The learner sees the cohort's counts, with each season's effect taken out of the rewards. Asked
once, it would send every unit in a state to the same action. So it is asked in rounds, and each
decision that awaits its outcome counts as one more visit with the average outcome of its pair.
That lessens the uncertainty about the pair, and moves no estimate.
"""

import numpy as np
from scipy import sparse

from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro.errors import ModelError
from cesaro.learners import Learner, Problem, Statistics
from cesaro.learners.registry import LEARNERS
from cesaro.simulation._engine.drivers import LiveDriver, clone, name_of, start_driver
from cesaro.trials._inference.data import Design
from cesaro.trials._inference.posterior import Posterior

_ROUNDS = 32


def check_trial_learner(learner: str | Learner, design: Design) -> Learner:
    """A copy of the learner, or a `ModelError` if it cannot run a trial of this design."""
    own = clone(learner)
    if not isinstance(own, Learner) or not own.statistics_only:
        able = [name for name in LEARNERS if LEARNERS[name].statistics_only]
        raise ModelError(
            f"the learner {name_of(own)} cannot be rebuilt from outcomes that arrive in any order, "
            f"so it cannot run a trial; these can: {', '.join(able)}"
        )
    start_driver(own, _problem(design), 0)
    return own


def _problem(design: Design) -> Problem:
    """What the learner is told. Its pairs are those on offer."""
    sizes = np.bincount(design.state[design.offered])
    return Problem(sizes_to_indptr(sizes), design.reward_range)


def learner_shares(
    learner: Learner,
    design: Design,
    posterior: Posterior,
    pending: Ints,
    states: Ints,
    rng: np.random.Generator,
) -> Floats:
    """The number of the units in `states` that the learner would give to each pair."""
    problem, offered = _problem(design), np.flatnonzero(design.offered)
    kept = posterior.design.offered[posterior.outcomes.pair]
    pair = offered.searchsorted(posterior.pairs[posterior.outcomes.pair[kept]])
    trial_state = design.state[posterior.pairs[posterior.design.state_ptr[:-1]]]
    successor = trial_state[posterior.outcomes.next_state[kept]]
    reward = problem.scaled(posterior.adjusted_rewards[kept]).clip(0, 1)
    shape = problem.n_pairs, problem.n_states
    counts = sparse.csr_array((np.ones(len(pair)), (pair, successor)), shape)
    sums = np.array([np.bincount(pair, reward**power, problem.n_pairs) for power in range(3)])
    driver = start_driver(learner, problem, int(rng.integers(2**63)))
    assert isinstance(driver, LiveDriver)
    driver.load_statistics(Statistics.from_counts(problem.state_ptr, counts, *sums[1:]))

    def count_as_visits(decisions: Ints) -> None:
        for pair in np.flatnonzero(decisions * sums[0]).tolist():
            row, visits = slice(*counts.indptr[pair : pair + 2]), int(decisions[pair])
            added = visits * sums[1:, pair] / sums[0, pair]
            driver.add_counts(pair, visits, counts.indices[row], counts.data[row], *added)

    given, awaited = np.zeros(design.n_pairs), pending[offered]
    for served in np.array_split(rng.permutation(states), min(_ROUNDS, len(states))):
        count_as_visits(awaited)
        driver.replan(int(served[0]))
        awaited = np.bincount(list(map(driver.act, served.tolist())), minlength=problem.n_pairs)
        given[offered] += awaited
    return given
