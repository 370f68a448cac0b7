"""The empirical MDP of a log, with its counts and its blanks."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from cesaro._numerics.strong_components import reached_from
from cesaro._util import options, text
from cesaro._util.arrays import Bools, Ints, frozen, sizes_to_indptr
from cesaro.errors import ModelError
from cesaro.estimation import off_policy
from cesaro.estimation.logs import Names, TransitionLog, labels_of, read_log
from cesaro.estimation.off_policy import Value
from cesaro.model import MDP, pair_weights

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 5


def estimate(
    log: Any,
    *,
    states: Names = None,
    actions: Names = None,
    like: MDP | None = None,
    reward_range: Sequence[float] | None = None,
    encoding: str = "utf-8",
) -> "Estimate":
    """Estimate an MDP from observed transitions, whatever policies produced them.

    Args:
        log: A CSV file, a data frame or a dict with the columns state, action, reward and
            next_state, oldest row first; or a run made with ``record=True``.
        states, actions: All their labels, or how many there are. By default, those in the log.
        like: Instead, a model that lends its states, each one's actions, and its reward range.
        reward_range: Holds every reward that could have been observed: by default [0, 1], if
            the log's rewards fit. Intervals need it.
        encoding: That of a file.
    """
    return Estimate(read_log(log, like, states, actions, reward_range, encoding))


class Estimate:
    """What a log shows of its MDP. Nothing is made up for a pair that it never shows.

    Attributes:
        states: The label of each state.
        n_observations: The length of the log.
    """

    def __init__(self, log: TransitionLog) -> None:
        self._log, self._frame = log, log.frame
        self.states, self._actions = labels_of(log.frame)
        self.n_observations = len(log.pair)
        self._visits = np.bincount(log.pair, minlength=log.frame.n_pairs)
        paid = np.bincount(log.pair, log.reward, log.frame.n_pairs)
        self._means = paid / np.where(self._visits, self._visits, np.nan)

    @cached_property
    def counts(self) -> Ints:
        """How often each pair was observed, as a table ``[state, action]``."""
        return frozen(self._frame.table(self._visits, 0).astype(np.int64))

    @cached_property
    def transition_counts(self) -> Any:
        """N(s, a, s') as a SciPy CSR array, with one row for each row of `frame`."""
        entries = np.ones(self.n_observations, np.int64), (self._log.pair, self._log.next_state)
        return sparse.csr_array(entries, shape=(self._frame.n_pairs, self._frame.n_states))

    @property
    def unobserved(self) -> list[tuple[str, str]]:
        """The state and action labels of each pair that was never observed."""
        return self._named(np.flatnonzero(self._visits == 0))

    @property
    def frame(self) -> "pd.DataFrame":
        """One row per pair: its state, action, count and mean reward (NaN if never observed)."""
        import pandas as pd

        state = np.array(self.states, object)[self._frame.pair_state]
        return pd.DataFrame(
            {"state": state, "action": self._actions, "count": self._visits, "reward": self._means}
        )

    @cached_property
    def mdp(self) -> MDP:
        """The observed frequencies and mean rewards. A pair that was never observed is left out.

        It needs an observation from every state. Otherwise, see `observed_part`.
        """
        blank = np.flatnonzero(np.bincount(self._log.state, minlength=len(self.states)) == 0)
        if len(blank):
            raise ModelError(
                f"the log never shows what follows the state {self.states[blank[0]]!r}"
                + (f" or {len(blank) - 1:,} more" if len(blank) > 1 else "")
                + "; add rows for it (a final state leads to itself or to a start), or take "
                "observed_part(), which leaves it out"
            )
        return self._model(np.ones(len(self.states), bool))

    def observed_part(self) -> MDP:
        """`mdp` without the states from which the log runs out, or the steps into them.

        Leaving out those steps biases the model if they are more than the ends of trajectories.
        The states keep their labels, but not their numbers.
        """
        n, state, next_state = len(self.states), self._log.state, self._log.next_state
        backwards = sparse.csr_array((np.ones(len(state)), (next_state, state)), shape=(n, n))
        component = csgraph.connected_components(backwards, connection="strong")[1]
        cycling = np.unique(state[component[state] == component[next_state]])
        if not len(cycling):
            raise ModelError("the log never returns to a state, so it shows no long run")
        return self._model(reached_from(cycling, next_state, state, n))

    def _model(self, kept: Bools) -> MDP:
        frame, log, size = self._frame, self._log, int(kept.sum())
        used, number = kept[log.state] & kept[log.next_state], kept.cumsum() - 1
        keys, outcome, count = np.unique(
            log.pair[used] * size + number[log.next_state[used]], False, True, True
        )
        pairs, pair = np.unique(keys // size, return_inverse=True)
        state_ptr = sizes_to_indptr(np.bincount(number[frame.pair_state[pairs]]))
        names = [self._actions[it] for it in pairs.tolist()]
        low, high = log.reward_range or (log.reward.min(), log.reward.max())
        return MDP.from_outcomes(
            state_ptr,
            pair,
            keys % size,
            count / np.bincount(pair, count)[pair],
            np.clip(np.bincount(outcome, log.reward[used]) / count, low, high),
            actions=frame.actions[pairs],
            start=int(number[log.state[used][0]]),
            reward_range=(low, high),
            state_labels=[self.states[it] for it in np.flatnonzero(kept)],
            action_labels=[names[first:end] for first, end in pairwise(state_ptr.tolist())],
            grid_map=frame.grid_map if kept.all() else None,
            name="estimate",
        )

    def value(
        self,
        policy: ArrayLike | Mapping[Any, Any] | None = None,
        delta: float = 0.05,
        *,
        t_mix: float | None = None,
        start: int | str | None = None,
    ) -> Value:
        """A policy's gain, with an interval that holds it with probability 1 - `delta`.

        Without `t_mix`, the interval spans the policy's gains in all MDPs that the log leaves
        plausible. It holds for all policies at once, so also for one chosen from this log.

        Args:
            policy: One action number per state, a table of probabilities, or a dict from each
                state's label to its action's.
            delta: The probability of a miss.
            t_mix: A bound on the policy's mixing time. With it, the interval is Ortner's, around
                the mean of a path pieced together from the log. That needs no visit to rare
                states, but the policy must not have been chosen by looking at this log.
            start: The first state, by number or label. By default, the log's.
        """
        frame, log = self._frame, self._log
        delta = options.check("delta", delta, options.Level)
        weights = pair_weights(frame, policy)
        first = int(log.state[0]) if start is None else self._state(start)
        if log.reward_range is None:
            raise ModelError(
                "an interval needs bounds on the rewards that could have been observed: pass "
                "reward_range=(low, high) to estimate"
            )
        if t_mix is None:
            seen = off_policy.Seen(self.transition_counts, self._visits, np.nan_to_num(self._means))
            gain = off_policy.empirical_gain(frame, seen, weights, first)
            ends = off_policy.plausible_gains(frame, seen, weights, log.reward_range, delta)
        else:
            gain, ends = off_policy.path_gain(log, weights, first, t_mix, log.reward_range, delta)
        return Value(gain, *ends, self._named(np.flatnonzero((weights > 0) & (self._visits == 0))))

    def _state(self, given: int | str) -> int:
        if isinstance(given, str):
            return self._frame.state_number(given)
        if (number := options.check("start", given, options.Whole)) >= len(self.states):
            raise ModelError(f"start is {number}, but the states are 0 to {len(self.states) - 1}")
        return int(number)

    def _named(self, pairs: Ints) -> list[tuple[str, str]]:
        owners = self._frame.pair_state[pairs].tolist()
        return [(self.states[s], self._actions[it]) for s, it in zip(owners, pairs, strict=True)]

    def __repr__(self) -> str:
        blank = np.flatnonzero(self._visits == 0)
        summary = (
            f"<Estimate from {self.n_observations:,} observations: {len(self.states):,} states, "
            f"{len(self._visits) - len(blank):,} of {len(self._visits):,} pairs observed>"
        )
        if not len(blank):
            return summary
        shown = "; ".join(map(self._frame.describe, blank[:_SHOWN]))
        more = "; ..." if len(blank) > _SHOWN else ""
        return f"{summary}\nNever observed: {text.terminal(shown)}{more}"
