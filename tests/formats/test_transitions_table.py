import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cesaro
from cesaro import MDP, ModelError
from cesaro.formats import LossWarning

HEADER = "state,action,next_state,probability,reward"
ROWS = ["0,a,0,0.5,1", "0,a,1,0.5,1", "0,b,1,1,0", "1,a,0,1,3"]
PLAIN = MDP.from_outcomes([0, 2, 3], [0, 0, 1, 2], [0, 1, 1, 0], [0.5, 0.5, 1, 1], [1, 1, 0, 3])


@pytest.fixture
def load(tmp_path):
    def load_lines(*lines, options="", **given):
        (tmp_path / "m.csv").write_text("\n".join(lines), "utf-8")
        return cesaro.load(f"{tmp_path / 'm.csv'}{options}", **given)

    return load_lines


def with_column(heading, cells):
    return f"{HEADER},{heading}", *map(",".join, zip(ROWS, cells.split(), strict=True))


@pytest.mark.parametrize("heading", ["terminal", "done", "Terminated", "is_terminal", "fini"])
def test_a_terminal_flag_restarts_the_episode(load, heading):
    rows = ["0,grow,1,1,0,no", "1,grow,2,1,0,", "1,sell,sold,1,0.5,TRUE", "2,sell,2,1,1,1.0"]
    columns = {"terminal": heading} if heading == "fini" else None
    mdp = load(f"{HEADER},{heading}", *rows, columns=columns)
    assert mdp.indices.tolist() == [1, 2, 0, 0]
    mdp = load(f"{HEADER},{heading}", *rows, columns=columns, start="0.25/0.75/0")
    assert mdp.transitions.toarray()[2:].tolist() == [[0.25, 0.75, 0]] * 2


@pytest.mark.parametrize(
    ("heading", "cells", "message"),
    [
        ("Duration (h)", "2 2 2 2", "columns=duration:Duration"),
        ("aika", "1:30 1:30 2:00 1:00", "may hold durations"),
        ("kesto", "2 2 0.5 1", "may hold durations"),
        ("rate", "1 2 3 5", "seems to hold rates"),
        ("cost", "0 0 1 0", "Subtract it"),
        ("loppu", "0 0 1 0", "columns=terminal:loppu"),
        ("allowed", "yes yes no yes", "if it rules actions out"),
    ],
)
def test_a_column_that_may_change_the_answer_is_refused_until_ignored(
    load, heading, cells, message
):
    with pytest.raises(ModelError, match=message) as refusal:
        load(*with_column(heading, cells))
    option = str(refusal.value).rpartition(" with ")[2]
    with warnings.catch_warnings(action="error"):
        mdp = load(*with_column(heading, cells), options=f":{option}")
    assert mdp.fingerprint == PLAIN.fingerprint


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("id", "1 2 3 4"), ("note", "a b c d"), ("year", "2027 " * 4), ("truncated", "0 1 0 0")],
)
def test_any_other_column_is_named_once(load, heading, cells):
    with pytest.warns(LossWarning, match=f"not used: the column '{heading}'") as caught:
        assert load(*with_column(heading, cells)).fingerprint == PLAIN.fingerprint
    assert [it.filename for it in caught] == [__file__]


@pytest.mark.parametrize("heading", ["rate per day", "probability"])
def test_rates_are_not_told_to_renormalize(load, heading):
    with pytest.raises(ModelError, match=r"columns?[ =]rate") as refusal:
        load(HEADER.replace("probability", heading), "0,a,1,2,1", "1,a,0,3,0")
    assert "renormalize=" not in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "target"),
    [("from_state", "to_state"), ("idstatefrom", "idstateto"), ("start.state", "end.state")],
)
def test_the_hint_for_other_headings_can_be_pasted(load, source, target):
    header = f"{source},action,{target},probability,reward"
    with pytest.raises(ModelError, match=f"is '{source}' meant for it") as refusal:
        load(header, *ROWS)
    for option in str(refusal.value).split()[-1], f"columns=state={source},next_state={target}":
        assert load(header, *ROWS, options=f":{option}").fingerprint == PLAIN.fingerprint


def test_a_number_is_one_state_however_it_was_saved(load):
    rows = ["1.0,a,0e+00,1,3", "0,a,0.0,0.5,1", "0.0,a,1,0.5,1", "0,b,1.00,1,0"]
    assert load(HEADER, *rows).fingerprint == PLAIN.fingerprint
    assert load(HEADER, "1.1,a,1.10,1,0", "1.10,a,1.1,1,0").state_labels == ("1.1", "1.10")


def test_a_misspelt_state_does_not_take_an_action_away(load):
    with pytest.raises(ModelError, match="line 3: 'Dry' and 'dry' count as two states"):
        load(HEADER, "dry,wait,dry,1,0", "Dry,water,dry,1,1")
    assert load(HEADER, "a,wait,a,1,0", "A,wait,a,1,1").n_states == 2
    assert load(HEADER, "a b,wait,a b,1,0", "a\u00a0b,water,a b,1,1").n_states == 1


def test_a_missing_value_is_never_a_state(load):
    with pytest.raises(ModelError, match="line 3: state is 'NA', a missing value"):
        load(HEADER, "EU,a,NA,1.0,0", "NA,a,EU,1.0,0")
    for stray in "NA,a,EU,1,0", "NA,a,NA,1,0", "EU,NA,US,1,0":
        with pytest.raises(ModelError, match=r"line 4: \w+ is 'NA', a missing value"):
            load(HEADER, "EU,a,US,1,0", "US,a,EU,1,0", stray)
    assert load(HEADER, "EU,a,NA,1,0", "'NA,a,EU,1,0").state_labels == ("EU", "NA")
    with pytest.raises(ModelError, match="a missing value"):
        load(HEADER, "a,a,a,1,0", "?,a,a,1,0")
    assert load(HEADER, "a,None,?,1,0", "?,-,a,1,0").state_labels == ("a", "?")


