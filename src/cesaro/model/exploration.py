"""The rows of a model that is stated as rules, by breadth-first search from its start.

States are numbered as they are found, or by value if all are whole numbers. An action has one
number in all states. No action's number is another's label, so a number is never ambiguous.
"""

import struct
import sys
from collections.abc import Callable, Hashable, Iterable, KeysView, Mapping, Set, Sized
from enum import EnumType
from itertools import chain, count
from typing import Any, NoReturn

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import Floats, Ints, index_in_row, row_indices, sizes_to_indptr
from cesaro._util.counter import ProgressCounter
from cesaro._util.exceptions import explain
from cesaro._util.memory import check_memory
from cesaro.errors import ModelError
from cesaro.model.layouts import RawRows
from cesaro.model.rows import row_of
from cesaro.model.typed_labels import Labels, text_of

MAX_STATES = 2_000_000
"""The default number of states past which a search stops."""

Actions = Callable[[Any], Iterable[Hashable]] | Iterable[Hashable]
Rule = Callable[[Any, Any], Any]

_BYTES_PER_OUTCOME = 140
_IN_ORDER = frozenset({list, range})
_ROUNDING = 4 * sys.float_info.epsilon


class _Mistake(Exception):
    """A fault in what a rule returned, to which the search adds the state and the action."""


def explore(
    start: Any,
    actions: Actions,
    outcomes: Rule,
    max_states: int,
    settings: dict[str, Any],
    reward_rate: Rule | None = None,
) -> tuple[RawRows, dict[str, Any]]:
    """A model's rows, and `settings` with its start and labels.

    Given a `reward_rate`, the outcomes have rates in the place of probabilities.
    """
    for key in settings.keys() & {"state_labels", "action_labels", "timing"}:
        raise ModelError(f"{key} cannot be given, as it follows from the rules")
    if not callable(outcomes) or not (reward_rate is None or callable(reward_rate)):
        raise ModelError("the rules should be functions of a state and an action")
    first = dict(start) if isinstance(start, Mapping) else {_hashable_start(start): 1.0}
    if isinstance(actions, Mapping):
        raise ModelError(
            "actions is a dict: pass actions.get for a list by state, or list(actions)"
        )
    if not callable(actions) or isinstance(actions, EnumType):
        listed = _listed(actions)
        actions = lambda _: listed  # noqa: E731
    search = _Search(list(first), actions, outcomes, reward_rate)
    search.run(options.check("max_states", max_states, options.Count))
    raw, state_order, labels = search.result()
    law = np.zeros(len(state_order))
    law[: len(first)] = list(first.values())
    return raw, settings | labels | {"start": law[state_order]}


def _hashable_start(start: Any) -> Any:
    try:
        hash(start)
    except TypeError:
        raise ModelError(f"the start {start!r:.60} is not hashable; make it a tuple") from None
    return start


def _listed(actions: Any) -> tuple[Any, ...]:
    if isinstance(actions, str | bytes) or not isinstance(actions, Iterable):
        raise ModelError(f"the actions are {actions!r:.60}, but should be a list")
    has_no_order = isinstance(actions, Set) and not isinstance(actions, KeysView)
    return tuple(sorted(actions, key=text_of) if has_no_order else actions)


