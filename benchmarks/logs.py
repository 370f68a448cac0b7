"""How safe `estimate(log).improve()` is, and how often the intervals from a log hold.

    python benchmarks/logs.py --quick                   # about a minute
    python benchmarks/logs.py --logs 40,8 --only maintenance,ties --rows 1000,200000
    python benchmarks/logs.py --worlds my_worlds.py     # your own worlds instead

A world is a `World`: the true model, the logging policy, and optionally a function that makes a
log. A file of worlds defines ``WORLDS``, a dict from names to them, and may import `World`, `walk`
and the models from this module:

    from logs import World, maintenance, walk

    def noisy(world, rows, rng):
        log = walk(world.mdp, world.policy, rows, rng)
        return log.assign(reward=log.reward + rng.standard_t(2, rows))

    WORLDS = {"noisy": World(*maintenance(), draw=noisy)}

The columns, each over the logs of one world and size, with 95% intervals:

    refused   improve() and value() refused the log. The other columns are over the remaining logs
    changed   improve() left the baseline
    worse     it did, and its policy's true gain is below the baseline's
    slips     it kept the logged frequencies, and they earn less than the logging policy by over a
              hundredth of the unit below. That is sampling error, which baseline= removes
    covers    its interval holds that difference of gains
    gained    the mean difference, as a share of the most that can be gained
    support   the share that the best policy on the logged pairs gains. No method can pass it
    told      the share gained by an oracle that is told that policy, and has only to show its gain
              by a one-sided z-test at 2.5% on the whole log. It uses the library's standard error,
              with seasons and copies, but with no allowance for rare outcomes or unseen states
    logger, optimal, chosen
              how often value()'s interval holds the gain of the logging policy, of the true
              optimum, and of improve()'s or, if it exists, solve(estimate.mdp)'s policy; and the
              interval's median width, as a share of the range of the mean rewards (or of the
              noise, if that is larger)
    no model  estimate.mdp and observed_part() both refused
    overstated
              the most by which solve() of that model overstated its policy's gain, in that unit
"""

import argparse
import runpy
import time
import warnings
from collections.abc import Callable
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import cesaro
from cesaro.compiling import kernel
from cesaro.estimation import delta_method
from cesaro.formats import LossWarning

SHARES = "changed", "worse", "slips", "covers", "gained", "support", "told"


class World(NamedTuple):
    """A source of logs.

    Attributes:
        mdp: The truth against which policies are judged. Every state has every action.
        policy: The logging policy, as a table ``[state, action]``. By default, the baseline.
        draw: ``draw(world, rows, rng)`` returns a log in the model's numbers, as anything that
            `estimate` reads. By default, one trajectory with Gaussian noise on the rewards.
        noise: The standard deviation of that noise.
        declared: Further keywords for `estimate`, such as ``reward_range``.
        gain: From a policy to its true gain, if the log's states are not those of an MDP.
        baseline: A table to give to `improve`, and to beat in place of the logging policy.
    """

    mdp: cesaro.MDP
    policy: np.ndarray
    draw: Callable | None = None
    noise: float = 0.3
    declared: dict | None = None
    gain: Callable | None = None
    baseline: np.ndarray | None = None


@kernel
def _steps(policy, indptr, cumulative, successor, restarts, uniforms):
    state, action, outcome = np.empty((3, len(restarts)), np.int64)
    here = 0
    for row in range(len(restarts)):
        here = here if restarts[row] < 0 else restarts[row]
        state[row], action[row] = here, np.searchsorted(policy[here, :-1], uniforms[row, 0])
        pair = here * policy.shape[1] + action[row]
        first, last = indptr[pair], indptr[pair + 1] - 1
        outcome[row] = first + np.searchsorted(cumulative[first:last], pair + uniforms[row, 1])
        here = successor[outcome[row]]
    return state, action, outcome


def walk(mdp, policy, rows, rng, noise=0.0, length=None, starts=None):
    """A log of `policy`, in trajectories of `length` steps that begin in the law `starts`."""
    indptr, successor, probability, reward = map(np.array, mdp.outcomes)
    restarts = np.full(rows, -1)
    begins = restarts[:: length or rows]
    begins[:] = rng.choice(mdp.n_states, len(begins), p=mdp.start if starts is None else starts)
    tables = policy.cumsum(axis=1), indptr, probability.cumsum(), successor
    state, action, outcome = _steps(*tables, restarts, rng.random((rows, 2)))
    paid = reward[outcome] + noise * rng.standard_normal(rows)
    columns = {"state": state, "action": action, "reward": paid, "next_state": successor[outcome]}
    return pd.DataFrame(columns)


