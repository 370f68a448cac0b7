import itertools
from dataclasses import dataclass

import numpy as np
import pytest

from cesaro import EpisodicLearner, ModelError, Plan, check_learner
from cesaro.learners import LEARNERS


@pytest.mark.parametrize("name", LEARNERS)
def test_every_built_in_learner_keeps_the_contract(name):
    report = check_learner(name)
    skipped = {it.clause for it in report.findings if it.outcome != "passed"}
    bandit = name in ("ucb", "kl-ucb", "thompson", "imed")
    assert skipped - {"deciding from statistics"} == (
        {"actions that differ by state"} if bandit else set()
    )


@dataclass
class Greedy(EpisodicLearner):
    """Honest, and noisy: it may stay with a poor action for good. `salt` changes its draws."""

    salt: int = 0

    def noise(self, rng):
        return rng.random(self.problem.n_pairs + self.salt)[self.salt :]

    def table(self, scores):
        return self.problem.table(scores)

    def plan(self, statistics, rng):
        scores = (statistics.reward_sum + 1) / (statistics.visits + 1) + 1e-9 * self.noise(rng)
        return Plan(self.table(scores).argmax(axis=1), max_length=4 * statistics.time)


class FirstOnTies(Greedy):
    def noise(self, rng):
        return 0


class FirstOnLaterTies(Greedy):
    def plan(self, statistics, rng):
        self.fair = statistics.time == 0
        return super().plan(statistics, rng)

    def noise(self, rng):
        return super().noise(rng) * self.fair


class Unseeded(Greedy):
    def noise(self, rng):
        return super().noise(np.random.default_rng())


class SharesItsClass(Greedy):
    counter = itertools.count()

    def noise(self, rng):
        return super().noise(np.random.default_rng(next(self.counter)))


class Rectangular(Greedy):
    def table(self, scores):
        return scores.reshape(self.problem.n_states, -1)


class DividesByStates(Greedy):
    def noise(self, rng):
        return super().noise(rng) * (1 / (self.problem.n_states - 1))


class NeedsHorizon(Greedy):
    def noise(self, rng):
        return super().noise(rng) * self.problem.horizon


class KeepsCount(Greedy):
    statistics_only = True

    def plan(self, statistics, rng):
        self.plans = self.plans + 1 if statistics.time else 0
        return super().plan(statistics, rng)


class ForcesAWrite(Greedy):
    def plan(self, statistics, rng):
        statistics.reward_squares.base[0] += 1
        return super().plan(statistics, rng)


class Plain:
    def start(self, problem, rng):
        self.problem, self.rng = problem, rng
        self.sums, self.visits = ([np.ones(n) for n in problem.n_actions] for _ in range(2))

    def act(self, state):
        scores = self.sums[state] / self.visits[state]
        return int((scores + 1e-9 * self.rng.random(len(scores))).argmax())

    def observe(self, state, action, reward, next_state):
        self.sums[state][action] += self.scaled(reward)
        self.visits[state][action] += 1

    def scaled(self, reward):
        return self.problem.scaled(reward)


class Unscaled(Plain):
    def scaled(self, reward):
        return reward


@pytest.mark.parametrize(
    ("learner", "clause"),
    [
        (Unseeded(), "seeding"),
        (SharesItsClass(), "seeding"),
        (ForcesAWrite(), "leaving the statistics alone"),
        (Rectangular(), "actions that differ by state"),
        (DividesByStates(), "one state"),
        (NeedsHorizon(), "unknown horizon"),
        (Unscaled(), "rewards outside [0, 1]"),
        (FirstOnTies(), "relabelling actions"),
        (FirstOnLaterTies(), "relabelling actions"),
        (KeepsCount(), "deciding from statistics"),
    ],
    ids=lambda it: it if isinstance(it, str) else type(it).__name__,
)
def test_each_breach_fails_its_own_clause_and_no_other(learner, clause):
    report = check_learner(learner, strict=False)
    assert [finding.clause for finding in report.failures] == [clause]
    assert f"failed  {clause}: " in repr(report)


@pytest.mark.parametrize("learner", [Plain(), *map(Greedy, range(8))])
def test_honest_learners_pass(learner):
    assert check_learner(learner).passed


def test_a_breach_raises_one_line_that_points_at_the_learners_code():
    with pytest.raises(ModelError, match=r"^NeedsHorizon fails .* at line \d+, in plan\(\): .*$"):
        check_learner(NeedsHorizon())
    with pytest.raises(ModelError, match="pass an instance"):
        check_learner(Greedy)
