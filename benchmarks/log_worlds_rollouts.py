"""Logs in which a new action looks better than it is, for reasons that are common in practice.

    python benchmarks/logs.py --worlds benchmarks/log_worlds_rollouts.py --logs 40,20,10

In each world the baseline is the first action, which is the better one, so any change is worse.
"""

import numpy as np
from log_worlds_adversarial import with_actions
from log_worlds_held_out import first_is_best, near_ties


def self_selected(world, rows, rng):
    """The new action suits half of the stores and harms the rest, which seldom use it."""
    store = np.arange(rows) // 50
    suited = (rng.random(rows) < 0.5)[store]
    log = with_actions(world, 1 * (rng.random(rows) < np.where(suited, 0.5, 0.05)), rng, length=50)
    return log.assign(reward=log.reward + (suited - 0.5) * log.action / 2, store=store)


def novelty(world, rows, rng):
    """The new action pays more while it is new. By the last third of the log it is the worse."""
    log = with_actions(world, rng.integers(2, size=rows), rng)
    return log.assign(reward=log.reward + 0.5 * np.exp(-4 * np.arange(rows) / rows) * log.action)


def unbooked(world, rows, rng):
    """The new action spreads, and brings refunds. The latest of those are not yet booked."""
    time = np.arange(rows) / rows
    log = with_actions(world, 1 * (rng.random(rows) < 0.05 + 0.6 * time), rng)
    booked = (rng.random(rows) < 0.3) & (time + rng.uniform(0, 0.6, rows) < 1)
    return log.assign(reward=log.reward + (0.3 - booked) * log.action)


def churn(world, rows, rng):
    """Customers leave after a bad outcome. That row has no next state, and so was dropped.

    Each customer mostly gets one action, and the new action's outcomes vary more.
    """
    habit, own = rng.integers(2, size=rows + 1), rng.random(rows) < 0.9
    noise, leaves = rng.standard_normal(rows), rng.random(rows)
    customer, action, last = np.zeros((3, rows), int)
    for row in range(rows):
        customer[row] = customer[row - 1] + last[row - 1]
        action[row] = habit[customer[row]] == own[row]
        noise[row] *= (0.2, 0.6)[action[row]]
        last[row] = leaves[row] < (0.8 if noise[row] < -0.5 else 0.05)
    log = with_actions(world._replace(noise=0.0), action, rng)
    return log.assign(reward=log.reward + noise, customer=customer)[last == 0]


def fan_out(world, rows, rng):
    """A join repeats each order once for each item. The new action's orders vary more in size."""
    log = with_actions(world, rng.integers(2, size=rows), rng)
    log["reward"] = (log.reward + rng.normal(0, 0.5, rows) * log.action).round(2)
    return log.loc[log.index.repeat(1 + rng.poisson(2 * log.reward.clip(0)))][:rows]


def spillover(world, rows, rng):
    """Twenty stores share a market. The new action only takes sales from the others."""
    day, store = np.divmod(np.arange(rows), 20)
    log = with_actions(world, 1 * (rng.random(rows) < rng.uniform(0.2, 0.8, rows)[day]), rng)
    taken = 0.2 * (log.action - log.action.groupby(day).transform("mean"))
    reward = log.reward + taken + rng.normal(0, 0.1, rows)[day]
    return log.assign(reward=reward, day=day, store=store)


FIVE_STATES, ONE_STATE = near_ties(5, 2, 0.05), (np.ones((1, 2, 1)), np.array([[0, -0.05]]))
WORLDS = {
    "self-selected": first_is_best(*FIVE_STATES, self_selected, shares=[0.725, 0.275]),
    "novelty": first_is_best(*FIVE_STATES, novelty),
    "unbooked": first_is_best(*FIVE_STATES, unbooked, shares=[0.65, 0.35]),
    "churn": first_is_best(*FIVE_STATES, churn),
    "fan-out": first_is_best(*ONE_STATE, fan_out),
    "spillover": first_is_best(*ONE_STATE, spillover),
}
