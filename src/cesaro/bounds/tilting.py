"""Exponential tilting of one pair's law: the least KL divergence that raises its mean value.

A play of a pair is worth ``X = reward + potential(next state)``. For a multiplier ``lam >= 0``,
the *tilted* law maximizes ``lam * rise - KL(law || tilted law)``, where `rise` is the increase in
the mean of X. As in Honda and Takemura (2010), an outcome whose value is ``excess`` above the mean
gets the probability

    probability / (1 + lam * (rise - excess)),

and any mass that is left goes to the outcome of the highest value allowed, which lies `room` above
the mean. A reward that is independent of the successor is tilted separately, by the same `lam`.
By Lagrangian duality, the least divergence that raises the mean by `amount` is

    k = max over lam of  KL(lam) + lam * (amount - rise(lam)).
"""

import math
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.compiling import kernel, leaf
from cesaro.confidence.kl_divergence import bernoulli_kl

ROUNDING = 1e-11
"""Two values count as equal if they differ by this share of the terms that they are made of."""


class PairLaws(NamedTuple):
    """Each pair's law, and how it may change. Pair z has the outcomes ``indptr[z]:indptr[z + 1]``.

    Attributes:
        next_state, probability, reward: Each outcome's successor, probability and mean reward.
        high: The top of the reward range.
        joint: Whether the reward may depend on the successor, so that a new outcome pays `high`.
            Otherwise all of a pair's outcomes hold its mean reward.
        seen_rewards_fixed: Whether a successor of the pair can have no new reward.
        known_support: Whether the pair can have no new successor.
        deviation: The standard deviation of a Gaussian reward that is tilted separately, or 0.
        width: The width of the range of a Bernoulli reward that is tilted separately, or 0.
    """

    indptr: Ints
    next_state: Ints
    probability: Floats
    reward: Floats
    high: float
    joint: bool
    seen_rewards_fixed: bool
    known_support: bool
    deviation: float
    width: float


class TiltedLaws(NamedTuple):
    """The tilted law of each pair asked for, at each potential.

    Attributes:
        multiplier, divergence, rise: Each ``[potential, pair]``.
        reward_rise: The part of the rise that is due to a reward tilted separately.
        new_state, new_mass: The successor of the highest value, and the mass left over for it.
        probability: The new probability of each outcome of those pairs, at the last potential.
    """

    multiplier: Floats
    divergence: Floats
    rise: Floats
    reward_rise: Floats
    new_state: Ints
    new_mass: Floats
    probability: Floats


@kernel
def tilt_pairs(
    laws: PairLaws, pairs: Ints, potentials: Floats, amounts: Floats, out: TiltedLaws
) -> None:
    """Write in `out` the tilted law of each of `pairs`, at each of `potentials`.

    If `amounts` is empty, the laws are tilted by the multipliers that `out` holds. Otherwise the
    multipliers are found that raise the means by ``amounts[potential, pair]``.

    An amount that no law reaches gets an infinite multiplier and divergence. An amount of 0 gets
    the divergence 0, and the limit of the multipliers of small amounts. For bounded rewards, an
    infinite multiplier gives the supremum of the rises.
    """
    excess = np.empty(len(laws.probability))
    is_successor = np.zeros(potentials.shape[1], np.bool_)
    for point in range(len(potentials)):
        potential = potentials[point]
        best_state = _best_state(potential, is_successor)
        for column in range(len(pairs)):
            pair = pairs[column]
            start, stop = laws.indptr[pair], laws.indptr[pair + 1]
            room, new_state = _centre(laws, pair, potential, best_state, is_successor, excess)
            law = laws.probability[start:stop], excess[start:stop], room
            headroom = laws.high - laws.reward[start]
            multiplier = out.multiplier[point, column]
            if len(amounts):
                multiplier = _find_multiplier(laws, law, headroom, amounts[point, column])
            rise, reward_rise = room, headroom if laws.width else 0.0
            divergence, new_mass = math.inf, 0.0
            if multiplier < math.inf:
                rise = _transition_rise(law, multiplier)
                reward_rise = _reward_rise(laws, headroom, multiplier)
                divergence, new_mass = _reward_divergence(laws, headroom, reward_rise), 1.0
                for entry in range(start, stop):
                    change = multiplier * (rise - excess[entry])
                    change = max(change, laws.probability[entry] - 1)
                    divergence += laws.probability[entry] * math.log1p(change)
                    out.probability[entry] = laws.probability[entry] / (1 + change)
                    new_mass -= out.probability[entry]
                if multiplier == 0 or rise > room - 1 / multiplier:
                    new_mass = 0.0
            if len(amounts) and amounts[point, column] <= 0:
                divergence = 0.0
            elif len(amounts) and multiplier < math.inf:
                divergence += multiplier * (amounts[point, column] - rise - reward_rise)
            out.multiplier[point, column] = multiplier
            out.divergence[point, column] = max(divergence, 0.0)
            out.rise[point, column] = rise + reward_rise
            out.reward_rise[point, column] = reward_rise
            out.new_state[point, column] = new_state
            out.new_mass[point, column] = max(new_mass, 0.0)


