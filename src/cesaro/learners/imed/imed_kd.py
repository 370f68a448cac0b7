"""IMED-KD (Saber, Pesquerel, Maillard and Talebi, ACML 2023), for known dynamics."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cesaro._numerics.sparse_rows import SparseRows
from cesaro._util.arrays import Bools, Floats, Ints, row_indices
from cesaro._util.options import Level
from cesaro.compiling import leaf
from cesaro.errors import ModelError
from cesaro.learners.base import ASSIST, StepwiseLearner
from cesaro.learners.choosing import highest
from cesaro.learners.imed.imed_kd_candidates import Candidates, KnownDynamics, joined
from cesaro.learners.statistics import STATE, TIME, Statistics
from cesaro.model import MDP
from cesaro.planning import end_components, solve_rows, violation

MAX_SIZE = 2 * 10**7
"""The most states times pairs, which is what evaluating the candidates costs."""

_CHOSEN, _ARRIVED, _UNSEEN, _SOLVED_AT, _N_BEST = range(5)
_TRANSIENT, _ELSEWHERE = -1, -2
_BEST = -1
_SWEEPS = 200
_KEPT = 16


class IMEDKDMemory(NamedTuple):
    """States and pairs are numbered as in `KnownDynamics`.

    Attributes:
        own_state: The number of each of the model's states, negative outside the end component.
        policies: The route to each state, and last the empirically best policy.
        pool: The candidates, of which that policy's classes come first.
        cursor: The chosen candidate or -1; whether its core was reached; how many of the core's
            states are `unseen`; when the best policy was solved for; its number of classes.
        core: Whether each state is in the chosen core.
        bias: The iterate that shows the best policy to be still the best.
        reward, residual, scores: Scratch per pair, state and candidate.
    """

    rows: SparseRows
    own_state: Ints
    model_pair: Ints
    pair_state: Ints
    policies: Ints
    pool: Candidates
    cursor: Ints
    core: Bools
    unseen: Bools
    bias: Floats
    reward: Floats
    residual: Floats
    scores: Floats
    variance: float


@leaf
def _act(memory: IMEDKDMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    pool, cursor, here = memory.pool, memory.cursor, statistics.clock[STATE]
    state = memory.own_state[here]
    if state == _TRANSIENT:  # No policy stays here, so any action will do.
        start, stop = statistics.state_ptr[here], statistics.state_ptr[here + 1]
        return int(start + int(rng.random() * (stop - start)))
    if state == _ELSEWHERE or (cursor[_CHOSEN] < 0 and not _begin_episode(memory, statistics, rng)):
        return ASSIST
    chosen = cursor[_CHOSEN]
    anchor, change = pool.pairs[pool.pointer[chosen]], pool.change[chosen]
    cursor[_ARRIVED] |= memory.core[state]
    if not cursor[_ARRIVED]:
        pair = memory.policies[memory.pair_state[anchor], state]
    elif state == memory.pair_state[change]:
        pair = change
    else:
        pair = memory.policies[pool.base[chosen], state]
    cursor[_UNSEEN] -= memory.unseen[state]
    memory.unseen[state] = False
    if cursor[_UNSEEN] == 0 and pair == anchor:
        cursor[_CHOSEN] = -1
        for entry in range(pool.pointer[chosen], pool.pointer[chosen + 1]):
            memory.core[memory.pair_state[pool.pairs[entry]]] = False
    return int(memory.model_pair[pair])


@leaf
def _begin_episode(memory: IMEDKDMemory, statistics: Statistics, rng: np.random.Generator) -> bool:
    """Choose the candidate of least index. Return False if the best policy must be solved for."""
    pool, scores, cursor = memory.pool, memory.scores, memory.cursor
    for pair, original in enumerate(memory.model_pair):
        memory.reward[pair] = statistics.reward_sum[original] / max(statistics.visits[original], 1)
    best, untried = -math.inf if cursor[_N_BEST] else 0.0, False
    for candidate in range(cursor[_N_BEST]):
        best = max(best, _gain_and_visits(memory, statistics, candidate)[0])
    for candidate in range(len(scores)):
        gain, visits = _gain_and_visits(memory, statistics, candidate)
        scores[candidate] = -visits * (best - gain) ** 2 / (2 * memory.variance) - math.log(visits)
        untried |= visits == 0
    time = statistics.clock[TIME]
    settled = untried or cursor[_SOLVED_AT] == time
    if not (settled or (cursor[_N_BEST] > 0 and _still_best(memory, 0.01 / math.sqrt(time)))):
        return False
    chosen = highest(scores, statistics.state_ptr[0], len(scores), rng)
    start, stop = pool.pointer[chosen], pool.pointer[chosen + 1]
    cursor[_CHOSEN], cursor[_ARRIVED], cursor[_UNSEEN] = chosen, 0, stop - start
    for entry in range(start, stop):
        state = memory.pair_state[pool.pairs[entry]]
        memory.core[state] = memory.unseen[state] = True
    return True


@leaf
def _gain_and_visits(
    memory: IMEDKDMemory, statistics: Statistics, candidate: int
) -> tuple[float, float]:
    """The empirical gain over a candidate's core, and the fewest visits of a pair there."""
    pool, gain, visits = memory.pool, 0.0, math.inf
    for entry in range(pool.pointer[candidate], pool.pointer[candidate + 1]):
        pair = np.uint32(pool.pairs[entry])
        gain += pool.weights[entry] * memory.reward[pair]
        visits = min(visits, statistics.visits[np.uint32(memory.model_pair[pair])])
    return gain, visits


