"""Rehearsals."""

from itertools import islice

import numpy as np
import pytest

from cesaro import MDP, ModelError, Trial, envs, rehearse
from cesaro.simulation._engine.sampler import Sampler
from cesaro.trials.choices import Choices, model_pairs
from cesaro.trials.learner_shares import check_trial_learner
from cesaro.trials.rehearsal import Scenario, play, read_units, with_variation
from cesaro.trials.simulated_cohort import SimulatedCohort

CROPS = envs.crop_rotation()
BANDIT = MDP(np.ones((1, 3, 1)), [[0.2, 0.5, 0.8]], noise="bernoulli")


@pytest.mark.parametrize(("learner", "delay"), [("default", 0), ("psrl", 2)])
def test_a_rehearsal_recommends_what_a_live_trial_does(tmp_path, learner, delay):
    design = Choices(model_pairs(CROPS)).design((0, 1), "beans", 0.1)
    cohort = SimulatedCohort(design, check_trial_learner(learner, design), 7)
    scenario = Scenario(CROPS, design, [], 7, True, delay, 0, 0, None)
    seasons = islice(play(scenario, cohort, Sampler(CROPS, 0), np.arange(8) % 6, 0), 7)
    trial, filled = (
        Trial.create(tmp_path / "t", CROPS, learner=learner, seed=7, control="beans"),
        [],
    )
    for season, played in enumerate(seasons):
        states = list(map(CROPS.state_label, CROPS.pair_state[played.pair]))
        plan = trial.recommend({"unit": list("abcdefgh"), "state": states}, season)
        assert list(plan.action) == list(map(CROPS.action_label, played.pair))
        following = list(map(CROPS.state_label, played.next_state))
        filled.append(plan.assign(reward=played.reward, next_state=following))
        if season >= delay:
            trial.record(filled[season - delay])


def test_the_plain_trial_loses_the_mean_gap_and_the_adaptive_one_less():
    rehearsal = rehearse(BANDIT, 90, 10, runs=10, weather=0.3, margin=0.1)
    plain = rehearsal.plain
    assert (rehearsal.gain, plain.mean_reward) == pytest.approx((0.8, 0.5))
    assert plain.pseudo_regret == pytest.approx(np.tile(0.3 * np.arange(1, 11), (10, 1)))
    assert rehearsal.mean_reward == pytest.approx(0.8 - rehearsal.pseudo_regret[:, -1].mean() / 10)
    assert rehearsal.mean_reward > 0.65
    assert rehearsal.chance_right == plain.chance_right == 1
    assert rehearsal.can_stop[:, -1].all()
    assert "Plain randomized trial" in rehearsal.describe()


def test_a_rehearsal_shows_what_the_season_risk_buys():
    mdp = BANDIT.replace(noise="beta", concentration=150, reward_range=(-2, 3))
    field, glass = (rehearse(mdp, 90, 3, runs=4, margin=0.05, season_risk=it) for it in (0.23, 0))
    assert (field.can_stop.any(), glass.can_stop[:, -1].all()) == (False, True)
    assert "like those seen (season risk 0)" in glass.describe()


def test_weather_moves_the_rewards_and_not_the_choices():
    mdp = BANDIT.replace(noise="beta", concentration=5)
    calm, stormy = (rehearse(mdp, 12, 4, runs=6, weather=it) for it in (0, 5))
    assert stormy.pseudo_regret == pytest.approx(calm.pseudo_regret)
    assert np.diff(stormy.regret - calm.regret).std() == pytest.approx(5, rel=0.4)


def test_cohorts_and_lone_units_pay_more_to_learn():
    shared, split, alone = (
        rehearse(BANDIT, 40, 8, runs=3, **it) for it in ({}, {"cohorts": 8}, {"share": False})
    )
    assert shared.mean_reward > max(split.mean_reward, alone.mean_reward) + 0.03
    assert (split.loss.shape, alone.label) == ((3, 5, 8), "each alone")
    again = rehearse(BANDIT, 40, 5, runs=1, seed=2)
    assert again.regret[0].tolist() == shared.regret[2, :5].tolist()


def test_a_table_of_units_gives_their_cohorts():
    table = {"unit": list("abc"), "state": ["Fair clean"] * 3, "cohort": ["clay", "sand", "Clay"]}
    assert rehearse(CROPS, seasons=1, runs=1, **read_units(CROPS, table)).loss.shape == (1, 1, 2)


def test_variation_is_a_standard_deviation():
    flat = MDP(np.ones((1, 1, 1)), [[400]], reward_range=(100, 1500))
    sampler = Sampler(with_variation(flat, 130), 0)
    rewards = [sampler.step(0)[1] for _ in range(5000)]
    assert (np.mean(rewards), np.std(rewards)) == pytest.approx((400, 130), rel=0.04)
    with pytest.raises(ModelError, match="cannot vary by 600"):
        with_variation(flat, 600)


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


def test_first_states_may_be_tuples():
    mdp = MDP.from_rules(
        (0, 1), lambda state: ["swap"], lambda state, _: [(1, state[::-1], state[0])]
    )
    assert rehearse(mdp, [(1, 0), (1, 0)], 2, runs=1).reward.tolist() == [[1, 0]]
