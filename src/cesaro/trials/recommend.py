"""Answering a table of units with an action for each."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cesaro import learners
from cesaro._util import options
from cesaro._util.arrays import Floats
from cesaro._util.labels import loose
from cesaro._util.progress import progress_bar
from cesaro._util.text import counted
from cesaro._util.warning import warn
from cesaro.errors import ModelError
from cesaro.trials._storage.log import HOW_TO_CORRECT, Decision, Key, TrialLog, named
from cesaro.trials.allocation import Request, allocate, generator, posterior_of
from cesaro.trials.changes import Change, changes_between
from cesaro.trials.learner_shares import check_trial_learner
from cesaro.trials.seasons import numbers
from cesaro.trials.sheets import TrialSheet, row_context


class StateWarning(UserWarning):
    """A table gives a unit another state than the one in which its last season left it."""


class Recommended(NamedTuple):
    """The number of new recommendations, and what they changed of those on file."""

    n_new: int
    changes: list[Change]


def recommend(
    log: TrialLog, sheet: TrialSheet, correct: bool, limits: Mapping[object, int | None] | None
) -> Recommended:
    """Add to the log a recommendation for each row that has none."""
    sheet.refuse_repeats()
    _refuse_actions(log, sheet)
    changes = sheet.enrol(correct)
    wanted = _states_to_serve(log, sheet, correct)
    replaced = {key: log.decisions.pop(key) for key in wanted if key in log.decisions}
    by_season: dict[str, dict[Key, str]] = {season: {} for _, season in sheet.keys}
    for key in sorted(wanted):
        by_season[key[1]][key] = wanted[key]
    for season, states in by_season.items():
        remaining = _remaining_units(log, season, limits)
        if states:
            _draw(log, season, states, remaining)
    for key, old in replaced.items():
        changes += changes_between(key, old, log.decisions[key])
    return Recommended(len(wanted), changes)


def _refuse_actions(log: TrialLog, sheet: TrialSheet) -> None:
    """A table of units may hold actions only if they are the ones on file, as a plan's are."""
    for row, label in enumerate(sheet.table.text("action", required=False)):
        key = sheet.keys[row]
        on_file = log.recommendations.get(key), log.decisions.get(key)
        if label and not any(it and loose(it.action) == loose(label) for it in on_file):
            raise sheet.table.error(
                row,
                f"{named(key)} already has the action {label!r}, but the trial draws the actions. "
                "Clear the column 'action'; for a unit whose action is settled, leave the row out "
                "and record its outcome later",
            )


def _states_to_serve(log: TrialLog, sheet: TrialSheet, correct: bool) -> dict[Key, str]:
    """The state of each unit and season that needs a new recommendation."""
    left, labels = _states_left(log, sheet.keys), sheet.table.text("state", required=False)
    wanted, moved = {}, []
    for row, (key, label) in enumerate(zip(sheet.keys, labels, strict=True)):
        with row_context(sheet.table, row):
            last = left.get(key)
            state = log.choices.state(label) if label else _implied_state(log, key, last, correct)
            if _is_new(log, key, state, correct):
                if last not in (None, state) and not correct:
                    moved.append(f"{key[0]!r} was left {last!r}, and is now given as {state!r}")
                wanted[key] = state
    if moved:
        warn(
            f"the table differs from last season's outcomes for {counted(len(moved), 'unit')}: "
            f"{moved[0]}. If it is out of date, clear its column 'state' and ask again; "
            f"to replace these actions, {HOW_TO_CORRECT}",
            StateWarning,
        )
    return wanted


def _states_left(log: TrialLog, asked: list[Key]) -> dict[Key, str | None]:
    """The state in which the unit's previous season left it, for each asked season that has one.

    A season without a recommendation counts only if the names show that it came just before.
    """
    position, dated = log.calendar(season for _, season in asked)
    seasons = defaultdict(set)
    for unit, season in (*log.recommendations, *asked, *(log.decisions if dated else ())):
        seasons[unit].add(season)
    left = {}
    for unit, season in asked:
        earlier = [it for it in seasons[unit] if position[it] < position[season]]
        previous = unit, max(earlier, key=position.__getitem__, default="")
        if previous in log.decisions and (
            previous in log.recommendations
            or (dated and numbers(season)[0] - numbers(previous[1])[0] <= 1)
        ):
            left[unit, season] = log.decisions[previous].next_state
    return left


