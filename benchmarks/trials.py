"""Is a trial honest, and does it cost less than a plain randomized trial, in simulated worlds?

    python benchmarks/trials.py [--trials 200] [--worlds MODULE] [--only PATTERN] [--learner NAME]

With --trials 20 it takes about a minute. MODULE holds the worlds, as benchmarks/trial_worlds.py
describes. The user looks after every season.

The plain trial gives each action an equal share of each state, and is analysed twice: by the
trial's own method, and by the raw means and frequencies. The better of the two is shown.

Columns, of which all but the last two are percentages:
    covers      90% intervals of advantages that hold the truth: over all looks; in the worst season
    level       the same for the interval of the long-run reward, over all looks
    claims      trials that ever gave some action a chance of 95%
    wrong       of all such claims, those for an action that is not the best; trials with one
    stops       trials whose status ever said that they could stop; the median season of that
    bad stops   trials whose policy was not within the margin at that first look
    right       trials that end with an optimal policy, beside the plain trial's
    loss        the regret during the trial, as a share of the plain trial's
    final       the mean loss of the last policy, beside the expected loss that was reported
"""

import argparse
import copy
import importlib
import re
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np

import cesaro
from cesaro.trials._inference.data import SEASON_RISK, Design, Outcomes
from cesaro.trials._inference.ranking import SURE
from cesaro.trials.learner_shares import check_trial_learner
from cesaro.trials.simulated_cohort import SimulatedCohort

TIED = 1e-7


def gain(P, R, policy):
    """The gain and bias of a unichain policy, by one linear solve."""
    states = np.arange(len(R))
    matrix = np.eye(len(R)) - P[states, policy]
    matrix[:, 0] = 1
    found = np.linalg.solve(matrix, R[states, policy])
    return found[0], np.append(0, found[1:])


def optimum(P, R):
    """The optimal gain and each pair's value, by a policy iteration of the benchmark's own."""
    policy = R.argmax(axis=1)
    while True:
        best, bias = gain(P, R, policy)
        values = R + P @ bias
        better = values.max(axis=1) > values[np.arange(len(R)), policy] + 1e-10
        if not better.any():
            return best, values
        policy = np.where(better, values.argmax(axis=1), policy)


def play(world, learner, seed, look):
    """Run one trial. Return its regret per unit, its outcomes, and what each look concluded."""
    world, rng = copy.copy(world), np.random.default_rng(seed)
    (n_states, n_actions), units = world.R.shape, np.arange(world.units)
    action = np.tile(np.arange(n_actions), n_states)
    everything = np.ones(len(action), bool)
    design = Design(np.arange(n_states + 1) * n_actions, action, everything, world.reward_range)
    design = replace(design, control=world.control, season_risk=world.season_risk)
    cohort = SimulatedCohort(design, check_trial_learner(learner, design), seed)
    parts, due, looks, regret = [], defaultdict(list), [], 0.0

    def record(states, actions, rewards, following, drawn=None):
        size, now = len(states), len(parts)
        columns = units.copy(), np.full(size, now), states * n_actions + actions
        outcomes = Outcomes(
            *columns, rewards, following, np.full(size, -1) if drawn is None else drawn
        )
        delays = np.where(np.isnan(rewards), -1, world.delays(actions, rewards))
        for delay in np.unique(delays[delays > 0]):
            due[now + delay].append(outcomes.select(delays == delay))
        cohort.record(prompt := outcomes.select(delays == 0))
        for late in due[now]:
            cohort.record_late(late)
        parts.append(Outcomes.joined([prompt, *due[now]]))

    states = world.start(rng)
    for old in world.old_records(rng):
        record(*old)
    n_old = len(parts)
    values = optimum(world.P, np.where(world.offered(world.seasons - 1), world.R, -np.inf))[1]
    for season in range(world.seasons):
        if (world.offered(season)[action] != cohort.design.offered).any():
            cohort.design = replace(design, offered=world.offered(season)[action])
        size, drawn = world.enrolled(season), states * n_actions
        drawn[:size] = cohort.recommend(states[:size])
        taken = world.taken(season, states, action[drawn], rng)
        rewards, following = world.step(season, states, taken, rng)
        rewards[size:] = np.nan
        record(states, taken, rewards, following, drawn)
        if (world.offered(season) == world.offered(world.seasons - 1)).all():
            regret += (values.max(axis=1)[states] - values[states, taken])[:size].mean()
        states, new = following, world.replaced()
        units[new] = units.max() + 1 + np.arange(new.sum())
        cohort.replace_units(new[:size])
        if look or season == world.seasons - 1:
            looks.append(cohort.conclusions())
    return regret, Outcomes.joined(parts[n_old:]), looks


def policy_of(found, world, season):
    """The concluded action of each state, or the first on offer where there is none."""
    fallback = world.offered(season).argmax()
    return np.where(found.best < 0, fallback, found.best % world.R.shape[1])


