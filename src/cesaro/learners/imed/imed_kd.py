"""IMED-KD, or IMED with known dynamics (Saber, Pesquerel, Maillard and Talebi, ACML 2023).

A policy's *core* is the set of pairs that it plays with a long-run frequency above eta. Its `gain`
is the empirical mean reward over the core, weighted by those frequencies, and its `visits` are the
fewest of any pair there. Each episode:

1. finds the empirically best policy, whose gain is `best`;
2. takes as candidates that policy and its neighbours (see `imed_kd_candidates`);
3. chooses the candidate of least ``visits (best - gain)^2 / (2 variance) + ln(visits)``, where the
   variance is 1/4 for bounded rewards;
4. travels to that candidate's core, and then follows the candidate;
5. ends when it has visited all of the core and plays the core's most frequent pair.
"""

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
from cesaro.learners.value_iteration import ValueIterate, compile_sweep, damped_step, zero_iterate
from cesaro.model import MDP
from cesaro.planning import end_components, solve_rows, violation

MAX_SIZE = 2 * 10**7
"""The most states times pairs, which is what evaluating the candidates costs."""

_TRANSIENT, _ELSEWHERE = -1, -2
_NO_CANDIDATE = -1
_BEST = -1
"""The row of `IMEDKDMemory.policies` that holds the empirically best policy."""
_MOST_SWEEPS, _DAMPING = 200, 0.8
_KEPT_POOLS = 16


class Component(NamedTuple):
    """The end component in which the run stays, numbered as in `KnownDynamics`.

    Attributes:
        own_state: The number here of each of the model's states; or `_TRANSIENT` for a state in no
            end component, and `_ELSEWHERE` for a state in one that the run has not entered.
        model_pair, pair_state, reward: For each pair, the model's number for it, its state, and its
            empirical mean reward.
    """

    rows: SparseRows
    own_state: Ints
    model_pair: Ints
    pair_state: Ints
    reward: Floats


class Episode(NamedTuple):
    """The progress of an episode. `candidate` and `n_unvisited` are arrays of one entry.

    Attributes:
        candidate: The candidate being played, or `_NO_CANDIDATE` between episodes.
        unvisited: Whether each state is in its core, and has not been visited in this episode.
        n_unvisited: The number of such states.
    """

    candidate: Ints
    unvisited: Bools
    n_unvisited: Ints


class IMEDKDMemory(NamedTuple):
    """The memory of IMED-KD.

    Attributes:
        policies: Row s is the quickest route to state s. The last row is the best policy.
        iterate: The value iteration that checks whether the best policy is still the best.
        candidates: Of these, the first `n_best` are the closed classes of the best policy.
        scores: Working space, with one entry for each candidate.
        solved_at: The time at which the best policy was last solved for.
    """

    component: Component
    episode: Episode
    policies: Ints
    iterate: ValueIterate
    variance: float
    candidates: Candidates
    scores: Floats
    n_best: int
    solved_at: int