class _Search:
    """The breadth-first search. Outcomes gather in short lists, which `_flush` packs into arrays.

    A *menu* is a state's tuple of actions. Each distinct one is stored once.
    """

    def __init__(
        self, states: list[Any], actions: Any, outcomes: Rule, reward_rate: Rule | None
    ) -> None:
        self.states, self.rules = states, (actions, outcomes, reward_rate)
        self.weight = "probability" if reward_rate is None else "rate"
        self.menus: dict[tuple[Any, ...], int] = {}  # Each distinct list of actions, numbered.
        self.menu_of_state: list[int] = []
        names = "end", "next_state", self.weight, "reward", "duration", "reward_rate"
        self.lists: dict[str, list[Any]] = {name: [] for name in names}
        self.arrays: dict[str, list[Any]] = {name: [] for name in names}
        self.n_outcomes = self.n_pairs = 0

    def run(self, max_states: int) -> None:
        states, menus, menu_of_state = self.states, self.menus, self.menu_of_state
        actions, outcomes, reward_rate = self.rules
        ends, successors, weights, rewards, durations, reward_rates = self.lists.values()
        index = {state: number for number, state in enumerate(states)}
        number_of, width = index.get, 4 if reward_rate is None else 3
        least = -_ROUNDING if reward_rate is None else 0.0  # As left by 1 - 0.9 - 0.1.
        with ProgressCounter() as counter:
            batch = counter.batch
            for state in states:
                action: Any = _Mistake  # Stands for no action yet.
                try:
                    menu = actions(state)
                    if type(menu) is not tuple:
                        menu = tuple(menu) if type(menu) in _IN_ORDER else _listed(menu)
                    if (known := menus.get(menu)) is None:
                        known = self._add_menu(menu)
                    menu_of_state.append(known)
                    for action in menu:
                        for outcome in outcomes(state, action):
                            try:
                                if width == 3:
                                    weight, successor, reward = outcome
                                else:
                                    weight, successor, reward, duration = outcome
                            except ValueError:
                                self._check_first_of_three(outcome, width)
                                (weight, successor, reward), width = outcome, 3
                            if weight == 0.0:  # Its next state may lie outside the model.
                                continue
                            if (number := number_of(successor)) is None:
                                if isinstance(weight, float) and least < weight < 0.0:
                                    continue
                                number = index[successor] = len(states)
                                states.append(successor)
                                if number >= max_states:
                                    self._refuse_size(max_states)
                            successors.append(number)
                            weights.append(weight)
                            rewards.append(reward)
                            if width == 4:
                                durations.append(duration)
                        ends.append(len(weights))
                        if reward_rate:
                            reward_rates.append(reward_rate(state, action))
                except MemoryError:
                    raise
                except Exception as error:
                    self._refuse(error, state, action)
                if len(weights) >= batch:
                    self._flush()
                    batch = counter.show(f"{len(states):,} states, {self.n_outcomes:,} transitions")
        self._flush()

    def _add_menu(self, menu: tuple[Any, ...]) -> int:
        if not menu:
            raise _Mistake("it has no actions; give a final state one that stays, or that restarts")
        if len(set(menu)) < len(menu):
            raise _Mistake(f"its actions {list(menu)!r:.80} are not all different")
        return self.menus.setdefault(menu, len(self.menus))

    def _check_first_of_three(self, outcome: Any, width: int) -> None:
        """Refuse an outcome of another `width`, unless it is the first and has no duration."""
        is_first = not (self.n_outcomes or self.lists["reward"])
        if not (is_first and isinstance(outcome, Sized) and len(outcome) == 3):
            is_timed = width == 4 and not is_first
            form = f"({self.weight}, next state, reward{', duration' * is_timed})"
            other = ", and perhaps a duration" if is_first else ", like those before it"
            other *= self.weight != "rate"
            raise _Mistake(f"the outcome {outcome!r:.80} should be {form}{other}")

    def _refuse_size(self, max_states: int) -> NoReturn:
        raise _Mistake(
            f"it leads to {self.states[-1]!r:.80}, and the rules now reach over {max_states:,} "
            "states. Bound each part of the state or, if the model is that large, raise max_states"
        )

    def _refuse(self, error: Exception, state: Any, action: Any) -> NoReturn:
        where = f"state {text_of(state):.200}"
        where += "" if action is _Mistake else f", action {text_of(action):.200}"
        if isinstance(error, _Mistake | ModelError):
            raise ModelError(f"in {where}: {error}") from None
        if error.__traceback__ and error.__traceback__.tb_next:
            raise ModelError(f"in {where}, a rule raised {explain(error)}") from error
        raise ModelError(
            f"in {where}: {error}. The rules should list hashable actions, and yield a tuple "
            f"({self.weight}, next state, reward) for each outcome, with a hashable next state"
        ) from error

    def _flush(self) -> None:
        """Move the lists into arrays, and refuse what is not a number."""
        ends, n_outcomes = self.lists["end"], len(self.lists["reward"])
        if any(isinstance(it, bool | np.bool_) for it in self.lists["duration"][:1]):
            raise ModelError(
                "an outcome's fourth item is its duration, not True or False; to end an episode, "
                "give the start as the next state"
            )
        for name, values in self.lists.items():
            code = {"end": "q", "next_state": "i"}.get(name, "d")
            try:
                packed = np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code)
            except (struct.error, OverflowError, TypeError):
                self._refuse_value(name, values)
            self.arrays[name].append(packed + self.n_outcomes if name == "end" else packed)
        self.n_outcomes, self.n_pairs = self.n_outcomes + n_outcomes, self.n_pairs + len(ends)
        for values in self.lists.values():
            values.clear()
        check_memory(_BYTES_PER_OUTCOME * self.n_outcomes, f"{self.n_outcomes:,} transitions")

    def _refuse_value(self, name: str, values: list[Any]) -> NoReturn:
        entry = next(at for at, value in enumerate(values) if not _is_number(value))
        ends = np.array([0, *self.lists["end"]])
        pair = self.n_pairs + (entry if name == "reward_rate" else row_of(ends, entry))
        menus = list(self.menus)
        state_ptr = sizes_to_indptr(np.array([len(menus[it]) for it in self.menu_of_state]))
        state = row_of(state_ptr, pair)
        action = menus[self.menu_of_state[state]][pair - state_ptr[state]]
        mistake = _Mistake(f"the {name} is {values[entry]!r:.60}, which is not a number")
        self._refuse(mistake, self.states[state], action)

    def result(self) -> tuple[RawRows, Ints, dict[str, Any]]:
        """The rows in the model's order, the place in the search of each state, and the labels."""
        found = {name: np.concatenate(self.arrays.pop(name)) for name in self.lists}
        menu_of_state = np.array(self.menu_of_state)
        menu_ptr = sizes_to_indptr(np.array(list(map(len, self.menus))))
        state_ptr = sizes_to_indptr(np.diff(menu_ptr)[menu_of_state])
        number_of = _action_numbers(self.menus)
        in_menus = np.array([number_of[action] for menu in self.menus for action in menu])
        actions = in_menus[_entries(menu_ptr, menu_of_state)[1]]
        indptr = np.append(0, found["end"])
        state_order, states = _state_order(self.states)

        place, pair_state = np.argsort(state_order, kind="stable"), row_indices(state_ptr)
        key = place[pair_state] * (int(actions.max()) + 1) + actions
        if (np.diff(key) < 0).any():
            pairs = np.argsort(key, kind="stable")
            state_ptr, actions = sizes_to_indptr(np.diff(state_ptr)[state_order]), actions[pairs]
            indptr, entries = _entries(indptr, pairs)
            for name, column in found.items():
                order = pairs if name in ("end", "reward_rate") else entries
                found[name] = column[order] if len(column) else column
            found["next_state"] = place[found["next_state"]]
        duration: Floats | None = found["duration"] if len(found["duration"]) else None
        raw = RawRows(
            state_ptr,
            actions,
            indptr,
            found["next_state"],
            found[self.weight],
            found["reward"],
            per_transition=True,
            duration=duration,
            reward_rate=found["reward_rate"] if self.weight == "rate" else None,
            absent="its rule yields no outcome",
        )
        labels = {"state_labels": states, "action_labels": _pair_labels(number_of, actions)}
        return raw, state_order, labels


