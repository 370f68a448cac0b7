"""Empirical Bernstein radii (Audibert, Munos and Szepesvari, 2009), for UCRL2B, SCAL and TUCRL."""

from math import sqrt

from cesaro.compiling import leaf
from cesaro.learners.estimates import Estimates
from cesaro.learners.ucrl.base import Radii


@leaf
def set_bernstein(radii: Radii, estimates: Estimates, pair: int, slope: float, base: float) -> None:
    """Give a pair's reward and each of its probabilities the radius ``sqrt(slope v) + base``.

    The empirical variance v is that of the rewards, or ``p (1 - p)`` for a probability p.
    """
    radii.reward[pair] = sqrt(slope * estimates.reward_variance[pair]) + base
    radii.unseen[pair] = base
    for entry in range(estimates.indptr[pair], estimates.indptr[pair + 1]):
        p = estimates.probability[entry]
        radii.below[entry] = radii.above[entry] = sqrt(slope * max(p * (1 - p), 0.0)) + base