@leaf
def _act(memory: IMEDKDMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    here = statistics.clock[STATE]
    state = memory.component.own_state[here]
    if state == _TRANSIENT:  # No policy stays here, so any action will do.
        start, stop = statistics.state_ptr[here], statistics.state_ptr[here + 1]
        return int(start + int(rng.random() * (stop - start)))
    if state == _ELSEWHERE:
        return ASSIST
    if memory.episode.candidate[0] == _NO_CANDIDATE:
        some_untried = _score_candidates(memory, statistics)
        if not (some_untried or _best_policy_is_current(memory, statistics.clock[TIME])):
            return ASSIST
        first = statistics.state_ptr[0]  # A literal 0 would compile a second signature.
        _start_episode(memory, highest(memory.scores, first, len(memory.scores), rng))
    return int(memory.component.model_pair[_continue_episode(memory, state)])


@leaf
def _best_policy_is_current(memory: IMEDKDMemory, time: int) -> bool:
    """Step 1: whether the best policy is still optimal, within ``0.01 / sqrt(t)``.

    Its gain is at least its own least residual, and the optimal gain is at most `high`.
    """
    if memory.solved_at == time or memory.n_best == 0:
        return memory.solved_at == time
    component, iterate, precision = memory.component, memory.iterate, 0.01 / math.sqrt(time)
    states = range(len(iterate.bias))
    for _ in range(_MOST_SWEEPS):
        low, high = _sweep(component, component.rows.state_ptr, states, iterate)
        earned = math.inf
        for state in states:
            earned = min(earned, iterate.q[memory.policies[_BEST, state]] - iterate.bias[state])
        if high - earned <= precision or high - low <= precision / 2:
            return bool(high - earned <= precision)
        damped_step(iterate, states, _DAMPING, low)
    return False


@leaf
def _action_value(component: Component, bias: Floats, pair: int) -> float:
    rows, value = component.rows, component.reward[pair]
    for entry in range(np.uint64(rows.indptr[pair]), np.uint64(rows.indptr[pair + 1])):
        value += rows.data[entry] * bias[np.uint32(rows.indices[entry])]
    return float(value)


_sweep = compile_sweep(_action_value)


@leaf
def _score_candidates(memory: IMEDKDMemory, statistics: Statistics) -> bool:
    """Step 3: set each candidate's score to minus its IMED index.

    Returns whether some candidate's core (the pairs that it plays often) has an untried pair.
    """
    for pair, original in enumerate(memory.component.model_pair):
        visits = max(statistics.visits[original], 1)
        memory.component.reward[pair] = statistics.reward_sum[original] / visits
    best, some_untried = -math.inf if memory.n_best else 0.0, False
    for candidate in range(memory.n_best):
        best = max(best, _gain_and_visits(memory, statistics, candidate)[0])
    for candidate in range(len(memory.scores)):
        gain, visits = _gain_and_visits(memory, statistics, candidate)
        index = visits * (best - gain) ** 2 / (2 * memory.variance) + np.log(visits)
        memory.scores[candidate] = -index
        some_untried |= visits == 0
    return some_untried


@leaf
def _gain_and_visits(
    memory: IMEDKDMemory, statistics: Statistics, candidate: int
) -> tuple[float, float]:
    """The empirical gain over a candidate's core, and the fewest visits of a pair there."""
    candidates, gain, visits = memory.candidates, 0.0, math.inf
    for entry in range(candidates.pointer[candidate], candidates.pointer[candidate + 1]):
        pair = np.uint32(candidates.pairs[entry])
        gain += candidates.weights[entry] * memory.component.reward[pair]
        visits = min(visits, statistics.visits[np.uint32(memory.component.model_pair[pair])])
    return gain, visits


@leaf
def _start_episode(memory: IMEDKDMemory, chosen: int) -> None:
    start, stop = memory.candidates.pointer[chosen], memory.candidates.pointer[chosen + 1]
    memory.episode.candidate[0], memory.episode.n_unvisited[0] = chosen, stop - start
    for entry in range(start, stop):
        memory.episode.unvisited[memory.component.pair_state[memory.candidates.pairs[entry]]] = True


@leaf
def _continue_episode(memory: IMEDKDMemory, state: int) -> int:
    """Steps 4 and 5: return the pair to play in `state`, and end the episode if it is the last."""
    candidates, episode, pair_state = memory.candidates, memory.episode, memory.component.pair_state
    chosen = episode.candidate[0]
    start, stop = candidates.pointer[chosen], candidates.pointer[chosen + 1]
    most_frequent, change = candidates.pairs[start], candidates.change[chosen]
    if episode.unvisited[state]:
        episode.unvisited[state] = False
        episode.n_unvisited[0] -= 1
    if episode.n_unvisited[0] == stop - start:  # The core has not been reached yet.
        return int(memory.policies[pair_state[most_frequent], state])
    usual = memory.policies[candidates.base[chosen], state]
    pair = change if state == pair_state[change] else usual
    if episode.n_unvisited[0] == 0 and pair == most_frequent:
        episode.candidate[0] = _NO_CANDIDATE
    return int(pair)


@dataclass
class IMEDKD(StepwiseLearner):
    """Knows the transitions, and learns the rewards by treating policies as a bandit's arms.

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
        """A memory with no component, so that `act` calls for `assist` on entering any."""
        mdp, none = self._dynamics, np.zeros(0, np.int64)
        self._pools: dict[bytes, tuple[Candidates, int]] = {}
        rows = SparseRows(mdp.state_ptr, mdp.indptr, mdp.indices, mdp.data)
        own_state = np.where(self._ends.component < 0, _TRANSIENT, _ELSEWHERE)
        component = Component(rows, own_state, none, none, np.zeros(0))
        candidates = Candidates(none, none, np.zeros(0), none, none)
        return self._new_memory(component, np.zeros((0, 0), np.int64), candidates)

    def _new_memory(self, component: Component, policies: Ints, first: Candidates) -> IMEDKDMemory:
        n_states = policies.shape[1]
        episode = Episode(np.array([_NO_CANDIDATE]), np.zeros(n_states, bool), np.array([0]))
        iterate = zero_iterate(n_states, len(component.reward))
        variance = self.problem.scaled_deviation**2 or 0.25
        scores = np.zeros(len(first.change))
        return IMEDKDMemory(component, episode, policies, iterate, variance, first, scores, 0, -1)

    def assist(
        self, memory: IMEDKDMemory, statistics: Statistics, rng: np.random.Generator
    ) -> IMEDKDMemory:
        """Solve for the empirically best policy, and list the candidates around it."""
        if not memory.policies.size:
            return self._enter(memory.component.own_state, statistics.state, rng)
        known, bias = self._known, memory.iterate.bias
        best = solve_rows(*known.rows, statistics.mean_reward[known.pairs], bias=bias)
        bias[:], memory.policies[_BEST] = best.bias, best.pairs
        key = memory.policies[_BEST].tobytes()
        if key not in self._pools:  # Policies of nearly equal gain take turns at being the best.
            self._pools = dict(list(self._pools.items())[-_KEPT_POOLS:])
            self._pools[key] = self._pool(memory.policies)
        pool, n_best = self._pools[key]
        scores, time = np.zeros(len(pool.change)), statistics.time
        return memory._replace(candidates=pool, scores=scores, n_best=n_best, solved_at=time)

    def _enter(self, own_state: Ints, state: int, rng: np.random.Generator) -> IMEDKDMemory:
        """The memory for the end component of `state`. Its first candidates try each pair once."""
        _, label, inside = self._ends
        inside = inside & (label[self.problem.pair_state] == label[state])
        self._known = known = KnownDynamics(self._dynamics, inside, self._eta, rng)
        n_pairs, routes = len(known.pairs), known.routes()
        returns = known.variants(routes, known.pair_state, np.arange(n_pairs))
        self._returns = [returns] if self.returns else []
        often = returns.pairs[returns.pairs == returns.change[row_indices(returns.pointer)]]
        pointer, weights = np.arange(len(often) + 1), np.ones(len(often))
        single_pairs = Candidates(pointer, often, weights, known.pair_state[often], often)
        own_state[known.states] = np.arange(len(known.states))
        reward = np.zeros(n_pairs)
        component = Component(known.rows, own_state, known.pairs, known.pair_state, reward)
        return self._new_memory(component, np.vstack([routes, routes[0]]), single_pairs)

    def _pool(self, policies: Ints) -> tuple[Candidates, int]:
        """Step 2: the candidates, and how many of them are classes of the best policy."""
        kept = self._known.class_pairs(policies[_BEST])
        change = np.append(kept, np.delete(np.arange(len(self._known.pairs)), policies[_BEST]))
        around = self._known.variants(policies, np.full(len(change), _BEST), change)
        return joined([around, *self._returns]), len(kept)

    def caveats(self, mdp: MDP) -> list[str]:
        reason = violation(mdp, "unichain")
        return [f"one-state changes may not improve a policy, as {reason}"] if reason else []
