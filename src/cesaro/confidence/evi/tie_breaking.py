"""The greedy policy, with ties that never favour an action's number."""

from math import inf

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf


@leaf
def greedy_policy(
    state_ptr: Ints, score: Floats, visits: Floats, tolerance: float, weights: Floats
) -> None:
    """Fill `weights` with the policy that is uniform on each state's least visited maximizers.

    A pair counts as a maximizer if its score is within `tolerance` of its state's best.
    """
    for state in range(len(state_ptr) - 1):
        first, stop = state_ptr[state], state_ptr[state + 1]
        top = -inf
        for pair in range(first, stop):
            top = max(top, score[pair])
        fewest, n_tied = inf, 0
        for pair in range(first, stop):
            if score[pair] >= top - tolerance and visits[pair] <= fewest:
                n_tied = n_tied + 1 if visits[pair] == fewest else 1
                fewest = visits[pair]
        share = 1 / n_tied
        for pair in range(first, stop):
            tied = score[pair] >= top - tolerance and visits[pair] == fewest
            weights[pair] = share if tied else 0.0
