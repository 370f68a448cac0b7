"""A trial keeps the user's headings and separator, and never guesses between two columns."""

from pathlib import Path

import openpyxl
import pytest
from typer.testing import CliRunner

from cesaro import ModelError, Trial
from cesaro.cli import app
from cesaro.formats.loss import LossWarning
from cesaro.report import write_trial

FIELDS = {"Field": ["A", "B"], "Soil": ["poor", "rich"]}
OWN = {"unit": "Field", "state": "Soil"}


@pytest.fixture
def trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    choices = {"states": ["poor", "rich"], "actions": ["maize", "beans"]}
    return Trial.create("t", **choices, reward_range=(0, 99))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_headings_and_separator_are_named_once(trial):
    Path("in.csv").write_text("Essai\nParcelle;Sol\n007;poor\n")
    own = "unit=Parcelle,state=Sol,season=An,action=Culture,reward=Gain,next_state=Suite"
    run("trial", "recommend", "t", "in.csv", "--season", 1, "--columns", own, "--out", "1.csv")
    header, row = Path("1.csv").read_text().splitlines()
    assert header == "Parcelle;Sol;An;Culture;Gain;Suite"
    Path("1.csv").write_text(f"{header}\n{row.replace(';;', ';4,5;rich')}\n")
    assert "New outcomes: 1" in run("trial", "record", "t", "1.csv").stdout

    Path("in.csv").write_text("Essai\nPARCELLE;sol\n007;\n")
    run("trial", "recommend", "t", "in.csv", "--season", 2, "--out", "2.csv")
    assert Path("2.csv").read_text().startswith("PARCELLE;sol;An;Culture;Gain;Suite\n007;rich;2;")

    run("trial", "export", "t", "--out", "all.csv")
    header, first, _ = Path("all.csv").read_text().splitlines()
    assert header == "Parcelle;An;Sol;Culture;Gain;Suite;randomized;probability"
    assert first.split(";")[4:] == ["4,5", "rich", "True", "0,5"]
    with pytest.warns(LossWarning, match="randomized"):
        assert trial.record("all.csv").repeated == 1
    assert run("trial", "export", "t").stdout.startswith("unit,season,state,action,reward")
    assert "each unit's Gain" in write_trial(trial).read_text("utf-8")


def test_a_frame_gets_added_columns_under_the_usual_names(trial):
    old = FIELDS | {"Crop": ["maize"] * 2, "Yield": [1, 2]}
    trial.record(old, 1, columns=OWN | {"action": "Crop", "reward": "Yield"})
    plan = trial.recommend(FIELDS, 2)
    assert list(plan) == ["Field", "season", "Soil", "action", "reward", "next_state"]
    trial.record(plan.assign(Yield=[3, 4]))  # The blank column gives way.
    assert trial.export().reward.tolist() == [1, 2, 3, 4]


def test_the_headings_of_the_choices_are_kept(tmp_path):
    choices = {"Soil": ["poor", "rich"], "Crop": ["maize", "maize"]}
    own = {"state": "Soil", "action": "Crop"}
    trial = Trial.create(tmp_path / "t", choices, reward_range=(0, 1), columns=own)
    trial.amend({"Soil": ["poor"], "Crop": ["lime"]})
    assert trial.status().choices == {"poor": ["maize", "lime"], "rich": ["maize"]}


def test_a_dry_run_or_a_refusal_keeps_no_heading(trial):
    before = trial.path.read_bytes()
    trial.advise(FIELDS, 1, columns=OWN, dry_run=True)
    with pytest.raises(ModelError, match="unknown state"):
        trial.advise(FIELDS | {"Soil": ["poor", "wet"]}, 1, columns=OWN)
    with pytest.raises(ModelError, match="unknown heading 'Soul'"):
        trial.advise(FIELDS, 1, columns=OWN | {"state": "Soul"})
    assert trial.path.read_bytes() == before


