"""Logs that test the allowances for a policy's luck, for delayed effects and for missing rows.

    python benchmarks/logs.py --worlds benchmarks/log_worlds_choice.py --logs 40,20,10

In the worlds named equal, no action is better, so any gain that is shown misses its interval.
"""

import numpy as np
import pandas as pd
from log_worlds_adversarial import rare_bills, successes, usual_is_best, with_actions
from logs import World, garnet, plain, random_model, walk
from scipy import signal

import cesaro


def equal(n_states, n_actions, mean=0.0):
    """All actions pay the same, and the logger plays each as often."""
    P = garnet(n_states, 0)[0][:, :1].repeat(n_actions, axis=1)
    return cesaro.MDP(P, np.full((n_states, n_actions), mean)), np.ones(P.shape[:2]) / n_actions


def sparse_events(sign):
    """Each pair shows about one win, or one loss, whatever the length of the log."""

    def draw(world, rows, rng):
        log, chance = walk(world.mdp, world.policy, rows, rng), world.policy.size / rows
        return log.assign(reward=sign * ((rng.random(rows) < chance) - chance))

    return draw


def skewed(world, rows, rng):
    log = plain(world, rows, rng)
    return log.assign(reward=log.reward + np.exp(1.125) - rng.lognormal(0, 1.5, rows))


def outages(n_states=5, chance=0.01):
    """A shortcut pays 0.1 more, which its rare outages of ten steps just take back."""
    P, R = np.zeros((n_states + 1, 2, n_states + 1)), np.zeros((n_states + 1, 2))
    P[:-1, :, :-1], P[:-1, 1, -1] = np.array([[1], [1 - chance]]) / n_states, chance
    P[-1, :, -1], P[-1, :, 0], R[:-1, 1], R[-1] = 0.9, 0.1, 0.1, -0.01 / chance
    return cesaro.MDP(P, R), np.tile([0.7, 0.3], (n_states + 1, 1))


def one_lead():
    """In one of 60 states, an action has a lead. In the others all are equal."""
    mdp, usual = equal(60, 3)
    R = np.zeros((60, 3))
    R[np.linalg.matrix_power(garnet(60, 0)[0][:, 0], 200)[0].argmax(), 1] = 0.15
    return mdp.replace(reward=R.ravel()), usual


def delayed(shape, owed=0.15):
    """The best action of each state is paid `owed` of its reward later, in this shape."""

    def draw(world, rows, rng):
        log, best = plain(world, rows, rng), np.reshape(world.mdp.reward, (-1, 2)).argmax(axis=1)
        late = owed * ((log.action == best[log.state]) - 0.5)
        return log.assign(reward=log.reward - late + signal.lfilter(shape, [sum(shape)], late))

    return draw


def alternating():
    """Each action is the better in some states, so a delayed effect is no action's own."""
    mdp, usual = usual_is_best(6)
    return mdp.replace(reward=0.05 * np.eye(2)[np.arange(6) % 2].ravel()), usual


def lost_days(world, rows, rng):
    """Every row has one state, so only the dates show that bad days were not entered."""
    log = with_actions(world, rng.integers(2, size=rows), rng).assign(state=0, next_state=0)
    log["date"] = pd.date_range("2000-01-01", periods=rows, freq="h")
    return log[~((log.action == 1) & (log.reward < -0.25) & (rng.random(rows) < 0.7))]


def lost_in_episodes(world, rows, rng):
    """Rows are lost as in `lost_rows`, from unmarked trajectories of 25 rows."""
    log = plain(world, rows, rng, length=25)
    return log[~((log.action == 1) & (log.reward < -0.25) & (rng.random(rows) < 0.7))]


def dropouts(world, rows, rng):
    """One row in a hundred is lost at random, which the log cannot prove."""
    return plain(world, rows, rng)[rng.random(rows) > 0.01]


def ragged_episodes(world, rows, rng):
    """No row is lost, but unmarked trajectories of any length begin in any state."""
    log = plain(world, rows, rng)
    episode = np.cumsum(rng.random(rows) < 0.1)
    return log.iloc[np.argsort(rng.permutation(rows + 1)[episode], kind="stable")]


ONE_STATE = cesaro.MDP(np.ones((1, 2, 1)), [[0.05, 0]]), np.full((1, 2), 0.5)
WORLDS = {
    "equal-5x2": World(*equal(5, 2)),
    "equal-5x12": World(*equal(5, 12)),
    "equal-40x3": World(*equal(40, 3)),
    "equal-clicks": World(*equal(40, 3, 0.02), successes, noise=0.14),
    "equal-wins": World(*equal(40, 3), sparse_events(1)),
    "equal-losses": World(*equal(40, 3), sparse_events(-1)),
    "equal-skewed": World(*equal(20, 3), skewed),
    "equal-outages": World(*outages(), noise=0.05),
    "one-lead": World(*one_lead(), noise=1.0),
    "plain-lead": World(*usual_is_best(lead=0.2)),
    "declared-bills": World(
        *random_model(30, 0.1), rare_bills, declared={"reward_range": (-103, 3)}
    ),
    "lag-20": World(*usual_is_best(), delayed([0] * 20 + [1])),
    "lags-4-to-9": World(*usual_is_best(), delayed([0] * 4 + [1] * 6)),
    "slow-decay": World(*usual_is_best(), delayed([0, *0.95 ** np.arange(100)])),
    "state-delay": World(*alternating(), delayed([0, *0.7 ** np.arange(30)])),
    "lost-days": World(*ONE_STATE, lost_days),
    "lost-episodes": World(*usual_is_best(), lost_in_episodes),
    "dropouts": World(*random_model(), dropouts),
    "ragged": World(*random_model(), ragged_episodes),
}
