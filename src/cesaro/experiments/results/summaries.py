"""The rows of the tables that `Results` gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cesaro._util import options
from cesaro.errors import ModelError
from cesaro.experiments.results import statistics
from cesaro.experiments.results.series import METRICS, Series

Row = dict[str, Any]

ASYMPTOTIC_NOTE = (
    "The lower bound is a limit as T grows, and holds only for learners that are good on every "
    "model of its class. A curve may lie below it at any finite T, or for ever if its learner "
    "fails on some other model."
)
"""What a figure or a table says wherever it shows a bound of the form ``constant * ln T``."""

_MAX_GROWTH_WIDTH = 0.5
"""The summary shows a growth exponent only if its confidence interval is no wider than this."""


def is_asymptotic(bound: Any) -> bool:
    """Whether a bound is a lower bound of the form ``constant * ln T``."""
    return getattr(bound, "side", None) == "lower" and hasattr(bound, "constant")


def summary_row(
    series: Series, metric: str, level: float, quantiles: Sequence[float] = (0.1, 0.9)
) -> Row:
    """The final regret of one learner on one model."""
    level = options.check("level", level, options.Level)
    levels = options.check("quantiles", quantiles, list[options.Probability])
    final = series.curves(metric)[:, -1]
    mean, low, high = map(float, statistics.mean_interval(final, level))
    names = ["median", *(f"q{100 * it:g}" for it in levels)]
    growth = growth_row(series, metric, level, None)
    is_vague = growth["high"] - growth["low"] > _MAX_GROWTH_WIDTH
    seconds = [outcome.cpu_seconds for outcome in series.outcomes]
    return {
        "model": series.model,
        "learner": series.learner,
        "horizon": int(series.times[-1]),
        "runs": len(final),
        **series.counts(),
        "mean": mean,
        "low": low,
        "high": high,
        # Printed, a wide frame keeps its first and last columns, so long text goes in the middle.
        "notes": "; ".join([*series.failure_notes(), *series.caveats]),
        **dict(zip(names, statistics.quantiles(final, [0.5, *levels]).tolist(), strict=True)),
        "growth": np.nan if is_vague else growth["exponent"],
        "cpu_seconds": float(np.mean(seconds)) if seconds else np.nan,
        **{
            name: float(series.curves(name)[:, -1].mean()) if len(final) else np.nan
            for name in METRICS
        },
    }


def growth_row(series: Series, metric: str, level: float, since: float | None) -> Row:
    """The fitted exponent of one mean curve, by default over the last tenfold of time."""
    level = options.check("level", level, options.Level)
    start = options.check("since", since, options.Positive | None) or series.times[-1] / 10
    exponent, low, high = statistics.growth(series.times, series.curves(metric), start, level)
    labels = {"model": series.model, "learner": series.learner}
    return labels | {"since": float(start), "exponent": exponent, "low": low, "high": high}


def slope_row(series: Series, metric: str, level: float, since: float | None) -> Row:
    """The slope of one mean curve against ln t, by default over the second half of log-time."""
    level = options.check("level", level, options.Level)
    start = options.check("since", since, options.Positive | None) or np.sqrt(series.times[-1])
    slope, low, high = statistics.log_slope(series.times, series.curves(metric), start, level)
    if metric == "pseudo_regret" and low < 0 <= slope:  # It is a sum of gaps, so it never falls.
        low = 0.0
    labels = {"model": series.model, "learner": series.learner}
    return labels | {"since": float(start), "slope": slope, "low": low, "high": high}


def difference_row(first: Series, second: Series, metric: str, level: float) -> Row:
    """The first learner's mean final regret less the second's, with a bootstrap interval."""
    level = options.check("level", level, options.Level)
    for series in (first, second):
        if len(series.seeds) < 2:
            raise ModelError(f"{series.title} needs two finished runs for an interval")
    finals = [series.curves(metric)[:, -1] for series in (first, second)]
    means = statistics.resampled_means(finals, [first.seeds, second.seeds])
    if np.isinf(means).all():
        raise ModelError(f"both learners diverged on {first.model}: their means are infinite")
    low, high = statistics.central(means[0] - means[1], level).tolist()
    return {
        "model": first.model,
        "first": first.learner,
        "second": second.learner,
        "difference": float(finals[0].mean() - finals[1].mean()),
        "low": low,
        "high": high,
        "paired": np.array_equal(first.seeds, second.seeds),
    }


def ranking_rows(candidates: Sequence[Series], metric: str, level: float) -> list[Row]:
    """The learners on one model that have two runs or more, best first. Ties share a rank."""
    level = options.check("level", level, options.Level)
    candidates = [series for series in candidates if len(series.seeds) > 1]
    if not candidates:
        return []
    finals = [np.ascontiguousarray(series.curves(metric)[:, -1]) for series in candidates]
    means = np.array([final.mean() for final in finals])
    drawn = statistics.resampled_means(finals, [series.seeds for series in candidates])
    ranks = np.array([1 + (drawn < own).sum(axis=0) for own in drawn])
    shares = ((ranks == 1) / (ranks == 1).sum(axis=0)).mean(axis=1)
    best, rows = int(means.argmin()), []
    for place in np.argsort(means, kind="stable"):
        behind = np.full(3, np.inf if np.isinf(means[place]) else 0.0)
        if np.isfinite(means[place]):
            interval = statistics.central(drawn[place] - drawn[best], level)
            behind[:] = means[place] - means[best], *interval
        low_rank, high_rank = statistics.central(ranks[place], level)
        rows.append(
            {
                "model": candidates[place].model,
                "learner": candidates[place].learner,
                "rank": int(1 + (means < means[place]).sum()),
                "rank_low": int(low_rank),
                "rank_high": int(high_rank),
                "share_best": float(shares[place]),
                "mean": float(means[place]),
                **dict(zip(("behind", "behind_low", "behind_high"), behind.tolist(), strict=True)),
            }
        )
    return rows
