"""UCRL3's time-uniform interval for a Bernoulli mean (Bourel, Maillard and Talebi, 2020)."""

from math import log, sqrt

from cesaro.compiling import leaf
from cesaro.confidence.inequalities import laplace, peeling_rate

_EDGE = 1e-13


@leaf
def bernoulli_interval(mean: float, n: float, delta: float) -> tuple[float, float]:
    """The means q that are plausible after n Bernoulli samples whose mean is p.

    With z the peeling rate, b twice Laplace's radius and ``g(q) = (1/2 - q) / ln(1/q - 1)``:

        |p - q| <= sqrt(2 q (1 - q) z) + z/3
        q - p   <= b sqrt(g(q))
        p - q   <= b sqrt(g(q)) if q < 1/2, else b sqrt(q (1 - q))

    Each side of each bound fails, at any n at all, with probability `delta` at most.
    """
    if n < 1:
        return 0.0, 1.0
    rate, width = peeling_rate(n, delta), 2 * laplace(n, delta)
    return plausible_end(mean, rate, width, -1.0), plausible_end(mean, rate, width, 1.0)


@leaf
def plausible_end(mean: float, rate: float, width: float, side: float) -> float:
    """The lower (side -1) or upper (side 1) end of `bernoulli_interval`, given z and b."""
    centre = mean + side * rate / 3
    end = (1 + side) / 2
    if 0 < centre < 1:
        root = sqrt(rate * (rate + 2 * centre * (1 - centre)))
        end = (centre + rate + side * root) / (1 + 2 * rate)
    # The slack of the sub-Gaussian bound is concave in q, so Newton's steps never cut the interval.
    point = min(max(end, _EDGE), 1 - _EDGE)
    for _ in range(60):
        proxy, slope = _variance_proxy(point, side)
        deviation = sqrt(proxy)
        slack = width * deviation - side * (point - mean)
        if slack >= 0:
            break
        step = slack / (width * slope / (2 * deviation) - side)
        end = point = point - step
        if abs(step) <= 1e-4 * min(abs(point - mean), point, 1 - point):
            break
    return end


@leaf
def _variance_proxy(mean: float, side: float) -> tuple[float, float]:
    """The sub-Gaussian constant of a Bernoulli law, and its derivative in the mean."""
    off = 0.5 - mean
    if side < 0 and off <= 0:
        return mean * (1 - mean), 2 * off
    if abs(off) < 1e-4:
        return 0.25 - off * off / 3, 2 * off / 3
    inverse = 1 / log((1 - mean) / mean)
    return off * inverse, (off * inverse / (mean * (1 - mean)) - 1) * inverse
