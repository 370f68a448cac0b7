"""Exact random variates for counts of up to 10^15 and beyond, from an SFC64 stream.

NumPy's hypergeometric stops at 10^9 items, and the usual acceptance tests subtract log-factorials
of about 10^16, which leaves no correct digit. Here the Poisson, binomial and hypergeometric
distributions share one ratio-of-uniforms sampler (Stadlober, 1990), whose test never forms such a
difference. The gamma sampler is that of Marsaglia and Tsang (2000).

Counts are floats. They are exact integers below 2^53, and carry a float's rounding above.
"""

from math import exp, inf, lgamma, log, log1p, pi, sqrt

import numpy as np

from cesaro.compiling import kernel, leaf
from cesaro.simulation._engine.streams import Words, draw_uniform

HAT_SLOPE, HAT_OFFSET = 2 * sqrt(2 / np.e), 3 - 2 * sqrt(3 / np.e)
"""Stadlober's envelope has the width ``HAT_SLOPE * sqrt(variance + 1/2) + HAT_OFFSET``."""

_UNRESOLVED_VARIANCE = 2.0**90
"""Past this variance, a count's spread is lost in the rounding of a float."""

_SMALL = 12
"""Below this mean or sample size, direct methods are faster than rejection."""

_REMAINDERS = np.array(
    [0.0] + [lgamma(z) - (z - 0.5) * log(z) + z - log(2 * pi) / 2 for z in range(1, 32)]
)


@kernel
def draw_normal(words: Words) -> float:
    """A standard normal variate, by Marsaglia's polar method."""
    while True:
        x, y = 2 * draw_uniform(words) - 1, 2 * draw_uniform(words) - 1
        square = x * x + y * y
        if 0 < square < 1:
            return x * sqrt(-2 * log(square) / square)


@kernel
def draw_gamma(words: Words, shape: float) -> float:
    """A gamma variate of scale 1. The shape 0 gives 0."""
    if shape == 0:
        return 0.0
    factor = 1.0
    if shape < 1:
        factor = (1 - draw_uniform(words)) ** (1 / shape)
        shape += 1
    d = shape - 1 / 3
    while True:
        x = draw_normal(words)
        y, u = x / sqrt(9 * d), 1 - draw_uniform(words)
        # The paper's x^2/2 + d (1 - v + ln v), with v = (1 + y)^3 and the large terms cancelled.
        if y > -1 and (
            u < 1 - 0.0331 * (x * x) * (x * x)
            or log(u) < 3 * d * (log1p(y) - y * (1 - y / 2 + y * y / 3))
        ):
            return factor * (d + d * y * (3 + y * (3 + y)))


@kernel
def draw_binomial(words: Words, trials: float, p: float) -> float:
    """The number of successes in `trials` independent trials of probability `p`."""
    rare = min(p, 1 - p)
    mean, odds = trials * rare, rare / (1 - rare)
    if mean < _SMALL:
        count, u = 0.0, draw_uniform(words)
        if u >= 1 - mean:  # Inversion. The probability of no success is at least 1 - mean.
            mass = exp(trials * log1p(-rare))
            while u >= mass > 0 and count < trials:
                u -= mass
                mass *= odds * (trials - count) / (count + 1)
                count += 1
    else:
        mode = np.floor(mean + rare)
        ratio = odds * (trials - mode + 1) / (mode + 1)
        count = _ratio_of_uniforms(
            words, mean, mean * (1 - rare), ratio, mode, trials - mode, inf, inf
        )
    return count if p <= 0.5 else trials - count


