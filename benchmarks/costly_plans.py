"""CPU seconds of the runs in which planning, and not playing, is the cost.

    python benchmarks/costly_plans.py [LEARNER ...]

All of it takes about 40 s. To compare with another version, put its `src` on PYTHONPATH.
"""

import sys
import time
import warnings

import cesaro

# The learner, the model and the horizon.
CASES = [
    ("ucrl2", "gym:Taxi-v4", 10**5),
    ("psrl", "gym:Taxi-v4", 10**5),
    ("tsde", "gym:Taxi-v4", 10**5),
    ("default", "riverswim:n=5000", 20_000),
    ("osp", "random:states=5,actions=200", 20_000),
    ("imed-rl", "riverswim:n=2000", 20_000),
    ("imed-rl", "garnet:states=2000", 20_000),
    ("imed-rl", "grid:size=45", 20_000),
]


def main():
    warnings.simplefilter("ignore", cesaro.GuaranteeWarning)
    print("| Learner | Model | Steps | Plans | Seconds |\n|---|---|--:|--:|--:|")
    for learner, model, horizon in CASES:
        if learner not in (sys.argv[1:] or [learner]):
            continue
        mdp = cesaro.load(model)
        warm_up = horizon if learner in ("default", "imed-rl") else 1500
        cesaro.simulate(mdp, learner, warm_up, seed=1)  # Loads or compiles the kernels.
        began = time.process_time()
        run = cesaro.simulate(mdp, learner, horizon, seed=1)
        seconds = time.process_time() - began
        row = f"`{learner}`", f"`{model}`", f"{horizon:,}", f"{run.n_episodes:,}", f"{seconds:.2f}"
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
