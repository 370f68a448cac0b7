"""What delayed effects of the actions could add to a gain, by Bayesian model averaging.

An estimate gives row i the weight w[i]. Let v be w less its mean in the row's state: it says how
much the policy favours that row's action. If such actions also affect later rows, then

    residual[j] = slope * x[j] + noise,    x[j] = sum over lags k of shape[k] * v[j - k],

and the estimate lacks ``slope * w @ (v - x)``. A shape sums to 1. It is a single lag, a window of
lags, or a geometric decay.

To carry the least-squares slope of a long shape in every interval would widen it several times, at
any length of log. So the slope has a spike-and-slab prior: either no effect is delayed, or one
shape has a normal slope, for an effect of about a fifth of the noise in one row. The interval is
extended to the quantiles of the posterior mixture. A long log rules out effects of that size, and
loses little. A short one cannot, and must show a larger lead.
"""

from functools import cache

import numpy as np
from scipy import linalg, optimize, special

from cesaro._util.arrays import Floats
from cesaro.estimation.effects import centred
from cesaro.estimation.sample import AdjustedSample

_LONGEST_LAG = 100
_SLAB = 0.2
"""The prior deviation of a row's delayed effect, over that of the noise."""
_NEGLIGIBLE = 0.04
"""The prior is scaled down for effects that are smaller than this, in the same units."""
_ODDS = {"single": 0.15, "window": 0.5, "decay": 1.5}
"""The prior odds of each kind of shape, against no delayed effect."""
_MISFIT = 0.5
"""No shape is the true one, so the deviation of what it adds is at least this share of it."""


def delayed_margins(sample: AdjustedSample, weights: Floats, radii: Floats, delta: float) -> Floats:
    """How much further down and up an interval must reach, for delayed effects.

    `weights` is each row's weight in the estimate, and `radii` how far the interval reaches now.
    """
    margins, z = np.zeros(2), -special.ndtri(delta / 2)
    favour = centred(sample.spaces.pair_state[sample.pair], weights)
    for order, residuals in sample.sequences:
        if np.abs(favour).sum() < 1e-9 or residuals.var() < 1e-24:
            continue
        of_shapes = _posterior(weights[order], favour[order], residuals)
        log_odds, shift, variance = np.pad(of_shapes, [(0, 0), (1, 0)])  # First comes no effect.
        for side, sign in enumerate([-1, 1]):
            deviation = np.sqrt(variance + (radii[side] / z) ** 2 + 1e-300)
            end = _upper_quantile(special.softmax(log_odds), sign * shift, deviation, delta / 2)
            margins[side] = max(margins[side], end - radii[side])
    return margins


@cache
def _shapes() -> tuple[Floats, Floats]:
    """The shapes, as an array ``[shape, lag - 1]``, and the prior odds of each."""
    lag, length = np.arange(1, _LONGEST_LAG + 1), 2.0 ** np.arange(1, 6)[:, None]
    kinds = {
        "single": np.eye(_LONGEST_LAG),
        "window": 1.0 * ((length <= lag) & (lag < 2 * length)),
        "decay": (1 - 1 / length) ** lag,
    }
    shapes, odds = [], []
    for kind, rows in kinds.items():
        shapes.append(rows / rows.sum(axis=1, keepdims=True))
        # Effects that come more than about ten steps later are taken to be rarer.
        rarity = 1 / (1 + (shapes[-1] @ lag / 8) ** (2 if kind == "single" else 4))
        odds.append(_ODDS[kind] * rarity / rarity.sum())
    return np.vstack(shapes), np.concatenate(odds)


def _posterior(weights: Floats, favour: Floats, residuals: Floats) -> Floats:
    """For each shape: the log of its odds, and the mean and the variance of what it adds."""

    def lagged(later: Floats, earlier: Floats) -> Floats:
        return np.correlate(np.pad(later, (0, _LONGEST_LAG)), earlier)

    # With v about 1 in size, the slope is a row's effect.
    favour = favour * np.abs(favour).sum() / (favour @ favour)
    (shapes, odds), own = _shapes(), lagged(favour, favour)
    score = shapes @ lagged(residuals, favour)[1:]
    # Where actions are held, the row's own action explains a part of x.
    squares = (shapes @ linalg.toeplitz(own[:-1]) * shapes).sum(axis=1)
    information = np.maximum(squares - (shapes @ own[1:]) ** 2 / own[0], 0)
    noise = shapes @ lagged(residuals**2, favour**2)[1:] / own[0] + 1e-6 * residuals.var()
    # The slope's posterior is normal, with the mean `slope` and the variance `doubt * noise`.
    doubt = 1 / (information + _SLAB**-2)
    slope, blur = doubt * score, doubt + _NEGLIGIBLE**2
    negligible = _NEGLIGIBLE / blur**0.5 * np.exp(-(slope**2) / (2 * blur * noise))
    chance = odds * doubt**0.5 / _SLAB * (1 - negligible)
    of_weights = lagged(weights, favour)
    exposure = of_weights[0] - shapes @ of_weights[1:]
    log_odds = np.log(chance) + slope * score / noise / 2
    variance = np.maximum(doubt * noise, (_MISFIT * slope) ** 2)
    return np.array([log_odds, exposure * slope, exposure**2 * variance])


def _upper_quantile(chance: Floats, mean: Floats, deviation: Floats, tail: float) -> float:
    """The point that a mixture of normal laws exceeds with the probability `tail`."""
    reach = float(np.max(np.abs(mean) + (1 - special.ndtri(tail)) * deviation))

    def excess(share: float) -> float:
        return float(chance @ special.ndtr((mean - share * reach) / deviation) - tail)

    return reach * float(optimize.brentq(excess, -1, 1))
