"""Logs that were written to defeat the allowance for luck, or to cost the method its power.

    python benchmarks/logs.py --worlds benchmarks/log_worlds_held_out.py --logs 40,20,10

In the first eight worlds the baseline is given and is optimal, so any change is worse. The next six
share one model, and differ from `tidy` only in how the records are kept.
"""

import numpy as np
import pandas as pd
from log_worlds_adversarial import with_actions
from log_worlds_choice import ONE_STATE
from logs import World, garnet, plain, random_model, softened, walk

import cesaro


def first_is_best(P, R, draw=None, noise=0.3, shares=None):
    """A world whose baseline plays the first action, and whose logger plays all in these shares."""
    shares = np.ones(R.shape[1]) if shares is None else np.asarray(shares)
    logger = np.tile(shares / shares.sum(), (len(R), 1))
    baseline = softened(np.zeros(len(R), int), R.shape[1], 0)
    return World(cesaro.MDP(P, R), logger, draw, noise, baseline=baseline)


def near_ties(n_states, n_actions, loss=0.01, stay=0.0):
    """Actions share their transitions, and all but the first pay `loss` less."""
    moves = stay * np.eye(n_states) + (1 - stay) * garnet(n_states, 0, seed=7)[0][:, 0]
    R = np.tile(-loss * (np.arange(n_actions) > 0), (n_states, 1))
    return moves[:, None].repeat(n_actions, axis=1), R


def jackpots(world, rows, rng):
    """The baseline is paid in rare wins, so in many states it has won nothing yet."""
    log = plain(world, rows, rng)
    return log.assign(reward=log.reward + (log.action == 0) * (50 * (rng.random(rows) < 0.02) - 1))


def rare_losses(world, rows, rng):
    """The other actions mostly pay more, and the seldom tried have not yet shown their loss."""
    log = plain(world, rows, rng)
    return log.assign(reward=log.reward - (log.action > 0) * (4 * (rng.random(rows) < 0.05) - 0.2))


def uneven_noise(world, rows, rng):
    """Pairs differ a hundredfold in their noise, which has a long lower tail."""
    log = walk(world.mdp, world.policy, rows, rng)
    scale = np.random.default_rng(0).lognormal(-1.5, 1.2, world.policy.shape)[log.state, log.action]
    return log.assign(reward=log.reward + scale * (1 - rng.gamma(0.3, 1 / 0.3, rows)))


def sticky():
    """Rewards are exact and differ by state, and a stay lasts twenty steps."""
    P, R = near_ties(40, 3, 0.002, stay=0.95)
    return P, R + np.random.default_rng(1).random((40, 1))


def branching():
    """Rewards are exact. Each action leads elsewhere, and its reward just offsets that."""
    P, bias = garnet(60, 0, seed=8)[0], np.random.default_rng(2).lognormal(0, 1, 60)
    return P, bias[:, None] - P @ bias - [0, 0.005, 0.005]


def held_stays(world, rows, rng):
    """An action is drawn for each stay in a state, and each stay has a level of its own."""
    log = plain(world, rows, rng)
    stay = (log.state != log.state.shift()).cumsum().to_numpy() - 1
    action = rng.integers(3, size=rows)[stay]
    means = np.reshape(world.mdp.reward, world.policy.shape)
    change = means[log.state, action] - means[log.state, log.action]
    return log.assign(action=action, reward=log.reward + change + rng.normal(0, 0.3, rows)[stay])


def tastes(world, rows, rng):
    """Each customer has 25 rows, seldom changes state, and has a taste for each action."""
    log = plain(world, rows, rng, length=25, starts=np.full(30, 1 / 30))
    customer = np.arange(rows) // 25
    taste = rng.normal(0, 0.3, (rows, 3))[customer, log.action]
    return log.assign(reward=log.reward + taste, customer=customer)


def shops(weekmask):
    """Twenty shops are logged day by day. All close on one day in thirty, and nothing happens."""

    def draw(world, rows, rng):
        log, n_days = plain(world, rows, rng, length=rows // 20), rows // 20
        opened = np.cumsum(1 + (rng.random(n_days) < 1 / 30))
        date = np.busday_offset("2001-01-01", opened, weekmask=weekmask).astype(str)
        log = log.assign(store=log.index // n_days, date=date[log.index % n_days])
        return log.sort_values("date", kind="stable")

    return draw


def cohorts(world, rows, rng):
    """Each customer is followed for eight months, which may span the turn of a year."""
    log = plain(world, rows, rng, length=8, starts=np.full(10, 0.1))
    customer, age = np.divmod(np.arange(rows), 8)
    year, month = np.divmod(rng.integers(36, size=rows)[customer] + age, 12)
    return log.assign(customer=customer, year=2020 + year, month=month + 1)


def bursts(world, rows, rng):
    """One crew logs a row an hour. It stays with one of twenty machines for about five rows."""
    machine = rng.integers(20, size=rows + 1)[np.cumsum(rng.random(rows) < 0.2)]
    log = plain(world, rows, rng).set_axis(np.argsort(machine, kind="stable")).sort_index()
    return log.assign(machine=machine, time=pd.date_range("2001-01-01", periods=rows, freq="h"))


def replay(world, rows, rng):
    """Whole episodes, with their numbers, steps and ends, are shuffled row by row."""
    log = plain(world, rows, rng)
    ends = log.next_state == log.state[0]
    episode = ends.shift(fill_value=False).cumsum()
    log = log.assign(episode=episode, step=log.groupby(episode).cumcount(), terminated=ends)
    return log.sample(frac=1, random_state=rng)


def lost_weekdays(world, rows, rng):
    """A log of one state skips weekends, and most of the second action's worst days too."""
    log = with_actions(world, rng.integers(2, size=rows), rng)
    log["day"] = np.arange(rows) // 5 * 7 + np.arange(rows) % 5
    return log[~((log.action == 1) & (log.reward < -0.35) & (rng.random(rows) < 0.8))]


KEPT = random_model(10, 0.1)
WORLDS = {
    "near-ties": first_is_best(*near_ties(100, 6), noise=1.0),
    "jackpots": first_is_best(*near_ties(50, 3, 0.03), jackpots, 0.1, shares=[1, 2, 2]),
    "long-tail": first_is_best(*near_ties(5, 60), rare_losses, 0.05, shares=1 / np.arange(1, 61)),
    "uneven-noise": first_is_best(*near_ties(50, 4), uneven_noise),
    "sticky": first_is_best(*sticky(), noise=0.0),
    "branching": first_is_best(*branching(), noise=0.0),
    "held-stays": first_is_best(*near_ties(30, 3, stay=0.95), held_stays),
    "tastes": first_is_best(*near_ties(30, 3, stay=0.95), tastes),
    "tidy": World(*KEPT),
    "weekdays": World(*KEPT, shops("1111100")),
    "holidays": World(*KEPT, shops("1111111")),
    "cohorts": World(*KEPT, cohorts),
    "bursts": World(*KEPT, bursts),
    "replay": World(*KEPT, replay),
    "lost-weekdays": World(ONE_STATE[0].replace(reward=[0.02, 0]), ONE_STATE[1], lost_weekdays),
}
