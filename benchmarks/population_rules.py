"""What the populations that are written as rules share: a few laws, and the making of a model.

A family is a function from a NumPy generator to `Rules`. A law is a list of (probability, value).
Every model's rewards are scaled to the declared range (0, 1), so that regrets can be compared.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

import cesaro

COMPASS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


class Rules(NamedTuple):
    """The arguments of `MDP.from_rules`, and whether the rewards are chances of a success."""

    start: Any
    actions: Any
    outcomes: Any
    chances: bool = False


def whole(rng, low, high):
    """A whole number from `low` to `high`, both included."""
    return int(rng.integers(low, high + 1))


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def clip(value, low, high):
    return max(low, min(value, high))


def either(chance, value, otherwise):
    return [(chance, value), (1 - chance, otherwise)]


def rounded(value, low, high):
    """The law on two neighbouring whole numbers whose mean is the clipped value."""
    below, fraction = divmod(clip(value, low, high), 1)
    return either(fraction, int(below) + 1, int(below))


def poisson(mean, top):
    """The law of a Poisson count that is capped at `top`."""
    head = [math.exp(-mean) * mean**count / math.factorial(count) for count in range(top)]
    return list(zip([*head, max(1 - sum(head), 0)], range(top + 1), strict=True))


def independent(laws):
    """The law of a tuple of independent values."""
    for parts in itertools.product(*laws):
        chances, values = zip(*parts, strict=True)
        yield math.prod(chances), values


def moves(cell, heading, slip, free):
    """The law of the next cell of a grid. A slip goes sideways, and a blocked move stays."""
    for chance, turn in [(1 - slip, 0), (slip / 2, 1), (slip / 2, -1)]:
        down, right = COMPASS[(heading + turn) % 4]
        target = cell[0] + down, cell[1] + right
        yield chance, target if target in free else cell


def _rewards(mdp, chances, rng):
    """The reward of each outcome, within 0 and 1, and the noise.

    Chances stay as they are, with Bernoulli noise. Of the other models, half pay each transition's
    exact reward, a sixth each pair's exact mean, and a third Bernoulli rewards. Independently, two
    thirds fill the range, and the others fill between 20% and 70% of it.
    """
    reward = mdp.outcomes.reward
    if chances:
        return reward, "bernoulli"
    kind = rng.choice(["transition", "pair", "bernoulli"], p=[1 / 2, 1 / 6, 1 / 3])
    if kind != "transition":
        reward = mdp.reward.repeat(np.diff(mdp.outcomes.indptr))
    width = 1 if rng.random() < 2 / 3 else rng.uniform(0.2, 0.7)
    low = (1 - width) * rng.choice([0, rng.random()])
    scaled = low + width * (reward - reward.min()) / np.ptp(reward)
    return scaled, "bernoulli" if kind == "bernoulli" else None


def build(families, number):
    """The model of this number, named after its family, with its states and actions shuffled."""
    family = families[number % len(families)]
    rng = np.random.default_rng([number, *family.__name__.encode()])
    start, actions, outcomes, chances = family(rng)
    mdp = cesaro.MDP.from_rules(start, actions, outcomes)
    reward, noise = _rewards(mdp, chances, rng)
    new_state = rng.permutation(mdp.n_states)
    new_pair = np.lexsort([rng.random(mdp.n_pairs), new_state[mdp.pair_state]]).argsort()
    indptr, next_state, probability, _ = mdp.outcomes
    return cesaro.MDP.from_outcomes(
        np.append(0, mdp.n_actions[new_state.argsort()].cumsum()),
        new_pair.repeat(np.diff(indptr)),
        new_state[next_state],
        probability,
        reward,
        start=int(new_state[mdp.start.argmax()]),
        noise=noise,
        reward_range=(0, 1),
        name=family.__name__,
    )
