import sys

import pandas as pd
import pytest
from rule_models import server

import cesaro
from cesaro import MDP, ModelError, cli, plots

RULES = """
import pathlib, cesaro
pathlib.Path(__file__).with_name("ran").touch()

def build(top=2):
    def outcomes(state, action):
        level = min(state[0] + 1, top) if action else 0
        yield 1, (level, action == 1), state[0] - (action or 0) / 2
    return cesaro.MDP.from_rules((0, False), [None, 1], outcomes)
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(RULES)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["cesaro", *words])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_the_policy_of_a_function_is_written(command):
    status, said = command("solve", "own.py:build:top=3", "--out", "policy.csv")
    assert (status, said.splitlines()[0]) == (0, "build:top=3: optimal gain 2.5 per step")
    table = pd.read_csv("policy.csv")
    assert table["state"].tolist() == ["(0, False)", "(1, True)", "(2, True)", "(3, True)"]
    assert (table["state_0"].tolist(), table["share"].tolist()) == ([0, 1, 2, 3], [0, 0, 0, 1])
    assert table["bias"].tolist() == [-6, -3, -1, 0]
    assert "add --force" in command("solve", "own.py:build", "--out", "policy.csv")[1]
    assert "least average cost 0 per step" in command("solve", "own.py:build", "--minimize")[1]
    assert "name the function" in command("solve", "own.py")[1]


def test_an_experiment_file_runs_a_models_code_only_if_allowed(command, tmp_path):
    (file := tmp_path / "study.toml").write_text(
        'models = ["own.py:build:top=3"]\nlearners = ["ucrl2"]\nhorizon = 50\nseeds = 1\n'
        "minimize = true"
    )
    with pytest.raises(ModelError, match=r"own\.py.*allow_code"):
        cesaro.run(file)
    assert not (tmp_path / "ran").exists()
    study = cesaro.run(file, allow_code=True, workers=1)
    own = cesaro.simulate("own.py:build:top=3", "ucrl2", 50, minimize=True)
    assert study.frame["regret"].iloc[-1] == own.regret[-1]


def test_the_frame_has_no_gap_for_an_action_that_loses_gain():
    moves = {"stay": ("top", 1), "jump": ("pit", 9), "rot": ("pit", 0)}
    menus = {"top": ["stay", "jump"], "pit": ["rot"]}
    frame = cesaro.solve(MDP.from_rules("top", menus.get, lambda _, a: [(1, *moves[a])])).frame
    assert frame["gap"].tolist() == [float("inf")] * 2
    assert (frame["share"].tolist(), frame["gain"].tolist()) == ([1, 0], [1, 0])


def test_a_policy_over_two_parts_is_a_map():
    best = cesaro.solve(server()[0])
    ax = plots.policy_map(best, plots.blank_figure().add_subplot())
    shown = [text.get_text() for text in ax.get_legend().get_texts()]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("jobs", "fast")
    for row in best.frame.itertuples():
        assert shown[int(ax.images[0].get_array()[int(row.fast), row.jobs])] == str(row.action)