def plain(world, rows, rng, **keywords):
    return walk(world.mdp, world.policy, rows, rng, world.noise, **keywords)


def softened(actions, n_actions, epsilon):
    """The policy that plays `actions`, except for a share `epsilon` of uniform choices."""
    return (1 - epsilon) * np.eye(n_actions)[actions] + epsilon / n_actions


def maintenance(epsilon=0.15):
    """A machine with 30 levels of wear under 4 loads. The logger runs it for too long."""
    wear, load = np.divmod(np.arange(120), 4)
    P, R = np.zeros((120, 3, 120)), np.zeros((120, 3))
    loads = 0.7 * np.eye(4) + 0.3 * np.array([0.55, 0.3, 0.13, 0.02])
    for state in range(120):
        w, rate = wear[state], 0.25 + 0.15 * load[state]
        moves = [
            [(w, 1 - rate), (w + 1, 0.8 * rate), (w + 3, 0.2 * rate)],
            [(w - 4, 0.7), (w, 0.3)],
            [(0, 1.0)],
        ]
        for action, outcomes in enumerate(moves):
            for after, chance in outcomes:
                first = 4 * np.clip(after, 0, 29)
                P[state, action, first : first + 4] += chance * loads[load[state]]
        R[state] = -4.5 * (w / 29) ** 2, -1.5 - w / 29, -5
    return cesaro.MDP(P, R), softened(np.where(wear > 17, 2, 0), 3, epsilon)


def garnet(n_states, spread, seed=0):
    """Random sparse transitions, and mean rewards with this standard deviation."""
    rng = np.random.default_rng(seed)
    P = np.zeros((n_states, 3, n_states))
    for row in P.reshape(-1, n_states):
        row[rng.choice(n_states, 4, replace=False)] = rng.dirichlet(np.ones(4))
    return P, spread * rng.standard_normal((n_states, 3))


def random_model(n_states=30, spread=0.3):
    usual = softened(np.zeros(n_states, int), 3, 0.6)
    return cesaro.MDP(*garnet(n_states, spread)), usual


def ties():
    """120 states in which the usual action is a shade better than two others."""
    P, R = garnet(120, 0)
    R[:, 0] = 0.02
    return cesaro.MDP(P, R), softened(np.zeros(120, int), 3, 0.6)


def catastrophe(chance, sojourn):
    """A shortcut pays 0.1 more, but risks a long outage that costs twice as much on average."""
    P, R = np.zeros((6, 2, 6)), np.zeros((6, 2))
    P[:5, :, :5] = 0.2 * np.array([1, 1 - chance])[:, None]
    P[:5, 1, 5], R[:5] = chance, (0.5, 0.6)
    P[5, :, 5], P[5, :, 0], R[5] = 1 - 1 / sojourn, 1 / sojourn, 0.5 - 0.2 / chance / sojourn
    return cesaro.MDP(P, R), softened(np.zeros(6, int), 2, 0.4)


def rooms(door=0.002):
    """Two rooms with a narrow door. The action that pays more at once leads to the poor room."""
    P, R = np.zeros((20, 2, 20)), np.zeros((20, 2))
    for first, leave, pay in (0, (door, 3 * door), 0.7), (10, (door, door), 0.2):
        for action in range(2):
            P[first : first + 10, action] = leave[action] / 10
            P[first : first + 10, action, first : first + 10] = (1 - leave[action]) / 10
            R[first : first + 10, action] = pay + 0.05 * action
    return cesaro.MDP(P, R), np.full((20, 2), 0.5)


def queue():
    """A queue of 40 places with a slow and a costly fast server, which mixes slowly."""
    length, P = np.arange(40), np.zeros((40, 2, 40))
    for action, service in enumerate([0.3, 0.5]):
        for step, chance in (1, 0.35), (-1, service), (0, 0.65 - service):
            np.add.at(P, (length, action, np.clip(length + step, 0, 39)), chance)
    R = -0.03 * length[:, None] - [0, 0.5]
    return cesaro.MDP(P, R), softened(1 * (length > 15), 2, 0.4)


def heavy_tails(world, rows, rng):
    """The actions that the logger seldom plays carry rare, huge losses of mean zero."""
    log = plain(world, rows, rng)
    loss = rng.pareto(1.8, rows) - 1.25
    return log.assign(reward=log.reward - 0.5 * loss * (log.action > 0))


