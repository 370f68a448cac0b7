"""Counting the rows that a log lacks, from the gaps that they leave.

Rows that were left out because of their outcome bias every estimate, and no test can show why a row
is missing. So the intervals allow for the worst, as Manski's bounds do (cited from memory). Missing
rows leave two kinds of trace.

- A column of steps or dates, whose values are mostly evenly spaced, skips some.
- A row does not start in the state in which the last one ended. That is also how a new trajectory
  begins. But after a missing row the state follows the log's transitions, and at a new beginning it
  does not depend on the last state. The likelihood of this mixture gives the share of such breaks
  that are missing rows. If it cannot tell the two apart, all are.

A gap is by design if the unit or episode changes there, if it is marked as truncated, or if most
gaps lie the same number of rows apart, as weekends and episodes of one length do.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.estimation.carry_over import Steps, common_actions
from cesaro.estimation.logs import TransitionLog
from cesaro.estimation.sample import Sample
from cesaro.formats._tabular.sheet import heading_key

_STEP_HEADINGS = "(step|timestep|t|round|row|index)(id|no|number)?"
_EPISODE_HEADINGS = "(episode|trajectory|run|session)(id|no|number)?"
_FEW = 4
"""Every interval already allows for this many unseen outcomes."""
_MOST_PER_GAP = 10
"""The most rows that one gap is taken to hide. A longer one is a pause in the record."""
_MOST_BREAKS = 0.4
"""If a larger share of an action's moves end in a break, the rows were sorted or shuffled."""


def missing_rows(
    log: TransitionLog, kept: Bools, sample: Sample, steps: list[Steps]
) -> Floats | None:
    """How many rows of each state are missing, or None if hardly any are.

    `sample` holds the rows of the log that are `kept`, and `steps` their plausible orders.
    """
    named = _named(log, _EPISODE_HEADINGS)
    episodes = [it.dictionary_encode().indices.to_numpy().astype(np.int64) for it in named]
    units, goes_on = [it[kept] for it in episodes + log.units], ~log.truncated[kept]

    def within_trajectory(order: Ints) -> Bools:
        inside: Bools = goes_on[order[:-1]]
        for unit in units:
            inside &= np.diff(unit[order]) == 0
        return inside

    def by_state(order: Ints, rows: Floats) -> Any:
        return np.bincount(sample.next_state[order[:-1]], rows, sample.spaces.n_states)

    counts = [np.zeros(1)]
    for clock in (it[kept] for it in _clocks(log)):
        # Steps that are counted anew in each episode are even only in the order of the rows.
        for order in np.lexsort([clock, *units]), np.arange(len(clock)):
            ticks = np.diff(clock[order])
            if (skipped := _skipped(ticks, within_trajectory(order))) is not None:
                counts.append(by_state(order, skipped))
                break
    if steps:
        order, linked = max(steps, key=lambda it: int(it.linked.sum()))
        inside = within_trajectory(order)
        counts.append(by_state(order, _behind_breaks(sample, order, inside, inside & ~linked)))
    most = max(counts, key=np.sum)
    return most if most.sum() > _FEW else None


def _clocks(log: TransitionLog) -> Iterator[Floats]:
    """Each column that may count the steps."""
    import pandas as pd

    yield from log.times
    for cells in _named(log, _STEP_HEADINGS):
        yield pd.to_numeric(cells.to_pandas(), errors="coerce").to_numpy(float)


def _named(log: TransitionLog, headings: str) -> list[Any]:
    """The unused columns whose headings match a pattern."""
    return [cells for it, cells in log.unused.items() if re.fullmatch(headings, heading_key(it))]


def _skipped(ticks: Floats, inside: Bools) -> Floats | None:
    """The steps that are skipped after each row, or None if the ticks are not mostly even."""
    inside = inside & np.isfinite(ticks)
    if not inside.any() or not (usual := np.median(ticks[inside])):
        return None
    steps = np.where(inside, ticks / usual, 1)
    if np.mean(np.abs(steps[inside] - 1) < 0.15) < 0.6:
        return None
    skipped: Floats = np.clip(steps.round() - 1, 0, _MOST_PER_GAP)
    return skipped * (not _regular(skipped > 0))


def _regular(gaps: Bools) -> bool:
    """Whether most gaps lie the same number of rows apart, and that is not 1."""
    apart = np.diff(np.flatnonzero(gaps))
    return bool(len(apart) and np.bincount(apart)[2:].max(initial=0) > len(apart) / 2)


def _behind_breaks(sample: Sample, order: Ints, inside: Bools, breaks: Bools) -> Floats:
    """The rows that are missing after each row but the last, as far as the `breaks` show them."""
    rows, spaces = np.zeros(len(breaks)), sample.spaces
    state, ended = spaces.pair_state[sample.pair[order]], sample.next_state[order[:-1]]
    if breaks.sum() <= _FEW or _regular(breaks):
        return rows
    # A row out of order breaks off about as often as it moves, or as two random states differ.
    action, shares = spaces.actions[sample.pair[order[:-1]]], sample.state_visits / len(order)
    moves = inside * np.minimum(np.mean(state[:-1] != ended), 1 - shares[ended])
    for it in common_actions(action):
        if breaks[action == it].sum() > _MOST_BREAKS * moves[action == it].sum() + _FEW:
            return rows

    source, target = ended[breaks], state[1:][breaks]
    counts = sparse.csr_array(
        sample.mixing_matrix(np.ones(spaces.n_pairs)) @ sample.transition_counts
    )
    visits = sample.state_visits[source]
    # One imagined row, which may lead anywhere, keeps each chance positive.
    leaving = visits - counts[source, source] + 1
    again = breaks.sum() / (inside.sum() + 1)  # The chance that the next row is missing too.
    after_one = (counts[source, target] + shares[target]) / leaving
    if_missing = (1 - again) * after_one + again * shares[target] / (1 - shares[source] + 1e-9)
    begun = np.bincount(target, minlength=spaces.n_states)
    if_new = (begun[target] - 1 + shares[target]) / (len(target) - begun[source])
    grid = np.linspace(0, 1, 41)
    likelihood = np.array([np.log(it * if_missing + (1 - it) * if_new).sum() for it in grid])
    plausible = grid[likelihood >= likelihood.max() - 3]
    if plausible[0] > 0 or plausible[-1] == 1:
        # A missing row that kept its state leaves no break.
        hidden = np.minimum((visits + 1) / leaving / (1 - again), _MOST_PER_GAP)
        rows[breaks] = plausible[-1] * hidden
    return rows
