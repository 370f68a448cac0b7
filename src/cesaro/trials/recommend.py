"""Answering a table of units with an action for each."""

import warnings
from collections import defaultdict

import numpy as np

from cesaro._util.progress import progress_bar
from cesaro._util.text import counted
from cesaro.errors import ModelError
from cesaro.trials._storage.log import HOW_TO_CORRECT, Decision, Key, TrialLog, named
from cesaro.trials.old_allocation import allocate, check_trial_learner, round_seed
from cesaro.trials.sheets import Sheet, row_context


class StateWarning(UserWarning):
    """A unit is said to be in another state than its last season left it in."""


def recommend(log: TrialLog, sheet: Sheet, correct: bool) -> int:
    """See that the log has a recommendation for each row, and return how many are new."""
    sheet.refuse_repeats()
    sheet.enrol(correct)
    wanted: dict[str, dict[Key, str]] = defaultdict(dict)
    left, labels = _left_in(log, set(sheet.keys)), sheet.table.text("state", required=False)
    moved = []
    for row, (key, label) in enumerate(zip(sheet.keys, labels, strict=True)):
        with row_context(sheet.table, row):
            last = left.pop(key[0], None)
            state = log.choices.state(label) if label else _implied(log, key, last, correct)
            if _is_new(log, key, state, correct):
                if last not in (None, state) and not correct:
                    moved.append(f"{key[0]!r} was left {last!r}, and is now given as {state!r}")
                wanted[log.cohorts[key[0]]][key] = state
                log.decisions.pop(key, None)  # One that is being replaced is no longer pending.
    if moved:
        warnings.warn(
            f"the table differs from last season's outcomes for {counted(len(moved), 'unit')}: "
            f"{moved[0]}. If it is out of date, clear its column 'state' and ask again; "
            f"to replace these actions, {HOW_TO_CORRECT}",
            StateWarning,
            stacklevel=4,
        )
    if not wanted:
        return 0

    learner, decisions = check_trial_learner(log.learner, log.problem), log.by_cohort()
    served = 0
    with progress_bar("recommending", sum(map(len, wanted.values()))) as report:

        def on_unit(done: float) -> None:
            report(served + done)

        for cohort, states in wanted.items():
            keys = sorted(states)
            numbers = np.array([log.choices.states[states[key]] for key in keys])
            seed = round_seed(log.seed, cohort, log.n_recommended[cohort])
            pairs = allocate(learner, *log.knowledge(decisions[cohort]), numbers, seed, on_unit)
            for key, pair in zip(keys, pairs.tolist(), strict=True):
                log.add("recommended", key, Decision(*log.choices.labels[pair]))
            served += len(keys)
    return served


def _left_in(log: TrialLog, asked: set[Key]) -> dict[str, str | None]:
    """The state in which its latest season left each unit, if that is certain.

    Seasons are mere names. Only recommendations come in the order of time, so nothing is known of
    a unit whose latest entry had none, or of one that is asked about an earlier season.
    """
    advised, entered = defaultdict(list), {key[0]: key for key in log.decisions if key not in asked}
    for key in log.recommendations:
        advised[key[0]].append(key)
    left = {}
    for unit, keys in advised.items():
        earlier = keys[:-1] if keys[-1] in asked else keys
        if earlier and asked.isdisjoint(earlier) and entered.get(unit) == earlier[-1]:
            left[unit] = log.decisions[earlier[-1]].next_state
    return left


def _implied(log: TrialLog, key: Key, last: str | None, correct: bool) -> str:
    """The state that a blank cell stands for."""
    if key in log.recommendations and not (correct and last):
        return log.recommendations[key].state
    if last is None:
        raise ModelError(
            f"unit {key[0]!r} needs a state, since the trial does not know where its last season "
            "left it"
        )
    return last


def _is_new(log: TrialLog, key: Key, state: str, correct: bool) -> bool:
    """Whether a recommendation has to be made, and not just looked up."""
    stored = log.recommendations.get(key)
    if stored and stored.state == state:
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
