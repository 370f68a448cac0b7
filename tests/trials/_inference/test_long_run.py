"""Effects that a season's comparison misses, in trials that allocate as live ones do."""

import numpy as np
import pytest

from cesaro import Trial
from cesaro.trials._inference.conclusions import conclude
from cesaro.trials._inference.data import Design, Lost, Outcomes
from cesaro.trials._inference.model_averaging import Candidate, average
from cesaro.trials._inference.posterior import Doubt
from cesaro.trials._inference.trend import sample_trend
from cesaro.trials._inference.turnover import Turnover, fit_turnover
from cesaro.trials.allocation import posterior_of
from cesaro.trials.learner_shares import check_trial_learner
from cesaro.trials.simulated_cohort import SimulatedCohort


def design(n_states=1):
    action = np.tile([0, 1], n_states)
    return Design(2 * np.arange(n_states + 1), action, action >= 0, (0.0, 12.0), control=0)


def played(step, units=200, seasons=10, n_states=1, seed=0):
    """The conclusions, and the effects found. `step` gets the actions so far, the latest first."""
    plan, rng, actions, parts = design(n_states), np.random.default_rng(seed), [], []
    cohort = SimulatedCohort(plan, check_trial_learner("default", plan), seed)
    state = np.arange(units) % n_states
    for season in range(seasons):
        pair = cohort.recommend(state)
        actions.insert(0, pair % 2)
        mean, state = step(np.array(actions)) if n_states > 1 else (step(np.array(actions)), state)
        reward = rng.normal(5 + mean + rng.normal(), 0.7, units)
        parts.append(Outcomes(np.arange(units), np.full(units, season), pair, reward, state, pair))
        cohort.record(parts[-1])
    measured = posterior_of(plan, Outcomes.joined(parts), Lost.of([]), 0).measured
    return cohort.conclusions(), [doubt for doubt, chance in measured.items() if chance > 0.8]


def beside(action, *distances):
    return np.mean([np.roll(action, sign * it) for it in distances for sign in (1, -1)], axis=0)


@pytest.mark.parametrize(
    ("step", "doubt"),
    [
        (lambda had: 0.3 * had[:4].cumprod(axis=0).sum(axis=0) - 0.7 * had[0], Doubt.CARRY_OVER),
        (lambda had: 0.12 * 0.88 ** np.arange(len(had)) @ had - 0.5 * had[0], Doubt.CARRY_OVER),
        (lambda had: 0.8 * beside(had[0], 1) - 0.3 * had[0], Doubt.INTERFERENCE),
        (lambda had: 0.8 * beside(had[0], 1, 20) - 0.3 * had[0], Doubt.INTERFERENCE),
        (lambda had: 0.5 * had[0] + beside(had[0], 1) * (1 - had[0]), Doubt.INTERFERENCE),
    ],
    ids=["unbroken years", "slow build-up", "a row", "a grid", "the other action alone"],
)
def test_an_action_is_credited_with_what_keeping_to_it_everywhere_earns(step, doubt):
    found, evident = played(step, units=400)
    low, estimate, high = found.over_control[1]
    assert (found.best[0], evident) == (1, [doubt])
    assert low < 0.5 < high
    assert estimate == pytest.approx(0.5, abs=0.25)


def test_a_fading_lead_is_not_claimed_on_its_past():
    found, evident = played(lambda had: (1.05 - 0.12 * len(had)) * had[0])
    assert evident == [Doubt.TREND]
    assert found.over_control[1, 0] < -0.15
    assert (found.chance[1] < 0.6, found.can_stop(0.1)) == (True, False)


def test_a_field_with_good_and_bad_ends_is_no_effect_of_an_action():
    found, evident = played(lambda had: np.linspace(-1.5, 1.5, 200) + 0.4 * had[0])
    assert (evident, found.chance[1] > 0.95, found.can_stop(0.1)) == ([], True, True)


def test_units_that_respond_in_their_own_ways_do_not_count_again_each_season():
    errors, widths = [], []
    for seed in range(12):
        own = np.random.default_rng(seed).normal(0, 1.5, (2, 30))
        own -= own.mean(axis=1, keepdims=True)
        found, _ = played(lambda had, own=own: own[had[0], range(30)], 30, 6, seed=seed)
        errors.append(found.over_control[1, 1])
        widths.append(np.ptp(found.over_control[1]))
    assert np.sqrt(np.mean(np.square(errors))) < np.mean(widths) / 3.3


