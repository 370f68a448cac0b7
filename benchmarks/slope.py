"""How often the 95% interval of `Results.slope` holds the mean, when the runs' slopes are skewed.

python benchmarks/slope.py
"""

import numpy as np

from cesaro.experiments.results.statistics import skewed_mean_interval

SEEDS, REPEATS = (5, 10, 20, 50), 400
rng = np.random.default_rng(0)

# How to draw the slopes of n runs, and their true mean.
POPULATIONS = {
    "One run in ten sticks": (lambda n: rng.normal(20, 4, n) + 1000 * (rng.random(n) < 0.1), 120),
    "Lognormal, sigma 2": (lambda n: rng.lognormal(0, 2, n), np.exp(2)),
    "Lognormal, sigma 1": (lambda n: rng.lognormal(0, 1, n), np.exp(0.5)),
    "Poisson, mean 0.5": (lambda n: 1.0 * rng.poisson(0.5, n), 0.5),
}


def coverage(draw, mean, n):
    intervals = (skewed_mean_interval(draw(n), 0.95) for _ in range(REPEATS))
    return np.mean([low <= mean <= high for _, low, high in intervals])


if __name__ == "__main__":
    print("| The runs' slopes |", " | ".join(f"{n} seeds" for n in SEEDS), "|")
    print("|---" * (1 + len(SEEDS)) + "|")
    for name, population in POPULATIONS.items():
        print("|", name, "|", " | ".join(f"{coverage(*population, n):.0%}" for n in SEEDS), "|")
