"""Bellman residuals, in float64 and in double-double arithmetic.

For values h on the states, the *drift* of a pair (s, a) is the expected change of h in one step::

    drift(s, a) = sum over s' of p(s' | s, a) (h(s') - h(s))

The self-loop drops out of this sum, so its rounding does not matter. For a gain g and a bias h,
the *advantage* of a pair is its Bellman residual, ``r(s, a) - g(s) + drift(s, a)``.
"""

import numpy as np

from cesaro._numerics.double_double import DoubleDouble, two_product, two_sum
from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import SparseRows, unsigned
from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf


@leaf
def drift(rows: SparseRows, pair: int, values: Floats, state: int) -> tuple[float, float]:
    """The expected change of `values` under a pair, and the probability that the state changes."""
    total = outflow = 0
    own, row = values[unsigned(state)], unsigned(pair)
    for entry in range(unsigned(rows.indptr[row]), unsigned(rows.indptr[unsigned(pair + 1)])):
        target, probability = rows.indices[entry], rows.data[entry]
        total += probability * (values[unsigned(target)] - own)
        outflow += probability if target != state else 0
    return total, outflow


@leaf
def _drifts(rows: SparseRows, states: Ints, pairs: Ints, values: Floats, out: Floats) -> None:
    for place, state in enumerate(states):
        out[place] = drift(rows, pairs[state], values, state)[0]


def drifts(
    rows: SparseRows, states: Ints, pairs: Ints, values: Floats, precision: Precision
) -> Floats:
    """The expected change of `values` in each of `states`, under the policy that plays `pairs`."""
    out = np.empty(len(states), values.dtype)
    precision.run(_drifts)(rows, states, pairs, values, out)
    return out


@leaf
def _advantages(
    rows: SparseRows, reward: Floats, gain: Floats, bias: DoubleDouble, out: Floats, size: Floats
) -> None:
    state_ptr, indptr, indices, data = rows
    high, low = bias
    for state in range(len(high)):
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            total, rest = two_sum(reward[pair], -gain[state])
            variation = rest - rest
            for entry in range(unsigned(indptr[pair]), unsigned(indptr[pair + 1])):
                target = unsigned(indices[entry])
                if high[target] == high[state] and low[target] == low[state]:
                    continue
                step, step_error = two_sum(high[target], -high[state])
                fine, fine_error = two_sum(low[target], -low[state])
                step, join_error = two_sum(step, fine)
                term, term_error = two_product(data[entry], step)
                total, sum_error = two_sum(total, term)
                small = step_error + fine_error + join_error
                rest += sum_error + term_error + data[entry] * small
                variation += abs(term)
            out[pair] = total + rest
            size[pair] = variation


def advantages(
    rows: SparseRows, reward: Floats, gain: Floats, bias: DoubleDouble, precision: Precision
) -> tuple[Floats, Floats]:
    """Each pair's advantage, summed in double-double, and its ``sum of p |h(s') - h(s)|``.

    The second array, the *variation*, tells how much a rounding of the probabilities can change the
    advantage. Taken as rewards, the advantages define a model with the same optimal policies, whose
    gain is less by g and whose bias is less by h (potential-based reward shaping).
    """
    out, variation = np.empty_like(reward), np.empty_like(reward)
    precision.run(_advantages)(rows, reward, gain, bias, out, variation)
    return out, variation
