"""Spreading a season over units, and rehearsals."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest

import cesaro
from cesaro import MDP, ModelError, Trial, envs, rehearse
from cesaro.learners import LEARNERS, EpisodicLearner, Plan, learner_class
from cesaro.simulation._engine.sampler import Sampler, problem_of
from cesaro.trials.counts import CohortCounts
from cesaro.trials.old_allocation import allocate, check_trial_learner
from cesaro.trials.posterior import sample_posterior
from cesaro.trials.rehearsal import play, with_variation

CROPS = envs.crop_rotation()
BANDIT = MDP(np.ones((1, 3, 1)), [[0.2, 0.5, 0.8]], noise="bernoulli")
ABLE = [name for name in LEARNERS if learner_class(name).statistics_only]


def observed(mdp, pairs, seed=0):
    evidence = CohortCounts(problem_of(mdp))
    if len(pairs):
        states, rewards = map(np.array, zip(*map(Sampler(mdp, seed).step, pairs), strict=True))
        evidence.add(np.array(pairs), rewards, states)
    return evidence


def shares(learner, evidence, states, pending=None, seed=0):
    n_pairs = evidence.problem.n_pairs
    pending = np.zeros(n_pairs, int) if pending is None else np.array(pending)
    pairs = allocate(
        check_trial_learner(learner, evidence.problem), evidence, pending, np.array(states), seed
    )
    return np.bincount(pairs, minlength=n_pairs)


@dataclass
class Stubborn(EpisodicLearner):
    """Always wants the last action."""

    statistics_only = True

    def plan(self, statistics, rng):
        return Plan(self.problem.n_actions - 1)


@pytest.mark.parametrize("learner", ABLE)
def test_a_first_season_spreads_evenly(learner):
    mdp = BANDIT if learner in ("ucb", "kl-ucb", "thompson") else CROPS
    given = shares(learner, observed(mdp, []), np.arange(180) % mdp.n_states)
    assert given.tolist() == [180 // mdp.n_pairs] * mdp.n_pairs


def test_earlier_pending_decisions_count():
    given = shares("psrl", observed(BANDIT, []), [0] * 10, pending=[7, 0, 4])
    assert given.tolist() == [0, 7, 3]


def test_an_untested_action_gets_no_more_than_its_share():
    given = shares(Stubborn(), observed(BANDIT, [0, 1] * 200), [0] * 90)
    assert given.tolist() == [0, 60, 30]


def test_pending_decisions_stop_one_doubtful_action_from_taking_the_season():
    evidence, visits, means = (
        CohortCounts(problem_of(BANDIT)),
        [500, 1, 1],
        np.array([0.5, 0.3, 0.4]),
    )
    evidence.add(np.arange(3).repeat(visits), means.repeat(visits), np.zeros(502, int))
    given = shares("ucb", evidence, [0] * 1000)
    indices = means + np.sqrt(2 * np.log(1502) / (visits + given))
    assert np.ptp(indices) < 0.005  # Units go to each action until no index stands out.
    assert given.max() < 700


def test_pending_decisions_move_no_estimate():
    evidence = observed(CROPS, list(range(1, 15)) * 5)
    before, seen = evidence.statistics(), []

    class Watching(Stubborn):
        def plan(self, statistics, rng):
            seen.append((statistics.time, statistics.visits.copy(), statistics.mean_reward))
            rows = statistics.transition_counts.toarray()
            assert rows.sum(axis=1) == pytest.approx(statistics.visits)
            expected = before.transition_counts.toarray()[1:15] / 5
            assert rows[1:15] / statistics.visits[1:15, None] == pytest.approx(expected)
            return super().plan(statistics, rng)

    shares(Watching(), evidence, np.arange(30) % 6, pending=[2] * 18)
    assert [time for time, _, _ in seen] == list(range(106, 136))
    for time, visits, means in seen:
        assert visits.sum() == time
        assert means[1:15] == pytest.approx(before.mean_reward[1:15])
    assert [it.tobytes() for it in evidence.statistics()] == [it.tobytes() for it in before]


def test_the_action_does_not_go_with_the_place_in_the_table():
    evidence, none, states = observed(BANDIT, []), np.zeros(3, int), np.zeros(6, int)
    firsts = [allocate(Stubborn(), evidence, none, states, seed)[0] for seed in range(300)]
    assert np.bincount(firsts) == pytest.approx([100] * 3, abs=30)


@pytest.mark.parametrize("delay", [0, 2])
def test_a_rehearsal_recommends_what_a_live_trial_does(tmp_path, delay):
    mdp, states = CROPS.replace(noise="bernoulli"), np.arange(8) % 6
    learner = check_trial_learner("psrl", problem_of(mdp))
    course = list(islice(play(mdp, learner, Sampler(mdp, 0), states, delay, 7, ""), 9))
    trial, filled = Trial.create(tmp_path / "t", mdp, learner="psrl", seed=7), []
    labels = [[mdp.state_label(it) for it in mdp.pair_state[pairs]] for pairs, _ in course]
    for season, (pairs, rewards) in enumerate(course[:-1]):
        plan = trial.recommend({"unit": list("abcdefgh"), "state": labels[season]}, season)
        assert list(plan.action) == list(map(mdp.action_label, pairs))
        filled.append(plan.assign(reward=rewards, next_state=labels[season + 1]))
        if season >= delay:
            trial.record(filled[season - delay])


def test_the_regret_of_uniform_play_is_the_mean_gap():
    rehearsal = rehearse(BANDIT, 30, 10, "uniform", runs=30)
    assert rehearsal.gain == pytest.approx(0.8)
    assert rehearsal.pseudo_regret[:, 0] == pytest.approx([0.3] * 30)
    assert rehearsal.pseudo_regret[:, -1].mean() == pytest.approx(3, rel=0.03)
    assert rehearsal.regret[:, -1].mean() == pytest.approx(3, rel=0.06)


@pytest.mark.parametrize("learner", ["default", "psrl"])
def test_sharing_lowers_the_regret_of_each_unit(learner):
    shared, alone = (rehearse(CROPS, 30, 25, learner, share=it, runs=4) for it in (True, False))
    assert shared.pseudo_regret[:, -1].mean() < 0.6 * alone.pseudo_regret[:, -1].mean()
    again = rehearse("crop-rotation", 30, 10, learner, runs=1, seed=3)
    assert again.regret[0].tolist() == shared.regret[3, :10].tolist()


def test_variation_is_a_standard_deviation():
    flat = MDP(np.ones((1, 1, 1)), [[400]], reward_range=(100, 1500))
    sampler = Sampler(with_variation(flat, 130), 0)
    rewards = [sampler.step(0)[1] for _ in range(5000)]
    assert (np.mean(rewards), np.std(rewards)) == pytest.approx((400, 130), rel=0.04)
    with pytest.raises(ModelError, match="cannot vary by 600"):
        with_variation(flat, 600)


def test_the_interval_of_the_long_run_reward_covers_the_truth():
    covered = 0
    for seed in range(20):
        evidence = observed(CROPS, list(range(18)) * 15, seed)
        pairs = evidence.best_pairs()
        gains = sample_posterior(
            evidence, pairs, np.random.default_rng(seed), lambda share: None
        ).gains
        low, high = np.quantile(gains, [0.05, 0.95])
        covered += low <= cesaro.evaluate(CROPS, CROPS.actions[pairs]).gain[0] <= high
        assert high - low < 0.25
    assert covered >= 15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((CROPS, 0, 5), "units is 0"),
        ((CROPS, 10**9, 5), "limit"),
        ((CROPS, 5, 10**9), "limit"),
        ((CROPS, ["fair claen"], 5), "did you mean 'fair clean'"),
        ((CROPS, 5, 5, "oracle"), "cannot run a trial"),
        (("laplacian", 5, 5), "needs a finite MDP"),
    ],
)
def test_a_bad_rehearsal_is_refused(arguments, message):
    with pytest.raises(ModelError, match=message):
        rehearse(*arguments)
