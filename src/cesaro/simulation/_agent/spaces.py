"""An agent's states and actions, as numbers or as the user's labels."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from numbers import Real
from operator import index
from typing import Any

import numpy as np
from pydantic import BaseModel

from cesaro._util import options
from cesaro._util.arrays import sizes_to_indptr
from cesaro._util.labels import canonical, match
from cesaro.errors import ModelError, unknown
from cesaro.model.typed_labels import text_of

MAX_PAIRS = 10**8
"""The most state-action pairs that an `Agent` takes."""

Actions = Iterable[Any] | Mapping[Any, Iterable[Any]]


class Description(BaseModel):
    """States and actions as JSON values. `actions` holds one list, or one for each state."""

    n_states: int | None
    states: list[Any] | None
    n_actions: int | list[int] | None
    actions: list[list[Any]] | None

    def arguments(self) -> dict[str, Any]:
        """The arguments of `Spaces`."""
        lists = self.actions
        if lists and len(lists) > 1:
            states = map(_checked, self.states or range(len(lists)))
            return dict(self, actions=dict(zip(states, lists, strict=False)))
        return dict(self, actions=lists and lists[0])


class LabelIndex:
    """Distinct labels in order. Each is any hashable value.

    Attributes:
        stored: The labels as a file holds them.
    """

    def __init__(self, kind: str, labels: Iterable[Any]) -> None:
        if isinstance(labels, str | Set | Mapping) or not isinstance(labels, Iterable):
            raise ModelError(f"the {kind}s are {labels!r:.60}, but should be a list of labels")
        self._kind, self.labels = kind, [_checked(label) for label in labels]
        self.stored = list(map(_stored, self.labels))
        self._numbers = {label: number for number, label in enumerate(self.labels)}
        self._texts = list(map(str, self.stored))
        if not 0 < len(self.labels) == len(self._numbers) == len(set(map(canonical, self._texts))):
            raise ModelError(
                f"the {kind}s {self.labels!r:.60} should be one or more, all different"
            )

    def number(self, label: Any) -> int:
        """The index of a label."""
        try:
            return self._numbers[label]
        except (KeyError, TypeError):
            if (number := match([_stored(label)], self._texts)[0]) < 0:
                raise unknown(self._kind, label, self._texts) from None
            return number


class Spaces:
    """The states of an agent, and the actions of each. `Agent` explains the arguments.

    Attributes:
        state_ptr: State s owns the pairs ``state_ptr[s]:state_ptr[s + 1]``.
        states: The labels of the states, or None if they are numbered.
        actions: The labels of each state's actions, or None if they are numbered.
        is_stored_exactly: Whether a file gives back labels that equal these.
    """

    def __init__(
        self,
        n_states: int | None,
        n_actions: int | Sequence[int] | None,
        states: Iterable[Any] | None,
        actions: Actions | None,
    ) -> None:
        if (n_states is None) == (states is None) or (n_actions is None) == (actions is None):
            raise ModelError("give either n_states or states, and either n_actions or actions")
        if np.ndim(np.array(n_states, object)):
            raise ModelError("n_states should be a number; give labels as states= and actions=")
        self.states = None if states is None else LabelIndex("state", states)
        count = len(self.states.labels) if self.states else n_states
        self.n_states: int = options.check("n_states", count, options.Count)
        own = None if actions is None else self._action_labels(actions)
        given: Any = n_actions if own is None else [len(it.labels) for it in own]
        shared = np.ndim(given) == 0 if own is None else len(own) == 1
        sizes = options.check("n_actions", np.ravel(given).tolist(), list[options.Count])
        if not shared and len(sizes) != self.n_states:
            raise ModelError(f"n_actions has {len(sizes)} entries, expected one for each state")
        if (n_pairs := sum(sizes) * (self.n_states if shared else 1)) > MAX_PAIRS:
            raise ModelError(f"{n_pairs:,} state-action pairs are past the limit of {MAX_PAIRS:,}")
        self.actions = own * self.n_states if own and shared else own
        self.state_ptr: list[int] = sizes_to_indptr(np.broadcast_to(sizes, self.n_states)).tolist()
        listed = filter(None, [self.states, *(own or ())])
        self.is_stored_exactly = all(it.stored == it.labels for it in listed)
        self.description = Description(
            n_states=None if self.states else self.n_states,
            states=self.states.stored if self.states else None,
            n_actions=None if own else sizes[0] if shared else sizes,
            actions=[it.stored for it in own] if own else None,
        )

    def _action_labels(self, actions: Actions) -> list[LabelIndex]:
        if not isinstance(actions, Mapping):
            return [LabelIndex("action", actions)]
        by_state = {self.state(state): LabelIndex("action", own) for state, own in actions.items()}
        if len(by_state) < self.n_states:
            lacking = next(it for it in range(self.n_states) if it not in by_state)
            label = self.states.labels[lacking] if self.states else lacking
            raise ModelError(f"actions has no entry for the state {label!r}")
        return [by_state[state] for state in range(self.n_states)]

    def state(self, given: Any, kind: str = "state") -> int:
        """The number of a state."""
        return self.states.number(given) if self.states else _number(kind, given, self.n_states)

    def action(self, state: int, given: Any) -> int:
        """The number of an action within the state with this number."""
        if self.actions:
            try:
                return self.actions[state].number(given)
            except ModelError as error:
                label = self.states.labels[state] if self.states else state
                raise ModelError(f"in the state {label!r}: {error}") from None
        return _number("action", given, self.state_ptr[state + 1] - self.state_ptr[state])


def _number(kind: str, value: Any, count: int) -> int:
    try:
        if 0 <= (number := index(value)) < count:
            return int(number)
    except TypeError:
        pass
    raise ModelError(f"the {kind} is {value!r}, but should be an integer from 0 to {count - 1}")


def _checked(label: Any) -> Any:
    """A label with tuples for its lists, and Python's scalars for NumPy's."""
    if isinstance(label, np.generic):
        label = label.item()
    if type(label) in (tuple, list):
        return tuple(map(_checked, label))
    if not isinstance(label, Hashable) or (isinstance(label, Real) and not math.isfinite(label)):
        raise ModelError(f"the label {label!r:.60} should be hashable, and finite if a number")
    return label


def _stored(label: Any) -> Any:
    """A label in a form that JSON can hold: text, a number, None, or a tuple of those."""
    if isinstance(label, tuple):
        return tuple(map(_stored, label))
    if isinstance(label, np.generic):
        label = label.item()
    if label is None or isinstance(label, str | int):
        return label
    return float(label) if isinstance(label, Real) else text_of(label)
