"""OSP's speed, its memory, the accuracy of its guided search, and its regret beside others'."""

import math
import time
import tracemalloc
import warnings

import numpy as np

import cesaro
from cesaro.confidence import path_width
from cesaro.learners import OSP
from cesaro.learners.osp.exhaustive import Exhaustive, all_policies
from cesaro.learners.osp.observations import Observations

HORIZON = 10**6
ENUMERABLE = [(8, 2), (10, 2), (5, 4), (8, 3), (14, 2)]


def timed(mdp, learner):
    began = time.process_time()
    run = cesaro.simulate(mdp, learner, HORIZON)
    return time.process_time() - began, run


def peak_bytes_per_step():
    mdp = cesaro.envs.random(5, 2)
    cesaro.simulate(mdp, "osp", 100)
    tracemalloc.start()
    cesaro.simulate(mdp, "osp", HORIZON)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / HORIZON


def shortfalls(mdp, run):
    """For each phase, by what share of the best policy's bonus the chosen index fell short."""
    problem, horizon = run.learner.problem, len(run.actions)
    search = Exhaustive(all_policies(problem), np.random.default_rng(0))
    observations, seen = Observations(mdp.n_states, mdp.n_pairs), 0
    pairs = (mdp.state_ptr[run.states[:-1]] + run.actions).astype(np.int32)
    for phase in run.episodes:
        new, seen = slice(seen, phase.start), phase.start
        observations.push(pairs[new], run.rewards[new], run.states[1:][new])
        width = path_width(phase.details["t_mix"], seen + 1, run.learner.delta / (4 * horizon))
        best = search.best(observations, None, phase.details["path_start"], width)
        if best.length:
            yield (best.estimate + best.bonus - phase.gain) / best.bonus
        else:
            yield float(phase.gain < math.inf)


def guided_against_exhaustive(horizon):
    gaps, regret = [], {"guided": 0.0, "exhaustive": 0.0}
    for seed, shape in enumerate(3 * ENUMERABLE):
        mdp = cesaro.envs.random(*shape, seed)
        for search in regret:
            run = cesaro.simulate(mdp, OSP(3, search=search), horizon, seed, record=True)
            regret[search] += run.pseudo_regret[-1]
            if search == "guided":
                gaps += shortfalls(mdp, run)
    return np.array(gaps), regret["guided"] / regret["exhaustive"]


def targets():
    seconds, _ = timed(cesaro.envs.random(16, 2), "osp:t_mix=3,search=exhaustive")
    yield "Exhaustive, 2^16 policies, T = 10^6", "under 60 s", f"{seconds:.1f} s"
    yield "Peak memory, T = 10^6", "under 16 bytes a step", f"{peak_bytes_per_step():.1f}"
    for exponent in 4, 6:
        gaps, ratio = guided_against_exhaustive(10**exponent)
        where = f"256 to 16,384 policies, T = 10^{exponent}"
        hits = f"{np.mean(gaps < 1e-12):.1%} of {len(gaps):,}"
        yield f"Guided, phases with a true maximizer, {where}", "95%", hits
        yield "Its worst miss, as a share of the bonus", "", f"{gaps.max():.1%}"
        yield "Its regret over exhaustive's", "0.9 to 1.1", f"{ratio:.3f}"
    for branching in 50, 20:
        mdp = cesaro.envs.random(50, 4, branching=branching)
        seconds, run = timed(mdp, "osp:t_mix=3,search=guided")
        share = run.pseudo_regret[-1] / timed(mdp, "uniform")[1].pseudo_regret[-1]
        where = f"50 states, 4 actions, {branching} successors, t_mix=3, T = 10^6"
        yield f"Guided, {where}", "under 10 s", f"{seconds:.1f} s"
        yield "Its regret over uniform's", "1/6 = 0.167", f"{share:.3f}"


def regrets(learners, seeds=5):
    for model in "random:states=5", "random:states=10", "random:states=50,actions=4", "riverswim":
        mdp, cells = cesaro.load(model), []
        for learner in learners:
            runs = (cesaro.simulate(mdp, learner, HORIZON, seed) for seed in range(seeds))
            final = [run.pseudo_regret[-1] for run in runs]
            cells.append(f"{np.mean(final):,.0f} ± {np.std(final, ddof=1) / seeds**0.5:,.0f}")
        yield f"`{model}`", *cells


def print_table(header, rows):
    for cells in header, ["---"] * len(header), *rows:
        print("|", " | ".join(cells), "|")
    print()


def main():
    warnings.simplefilter("ignore", cesaro.GuaranteeWarning)
    for search in "exhaustive", "guided":
        cesaro.simulate(cesaro.envs.random(), OSP(search=search), 1000)
    print_table(["OSP", "Target", "Measured"], targets())
    print("Pseudo-regret at T = 10^6: the mean of 5 seeds, and its standard error.\n")
    learners = ["osp", "osp:t_mix=3", "ucrl2", "default", "uniform"]
    print_table(["Model", *(f"`{learner}`" for learner in learners)], regrets(learners))


if __name__ == "__main__":
    main()
