"""The model in which the default learner plans."""

from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_mdp import ExtendedMDP
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, compile_evi


class Adjustments(NamedTuple):
    """What the hopeful model needs beyond its `ConfidenceRows`.

    Attributes:
        home: The most visited state, as the only entry.
        leak: The chance that each pair leads home.
        local_bonus: What each pair gets when actions are chosen, but not in the values.
    """

    home: Ints
    leak: Floats
    local_bonus: Floats


@leaf
def _value_of_home(values: Floats, extra: Adjustments, sweep: int, full: bool) -> float:
    return float(values[extra.home[0]])


@leaf
def _expect(
    rows: ConfidenceRows, pair: int, values: Floats, extra: Adjustments, at_home: float
) -> float:
    """The mean value of a pair's successor. The best state's value is 0."""
    total = extra.leak[pair] * at_home
    for entry in range(rows.indptr[pair], rows.indptr[pair + 1]):
        total += rows.mass[entry] * values[rows.successors[entry]]
    return float(total)


class OptimisticMDP(ExtendedMDP):
    """Each pair leads to its seen successors, leaks home, and otherwise jumps to the best state."""

    sweep = compile_evi(_value_of_home, _expect)

    def __init__(self, state_ptr: Ints) -> None:
        super().__init__(state_ptr)
        self.extra = Adjustments(np.zeros(1, np.int64), *np.zeros((2, self.n_pairs)))

    def _spill(self, pairs: Ints, mass: Floats) -> Any:
        leak = self.extra.leak[pairs]
        to_home = self._rows_to(self.extra.home.repeat(len(pairs)), leak)
        return to_home + super()._spill(pairs, np.maximum(mass - leak, 0))
