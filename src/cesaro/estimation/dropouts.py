"""Finding units that stop sooner after some actions than after others.

A log is often made by taking each row's next state from the unit's row below. Its last row then has
none, and is dropped. If the unit stopped because of that step, as when a customer leaves or a
machine breaks, the log has lost an action's worst outcomes, and no gap shows it.

As in a log-rank test, stopping is compared between rows of the same age. It is also compared within
the same states, seasons and stretches of rows. So a panel may end when a new action is most common,
and an episode may end at its goal.
"""

import numpy as np
from scipy import special

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.estimation.confounders import choices
from cesaro.estimation.effects import centred, numbered, season_stretches, stretches
from cesaro.estimation.sample import Sample

_LEVEL = 0.01
"""The chance of finding that units stop sooner after some actions, if they do not."""
_SWEEPS = 3


def dropouts(sample: Sample, units: list[Ints], seasons: list[Ints], marked: Bools) -> Ints:
    """The last rows of the units with no `marked` end, or none if no action goes with stopping."""
    position = np.arange(len(marked))
    unit = np.zeros_like(position)
    for it in units:
        unit = numbered(unit * (it.max() + 1) + it)
    order, sizes = np.lexsort([position, *seasons[::-1], unit]), np.bincount(unit)
    age, begins = np.empty_like(position), sizes.cumsum() - sizes
    age[order] = position - begins[unit[order]]
    first, last = order[begins], order[begins + sizes - 1]
    last = last[~(marked[first] | marked[last])]  # The newest row may stand first.
    strata = [age, sample.spaces.pair_state[sample.pair], sample.next_state, stretches(position)]
    strata += map(season_stretches, seasons)

    stops, rows = np.isin(position, last).astype(float), position[~marked]
    for it in 2 * strata:  # A stratum in which all units stop, or none, tells nothing.
        rows = rows[centred(it[rows], stops[rows]) != 0]
        if not len(rows):
            return rows

    def net(values: Floats) -> Floats:
        values = values[rows]
        for it in _SWEEPS * strata:
            values = centred(it[rows], values)
        return values

    stops, tested = net(stops), [net(it) for it in choices(sample)]
    limit = special.chdtri(1, _LEVEL / len(tested))
    scores = (stops * it for it in tested)
    found: Ints = (
        last if any(it.sum() ** 2 - 1e-9 > limit * (it @ it) for it in scores) else last[:0]
    )
    return found
