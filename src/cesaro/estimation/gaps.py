"""Counting the rows that a log lacks, from the gaps that they leave.

Rows that were left out because of their outcome bias every estimate, and no test can show why a row
is missing. So the intervals allow for the worst, as Manski's bounds do (cited from memory). Missing
rows leave two kinds of trace.

- A column of steps or dates, whose values are mostly evenly spaced, skips some.
- A row does not start in the state in which the last one ended. That is also how a new trajectory
  begins. But after a missing row the state follows the log's transitions, and at a new beginning it
  does not depend on the last state. The likelihood of this mixture gives the share of such breaks
  that are missing rows. If it cannot tell the two apart, all are.

A gap is by design if the unit or episode changes there, or if it is marked as truncated. So is one
that keeps the spacing of most gaps, as weekends and episodes of one length do, and a date on which
all of many units pause, as on a holiday.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.estimation.carry_over import Steps, common_actions
from cesaro.estimation.effects import numbered
from cesaro.estimation.logs import TransitionLog
from cesaro.estimation.sample import AdjustedSample, Sample
from cesaro.formats._tabular.sheet import heading_key

_STEP_HEADINGS = "(step|timestep|t|round|row|index)(id|no|number)?"
_EPISODE_HEADINGS = "(episode|trajectory|run|session)(id|no|number)?"
_FEW = 4
"""Every interval already allows for this many unseen outcomes."""
_MOST_PER_GAP = 10
"""The most rows that one gap is taken to hide. A longer one is a pause in the record."""
_MANY_UNITS = 5
"""With this many rows to a date, chance seldom leaves a date with none."""
_MOST_BREAKS = 0.4
"""If a larger share of an action's moves end in a break, the rows were sorted or shuffled."""


def missing_rows(
    log: TransitionLog, kept: Bools, sample: Sample, steps: list[Steps]
) -> Floats | None:
    """How many rows of each state are missing, or None if hardly any are.

    `sample` holds the rows of the log that are `kept`, and `steps` their plausible orders.
    """
    units, goes_on = [it[kept] for it in trajectory_columns(log)], ~log.truncated[kept]

    def within_trajectory(order: Ints) -> Bools:
        inside: Bools = goes_on[order[:-1]]
        for unit in units:
            inside &= np.diff(unit[order]) == 0
        return inside

    def by_state(order: Ints, rows: Floats) -> Any:
        return np.bincount(sample.next_state[order[:-1]], rows, sample.spaces.n_states)

    counts, by_unit = [np.zeros(1)], np.lexsort([np.arange(len(goes_on)), *units])
    for clock in (it[kept] for it in _clocks(log)):
        # Months and the steps of episodes begin anew, so they may be even only in the order of the
        # rows. Units may also take turns on one clock. The order with most even ticks is taken.
        orders = [np.lexsort([clock, *units]), by_unit]
        orders += [np.argsort(clock, kind="stable")] if units else []
        found = [(it, *_skipped(sample, clock, it, within_trajectory(it))) for it in orders]
        order, _, skipped = max(found, key=lambda it: (it[1], -it[2].sum()))
        counts.append(by_state(order, skipped))
    if steps:
        order, linked = max(steps, key=lambda it: int(it.linked.sum()))
        inside = within_trajectory(order)
        counts.append(by_state(order, _behind_breaks(sample, order, inside, inside & ~linked)))
    most = max(counts, key=np.sum)
    return most if most.sum() > _FEW else None


def trajectory_columns(log: TransitionLog) -> list[Ints]:
    """Each row's group in each column of episodes or units."""
    named = _named(log, _EPISODE_HEADINGS)
    return [it.dictionary_encode().indices.to_numpy().astype(np.int64) for it in named] + log.units


def describe_missing(sample: AdjustedSample, harm: str) -> str:
    """Why rows seem to be missing, the `harm` that their outcomes could do, and the cures."""
    signs = (
        (sample.missing, "rows do not always start where or when the last one ended"),
        (sample.dropped, "units stop sooner after some actions, and may lack their last rows"),
    )
    found = [(rows.sum(), sign) for rows, sign in signs if rows is not None]
    return (
        f"About {sum(rows for rows, _ in found):,.0f} rows seem to be missing, since "
        f"{', and '.join(sign for _, sign in found)}. Their outcomes could {harm}. Add them, or "
        "mark the ends of trajectories in a column terminated or truncated. If their outcomes are "
        "not why they are missing, give estimate missing_at_random=True"
    )


def _clocks(log: TransitionLog) -> Iterator[Floats]:
    """Each column that may count the steps."""
    import pandas as pd

    yield from log.times
    for cells in _named(log, _STEP_HEADINGS):
        yield pd.to_numeric(cells.to_pandas(), errors="coerce").to_numpy(float)


def _named(log: TransitionLog, headings: str) -> list[Any]:
    """The unused columns whose headings match a pattern."""
    return [cells for it, cells in log.unused.items() if re.fullmatch(headings, heading_key(it))]


def _skipped(sample: Sample, clock: Floats, order: Ints, inside: Bools) -> tuple[int, Floats]:
    """How many ticks are even, and the steps skipped after each row; 0 unless most are even."""
    ticks, spaces = np.diff(clock[order]), sample.spaces
    inside = inside & np.isfinite(ticks)
    if not inside.any() or not (usual := np.median(ticks[inside])):
        return 0, np.zeros(len(ticks))
    steps = np.where(inside, ticks / usual, 1)
    if (even := int(np.sum(np.abs(steps[inside] - 1) < 0.15))) < 0.6 * inside.sum():
        return 0, np.zeros(len(ticks))
    skipped: Floats = np.clip(steps.round() - 1, 0, _MOST_PER_GAP)
    if not skipped.any():
        return even, skipped
    date = numbered(clock)
    n_dates, plays = date.max() + 1, np.unique(date + len(date) * spaces.actions[sample.pair])
    # A date that all units lack is a holiday, unless most dates have one action, which it may hide.
    if _MANY_UNITS * n_dates <= len(date) and len(plays) > 1.5 * n_dates:
        skipped = skipped.clip(0, np.maximum(np.abs(np.diff(date[order])) - 1, 0))
    regular = _regular(skipped > 0)
    # A calendar with weekends has holidays too. Only breaks in the states tell those from losses.
    if regular.any() and (spaces.pair_state[sample.pair] != sample.next_state).sum() > _FEW:
        return even, 0 * skipped
    return even, skipped * ~regular


def _regular(gaps: Bools) -> Bools:
    """If most gaps lie k > 1 rows apart, those that lie a multiple of k from a neighbour."""
    at, regular = np.flatnonzero(gaps), np.zeros(len(gaps), bool)
    apart = np.diff(at)
    counts = np.bincount(apart, minlength=3)[2:]
    if counts.max() > len(apart) / 2:
        spaced = apart % (counts.argmax() + 2) == 0
        regular[at[:-1][spaced]] = regular[at[1:][spaced]] = True
    return regular


def _behind_breaks(sample: Sample, order: Ints, inside: Bools, breaks: Bools) -> Floats:
    """The rows that are missing after each row but the last, as far as the `breaks` show them."""
    rows, spaces = np.zeros(len(breaks)), sample.spaces
    state, ended = spaces.pair_state[sample.pair[order]], sample.next_state[order[:-1]]
    breaks = breaks & ~_regular(breaks)
    if breaks.sum() <= _FEW:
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