@pytest.mark.parametrize(
    ("sample", "states", "actions"),
    [("words", "None NA EU", "null go"), ("floats", "2.0 1.0 0.0", "1.0 0.0")],
)
def test_a_saved_table_of_version_1_keeps_its_labels_and_their_order(sample, states, actions):
    mdp = cesaro.load(Path(__file__).parent / f"samples/version-1-{sample}.csv")
    assert (" ".join(mdp.state_labels), " ".join(mdp.pair_labels[:2])) == (states, actions)
    assert (mdp.reward.tolist(), mdp.start.tolist()) == ([0, 1, 2, 0.5, 1, 3], [1, 0, 0])


def test_a_square_table_is_a_chain(load):
    lines = ",worn,good,broken", "good,0.3,0.7,0", "worn,0.6,,0.4", "broken,0,1,0"
    with pytest.warns(LossWarning, match="every reward is 0"):
        chain = load("Pump,,,", *lines)
    expected = [[0.7, 0.3, 0], [0, 0.6, 0.4], [1, 0, 0]]
    assert chain.transitions.toarray().tolist() == expected
    frame = pd.read_csv(io.StringIO("\n".join(lines)), index_col=0).assign(reward=[5, 2, -6])
    assert cesaro.load(frame).fingerprint == chain.replace(reward=[5, 2, -6]).fingerprint
    wide = load("state,action,0,1,reward", "0,a,0.5,0.5,1", "0,b,0,1,0", "1,a,1,0,3")
    assert wide.fingerprint == PLAIN.fingerprint
    with pytest.raises(ModelError, match=r"line 3: .* sum to 0"):
        load(",a,b,reward", "a,1,0,0", "b,0,0,0")


def test_tuples_of_strings_are_labels():
    states = [("dry", "clean"), ("wet", "clean")]
    rows = {"state": states, "action": "x", "next_state": states[::-1], "probability": 1}
    mdp = cesaro.load(pd.DataFrame(rows | {"reward": 0}), start=states[1])
    assert (mdp.state_labels, mdp.start[1]) == (tuple(map(str, states)), 1)


def test_dicts_and_indexed_frames_load():
    frame = pd.read_csv(io.StringIO("\n".join([HEADER, *ROWS])))
    gym_style = {
        0: {"a": [(0.5, 0, 1, False), (0.5, 1, 1, False)], "b": [(1, 1, 0, False)]},
        1: {"a": [(1, 1, 3, True)], "b": None},
    }
    reversed_reward = dict(frame) | {"reward": frame["reward"][::-1]}
    for source in gym_style, frame.set_index(["state", "action"]), frame.to_dict(), reversed_reward:
        assert cesaro.load(source).fingerprint == PLAIN.fingerprint


@pytest.mark.parametrize("labels", [["\ufeffa", "b"], ["1", "1.0"]])
def test_labels_that_would_not_read_back_are_not_written(tmp_path, labels):
    with pytest.raises(ModelError, match="a table cannot keep"):
        cesaro.save(
            MDP(np.ones((2, 1, 2)) / 2, [[0], [1]], state_labels=labels), tmp_path / "m.csv"
        )


@pytest.mark.parametrize(
    ("yes", "no"), [("LAST", "MID"), ("0", "0.99"), ("vége", ""), ("1", "NA"), ("tak", "nie")]
)
def test_the_ends_of_episodes_are_noticed_in_any_words(load, yes, no):
    rows = f"{HEADER},kind", f"a,go,b,1,0,{no}", f"b,go,c,1,1,{yes}", f"c,go,c,1,0,{no}"
    with pytest.raises(ModelError, match=r"the column 'kind' .*terminal"):
        load(*rows)
    assert load(*rows, columns="kind:").n_states == 3


def test_episodes_do_not_all_restart_in_a_first_state_that_cannot_be_the_only_start(load):
    rows = f"{HEADER},done", "near,go,end,1,1,1", "far,go,near,1,0,0", "end,go,near,1,0,0"
    with pytest.raises(ModelError, match="'near', never leads to 'far'; give the option start"):
        load(*rows)
    assert cesaro.solve(load(*rows, start="far")).gain[0] == pytest.approx(0.5)
    assert cesaro.solve(load(*rows[:2], rows[3])).gain[0] == pytest.approx(1)


def test_a_chain_needs_no_column_of_actions(load):
    mdp = load("state,next_state,rate,reward_rate", "up,down,0.1,1", "", "down,up,2,0")
    assert cesaro.solve(mdp).gain == pytest.approx(2 / 2.1)
    with pytest.raises(ModelError, match="no column 'action'"):
        load("state,next_state,rate,reward,mode", "up,down,1,1,slow", "down,up,2,0,fast")


def test_headings_that_differ_by_a_prime_can_be_told_apart(load):
    header = "State,Action,State',Probability,Reward"
    with pytest.raises(ModelError, match="say which is which with columns="):
        load(header, *ROWS)
    assert load(header, *ROWS, columns="next_state:State'").fingerprint == PLAIN.fingerprint
    with pytest.raises(ModelError, match="columns=state:s,action:a,next_state:s',probability:p"):
        load("s,a,s',p,r", *ROWS)


@pytest.mark.parametrize("word", ["NAN", "N/a", "<null>", "(null)", "<undefined>", "#NV"])
def test_other_programs_words_for_a_missing_value_are_no_states(word):
    rows = {"state": ["a", word], "action": ["x"] * 2, "next_state": [word, "a"]}
    with pytest.raises(ModelError, match="a missing value"):
        cesaro.load(rows | {"probability": [1, 1], "reward": [0, 1]})
