"""PSRL, posterior sampling for reinforcement learning, for the average reward.

Sources: Strens (ICML 2000); Osband, Russo and Van Roy (NeurIPS 2013). Each episode:

1. draws, for each pair, ``transitions ~ Dirichlet(alpha + N(s, a, .))`` and a mean reward from its
   posterior (see `posterior`);
2. solves the MDP drawn, to a precision of ``min(0.001, 1/t)``, or of ``min(0.01, 1/sqrt(t))`` in
   a large model (see `sampled_mdp`);
3. follows its optimal policy until the visits to some pair have doubled, or for ``500 + t/64``
   steps if that comes first.

Three parts are our own, and each stops it from staying with a worse policy for very long:

- Doubling alone gives a settled run about one draw each time that t doubles, so a policy that wins
  one draw in 30 is next tried at about 2^30 t. The cap on an episode's length gives 45 draws.
- Under a flat prior, a little-tried pair seldom pays for a long journey to it. Its prior gets
  `imagined_returns` to its own state.
- After 10^6 steps, little-tried pairs also get a bonus and a reset (see `long_runs`).
"""

from dataclasses import dataclass
from math import sqrt
from typing import Any, Literal

import numpy as np

from cesaro._util.options import Positive
from cesaro.errors import ModelError
from cesaro.learners.base import EpisodicLearner, Plan
from cesaro.learners.episodes import episode_budget
from cesaro.learners.pooling import PoolingLearner
from cesaro.learners.posterior_sampling import posterior
from cesaro.learners.posterior_sampling.imagined_returns import imagined_returns
from cesaro.learners.posterior_sampling.long_runs import LONG_RUN
from cesaro.learners.posterior_sampling.sampled_mdp import SampledMDP
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics

MAX_ENTRIES = 400_000_000
"""The most transitions in a sampled model, at 12 bytes each."""

_SHORTEST_CAP, _DRAWS_PER_E_FOLD = 500, 64
"""A capped episode lasts 500 + t/64 steps at most, which adds about 1,100 draws to 10^12 steps."""

_LAWS = {"bootstrap": posterior.BOOTSTRAP, "beta": posterior.BETA, "gaussian": posterior.GAUSSIAN}


@dataclass
class PSRL(PoolingLearner, EpisodicLearner):
    """Draws an MDP from the posterior, and follows its optimal policy for an episode.

    Attributes:
        alpha: The Dirichlet prior's weight on each successor. The default, 1/S, adds up to one
            observation per pair; 1 is the uniform prior of the published experiments.
        rewards: The posterior of a mean reward. ``"beta"`` treats any reward as Bernoulli.
            ``"bootstrap"``, the default, is the same on binary rewards, and narrower on those that
            vary less. Gaussian models get ``"gaussian"``.
        episodes: When to draw again: once a count has doubled, or has grown by a vanishing share.
            ``"capped"``, the default, is doubling with at most ``500 + t/64`` steps an episode.
        untried: The prior of a pair that was never or hardly played. Under ``"staying"``, the
            default, it has imagined returns to its own state, which pay the top reward. After 10^6
            steps, it also gets a bonus and a reset. ``"flat"`` is the published prior.
        classes, relabel, share_rewards: Pairs known to share their dynamics, as for ``c-ucrl``.
            Each pair is then drawn, independently, from the posterior of its class.
    """

    name = "psrl"
    revision = 6
    bounded_rewards = False
    statistics_only = True

    alpha: Positive | None = None
    rewards: Literal["bootstrap", "beta", "gaussian"] | None = None
    episodes: Literal["capped", "doubling", "vanishing"] = "capped"
    untried: Literal["staying", "flat"] = "staying"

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
        self._prior_entries = problem.n_pairs * min(pieces + 2, problem.n_states)
        if self._prior_entries > MAX_ENTRIES:
            raise ModelError(
                f"{self.name} with alpha={self._alpha:g} would draw {self._prior_entries:,} "
                f"transitions an episode, past the limit of {MAX_ENTRIES:,}"
            )
        self.sample, self._slots = SampledMDP(problem.state_ptr), -1
        self._returns = np.zeros(problem.n_pairs)

    def resolved(self) -> dict[str, Any]:
        return super().resolved() | {"alpha": self._alpha, "rewards": self._rewards}

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        sample, time = self.sample, statistics.time
        moves, rewards = self.pooled(statistics)
        if self._slots < len(moves.slot_count):
            self._slots = len(moves.slot_count)
            dense = sample.n_pairs * sample.n_states
            sample.allocate(min(self._slots + self._prior_entries, dense))
        stay, staying = self._returns, self.untried == "staying"
        if staying:
            imagined_returns(moves, stay)
        # A draw reads the transitions from the slots, and the rewards from the visits and sums.
        evidence = moves if moves is rewards else Statistics(*rewards[:5], *moves[5:])
        prior = stay, staying and time > LONG_RUN, *self._prior
        posterior.draw_model(sample.rows, sample.extra.start, evidence, *prior, rng)
        large = sample.n_states > posterior.LARGE_STATES
        precision = min(1 / sqrt(time + 1), 0.01) if large else min(1 / (time + 1), 0.001)
        policy, gain = sample.optimal_policy(precision, statistics.state)
        if self.episodes != "capped":
            return Plan(policy, episode_budget(self.episodes, statistics.visits, time), None, gain)
        budget = episode_budget("doubling", statistics.visits, time)
        return Plan(policy, budget, _SHORTEST_CAP + time // _DRAWS_PER_E_FOLD, gain)