def raw_policy(world, outcomes):
    """The optimal policy if the raw means and frequencies were the truth."""
    counts = np.full((world.R.size, len(world.R)), 1e-3)
    np.add.at(counts, (outcomes.pair, outcomes.next_state), 1)
    visits = np.bincount(outcomes.pair, minlength=world.R.size)
    means = np.bincount(outcomes.pair, outcomes.reward, world.R.size) / visits.clip(1)
    R = np.where(visits > 0, means, -1e3).reshape(world.R.shape)
    P = (counts / counts.sum(axis=1, keepdims=True)).reshape(world.P.shape)
    return optimum(P, np.where(world.offered(world.seasons - 1), R, -np.inf))[1].argmax(axis=1)


def measure(world, learner, seeds):
    """The lists of what each look and each trial got right, by the name of the figure."""
    seen = defaultdict(list)
    truths = [
        optimum(world.P, np.where(world.offered(season), world.R, -np.inf))
        for season in range(world.seasons)
    ]

    def loss(policy, season=world.seasons - 1):
        return truths[season][0] - gain(world.P, world.R, policy)[0]

    for seed in seeds:
        regret, _, looks = play(world, learner, seed, look=True)
        claims, stops, first_stop = [], [], np.inf
        for season, found in enumerate(looks):
            if found is None:
                continue
            best_gain, values = truths[season]
            policy, value = policy_of(found, world, season), values.ravel()
            for state in np.flatnonzero(found.runner_up >= 0):
                best, first = found.best[state], state * world.R.shape[1]
                pairs = [(found.over_runner_up[state], best, found.runner_up[state])]
                pairs += [(found.behind_best[first], first, best)] * bool(first != best)
                for (low, _, high), one, other in pairs:
                    if not np.isnan(low):
                        seen["covers", season].append(low <= value[one] - value[other] <= high)
            sure = np.flatnonzero(found.chance >= SURE)
            gaps = (values.max(axis=1, keepdims=True) - values).ravel()
            claims += (gaps[sure] > TIED).tolist()
            if not np.isnan(found.long_run_reward).any():
                low, _, high = found.long_run_reward
                earned = best_gain - loss(policy, season) + world.trend(season)
                seen["level"].append(low <= earned <= high)
                if found.can_stop(world.margin):
                    stops.append(loss(policy, season) > world.margin)
                    first_stop = min(first_stop, season + 1)
        plain_regret, outcomes, (plain,) = play(world, "uniform", seed, look=False)
        seen["claims"] += claims
        for name, figure in {
            "claimed": bool(claims),
            "misled": any(claims),
            "stopped": bool(stops),
            "first stop": first_stop,
            "bad stop": any(stops[:1]),
            "right": loss(policy) <= TIED,
            "plain right": loss(policy_of(plain, world, season)) <= TIED,
            "raw right": loss(raw_policy(world, outcomes)) <= TIED,
            "regret": regret,
            "plain regret": plain_regret,
            "final loss": loss(policy),
            "expected loss": found.expected_loss,
        }.items():
            seen[name].append(figure)
    return seen


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--trials", type=int, default=200, help="in each world")
    parser.add_argument("--worlds", default="trial_worlds", help="a module with a dict WORLDS")
    parser.add_argument("--only", default="", help="a pattern for the names of the worlds to run")
    parser.add_argument("--learner", default="default")
    parser.add_argument("--seed", type=int, default=0, help="the first trial's")
    parser.add_argument("--season-risk", type=float, default=SEASON_RISK, help="the user's setting")
    given = parser.parse_args()
    print(f"Cesaro {cesaro.__version__}, {given.trials} trials in each world\n")
    print("| World | Covers | Level | Claims | Wrong | Stops | Bad stops | Right | Loss | Final |")
    print("|---" * 10 + "|")
    ratios = []
    for name, world in importlib.import_module(given.worlds).WORLDS.items():
        if not re.search(given.only, name):
            continue
        world = replace(world, season_risk=given.season_risk)
        seen = measure(world, given.learner, range(given.seed, given.seed + given.trials))
        mean = defaultdict(float, {key: np.mean(values) for key, values in seen.items() if values})
        seasons = [key for key in seen if key[0] == "covers"]
        covers = np.concatenate([seen[key] for key in seasons]).mean()
        # Where actions hardly differ, there is no loss to halve.
        differ = mean["plain regret"] > world.seasons * world.margin / 4
        ratios += [mean["regret"] / mean["plain regret"]] if differ else []
        when = np.median(seen["first stop"])
        cells = [
            f"{covers:.0%}; {min(mean[key] for key in seasons):.0%}",
            *(f"{mean[key]:.0%}" for key in ("level", "claimed")),
            f"{mean['claims']:.1%}; {mean['misled']:.1%}",
            f"{mean['stopped']:.0%}" + (f"; {when:.0f}" if np.isfinite(when) else ""),
            f"{mean['bad stop']:.1%}",
            f"{mean['right']:.1%}; {max(mean['plain right'], mean['raw right']):.1%}",
            f"{ratios[-1]:.2f}" if differ else "",
            f"{mean['final loss']:.3f}; {mean['expected loss']:.3f}",
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if ratios:
        print(f"\nMean loss where actions differ: {np.mean(ratios):.2f} of the plain trial's.")
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
