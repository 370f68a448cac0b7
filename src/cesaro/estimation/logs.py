"""Reading a log of transitions as numbered pairs and states."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro._util.labels import lookalikes, match
from cesaro.envs.assembly import assemble
from cesaro.errors import ModelError, unknown
from cesaro.estimation.episodes import restarts
from cesaro.formats._tabular import headings
from cesaro.formats._tabular.numbering import label_order, look_up
from cesaro.formats._tabular.reader import Table, read_table
from cesaro.formats._tabular.sheet import heading_key
from cesaro.formats.episodes import FLAGS, ending_columns, with_flag
from cesaro.model import check_range
from cesaro.model.mdp import MDP, Settings, check_steps
from cesaro.model.typed_labels import Labels
from cesaro.planning.frames import label_column

COLUMNS = ("state", "action", "reward", "next_state")
MAX_PAIRS = 10**7
"""The most state-action pairs, observed or not, that a log may imply."""

_GROUPS = {
    "season": "season|year|quarter|month|week|weekday|day|date|hour|time|timestamp|datetime|period",
    "unit": "unit|field|plot|farm|site|store|machine|device|vehicle|patient|subject|user|customer",
}
"""The optional columns that group the rows, and the headings that are taken for them."""
_RIVAL_ROWS = 10_000
"""The most rows that are searched for a second column of actions."""

Names = int | Sequence[object] | None


class TransitionLog(NamedTuple):
    """Observations, oldest first.

    Attributes:
        spaces: A model that gives the states, actions and labels. See `Sample`.
        pair, reward, next_state: The rows. A terminal row leads to the start of a new episode.
        reward_range: The declared range, else [0, 1] if the rewards fit, else None.
        numbered: Whether the user knows the number of every label: the labels were declared, or
            are 0, 1, 2 and so on.
        seasons, units: For each column of that kind, the number of each row's group.
        times: For each column of seasons that holds numbers or ISO dates, each row's value.
        terminated, truncated: The rows after which the process, or the record, is marked as ending.
        unused: The other columns, as Arrow arrays of text.
    """

    spaces: MDP
    pair: Ints
    reward: Floats
    next_state: Ints
    reward_range: tuple[float, float] | None
    numbered: bool
    seasons: list[Ints]
    units: list[Ints]
    times: list[Floats]
    terminated: Bools
    truncated: Bools
    unused: dict[str, Any]

    @property
    def state(self) -> Ints:
        """The state of each observation."""
        return self.spaces.pair_state[self.pair]

    @property
    def start(self) -> int:
        """The state of the first observation."""
        return int(self.spaces.pair_state[self.pair[0]])


def read_log(
    source: Any,
    states: Names = None,
    actions: Names = None,
    like: MDP | None = None,
    reward_range: Sequence[float] | None = None,
    encoding: str = "utf-8",
    columns: headings.Columns = None,
    sheet: str | None = None,
) -> TransitionLog:
    """Number a log's labels, and check its rewards. `estimate` explains the arguments."""
    recorded = _recorded_columns(source)
    table = read_table(
        recorded or source, COLUMNS, [*FLAGS, *_GROUPS], encoding, columns=columns, sheet=sheet
    )
    for column in FLAGS:
        table = with_flag(table, column, column)
    table, seasons, times = _groupings(table, "season")
    table, units, _ = _groupings(table, "unit")
    truncated = table.flags("truncated")
    terminated = table.flags("terminated") | (table.flags("done") & ~truncated)
    # What a terminal row gives as its next state is not used, and may be blank.
    going = table.select(~terminated) if terminated.any() else table
    if like is None:
        if recorded is not None:  # A run's numbers are its model's, even where it skipped some.
            states = _spanned(recorded, "state", "next_state") if states is None else states
            actions = _spanned(recorded, "action") if actions is None else actions
        spaces = _spaces(
            _labels(states, "states", (table, "state"), (going, "next_state")),
            _labels(actions, "actions", (table, "action")),
        )
    elif not isinstance(like, MDP) or states is not None or actions is not None:
        raise ModelError("like should be an MDP, and takes the place of states and actions")
    else:
        spaces = like if recorded else check_steps(like, "a log")
    # A recorded run holds numbers, whatever the model's labels.
    state_labels, pair_labels = labels_of(spaces, numbers=recorded is not None)
    state_names, pair_names = (None, None) if recorded else (spaces.state_names, spaces.pair_names)
    state, next_state = _known(table, "state", state_labels, state_names), np.full(len(table), -1)
    next_state[~terminated] = _known(going, "next_state", state_labels, state_names)
    pair = _pairs(table, spaces, state, pair_labels, pair_names)
    _refuse_unused(table, state, next_state, terminated | truncated)
    if terminated.any():
        next_state[terminated] = restarts(state, next_state, terminated, truncated)
    reward, bounds = _rewards(table, like, reward_range)
    table.warn_unused()
    numbered = like is not None or all(
        declared is not None or found == plain
        for declared, found, plain in zip(
            (states, actions), labels_of(spaces), labels_of(spaces, numbers=True), strict=True
        )
    )
    groups = seasons, units, times, terminated, truncated, dict(table.unused)
    return TransitionLog(spaces, pair, reward, next_state, bounds, numbered, *groups)


