"""The divergence between Bernoulli laws, and its inversions, as `leaf` kernels."""

from math import exp, expm1, inf, log, log1p, sqrt

from cesaro.compiling import leaf


@leaf
def bernoulli_kl(mean: float, other: float) -> float:
    """``kl(p, q) = p ln(p/q) + (1 - p) ln((1 - p)/(1 - q))``, where 0 ln 0 is 0."""
    total = 0.0
    if mean > 0:
        total += mean * _log_ratio(mean, other, mean - other)
    if mean < 1:
        total += (1 - mean) * _log_ratio(1 - mean, 1 - other, other - mean)
    return max(total, 0.0)


@leaf
def _log_ratio(top: float, bottom: float, difference: float) -> float:
    if bottom <= 0:
        return inf
    return log1p(difference / bottom) if abs(difference) < bottom / 2 else log(top / bottom)


@leaf
def kl_upper(mean: float, radius: float) -> float:
    """The largest q with ``kl(mean, q) <= radius``."""
    if mean >= 1 or radius <= 0:
        return mean
    if mean <= 0:
        return -expm1(-radius)
    # Start at the least of three upper bounds. Newton's steps then descend, as kl is convex.
    entropy = -mean * log(mean) - (1 - mean) * log1p(-mean)
    bound = min(
        mean + sqrt(radius / 2),
        mean + radius + sqrt(radius * (radius + 2 * mean)),
        -expm1(-(radius + entropy) / (1 - mean)),
    )
    for _ in range(50):
        if not mean < bound < 1:
            break
        step = (bernoulli_kl(mean, bound) - radius) * bound * (1 - bound) / (bound - mean)
        bound -= max(step, 0.0)
        if step <= 1e-8 * min(bound - mean, 1 - bound):
            break
    return bound


@leaf
def kl_lower(mean: float, radius: float) -> float:
    """The smallest q with ``kl(mean, q) <= radius``."""
    return exp(-radius) if mean >= 1 else min(1 - kl_upper(1 - mean, radius), mean)
