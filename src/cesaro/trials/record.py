"""Taking in a table of outcomes, and corrections."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache

from cesaro._util import text
from cesaro._util.labels import loose
from cesaro.errors import ModelError
from cesaro.formats._tabular.headings import how_to_choose
from cesaro.formats._tabular.reader import Table
from cesaro.formats._tabular.sheet import heading_key
from cesaro.trials._storage.log import HOW_TO_CORRECT, Decision, Key, TrialLog, named
from cesaro.trials.changes import Change, changes_between, listing, shown
from cesaro.trials.seasons import one_contains_other
from cesaro.trials.sheets import TrialSheet, row_context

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
        changes: Each value that was replaced, with the states of later seasons that followed.
        outdated: The changes that were not made, as they would undo an earlier correction.
        dry_run: Whether the trial was left as it was, so that all this only would have happened.
        new_seasons: The seasons that the trial had not met, which may be misnamed.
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
    changes: tuple[Change, ...] = ()
    outdated: tuple[Change, ...] = ()
    dry_run: bool = False
    new_seasons: tuple[str, ...] = ()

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
        lines = ["Dry run: nothing was changed. This is what recording would do."] * self.dry_run
        lines.append(f"New outcomes: {self.new:,}")
        lines += [f"{note}: {count:,}" for note, count in notes.items() if count]
        lines += [f"The table has no column {it!r}, so {_IF_ABSENT[it]}." for it in self.absent]
        for kind, new in ("Units", self.newcomers), ("Seasons", self.new_seasons):
            names = ", ".join(new[:10]) + (", ..." if new[10:] else "")
            lines += [f"{kind} that are new to this trial: {text.terminal(names)}"] * bool(new)
        lines += listing("Changes", self.changes)
        lines += listing(
            "Not changed, as this would undo a correction (to undo it, correct those rows alone)",
            self.outdated,
        )
        return "\n".join([*lines, f"Decisions still pending: {self.pending:,}"])


def record(log: TrialLog, sheet: TrialSheet, correct: bool) -> Receipt:
    """Add a sheet's outcomes to the log."""
    table = sheet.table
    states, actions, next_states = (
        table.text(column, required=False) for column in ("state", "action", "next_state")
    )
    rewards = [None if math.isnan(it) else it for it in table.numbers("reward", math.nan).tolist()]
    rows = list(zip(states, actions, rewards, next_states, strict=True))
    sheet.refuse_repeats(rows)
    newcomers = tuple(dict.fromkeys(unit for unit, _ in sheet.keys if unit not in log.cohorts))
    changes = sheet.enrol(correct)
    counts = Counter(moved=len(changes))
    told = []
    for row, (key, cells) in enumerate(zip(sheet.keys, rows, strict=True)):
        with row_context(table, row):
            told.append(_filled_in(log, key, *cells))
    if not correct:
        _refuse_copied_season(log, dict(zip(sheet.keys, told, strict=True)), table.name)

    # A table that holds nothing but earlier values is meant to restore them. Any other is an old
    # copy of a sheet, from before those values were corrected.
    undoing = [_undone(log, key, it) for key, it in zip(sheet.keys, told, strict=True)]
    outdated = [] if all(undoing) or not correct else [it for own in undoing for it in own]
    for row, (key, decision) in enumerate(zip(sheet.keys, told, strict=True)):
        if outdated and undoing[row]:
            decision = decision._replace(**{it.column: it.old for it in undoing[row]})  # type: ignore[arg-type]
        with row_context(table, row):
            counts.update(_merge(log, key, decision, correct, changes))
    changes += _carry_forward(log, [it for it in changes if it.column == "next_state"])
    needed = [it for it in _IF_ABSENT if it != "next_state" or not log.choices.only_state]
    return Receipt(
        **counts,  # type: ignore[arg-type]
        pending=sum(not it.complete for it in log.decisions.values()),
        newcomers=newcomers,
        absent=tuple(column for column in needed if column not in table),
        changes=tuple(changes),
        outdated=tuple(outdated),
        new_seasons=sheet.new_seasons,
    )


def refuse_other_actions(log: TrialLog, table: Table, chosen: str | None) -> None:
    """Refuse an unused column of actions, which may say what was really done in any language.

    A heading that the user has just `chosen` stands, unless another adds to it, as "Crop sown"
    does to "Crop".
    """
    names = {loose(action) for action in log.choices.action_numbers}
    own = heading_key(chosen or "action")
    if own == "action" or any(own in heading_key(it) for it in table.unused):
        table.refuse_rivals("action", names)
    if "action" in table or all(name.isdecimal() for name in names):
        return
    for heading, cells in table.unused.items():
        if names.issuperset(filter(None, map(loose, cells.unique().to_pylist()))):
            raise ModelError(
                f"{table.name}: there is no column 'action', but {heading!r:.60} holds actions. "
                + how_to_choose("action", heading)
            )


def _filled_in(
    log: TrialLog, key: Key, state: str, action: str, reward: float | None, next_state: str
) -> Decision:
    """A row in the trial's own spelling, with the state and action on file if it has none."""
    known = log.decisions.get(key) or log.recommendations.get(key)
    only_state = log.choices.only_state
    state = log.choices.state(state) if state else ""
    if known:
        # A plan that was printed before its state followed a correction still has the old state.
        state = known.state if not state or state in log.carried.get(key, ()) else state
        action = action or known.action
    elif not ((state := state or only_state or "") and action):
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
    following = None if reward is None else only_state
    following = log.choices.state(next_state, "next state") if next_state else following
    return Decision(state, log.choices.action(state, action), reward, following)