def _groupings(table: Table, kind: str) -> tuple[Table, list[Ints], list[Floats]]:
    """The table that uses its columns of seasons or of units, and each row's group in each.

    Groups are numbered by value if they are numbers or ISO dates, and else in order of appearance.
    The last result holds those values, for each column that has them.
    """
    columns = [kind] * (kind in table)
    for heading in list(table.unused):
        if re.fullmatch(f"({_GROUPS[kind]})(id|no|number|name)?", heading_key(heading)):
            table, columns = table.using(heading, heading), [*columns, heading]
    groupings, values = [], []
    for column in columns:
        texts, codes = table.fill_down(column).codes(column)
        dated = re.match(r"\d{4}-", texts[0])
        try:
            numbers = _seconds(texts) if dated else np.array(texts, float)
            order = np.argsort(numbers)
            values.append(numbers[codes])
        except ValueError:
            order = np.argsort(texts) if dated else np.arange(len(texts))
        groupings.append(np.argsort(order)[codes])
    return table, groupings, values


def _seconds(dates: Sequence[str]) -> Floats:
    """ISO dates or times as seconds since 1970. Other text raises a ValueError."""
    import pandas as pd

    times = pd.to_datetime(list(dates), format="ISO8601", utc=True)
    return np.asarray((times - pd.Timestamp(0, tz="UTC")).total_seconds(), float)


