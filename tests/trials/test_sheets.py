"""Tables as users keep them: their own form and columns, corrections, and likely slips."""

import openpyxl
import pandas as pd
import pytest

from cesaro import ModelError, Trial
from cesaro.trials import Change, CohortWarning

pytestmark = pytest.mark.filterwarnings("ignore::cesaro.formats.loss.LossWarning")

FIELDS = {"unit": list("ABCDEFGH"), "state": ["poor"] * 8}


@pytest.fixture
def trial(tmp_path):
    choices = {"states": ["poor", "rich"], "actions": ["maize", "beans"]}
    return Trial.create(tmp_path / "t", **choices, reward_range=(0, 99))


@pytest.fixture
def harvest(trial):
    sheet = trial.recommend(FIELDS, 2027).assign(reward=range(10, 18), next_state="rich")
    trial.record(sheet)
    return sheet


def test_a_csv_file_comes_back_with_its_separator_headings_and_columns(trial, tmp_path):
    (tmp_path / "in.csv").write_text("Parcelle;ha;Sol\n007;1,5;Poor\nB;2;rich\n")
    columns = {"unit": "Parcelle", "state": "Sol"}
    plan = trial.recommend(tmp_path / "in.csv", 1, columns=columns, out=tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[0] == "Parcelle;ha;Sol;season;action;reward;next_state"
    assert lines[1] == f"007;1,5;poor;1;{plan.action[0]};;"
    assert trial.record(plan.assign(reward=1, next_state="poor"), columns=columns).new == 2


def test_a_workbook_comes_back_whole_and_can_be_recorded(trial, tmp_path):
    book = openpyxl.Workbook()
    for row in ["North farm"], [], ["Unit", "State", "Area"], [20270301001, "poor", "=1+1"]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    plan = trial.recommend(tmp_path / "in.xlsx", 2027, out=tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    rows = list(book.active.values)
    assert (rows[0][0], rows[3][:5]) == (
        "North farm",
        (20270301001, "poor", "=1+1", "2027", plan.action[0]),
    )
    book.active["F4"], book.active["G4"] = 4.5, "rich"
    book.save(tmp_path / "out.xlsx")
    assert (trial.record(tmp_path / "out.xlsx").new, trial.export().reward[0]) == (1, 4.5)


def test_a_point_among_decimal_commas_in_a_workbook_is_not_guessed(trial, tmp_path):
    trial.recommend(FIELDS, 1)
    pd.DataFrame({"unit": ["A", "B"], "reward": ["6,5", "1.010"]}).to_excel(tmp_path / "in.xlsx")
    with pytest.raises(ModelError, match="a decimal or thousands"):
        trial.record(tmp_path / "in.xlsx", 1)


def test_a_frame_keeps_its_own_columns_and_their_types(trial):
    units = pd.DataFrame(FIELDS | {"sown": pd.date_range("2027", periods=8)}, index=range(8, 0, -1))
    assert trial.recommend(units, 1).sown.tolist() == units.sown.tolist()


def test_a_numeric_unit_is_one_unit_however_it_was_saved(trial):
    trial.recommend({"unit": [20270301001, 1.5], "state": ["poor"] * 2}, 1)
    for unit in "20270301001", "2.0270301001e+10", 20270301001.0:
        assert not trial.record([{"unit": unit, "reward": 1}], 1).newcomers
    with pytest.raises(ModelError, match="lost its last digits"):
        trial.record([{"unit": "2.02703E+10", "reward": 1}], 1)


def test_actions_under_another_heading_are_not_passed_over(trial):
    plan = trial.recommend(FIELDS, 1).assign(reward=1, next_state="poor")
    for heading in "action réelle", "Tatsächlich":
        for sheet in plan, plan.drop(columns="action"):
            with pytest.raises(ModelError, match=heading):
                trial.record(sheet.assign(**{heading: "beans"}))
    receipt = trial.record(plan.assign(Tatsächlich="beans"), columns={"action": "Tatsächlich"})
    assert receipt.overruled == 4
    with pytest.raises(ModelError, match="already has the action 'beans'"):
        trial.recommend(FIELDS | {"action": ["beans"] * 8}, 2)


def test_a_correction_lists_its_changes_follows_through_and_has_a_dry_run(trial, harvest):
    plan = trial.recommend({"unit": FIELDS["unit"]}, 2028)
    fix = [{"unit": "A", "season": 2027, "reward": 9, "next_state": "poor"}]
    before = trial.path.read_bytes()
    preview = trial.record(fix, correct=True, dry_run=True)
    assert trial.path.read_bytes() == before
    assert preview.changes == trial.record(fix, correct=True).changes
    assert preview.changes == (
        Change("A", "2027", "reward", 10, 9),
        Change("A", "2027", "next_state", "rich", "poor"),
        Change("A", "2028", "state", "rich", "poor", follows=True),
    )
    assert "10 -> 9" in str(preview)
    assert trial.recommend({"unit": ["A"]}, 2028).iloc[0, 2:4].tolist() == ["poor", plan.action[0]]
    assert trial.record(plan.assign(reward=1, next_state="rich")).new == 8
    own = trial.export().query("unit == 'A'")
    assert (own.state.tolist(), own.reward.tolist()) == (["poor", "poor"], [9, 1])
    back = trial.record([{"unit": "A", "next_state": "rich"}], 2027, correct=True)
    assert back.changes[-1] == Change("A", "2028", "state", "poor", "rich", follows=True)


def test_a_corrected_state_lists_its_change_and_has_a_dry_run(trial):
    assert trial.advise(FIELDS, 1).n_new == 8
    before = trial.path.read_bytes()
    advice = trial.advise(
        {"unit": ["A", "B"], "state": ["rich", "poor"]}, 1, correct=True, dry_run=True
    )
    assert (advice.n_new, advice.columns["state"]) == (1, ["rich", "poor"])
    assert advice.changes[0] == Change("A", "1", "state", "poor", "rich")
    assert trial.path.read_bytes() == before


def test_an_old_copy_of_a_sheet_does_not_undo_a_correction(trial, harvest):
    trial.record([{"unit": "A", "reward": 50}], 2027, correct=True)
    with pytest.raises(ModelError, match="as it was before a correction"):
        trial.record(harvest)
    harvest.loc[1, "reward"] = 60
    receipt = trial.record(harvest, correct=True)
    assert receipt.changes == (Change("B", "2027", "reward", 11, 60),)
    assert receipt.outdated == (Change("A", "2027", "reward", 50, 10),)
    assert trial.export().reward.tolist()[:2] == [50, 60]


@pytest.mark.parametrize(("season", "rows"), [("2027-28", 8), ("2027/28", 1), ("2072", 8)])
def test_a_sheet_under_another_season_does_not_count_twice(trial, harvest, season, rows):
    again = harvest[:rows].assign(season=season)
    with pytest.raises(ModelError, match="would count twice"):
        trial.record(again)
    assert trial.record(again, correct=True).new == rows


@pytest.mark.parametrize("season", ["2027-28", "2072"])
def test_a_copy_from_before_a_correction_does_not_count_twice(trial, harvest, season):
    trial.record({"unit": list("ABCDE"), "reward": [50] * 5}, 2027, correct=True)
    with pytest.raises(ModelError, match="would count twice"):
        trial.record(harvest.assign(season=season))


def test_an_edited_copy_under_a_like_name_does_not_count_twice(trial, harvest):
    harvest.loc[:2, "reward"] = 50
    with pytest.raises(ModelError, match="would count twice"):
        trial.record(harvest.assign(season="2027-28"))
    receipt = trial.record(harvest.assign(season="2027-28"), correct=True, dry_run=True)
    assert "Seasons that are new to this trial: 2027-28" in str(receipt)


def test_days_that_share_their_numbers_are_different_seasons(trial):
    for day in "2027-03-03", "2027-03-04":
        assert trial.record(trial.recommend(FIELDS, day).assign(reward=1, next_state="poor")).new


@pytest.mark.parametrize(("season", "rows"), [("2027-28", 8), (2072, 8), ("2.027", 1)])
def test_a_plan_recorded_under_another_season_is_refused(trial, season, rows):
    plan = trial.recommend(FIELDS, 2027)[:rows]
    with pytest.raises(ModelError, match=r"on file for '2027'|the '2027' on file"):
        trial.record(plan.assign(season=season, reward=1, next_state="rich"))


def test_a_mistyped_cohort_is_refused_and_a_new_one_announced(trial):
    with pytest.raises(ModelError, match="'caly' is new; did you mean 'clay'"):
        trial.recommend(FIELDS | {"cohort": ["clay"] * 7 + ["caly"]}, 1)
    trial.recommend(FIELDS | {"cohort": ["clay", "block 1"] * 4}, 1)
    newcomer = {"unit": ["X"], "state": ["poor"]}
    for slip in "cley", "clays", "cay", "blok 1", "block1":
        with pytest.raises(ModelError, match="did you mean"):
            trial.recommend(newcomer | {"cohort": [slip]}, 1)
    with pytest.warns(CohortWarning, match="block 2"):
        trial.recommend(newcomer | {"cohort": ["block 2"]}, 1)


@pytest.mark.parametrize(
    ("season", "state"), [(2019, "rich"), ("long ago", "rich"), (2028, "poor")]
)
def test_states_carry_over_whatever_records_are_imported(trial, harvest, season, state):
    trial.record(harvest.assign(season=season, reward=1, next_state="poor"))
    assert set(trial.recommend({"unit": FIELDS["unit"]}, 2029).state) == {state}


def test_the_export_rebuilds_the_data(trial, harvest, tmp_path):
    trial.withdraw(["B"], 2027)
    other = Trial.create(tmp_path / "o", harvest[["state", "action"]], reward_range=(0, 99))
    other.amend({"state": ["rich"], "action": ["maize"]})
    assert other.record(trial.export()).new == 7
    assert other.export().iloc[:, :6].equals(trial.export().iloc[:, :6])