@pytest.mark.parametrize("selective", [True, False])
def test_an_action_is_not_flattered_by_the_units_that_it_drives_away(selective):
    rng, parts, unit = np.random.default_rng(0), [], np.arange(600)
    own, action = rng.normal(0, [[0.5], [1.0]], (2, 6000)), unit % 2
    for season in range(8):
        reward = rng.normal(5 + rng.normal() + own[action, unit] - 0.3 * action, 0.5)
        parts.append(Outcomes(unit, np.full(600, season), action, reward, 0 * unit, action))
        poor = reward < np.quantile(reward, 0.3)
        leaves = (action == 1) & (poor if selective else rng.permutation(poor))
        unit = np.where(leaves, unit.max() + leaves.cumsum(), unit)
        action = np.where(leaves | (rng.random(600) < 0.25), rng.integers(2, size=600), action)
    outcomes = Outcomes.joined(parts)
    posterior = posterior_of(design(), outcomes, Lost.of([]), 0)
    likely = [doubt for doubt, chance in posterior.measured.items() if chance > 0.5]
    assert likely == [Doubt.TURNOVER] * selective
    low, estimate, high = conclude(design(), posterior).over_control[1]
    assert low < -0.3 < high
    assert estimate == pytest.approx(-0.3, abs=0.15)
    # Units whose next outcome is still awaited have not left.
    awaited = Lost.of([(it, 8, 0, 0, 0) for it in np.unique(outcomes.unit)])
    assert fit_turnover(design(), outcomes, awaited, outcomes.reward) is None


@pytest.mark.parametrize("keenness", [0.0, 1.0])
def test_the_first_units_to_join_count_once_and_pass_for_no_carry_over(keenness):
    cohort = SimulatedCohort(design(), check_trial_learner("default", design()), 0)
    rng = np.random.default_rng(0)
    order, parts = np.linspace(1, -1, 400), []
    for season in range(8):
        unit = np.arange(50 * (season + 1))
        action = cohort.recommend(0 * unit)
        # The early units are better with either action, which alone must change nothing.
        mean = 5 + rng.normal() + order[unit] * (1 + keenness * action) - 0.2 * action
        reward = rng.normal(mean, 0.5)
        parts.append(Outcomes(unit, 0 * unit + season, action, reward, 0 * unit, action))
        cohort.record(parts[-1])
    measured = posterior_of(design(), Outcomes.joined(parts), Lost.of([]), 0).measured
    assert [it for it in measured if measured[it] > 0.5] == [Doubt.ENROLMENT] * int(keenness)
    low, estimate, high = cohort.conclusions().over_control[1]
    assert low < -0.2 < high
    assert estimate == pytest.approx(-0.2, abs=0.12)


@pytest.mark.parametrize("telling", [True, False])
def test_seasons_whose_late_outcomes_differ_do_not_mislead(telling):
    cohort = SimulatedCohort(design(), check_trial_learner("uniform", design()), 0)
    rng = np.random.default_rng(0)
    unit, seen, lost = np.arange(1000), [], []
    for season in range(8):
        action, error = cohort.recommend(0 * unit), rng.normal(0, 0.7, 1000)
        reward = 5 + rng.normal() - 0.15 * action + error
        # Equal shares are late: the first action's best, and the second's worst.
        late = (error * (1 - 2 * action) if telling else rng.permutation(error)) > 0.5
        outcomes = Outcomes(unit, 0 * unit + season, action, reward, 0 * unit, action)
        cohort.record(outcomes.select(~late))
        if season < 5:
            cohort.record_late(outcomes.select(late))
        seen.append(outcomes.select(~late | (season < 5)))
        lost += [(it, season, action[it], 0, 0) for it in unit[late & (season >= 5)]]
    measured = posterior_of(design(), Outcomes.joined(seen), Lost.of(lost), 0).measured
    assert [it for it in measured if measured[it] > 0.5] == [Doubt.LATE_OUTCOMES] * telling
    low, estimate, high = cohort.conclusions().over_control[1]
    assert low < -0.15 < high
    assert estimate == pytest.approx(-0.15, abs=0.08)


