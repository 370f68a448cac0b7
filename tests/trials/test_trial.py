"""A live trial, through its Python interface."""

import random

import numpy as np
import pandas as pd
import pytest

from cesaro import ModelError, Trial, envs
from cesaro.formats.loss import LossWarning
from cesaro.trials import StateWarning
from cesaro.trials._storage import database
from cesaro.trials._storage.log import TrialLog

STATES, ACTIONS = ["poor", "rich"], ["maize", "beans", "fallow"]
FIELDS = {"unit": [f"F{k}" for k in range(12)], "state": ["poor", "rich"] * 6}


def start(path, **settings):
    usual = {"states": STATES, "actions": ACTIONS, "reward_range": (0, 10), "learner": "psrl"}
    return Trial.create(path, **usual | settings)


def outcome(unit="F0", season="2027", **cells):
    return {"unit": unit, "season": season, "reward": 4.5, "next_state": "rich"} | cells


def unadvised(unit="X", season="2026", **cells):
    return outcome(unit, season, **{"state": "poor", "action": "beans"} | cells)


def log_of(trial):
    with database.opened(trial.path) as connection:
        return TrialLog(connection)


def counted(trial):
    return [it for it in log_of(trial).decisions.values() if it.complete]


@pytest.fixture
def trial(tmp_path):
    started = start(tmp_path / "farm.trial")
    started.recommend(FIELDS, 2027)
    return started


def test_asking_again_gives_the_stored_recommendations(trial):
    first = trial.recommend(FIELDS, "2027")
    trial.record(first.assign(reward=np.arange(12) / 2, next_state="poor"))
    trial.amend(learner="ucrl2")
    before = trial.path.read_bytes()
    again = Trial(trial.path).recommend(first[::-1])
    assert again[::-1].reset_index(drop=True).equals(first)
    assert trial.path.read_bytes() == before


def test_the_order_of_rows_and_of_recording_changes_nothing(tmp_path):
    rng = random.Random(0)
    rows = [
        outcome(f"F{k % 9}", k // 9, reward=10 * rng.random(), next_state=rng.choice(STATES))
        | {"state": rng.choice(STATES), "action": rng.choice(ACTIONS)}
        for k in range(90)
    ]
    halves = [row | {blank: None} for row in rows for blank in ("reward", "next_state")]
    one, other = start(tmp_path / "one"), start(tmp_path / "other")
    one.record(rows)
    for half in (halves[1::2], halves[::2]):
        rng.shuffle(half)
        other.record(half[:50])
        other.record(half[40:])
    assert one.status() == other.status()
    fields = pd.DataFrame(FIELDS)
    assert list(one.recommend(fields, 99).action) == list(
        other.recommend(fields[::-1], 99).action[::-1]
    )


def test_a_repeated_table_counts_once_but_equal_outcomes_count_apart(trial):
    rows = [unadvised("X"), unadvised("Y"), unadvised("X", "2025"), unadvised("X")]
    first, second = trial.record(rows), trial.record(rows)
    assert (first.new, first.repeated, first.unrecommended) == (3, 1, 3)
    assert (second.new, second.repeated) == (0, 4)
    assert len(counted(trial)) == 3


def test_a_spreadsheets_respelling_does_not_count_twice(trial):
    trial.record([unadvised("007", "Spring 2026")])
    again = unadvised(7, "spring  2026", state="POOR", action="Beans", next_state=" Rich")
    assert trial.record([again]).repeated == 1


@pytest.mark.parametrize("season", ["2027.0", "2027,00", "2\xa0027", "02027"])
def test_a_spreadsheets_number_format_makes_no_new_season(trial, season):
    assert trial.record([outcome(season=season)]).pending == 11


def test_a_rewritten_date_is_refused(trial):
    assert trial.record([unadvised(season="2027-03-04")]).newcomers == ("X",)
    for season in ("04/03/2027", "3/4/27", "04.03.2027"):
        with pytest.raises(ModelError, match="may be the '2027-03-04' on file"):
            trial.record([unadvised(season=season)])
    assert trial.record([unadvised(season="2027-04-03")]).new == 1


def test_an_outcome_may_come_in_parts(trial):
    assert trial.record([outcome(next_state=None)]).partial == 1
    assert trial.status().cohorts[0].pending[0].missing == "next state"
    assert counted(trial) == []
    receipt = trial.record([{"unit": "F0", "next_state": "poor"}], season=2027)
    assert (receipt.new, receipt.pending) == (1, 11)
    assert "no column 'reward'" in str(receipt)
    assert counted(trial)[0][2:] == (4.5, "poor")


def test_an_unfilled_plan_records_nothing(trial):
    before = trial.path.read_bytes()
    assert trial.record(trial.recommend(FIELDS, 2027)).blank == 12
    assert trial.path.read_bytes() == before


def test_the_action_taken_counts_and_not_the_one_recommended(trial):
    advised = trial.recommend(FIELDS, 2027).action[0]
    taken = next(action for action in ACTIONS if action != advised)
    assert trial.record([outcome(action=taken)]).overruled == 1
    assert counted(trial)[0].action == taken
    assert trial.recommend(FIELDS, 2027).action[0] == advised


@pytest.mark.parametrize(
    "change", [{"reward": 5}, {"next_state": "poor"}, {"action": "maize"}, {"state": "rich"}]
)
def test_a_conflict_needs_a_correction_and_the_history_is_kept(trial, change):
    trial.record([unadvised()])
    with pytest.raises(ModelError, match=r"unit 'X' in season '2026' has the .* --correct"):
        trial.record([unadvised(**change)])
    assert trial.record([unadvised(**change)], correct=True).corrected == 1
    (decision,) = counted(trial)
    assert change.items() <= decision._asdict().items()
    assert list(trial.history().query("unit == 'X'").kind) == ["recorded", "corrected"]
    with pytest.raises(ModelError, match="on file"):
        trial.record([unadvised()])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (outcome("F1", reward=10.5), "10.5 is outside this trial's range, 0 to 10"),
        (outcome("F1", reward="lots"), "not a number"),
        (outcome("F1", next_state="ritch"), "did you mean 'rich'"),
        (outcome("F1", action="maze"), "did you mean 'maize'"),
        (outcome("F1", state="poor"), "has the state 'rich' on file"),
        (outcome("F1", season=None), "season is missing"),
        (outcome("F1", season="2072"), "nothing was recommended"),
        (outcome("F1", cohort="clay"), "in no cohort"),
        (outcome("F0", reward=1), "listed twice"),
        (outcome(None), "unit is blank"),
    ],
)
def test_one_bad_row_stops_the_whole_table(trial, row, message):
    before = trial.path.read_bytes()
    with pytest.raises(ModelError, match=f"row 1: .*{message}"):
        trial.record([outcome("F0"), row])
    assert trial.path.read_bytes() == before


