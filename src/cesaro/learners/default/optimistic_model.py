"""The default learner's optimistic MDP, as an extended MDP whose sets each hold a single law."""

from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_mdp import ExtendedMDP
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, compile_evi


class Adjustments(NamedTuple):
    """The parts of the optimistic MDP that `ConfidenceRows` does not hold.

    Attributes:
        reset_state: The most visited state, in an array of one entry.
        reset_probability: For each pair, its probability of leading to that state.
        local_bonus: For each pair, a bonus that counts in the choice of action, not in the values.
    """

    reset_state: Ints
    reset_probability: Floats
    local_bonus: Floats


@leaf
def _reset_value(values: Floats, extra: Adjustments, sweep: int, full: bool) -> float:
    return float(values[extra.reset_state[0]])


@leaf
def _expect(
    rows: ConfidenceRows, pair: int, values: Floats, extra: Adjustments, reset_value: float
) -> float:
    """The mean value of a pair's successor. The best state's value is 0."""
    total = extra.reset_probability[pair] * reset_value
    for entry in range(rows.indptr[pair], rows.indptr[pair + 1]):
        total += rows.mass[entry] * values[rows.successors[entry]]
    return float(total)


class OptimisticMDP(ExtendedMDP):
    """Each pair leads to a successor seen, to the reset state, or to the state of highest value."""

    sweep = compile_evi(_reset_value, _expect)

    def __init__(self, state_ptr: Ints) -> None:
        super().__init__(state_ptr)
        self.extra = Adjustments(np.zeros(1, np.int64), *np.zeros((2, self.n_pairs)))

    def _unseen_transitions(self, pairs: Ints, mass: Floats) -> Any:
        reset = self.extra.reset_probability[pairs]
        resets = np.arange(len(pairs)), self.extra.reset_state.repeat(len(pairs)), reset
        return [resets, *super()._unseen_transitions(pairs, np.maximum(mass - reset, 0))]
