"""The speed of bulk sampling, beside that of stepping the same learner on the same model.

    python benchmarks/bulk.py                 # about half a minute
    python benchmarks/bulk.py --horizon 1e15 --learners ucrl3 kl-ucrl --models riverswim:n=25

Times are CPU seconds after compilation, with the default checkpoints. A bulk time is the median,
and the longest, over the seeds. The rate of stepping is that of one run of `--stepped` steps.
"""

import argparse
import time
import warnings

import numpy as np

import cesaro

MODELS = [
    "riverswim:n=6",
    "riverswim:n=10,noise=bernoulli",
    "dense",
    "riverswim:n=25",
    "four-rooms",
]


def load(name: str) -> cesaro.MDP:
    """A model by name. ``dense`` has 10 states, 4 actions, every transition and noisy rewards."""
    if name != "dense":
        return cesaro.load(name)
    rng = np.random.default_rng(0)
    return cesaro.MDP(rng.dirichlet(np.ones(10), (10, 4)), rng.random((10, 4)), noise="bernoulli")


def timed(
    mdp: cesaro.MDP, learner: str, horizon: float, seed: int, bulk: bool
) -> tuple[float, int]:
    """The CPU seconds and the number of episodes of one run."""
    began = time.process_time()
    run = cesaro.simulate(mdp, learner, int(horizon), seed, bulk=bulk)
    return time.process_time() - began, run.n_episodes


def main() -> None:
    """Print one row for each model and learner."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--horizon", type=float, default=1e12)
    parser.add_argument("--stepped", type=float, default=5e7)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--learners", nargs="+", default=["ucrl2", "psrl", "default"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cesaro.GuaranteeWarning)

    print(f"{'model':32}{'learner':10}  ns/step  bulk, s  longest  episodes   speed-up")
    for name in arguments.models:
        mdp = load(name)
        for learner in arguments.learners:
            timed(mdp, learner, 1e4, 0, True)
            step = timed(mdp, learner, arguments.stepped, 0, False)[0] / arguments.stepped
            runs = [
                timed(mdp, learner, arguments.horizon, it, True) for it in range(arguments.seeds)
            ]
            (seconds, episodes), longest = np.median(runs, axis=0), max(runs)[0]
            print(
                f"{name:32}{learner:10}{step * 1e9:9.1f}{seconds:9.3f}{longest:9.3f}"
                f"{episodes:10,.0f}{step * arguments.horizon / seconds:11,.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
