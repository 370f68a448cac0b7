"""Posterior sampling (Strens, ICML 2000; Osband, Russo and Van Roy, NeurIPS 2013)."""

from dataclasses import dataclass
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np

from cesaro import planning
from cesaro._util.arrays import Floats, Ints, row_indices
from cesaro._util.options import Positive
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_mdp import ExtendedMDP
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, Indices, compile_evi
from cesaro.errors import ModelError
from cesaro.learners.base import EpisodicLearner, Plan
from cesaro.learners.episodes import EpisodeRule, episode_budget
from cesaro.learners.posterior_sampling import posterior
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics

MAX_ENTRIES = 400_000_000
"""The most transitions in a sampled model, at 12 bytes each."""

_LAWS = {"bootstrap": posterior.BOOTSTRAP, "beta": posterior.BETA, "gaussian": posterior.GAUSSIAN}
_COARSEST = 1e-3


class _Tails(NamedTuple):
    """The light entries that end each row.

    Attributes:
        start, worth: For each pair, where they start, and what they added when last read.
        state: Each pair's state.
        best: Each state's highest score so far in this sweep.
    """

    start: Indices
    worth: Floats
    state: Indices
    best: Floats


@leaf
def _is_full(values: Floats, tails: _Tails, sweep: int, full: bool) -> bool:
    if full:
        for state in range(len(values)):
            tails.best[state] = -inf
    return full


@leaf
def _expect(rows: ConfidenceRows, pair: int, values: Floats, tails: _Tails, full: bool) -> float:
    """Most entries of a draw are light, and only full sweeps read those.

    No value is positive, so a pair that is beaten without its tail is beaten with it too.
    """
    head = _dot(rows, rows.indptr[pair], tails.start[pair], values)
    if full:
        state, bound = tails.state[pair], rows.reward_high[pair] + head
        if bound < tails.best[state]:
            return head
        tails.worth[pair] = _dot(rows, tails.start[pair], rows.indptr[pair + 1], values)
        tails.best[state] = max(tails.best[state], bound + tails.worth[pair])
    return float(head + tails.worth[pair])


@leaf
def _dot(rows: ConfidenceRows, start: int, stop: int, values: Floats) -> float:
    total = 0.0
    for entry in range(start, stop):
        total += rows.probability[entry] * values[rows.successors[entry]]
    return total


class _Sample(ExtendedMDP):
    """One model: a set with a single law for each pair."""

    sweep = compile_evi(_is_full, _expect)
    period = 20

    def __init__(self, state_ptr: Ints) -> None:
        super().__init__(state_ptr)
        self.extra = _Tails(
            start=np.zeros(self.n_pairs, np.uint32),
            worth=np.zeros(self.n_pairs),
            state=row_indices(self.state_ptr).astype(np.uint32),
            best=np.zeros(self.n_states),
        )

    def patience(self, size: int) -> int:
        # The prior's random successors make the factors of a draw dense.
        return 400 + self.n_states**2 // 25


@dataclass
class PSRL(EpisodicLearner):
    """Draws an MDP from the posterior, and follows its optimal policy for an episode.

    Attributes:
        alpha: The Dirichlet prior's weight on each successor. The default, 1/S, adds up to one
            observation per pair; 1 is the uniform prior of the published experiments.
        rewards: The posterior of a mean reward. ``"beta"`` treats any reward as Bernoulli.
            ``"bootstrap"``, the default, is the same on binary rewards, and narrower on those that
            vary less. Gaussian models get ``"gaussian"``.
        episodes: When to draw again: once a count has doubled, or has grown by a vanishing share.
    """

    name = "psrl"
    revision = 1
    bounded_rewards = False
    statistics_only = True

    alpha: Positive | None = None
    rewards: Literal["bootstrap", "beta", "gaussian"] | None = None
    episodes: EpisodeRule = "doubling"

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        super().start(problem, rng)
        gaussian = problem.deviation is not None
        self._alpha = self.alpha or 1 / problem.n_states
        self._rewards = self.rewards or ("gaussian" if gaussian else "bootstrap")
        if gaussian and self._rewards != "gaussian":
            raise ModelError(f"{self.name}'s rewards={self.rewards} cannot fit Gaussian rewards")
        # No law on [0, 1] has a deviation above 1/2.
        deviation = problem.deviation / problem.reward_width if problem.deviation else 0.5
        pieces = posterior.prior_entries(self._alpha, problem.n_states)
        self._prior = self._alpha, pieces, _LAWS[self._rewards], deviation
        self._prior_entries = problem.n_pairs * min(pieces, problem.n_states)
        if self._prior_entries > MAX_ENTRIES:
            raise ModelError(
                f"{self.name} with alpha={self._alpha:g} would draw {self._prior_entries:,} "
                f"transitions an episode, past the limit of {MAX_ENTRIES:,}"
            )
        self.sample, self._slots = _Sample(problem.state_ptr), -1

    def resolved(self) -> dict[str, Any]:
        return super().resolved() | {"alpha": self._alpha, "rewards": self._rewards}

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        sample, time = self.sample, statistics.time
        if self._slots < len(statistics.slot_count):
            self._slots = len(statistics.slot_count)
            dense = sample.n_pairs * sample.n_states
            sample.allocate(min(self._slots + self._prior_entries, dense))
        posterior.draw_model(sample.rows, sample.extra.start, statistics, *self._prior, rng)
        budget = episode_budget(self.episodes, statistics.visits, time)
        low, high, sweeps, settled = sample.run_round(min(1 / (time + 1), _COARSEST))
        if settled:
            return Plan(sample.iterate.weights, budget, None, (low + high) / 2)

        # The draw mixes slowly, or falls apart into classes.
        kernel = sample.matrix(sample.rows.probability)
        rows = sample.state_ptr, kernel.indptr, kernel.indices.astype(np.int32), kernel.data
        best = planning.solve_rows(*rows, sample.rows.reward_high, 1e-6, sample.iterate.values)
        # The huge bias of a draw that nearly falls apart would be a bad start for the next.
        usable = np.ptp(best.bias) < sweeps
        sample.iterate.values[:] = best.bias - best.bias.max() if usable else 0
        policy = best.pairs - sample.state_ptr[:-1]
        return Plan(policy, budget, None, float(best.gain[statistics.state]))
