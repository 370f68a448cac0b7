"""Files with typed labels, durations and rates."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from rule_models import maintenance, mm1k, mm1k_law, server, taxicab

import cesaro
from cesaro import MDP, ModelError

SAMPLES = Path(__file__).parent / "samples"
SUFFIXES = [".csv", ".xlsx", ".json", ".npz", ".drn"]
LABELS = [
    1,
    "1",
    "'1'",
    (1,),
    "(1,)",
    None,
    "None",
    2.5,
    -3,
    "",
    " a",
    "=A1",
    "-1",
    False,
    ("a", 2.0),
]


def awkward():
    def outcomes(state, action):
        yield 1, LABELS[LABELS.index(state) - 1], LABELS.index(action)

    return MDP.from_rules(-3, lambda state: LABELS[LABELS.index(state) :], outcomes)


def floats():
    return MDP.from_rules(2.0, lambda s: [1.0, 0.0][: 1 + (s < 2)], lambda s, a: [(1, a, s)])


def content(mdp):
    return mdp.fingerprint, repr(tuple(mdp.states)), repr(mdp.pair_actions), mdp.time_step


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("build", [taxicab, maintenance, awkward, floats, lambda: mm1k(0.1, 7, 3)])
def test_saving_keeps_labels_and_time(tmp_path, build, suffix):
    mdp = build()
    with warnings.catch_warnings(action="error"):
        cesaro.save(mdp, path := tmp_path / f"m{suffix}")
        assert content(cesaro.load(path)) == content(mdp)
    assert cesaro.load(path, start=mdp.states[1]).start[1] == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_files_of_version_2_open_whole(suffix):
    loaded, (mdp, _) = cesaro.load(SAMPLES / f"version-2{suffix}"), server()
    assert content(loaded)[1:] == content(mdp)[1:]
    assert cesaro.solve(loaded).gaps == pytest.approx(cesaro.solve(mdp).gaps)


def test_an_ordinary_model_is_written_as_version_1(tmp_path):
    words = MDP.from_rules("dry", ["wait"], lambda *_: [(1, "wet", 1)])
    for mdp, version in (words, 1), (taxicab(), 2):
        cesaro.save(mdp, tmp_path / "m.json")
        assert json.loads((tmp_path / "m.json").read_text())["version"] == version


@pytest.fixture
def load(tmp_path):
    def read(*lines, suffix=".csv", **options):
        (path := tmp_path / f"m{suffix}").write_text("\n".join(lines))
        return cesaro.load(path, **options)

    return read


def test_a_table_with_durations(load):
    head = "state,action,next_state,probability,reward,"
    rows = "up,run,up,0.5,4,1", "up,run,down,0.5,4,3", "down,fix,up,1,-2,0.5"
    for mdp in load(head + "Duration", *rows), load(head + "h", *rows, columns="duration:h"):
        assert cesaro.solve(mdp).gain == pytest.approx((8 - 2) / (4 + 0.5))
        assert cesaro.diameter(mdp) == pytest.approx(4)
    once = load(head + "duration", "up,run,up,0.5,4,2", "up,run,down,0.5,4,", rows[2])
    assert once.fingerprint == mdp.fingerprint
    restarts = load(head + "duration,done", "a,go,b,1,1,2,", "b,go,,1,5,1,yes")
    assert cesaro.solve(restarts).gain == pytest.approx(2)
    with pytest.raises(ModelError, match="line 4: duration should be"):
        load(head + "duration", *rows[:2], "down,fix,up,1,-2,")


def test_a_table_with_rates(load):
    rows = "0,admit,1,2,0", "1,admit,1,2,0", "1,admit,0,3,1"
    mdp = load("state,action,next_state,rate,reward", *rows)
    assert mdp.fingerprint == mm1k(2, 3, 1).fingerprint
    earning = load("state,action,next_state,rate,reward_rate", "0,a,1,2,0", "1,a,0,3,10")
    assert cesaro.solve(earning).gain == pytest.approx(4)
    with pytest.raises(ModelError, match=r"line 2: the rate -2 .* diagonal"):
        load("state,action,next_state,rate,reward", "0,admit,0,-2,0", *rows)
    with pytest.raises(ModelError, match="line 4: 'admit' and 'Admit' count as two"):
        load("state,action,next_state,rate,reward", *rows[:2], "1,Admit,0,3,1")
    with pytest.raises(ModelError, match="not both"):
        load("state,action,next_state,rate,reward,duration", "0,a,0,1,1,1")


def test_storms_continuous_time_chain(load):
    lines = ["@type: CTMC", "@parameters", "", "@reward_models", "pay ", "@model"]
    lines += ["state 0 !2 [0] init", "action 0 [0]", "1 : 2"]
    lines += ["state 1 !5 [1]", "action 0 [0.5]", "0 : 3", "1 : 2"]
    mdp = load(*lines, suffix=".drn")
    assert cesaro.stationary(mdp) == pytest.approx(mm1k_law(2, 3, 1))
    np.testing.assert_allclose(cesaro.solve(mdp).gain, 0.4 * (1 + 5 * 0.5))