@kernel
def draw_hypergeometric(words: Words, good: float, total: float, sample: float) -> float:
    """The number of good items in a sample without replacement from `total` items."""
    marked, drawn = min(good, total - good), min(sample, total - sample)
    few, many = min(marked, drawn), max(marked, drawn)  # The two play symmetric roles.
    if few < _SMALL:
        count = 0.0
        for taken in range(int(few)):
            count += draw_uniform(words) * (total - taken) < many - count
    else:
        share = many / total
        mean, mode = few * share, np.floor((few + 1) * (many + 1) / (total + 2))
        variance = mean * (1 - share) * (total - few) / (total - 1)
        b, c, d = few - mode, many - mode, total - many - few + mode
        ratio = (b + 1) * (c + 1) / ((mode + 1) * (d + 1))
        count = _ratio_of_uniforms(words, mean, variance, ratio, mode, b, c, d)
    if marked < good:
        count = drawn - count
    return count if drawn == sample else good - count


@kernel
def draw_negative_binomial(words: Words, successes: float, odds: float) -> float:
    """The failures before that many successes, when a failure is `odds` times as likely.

    It is a Poisson variate whose mean is `odds` times a gamma variate of shape `successes`.
    """
    mean = odds * draw_gamma(words, successes)
    if mean == 0:
        return 0.0
    mode = np.floor(mean)
    return _ratio_of_uniforms(words, mean, mean, mean / (mode + 1), mode, inf, inf, inf)


@kernel
def draw_beta_binomial(words: Words, trials: float, alpha: float, beta: float) -> float:
    """A binomial variate whose probability is drawn from Beta(`alpha`, `beta`).

    Of `trials` failures among ``alpha + beta`` geometric variates, these fall to the first `alpha`.
    """
    first, second = draw_gamma(words, alpha), draw_gamma(words, beta)
    count = draw_binomial(words, trials, min(first, second) / (first + second))
    return count if first <= second else trials - count


@kernel
def _ratio_of_uniforms(
    words: Words, mean: float, variance: float, ratio: float, a: float, b: float, c: float, d: float
) -> float:
    """A variate ``a + k``, where `a` is the mode, from a distribution of the form

        P(a + k)  proportional to  theta^k / ((a + k)! (b - k)! (c - k)! (d + k)!).

    `ratio` is ``theta (b + 1) (c + 1) / ((a + 1) (d + 1))``. Infinite `b`, `c` or `d` stand for
    absent factors: the binomial has only `a` and `b`, and the Poisson only `a`.
    """
    if variance > _UNRESOLVED_VARIANCE:
        return a
    centre, width = mean - a + 0.5, HAT_SLOPE * sqrt(variance + 0.5) + HAT_OFFSET
    slope, rising, falling = log(ratio), 1 / (a + 1) + 1 / (d + 1), 1 / (b + 1) + 1 / (c + 1)
    curvature = rising + falling
    while True:
        u = 1 - draw_uniform(words)
        k = np.floor(centre + width * (draw_uniform(words) - 0.5) / u)
        if not -min(a, d) <= k <= min(b, c):
            continue
        # Accept if u^2 <= P(a + k) / P(a). The logarithm of that ratio is within `error` of a
        # quadratic in k, which settles nearly every test.
        margin = k * slope - 2 * log(u)
        quadratic = k * ((k - 1) * rising + (k + 1) * falling) / 2
        reach = (abs(k) + 1) * curvature
        error = (abs(k) + 1) * reach * reach / 3 if reach <= 0.5 else inf
        if margin >= quadratic + error:
            return float(a + k)
        if margin >= quadratic - error:
            for count, change in (a, k), (b, -k), (c, -k), (d, k):
                margin -= log_factorial_excess(count, change)
            if margin >= 0:
                return float(a + k)


@leaf
def log_factorial_excess(n: float, k: float) -> float:
    """``ln((n + k)! / n!) - k ln(n + 1)``, with an error of about ``|k|`` roundings at any n."""
    if n == inf:
        return 0.0
    z = n + 1
    return (z + k - 0.5) * log1p(k / z) - k + _stirling_remainder(z + k) - _stirling_remainder(z)


@leaf
def _stirling_remainder(z: float) -> float:
    """``ln Gamma(z) - (z - 1/2) ln z + z - ln(2 pi) / 2``, for a whole number z."""
    if z < len(_REMAINDERS):
        return float(_REMAINDERS[int(z)])
    w = 1 / (z * z)
    return (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w / 1680))) / z
