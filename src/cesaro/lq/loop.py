"""The compiled loop between two plans."""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import kernel

RUNNING, OVER, DIVERGED = range(3)
"""Why `follow` returned."""

TIME, CHECKPOINT = range(2)
REGRET, PSEUDO_REGRET, INFORMATION = range(3)


class Plant(NamedTuple):
    """The true system and its solution.

    Attributes:
        states, inputs: Tuples of n and m zeros. Their lengths are part of their types, so the
            loop is compiled for each size, with its short sums unrolled.
        noise_root: L, with LL' = W.
        gaps: The matrix G such that the gap of z = (x, u) is |Gz|^2.
        cost: The optimal average cost.
        limit: A run has diverged once |x|^2 passes this.
    """

    states: tuple[int, ...]
    inputs: tuple[int, ...]
    dynamics: Floats
    noise_root: Floats
    weights: Floats
    gaps: Floats
    cost: float
    limit: float


class CompiledController(NamedTuple):
    """A plan: K, a square root of the exploration's covariance, and the matrix F of its rule."""

    controller: Floats
    explores: bool
    exploration_root: Floats
    whitener: Floats


class ControlState(NamedTuple):
    """What a run has come to.

    Attributes:
        clock: The steps played, and the number of checkpoints passed.
        totals: The regret, the pseudo-regret, and the episode's sum of |Fz|^2.
        state: x.
        gram, cross: The sums of `Moments`.
        trace: Row t is z at step t, if the run is recorded. Otherwise there are no rows.
    """

    clock: Ints
    totals: Floats
    state: Floats
    gram: Floats
    cross: Floats
    times: Ints
    regret: Floats
    pseudo_regret: Floats
    trace: Floats


@kernel
def follow(
    plant: Plant,
    steering: CompiledController,
    log: ControlState,
    noise: Floats,
    exploration: Floats,
    stop: int,
) -> int:
    """Play until time `stop` at most. Step t uses the rows t modulo their number of the draws."""
    n, m = len(plant.states), len(plant.inputs)
    d = n + m
    z, following = np.empty(d), np.empty(n)
    gram, cross = np.empty((d, d)), np.empty((n, d))  # Local copies, which nothing can alias.
    for j in range(d):
        for i in range(d):
            gram[i, j] = log.gram[i, j]
        for i in range(n):
            cross[i, j] = log.cross[i, j]
    for i in range(n):
        following[i] = log.state[i]
    time, checkpoint = log.clock[TIME], log.clock[CHECKPOINT]
    regret, pseudo_regret = log.totals[REGRET], log.totals[PSEUDO_REGRET]
    information, row, outcome = log.totals[INFORMATION], time % len(noise), RUNNING

    while time < stop and outcome == RUNNING:
        for i in range(n):
            z[i] = following[i]
        for i in range(m):
            total = 0.0
            if steering.explores:
                for j in range(m):
                    total += steering.exploration_root[i, j] * exploration[row, j]
            for j in range(n):
                total += steering.controller[i, j] * z[j]
            z[n + i] = total

        size = cost = gap = 0.0
        for i in range(n):
            total = 0.0
            for j in range(n):
                total += plant.noise_root[i, j] * noise[row, j]
            for j in range(d):
                total += plant.dynamics[i, j] * z[j]
            following[i] = total
            size += total * total
            for j in range(d):
                cross[i, j] += total * z[j]
        for i in range(d):
            total = whitened = 0.0
            for j in range(d):
                total += plant.weights[i, j] * z[j]
                whitened += steering.whitener[i, j] * z[j]
                gram[i, j] += z[i] * z[j]
            cost += total * z[i]
            information += whitened * whitened
        for i in range(m):
            total = 0.0
            for j in range(d):
                total += plant.gaps[i, j] * z[j]
            gap += total * total

        if len(log.trace):
            for i in range(d):
                log.trace[time, i] = z[i]
        time, row = time + 1, row + 1
        regret += cost - plant.cost
        pseudo_regret += gap
        if not (size <= plant.limit and cost < np.inf):
            outcome = DIVERGED
            break
        if time == log.times[checkpoint]:
            log.regret[checkpoint], log.pseudo_regret[checkpoint] = regret, pseudo_regret
            checkpoint += 1
        if information >= 1:
            outcome = OVER

    for j in range(d):
        for i in range(d):
            log.gram[i, j] = gram[i, j]
        for i in range(n):
            log.cross[i, j] = cross[i, j]
    for i in range(n):
        log.state[i] = following[i]
    log.clock[TIME], log.clock[CHECKPOINT] = time, checkpoint
    log.totals[REGRET], log.totals[PSEUDO_REGRET] = regret, pseudo_regret
    log.totals[INFORMATION] = information
    return outcome
