"""The probabilities of a live trial's actions: learners, the control, limits and retirement."""

import numpy as np
import pytest

from cesaro import ModelError, Trial
from cesaro.learners import LEARNERS

ABLE = [name for name in LEARNERS if LEARNERS[name].statistics_only]
ACTIONS = ["plough", "compost", "lime"]
FIELDS = {"unit": range(60)}


def start(tmp_path, **settings):
    return Trial.create(
        tmp_path / "t", states=["all"], actions=ACTIONS, reward_range=(-9, 19), **settings
    )


def run(trial, means, seasons):
    rng, pays, counts = np.random.default_rng(0), dict(zip(ACTIONS, means, strict=True)), []
    for season in range(seasons):
        plan = trial.recommend(FIELDS, season)
        trial.record(plan.assign(reward=rng.normal(plan.action.map(pays) + rng.normal(0, 2), 0.5)))
        counts.append([sum(plan.action == it) for it in ACTIONS])
    return np.array(counts)


@pytest.mark.parametrize("learner", ABLE)
def test_every_learner_starts_evenly_and_keeps_close_actions_side_by_side(tmp_path, learner):
    trial = start(tmp_path, learner=learner)
    counts = run(trial, [2, 5, 5], 4)
    assert counts[0].tolist() == [20, 20, 20]
    assert counts[:, 1:].min() >= 2
    assert counts[-1, 0] == 20 if learner == "uniform" else counts[-1, 0] < 20
    drawn = trial.probabilities()
    assert drawn.probability.min() > 0
    assert abs(drawn.units - 60 * drawn.probability).max() < 1
    each = trial.export().merge(drawn, on=["season", "action"])
    anew = each[(each.season == "0") | (learner == "uniform")]
    assert anew.probability_x.tolist() == anew.probability_y.tolist()
    assert each.probability_x.between(0, 1, "neither").all()


def test_units_whose_state_is_unchanged_mostly_keep_their_action(tmp_path):
    trial = Trial.create(
        tmp_path / "t", states=["dry", "wet"], actions=["a", "b"], reward_range=(0, 1)
    )
    first = trial.recommend({"unit": range(160), "state": ["dry"] * 160}, 2027)
    moved = first.groupby("action").cumcount() < 40
    trial.record(first.assign(next_state=np.where(moved, "wet", "dry")))
    kept = trial.recommend({"unit": range(160)}, 2028).action == first.action
    assert (kept[~moved].sum(), 30 < kept[moved].sum() < 50) == (70, True)
    stored = trial.export().query("season == '2028'").set_index("unit").probability[first.unit]
    assert stored.tolist() == np.where(moved, 0.5, np.where(kept, 0.875, 0.125)).tolist()


def test_the_learner_moves_the_shares(tmp_path):
    shares = []
    for learner in "default", "ucrl2":
        (tmp_path / learner).mkdir()
        shares.append(run(start(tmp_path / learner, learner=learner), [3, 4, 5], 4)[-1, 2])
    assert shares[1] < shares[0] - 10


def test_the_control_keeps_its_share_and_is_compared_with(tmp_path):
    trial = start(tmp_path, control="Plough", control_share=0.2)
    assert run(trial, [2, 3, 5], 5)[1:, 0].tolist() == [12] * 4
    (cohort,) = trial.status().cohorts
    (state,) = cohort.states
    assert (state.action, state.runner_up) == ("lime", "compost")
    assert 2 < state.over_control[0] < 3 < state.over_control[2] < 4
    assert 1 < state.over_runner_up[0] < 2 < state.over_runner_up[2] < 3


def test_a_limit_holds_over_cohorts_and_over_calls_for_one_season(tmp_path):
    trial = start(tmp_path)
    units = {"unit": range(60), "cohort": ["clay", "sand"] * 30}
    first = trial.recommend(units, 1, limits={"Compost": 7})
    more = trial.recommend({"unit": range(60, 90), "cohort": ["clay"] * 30}, 1)
    assert (sum(first.action == "compost"), sum(more.action == "compost")) == (7, 0)
    assert sum(trial.recommend(units, 2).action == "compost") == 20
    for limits, message in [
        ({"compost": 3}, "already has 7 units"),
        ({"compots": 3}, "did you mean"),
        ({"lime": -1}, "the limit of 'lime'"),
    ]:
        with pytest.raises(ModelError, match=message):
            trial.recommend(units, 1, limits=limits)
    with pytest.raises(ModelError, match="leave some units with no action"):
        trial.recommend(units, 3, limits=dict.fromkeys(ACTIONS, 19))


@pytest.mark.parametrize("learner", ["default", "psrl"])
def test_a_retired_action_is_neither_drawn_nor_advised(tmp_path, learner):
    trial = start(tmp_path, control="plough", learner=learner)
    run(trial, [2, 3, 5], 2)
    trial.amend(retire="lime")
    assert "lime" not in set(trial.recommend(FIELDS, 2).action)
    (cohort,) = trial.status().cohorts
    assert (cohort.policy, cohort.actions[2].retired) == ({"all": "compost"}, True)
    with pytest.raises(ModelError, match="is the control"):
        trial.amend(retire=["plough"])
    with pytest.raises(ModelError, match="with no action"):
        trial.amend(retire=[("all", "plough"), "compost"], control="")
    trial.amend(restore="lime")
    assert trial.status().cohorts[0].policy == {"all": "lime"}


def test_a_late_action_gets_an_equal_share_and_an_equal_chance(tmp_path):
    trial = start(tmp_path)
    run(trial, [2, 3, 5], 3)
    trial.amend({"state": ["all"], "action": ["mulch"]})
    assert sum(trial.recommend(FIELDS, 3).action == "mulch") == 15
    (cohort,) = trial.status(margin=0.01).cohorts
    assert [it.chance for it in cohort.actions] == pytest.approx([0, 0, 0.75, 0.25], abs=0.02)
    assert not cohort.can_stop