def _is_number(value: Any) -> bool:
    try:
        struct.pack("d", value)
    except (struct.error, OverflowError, TypeError):
        return False
    return True


def _entries(indptr: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The index pointer of some CSR rows, and the place that each of their entries had."""
    taken = sizes_to_indptr(np.diff(indptr)[rows])
    return taken, np.repeat(indptr[rows], np.diff(taken)) + index_in_row(taken)


def _are_whole(values: Iterable[Any]) -> bool:
    return all(kind is int or issubclass(kind, np.integer) for kind in set(map(type, values)))


def _are_plain_text(values: Iterable[Any]) -> bool:
    return all(type(it) is str and text_of(it) == it for it in values)


def _state_order(states: list[Any]) -> tuple[Ints, Labels | None]:
    """The place in the search of each state of the model, and their labels if they need any."""
    if _are_whole(states):
        if min(states) == 0 and max(states) == len(states) - 1:
            return np.argsort(np.fromiter(states, np.int64), kind="stable"), None
        order = sorted(range(len(states)), key=states.__getitem__)
        return np.array(order), Labels.of_values([int(states[at]) for at in order])
    labels = Labels(states) if _are_plain_text(states) else Labels.of_values(states)
    return np.arange(len(states)), labels


def _action_numbers(menus: Iterable[tuple[Any, ...]]) -> dict[Any, int]:
    """A small whole number is its own number. The rest follow the order of the longest list."""
    longest_first = sorted(menus, key=len, reverse=True)
    actions = dict.fromkeys(chain.from_iterable(longest_first))
    own = {number: number for number in range(2 * len(actions) + 16) if number in actions}
    free = (number for number in count() if number not in own)
    return {action: own[action] if action in own else next(free) for action in actions}


def _pair_labels(number_of: dict[Any, int], actions: Ints) -> Labels | None:
    if _are_whole(number_of) and all(action == number for action, number in number_of.items()):
        return None
    by_number = np.empty(max(number_of.values()) + 1, object)
    for action, number in number_of.items():
        by_number[number] = action
    values = by_number[actions].tolist()
    return Labels(values) if _are_plain_text(number_of) else Labels.of_values(values)
