"""Two changes to each MDP that PSRL draws after `LONG_RUN` steps, both against a linear regret.

With N a pair's visits and t the time,

- its reward gains ``min(ln(t / LONG_RUN) / (N + 1), 1)``. A long run makes about a thousand draws,
  so a pair that wins one draw in 10^4 would otherwise wait for ever. The sum may pass the top
  reward, since the policy that it has to beat may earn nearly that;
- it *resets* to the current state with probability ``1 / (t^0.4 (N + 1))``. The states that
  were hardly seen often have a better gain in a draw. If they could keep it for ever, the slightest
  chance of reaching them would be worth any cost, also where there is no way to them.

The power is a compromise: a higher one finds rarer transitions, and spends longer on states that
cannot be reached.
"""

from math import log

from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows

LONG_RUN = 10**6
"""Up to this many steps, a draw is left as it is."""


@leaf
def add_bonus_and_reset(rows: ConfidenceRows, pair: int, end: int, time: int, state: int) -> int:
    """Change the pair's row, which is the last one and stops at `end`. Return its new end."""
    n = rows.visits[pair] + 1
    rows.reward_high[pair] += min(log(time / LONG_RUN) / n, 1.0)
    reset, place = 1 / (time**0.4 * n), end
    for entry in range(int(rows.indptr[pair]), end):
        rows.probability[entry] *= 1 - reset
        if rows.successors[entry] == state:
            place = entry
    if place == end:
        rows.successors[end], rows.probability[end] = state, 0.0
    rows.probability[place] += reset
    return max(end, place + 1)
