"""What a live trial concludes."""

import numpy as np
import pytest

from cesaro import Trial
from cesaro.report import write_trial


@pytest.mark.parametrize("seed", range(4))
def test_a_drought_does_not_decide_the_trial(tmp_path, seed):
    rng, stops = np.random.default_rng(seed), []
    trial = Trial.create(
        tmp_path / "t", states=["s"], actions=["old", "new"], reward_range=(0, 12), margin=0.1
    )
    for year, weather in enumerate([0, -1.5, 0, 0, 0, 0, 0, 0]):
        plan = trial.recommend({"unit": range(100)}, year)
        noise = np.where(plan.action == "new", 0.8, 0.4)
        rewards = rng.normal(5 + 0.5 * (plan.action == "new") + weather, noise)
        assert trial.record(plan.assign(reward=rewards)).new == 100
        (cohort,) = (status := trial.status()).cohorts
        stops.append(cohort.can_stop)
        assert cohort.policy == {"s": "new"}
        if year == 4:
            # The lead is near a twentieth of the range, which takes six seasons, or seven if less.
            assert cohort.seasons_short in (1, 2)
            assert f"a verdict takes at least {cohort.seasons_short} more season" in str(status)
            assert "absent from 5 seasons with a chance of 33%" in str(status)
        if cohort.seasons_short:  # No figure may promise what the verdict withholds.
            assert cohort.chance_within_margin < 0.95
            assert cohort.loss_bound > 0.1
    assert (any(stops[:5]), stops[-1]) == (False, True)
    assert cohort.long_run_reward[0] < 5.5 - 1.5 / 8 < cohort.long_run_reward[2]
    assert cohort.expected_loss < 0.01
    old, new = cohort.actions
    assert (old.spread, new.spread) == pytest.approx((0.4, 0.8), rel=0.15)
    assert (old.low_reward, new.low_reward) == pytest.approx((4.30, 4.29), abs=0.15)
    assert "The trial can stop" in str(status)
    assert not cohort.obstacles


def test_a_claim_says_where_it_holds_even_with_no_margin(tmp_path):
    trial = Trial.create(tmp_path / "t", states=["s"], actions=["a", "b"], reward_range=(0, 12))
    rng, claims = np.random.default_rng(0), []
    for year in range(7):
        plan = trial.recommend({"unit": range(100)}, year)
        trial.record(plan.assign(reward=rng.normal(5 + 0.8 * (plan.action == "b"), 0.5)))
        claims.append((status := trial.status()).cohorts[0].states[0].chance >= 0.95)
        assert (f"seasons like the {year + 1} on file" in str(status)) == claims[-1]
    assert (claims[0], claims[-1]) == (False, True)
    assert "seasons like the 7 on file" in write_trial(trial).read_text(encoding="utf-8")


def test_old_records_of_other_years_compare_nothing(tmp_path):
    trial = Trial.create(tmp_path / "t", states=["s"], actions=["a", "b"], reward_range=(0, 12))
    rng = np.random.default_rng(0)
    for year, action, level in (2001, "a", 3), (2002, "a", 3), (2003, "b", 7), (2004, "b", 7):
        rewards = rng.normal(level, 0.5, 200)
        trial.record({"unit": range(200), "action": [action] * 200, "reward": rewards}, year)
    (cohort,) = trial.status(margin=0.1).cohorts
    assert [it.chance for it in cohort.actions] == pytest.approx([0.5, 0.5], abs=0.02)
    assert not cohort.can_stop
    assert "face value" in cohort.cautions[0]


def test_outcomes_that_go_missing_for_one_action_are_pointed_out(tmp_path):
    trial = Trial.create(tmp_path / "t", states=["s"], actions=["a", "b"], reward_range=(0, 1))
    for season in range(2):
        plan = trial.recommend({"unit": range(40)}, season)
        lost = plan.index[plan.action == "b"][:8]
        trial.record(plan.drop(lost).assign(reward=0.5))
    assert "More outcomes of b than of other actions are missing" in str(trial.status())


def test_many_missing_outcomes_are_pointed_out_even_if_the_actions_lose_alike(tmp_path):
    trial = Trial.create(tmp_path / "t", states=["s"], actions=["a", "b"], reward_range=(0, 1))
    plan = trial.recommend({"unit": range(40)}, 1)
    trial.record(plan.groupby("action").head(16).assign(reward=0.5))
    assert "Of 40 outcomes, 8 went missing" in trial.status().cohorts[0].cautions[0]
    trial.record(plan.assign(reward=0.5))
    assert not trial.status().cohorts[0].cautions


def test_refusals_in_a_sheet_are_compared_by_what_was_drawn(tmp_path):
    trial = Trial.create(tmp_path / "t", states=["s"], actions=["a", "b"], reward_range=(-9, 9))
    plan, health = trial.recommend({"unit": range(2000)}, 1), np.linspace(-2, 2, 2000)
    taken = np.where(health < -0.5, "a", plan.action)
    trial.record(plan.assign(action=taken, reward=health - 0.4 * (taken == "b")))
    (cohort,) = trial.status().cohorts
    assert cohort.policy == {"s": "a"}
    assert "compared by the action that they drew" in cohort.cautions[0]
