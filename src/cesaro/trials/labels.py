"""The user's own words for states, actions, units, seasons and cohorts."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from cesaro._util.arrays import sizes_to_indptr
from cesaro.errors import ModelError, unknown
from cesaro.learners.problem import Problem

_WHOLE = re.compile(r"(\d+|\d{1,3}(?:[ ,]\d{3})+)(?:[.,]00?)?")
_DATE = re.compile(r"(\d{1,4})([-/.])\d\d?\2(\d{1,4})")


def loose(label: str) -> str:
    """What is left of a label when retyping, or a spreadsheet, has changed its look."""
    plain = " ".join(label.casefold().split())
    whole = _WHOLE.fullmatch(plain)
    return re.sub(r"^0+\B|[ ,]", "", whole[1]) if whole else plain


def may_be_one_date(label: str, other: str) -> bool:
    """Whether two labels are dates in different styles, and perhaps the same day."""
    found = [_DATE.fullmatch(it) for it in (label, other)]
    styles = {(it[2], len(it[1]) > 2, len(it[3]) > 2) for it in found if it}
    numbers = {
        tuple(sorted(int(part) % 100 for part in re.split(r"\D", it[0]))) for it in found if it
    }
    return len(styles) == 2 and len(numbers) == 1


class Spellings:
    """Labels that need no declaring. Each keeps the spelling in which it was first met."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._exact = {label: label for label in labels}
        self._loose = {loose(label): label for label in self._exact}

    def __call__(self, label: str) -> str:
        if label not in self._exact:
            self._exact[label] = self._loose.setdefault(loose(label), label)
        return self._exact[label]


class Choices:
    """The states of a trial, and the actions open in each.

    Attributes:
        actions: Each state's actions.
        states: The number of each state.
        pairs: The number of each (state, action).
    """

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.actions: dict[str, list[str]] = {}
        for state, action in dict.fromkeys(pairs):
            self.actions.setdefault(state, []).append(action)
        self.states = {state: number for number, state in enumerate(self.actions)}
        ordered = ((state, action) for state, own in self.actions.items() for action in own)
        self.pairs = {pair: number for number, pair in enumerate(ordered)}

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        """The state and the action of each pair."""
        return list(self.pairs)

    def problem(self, reward_range: tuple[float, float]) -> Problem:
        """What the learner is told."""
        return Problem(
            sizes_to_indptr(np.array(list(map(len, self.actions.values())))), reward_range
        )

    def refuse_lookalikes(self) -> None:
        """Refuse two states, or two actions of a state, that may be one typed in two ways."""
        for labels in (self.states, *self.actions.values()):
            first = Spellings([])
            for label in labels:
                if first(label) != label:
                    raise ModelError(
                        f"{first(label)!r} and {label!r} are too alike: spell them the same way "
                        "or, if they do differ, rename one"
                    )

    def state(self, label: str, kind: str = "state") -> str:
        """The state that a label stands for."""
        return label if label in self.states else _match(kind, label, list(self.states))

    def action(self, state: str, label: str) -> str:
        """The action of a state that a label stands for."""
        if (state, label) in self.pairs:
            return label
        own = self.actions[state]
        if any(action == label for _, action in self.pairs) and loose(label) not in map(loose, own):
            raise ModelError(
                f"{label!r} is not open in the state {state!r}, whose actions are {', '.join(own)}"
            )
        return _match("action", label, own)


def _match(kind: str, label: str, known: list[str]) -> str:
    found = [it for it in known if loose(it) == loose(label)]
    if len(found) != 1:
        raise unknown(kind, label, known)
    return found[0]
