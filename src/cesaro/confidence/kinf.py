"""K_inf, the least Kullback-Leibler divergence that raises a law's mean to a given value.

    K_inf(p, mean) = min { KL(p, q) : q is a law on (-inf, top] with E_q[y] >= mean }

It is computed through the dual form of Honda and Takemura (COLT 2010).
"""

import math

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf

_BELOW_ONE = 1 - 2.0**-53
_MAX_STEPS = 2000
"""Each of Newton's steps at least doubles the multiplier, or halves its distance to the root."""


@leaf
def kinf(
    values: Floats, weights: Floats, start: int, stop: int, mean: float, top: float
) -> tuple[float, float]:
    """K_inf: the least KL(p || q) over the laws q on (-inf, top] whose mean is at least `mean`.

    With ``x = (y - mean) / (top - mean)``, K is the maximum of ``E_p ln(1 - multiplier x)`` over
    multipliers in [0, 1]. The nearest q gives an atom the mass ``p / (1 - multiplier x)``, and puts
    the remaining mass on `top`.

    Args:
        values, weights: The entries ``start:stop`` are the atoms of p, and their masses in any
            scale. No value exceeds `top`.

    Returns:
        K and the best multiplier. K is 0 if p's mean is `mean` or more, and otherwise infinite
        if `mean` is `top` or more.
    """
    total = excess = slope_at_one = 0.0
    for atom in range(start, stop):
        if weights[atom] > 0:
            total += weights[atom]
            excess += weights[atom] * (values[atom] - mean)
            slope_at_one += weights[atom] * (values[atom] - mean) / max(top - values[atom], 0.0)
    if excess >= 0:
        return 0.0, 0.0
    if top <= mean:
        return math.inf, 1.0
    scale = 1 / (top - mean)
    multiplier = 1.0 if slope_at_one <= 0 else 0.0
    # The root of E[x / (1 - multiplier x)] is wanted. Times 1 - multiplier, that function is
    # concave and has no pole, so Newton's steps from 0 rise to the root and never pass it.
    for _ in range(_MAX_STEPS if multiplier == 0 else 0):
        level = slope = 0.0
        for atom in range(start, stop):
            x = min((values[atom] - mean) * scale, 1.0)
            inverse = 1 / (1 - multiplier * x)
            level += weights[atom] * x * inverse
            slope += weights[atom] * x * inverse * (x - 1) * inverse
        step = max(-(1 - multiplier) * level / slope, 0.0)
        before, multiplier = multiplier, min(multiplier + step, _BELOW_ONE)
        if multiplier - before <= 1e-7 * min(multiplier, 1 - multiplier):
            break
    divergence = 0.0
    for atom in range(start, stop):
        if weights[atom] > 0:
            x = min((values[atom] - mean) * scale, _BELOW_ONE)
            divergence += weights[atom] * math.log1p(-multiplier * x)
    return max(divergence / total, 0.0), multiplier