@leaf
def _still_best(memory: IMEDKDMemory, precision: float) -> bool:
    """Whether a few sweeps prove the best policy's empirical gain optimal within `precision`."""
    state_ptr, indptr, indices, data = memory.rows
    bias, residual = memory.bias, memory.residual
    for _ in range(_SWEEPS):
        low, high, earned = math.inf, -math.inf, math.inf
        for state in range(len(bias)):
            top = -math.inf
            for pair in range(state_ptr[state], state_ptr[state + 1]):
                value = memory.reward[pair] - bias[state]
                for entry in range(np.uint64(indptr[pair]), np.uint64(indptr[pair + 1])):
                    value += data[entry] * bias[np.uint32(indices[entry])]
                top = max(top, value)
                if pair == memory.policies[_BEST, state]:
                    earned = min(earned, value)
            residual[state], low, high = top, min(low, top), max(high, top)
        if high - earned <= precision or high - low <= precision / 2:
            return bool(high - earned <= precision)
        for state in range(len(bias)):
            bias[state] += 0.8 * (residual[state] - low)
    return False


@dataclass
class IMEDKD(StepwiseLearner):
    """Is handed the transitions, and learns the rewards by treating policies as a bandit's arms.

    A policy's *core* is the pairs that it plays more often than `eta`. Each episode takes the
    candidate of least ``2 N (best gain - its gain)^2 + ln N``, where gains are empirical and over
    the core, and N is the fewest visits there. It travels to that core, and follows the policy
    until it has covered the core and is back at the most frequent pair.

    It first tries once each pair that some policy can play that often. Then the candidates are the
    closed classes of the empirically best policy, and of those that differ from it in one state. In
    a model with several end components, it stays in the first that it meets.

    Attributes:
        eta: By default 0.05 over the number of states, as in the paper's experiments.
        returns: Add, for each pair, the policy that plays it and returns to it soonest. These cost
            exploration, but without them a model that is not unichain can hide its best rewards
            for good after one unlucky draw.
    """

    name = "imed-kd"
    revision = 1
    assumes = "communicating"
    bounded_rewards = False

    eta: Level | None = None
    returns: bool = True

    act = staticmethod(_act)

    @property
    def needs_model(self) -> bool:
        return True

    def inform(self, mdp: MDP) -> None:
        if (size := mdp.n_states * mdp.n_pairs) > MAX_SIZE:
            raise ModelError(f"{self.name} takes {MAX_SIZE:,} states times pairs, not {size:,}")
        self._dynamics = mdp.replace(reward=np.zeros(mdp.n_pairs), noise=None, reward_range=None)
        self._ends = end_components(mdp.state_ptr, mdp.indptr, mdp.indices)
        self._eta = self.eta or 0.05 / mdp.n_states

    def resolved(self) -> dict[str, Any]:
        return super().resolved() | {"eta": self._eta}

    def memory(self, rng: np.random.Generator) -> IMEDKDMemory:
        """A memory that asks for assistance in every end component."""
        mdp, none, no_reals = self._dynamics, np.zeros(0, np.int64), np.zeros(0)
        self._pools: dict[bytes, tuple[Candidates, int]] = {}
        deviation = (self.problem.deviation or 0) / self.problem.reward_width
        return IMEDKDMemory(
            rows=SparseRows(mdp.state_ptr, mdp.indptr, mdp.indices, mdp.data),
            own_state=np.where(self._ends.component < 0, _TRANSIENT, _ELSEWHERE),
            model_pair=none,
            pair_state=none,
            policies=np.zeros((0, 0), np.int64),
            pool=Candidates(none, none, no_reals, none, none),
            cursor=np.array([-1, 0, 0, -1, 0]),
            core=np.zeros(0, bool),
            unseen=np.zeros(0, bool),
            bias=no_reals,
            reward=no_reals,
            residual=no_reals,
            scores=no_reals,
            variance=deviation**2 or 0.25,
        )

    def assist(
        self, memory: IMEDKDMemory, statistics: Statistics, rng: np.random.Generator
    ) -> IMEDKDMemory:
        """Solve for the empirically best policy, and list the candidates around it."""
        if not len(memory.bias):
            return self._enter(memory, statistics.state, rng)
        known, reward = self._known, statistics.mean_reward[self._known.pairs]
        best = solve_rows(*known.rows, reward, bias=memory.bias)
        memory.bias[:], memory.policies[_BEST] = best.bias, best.pairs
        key = memory.policies[_BEST].tobytes()
        if key not in self._pools:  # Policies of nearly equal gain take turns at being the best.
            self._pools = dict(list(self._pools.items())[-_KEPT:])
            self._pools[key] = self._pool(memory.policies)
        pool, n_best = self._pools[key]
        memory.cursor[[_SOLVED_AT, _N_BEST]] = statistics.time, n_best
        return memory._replace(pool=pool, scores=np.zeros(len(pool.change)))

    def _enter(self, memory: IMEDKDMemory, state: int, rng: np.random.Generator) -> IMEDKDMemory:
        """Settle in the state's end component, with single pairs as the first candidates."""
        _, component, inside = self._ends
        inside = inside & (component[self.problem.pair_state] == component[state])
        self._known = known = KnownDynamics(self._dynamics, inside, self._eta, rng)
        n_states, n_pairs, routes = len(known.states), len(known.pairs), known.routes()
        returns = known.variants(routes, known.pair_state, np.arange(n_pairs))
        self._returns = [returns] if self.returns else []
        often = returns.pairs[returns.pairs == returns.change[row_indices(returns.pointer)]]
        visits = Candidates(
            np.arange(len(often) + 1), often, np.ones(len(often)), known.pair_state[often], often
        )
        memory.own_state[known.states] = np.arange(n_states)
        return memory._replace(
            rows=known.rows,
            model_pair=known.pairs,
            pair_state=known.pair_state,
            policies=np.vstack([routes, routes[0]]),
            pool=visits,
            scores=np.zeros(len(often)),
            core=np.zeros(n_states, bool),
            unseen=np.zeros(n_states, bool),
            bias=np.zeros(n_states),
            reward=np.zeros(n_pairs),
            residual=np.zeros(n_states),
        )

    def _pool(self, policies: Ints) -> tuple[Candidates, int]:
        kept = self._known.class_pairs(policies[_BEST])
        change = np.append(kept, np.delete(np.arange(len(self._known.pairs)), policies[_BEST]))
        around = self._known.variants(policies, np.full(len(change), _BEST), change)
        return joined([around, *self._returns]), len(kept)

    def caveats(self, mdp: MDP) -> list[str]:
        reason = violation(mdp, "unichain")
        return [f"one-state changes may not improve a policy, as {reason}"] if reason else []
