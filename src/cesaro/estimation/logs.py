"""Reading a log of transitions as numbered pairs and states."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.envs.assembly import assemble
from cesaro.errors import ModelError, unknown
from cesaro.formats._tabular.numbering import label_order, look_up
from cesaro.formats._tabular.reader import Table, read_table
from cesaro.model import check_range
from cesaro.model.mdp import MDP, Settings

COLUMNS = ("state", "action", "reward", "next_state")
MAX_PAIRS = 10**7
"""The most state-action pairs, observed or not, that a log may imply."""

Names = int | Sequence[object] | None


class TransitionLog(NamedTuple):
    """Observations, oldest first.

    Attributes:
        frame: A model of which only the states, actions and labels count.
        reward_range: The declared range, else [0, 1] if the rewards fit, else None.
    """

    frame: MDP
    pair: Ints
    reward: Floats
    next_state: Ints
    reward_range: tuple[float, float] | None

    @property
    def state(self) -> Ints:
        """The state of each observation."""
        return self.frame.pair_state[self.pair]


def read_log(
    source: Any,
    like: MDP | None,
    states: Names,
    actions: Names,
    reward_range: Sequence[float] | None,
    encoding: str,
) -> TransitionLog:
    """Number a log's labels, and check its rewards. `estimate` explains the arguments."""
    recorded = _recorded_columns(source)
    table = read_table(recorded or source, COLUMNS, encoding=encoding)
    if like is None:
        if recorded is not None:  # A run's numbers are its model's, even where it skipped some.
            states = _spanned(recorded, "state", "next_state") if states is None else states
            actions = _spanned(recorded, "action") if actions is None else actions
        frame = _frame(table, states, actions)
    elif not isinstance(like, MDP) or states is not None or actions is not None:
        raise ModelError("like should be an MDP, and takes the place of states and actions")
    else:
        frame = like
    # A recorded run holds numbers, whatever the model's labels.
    state_labels, pair_labels = labels_of(frame, numbers=recorded is not None)
    state, next_state = (_known(table, it, "state", state_labels) for it in ("state", "next_state"))
    pair = _pairs(table, frame, state, pair_labels)

    reward = table.numbers("reward")
    if reward_range is None and like is not None and like.noise != "gaussian":
        reward_range = like.reward_range
    low, high = (0.0, 1.0) if reward_range is None else check_range(reward_range)
    outside = np.flatnonzero((reward < low) | (reward > high))
    if reward_range is None and (len(outside) or like is not None):
        return TransitionLog(frame, pair, reward, next_state, None)
    for row in outside[:1]:
        cause = f"the reward {reward[row]:g} is outside the reward_range [{low:g}, {high:g}]"
        raise table.error(row, cause)
    return TransitionLog(frame, pair, reward, next_state, (low, high))


def labels_of(frame: MDP, numbers: bool = False) -> tuple[list[str], list[str]]:
    """The label of each state and of each pair's action, or their numbers as text."""
    states, pairs = (None, None) if numbers else (frame.state_labels, frame.pair_labels)
    return (
        list(states or map(str, range(frame.n_states))),
        list(pairs or map(str, frame.actions.tolist())),
    )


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


def _frame(table: Table, states: Names, actions: Names) -> MDP:
    """A model in which every state has every action, and nothing happens."""
    state_labels = _labels(table, states, "state", "next_state")
    action_labels = _labels(table, actions, "action")
    shape = len(state_labels), len(action_labels), 1
    if not 0 < shape[0] * shape[1] <= MAX_PAIRS:
        raise ModelError(
            f"{shape[0]:,} states with {shape[1]:,} actions should make 1 to {MAX_PAIRS:,} pairs; "
            "if actions differ by state, name them with like="
        )
    stay = np.broadcast_to(np.arange(shape[0])[:, None, None], shape)
    return assemble(stay, 1, 0, Settings(state_labels=state_labels, action_labels=action_labels))


def _labels(table: Table, declared: Names, *columns: str) -> Any:
    if isinstance(declared, int | np.integer):
        return range(declared)
    if declared is not None:
        return declared
    seen = list(dict.fromkeys(label for column in columns for label in table.codes(column)[0]))
    spelt: dict[str, str] = {}
    for label in seen:
        first = spelt.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if first != label:
            raise ModelError(
                f"the log has both {first!r:.60} and {label!r:.60}: spell them the same way or, "
                f"if they do differ, list all the labels in {columns[0]}s="
            )
    return [seen[place] for place in label_order(seen)]


def _known(table: Table, column: str, kind: str, labels: Sequence[str]) -> Ints:
    places = look_up(table, column, labels)
    for row in np.flatnonzero(places < 0)[:1]:
        raise table.error(row, str(unknown(kind, table.cell(column, row), labels)))
    return places


def _pairs(table: Table, frame: MDP, state: Ints, pair_labels: list[str]) -> Ints:
    code_of = {label: code for code, label in enumerate(dict.fromkeys(pair_labels))}
    keys = frame.pair_state * len(code_of) + np.array([code_of[label] for label in pair_labels])
    wanted = state * len(code_of) + _known(table, "action", "action", list(code_of))
    order = np.argsort(keys)
    pair: Ints = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    for row in np.flatnonzero(keys[pair] != wanted)[:1]:
        cause = f"state {table.cell('state', row)!r} has no action {table.cell('action', row)!r}"
        raise table.error(row, cause)
    return pair