def test_two_columns_that_have_held_the_reward_are_not_guessed(trial):
    trial.recommend(FIELDS, 1, columns=OWN)
    trial.record({"Field": ["A"], "Yield": [5]}, 1, columns={"reward": "Yield"})
    both = {"Field": ["B"], "Yield": [5], "Profit": [70]}
    with pytest.warns(LossWarning, match="Yield"):
        trial.record(both, 1, columns={"reward": "Profit"})
    for sheet in both, {"Field": ["B"], "Yield": [5], "reward": [70]}:
        with pytest.raises(ModelError, match="has stood for the column 'reward'"):
            trial.record(sheet, 1)
    assert trial.record(both, 1, columns={"Yield": None}).repeated == 1
    with pytest.warns(LossWarning, match="Yield"):
        assert trial.record(both, 1).repeated == 1


def test_an_ignored_column_stays_ignored(trial, recwarn):
    fields = FIELDS | {"Last crop": ["maize", "beans"]}
    plan = trial.recommend(fields, 1, columns=OWN | {"Last crop": None})
    assert trial.record(plan.assign(reward=1, next_state="poor")).new == 2
    assert not recwarn.list


def test_what_was_really_done_is_not_passed_over_under_own_headings(trial):
    plan = trial.recommend(FIELDS, 1, columns=OWN | {"action": "Crop"}).assign(reward=1)
    other = plan.Crop.map({"maize": "beans", "beans": "maize"})
    for heading, columns in ("Sown", None), ("Crop sown", {"action": "Crop"}):
        with pytest.raises(ModelError, match=heading):
            trial.record(plan.assign(**{heading: other}), columns=columns)


def test_a_choice_over_the_usual_column_is_not_kept(trial):
    plan = trial.recommend(FIELDS, 1, columns=OWN).assign(reward=1, Sown="beans")
    trial.record(plan, columns={"action": "Sown", "action ": None})
    trial.recommend(FIELDS, 2, out="plan.csv")
    assert Path("plan.csv").read_text().startswith("Field,Soil,season,action,")


def test_a_trial_without_states_asks_for_none(tmp_path):
    trial = Trial.create(tmp_path / "t", actions=["plough"], reward_range=(0, 9))
    run("trial", "amend", trial.path, "--actions", "lime,compost")
    trial.recommend({"unit": list("ABC")}, 1, out=tmp_path / "plan.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "plan.xlsx").active.values
    assert header == ("unit", "season", "action", "reward")
    assert {row[2] for row in rows} == {"plough", "lime", "compost"}


def test_hints_on_the_command_line_can_be_typed(trial):
    Path("in.csv").write_text("Field,reward\nA,1\n")
    with pytest.raises(ModelError, match=r"with --columns unit=HEADING$"):
        run("trial", "recommend", "t", "in.csv")
    Path("in.csv").write_text("unit,action,action réelle,reward\nA,maize,beans,1\n", "utf-8")
    hint = "with --columns 'action=action réelle', or ignore it with --columns 'action réelle='$"
    with pytest.raises(ModelError, match=hint):
        run("trial", "record", "t", "in.csv")
    assert "wrote" in run("report", "t", "--margin", "0,5").stdout


@pytest.mark.parametrize("choices", ["--actions=maize", "--choices=choices.csv"])
@pytest.mark.parametrize("later", [False, True])
def test_headings_are_named_before_the_table_that_has_them(tmp_path, monkeypatch, choices, later):
    monkeypatch.chdir(tmp_path)
    Path("choices.csv").write_text("state,Crop\nall,maize\n")
    Path("in.csv").write_text("Field\nA\n")
    own = ["--columns", "unit=Field,reward=Yield"]
    start = ["trial", "init", "t", choices, "--reward-range", 0, 9, "--columns", "action=Crop"]
    run(*start, *([] if later else own))
    if later:
        run("trial", "amend", "t", *own)
    run("trial", "recommend", "t", "in.csv", "--season", 1, "--out", "1.csv")
    assert Path("1.csv").read_text("utf-8-sig").split() == ["Field,season,Crop,Yield", "A,1,maize,"]


def test_a_heading_that_cannot_be_kept_is_refused(trial):
    with pytest.raises(ModelError, match="'state' is the name of another column"):
        trial.amend(columns={"reward": "state"})
    with pytest.raises(ModelError, match="rewrad"):
        trial.amend(columns={"rewrad": "Yield"})
