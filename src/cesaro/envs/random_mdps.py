"""Random MDPs, including the Garnets of Archibald, McKinnon and Thomas (1995).

The same options and seed always give the same model.
"""

from typing import Literal, Unpack

import numpy as np

from cesaro._util.arrays import Ints
from cesaro._util.options import Count, Probability, Whole
from cesaro.envs.assembly import assemble, check_size
from cesaro.envs.registry import builtin
from cesaro.errors import ModelError
from cesaro.model.mdp import MDP, Settings


@builtin
def random(
    states: Count = 5,
    actions: Count = 2,
    seed: Whole = 0,
    kind: Literal["ergodic", "communicating"] = "ergodic",
    branching: Count | None = None,
    rewarding: Probability = 1.0,
    **settings: Unpack[Settings],
) -> MDP:
    """A random MDP with Bernoulli rewards, ergodic or communicating by construction.

    The states are put on a random cycle. In a communicating model, one action of each state can
    step along it. In an ergodic model every action can, and state 0 can always stay, so that
    every policy is irreducible and aperiodic.

    Args:
        states, actions, seed: The size, and which model of that size.
        kind: The class that the model is sure to be in.
        branching: The successors of each pair: by default up to 20 if ergodic, else up to 3.
        rewarding: The share of pairs that pay. Their means are uniform on [0, 1].
    """
    ergodic = kind == "ergodic"
    branching = branching or min(states, 20 if ergodic else 3)
    if ergodic and branching == 1 < states:
        raise ModelError("an ergodic model needs a branching of 2 or more")
    rng = np.random.default_rng(seed)
    successors = _successors(rng, states, actions, branching)
    order = rng.permutation(states)
    following = np.roll(order, -1)[np.argsort(order)]
    # Shift each row modulo `states`, so that its first successor is the next state of the cycle.
    # A shift keeps the row's successors distinct.
    shift = following[:, None] - successors[:, :, 0]
    if not ergodic:
        shift *= np.arange(actions) == rng.integers(actions, size=(states, 1))
    successors = (successors + shift[:, :, None]) % states
    if ergodic:
        successors[0, successors[0].all(axis=1), -1] = 0
    probability = rng.dirichlet(np.ones(branching), (states, actions))
    reward = rng.random((states, actions))
    rank = rng.permutation(reward.size).reshape(reward.shape)
    reward[rank >= np.ceil(rewarding * reward.size)] = 0
    return assemble(successors, probability, reward, Settings(noise="bernoulli") | settings)


@builtin
def garnet(
    states: Count = 20,
    actions: Count = 5,
    seed: Whole = 0,
    branching: Count | None = None,
    **settings: Unpack[Settings],
) -> MDP:
    """A Garnet: uniformly drawn successors, probabilities and rewards. It may not communicate.

    Each pair has `branching` distinct successors, by default up to 10. Their probabilities cut
    [0, 1] at uniform points, and the pair's exact reward is uniform on [0, 1].
    """
    branching = branching or min(states, 10)
    rng = np.random.default_rng(seed)
    successors = _successors(rng, states, actions, branching)
    probability = rng.dirichlet(np.ones(branching), (states, actions))
    return assemble(successors, probability, rng.random((states, actions)), settings)


def _successors(rng: np.random.Generator, states: int, actions: int, branching: int) -> Ints:
    """For each pair, a uniformly drawn set of distinct states."""
    if branching > states:
        raise ModelError(f"branching is {branching}, but there are only {states} states")
    check_size(states * actions * branching)
    if 2 * branching > states:
        everything = np.tile(np.arange(states, dtype=np.int32), (states, actions, 1))
        return rng.permuted(everything, axis=2)[:, :, :branching]
    drawn = rng.integers(states, size=(states * actions, branching), dtype=np.int32)
    unfinished = np.arange(len(drawn))
    while len(unfinished):
        rows = np.sort(drawn[unfinished])
        repeated = rows[:, 1:] == rows[:, :-1]
        rows[:, 1:][repeated] = rng.integers(states, size=np.count_nonzero(repeated))
        drawn[unfinished] = rows
        unfinished = unfinished[repeated.any(axis=1)]
    return drawn.reshape(states, actions, branching)
