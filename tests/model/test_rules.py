import enum
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rule_models import Line, maintenance, server, taxicab

import cesaro
from cesaro import MDP, ModelError, chains, planning
from cesaro._util import counter
from cesaro.analysis import reachable_part
from cesaro.model import per_pair
from cesaro.model.typed_labels import text_of, value_of

STOCK = Path(__file__).parents[2] / "examples/stock.py"
AWKWARD = [1, "1", "'1'", (1,), "(1,)", None, "None", 2.5, -3, "", " a", "NA", (0, ("a", None))]


def cycle(states, actions=("go",)):
    """State i pays i and leads to the next. Action j pays 100 j more."""

    def outcomes(state, action):
        at = states.index(state)
        yield 1, states[(at + 1) % len(states)], at + 100 * actions.index(action)

    return MDP.from_rules(states[0], actions, outcomes)


def test_published_gains():
    taxi = cesaro.solve(taxicab())
    assert taxi.gain == pytest.approx(1588 / 119)
    assert taxi.frame["action"].tolist() == taxi.policy.tolist() == [2, 2, 2]
    repairs = cesaro.solve(maintenance(), minimize=True)
    assert repairs.gain == pytest.approx(0.433790, abs=5e-7)
    assert repairs.frame["action"].tolist() == [None, None, None, "repair", "repair"]


@pytest.mark.parametrize(("life", "gain"), [(2, 2.215143), (3, 2.398507)])
def test_the_perishable_stock(life, gain):
    mdp = cesaro.load(f"{STOCK}:perishable:life={life}")
    assert (mdp.name, mdp.n_states) == (f"perishable:life={life}", (5 * life + 1) ** life)
    assert cesaro.solve(mdp).gain == pytest.approx(gain, abs=1e-6)


def test_rules_give_the_model_of_their_arrays():
    rng = np.random.default_rng(0)
    P, R = rng.dirichlet(np.ones(7), (7, 3)), rng.integers(0, 3, (7, 3, 7))
    order = rng.permutation(7).tolist()

    def halves(s, a):
        yield from [(P[s, a, t] / 2, t, R[s, a, t]) for t in order] * 2
        yield 0, "nowhere", 1

    mdp = MDP.from_rules({4: 0.25, 2: 0.75}, [2, 0, 1], halves)
    assert mdp.fingerprint == MDP(P, R, start={4: 0.25, 2: 0.75}).fingerprint
    assert mdp.state_labels is mdp.pair_labels is None


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: None, "yield a tuple"),
        (lambda: (1, 0, 0), "yield a tuple"),
        (lambda: [], "no outcome"),
        (lambda: [(1, [0], 0)], "hashable"),
        (lambda: [(1, (0, 0))], "should be .probability, next state, reward."),
        (lambda: [(1, (0, 0), 0, 2)], "like those before it"),
        (lambda: [(0.9, (0, 0), 0)], "sums to 0.9"),
        (lambda: [(-1, (0, 0), 0), (2, (1, 0), 0)], "probability -1"),
        (lambda: [("1", (0, 0), 0)], "probability is '1'"),
        (lambda: [(1, (0, 0), None)], "reward is None"),
        (lambda: [(1, (0, 0), np.nan)], "is nan"),
    ],
)
def test_a_mistake_names_the_state_and_the_action(fault, message):
    def outcomes(state, action):
        return fault() if (*state, action) == (90, 0, "b") else [(1, ((state[0] + 1) % 99, 0), 0)]

    with pytest.raises(ModelError, match=message) as refusal:
        MDP.from_rules((0, 0), ["a", "b"], outcomes)
    assert "state (90, 0), action b" in str(refusal.value)


@pytest.mark.parametrize(
    ("menu", "message"), [([], "no actions"), ([0, False], "not all different"), ("go", "a list")]
)
def test_a_wrong_list_of_actions_names_the_state(menu, message):
    with pytest.raises(ModelError, match=f"in state end: .*{message}"):
        MDP.from_rules(0, lambda it: menu if it == "end" else [0], lambda *_: [(1, "end", 0)])