def test_a_mistaken_state_needs_a_correction(trial):
    moved = {"unit": ["F0"], "state": ["rich"]}
    with pytest.raises(ModelError, match="already has a recommendation, for the state 'poor'"):
        trial.recommend(moved, 2027)
    assert trial.recommend(moved, 2027, correct=True).state[0] == "rich"
    assert len(trial.status().cohorts[0].pending) == 12
    trial.record([outcome()])
    with pytest.raises(ModelError, match="too late"):
        trial.recommend(FIELDS, 2027, correct=True)


def test_a_withdrawn_decision_stays_out_until_corrected(trial):
    trial.record([outcome()])
    assert trial.withdraw(["F0", "F1"], 2027) == 2
    assert trial.withdraw(["F0"], 2027) == 0
    trial.recommend(FIELDS, 2027)
    assert (counted(trial), len(trial.status().cohorts[0].pending)) == ([], 10)
    with pytest.raises(ModelError, match="was withdrawn"):
        trial.record([outcome()])
    with pytest.raises(ModelError, match="nothing on unit 'F99'"):
        trial.withdraw(["F99"], 2027)
    trial.record([outcome()], correct=True)
    assert len(counted(trial)) == 1


def test_cohorts_learn_apart(tmp_path):
    trial = start(tmp_path / "t", states=["poor"])
    pays = {"clay": "maize", "sand": "fallow"}
    trial.record(
        [
            unadvised(f"{cohort}{k}", season, action=action, cohort=cohort, next_state="poor")
            | {"reward": 9 if action == best else 1}
            for cohort, best in pays.items()
            for season in "xyz"
            for k, action in enumerate(ACTIONS * 10)
        ]
    )
    units = {"unit": ["sand0", "clay0", "new"], "state": ["poor"] * 3}
    with pytest.raises(ModelError, match="'new' is new, so it needs a cohort"):
        trial.recommend(units, 1)
    plan = trial.recommend(units | {"cohort": ["", "", "Clay"]}, 1)
    assert list(plan.cohort) == ["sand", "clay", "clay"]
    likeliest = trial.probabilities().sort_values("probability").groupby("cohort").action.last()
    assert likeliest.to_dict() == pays
    assert {it.name: it.policy["poor"] for it in trial.status().cohorts} == pays
    trial.recommend(units | {"cohort": ["clay", "", ""]}, 1, correct=True)
    assert [it.units for it in trial.status().cohorts] == [32, 29]


def test_amending_keeps_what_was_recorded(trial):
    trial.record([unadvised(state="rich")])
    with pytest.raises(ModelError, match=r"leaves out the reward 4\.5"):
        trial.amend(reward_range=(0, 4))
    trial.amend({"state": ["poor", "wet"], "action": ["rye", "rice"]}, reward_range=(-5, 20))
    trial.record([unadvised("Y", action="rye", reward=17, next_state="wet")])
    means = {(it.state, it.action): it.mean_reward for it in trial.status().cohorts[0].actions}
    assert (means["rich", "beans"], means["poor", "rye"]) == pytest.approx((4.5, 17))
    with pytest.raises(ModelError, match="'rice' is not open in the state 'poor'"):
        trial.record([unadvised("Z", action="rice")])


