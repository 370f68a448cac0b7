"""The least divergence that raises a mean, in Honda and Takemura's dual form."""

import math

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf

_BELOW_ONE = 1 - 2.0**-53
_MAX_STEPS = 2000  # Each step at least doubles a small tilt, or halves its distance to the root.


@leaf
def kinf(
    values: Floats, weights: Floats, start: int, stop: int, mean: float, top: float
) -> tuple[float, float]:
    """K: the least KL(p || q) over the laws q on (-inf, top] whose mean is at least `mean`.

    With ``x = (y - mean) / (top - mean)``, K is the maximum of ``E_p ln(1 - tilt x)`` over tilts
    in [0, 1]. The nearest q gives an atom the mass ``p / (1 - tilt x)``, and the rest to `top`.

    Args:
        values, weights: The entries ``start:stop`` are the atoms of p, and their masses in any
            scale. No value exceeds `top`.

    Returns:
        K and the best tilt. K is 0 if p's mean suffices, and otherwise inf unless `mean < top`.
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
    tilt = 1.0 if slope_at_one <= 0 else 0.0
    # The root of E[x / (1 - tilt x)] is wanted. Times 1 - tilt, that function is concave and has
    # no pole, so Newton's steps from 0 rise to the root and never pass it.
    for _ in range(_MAX_STEPS if tilt == 0 else 0):
        level = slope = 0.0
        for atom in range(start, stop):
            x = min((values[atom] - mean) * scale, 1.0)
            inverse = 1 / (1 - tilt * x)
            level += weights[atom] * x * inverse
            slope += weights[atom] * x * inverse * (x - 1) * inverse
        step = max(-(1 - tilt) * level / slope, 0.0)
        before, tilt = tilt, min(tilt + step, _BELOW_ONE)
        if tilt - before <= 1e-7 * min(tilt, 1 - tilt):
            break
    divergence = 0.0
    for atom in range(start, stop):
        if weights[atom] > 0:
            x = min((values[atom] - mean) * scale, _BELOW_ONE)
            divergence += weights[atom] * math.log1p(-tilt * x)
    return max(divergence / total, 0.0), tilt
