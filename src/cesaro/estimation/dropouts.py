"""Finding units that stop sooner after some actions than after others.

A log is often made by taking each row's next state from the unit's row below. Its last row then has
none, and is dropped. If the unit stopped because of that step, as when a machine breaks or a
patient is cured, the log has lost an action's worst or best outcomes, and no gap shows it.

As in a log-rank test, stopping is compared between rows of the same age. It is also compared within
the same states, seasons and stretches of rows. So a panel may end when a new action is most common,
and an episode may end at its goal.

An action after which units stop sooner is taken to lack a row for each such stop, which may
deviate either way by as much as any row of its state. Regular customers who get other actions than
the rest leave the same trace, and only the user can tell that no row was lost.
"""

import numpy as np
from scipy import special

from cesaro._util.arrays import Bools, Floats
from cesaro.estimation.carry_over import common_actions
from cesaro.estimation.confounders import choices
from cesaro.estimation.effects import centred, numbered, season_stretches, stretches
from cesaro.estimation.gaps import trajectory_columns
from cesaro.estimation.logs import TransitionLog
from cesaro.estimation.sample import Sample

_LEVEL = 0.01
"""The chance of finding that units stop sooner after some actions, if they do not."""
_SWEEPS = 3


def dropped_rows(log: TransitionLog, kept: Bools, sample: Sample) -> Floats | None:
    """How many last rows each pair may lack, or None if units stop no sooner after any action.

    `sample` holds the rows of the log that are `kept`.
    """
    if not (units := [it[kept] for it in trajectory_columns(log)]):
        return None
    seasons, marked = [it[kept] for it in log.seasons], (log.terminated | log.truncated)[kept]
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
            return None

    def net(values: Floats) -> Floats:
        values = values[rows]
        for it in _SWEEPS * strata:
            values = centred(it[rows], values)
        return values

    action, dropped = sample.spaces.actions[sample.pair], np.zeros(sample.spaces.n_pairs)
    tested, surprise = common_actions(action), net(stops)
    for it, choice in zip(tested, choices(sample), strict=True):
        scores = surprise * net(choice)
        if scores.sum() - 1e-6 > -special.ndtri(_LEVEL / len(tested)) * np.linalg.norm(scores):
            dropped += stops[rows][action[rows] == it].sum() * _shares(sample, it)
    return dropped if dropped.any() else None


def _shares(sample: Sample, action: int) -> Floats:
    """Each pair's share of the rows of an action."""
    visits = sample.visits * (sample.spaces.actions == action)
    shares: Floats = visits / visits.sum()
    return shares
