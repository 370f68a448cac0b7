import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import cesaro
from cesaro import ModelError, envs
from cesaro.cli import app
from cesaro.learners.registry import LEARNERS
from cesaro.loading import parse


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.mark.parametrize(
    ("spec", "source"),
    [
        ("riverswim:n=25", ("builtin", "riverswim", {"n": "25"})),
        ("grid:map=maze.txt", ("builtin", "grid", {"map": "maze.txt"})),
        ("gym:Taxi-v4:is_rainy=true", ("gym", "Taxi-v4", {"is_rainy": "true"})),
        (r"C:\models\a.CSV:start=b.csv", ("file", r"C:\models\a.CSV", {"start": "b.csv"})),
        ("runs.csv/12:30, x=1.json", ("file", "runs.csv/12:30, x=1.json", {})),
        ("riverswim.npz", ("file", "riverswim.npz", {})),
        (Path("riverswim"), ("file", "riverswim", {})),
    ],
)
def test_names_paths_and_options_are_told_apart(spec, source):
    assert parse(spec) == source


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("four_room", "did you mean 'four-rooms'"),
        ("Taxi-v4", "write gym:Taxi-v4"),
        ("missing.csv", "there is no file missing.csv"),
        ("farm.ods", "Save a spreadsheet as .xlsx or CSV"),
        ("model.tra", "Convert it to DRN with Storm"),
        ("riverswim:start=6", "states are 0 to 5"),
        ("riverswim:reward_range=0/0.5", "outside the reward range"),
        ("crop-rotation:start=richclean", "did you mean 'rich clean'"),
        (3, "a model should be"),
    ],
)
def test_a_wrong_name_is_explained(spec, message):
    with pytest.raises(ModelError, match=message):
        cesaro.load(spec)


def test_every_model_takes_a_start_a_noise_and_a_range():
    mdp = cesaro.load("riverswim:n=3,start=2,noise=beta,reward_range=-1/2", concentration=9)
    expected = envs.riverswim(3, start=2, noise="beta", reward_range=(-1, 2), concentration=9)
    assert mdp.fingerprint == expected.fingerprint
    assert cesaro.load(mdp.name).fingerprint == mdp.fingerprint
    assert cesaro.load(mdp) is mdp
    assert cesaro.load(mdp, start="0.5/0/0.5").start.tolist() == [0.5, 0, 0.5]


def test_a_start_is_a_label_before_it_is_a_number():
    rows = {"state": [1, 2], "action": "go", "next_state": [2, 1], "probability": 1, "reward": 0}
    assert cesaro.load(pd.DataFrame(rows), start="1").start.tolist() == [1, 0]
    with pytest.raises(ModelError, match="a state's number or another's label"):
        cesaro.load(pd.DataFrame(rows), start=1)


def test_convert_goes_through_every_format(tmp_path):
    source = "crop-rotation"
    for name in "a.csv", "b.json", "c.drn", "d.npz":
        assert "6 states, 18 pairs" in run("convert", source, tmp_path / name).stdout
        source = tmp_path / name
    assert cesaro.load(source).fingerprint == envs.crop_rotation().fingerprint
    assert "note: " in run("convert", "grid", tmp_path / "grid.csv").stderr


def test_convert_overwrites_only_when_asked_and_never_its_input(tmp_path):
    path = tmp_path / "a.csv"
    run("convert", "trap", path)
    before = path.read_text()
    with pytest.raises(ModelError, match="add --force"):
        run("convert", "riverswim", path)
    with pytest.raises(ModelError, match="the input itself"):
        run("convert", f"{path}:start=pit", tmp_path / "." / "a.csv", "--force")
    assert path.read_text() == before
    run("convert", "riverswim", path, "--force")
    assert cesaro.load(path).n_states == 6


def test_list_shows_every_model_and_learner_with_its_options():
    listed = json.loads(run("list", "--json").stdout)
    assert (set(listed["models"]), set(listed["learners"])) == (set(envs.MODELS), set(LEARNERS))
    assert listed["models"]["riverswim"]["options"]["n"] == 6
    assert "[n=6, variant=usual" in run("list", "models").stdout
    assert "illustrative" in run("list", "crop-rotation").stdout
    with pytest.raises(ModelError, match="did you mean 'psrl'"):
        run("list", "pslr")


@pytest.mark.parametrize("option", ["start", "reward_range"])
def test_a_ragged_list_is_refused(option):
    with pytest.raises(ModelError, match=option):
        cesaro.load("riverswim", **{option: [[0], [0, 1]]})


@pytest.mark.parametrize("typed", ["fee=0.5", "fee=0,5", "fee=1/2", "fee=50%,free=FALSE"])
def test_a_function_with_no_annotations_takes_numbers_as_people_type_them(tmp_path, typed):
    (tmp_path / "shop.py").write_text(
        "import cesaro\n"
        "def build(fee=1, free=False):\n"
        "    return cesaro.MDP([[[1]]], [[0 if free else 2 * fee]])\n"
    )
    assert cesaro.load(f"{tmp_path / 'shop.py'}:build:{typed}").reward.tolist() == [1]


def test_a_start_that_is_a_tuple_may_be_typed_with_its_commas(tmp_path):
    swap = cesaro.MDP.from_rules((0, "a"), [0], lambda state, _: [(1, (1 - state[0], "a"), 0)])
    cesaro.save(swap, tmp_path / "swap.json")
    loaded = cesaro.load(f"{tmp_path / 'swap.json'}:start=(1, 'a'),name=other")
    assert (loaded.start.tolist(), loaded.name) == ([0, 1], "other")