def _refuse_unused(table: Table, state: Ints, next_state: Ints, ended: Bools) -> None:
    """Refuse each unused column that would change the answer."""
    for heading in ending_columns(table, state, next_state, ended):
        raise ModelError(
            f"{table.name}: {heading!r:.60} seems to mark the ends of episodes. Name a column "
            "that is true where the process itself ends by columns=terminated:HEADING, or one "
            "that is true where only the record ends by columns=truncated:HEADING; to ignore "
            f"it, give columns={heading:.60}:"
        )
    for heading, cells in table.unused.items():
        lasts = headings.named([heading], headings.DURATION)
        counts = re.fullmatch("n|counts?|freq(uency)?", heading_key(heading))
        if (lasts or counts) and len(cells.unique()) > 1:
            raise ModelError(
                f"{table.name}: each row of a log is one step of equal length, so {heading!r:.60} "
                f"cannot be used; if it does not matter, ignore it with columns={heading:.60}:"
            )
    if table.unused:
        some_rows = np.arange(0, len(table), 1 + len(table) // _RIVAL_ROWS)
        table.select(some_rows).refuse_rivals("action")


def _rewards(
    table: Table, like: MDP | None, reward_range: Sequence[float] | None
) -> tuple[Floats, tuple[float, float] | None]:
    """The rewards, and their range if it is known."""
    reward = table.numbers("reward")
    if reward_range is None and like is not None and like.noise != "gaussian":
        reward_range = like.reward_range
    low, high = (0.0, 1.0) if reward_range is None else check_range(reward_range)
    outside = np.flatnonzero((reward < low) | (reward > high))
    if reward_range is None and (len(outside) or like is not None):
        return reward, None
    for row in outside[:1]:
        cause = f"the reward {reward[row]:g} is outside the reward_range [{low:g}, {high:g}]"
        raise table.error(row, cause)
    return reward, (low, high)


def labels_of(spaces: MDP, numbers: bool = False) -> tuple[list[str], list[str]]:
    """The label of each state and of each pair's action, or their numbers as text."""
    states, pairs = (None, None) if numbers else (spaces.state_labels, spaces.pair_labels)
    return (
        list(states or map(str, range(spaces.n_states))),
        list(pairs or map(str, spaces.actions.tolist())),
    )


def label_values(spaces: MDP) -> tuple[list[Any], list[Any]]:
    """`labels_of`, but with the labels of a model from rules as the Python values that they are."""
    states, pairs = (
        list(names.values) if names and names.typed else texts
        for names, texts in zip(
            (spaces.state_names, spaces.pair_names), labels_of(spaces), strict=True
        )
    )
    return states, pairs


def label_columns(spaces: MDP) -> dict[str, Any]:
    """The columns state and action of a frame that has a row for each pair."""
    states, actions = label_values(spaces)
    by_pair = [states[state] for state in spaces.pair_state.tolist()]
    return {"state": label_column(by_pair), "action": label_column(actions)}


def _recorded_columns(source: Any) -> dict[str, Any] | None:
    """The log of what `simulate` or `cesaro.gym.play` returned, or None for anything else."""
    if hasattr(source, "items") or not hasattr(source, "times"):
        return None
    if getattr(source, "log", None) is not None:
        return dict(source.log)
    if getattr(source, "states", None) is None:
        raise ModelError("this run kept no steps: run it with record=True")
    steps = source.states[:-1], source.actions, source.rewards, source.states[1:]
    return dict(zip(COLUMNS, steps, strict=True))


def _spanned(recorded: dict[str, Any], *columns: str) -> int:
    return 1 + max(int(np.max(recorded[column])) for column in columns)


def _spaces(state_labels: Sequence[object], action_labels: Sequence[object]) -> MDP:
    """A model in which every state has every action, and each action is a self-loop."""
    shape = len(state_labels), len(action_labels), 1
    if not 0 < shape[0] * shape[1] <= MAX_PAIRS:
        raise ModelError(
            f"{shape[0]:,} states with {shape[1]:,} actions should make 1 to {MAX_PAIRS:,} pairs; "
            "if actions differ by state, name them with like="
        )
    stay = np.broadcast_to(np.arange(shape[0])[:, None, None], shape)
    return assemble(stay, 1, 0, Settings(state_labels=state_labels, action_labels=action_labels))


def _labels(declared: Names, argument: str, *sources: tuple[Table, str]) -> Sequence[object]:
    """The declared labels, or else those in some columns."""
    if isinstance(declared, int | np.integer):
        return range(declared)
    if declared is not None:
        return declared
    seen: list[str] = []
    for table, column in sources:
        own = table.labels(column)[0]
        seen += [label for label, at in zip(own, match(own, seen), strict=True) if at < 0]
    if alike := lookalikes(seen):
        raise ModelError(
            f"the log has both {alike[0]!r:.60} and {alike[1]!r:.60}: spell them the same way or, "
            f"if they do differ, list all the labels in {argument}="
        )
    return [seen[place] for place in label_order(seen)]


def _known(table: Table, column: str, labels: Sequence[str], names: Labels | None) -> Ints:
    """The index in `labels` of each row's label, which must be there or spell a typed one."""
    places = look_up(table, column, labels)
    if names and names.typed and places.min(initial=0) < 0:
        (cells, codes), place_of = table.codes(column), {it: at for at, it in enumerate(labels)}
        spelt = np.array([place_of[names[at]] if at >= 0 else -1 for at in map(names.find, cells)])
        places = np.where(places < 0, spelt[codes], places)
    kind = column.removeprefix("next_")
    for row in np.flatnonzero(places < 0)[:1]:
        raise table.error(row, str(unknown(kind, table.cell(column, row), labels)))
    return places


def _pairs(
    table: Table, spaces: MDP, state: Ints, pair_labels: list[str], names: Labels | None
) -> Ints:
    """The pair of each row, which must exist."""
    code_of = {label: code for code, label in enumerate(dict.fromkeys(pair_labels))}
    keys = spaces.pair_state * len(code_of) + np.array([code_of[label] for label in pair_labels])
    wanted = state * len(code_of) + _known(table, "action", list(code_of), names)
    order = np.argsort(keys)
    pair: Ints = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    for row in np.flatnonzero(keys[pair] != wanted)[:1]:
        cause = f"state {table.cell('state', row)!r} has no action {table.cell('action', row)!r}"
        raise table.error(row, cause)
    return pair
