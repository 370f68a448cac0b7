"""The analysis of a cohort, against literal transcriptions and known truths."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import null_space, toeplitz

import cesaro
from cesaro.trials._inference import effects, mixed_model, transitions
from cesaro.trials._inference.additive_model import fit_additive
from cesaro.trials._inference.conclusions import conclude
from cesaro.trials._inference.data import SEASON_RISK, Design, Lost, Outcomes
from cesaro.trials._inference.posterior import Doubt
from cesaro.trials.allocation import posterior_of

SOIL_R = np.array([[3.0, 2.0], [9.0, 4.0]])
SOIL_P = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.6, 0.4], [0.1, 0.9]]])


def design(n_states, n_actions):
    action = np.tile(np.arange(n_actions), n_states)
    return Design(np.arange(n_states + 1) * n_actions, action, action >= 0, (-50.0, 50.0))


def trial(R, P=None, units=60, seasons=5, seed=0, extra=lambda season, action, rng: 0):
    """Outcomes with uniformly random actions, weather of deviation 1, and noise of 0.7."""
    R, rng, parts = np.atleast_2d(R), np.random.default_rng(seed), []
    P = np.ones((*R.shape, 1)) if P is None else P
    state = np.arange(units) * len(R) // units
    for season in range(seasons):
        action = rng.permutation(units) % R.shape[1]
        reward = rng.normal(R[state, action] + rng.normal() + extra(season, action, rng), 0.7)
        following = (P[state, action].cumsum(1)[:, :-1] < rng.random((units, 1))).sum(1)
        keys = np.arange(units), np.full(units, season), state * R.shape[1] + action
        parts.append(Outcomes(*keys, reward, following, keys[2]))
        state = following
    return Outcomes.joined(parts)


def fitted(plan, outcomes, lost=None, n_draws=400):
    """The posterior, without the outcomes at the mask `lost`."""
    lost = np.zeros(len(outcomes.pair), bool) if lost is None else lost
    missing = Lost(*outcomes[:3], *np.zeros((2, len(lost)), int)).select(lost)
    return posterior_of(plan, outcomes.select(~lost), missing, 0, n_draws)


def concluded(plan, outcomes, lost=None):
    return conclude(plan, fitted(plan, outcomes, lost))


def as_records(outcomes):
    return outcomes._replace(unit=outcomes.unit + 100, drawn=0 * outcomes.drawn - 1)


def holds(interval, truth):
    return bool(interval[0] <= truth <= interval[2])


def test_backfitting_is_least_squares():
    rng = np.random.default_rng(0)
    season, treatment, value = rng.integers(5, size=60), rng.integers(4, size=60), rng.random(60)
    matrix = np.hstack([np.eye(5)[season], np.eye(4)[treatment]])
    fit = fit_additive(season, treatment, value, 4)
    expected = matrix @ np.linalg.lstsq(matrix, value)[0]
    assert fit.season[season] + fit.treatment[treatment] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("n_seasons", "persistence"), [(40, [0, 0]), (9, [0.5, 0.9])])
def test_the_likelihood_is_that_of_the_contrasts_within_each_season(n_seasons, persistence):
    rng = np.random.default_rng(0)
    precision = rng.integers(4, size=(n_seasons, 3)) + np.array([1.0, 0, 0])
    mean, roots = rng.normal(size=(n_seasons, 3)) * (precision > 0), rng.normal(size=(2, 3, 3))
    interactions, pairs = roots @ roots.swapaxes(1, 2), np.arange(3)
    cells = mixed_model.Cells(pairs, 0 * pairs, pairs, mean, precision, (1, 1), True)
    information, score, constant = mixed_model._likelihood(
        cells, interactions, np.array(persistence)
    )
    seen = precision.ravel() > 0
    contrasts = null_space(np.eye(n_seasons).repeat(3, axis=1)[:, seen]).T

    def literal(point, effect):
        in_time = toeplitz(persistence[point] ** np.arange(n_seasons))
        covariance = np.kron(in_time, interactions[point])[seen][:, seen]
        covariance += np.diag(1 / precision.ravel()[seen])
        law = stats.multivariate_normal(cov=contrasts @ covariance @ contrasts.T)
        return law.logpdf(contrasts @ (mean - effect).ravel()[seen])

    gaps = [
        literal(g, effect)
        - (constant[g] + score[g] @ effect - effect @ information[g] @ effect / 2)
        for g in range(2)
        for effect in rng.normal(size=(2, 3))
    ]
    assert np.ptp(gaps) < 1e-9


@pytest.mark.parametrize("most_dense", [0, 32])
def test_drawn_models_are_solved_as_the_planner_solves_them(monkeypatch, most_dense):
    monkeypatch.setattr(transitions, "_MOST_DENSE_STATES", most_dense)
    rng, plan = np.random.default_rng(0), design(4, 3)
    outcomes = trial(np.zeros((4, 3)), rng.dirichlet([0.3] * 4, (4, 3)))
    posterior = transitions.Transitions(plan, outcomes)
    probability, reward = posterior.sample(5, rng), rng.random((5, 12))
    solved = posterior.solve(probability, reward, np.arange(12))
    for draw in range(5):
        best = cesaro.solve(
            cesaro.MDP(probability[draw].reshape(4, 3, 4), reward[draw].reshape(4, 3))
        )
        value = solved.action_value[draw].reshape(4, 3)
        assert solved.gain[draw] == pytest.approx(best.gain[0], abs=1e-5)
        assert (value.max(1, keepdims=True) - value).ravel() == pytest.approx(
            best.pair_gaps, abs=1e-4
        )


def test_what_a_season_adds_to_all_rewards_changes_no_comparison():
    plan, outcomes = design(2, 2), trial(SOIL_R, SOIL_P)
    shift = np.array([0, -20, 3, 7, 11])[outcomes.season]
    one, other = (
        concluded(plan, outcomes._replace(reward=outcomes.reward + it)) for it in (0, shift)
    )
    for name in "chance", "over_runner_up", "losses":
        assert getattr(one, name) == pytest.approx(getattr(other, name), abs=1e-6)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_unit_of_reward_does_not_matter(factor):
    plan, outcomes = design(2, 2), trial(SOIL_R, SOIL_P)
    scaled = replace(plan, reward_range=(-50 * factor, 50 * factor))
    found = concluded(scaled, outcomes._replace(reward=outcomes.reward * factor))
    assert found.long_run_reward / factor == pytest.approx(
        concluded(plan, outcomes).long_run_reward
    )


@pytest.mark.parametrize(
    ("seasons", "season_risk", "widest"), [(5, 0, 2.5), (10, 0.1, 2.5), (10, SEASON_RISK, 3)]
)
def test_intervals_hold_the_long_run_advantages_when_units_differ(seasons, season_risk, widest):
    best, held = cesaro.solve(cesaro.MDP(SOIL_P, SOIL_R)), []
    fertility = np.linspace(-2, 2, 60)  # The fertile fields start in the rich state.
    for seed in range(40):
        outcomes = trial(SOIL_R, SOIL_P, seasons=seasons, seed=seed, extra=lambda *_: fertility)
        found = concluded(replace(design(2, 2), season_risk=season_risk), outcomes)
        assert found.best.tolist() == [1, 2]
        held += map(holds, found.over_runner_up, best.pair_gaps[[0, 3]])
        held.append(holds(found.long_run_reward, best.gain[0]))
        assert np.ptp(found.over_runner_up, axis=1).max() < widest
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize("seasons", [1, 2, 6])
def test_intervals_allow_for_one_action_that_depends_on_the_season(seasons):
    def droughts(season, action, rng):
        return (action == 3) * rng.normal(0, 0.4)

    held = []
    for seed in range(60):
        outcomes = trial([5, 5, 5, 5.3], units=400, seasons=seasons, seed=seed, extra=droughts)
        held.append(
            holds(concluded(replace(design(1, 4), control=0), outcomes).over_control[3], 0.3)
        )
    assert np.mean(held) >= 0.8


def test_looking_after_every_season_seldom_finds_a_winner_among_equals():
    claims = []
    for seed in range(40):
        outcomes = trial([5.0, 5.0], seasons=8, seed=seed)
        looks = (concluded(design(1, 2), outcomes.select(outcomes.season <= it)) for it in range(8))
        claims.append(any(found.chance.max() >= 0.95 for found in looks))
    assert sum(claims) <= 2


def test_confounded_records_do_not_overrule_a_small_live_comparison():
    old = as_records(trial([7.0, 5.0], units=2000, seasons=3))
    assert 0.6 < concluded(design(1, 2), old).chance[0] < 0.8  # They lead, and prove nothing.
    for seed in range(10):
        live = trial([5.0, 5.8], units=20, seasons=2, seed=seed)
        found = concluded(
            design(1, 2), Outcomes.joined([old, live._replace(season=live.season + 3)])
        )
        assert found.best[0] == 1


def test_old_records_inform_the_transitions():
    R, errors = np.array([[2.0, 2.0], [9.0, 9.0]]), []
    truth, plan = cesaro.solve(cesaro.MDP(SOIL_P, R)).pair_gaps[0], replace(design(2, 2), control=0)
    old = as_records(trial(R, SOIL_P, units=500, seasons=4, seed=99))
    for seed in range(15):
        live = trial(R, SOIL_P, units=24, seasons=1, seed=seed)
        both = Outcomes.joined([old, live._replace(season=live.season + 4)])
        errors.append([concluded(plan, it).over_control[1, 1] - truth for it in (live, both)])
    without, informed = np.abs(errors).mean(axis=0)
    assert informed < 0.7 * without


def test_a_large_trial_is_fitted_in_groups_with_the_same_result(monkeypatch):
    plan, outcomes = replace(design(1, 12), season_risk=0.05), trial(np.arange(12) / 10, units=240)
    whole = conclude(plan, fitted(plan, outcomes, n_draws=4000)).behind_best
    monkeypatch.setattr(effects, "_PAIRS_AT_ONCE", 5)
    parts = conclude(plan, fitted(plan, outcomes, n_draws=4000)).behind_best
    assert parts == pytest.approx(whole, abs=0.15)


def test_a_lone_unit_learns_from_neighbouring_seasons():
    outcomes = trial([0.0, 2.0], units=48, seasons=1)
    found = concluded(design(1, 2), outcomes._replace(unit=0 * outcomes.unit, season=np.arange(48)))
    assert found.chance[1] > 0.95


def test_a_few_failures_do_not_prove_that_actions_are_equal():
    outcomes = trial([0.0, 0.0], units=10, seasons=2)
    plan = replace(design(1, 2), reward_range=(0.0, 1.0))
    assert not concluded(plan, outcomes._replace(reward=0 * outcomes.reward)).can_stop(0.02)


@pytest.mark.parametrize(
    ("shape", "units", "seasons"),
    [([1], 100, 5), ([0, 1], 200, 10), (0.3 * 0.7 ** np.arange(30), 200, 10)],
)
def test_an_effect_on_later_seasons_is_credited_to_its_action(shape, units, seasons):
    history = []

    def manure(season, action, rng):
        history.insert(0, action)
        return sum(weight * earlier for weight, earlier in zip(shape, history[1:], strict=False))

    outcomes = trial([5.0, 4.5], units=units, seasons=seasons, extra=manure)
    found = concluded(design(1, 2), outcomes)
    assert found.best[0] == 1
    assert holds(found.over_runner_up[0], 0.5)
    assert found.over_runner_up[0, 1] == pytest.approx(0.5, abs=0.2)
    assert fitted(design(1, 2), outcomes).measured[Doubt.CARRY_OVER] > 0.99


def test_what_the_states_carry_is_not_taken_for_carry_over():
    fertility = np.linspace(-2, 2, 400)
    outcomes = trial(SOIL_R, SOIL_P, units=400, seasons=8, extra=lambda *_: fertility)
    assert fitted(design(2, 2), outcomes).measured[Doubt.CARRY_OVER] < 0.3


def test_dropping_the_failures_of_one_action_proves_nothing():
    outcomes = trial([5.0, 4.9], units=400, seasons=8)
    centred = outcomes.reward - outcomes.reward.reshape(8, -1).mean(axis=1)[outcomes.season]
    posterior = fitted(design(1, 2), outcomes, (outcomes.pair == 1) & (centred < -0.6))
    found = conclude(design(1, 2), posterior)
    assert found.best[0] == 0
    assert found.chance.max() < 0.9
    assert not found.can_stop(0.05)
    assert posterior.main_doubts() == [Doubt.LOST_OUTCOMES]


def test_a_season_that_loses_many_outcomes_accuses_no_action():
    outcomes, rng = trial([5.0, 5.0], units=400, seasons=4), np.random.default_rng(1)
    outcomes = outcomes.select((outcomes.season == 0) | (outcomes.pair == 1) | (outcomes.unit < 40))
    lost = (outcomes.season == 0) & (rng.random(len(outcomes.pair)) < 0.4)
    assert fitted(design(1, 2), outcomes, lost).attrition.max() < 0.3


def test_an_action_lost_for_a_whole_season_counts_unless_it_may_be_awaited():
    outcomes = trial([5.0, 5.5], seasons=4)
    earlier, last = (
        fitted(design(1, 2), outcomes, (outcomes.season == it) & (outcomes.pair == 1))
        for it in (1, 3)
    )
    assert (earlier.attrition[1] > 0.99, last.attrition[1]) == (True, 0)


def test_selective_refusals_are_undone_by_the_lottery():
    outcomes = trial([0.0, 0.0], units=1000, seasons=10)
    noise = outcomes.reward - outcomes.reward.reshape(10, -1).mean(axis=1)[outcomes.season]
    taken = outcomes.drawn * (noise > -0.3)  # The frail third refuse action 1, which loses 0.3.
    outcomes = outcomes._replace(pair=taken, reward=outcomes.reward - 0.3 * taken)
    assert noise[taken == 1].mean() - 0.3 > noise[taken == 0].mean()
    found = concluded(design(1, 2), outcomes)
    assert found.best[0] == 0
    assert found.over_runner_up[0, 1] == pytest.approx(0.3, abs=0.05)


def test_a_plan_that_is_ignored_proves_nothing():
    outcomes = trial([0.0, 0.0], units=400, seasons=12)
    noise = outcomes.reward - outcomes.reward.reshape(12, -1).mean(axis=1)[outcomes.season]
    found = concluded(design(1, 2), outcomes._replace(pair=1 * (noise > 0)))
    assert found.chance.max() < 0.8
    assert not found.can_stop(0.1)


def test_a_few_calm_seasons_do_not_prove_calm_however_many_units_there_are():
    outcomes = trial([5.0, 5.5], units=2000, seasons=10)
    early, late = (fitted(design(1, 2), outcomes.select(outcomes.season < it)) for it in (7, 10))
    assert early.chance[1] < 0.95 < late.chance[1]
    assert early.main_doubts() == [Doubt.UNSEEN_SEASONS]
    assert [conclude(design(1, 2), it).can_stop(0.1) for it in (early, late)] == [False, True]
    assert conclude(design(1, 2), early).can_stop(1.5)


def test_an_unreached_state_and_an_unseen_disaster_leave_doubt():
    outcomes = trial([5.0, 5.5], units=40, seasons=5)
    exact = outcomes._replace(reward=5 + outcomes.pair / 2)
    plain = concluded(design(1, 2), outcomes)  # Only a rare season leaves this one in doubt.
    assert (plain.losses <= 0.1).mean(axis=1).min() > 0.95 > plain.chance_within(0.1) > 0.9
    assert concluded(design(2, 2), outcomes).chance_within(0.1) < 0.8
    assert fitted(design(2, 2), outcomes).main_doubts()[0] == Doubt.UNSEEN_STATES
    assert concluded(design(1, 2), exact).chance_within(0.1) < 0.8


def test_a_state_that_thousands_of_outcomes_miss_does_not_bar_a_verdict():
    assert concluded(design(2, 2), trial([5.0, 5.5], units=200, seasons=10)).can_stop(0.1)


def test_outcomes_that_all_actions_lose_alike_do_not_bar_a_verdict():
    outcomes = trial([5.0, 5.3], units=400, seasons=10)
    lost = np.random.default_rng(1).random(len(outcomes.pair)) < 0.4
    assert concluded(design(1, 2), outcomes, lost).can_stop(0.05)


def test_equal_actions_can_stop_and_name_no_winner():
    found = concluded(design(1, 2), trial([5.0, 5.0], units=400, seasons=10))
    assert found.can_stop(0.1)
    assert found.chance.max() < 0.8


def test_a_late_action_needs_nearly_as_many_seasons_as_any_other():
    outcomes = trial([5.0, 5.1, 5.6], units=300, seasons=14)
    stops = [
        concluded(design(1, 3), outcomes.select((outcomes.pair < 2) | (outcomes.season >= first)))
        for first in (7, 10)
    ]
    assert [it.can_stop(0.1) for it in stops] == [True, False]


def test_a_season_risk_of_0_still_heeds_seasons_that_disagree():
    plan = replace(design(1, 2), season_risk=0)
    steady, unsteady = (
        concluded(plan, trial([5.0, 5.3], units=1000, seasons=3, extra=extra))
        for extra in (lambda *_: 0, lambda season, action, _: 0.6 * (season - 1) * action)
    )
    assert steady.chance[1] > 0.95 > unsteady.chance[1]
    assert (steady.can_stop(0.1), unsteady.can_stop(0.1)) == (True, False)


def test_the_best_of_equal_policies_is_not_thought_much_better_than_they_are():
    R, plan, errors = np.tile(3.5 + np.arange(4)[:, None], 4), design(4, 4), []
    ring = 0.74 * np.eye(4) + 0.13 * (np.roll(np.eye(4), 1, 0) + np.roll(np.eye(4), -1, 0))
    for seed in range(25):
        outcomes = trial(R, np.stack([ring] * 4, 1), units=1000, seasons=1, seed=seed)
        found = concluded(plan, outcomes._replace(reward=outcomes.reward - outcomes.reward.mean()))
        assert holds(found.long_run_reward, 0)
        assert (found.chance[found.best] == found.chance.reshape(4, 4).max(axis=1)).all()
        errors.append(found.long_run_reward[1])
    assert abs(np.mean(errors)) < 0.2