def test_an_endless_search_shows_progress_and_stops(monkeypatch, capsys):
    monkeypatch.setattr(counter, "_PATIENCE", 0)
    with pytest.raises(ModelError, match=r"leads to -500, .* over 500 states.* max_states"):
        MDP.from_rules(0, ["sell"], lambda n, _: [(1, n - 1, 0)], max_states=500)
    assert "exploring: 65 states, 64 transitions" in capsys.readouterr().err


def test_equal_values_are_one_label():
    mdp = MDP.from_rules(1, [0], lambda *_: [(0.25, 1.0, 0), (0.25, True, 0), (0.5, "1", 1)])
    assert mdp.states == (1, "1")
    assert [mdp.state_number(it) for it in (1, 1.0, True, np.int8(1), "1")] == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "value", [*AWKWARD, Line(2, True), frozenset({(1, "b"), 2}), -np.inf, "a\nb", "f(x=1)", 1e-300]
)
def test_a_label_is_read_back_from_its_text(value):
    again = value_of(text_of(value))
    assert (again, text_of(again)) == (value, text_of(value))


@pytest.mark.parametrize("text", ["print(end=exit())", "__import__('os')", "(1, 2", "-" * 10**5])
def test_other_text_stays_text(text):
    assert value_of(text) == text


def test_awkward_labels_work_in_every_form_of_policy():
    mdp = cycle(AWKWARD, AWKWARD[::-1])
    assert mdp.states == tuple(AWKWARD)
    chosen = AWKWARD[3:] + AWKWARD[:3]
    expected = np.mean([at + 100 * AWKWARD[::-1].index(it) for at, it in enumerate(chosen)])
    by_state = dict(list(zip(AWKWARD, chosen, strict=True))[::-1])
    index = pd.Index(list(by_state), dtype=object, tupleize_cols=False)
    series = pd.Series(list(by_state.values()), index, object)
    sure = {state: {action: 1} for state, action in by_state.items()}
    flat = dict.fromkeys(by_state.items(), 1)
    for policy in chosen, by_state, by_state.get, series, sure, sure.get, flat:
        assert cesaro.evaluate(mdp, policy).gain == pytest.approx(expected)
    for at, state in enumerate(AWKWARD):
        assert mdp.replace(start={state: 1}).start[at] == 1
        assert state is None or mdp.replace(start=state).start[at] == 1
    best = cesaro.solve(mdp)
    for policy in best.policy, best.policy.tolist(), best.frame["action"]:
        assert cesaro.evaluate(mdp, policy).gain == pytest.approx(best.gain)


@pytest.mark.parametrize(
    "actions", [(1, 0, -1), (3, 2, 1), (1, 1000, 2), (1.0, 0.5, 0.0), (True, False)]
)
def test_an_action_that_is_a_number_is_never_taken_for_another(actions):
    mdp = cycle([(0,), (1,)], actions)
    for at, action in enumerate(actions):
        for policy in [action] * 2, {(0,): action, (1,): action}, np.array([action] * 2):
            assert cesaro.evaluate(mdp, policy).gain[0] == 0.5 + 100 * at


def test_a_state_that_is_a_number_is_its_label():
    mdp = taxicab()
    assert mdp.start.tolist() == [0, 0, 1]
    for moved in mdp.replace(start=1), cesaro.load(mdp, start=1), cesaro.load(mdp, start="1"):
        assert moved.start.tolist() == [1, 0, 0]
    with pytest.raises(ModelError, match="unknown state 0"):
        mdp.replace(start=0)
    chain = chains.induced_chain(mdp, {1: 1, 2: 1, 3: 1})
    assert chains.hitting_times(chain, 1).tolist() == pytest.approx([0, 8 / 3, 10 / 3])
    assert planning.is_optimal(mdp, [2, 2, 2], state=3)
    frame = cesaro.solve(mdp).frame
    later = cesaro.long_run_mean(mdp, frame["action"], frame.query("state > 1")["gain"] > 0)
    assert later == pytest.approx(1 - frame.loc[1, "share"])