def _implied_state(log: TrialLog, key: Key, last: str | None, correct: bool) -> str:
    """The state that a blank cell stands for."""
    if key in log.recommendations and not (correct and last):
        return log.recommendations[key].state
    if not (state := last or log.choices.only_state):
        raise ModelError(
            f"unit {key[0]!r} needs a state, since the trial does not know where its last season "
            "left it"
        )
    return state


def _is_new(log: TrialLog, key: Key, state: str, correct: bool) -> bool:
    """Whether a recommendation has to be drawn, and not just looked up."""
    stored, current = log.recommendations.get(key), log.decisions.get(key)
    if stored and stored.state == state:
        return False
    if stored and current and current.state == state and (key in log.reported or not correct):
        return False
    if key in log.reported:
        raise ModelError(
            f"what was done with {named(key)} is already recorded, so it is too late to recommend; "
            "check the season, or leave this row out"
        )
    if stored and not correct:
        raise ModelError(
            f"{named(key)} already has a recommendation, for the state {stored.state!r} and not "
            f"{state!r}; check the season or, if the earlier state was wrong, {HOW_TO_CORRECT}"
        )
    return True


def _remaining_units(
    log: TrialLog, season: str, limits: Mapping[object, int | None] | None
) -> Floats | None:
    """Store a season's new limits, and return how many more units each action may get in it."""
    if not limits and not log.limits:
        return None
    if not isinstance(limits, Mapping | None):
        raise ModelError(f"limits is {limits!r:.60}, but should be like {{'compost': 30}}")
    given = Counter(it.action for key, it in log.decisions.items() if key[1] == season)
    for label, value in (limits or {}).items():
        action = log.choices.any_action(label)
        limit = options.check(f"the limit of {action!r}", value, options.Whole | None)
        if limit == log.limits.get((season, action)):
            continue
        if limit is not None and limit < given[action]:
            raise ModelError(
                f"{action!r} already has {counted(given[action], 'unit')} in season {season!r}, "
                f"which is past the limit of {limit:,}; stored recommendations stand"
            )
        log.limits[season, action] = limit = limit and min(limit, 2**62)
        log.add_row("limits", season, action, limit)
    most = {action: log.limits.get((season, action)) for action in log.choices.action_numbers}
    return np.array(
        [np.inf if n is None else max(n - given[it], 0) for it, n in most.items()], float
    )


def _draw(log: TrialLog, season: str, states: dict[Key, str], limits: Floats | None) -> None:
    """Draw the actions of some units in one season, and add them with their probabilities."""
    design, choices, on_file = log.design, log.choices, log.by_cohort()
    lost, position = log.lost(), log.calendar([season]).position
    learner = check_trial_learner(learners.make(log.settings.learner, registered_only=True), design)
    cohorts: dict[str, list[Key]] = defaultdict(list)
    for key in states:
        cohorts[log.cohorts[key[0]]].append(key)
    requests: list[Request] = []
    with progress_bar("recommending", len(cohorts)) as report:
        for cohort, keys in cohorts.items():
            outcomes, pending = log.outcomes(on_file[cohort])
            own = np.array([choices.states[states[key]] for key in keys])
            posterior = posterior_of(design, outcomes, lost[cohort], log.seed)
            previous = np.array([log.drawn_before(key, position) for key in keys])
            requests.append(Request(posterior, pending, own, previous))
            report(len(requests))
    rng = generator(log.seed, "allocation", log.n_recommended)
    allocations = allocate(design, learner, requests, rng, limits)
    for (cohort, keys), (pairs, chances, shares) in zip(cohorts.items(), allocations, strict=True):
        units = np.bincount(pairs, None, design.n_pairs).tolist()
        for key, pair, chance in zip(keys, pairs.tolist(), chances.tolist(), strict=True):
            log.add("recommended", key, Decision(*choices.labels[pair]), chance)
        for pair in np.flatnonzero(np.isin(design.state, design.state[pairs]) & design.offered):
            labels = season, cohort, *choices.labels[pair]
            log.add_row("probabilities", *labels, float(shares[pair]), units[pair])
