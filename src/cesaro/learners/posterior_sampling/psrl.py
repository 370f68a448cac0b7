"""PSRL, posterior sampling for reinforcement learning, for the average reward.

Sources: Strens (ICML 2000); Osband, Russo and Van Roy (NeurIPS 2013). Each episode:

1. draws, for each pair, ``transitions ~ Dirichlet(alpha + N(s, a, .))`` and a mean reward from its
   posterior (see `posterior`);
2. solves the MDP drawn, to a precision of ``min(0.001, 1/t)``, or of ``min(0.01, 1/sqrt(t))`` in
   a large model (see `sampled_mdp`);
3. follows its optimal policy until the visits to some pair have doubled.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Any, Literal

import numpy as np

from cesaro._util.options import Positive
from cesaro.errors import ModelError
from cesaro.learners.base import EpisodicLearner, Plan
from cesaro.learners.episodes import EpisodeRule, episode_budget
from cesaro.learners.posterior_sampling import posterior
from cesaro.learners.posterior_sampling.sampled_mdp import SampledMDP
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics

MAX_ENTRIES = 400_000_000
"""The most transitions in a sampled model, at 12 bytes each."""

_LAWS = {"bootstrap": posterior.BOOTSTRAP, "beta": posterior.BETA, "gaussian": posterior.GAUSSIAN}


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
    revision = 2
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
        deviation = problem.scaled_deviation or 0.5
        pieces = posterior.prior_entries(self._alpha, problem.n_states)
        self._prior = self._alpha, pieces, _LAWS[self._rewards], deviation
        self._prior_entries = problem.n_pairs * min(pieces, problem.n_states)
        if self._prior_entries > MAX_ENTRIES:
            raise ModelError(
                f"{self.name} with alpha={self._alpha:g} would draw {self._prior_entries:,} "
                f"transitions an episode, past the limit of {MAX_ENTRIES:,}"
            )
        self.sample, self._slots = SampledMDP(problem.state_ptr), -1

    def resolved(self) -> dict[str, Any]:
        return super().resolved() | {"alpha": self._alpha, "rewards": self._rewards}

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        sample, time = self.sample, statistics.time
        if self._slots < len(statistics.slot_count):
            self._slots = len(statistics.slot_count)
            dense = sample.n_pairs * sample.n_states
            sample.allocate(min(self._slots + self._prior_entries, dense))
        posterior.draw_model(sample.rows, sample.extra.start, statistics, *self._prior, rng)
        large = sample.n_states > posterior.LARGE_STATES
        precision = min(1 / sqrt(time + 1), 0.01) if large else min(1 / (time + 1), 0.001)
        policy, gain = sample.optimal_policy(precision, statistics.state)
        return Plan(policy, episode_budget(self.episodes, statistics.visits, time), None, gain)
