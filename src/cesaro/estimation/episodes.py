"""Turning a log of episodes into one continuing process: a terminal step leads to a new start."""

from typing import Any

import numpy as np

from cesaro._util.arrays import Bools, Ints
from cesaro.errors import ModelError


def restarts(state: Ints, next_state: Ints, terminated: Bools, truncated: Bools) -> Ints:
    """For each terminated row, the state in which a new episode begins.

    If the rows are in order, that is the state of the row below. Otherwise it is drawn from the
    log's first states, which flow balance gives in any order: a state begins as many episodes as
    it has more departures than arrivals.
    """
    going = ~(terminated | truncated)
    below = np.roll(state, -1)
    linked = (next_state == below)[:-1][going[:-1]]
    if linked.all():
        return below[terminated]
    n_states = 1 + max(state.max(), next_state.max())
    departures, arrivals = (
        np.bincount(it, minlength=n_states) for it in (state, next_state[going])
    )
    starts = np.maximum(departures - arrivals, 0)
    # Each episode that was cut off without a flag leaves one arrival too many.
    cut_off = starts.sum() - np.count_nonzero(~going)
    if cut_off <= 1 + 0.02 * starts.sum():
        first_states = np.repeat(np.arange(n_states), starts)
        return np.random.default_rng(0).permutation(first_states)[: np.count_nonzero(terminated)]
    by_chance = (departures / len(state)) @ (arrivals / arrivals.sum())
    if 1 - linked.mean() <= 0.5 * (1 - by_chance):
        return below[terminated]
    raise ModelError(
        "the log marks the ends of episodes, but does not show where the next ones begin, as its "
        "rows are neither in order nor whole episodes; sort it by episode and step, or put each "
        "new episode's first state in next_state and drop the flag"
    )


def possible_ends(cells: Any, state: Ints, next_state: Ints) -> list[Bools]:
    """The rows that an Arrow column of text may mark as the last of their episodes.

    A column of two values, or of three words such as FIRST, MID and LAST, may mark them by any one.
    A column that numbers the episodes marks them by changing. That matters only if they end in a
    state that merely loops, which would otherwise be taken to last for ever.
    """
    encoded = cells.dictionary_encode()
    codes, texts = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    if len(texts) == 2 or (len(texts) == 3 and not any(map(str.isdecimal, texts))):
        return [codes == code for code in range(len(texts))]
    last = np.append(codes[1:] != codes[:-1], True)
    only_loops = np.setdiff1d(state, state[state != next_state])
    return [last] if np.isin(next_state[last], only_loops).mean() > 0.5 else []


def marks_breaks(flag: Bools, state: Ints, next_state: Ints) -> bool:
    """Whether a column of true and false marks the rows after which a trajectory breaks off."""
    breaks, flag = next_state[:-1] != state[1:], flag[:-1]
    if breaks.sum() < 3 or flag.all() or not flag.any():
        return False
    rare, common = sorted([breaks[flag].mean(), breaks[~flag].mean()])
    return bool(common >= 0.3 and rare <= 0.05 * common)
