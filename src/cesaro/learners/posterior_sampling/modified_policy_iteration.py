"""Modified policy iteration (Puterman and Shin, 1978), for a large MDP drawn from the posterior.

Each round makes one sweep over all pairs, which gives the greedy policy and bounds the optimal gain
between the least and the greatest ``max over a of (reward + P values) - values``. It then makes
`_EVALUATION_SWEEPS` damped sweeps under that policy. Those read only the likely transitions, and
keep the share of the others in the expected value as it was at the start of the round.
"""

from math import inf

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.compiling import kernel, leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, Indices

_EVALUATION_SWEEPS, _DAMPING = 12, 0.9
_LIKELY = 1 / 8
_MOST_ROUNDS, _MOST_ENTRIES = 130, 10**9


@kernel
def modified_policy_iteration(
    rows: ConfidenceRows, values: Floats, greedy: Indices, precision: float
) -> tuple[float, float]:
    """Update `values` and each state's `greedy` pair, and return the two bounds on the gain.

    The bounds are further apart than `precision` only if the limit on rounds was reached.
    """
    low, high = -inf, inf
    for _ in range(min(_MOST_ROUNDS, 1 + _MOST_ENTRIES // len(rows.probability))):
        low, high = inf, -inf
        for state in range(len(values)):
            best, first = -inf, np.uint32(rows.state_ptr[state])
            for pair in range(first, np.uint32(rows.state_ptr[state + 1])):
                score = rows.reward_high[pair]
                for entry in range(rows.indptr[pair], rows.indptr[pair + 1]):
                    score += rows.probability[entry] * values[rows.successors[entry]]
                best, first = (score, np.uint32(pair)) if score > best else (best, first)
            greedy[state] = first
            low, high = min(low, best - values[state]), max(high, best - values[state])
        if high - low <= precision:
            break
        _evaluate(rows, values, greedy)
    top = values.max()
    for state in range(len(values)):
        values[state] -= top
    return low, high


@kernel
def _evaluate(rows: ConfidenceRows, values: Floats, greedy: Indices) -> None:
    """Make the sweeps under one policy, with its likely transitions copied to compact arrays."""
    n = len(values)
    fixed, change = np.empty(n), np.empty(n)
    # The first n transitions are the first of each state's row, and the other likely ones follow.
    room = n * (2 + int(1 / _LIKELY))
    source, target = np.empty(room, np.uint32), np.empty(room, np.uint32)
    probability, size = np.empty(room), np.uint64(n)
    for state in range(n):
        pair = greedy[state]
        first, total = rows.indptr[pair], rows.reward_high[pair]
        target[state], probability[state] = rows.successors[first], rows.probability[first]
        for entry in range(first + np.uint32(1), rows.indptr[pair + 1]):
            successor, chance = rows.successors[entry], rows.probability[entry]
            source[size], target[size], probability[size] = state, successor, chance
            size += np.uint64(chance > _LIKELY)
            total += (chance <= _LIKELY) * chance * values[successor]
        fixed[state] = total
    for _ in range(_EVALUATION_SWEEPS):
        for state in range(n):
            change[state] = (
                fixed[state] + probability[state] * values[target[state]] - values[state]
            )
        for entry in range(np.uint64(n), size):
            change[source[entry]] += probability[entry] * values[target[entry]]
        mean = _mean(change)
        for state in range(n):
            values[state] += _DAMPING * (change[state] - mean)


@leaf
def _mean(numbers: Floats) -> float:
    """The mean, by four partial sums, which the processor can add at the same time."""
    a = b = c = d = 0.0
    for start in range(np.uint64(0), np.uint64(len(numbers) // 4)):
        i = np.uint64(4) * start
        a, b = a + numbers[i], b + numbers[i + np.uint64(1)]
        c, d = c + numbers[i + np.uint64(2)], d + numbers[i + np.uint64(3)]
    for rest in range(len(numbers) // 4 * 4, len(numbers)):
        a += numbers[rest]
    return (a + b + c + d) / len(numbers)