def test_status_looks_past_the_immediate_reward(tmp_path):
    trial = start(tmp_path / "t")
    truth = [
        ("poor", "maize", 3, "poor"),
        ("poor", "beans", 2, "rich"),
        ("rich", "maize", 9, "poor"),
        ("rich", "beans", 4, "rich"),
    ]
    trial.record(
        [
            unadvised(k, season, state=state, action=action, reward=reward, next_state=following)
            for season in range(4)
            for k, (state, action, reward, following) in enumerate(truth * 15)
        ]
    )
    (cohort,) = trial.status().cohorts
    assert cohort.policy == {"poor": "beans", "rich": "maize"}
    low, _, high = cohort.long_run_reward
    assert 4.5 < low < 5.5 < high < 6.5
    assert "no outcome yet for fallow" in str(trial.status())


def test_status_invents_nothing_about_an_untried_state(trial):
    trial.record([unadvised()])
    (cohort,) = trial.status().cohorts
    assert (cohort.policy, cohort.long_run_reward) == ({"poor": "beans"}, None)
    assert "rich: no outcome yet" in str(trial.status())


def test_a_model_gives_its_labels_and_range(tmp_path):
    model = envs.crop_rotation()
    status = Trial.create(tmp_path / "t", model, learner="psrl").status()
    assert (tuple(status.choices), status.reward_range) == (model.state_labels, (0, 1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reward_range": None}, "lowest and the highest reward"),
        ({"reward_range": (3, 3)}, "then a higher one"),
        ({"reward_range": (5, 1)}, "the lowest reward first"),
        ({"learner": "osp:t_mix=2"}, "cannot run a trial; these can: default, ucrl2"),
        ({"learner": "os:system"}, "registered"),
        ({"control": "maze"}, "did you mean 'maize'"),
        ({"control_share": 1}, "the control's share"),
        ({"margin": -1}, "the margin"),
        ({"states": "poor,rich"}, "list of names"),
        ({"actions": ["maize", " "]}, "blank"),
        ({"actions": ["maize", "Maize"]}, "'maize' and 'Maize'"),
        ({"actions": None}, "the actions and any states"),
        ({"states": range(10**5)}, "limit"),
    ],
)
def test_a_bad_start_leaves_no_file(tmp_path, settings, message):
    with pytest.raises(ModelError, match=message):
        start(tmp_path / "t", **settings)
    assert list(tmp_path.iterdir()) == []


def test_a_unit_goes_on_from_where_its_last_season_left_it(trial):
    with pytest.raises(ModelError, match="'new' needs a state"):
        trial.recommend({"unit": ["new"]}, 2027)
    trial.record([outcome("F0"), outcome("F1", next_state="poor")])
    with pytest.raises(ModelError, match="'F2' needs a state"):
        trial.recommend({"unit": ["F0", "F2"]}, 2028)
    units = {"unit": ["F0", "F1", "F2"], "state": [None, None, "rich"]}
    plan = trial.recommend(units, 2028)
    assert plan.state.tolist() == ["rich", "poor", "rich"]
    trial.record([outcome("F0", "2028")])
    assert trial.recommend(units, 2028).equals(plan)
    assert trial.recommend({"unit": ["F0"]}, 2027, correct=True).state.tolist() == ["poor"]
    trial.withdraw(["F1"], 2028)
    with pytest.raises(ModelError, match="'F1' needs a state"):
        trial.recommend({"unit": ["F1"]}, 2029)


def test_an_outdated_table_of_units_is_noticed_and_can_be_replaced(trial):
    trial.record([outcome("F0"), outcome("F1")])
    with pytest.warns(StateWarning, match="1 unit: 'F0' was left 'rich', and is now given as 'po"):
        trial.recommend(FIELDS, 2028)
    plan = trial.recommend({"unit": FIELDS["unit"]}, 2028, correct=True)
    assert plan.state.tolist() == ["rich", *FIELDS["state"][1:]]


def test_a_column_under_a_longer_name_is_not_passed_over(trial):
    with pytest.raises(ModelError, match="is 'Action taken' meant for it"):
        trial.record([outcome() | {"Action taken": "beans"}])
    with pytest.raises(ModelError, match="'Actual action' would be ignored"):
        trial.record([outcome(action="maize") | {"Actual action": "beans"}])
    for heading in "soil state", "soil cohort":
        with pytest.raises(ModelError, match=f"is '{heading}' meant for it"):
            trial.recommend({"unit": ["F0"], heading: ["rich"]}, 2027)
    with pytest.warns(LossWarning, match="not used: the column 'action notes'"):
        trial.record([outcome(action="beans") | {"action notes": "late"}])
    with pytest.warns(LossWarning, match="'transaction'"):
        trial.record([outcome("F1", transaction=7)])
    assert len(counted(trial)) == 2
