"""Experiments at scale: the gain from a second core, a short study, and a folder of 10^5 runs.

Times are by the wall clock, so run it on a quiet machine with two cores or more. Name a
case, ``second_core`` or ``many_runs``, to run it alone.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import cesaro

LEARNERS = ["ucrl2", "psrl"]
LONG_SECONDS = 30


def timed(work):
    """What `work` returns, and the seconds that it took."""
    began = time.perf_counter()
    result = work()
    return result, time.perf_counter() - began


def row(name, figure, target=""):
    print(f"| {name} | {figure} | {target} |", flush=True)


def second_core(folder):
    def study(seeds, workers, out=None):
        settings = {"workers": workers, "out": out}
        return timed(lambda: cesaro.compare("riverswim", LEARNERS, 10**6, seeds, **settings))

    study(2, 1)
    seeds = round(LONG_SECONDS * 40 / study(40, 1)[1])
    (alone, one), (shared, two) = (study(seeds, n, folder / f"workers-{n}") for n in (1, 2))
    assert alone.frame.equals(shared.frame)
    name = f"{2 * seeds:,} runs of 10^6 steps, stored: one worker, then two"
    row(name, f"{one:.1f} s, {two:.1f} s: {one / two:.2f}x", "1.8x")
    one, two = (min(study(3, n)[1] for _ in range(3)) for n in (1, 2))
    row("6 such runs: one worker, then two", f"{one:.3f} s, {two:.3f} s", "no slower")


def many_runs(folder):
    models = {f"random {seed}": cesaro.envs.random(seed=seed) for seed in range(5)}
    learners = ["uniform", "oracle"]
    _, seconds = timed(lambda: cesaro.compare(models, learners, 1000, 10_000, out=folder / "many"))
    size = sum(file.stat().st_size for file in (folder / "many" / "runs").iterdir())
    row("10^5 runs of 1,000 steps: compute and store", f"{seconds:.1f} s, {size / 1e6:.0f} MB")
    results, opening = timed(lambda: cesaro.Results.open(folder / "many"))
    summary, summing = timed(results.summary)
    assert np.sum(summary.runs) == 10**5
    row("Open them, then summarize", f"{opening:.2f} s, {summing:.2f} s", "seconds")
    frame, seconds = timed(lambda: results.frame)
    row(f"Their frame, of {len(frame):,} rows", f"{seconds:.2f} s")
    row("Their ranking, by bootstrap", f"{timed(results.ranking)[1]:.2f} s")


if __name__ == "__main__":
    print("| Case | Measured | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in (second_core, many_runs):
            if case.__name__ in (sys.argv[1:] or [case.__name__]):
                case(Path(scratch))
