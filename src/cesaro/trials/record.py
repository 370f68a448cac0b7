"""Taking in a table of outcomes."""

import math
from collections import Counter
from dataclasses import dataclass

from cesaro._util import text
from cesaro.errors import ModelError
from cesaro.trials._storage.log import HOW_TO_CORRECT, Decision, Key, TrialLog, named
from cesaro.trials.sheets import Sheet, row_context

_IF_ABSENT = {
    "action": "the actions on file were taken to be the ones carried out",
    "reward": "no reward was read",
    "next_state": "no next state was read",
}


@dataclass(frozen=True)
class Receipt:
    """What became of the rows of a table of outcomes. The first five counts add up to the rows.

    Attributes:
        new: Outcomes that are now complete.
        partial: Rows that told something new, but still lack the reward or the next state.
        corrected: Rows that replaced an earlier entry.
        repeated: Rows that were known already, and count once.
        blank: Rows with no result yet.
        overruled: Of the rows taken in, those whose action is not the recommended one.
        unrecommended: Of the rows taken in, those that had no recommendation.
        moved: Units that changed cohort.
        pending: The trial's decisions that still wait for their outcome.
        newcomers: The units that the trial had not met, which may be mistyped names.
        absent: Those of the columns `action`, `reward` and `next_state` that the table lacks.
    """

    new: int = 0
    partial: int = 0
    corrected: int = 0
    repeated: int = 0
    blank: int = 0
    overruled: int = 0
    unrecommended: int = 0
    moved: int = 0
    pending: int = 0
    newcomers: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()

    def __str__(self) -> str:
        notes = {
            "Rows that still lack a reward or a next state, kept until it comes": self.partial,
            "Entries corrected (the old ones stay in the history)": self.corrected,
            "Rows recorded before, which count once": self.repeated,
            "Rows with no result yet": self.blank,
            "Rows with another action than the recommended one": self.overruled,
            "Rows for a unit and season that had no recommendation": self.unrecommended,
            "Units moved to another cohort": self.moved,
        }
        lines = [f"{note}: {count:,}" for note, count in notes.items() if count]
        lines += [f"The table has no column {it!r}, so {_IF_ABSENT[it]}." for it in self.absent]
        if self.newcomers:
            names = ", ".join(self.newcomers[:10]) + (", ..." if self.newcomers[10:] else "")
            lines.append(f"Units that are new to this trial: {text.terminal(names)}")
        return "\n".join(
            [f"New outcomes: {self.new:,}", *lines, f"Decisions still pending: {self.pending:,}"]
        )


def record(log: TrialLog, sheet: Sheet, correct: bool) -> Receipt:
    """Add a sheet's outcomes to the log."""
    table = sheet.table
    states, actions, next_states = (
        table.text(column, required=False) for column in ("state", "action", "next_state")
    )
    rewards = [None if math.isnan(it) else it for it in table.numbers("reward", math.nan).tolist()]
    rows = list(zip(states, actions, rewards, next_states, strict=True))
    sheet.refuse_repeats(rows)
    newcomers = tuple(dict.fromkeys(unit for unit, _ in sheet.keys if unit not in log.cohorts))
    counts = Counter(moved=sheet.enrol(correct))
    for row, (key, cells) in enumerate(zip(sheet.keys, rows, strict=True)):
        with row_context(sheet.table, row):
            counts.update(_take(log, key, _filled_in(log, key, *cells), correct))
    pending = sum(not it.complete for it in log.decisions.values())
    absent = tuple(column for column in _IF_ABSENT if column not in table)
    return Receipt(**counts, pending=pending, newcomers=newcomers, absent=absent)


def _filled_in(
    log: TrialLog, key: Key, state: str, action: str, reward: float | None, next_state: str
) -> Decision:
    """A row in the trial's own spelling, with the state and action on file if it has none."""
    known = log.decisions.get(key) or log.recommendations.get(key)
    if known:
        state, action = state or known.state, action or known.action
    elif not (state and action):
        raise ModelError(
            f"nothing was recommended for {named(key)}; check the unit and the season, or give "
            "the state that it was in and the action that was taken"
        )
    low, high = log.reward_range
    if reward is not None and not low <= reward <= high:
        raise ModelError(
            f"the reward {reward:.15g} is outside this trial's range, {low:.15g} to {high:.15g}; "
            "if it is right, widen the range with 'cesaro trial amend'"
        )
    state = log.choices.state(state)
    following = log.choices.state(next_state, "next state") if next_state else None
    return Decision(state, log.choices.action(state, action), reward, following)


def _take(log: TrialLog, key: Key, told: Decision, correct: bool) -> list[str]:
    """Merge one row with what is on file, and name the counts of `Receipt` that it adds to."""
    known, advice = log.decisions.get(key), log.recommendations.get(key)
    resultless = told.reward is None and told.next_state is None
    if key in log.withdrawn and resultless:
        return ["blank"]
    if known:
        told = told._replace(
            reward=known.reward if told.reward is None else told.reward,
            next_state=told.next_state or known.next_state,
        )
    if told == known:
        return ["blank" if resultless else "repeated"]
    if (conflict := _conflict(log, key, told)) and not correct:
        raise ModelError(f"{conflict}; if this row is right, {HOW_TO_CORRECT}")
    log.add("corrected" if conflict else "recorded", key, told)
    counts = ["corrected" if conflict else "new" if told.complete else "partial"]
    if advice is None:
        return [*counts, "unrecommended"]
    return [*counts, "overruled"] if advice.action != told.action else counts


def _conflict(log: TrialLog, key: Key, told: Decision) -> str | None:
    if key in log.withdrawn:
        return f"{named(key)} was withdrawn"
    for field, old, new in zip(Decision._fields, log.decisions.get(key, ()), told, strict=False):
        # A recommendation does not bind: the user is free to have taken another action.
        if old not in (None, new) and (field != "action" or key in log.reported):
            old, new = (f"{it:.15g}" if isinstance(it, float) else repr(it) for it in (old, new))
            return f"{named(key)} has the {field.replace('_', ' ')} {old} on file, but {new} here"
    return None