def test_levels_and_responses_are_decorrelated():
    unit, group = np.array([0, 2, 0, 2, 0, 2, 3]), np.array([0, 2, 1, 2, 0, 2, 5])
    of_response = np.array([0.5, 2.0])[group % 2]
    turnover = Turnover(1.0, *[None] * 3, unit, group, 0.7, of_response)
    same_unit, same_group = (np.equal.outer(it, it) for it in (unit, group))
    covariance = np.eye(7) + 0.7 * same_unit + of_response * same_group
    matrix = turnover.decorrelated(np.arange(7), np.eye(7))
    assert matrix @ covariance @ matrix.T == pytest.approx(np.eye(7))


def test_a_state_that_one_action_gets_graded_kindly_earns_it_nothing():
    rng, soil = np.random.default_rng(1), [np.arange(2000) % 2]

    def step(had):
        soil.append(soil[-1] ^ (rng.random(2000) < 0.2))
        return 2 * soil[-2] - 0.3 * had[0], soil[-1] | had[0] & (rng.random(2000) < 0.25)

    found, evident = played(step, 2000, 8, n_states=2)
    assert evident == [Doubt.CARRY_OVER]
    assert found.over_control[[1, 3], 1] == pytest.approx([-0.3, -0.3], abs=0.25)


def test_model_averaging_is_bayes_rule():
    score, information, sizes = np.array([4.0]), np.array([[3.0]]), np.array([0.5, 1.0, 4.0])
    grid = np.linspace(-30, 30, 6001)
    prior = [0.15, 0.8, 0.05] / sizes @ np.exp(-((grid / sizes[:, None]) ** 2) / 2)
    weight = 0.2 * prior / prior.sum() * np.exp(4 * grid - 3 * grid**2 / 2)
    candidate = Candidate(np.log(0.2), score, information, np.array([[0.0, 1.0]]))
    found = average([candidate], sizes, 20_000, np.random.default_rng(0))
    mean, square = (weight @ grid**power / (1 + weight.sum()) for power in (1, 2))
    assert (found.chance, found.means[0][0]) == pytest.approx((1 - 1 / (1 + weight.sum()), mean))
    assert np.mean(found.draws**2, axis=0) == pytest.approx([0, square], rel=0.03)


@pytest.mark.parametrize("seasons", [10, 60])
def test_a_trend_is_the_slope_of_the_seasons_comparisons(seasons):
    rng, (season, unit) = np.random.default_rng(0), np.divmod(np.arange(seasons * 100), 100)
    pair = 1 * (unit < 20 + season)
    value = rng.normal(2 * pair * (season / seasons - 0.5) + np.sin(season), 0.1)
    outcomes = Outcomes(unit, season, pair, value, 0 * pair, pair)
    sizes = np.array([1.0, 2, 5])
    found, _ = sample_trend(design(), outcomes, Lost.of([]), value, 1.0, sizes, 2000, rng)
    shifts = np.quantile(found.draws[:, 1] - found.draws[:, 0], [0, 0.5, 0.9])
    assert shifts == pytest.approx([0, 1.5, 2.7], abs=0.12)


def test_a_season_that_never_came_back_bars_a_verdict_until_it_is_excused(tmp_path):
    rng, units = np.random.default_rng(0), {"unit": range(100)}
    trial = Trial.create(
        tmp_path / "t", states=["s"], actions=["a", "b"], reward_range=(0, 12), margin=0.1
    )

    def held_back_by():
        (cohort,) = trial.status().cohorts
        assert cohort.can_stop == (not cohort.cautions)
        return [it.split(" are missing")[0].split("outcomes of ")[1] for it in cohort.cautions]

    for year in range(2020, 2031):
        plan = trial.recommend(units, year)
        if year != 2024:
            trial.record(plan.assign(reward=rng.normal(5 + 0.3 * (plan.action == "b"), 0.4)))
    assert held_back_by() == ["season 2024"]
    trial.withdraw(None, 2024, unrelated=True)
    trial.recommend(units, 2031)
    assert held_back_by() == []
    trial.withdraw(range(70), 2031)
    assert held_back_by() == ["season 2031"]


def test_neighbours_are_those_of_the_users_list_whatever_their_names(tmp_path):
    rng = np.random.default_rng(0)
    trial = Trial.create(tmp_path / "t", states=["s"], actions=["a", "b"], reward_range=(-9, 9))
    plan = trial.recommend({"unit": rng.permutation(300)}, 1)
    trial.record(plan.assign(reward=rng.normal(beside(plan.action == "b", 1), 0.5)))
    assert "neighbours in the list" in trial.status().cohorts[0].cautions[0]