def test_a_function_of_state_and_action_in_each_form():
    mdp, _ = server()
    pairs = [(mdp.states[s], a) for s, a in zip(mdp.pair_state, mdp.pair_actions, strict=True)]
    flat = {(s, a): 10 * s.jobs + a for s, a in pairs}
    nested = {s: {a: flat[s, a] for a in (1, 0, -1)} for s in mdp.states[::-1]}
    frame = pd.DataFrame.from_dict(nested, orient="index")
    expected = list(flat.values())
    for form in lambda s, a: flat[s, a], flat, nested, frame, mdp.table(np.array(expected)):
        assert per_pair(mdp, form).tolist() == expected
    assert per_pair(mdp, {(2, True): 1}).tolist() == [s == (2, True) for s, _ in pairs]
    with pytest.raises(
        ModelError, match=r"no number in state Line\(jobs=1, fast=False\), action 0"
    ):
        per_pair(mdp, lambda s, a: None)


def test_labels_survive_copies_and_parts():
    mdp, _ = server()
    for copy in mdp.replace(noise="gaussian"), pickle.loads(pickle.dumps(mdp)), mdp.reduced:
        assert (copy.states, copy.pair_actions) == (mdp.states, mdp.pair_actions)
        assert type(copy.states[0]) is Line
    assert pickle.loads(pickle.dumps(mdp)).fingerprint == mdp.fingerprint != mdp.reduced.fingerprint
    falling = MDP.from_rules(3, [-1, 0], lambda n, a: [(1, max(n + a, 1), n, n - a)])
    part = reachable_part(falling.replace(start=2))
    assert (part.states, part.timing.durations.tolist()) == ((1, 2), [1, 2, 2, 3])
    assert cesaro.load(falling, forbid_below=0).pair_actions == falling.pair_actions


def test_labels_of_other_types_work_and_are_saved_as_text(tmp_path):
    Mode = enum.Enum("Mode", "ON OFF")

    @dataclass(frozen=True)
    class Tank:
        level: int
        share: float

    mdp = cycle([Tank(0, 0.5), Tank(1, 0.5)], list(Mode))
    frame = cesaro.solve(mdp).frame
    assert (frame["level"].tolist(), frame["state_share"][0]) == ([0, 1], 0.5)
    with pytest.warns(cesaro.formats.LossWarning, match="Tank|Mode"):
        cesaro.save(mdp, tmp_path / "m.json")
    for copy in cesaro.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(mdp)):
        assert cesaro.evaluate(copy, dict.fromkeys(mdp.states, Mode.OFF)).gain[0] == 100.5
    assert (copy.states, copy.pair_actions) == (mdp.states, mdp.pair_actions)


def test_actions_may_be_an_enum_or_the_keys_of_a_dict():
    speed = enum.Enum("Speed", "SLOW FAST")
    for actions in speed, {"slow": 1, "fast": 2}.keys():
        mdp = MDP.from_rules(0, actions, lambda *_: [(1, 0, 0)])
        assert list(mdp.pair_actions) == list(actions)


def test_a_flag_in_the_place_of_a_duration_is_refused():
    with pytest.raises(ModelError, match="fourth item is its duration, not True or False"):
        MDP.from_rules(0, ["go"], lambda *_: [(0.5, 0, 1, True), (0.5, 0, 0, False)])


def test_a_probability_that_rounding_left_below_zero_leads_nowhere():
    def outcomes(n, _):
        return (0.9, 0, 1), (0.1, 0, 0), (1 - 0.9 - 0.1, n + 1, 0)

    assert MDP.from_rules(0, ["go"], outcomes, max_states=9).n_states == 1
    with pytest.raises(ModelError, match="has the rate -2"):
        MDP.from_rates(0, ["go"], lambda *_: [(1 - 0.9 - 0.1, 1, 0)])


