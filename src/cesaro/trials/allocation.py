"""Response-adaptive randomization: the probability with which each unit gets each action.

The trial's own rule is Thompson sampling (Thompson, 1933): in each state, an action's share of the
units is its chance of being the best, in seasons like those seen. That chance allows for a tie, so
a close rival keeps enough units to be compared with the leader.

With another learner, the shares are the average of those and the learner's own. These least shares
then hold, in so far as the state has the units for them:

- An action with no outcome gets an equal share, so a first season is balanced.
- An action whose outcomes were never randomized gets half an equal share.
- The control gets its share, rounded up to whole units.
- Contested actions get a unit each, so that the season compares them.
- The runner-up keeps a share, since its comparison with the leader decides when the trial can stop.
- Every action on offer keeps a small probability, so that a wrong verdict can be overturned.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.learners import Learner
from cesaro.trials._inference.data import Design, Lost, Outcomes
from cesaro.trials._inference.posterior import Posterior
from cesaro.trials.learner_shares import learner_shares
from cesaro.trials.randomization import draw_entries, within_limits

_DRAWS = 400
_EVEN_SHARE, _EVEN_SEASONS = 0.07, 8
"""This share of the units is spread evenly for this many seasons, and then falls as 1 / seasons."""

_RUNNER_UP_SHARE = 0.23
"""The runner-up's least share, which falls in the same way."""

_CONTESTED = 0.05
"""The chance of being the best from which an action is contested."""


class Request(NamedTuple):
    """One cohort's call for recommendations.

    Attributes:
        posterior: What its outcomes show, or None if it has none.
        pending: For each pair, the number of decisions that await their outcome.
        states: The state of each unit that needs an action.
        previous: The pair that each of these units drew last, or -1.
    """

    posterior: Posterior | None
    pending: Ints
    states: Ints
    previous: Ints


class Allocation(NamedTuple):
    """The pair that each unit drew, the probability that it had of that, and each pair's share."""

    pairs: Ints
    probability: Floats
    shares: Floats


def generator(seed: int, purpose: str, count: int) -> np.random.Generator:
    """The random stream for one purpose, after `count` outcomes or recommendations."""
    digest = hashlib.sha256(f"{seed} {count} {purpose}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


def posterior_of(
    design: Design, outcomes: Outcomes, lost: Lost, seed: int, n_draws: int = _DRAWS
) -> Posterior | None:
    """The posterior given a cohort's outcomes, or None if there are none. See `Posterior`."""
    count = len(outcomes.pair)
    rng = generator(seed, "posterior", count)
    return Posterior(design, outcomes, lost, n_draws, rng) if count else None


def allocate(
    design: Design,
    learner: Learner,
    requests: Sequence[Request],
    rng: np.random.Generator,
    limits: Floats | None = None,
) -> list[Allocation]:
    """Draw an action for each unit of each cohort.

    Args:
        design: The trial's states and actions.
        learner: A learner that `check_trial_learner` accepts. It is left unchanged.
        requests: One for each cohort.
        rng: The source of every draw.
        limits: For each action's number, the most units of all cohorts that may get the action.
    """
    shares = np.concatenate([_shares(design, learner, request, rng) for request in requests])
    cohorts = np.arange(len(requests))
    keys = np.concatenate([k * design.n_states + it.states for k, it in enumerate(requests)])
    groups, unit_group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    entry_keys = np.add.outer(cohorts * design.n_states, design.state).ravel()
    entries = np.flatnonzero(np.isin(entry_keys, groups))
    group = groups.searchsorted(entry_keys[entries])
    action = design.action[entries % design.n_pairs]
    if limits is not None:
        shares[entries] = within_limits(shares[entries], group, action, sizes, limits)
    last = np.concatenate([it.previous for it in requests])
    cohort, state = np.divmod(keys, design.n_states)
    stays = (last >= 0) & (design.state[last] == state) & (learner.name != "uniform")
    previous = np.where(stays, entries.searchsorted(cohort * design.n_pairs + last), -1)
    drawn, chances = draw_entries(shares[entries], group, action, unit_group, previous, rng)
    ends = np.cumsum([len(request.states) for request in requests])[:-1]
    parts = np.split(entries[drawn] % design.n_pairs, ends), np.split(chances, ends)
    return list(map(Allocation, *parts, shares.reshape(len(requests), -1)))


def _shares(design: Design, learner: Learner, request: Request, rng: np.random.Generator) -> Floats:
    """Each pair's probability within its state, before any limit."""
    even = design.offered / design.state_totals(design.offered)
    units = np.bincount(request.states, minlength=design.n_states).clip(1)[design.state]
    shares, least, posterior = even.copy(), _EVEN_SHARE * even, request.posterior
    if posterior and learner.name != "uniform":
        pairs, outcomes = posterior.pairs, posterior.outcomes
        chance, tested = even.copy(), np.zeros(design.n_pairs, bool)
        chance[pairs], tested[pairs] = posterior.promise, posterior.tested
        weight = tested * chance
        weight /= design.state_totals(weight).clip(1e-300)
        if learner.name != "default":
            wanted = tested * learner_shares(learner, design, posterior, *request[1:3], rng)
            weight += wanted / design.state_totals(wanted).clip(1e-300)
            weight /= design.state_totals(weight).clip(1e-300)
        shares = np.where(tested, weight * design.state_totals(tested * even), even)

        never_randomized = np.ones(design.n_pairs, bool)
        never_randomized[pairs[outcomes.pair[outcomes.randomized]]] = False
        contested = design.offered & (chance >= _CONTESTED)
        one_unit = np.where(design.state_totals(contested) <= units, contested / units, 0)
        runner_up = pairs[posterior.ranking.runner_up[posterior.ranking.contested]]
        least[runner_up] = _RUNNER_UP_SHARE
        least *= _EVEN_SEASONS / max(posterior.n_seasons, _EVEN_SEASONS)
        least = np.max([least, ~tested * even, never_randomized * even / 2, one_unit], axis=0)
    control = design.offered & (design.action == design.control)
    whole_units = np.ceil(design.control_share * units - 1e-9) / units
    reserved = control * np.where(whole_units < 1, whole_units, design.control_share)
    return _raised(design, shares, least, reserved)


def _raised(design: Design, shares: Floats, least: Floats, reserved: Floats) -> Floats:
    """Raise the shares to `least`, at the cost of the others, and always to `reserved`."""
    extra = (least - reserved).clip(0)
    room = (1 - design.state_totals(reserved)) / design.state_totals(extra).clip(1e-300)
    least = reserved + extra * room.clip(max=1)
    surplus = (shares - least).clip(0)
    free = (1 - design.state_totals(least)).clip(0)
    raised: Floats = least + free * surplus / design.state_totals(surplus).clip(1e-300)
    return raised
