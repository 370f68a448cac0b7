"""Logs that vary what the method allows for. Only `breakdowns` had a part in its design.

    python benchmarks/logs.py --worlds benchmarks/log_worlds_unseen.py --logs 40,20,10

The baseline is the first action. The second is better only in `local-tastes` and `newcomers`.
"""

import numpy as np
from log_worlds_adoption import BETTER, WORSE
from log_worlds_adversarial import with_actions
from log_worlds_held_out import first_is_best


def last_rows_lost(spreads, stops):
    """Units favour one action. A unit stops after an extreme outcome, and loses that row."""

    def draw(world, rows, rng):
        habit, own = rng.integers(2, size=rows + 1), rng.random(rows) < 0.75
        noise, chance = rng.standard_normal(rows), rng.random(rows)
        unit, action, last = np.zeros((3, rows), int)
        for row in range(rows):
            unit[row] = unit[row - 1] + last[row - 1]
            action[row] = habit[unit[row]] == own[row]
            noise[row] *= spreads[action[row]]
            last[row] = chance[row] < 0.02 or stops(noise[row])
        log = with_actions(world._replace(noise=0.0), action, rng)
        return log.assign(reward=log.reward + noise, unit=unit)[last == 0]

    return draw


def rescue(world, rows, rng):
    """Patients have six visits. A bad one brings the second action for the next three."""
    noise = rng.normal(0, 0.3, (rows // 6 + 1, 6)) + rng.normal(0, 0.2, (rows // 6 + 1, 1))
    bad = np.pad(noise < -0.3, [(0, 0), (3, 0)])
    action = 1 * (bad[:, :6] | bad[:, 1:7] | bad[:, 2:8]).ravel()[:rows]
    log = with_actions(world._replace(noise=0.0), action, rng, length=6)
    return log.assign(reward=log.reward + noise.ravel()[:rows], patient=np.arange(rows) // 6)


def weekend_offer(world, rows, rng):
    """An offer pays only at weekends, when it is mostly made. Each day has twenty rows."""
    day = np.arange(rows) // 20
    weekend = day % 7 > 4
    log = with_actions(world, 1 * (rng.random(rows) < np.where(weekend, 0.6, 0.08)), rng)
    return log.assign(reward=log.reward + (0.4 * log.action + 0.2) * (weekend - 2 / 7), day=day)


def local_tastes(world, rows, rng):
    """Stores differ in their level, their use of the new action and its effect, each by chance."""
    store = np.arange(rows) // 40
    log = with_actions(world, 1 * (rng.random(rows) < rng.beta(1, 2, rows)[store]), rng, length=40)
    level, effect = rng.normal(0, 0.1, (2, rows))[:, store]
    return log.assign(reward=log.reward + level + effect * log.action, store=store)


def newcomers(world, rows, rng):
    """No row is lost, but the new action goes mostly to passing customers, who have few rows."""
    regular = rng.random(rows) < 0.3
    customer = np.arange(rows).repeat(rng.geometric(np.where(regular, 0.05, 0.25)))[:rows]
    log = with_actions(world, 1 * (rng.random(rows) < 0.6 - 0.4 * regular[customer]), rng)
    return log.assign(customer=customer)


WORLDS = {
    "breakdowns": first_is_best(*WORSE, last_rows_lost((0.2, 0.5), lambda it: it < -0.6)),
    "discharges": first_is_best(*WORSE, last_rows_lost((0.5, 0.2), lambda it: it > 0.6)),
    "rescue": first_is_best(*WORSE, rescue),
    "weekend-offer": first_is_best(*WORSE, weekend_offer, shares=[0.77, 0.23]),
    "local-tastes": first_is_best(*BETTER, local_tastes, shares=[2, 1]),
    "newcomers": first_is_best(*BETTER, newcomers, shares=[2, 1]),
}
