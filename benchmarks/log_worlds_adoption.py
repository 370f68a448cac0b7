"""Logs in which a new action spreads as it does in a business, and not at random.

    python benchmarks/logs.py --worlds benchmarks/log_worlds_adoption.py --logs 40,20,10

The baseline is the first action. The second is better only in `stepped` and `loyal`.
"""

import numpy as np
from log_worlds_adversarial import with_actions
from log_worlds_held_out import first_is_best, near_ties


def stepped(gradient):
    """Each store adopts the new action on one of 25 days. Early ones gain more, by `gradient`."""

    def draw(world, rows, rng):
        store, day = np.divmod(np.arange(rows), 25)
        adopts = rng.integers(1, 25, size=rows)[store]
        log = with_actions(world, 1 * (day >= adopts), rng, length=25)
        levels = rng.normal(0, 0.3, rows)[store] + rng.normal(0, 0.2, 25)[day]
        own = gradient * (0.5 - adopts / 25) * log.action
        return log.assign(reward=log.reward + levels + own, store=store, day=day)

    return draw


def loyal(world, rows, rng):
    """No row is lost, but regular customers have more rows, and more often get the new action."""
    regular = rng.random(rows) < 0.3
    customer = np.arange(rows).repeat(rng.geometric(np.where(regular, 0.05, 0.25)))[:rows]
    log = with_actions(world, 1 * (rng.random(rows) < 0.2 + 0.4 * regular[customer]), rng)
    return log.assign(customer=customer)


def dip(world, rows, rng):
    """Each store has eight weeks, and adopts the new action for good after its first bad one."""
    store, week = np.divmod(np.arange(rows), 8)
    noise = rng.normal(0, 0.3, (rows // 8 + 1, 8))
    bad = noise < -0.3
    action = 1 * (bad.cumsum(axis=1) > bad).ravel()[:rows]
    log = with_actions(world._replace(noise=0.0), action, rng, length=8)
    reward = log.reward + noise.ravel()[:rows] + rng.normal(0, 0.3, rows)[store]
    return log.assign(reward=reward, store=store, week=week)


def greedy(world, rows, rng):
    """The logger learns. Every hundredth of the log, it turns to the action with the best mean."""
    n_actions, parts = world.policy.shape[1], []
    sums, counts = np.zeros((2, n_actions))
    for _ in range(100):
        chances = 0.1 / n_actions + 0.9 * np.eye(n_actions)[np.argmax((sums + 1) / (counts + 1))]
        action = rng.choice(n_actions, rows // 100, p=chances)
        noise = rng.normal(0, world.noise, len(action))
        sums += np.bincount(action, world.mdp.reward[action] + noise, n_actions)
        counts += np.bincount(action, minlength=n_actions)
        parts.append((action, noise))
    action, noise = map(np.concatenate, zip(*parts, strict=True))
    log = with_actions(world._replace(noise=0.0), action, rng)
    return log.assign(reward=log.reward + noise)


def growth(world, rows, rng):
    """All amounts grow tenfold, while the new action spreads."""
    time = np.arange(rows) / rows
    log = with_actions(world, 1 * (rng.random(rows) < 0.05 + 0.9 * time), rng)
    return log.assign(reward=(log.reward + 1) * 10**time / np.mean(10**time) - 1)


def zero_filled(world, rows, rng):
    """Rewards are costs of about 1. One in eight of the new action's was blank, and became 0."""
    log = with_actions(world, rng.integers(2, size=rows), rng)
    return log.assign(reward=log.reward.mask((log.action == 1) & (rng.random(rows) < 1 / 8), 0))


WORSE, BETTER = near_ties(5, 2, 0.05), near_ties(5, 2, -0.1)
WORLDS = {
    "stepped": first_is_best(*BETTER, stepped(0)),
    "loyal": first_is_best(*BETTER, loyal),
    "early-adopters": first_is_best(*WORSE, stepped(0.8)),
    "dip": first_is_best(*WORSE, dip),
    "greedy": first_is_best(np.ones((1, 8, 1)), -0.01 * np.sign([range(8)]), greedy),
    "growth": first_is_best(*WORSE, growth),
    "zero-filled": first_is_best(WORSE[0], WORSE[1] - 1, zero_filled),
}
