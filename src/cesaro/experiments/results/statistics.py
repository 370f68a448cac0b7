"""Estimates and confidence intervals from independent runs, which are the rows of an array.

The methods are Student's t interval, a paired bootstrap over seeds, the bootstrap-t interval, and
weighted least squares in log-time. A run that diverged is included, with an infinite value.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from cesaro._util.arrays import Floats, Ints

RESAMPLES = 4000
_DRAWS_AT_ONCE = 2**21
_ROUNDING = 1e-12
_FEWEST_EFFECTIVE_RUNS = 4


def mean_interval(values: Floats, level: float) -> tuple[Floats, Floats, Floats]:
    """Each column's mean, and the ends of Student's interval, which are NaN for a single run."""
    n, unknown = len(values), np.full(values.shape[1:], np.nan)
    # In units of a power of two near the largest value, squares neither overflow nor underflow.
    largest = np.abs(values).max(axis=0, initial=0, where=np.isfinite(values))
    unit = np.ldexp(1.0, np.frexp(largest)[1] - 1)
    scaled = values / unit
    mean = scaled.mean(axis=0) * unit if n else unknown
    if n < 2:
        return mean, unknown, unknown
    with np.errstate(invalid="ignore", over="ignore"):
        error = np.where(np.isinf(mean), 0, scaled.std(axis=0, ddof=1) / np.sqrt(n) * unit)
    radius = special.stdtrit(n - 1, (1 + level) / 2) * error
    return mean, mean - radius, mean + radius


def quantiles(values: Floats, levels: Sequence[float]) -> Floats:
    """NumPy's quantiles of each column, but infinite, not NaN, beside an infinite value."""
    if not len(values):
        return np.full((len(levels), *values.shape[1:]), np.nan)
    finite = np.minimum(values, np.finfo(np.float64).max / 2)
    above = np.quantile(values, levels, axis=0, method="higher")
    return np.where(np.isposinf(above), np.inf, np.quantile(finite, levels, axis=0))


def _resamples(n: int, rng: np.random.Generator) -> Iterator[Ints]:
    step = max(_DRAWS_AT_ONCE // n, 1)
    for done in range(0, RESAMPLES, step):
        yield rng.integers(n, size=(min(step, RESAMPLES - done), n), dtype=np.int32)


def resampled_means(samples: Sequence[Floats], seeds: Sequence[Ints]) -> Floats:
    """Bootstrap means, one row per sample. Samples of the same seeds are resampled together.

    Runs of one seed share the model's random stream, so they are paired. Resampling understates
    the error of a mean of few runs; each mean is therefore stretched, as Student's t widens a
    normal law, by dividing its deviation by ``sqrt(chi-squared(n - 1) / n)``.
    """
    rng, means = np.random.default_rng(0), np.empty((len(samples), RESAMPLES))
    groups: dict[bytes, list[int]] = {}
    for row, own in enumerate(seeds):
        groups.setdefault(own.tobytes(), []).append(row)
    for rows in groups.values():
        n = len(seeds[rows[0]])
        parts = [[samples[row][it].mean(axis=1) for row in rows] for it in _resamples(n, rng)]
        stretch = np.sqrt(n / rng.chisquare(n - 1, RESAMPLES))
        for row, drawn in zip(rows, np.concatenate(parts, axis=1), strict=True):
            mean = samples[row].mean()
            means[row] = mean if np.isinf(mean) else mean + (drawn - mean) * stretch
    return means


def central(draws: Floats, level: float) -> Floats:
    """The ends of the central interval of each row of draws."""
    tails = [(1 - level) / 2, (1 + level) / 2]
    return np.asarray(np.quantile(draws, tails, axis=-1, method="inverted_cdf"))


def _slope_weights(times: Ints) -> Floats:
    """The weights w for which ``w @ y`` is the least-squares slope of y against ``ln(times)``.

    Each time is weighted by the length of log-time that it stands for (the trapezoid rule), so the
    fit does not depend on where the checkpoints are dense.
    """
    log_time = np.log(times)
    gaps = np.diff(log_time)
    weight = np.append(gaps, 0) + np.append(0, gaps)
    centred = log_time - np.average(log_time, weights=weight)
    return np.asarray(weight * centred / (weight @ centred**2))


def growth(times: Ints, curves: Floats, since: float, level: float) -> tuple[float, float, float]:
    """The exponent b in ``mean regret = a t^b`` from time `since` on, with its interval.

    It is the slope of the logarithm of the mean against ln t. The interval is Student's, by the
    delta method. There is no exponent (NaN) unless the mean is positive and finite throughout.
    """
    late = curves[:, times >= since]
    if late.shape[1] < 2 or not len(late):
        return np.nan, np.nan, np.nan
    mean = late.mean(axis=0)
    if not (np.isfinite(mean) & (mean > 0)).all():
        return np.nan, np.nan, np.nan
    weights = _slope_weights(times[times >= since])
    exponent = float(weights @ np.log(mean))
    _, low, high = mean_interval(exponent + (late / mean) @ weights, level)
    return exponent, float(low), float(high)


def log_slope(
    times: Ints, curves: Floats, since: float, level: float
) -> tuple[float, float, float]:
    """The slope c in ``mean regret = a + c ln t`` from time `since` on, with its interval.

    The fit is linear in the curve, so c is the mean of the runs' own slopes. Those are independent,
    however a run's checkpoints are correlated, but they are skewed, as late mistakes are rare.
    """
    late = curves[:, times >= since]
    if late.shape[1] < 2 or not len(late):
        return np.nan, np.nan, np.nan
    if not np.isfinite(late).all():
        return np.inf, np.inf, np.inf
    slopes = (late - late[:, :1]) @ _slope_weights(times[times >= since])
    slopes[np.abs(slopes) <= _ROUNDING * np.abs(late).max(axis=1)] = 0
    return skewed_mean_interval(slopes, level)


def skewed_mean_interval(values: Floats, level: float) -> tuple[float, float, float]:
    """A mean, and the hull of Student's interval and Efron's bootstrap-t interval for it.

    The upper end is infinite if the mean rests on very few values, since nothing then shows how
    large or how frequent such values are. Their number is measured by Kish's effective sample size,
    ``sum(|x|)^2 / sum(x^2)``.
    """
    mean, low, high = map(float, mean_interval(values, level))
    n, unit = len(values), float(np.abs(values).max())
    if n < 2 or not unit:
        return mean, low, high if n < 2 else np.inf
    scaled, pivots = values / unit, []
    for rows in _resamples(n, np.random.default_rng(0)):
        drawn = scaled[rows]
        with np.errstate(divide="ignore", invalid="ignore"):
            pivots.append((drawn.mean(axis=1) - scaled.mean()) / drawn.std(axis=1, ddof=1))
    if np.ptp(scaled) > _ROUNDING:
        pivot = np.concatenate(pivots)
        ends = mean - central(pivot[~np.isnan(pivot)], level) * scaled.std(ddof=1) * unit
        low, high = min(low, float(ends[1])), max(high, float(ends[0]))
    if np.abs(scaled).sum() ** 2 / (scaled @ scaled) < min(_FEWEST_EFFECTIVE_RUNS, 0.8 * n):
        high = np.inf
    return mean, low, high
