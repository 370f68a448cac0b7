"""Units that leave because of their results, by a random-effects model (Laird and Ware, 1982).

If those whom an action does not suit leave the trial, the rest flatter it, though no outcome is
missing. Leaving depends on recorded outcomes, so a likelihood that has each unit's own response to
each action is not misled (*missing at random*; Rubin, 1976)::

    value = season effect + pair effect + unit's level + unit's response to the action + noise

Levels and responses are Gaussian, and the fit is by the EM algorithm. The main model has the levels
already, so each pair gets the change that the responses make to its effect. This is done only if
the last outcomes of those who left probably differ from the others of their season and pair.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.trials._inference.additive_model import Grouping, fit_additive
from cesaro.trials._inference.data import (
    Design,
    Lost,
    Outcomes,
    group_means,
    log_bayes_factor,
    renumbered,
)
from cesaro.trials._inference.model_averaging import Averaged

_ODDS, _GAP = 0.25, 0.5
"""The prior odds that leavers differ, and by how many standard deviations of one outcome."""

_SWEEPS = 30


class Turnover(NamedTuple):
    """The fitted model, with an entry for each outcome. Those of old records are 0.

    Attributes:
        chance: The chance that units leave because of their results.
        bias: For each pair, by how much leaving has raised its effect within its state.
        flattery: The same for the outcome's season and pair.
        lasting: The predicted level and response of the outcome's unit.
        unit, group: A number for the unit, and one for the unit and action.
        of_level, of_response: Their variances, as multiples of the noise's.
    """

    chance: float
    bias: Floats
    flattery: Floats
    lasting: Floats
    unit: Ints
    group: Ints
    of_level: float
    of_response: Floats

    def sample(self, n_draws: int, rng: np.random.Generator) -> Averaged:
        """Draws of the correction. As it assumes much, they run from none of it to twice it."""
        share = 2 * (rng.permutation(n_draws) + 0.5) / n_draws
        return Averaged(-np.outer(share, self.bias), self.chance, [], np.zeros(n_draws, np.int64))

    def decorrelated(self, rows: Ints, matrix: Floats) -> Floats:
        """A matrix with a row for each of some outcomes, transformed to have independent errors."""
        group, unit = Grouping(self.group[rows]), Grouping(self.unit[rows])
        kept = (1 + group.size[group.number] * self.of_response[rows])[:, None] ** -0.5
        matrix = matrix - (1 - kept) * group.means(matrix)[group.number]
        size = unit.sums(kept**2).clip(1e-300)
        level = (1 - (1 + size * self.of_level) ** -0.5) * unit.sums(kept * matrix) / size
        found: Floats = matrix - kept * level[unit.number]
        return found


def fit_turnover(design: Design, outcomes: Outcomes, lost: Lost, value: Floats) -> Turnover | None:
    """Fit the model, or return None if the units that left probably did so by chance.

    Args:
        design, outcomes: The trial, with each outcome under the pair that it drew.
        lost: The draws that have no outcome. Their units were still in the trial.
        value: Each outcome's value.
    """
    rows = outcomes.drawn >= 0
    unit, season, pair = outcomes.unit[rows], outcomes.season[rows], outcomes.pair[rows]
    units, seasons = np.append(unit, lost.unit), np.append(season, lost.season)
    last = np.zeros(units.max() + 1, np.int64)
    np.maximum.at(last, units, seasons)
    left = (season == last[unit]) & (season < season.max())
    if not left.any():
        return None
    season, action, value = renumbered(season), renumbered(design.action[pair]), value[rows]
    cell, unit = renumbered(season * design.n_pairs + pair), renumbered(unit)
    if (chance := _chance_of_selection(cell, action, value, left)) <= 0.5:
        return None
    group = renumbered(unit * (action.max() + 1) + action)
    data = unit, group, action, season, pair, value
    (lasting, of_level, of_response), levels = _fit(*data, True), _fit(*data, False)[0]
    flattery = group_means(cell, lasting - levels)[cell]
    block = renumbered(season * design.n_states + design.state[pair])
    effect = fit_additive(block, pair, flattery, design.n_pairs).treatment[pair]
    effect -= group_means(design.state[pair], effect)[design.state[pair]]

    def whole(part: NDArray[Any]) -> NDArray[Any]:
        found = np.zeros(len(rows), part.dtype)
        found[rows] = part
        return found

    bias = group_means(pair, effect, design.n_pairs)
    parts = whole(flattery), whole(lasting), whole(unit), whole(group)
    return Turnover(chance, bias, *parts, of_level, whole(of_response))


def _chance_of_selection(cell: Ints, action: Ints, value: Floats, left: Bools) -> float:
    """The chance that, under some action, those who `left` differed from the rest of their cell."""
    residual, leaving = (it - group_means(cell, it)[cell] for it in (value, left.astype(float)))
    variance, weight = group_means(action, residual**2), np.bincount(action, leaving**2)
    if not (shown := (weight > 0) & (variance > 1e-18)).any():
        return 0.0
    score = np.bincount(action, leaving * residual)[shown] / np.sqrt(variance[shown])
    logs = log_bayes_factor(score / weight[shown], 1 / weight[shown], _GAP**2)
    return float(expit(logsumexp(logs) + np.log(_ODDS / len(logs))))


def _fit(
    unit: Ints, group: Ints, action: Ints, season: Ints, pair: Ints, value: Floats, responses: bool
) -> tuple[Floats, float, Floats]:
    """`Turnover.lasting` and the two variances, with or without the units' own `responses`."""
    _, first, size = np.unique(group, return_index=True, return_counts=True)
    unit, action, lasting = unit[first], action[first], np.zeros(len(value))
    noise = of_level = (value - group_means(season, value)[season]).var() / 3
    of_response, least = np.full(len(size), noise * responses), noise / 100
    for _ in range(_SWEEPS):
        fit = fit_additive(season, pair, value - lasting, pair.max() + 1)
        residual = value - fit.season[season] - fit.treatment[pair]
        mean, weight = group_means(group, residual), 1 / (noise / size + of_response)
        level_error = 1 / (1 / of_level + np.bincount(unit, weight))
        level, reliability = level_error * np.bincount(unit, weight * mean), of_response * weight
        response = reliability * (mean - level[unit])
        lasting, error = (level[unit] + response)[group], of_response * (1 - reliability)
        joint_error = error + (1 - reliability) ** 2 * level_error[unit]
        noise = max(np.mean((residual - lasting) ** 2 + joint_error[group]), least)
        of_level = np.mean(level**2 + level_error)
        squares = response**2 + error + reliability**2 * level_error[unit]
        of_response = group_means(action, squares)[action]
    return lasting, of_level / noise, of_response[group] / noise
