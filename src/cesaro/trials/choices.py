"""A trial's states and actions, in the user's own words and as numbers."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from cesaro._util.arrays import sizes_to_indptr
from cesaro._util.labels import canonical, lookalikes, match
from cesaro.errors import ModelError, unknown
from cesaro.formats._tabular.reader import Table
from cesaro.model import MDP
from cesaro.trials._inference.data import SEASON_RISK, Design

MAX_PAIRS = 100_000
"""The most state-action pairs that a trial may have."""

Pair = tuple[str, str]
"""The labels of a state and of one of its actions."""


class Choices:
    """The states of a trial, and the actions open in each.

    Attributes:
        actions: Each state's actions.
        states: The number of each state.
        pairs: The number of each (state, action).
        action_numbers: The number of each action, whatever its state.
    """

    def __init__(self, pairs: Iterable[Pair]) -> None:
        self.actions: dict[str, list[str]] = {}
        for state, action in dict.fromkeys(pairs):
            self.actions.setdefault(state, []).append(action)
        self.states = {state: number for number, state in enumerate(self.actions)}
        ordered = ((state, action) for state, own in self.actions.items() for action in own)
        self.pairs = {pair: number for number, pair in enumerate(ordered)}
        names = dict.fromkeys(action for _, action in self.pairs)
        self.action_numbers = {action: number for number, action in enumerate(names)}

    @cached_property
    def labels(self) -> list[Pair]:
        """The state and the action of each pair."""
        return list(self.pairs)

    @cached_property
    def only_state(self) -> str | None:
        """The state of a trial that has just one, which no table then needs to give."""
        return next(iter(self.states)) if len(self.states) == 1 else None

    def design(
        self,
        reward_range: tuple[float, float],
        control: str | None,
        control_share: float,
        retired: Collection[Pair] = (),
        season_risk: float = SEASON_RISK,
    ) -> Design:
        """The choices as numbers."""
        return Design(
            state_ptr=sizes_to_indptr(np.array(list(map(len, self.actions.values())))),
            action=np.array([self.action_numbers[action] for _, action in self.pairs]),
            offered=np.array([pair not in retired for pair in self.pairs]),
            reward_range=reward_range,
            control=-1 if control is None else self.action_numbers[control],
            control_share=control_share,
            season_risk=season_risk,
        )

    def refuse_lookalikes(self) -> None:
        """Refuse two states, or two actions of a state, that may be one label typed in two ways."""
        for labels in (self.states, *self.actions.values()):
            if alike := lookalikes(labels):
                raise ModelError(
                    f"{alike[0]!r} and {alike[1]!r} are too alike: spell them the same way or, if "
                    "they do differ, rename one"
                )

    def state(self, label: str, kind: str = "state") -> str:
        """The state that a label stands for. `kind` is what an error message calls it."""
        return label if label in self.states else _matched(kind, label, list(self.states))

    def action(self, state: str, label: str) -> str:
        """The action of a state that a label stands for."""
        if (state, label) in self.pairs:
            return label
        own = self.actions[state]
        if label in self.action_numbers and match([label], own, retyped=True)[0] < 0:
            raise ModelError(
                f"{label!r} is not open in the state {state!r}, whose actions are {', '.join(own)}"
            )
        return _matched("action", label, own)

    def any_action(self, label: object) -> str:
        """The action, of any state, that a label stands for."""
        return _matched("action", canonical(label), list(self.action_numbers))


def _matched(kind: str, label: str, known: list[str]) -> str:
    (index,) = match([label], known, retyped=True)
    if index < 0:
        raise unknown(kind, label, known)
    return known[index]


def label_list(name: str, labels: Iterable[object]) -> list[str]:
    """The labels of an argument called `name`, as text."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise ModelError(f"{name} is {labels!r:.60}, but should be a list of names")
    texts = list(map(canonical, labels))
    if not texts or not all(texts):
        raise ModelError(f"{name} should list at least one name, and no blank ones")
    return texts


def model_pairs(mdp: MDP) -> list[Pair]:
    """The labels of a model's pairs, in order."""
    states = map(mdp.state_label, mdp.pair_state.tolist())
    return list(zip(states, map(mdp.action_label, range(mdp.n_pairs)), strict=True))


def read_pairs(
    choices: Any,
    states: Iterable[object] | None,
    actions: Iterable[object] | None,
    read: Callable[[Any, Sequence[str]], Table],
) -> list[Pair]:
    """The pairs of a table, a model, or lists of states and actions. `read` reads a table."""
    if choices is None and actions is not None:
        states = label_list("states", ["all"] if states is None else states)
        actions = label_list("actions", actions)
        check_size(len(states) * len(actions))
        return list(product(states, actions))
    if choices is None or states is not None or actions is not None:
        raise ModelError("give either a table of states and actions, or the actions and any states")
    if isinstance(choices, MDP):
        check_size(choices.n_pairs)
        return [(canonical(state), canonical(action)) for state, action in model_pairs(choices)]
    # A model's table serves too, and the manual says that its numbers are not used.
    table = read(choices, ("state", "action"))
    columns = (table.labels(column) for column in ("state", "action"))
    texts = ([labels[code] for code in codes] for labels, (codes,) in columns)
    pairs: list[Pair] = list(dict.fromkeys(zip(*texts, strict=True)))
    check_size(len(pairs))
    if "probability" not in table.unused:
        table.warn_unused()
    return pairs


def check_size(n_pairs: int) -> None:
    """Refuse a trial with too many pairs."""
    if n_pairs > MAX_PAIRS:
        raise ModelError(
            f"{n_pairs:,} state-action pairs are past a trial's limit of {MAX_PAIRS:,}"
        )