@leaf
def _best_state(potential: Floats, excluded: Bools) -> int:
    """The state of the highest potential among those not excluded, or -1."""
    best = -1
    for state in range(len(potential)):
        if not excluded[state] and (best < 0 or potential[state] > potential[best]):
            best = state
    return best


@leaf
def _centre(
    laws: PairLaws,
    pair: int,
    potential: Floats,
    best_state: int,
    is_successor: Bools,
    excess: Floats,
) -> tuple[float, int]:
    """Write each outcome's `excess`. Return the `room`, and the successor that attains it."""
    start, stop = laws.indptr[pair], laws.indptr[pair + 1]
    origin, paid = potential[laws.next_state[start]], laws.reward[start]
    bonus = laws.high - paid if laws.joint else 0.0
    mean, top, top_state = 0.0, -math.inf, -1
    for entry in range(start, stop):
        state = laws.next_state[entry]
        excess[entry] = (laws.reward[entry] - paid) + (potential[state] - origin)
        mean += laws.probability[entry] * excess[entry]
        value = excess[entry] if laws.seen_rewards_fixed else bonus + (potential[state] - origin)
        if value > top:
            top, top_state = value, state
        is_successor[state] = True
    if not laws.known_support:
        if laws.joint and laws.seen_rewards_fixed and is_successor[best_state]:
            best_state = _best_state(potential, is_successor)
        if best_state >= 0 and bonus + (potential[best_state] - origin) > top:
            top, top_state = bonus + (potential[best_state] - origin), best_state
    for entry in range(start, stop):
        excess[entry] -= mean
        is_successor[laws.next_state[entry]] = False
    return max(top - mean, 0.0), top_state


@leaf
def _transition_rise(law: tuple[Floats, Floats, float], multiplier: float) -> float:
    """The least rise, from ``room - 1 / lam`` up, at which the tilted masses sum to 1 or less."""
    probability, excess, room = law
    if multiplier == 0:
        return 0.0
    rise = max(room - 1 / multiplier, 0.0)
    for entry in range(len(excess)):  # No single outcome may get a mass over 1.
        rise = max(rise, excess[entry] + (probability[entry] - 1) / multiplier)
    # The missing mass is concave and increasing in the rise, so Newton's steps never overshoot.
    for _ in range(100):
        missing = slope = 0.0
        for entry in range(len(excess)):
            ratio = 1 / max(1 + multiplier * (rise - excess[entry]), probability[entry])
            missing += probability[entry] * (rise - excess[entry]) * ratio
            slope += probability[entry] * ratio * ratio
        step = max(-missing / slope, 0.0)
        rise += step
        if step <= 1e-14 * rise:
            break
    return rise


@leaf
def _reward_rise(laws: PairLaws, headroom: float, multiplier: float) -> float:
    """The rise in a reward's mean at which the slope of its divergence is the multiplier."""
    if not laws.width:
        return multiplier * laws.deviation**2
    # The positive root of  lam (width - headroom + rise) (headroom - rise) = rise.
    variance = (laws.width - headroom) * headroom
    linear = 1 - multiplier * (2 * headroom - laws.width)
    root = math.sqrt(linear**2 + 4 * multiplier**2 * variance)
    if linear > 0:
        return 2 * multiplier * variance / (linear + root)
    return (root - linear) / (2 * multiplier)


@leaf
def _reward_divergence(laws: PairLaws, headroom: float, rise: float) -> float:
    if laws.width:
        return bernoulli_kl(headroom / laws.width, max(headroom - rise, 0.0) / laws.width)
    return (rise / laws.deviation) ** 2 / 2 if laws.deviation else 0.0


@kernel
def _find_multiplier(
    laws: PairLaws, law: tuple[Floats, Floats, float], headroom: float, amount: float
) -> float:
    """The multiplier that gives this rise, by the Illinois method, or inf if none does."""
    room = law[2] + (headroom if laws.width else laws.deviation)
    amount = amount if amount > 0 else 1e-12 * room
    if not laws.deviation and amount >= room * (1 - ROUNDING):
        return math.inf
    low, low_miss, high, high_miss = 0.0, -amount, math.inf, math.inf
    multiplier, last_side = 1 / room, 0
    for step in range(300):
        miss = _transition_rise(law, multiplier) + _reward_rise(laws, headroom, multiplier) - amount
        if abs(miss) <= 1e-13 * amount or high - low <= 1e-14 * low:
            break
        if miss < 0:
            low, low_miss, high_miss = multiplier, miss, high_miss / (2 if last_side < 0 else 1)
        else:
            high, high_miss, low_miss = multiplier, miss, low_miss / (2 if last_side > 0 else 1)
        last_side = -1 if miss < 0 else 1
        if high == math.inf:
            multiplier *= 4
        elif step % 4 == 3:  # The rise can be flat at 0, where a secant makes little progress.
            multiplier = (low + high) / 2
        else:
            multiplier = low + (high - low) * (low_miss / (low_miss - high_miss))
    return multiplier