def _refuse_copied_season(log: TrialLog, told: dict[Key, Decision], name: str) -> None:
    """Refuse new rewards whose rows repeat those of another season, as they would count twice.

    Equal rows can be chance. So the seasons' names must be alike, or the rows must hold three
    rewards beyond one for each pair, or they must repeat eight actions that were drawn.
    A copy may be older or newer than the file, so values count as they were before a correction
    too, and under a like name that had no recommendations, half the rows are enough.
    """
    fresh: dict[str, dict[str, Decision]] = defaultdict(dict)
    for key, decision in told.items():
        known = log.decisions.get(key)
        if decision.reward is not None and (known is None or known.reward is None):
            fresh[key[1]][key[0]] = decision
    same: dict[tuple[str, str], set[str]] = defaultdict(set)

    @cache
    def by_row(unit: str) -> dict[object, list[str]]:
        """A unit's seasons by their reward or, where that is awaited, their state and action."""
        seasons: dict[object, list[str]] = defaultdict(list)
        for season, it in log.seasons_of(unit).items():
            for version in it, *log.superseded.get((unit, season), ()):
                seasons[version[:2] if version.reward is None else version.reward].append(season)
        return seasons

    asked = {it for it, rows in fresh.items() for unit in rows if (unit, it) in log.recommendations}
    for season, rows in fresh.items():
        for unit in list(rows)[:50]:
            waiting = [] if season in asked else by_row(unit).get(rows[unit][:2], [])
            for other in (*waiting, *by_row(unit).get(rows[unit].reward, [])[-50:]):
                if other != season:
                    same[season, other].add(unit)
    for (season, other), units in same.items():
        alike = one_contains_other(season, other)
        needed = 0.5 if alike and season not in asked else 0.9
        if len(units) < needed * min(len(fresh[season]), 50):
            continue
        equal = [log.decisions[unit, other] for unit in units]
        n_pairs = len({it[:2] for it in equal})
        paid = (unit for unit, it in zip(units, equal, strict=True) if it.reward is not None)
        varied = len({fresh[season][unit].reward for unit in paid}) >= n_pairs + 3
        drawn = sum(it.reward is None for it in equal) >= 8 and len({it[1] for it in equal}) > 1
        if varied or drawn or alike:
            raise ModelError(
                f"{name}: its rows for the season {season!r} repeat those on file for {other!r}, "
                f"and would count twice. Check the season; if it is right, {HOW_TO_CORRECT}"
            )


def _undone(log: TrialLog, key: Key, told: Decision) -> list[Change]:
    """The changes by which a row would restore values that were corrected."""
    if key not in log.superseded or key not in log.decisions:
        return []
    return [
        change
        for change in changes_between(key, log.decisions[key], told)
        if any(getattr(old, change.column) == change.new for old in log.superseded[key])
    ]


def _merge(
    log: TrialLog, key: Key, told: Decision, correct: bool, changes: list[Change]
) -> list[str]:
    """Merge one row with what is on file, add to `changes`, and name its counts in `Receipt`."""
    known, recommended = log.decisions.get(key), log.recommendations.get(key)
    no_result = told.reward is None and told.next_state is None
    if key in log.withdrawn and no_result:
        return ["blank"]
    conflicts = [Change(*key, "withdrawn", "yes", "no")] * (key in log.withdrawn)
    if known:
        told = told._replace(
            reward=known.reward if told.reward is None else told.reward,
            next_state=told.next_state or known.next_state,
        )
        if told == known:
            return ["blank" if no_result else "repeated"]
        # A recommendation does not bind: the user is free to have taken another action.
        differences = changes_between(key, known, told)
        conflicts = [it for it in differences if it.column != "action" or key in log.reported]
    if conflicts and not correct:
        raise _conflict_error(log, key, told, conflicts[0])
    changes += conflicts
    log.add("corrected" if conflicts else "recorded", key, told)
    counts = ["corrected" if conflicts else "new" if told.complete else "partial"]
    if recommended is None:
        return [*counts, "unrecommended"]
    return [*counts, "overruled"] if recommended.action != told.action else counts


def _conflict_error(log: TrialLog, key: Key, told: Decision, change: Change) -> ModelError:
    cause = f"{named(key)} was withdrawn"
    if change.column != "withdrawn":
        old, new = (
            repr(it) if isinstance(it, str) else shown(it) for it in (change.old, change.new)
        )
        column = change.column.replace("_", " ")
        cause = f"{named(key)} has the {column} {old} on file, but {new} here"
    if change in _undone(log, key, told):
        return ModelError(f"{cause}, as it was before a correction; bring the table up to date")
    return ModelError(f"{cause}; if this row is right, {HOW_TO_CORRECT}")


def _carry_forward(log: TrialLog, corrections: list[Change]) -> list[Change]:
    """Give each corrected next state to the unit's next season, if that began in the old one."""
    if not corrections:
        return []
    (position, dated), changes = log.calendar(), []
    for change in corrections:
        unit = change.unit
        seasons = [it for it in log.seasons_of(unit) if dated or (unit, it) in log.recommendations]
        later = [it for it in seasons if position[it] > position[change.season]]
        if not later or change.season not in seasons:
            continue
        key, state = (unit, min(later, key=position.__getitem__)), str(change.new)
        if (following := log.decisions[key]).state != change.old:
            continue
        if (state, following.action) not in log.choices.pairs:
            raise ModelError(
                f"{named(key)} would then begin in {state!r}, where its action "
                f"{following.action!r} is not open; correct that season in the same table, or "
                "withdraw it"
            )
        log.add("carried", key, following._replace(state=state))
        changes.append(replace(change, season=key[1], column="state", follows=True))
    return changes