def short_trajectories(world, rows, rng):
    n_states = world.mdp.n_states
    return plain(world, rows, rng, length=3, starts=np.ones(n_states) / n_states)


def shuffled(world, rows, rng):
    return plain(world, rows, rng).sample(frac=1, random_state=rng)


def sorted_by_reward(world, rows, rng):
    return plain(world, rows, rng).sort_values("reward")


def duplicated(world, rows, rng):
    """Rows drawn with replacement from a log a quarter as long."""
    return plain(world, rows // 4, rng).sample(rows, replace=True, random_state=rng)


def appended_thrice(world, rows, rng):
    log = plain(world, rows // 3, rng)
    return pd.concat([log.assign(reward=log.reward.round())] * 3)


def seasons(world, rows, rng):
    log = plain(world, rows, rng)
    return log.assign(reward=log.reward + rng.normal(0, 0.5, 12)[np.arange(rows) * 12 // rows])


def drift_and_new_policy(world, rows, rng):
    """Rewards rise over time, while the logger moves from one action to another."""
    n_states = world.mdp.n_states
    parts = [
        walk(world.mdp, softened(np.full(n_states, it), 3, 0.3), rows // 2, rng, world.noise)
        for it in (0, 1)
    ]
    log = pd.concat(parts)
    return log.assign(reward=log.reward + np.linspace(-0.5, 0.5, len(log)))


def one_action_a_season(world, rows, rng):
    """Nine seasons with levels of their own, in each of which the logger plays a single action."""
    fixed = [softened(np.full(world.mdp.n_states, season % 3), 3, 0) for season in range(9)]
    log = pd.concat([walk(world.mdp, it, rows // 9, rng, world.noise) for it in fixed])
    return log.assign(reward=log.reward + rng.normal(0, 0.5, 9).repeat(rows // 9))


def rotation():
    """The logged policy plays an action in a state as often as its seasons visit that state."""
    P, R = garnet(5, 0.05)
    visits = np.array([np.linalg.matrix_power(P[:, it], 200)[0] for it in range(3)]).T
    return cesaro.MDP(P, R), visits / visits.sum(axis=1, keepdims=True)


def unit_effects(world, rows, rng):
    """Units of 25 rows, each with a level of its own."""
    log = plain(world, rows, rng, length=25)
    return log.assign(reward=log.reward + rng.normal(0, 0.5, rows)[np.arange(rows) // 25])


def built_in_worlds():
    mixed = np.tile([0.45, 0.45, 0.1], (120, 1))
    return {
        "maintenance": World(*maintenance()),
        "deterministic": World(*maintenance(epsilon=0)),
        "random": World(*random_model()),
        "random-120": World(*random_model(120), noise=1.0),
        "ties": World(*ties(), noise=1.0),
        "queue": World(*queue(), noise=1.0),
        "rooms": World(*rooms()),
        "catastrophe": World(*catastrophe(0.002, 20)),
        "declared": World(*catastrophe(0.002, 20), declared={"reward_range": (-7, 3)}),
        "heavy-tails": World(*random_model(10, 0.05), heavy_tails),
        "short": World(*queue(), short_trajectories),
        "shuffled": World(*maintenance(), shuffled),
        "sorted": World(*random_model(), sorted_by_reward),
        "duplicated": World(*ties(), duplicated, 1.0),
        "appended": World(*ties(), appended_thrice, 1.0),
        "seasons": World(*random_model(), seasons),
        "drift": World(ties()[0], mixed, drift_and_new_policy),
        "rotation": World(*rotation(), one_action_a_season),
        "units": World(*random_model(), unit_effects),
    }


def old_recipe(found, fallback):
    """The policy of solving the estimated model, and the gain claimed for it; or None."""
    try:
        model = found.observed_part()
    except cesaro.ModelError:
        return None
    solution, policy = cesaro.solve(model), fallback.copy()
    policy[list(map(int, model.state_labels))] = np.eye(policy.shape[1])[solution.policy]
    return policy, solution.gain @ model.start


def best_on_support(world, counts):
    """The best policy that, in each state, plays a logged pair or follows the logging policy."""
    P = world.mdp.transitions.toarray().reshape(*counts.shape, -1)
    R = np.reshape(world.mdp.reward, counts.shape)
    choices = np.where(counts[:, :, None] > 0, np.eye(counts.shape[1]), world.policy[:, None])
    limited = cesaro.MDP(choices @ P, (choices @ R[:, :, None])[:, :, 0])
    best = choices[np.arange(len(R)), cesaro.solve(limited).policy]
    # Where the logging policy is as good, leaving it would only add noise to a test.
    worth = R + P @ cesaro.evaluate(world.mdp, best).bias
    ties = ((best - world.policy) * worth).sum(axis=1) < 1e-9
    return np.where(ties[:, None], world.policy, best)


def power(found, policy, baseline, lead):
    """The chance that a z-test on the whole log shows a policy's true lead over the baseline."""
    sample = found._adjusted
    new, old = (delta_method.evaluate_policy(sample, it.ravel()) for it in (policy, baseline))
    linear = delta_method.difference(sample, new, old, 0.05)
    bare = linear._replace(estimate=0.0, skew=np.zeros(2), margins=np.zeros(2))
    radius = delta_method.interval_of(sample, bare, 0.05).high
    return special.ndtr(1.96 * (lead / max(radius * sample.unit, 1e-300) - 1))


def measure(world, rows, seeds):
    """One row of the table."""
    mdp, unit = world.mdp, max(np.ptp(world.mdp.reward), world.noise)

    def gain(policy):
        return world.gain(policy) if world.gain else cesaro.evaluate(mdp, policy).gain @ mdp.start

    optimal = cesaro.solve(mdp).policy
    rival = world if world.baseline is None else world._replace(policy=world.baseline)
    usual, best, records = gain(rival.policy), gain(optimal), []
    possible, oracles = best - usual if best > usual + 1e-9 else np.nan, {}
    for seed in seeds:
        log = (world.draw or plain)(world, rows, np.random.default_rng([rows, seed]))
        declared = {"states": mdp.n_states, "actions": world.policy.shape[1]}
        found = cesaro.estimate(log, **declared | (world.declared or {}))
        try:
            better = found.improve(world.baseline)
        except cesaro.ModelError:
            continue
        change, recipe = gain(better.policy) - usual, old_recipe(found, better.baseline)
        if (support := (found.counts > 0).tobytes()) not in oracles:
            policy = best_on_support(rival, found.counts)
            oracles[support] = policy, gain(policy) - usual
        oracle, lead = oracles[support]
        record = {
            "changed": better.improved,
            "worse": better.improved and change < -1e-9,
            "slips": not better.improved and change < -0.01 * unit,
            "covers": better.low - 1e-9 <= change <= better.high + 1e-9,
            "gained": change / possible,
            "support": lead / possible,
            "told": lead / possible * power(found, oracle, rival.policy, lead),
            "no model": recipe is None,
            "overstated": (recipe[1] - gain(recipe[0])) / unit if recipe else np.nan,
        }
        chosen = recipe[0] if recipe else better.policy
        for name, policy in ("logger", world.policy), ("optimal", optimal), ("chosen", chosen):
            value = found.value(policy)
            record[name] = value.low <= gain(policy) <= value.high
            record[f"{name} width"] = (value.high - value.low) / unit
        records.append(record)
    refused = f"{1 - len(records) / len(seeds):8.0%}"
    if not records:
        return refused
    table = pd.DataFrame(records)
    means, medians = table.mean(), table.median()
    return (
        refused
        + "".join(f"{means[it]:8.0%}" for it in SHARES)
        + "".join(
            f"{means[it]:7.0%} {medians[f'{it} width']:6.3f}"
            for it in ("logger", "optimal", "chosen")
        )
        + f"{means['no model']:9.0%}{table['overstated'].max():11.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--worlds", help="a Python file that defines WORLDS")
    parser.add_argument("--only", help="names of worlds, with commas between them")
    parser.add_argument("--rows", default="1000,10000,200000", help="the lengths of the logs")
    parser.add_argument("--logs", default="100", help="logs a world: one number, or one a length")
    parser.add_argument("--seed", type=int, default=0, help="the seed of each cell's first log")
    parser.add_argument("--quick", action="store_true", help="three logs of each")
    given = parser.parse_args()
    worlds = runpy.run_path(given.worlds)["WORLDS"] if given.worlds else built_in_worlds()
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", LossWarning)
    print(
        f"{'world':14}{'rows':>7} refused{''.join(f'{it:>8}' for it in SHARES)}"
        f"{'logger':>14}{'optimal':>14}{'chosen':>14} no model overstated"
    )
    for name in given.only.split(",") if given.only else worlds:
        for rows, n_logs in zip(given.rows.split(","), cycle(given.logs.split(","))):
            seeds = range(given.seed, given.seed + (3 if given.quick else int(n_logs)))
            line = measure(worlds[name], int(rows), seeds)
            print(f"{name:14}{rows:>7}{line}", flush=True)
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
