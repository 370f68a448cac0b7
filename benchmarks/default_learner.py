"""The default learner's mean pseudo-regret beside its rivals', by family, worst first.

    python benchmarks/default_learner.py held-out --horizon 1e6 --seeds 200 --rival-seeds 20
    python benchmarks/default_learner.py built-in --horizon 2e4 --seeds 40
    python benchmarks/default_learner.py colosseum --seeds 3 --rival-seeds 2
    python benchmarks/default_learner.py adversarial --only NAME
    python benchmarks/default_learner.py generated --horizon 1e10 --seeds 50
    python benchmarks/default_learner.py unreachable

The *ratio* is to the best rival on each model. The *allowance* is twice the best of
`STEADY`, plus 100 reward ranges. Past 10^7 steps no rival runs, and the table gives the loss
instead: the pseudo-regret per step, as a share of the optimal gain, or of the reward range if that
gain is 0. It is given for the second half, and for the whole run, since a learner that knows the
horizon could lose a fixed share of it early. There, `--learner psrl` measures another learner.
"""

import argparse
import warnings
from collections import defaultdict
from importlib import import_module

import numpy as np
import population
import population_applied
import population_held_out
from scipy.stats import gmean

import cesaro

STEADY = ["psrl", "ucrl3", "kl-ucrl"]

POPULATIONS = {
    "generated": population,
    "applied": population_applied,
    "held-out": population_held_out,
}

BUILT_IN = [
    "sixarms",
    "jaksch:advantage=0.02",
    "access-control",
    "inventory",
    "crop-rotation:noise=bernoulli",
    "queue",
    "three-state",
    "deepsea",
    "riverswim",
    "riverswim:n=25,noise=bernoulli",
    "four-rooms",
    "random:states=12,noise=beta",
    "gym:FrozenLake-v1",
    "gym:FrozenLake8x8-v1",
    "gym:CliffWalking-v1",
]


def models(part, count):
    """Each model, with the name of its family."""
    if part in POPULATIONS:
        return [(it.name, it) for it in map(POPULATIONS[part].model, range(count))]
    if part == "built-in":
        return [(name, cesaro.load(name)) for name in BUILT_IN]
    if part == "colosseum":
        return [
            (spec.split(":")[0], cesaro.load(spec).replace(noise="bernoulli", reward_range=(0, 1)))
            for spec in list(cesaro.envs.SUITES["colosseum"].values())[:count]
        ]
    worlds = import_module(f"default_worlds_{part}").WORLDS
    return [(name, build()) for name, build in worlds.items()]


def regrets(mdp, learner, horizon, seed):
    """The pseudo-regret halfway and at the end, in reward ranges."""
    run = cesaro.simulate(mdp, learner, horizon, seed, checkpoints=[horizon // 2])
    return run.pseudo_regret / np.ptp(mdp.reward_range)


def mean_regret(mdp, learner, horizon, seeds):
    if mdp.noise == "gaussian" and cesaro.learners.make(learner).bounded_rewards:
        return np.inf
    return np.mean([regrets(mdp, learner, horizon, seed)[1] for seed in range(seeds)])


def rival_regrets(mdp, rivals, horizon, seeds):
    """Each rival's mean. One that is three times behind on its first runs gets no more."""
    means = {rival: mean_regret(mdp, rival, horizon, max(seeds // 10, 1)) for rival in rivals}
    best = min(means[rival] for rival in STEADY)
    for rival in rivals:
        if means[rival] <= 3 * best:
            slow = rival not in STEADY and horizon > 10**5
            means[rival] = mean_regret(mdp, rival, horizon, max(seeds // 5, 1) if slow else seeds)
    return means


def against_rivals(named, rivals, horizon, seeds, rival_seeds):
    rows = defaultdict(list)
    for family, mdp in named:
        ours = mean_regret(mdp, "default", horizon, seeds)
        theirs = rival_regrets(mdp, rivals, horizon, rival_seeds)
        allowance = 2 * min(theirs[rival] for rival in STEADY) + 100
        rows[family].append((ours / min(theirs.values()), ours / allowance))
        print(family, mdp.n_states, *np.round([ours, *theirs.values()]), flush=True)
    rows = dict(sorted(rows.items(), key=lambda row: -gmean(row[1])[0]))
    rows["all"] = np.concatenate(list(rows.values()))
    print("| Family | Models | Ratio | Worst ratio | Over the allowance | Most of it used |")
    print("|---|--:|--:|--:|--:|--:|")
    for family, own in rows.items():
        ratio, used = np.transpose(own)
        figures = f"{gmean(ratio):.2f} | {ratio.max():.2f} | {(used > 1).sum()} | {used.max():.2f}"
        print(f"| {family} | {len(own)} | {figures} |")


def late_losses(named, learner, horizon, seeds):
    rows = defaultdict(list)
    for family, mdp in named:
        if mdp.n_states <= 50 and mdp.noise != "beta":  # Beta rewards cannot be sampled in bulk.
            gain = abs(cesaro.solve(mdp).gain.max()) / np.ptp(mdp.reward_range)
            for seed in range(seeds):
                half, whole = regrets(mdp, learner, horizon, seed) / (round(gain, 9) or 1) / horizon
                rows[family].append((2 * (whole - half), whole))
    print("| Family | Runs | Worst late loss | Runs over 1% | Worst whole loss |")
    print("|---|--:|--:|--:|--:|")
    for family, own in sorted(rows.items(), key=lambda row: -max(row[1])[0]):
        late, whole = np.transpose(own)
        figures = f"{late.max():.1e} | {(late > 0.01).sum()} | {whole.max():.1e}"
        print(f"| {family} | {len(own)} | {figures} |")


def unreachable():
    lake = cesaro.load("gym:FrozenLake-v1")
    for hidden in (False, True):
        runs = [
            cesaro.simulate(lake, "default", 200_000, k, checkpoints=[10**5], hide_horizon=hidden)
            for k in range(100)
        ]
        shares = [1 - np.diff(run.pseudo_regret)[0] / (10**5 * run.gain) for run in runs]
        print(f"FrozenLake, horizon {'hidden' if hidden else 'known'}, second 100,000 steps:")
        print(f"  {np.mean(shares):.3f} of the optimal gain; {min(shares):.3f} in the worst run")
    for horizon in (10**5, 10**6, 10**7):
        run = cesaro.simulate("gym:Taxi-v4", "default", horizon)
        print(f"Taxi, {horizon:,} steps: {run.pseudo_regret[-1]:,.0f}")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parts = [
        *POPULATIONS,
        "built-in",
        "colosseum",
        "adversarial",
        "fresh",
        "sampling",
        "unreachable",
    ]
    parser.add_argument("part", choices=parts)
    parser.add_argument("--horizon", type=float, default=1e6)
    parser.add_argument("--models", type=int, default=42)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--learner", default="default")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--rival-seeds", type=int, default=20)
    parser.add_argument("--rivals", nargs="*", default=["imed-rl"], help="Those beside STEADY")
    given = parser.parse_args()
    warnings.simplefilter("ignore", cesaro.GuaranteeWarning)
    if given.part == "unreachable":
        return unreachable()
    named = [it for it in models(given.part, given.models) if it[0] in (given.only or it[:1])]
    if given.horizon > 1e7:
        return late_losses(named, given.learner, int(given.horizon), given.seeds)
    rivals = STEADY + given.rivals
    return against_rivals(named, rivals, int(given.horizon), given.seeds, given.rival_seeds)


if __name__ == "__main__":
    main()