def test_a_table_whose_columns_go_by_the_labels_of_actions_is_refused():
    mdp = cycle(["a", "b"], (0, 50, 100))
    with pytest.raises(ModelError, match="not by their labels"):
        per_pair(mdp, np.tile(np.arange(101), (2, 1)))


def test_a_frame_of_costs_must_cover_every_pair():
    mdp, costs = cycle(["a", "b"], ("x", "y")), pd.DataFrame({"y": [4, 2], "x": [3, 1]}, ["b", "a"])
    assert per_pair(mdp, costs).tolist() == [1, 2, 3, 4]
    with pytest.raises(ModelError, match="missing in state a, action x"):
        per_pair(mdp, costs.iloc[:1])


@pytest.mark.parametrize("states", [[(0, 1), (1, 0)], [2, 1], ["b", "a"]])
def test_the_frame_of_a_result_is_a_policy(states, tmp_path):
    mdp = cycle(states, (50, 0))
    cesaro.solve(mdp).frame[::-1].to_csv(tmp_path / "policy.csv")
    for frame in cesaro.solve(mdp).frame, pd.read_csv(tmp_path / "policy.csv"):
        assert cesaro.evaluate(mdp, frame).gain == pytest.approx(100.5)
    limited = planning.constrained(mdp, [(lambda _, action: action == 0, 0.25)])
    assert cesaro.evaluate(mdp, limited.frame).gain == pytest.approx(25.5)


def test_members_of_an_enum_of_text_find_their_saved_labels(tmp_path):
    kind = enum.Enum("Kind", {"A": "a", "B": "b"}, type=str)
    with pytest.warns(UserWarning, match="Kind"):
        cesaro.save(cycle([0], list(kind)), tmp_path / "m.json")
    assert cesaro.evaluate(cesaro.load(tmp_path / "m.json"), {0: kind.B}).gain == 100


Mode = enum.Enum("Mode", "SLOW FAST")


@pytest.mark.parametrize(
    ("states", "actions"),
    [
        ([2, 1], [50, 0]),
        (["2", "1"], ["1", "0"]),
        ([frozenset({8, 1}), frozenset()], [(0, 1), (1, 0)]),
        ([(0, 1), (1, 0)], list(Mode)),
    ],
)
def test_logs_and_agents_keep_the_labels(states, actions):
    mdp = cycle(states, actions)
    rows = [(at % 2, at // 2 % 2) for at in range(40)]
    log = [
        {
            "state": states[s],
            "action": actions[a],
            "reward": s + 100 * a,
            "next_state": states[1 - s],
        }
        for s, a in rows
    ]
    found = cesaro.estimate(log, like=mdp)
    assert found.mdp.states == mdp.states
    assert found.mdp.start.tolist() == mdp.start.tolist()
    assert set(found.frame.state) == set(found.improve().frame.state) == set(states)
    assert set(cesaro.solve(found.mdp).frame.action) == {actions[1]}
    best = found.value(dict.fromkeys(states, actions[1]), start=states[0])
    assert best.estimate == pytest.approx(100.5)
    assert cesaro.Agent.from_log("psrl", log, like=mdp).act(states[0]) in actions


def test_an_agent_saves_other_labels_as_text(tmp_path):
    agent = cesaro.Agent("psrl", states=[None, frozenset({8, 1})], actions=list(Mode))
    agent.observe(None, Mode.FAST, 1, frozenset({1, 8}))
    with pytest.warns(UserWarning, match="as their text"):
        agent.save(tmp_path / "agent.npz")
    again = cesaro.Agent.load(tmp_path / "agent.npz")
    assert again.act(frozenset({1, 8})) == str(agent.act(frozenset({1, 8})))
