import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cesaro
from cesaro import MDP, ModelError
from cesaro.model import pair_weights, policy_pairs

STATES, ACTIONS = ["good", "worn", "broken"], ["run", "fix"]
P = np.array([[[0.7, 0.3, 0], [1, 0, 0]], [[0, 0.6, 0.4], [0.9, 0.1, 0]], [[0, 0, 1], [1, 0, 0]]])
R = np.array([[5, 2], [2.2, -1], [0, -6]])
LABELS = {"state_labels": STATES, "action_labels": ACTIONS}
PUMP = MDP(P, R, **LABELS)
FRAMES = {a: pd.DataFrame(P[:, at], STATES, STATES) for at, a in enumerate(ACTIONS)}
REWARDS = pd.DataFrame(R, STATES, ACTIONS)
STACKED = pd.DataFrame(P.reshape(6, 3), pd.MultiIndex.from_product([STATES, ACTIONS]), STATES)


def content(mdp):
    return mdp.fingerprint, mdp.state_labels, mdp.pair_labels


@pytest.mark.parametrize("seed", range(8))
def test_the_order_of_labelled_rows_and_columns_changes_nothing(seed):
    rng = np.random.default_rng(seed)

    def shuffled(it):
        for axis in range(it.ndim):
            it = it.take(rng.permutation(it.shape[axis]), axis=axis)
        return it

    frames = {action: shuffled(FRAMES[action]) for action in ACTIONS[::-1]}
    per_transition = {a: shuffled(FRAMES[a].mul(0).add(REWARDS[a], axis=0)) for a in ACTIONS}
    nested = {s: {a: FRAMES[a].loc[s].to_dict() for a in ACTIONS} for s in STATES[::-1]}
    for transitions, rewards, layout in [
        (frames, shuffled(REWARDS), "pymdptoolbox"),
        (frames, shuffled(REWARDS).T, "pymdptoolbox"),
        (frames, per_transition, "pymdptoolbox"),
        ([sparse.csr_array(P[:, at]) for at in (0, 1)], shuffled(REWARDS), "pymdptoolbox"),
        (shuffled(STACKED), shuffled(REWARDS.stack()), "sas"),
        (nested, shuffled(REWARDS).to_dict("index"), "sas"),
        (STACKED.to_dict("index"), shuffled(REWARDS.stack()).to_dict(), "sas"),
        (shuffled(STACKED.stack()).to_dict(), shuffled(REWARDS), "sas"),
        (P, shuffled(REWARDS), "sas"),
        (P.transpose(0, 2, 1), shuffled(REWARDS), "matlab"),
    ]:
        assert content(MDP(transitions, rewards, layout=layout, **LABELS)) == content(PUMP)
    by_pair = MDP.from_pairs(STACKED[STATES[::-1]], shuffled(REWARDS.stack()), [0, 2, 4, 6])
    assert content(by_pair)[:2] == content(PUMP)[:2]
    assert PUMP.replace(reward=shuffled(REWARDS)).fingerprint == PUMP.fingerprint
    start = shuffled(pd.Series([0.75, 0, 0.25], STATES))
    assert PUMP.replace(start=start).start.tolist() == [0.75, 0, 0.25]
    for policy in pd.Series(["run", "fix", "fix"], STATES), pd.Series([0, 1, 1], STATES):
        assert policy_pairs(PUMP, shuffled(policy)).tolist() == [0, 3, 5]
    weights = pd.DataFrame([[1, 0], [0.25, 0.75], [0, 1]], STATES, ACTIONS)
    for policy in shuffled(weights), shuffled(weights.stack()), weights.to_dict("index"):
        assert pair_weights(PUMP, policy).tolist() == [1, 0, 0.25, 0.75, 0, 1]


def test_frames_give_the_model_its_labels():
    frames = [it.sort_index(axis=1) for it in FRAMES.values()]
    assert content(MDP(frames, REWARDS, layout="pymdptoolbox")) == content(PUMP)
    assert MDP(frames, R, layout="pymdptoolbox").fingerprint == PUMP.fingerprint
    chain = MDP(frames[0], REWARDS["run"].sort_index())
    assert (chain.state_labels, chain.reward.tolist()) == (tuple(STATES), [5, 2.2, 0])
    assert MDP(P, pd.DataFrame(R).iloc[[2, 0, 1], [1, 0]]).fingerprint == PUMP.fingerprint


@pytest.mark.parametrize(
    ("transitions", "rewards", "message"),
    [
        (FRAMES, REWARDS.rename({"worn": "wrn"}), "in R, unknown state 'wrn'; did you mean 'worn'"),
        (FRAMES, REWARDS[:2], r"reward of \(state broken, action run\) is nan"),
        (FRAMES, pd.concat([REWARDS, REWARDS]), "R repeats a label"),
        (FRAMES, R[:2], "R has 2 states"),
        (FRAMES, REWARDS.rename({"worn": np.nan}), "missing value"),
        (FRAMES | {"fix": FRAMES["fix"].sort_index()}, R, "R needs labels"),
        (FRAMES | {"fix": FRAMES["fix"].rename(str.title)}, REWARDS, "'good' and 'Good'"),
        (FRAMES | {"fix": 0 * FRAMES["fix"]}, REWARDS, "sums to 0"),
    ],
)
def test_labels_that_do_not_agree_are_refused(transitions, rewards, message):
    with pytest.raises(ModelError, match=message):
        MDP(transitions, rewards, layout="pymdptoolbox")


def test_an_action_with_no_row_does_not_exist():
    masked = MDP(P, R, available=[[1, 1], [1, 1], [0, 1]])
    rows = P.tolist()
    rows[2][0] = None
    nested = {s: {a: it for a, it in enumerate(own) if it} for s, own in enumerate(rows)}
    mask = pd.DataFrame([[1, 1], [1, 1], [0, 1]], STATES, ACTIONS)[::-1]
    for mdp in MDP(rows, R), MDP(nested, R), MDP(P, R, available=mask, **LABELS):
        assert mdp.fingerprint == masked.fingerprint
    with pytest.raises(ModelError, match="state broken has no action run"):
        pair_weights(masked.replace(**LABELS), pd.DataFrame(0.5, STATES, ACTIONS))


def test_other_programs_layouts_load_and_the_hints_name_them():
    by_action = P.transpose(0, 2, 1)
    for layout in "sas", "pymdptoolbox":
        with pytest.raises(ModelError, match="pass layout='matlab'"):
            MDP(by_action, R, layout=layout)
    assert MDP(by_action, R, layout="r").fingerprint == PUMP.fingerprint
    matrix = R.view(np.matrix)
    assert MDP(P.swapaxes(0, 1), matrix, layout="pymdptoolbox").fingerprint == PUMP.fingerprint
    with pytest.raises(ModelError, match="is nan"):
        MDP(P, np.ma.masked_equal(R, -6))


@pytest.mark.parametrize("rates", [[[0, 2], [3, 0]], [[-2, 2], [3, -3]]])
def test_rates_are_not_told_to_renormalize(rates):
    with pytest.raises(ModelError, match="from_rates") as refusal:
        MDP(np.array(rates)[:, None], [[0], [1]])
    assert "renormalize" not in str(refusal.value)


def test_tuples_are_labels():
    states = [("a", "x"), ("a", "y"), ("b", "x")]
    actions = [("go", "on"), ("go", "back")]
    mdp = MDP(P, R, state_labels=states, action_labels=actions, start=("a", "y"))
    assert (mdp.start[1], mdp.action_label(1)) == (1, "('go', 'back')")
    chosen = dict(zip(states, [*actions, actions[1]], strict=True))
    for policy in chosen, list(chosen.values()), pd.Series(chosen)[::-1]:
        assert policy_pairs(mdp, policy).tolist() == [0, 3, 5]


def test_a_missing_value_is_no_label_and_a_lone_surrogate_can_be_saved(tmp_path):
    with pytest.raises(ModelError, match="missing value"):
        MDP(P, R, state_labels=["a", None, "b"])
    mdp = MDP(P, R, state_labels=["a", "\ud800", "b"], name="\udc80")
    for suffix in "csv", "xlsx", "json", "npz", "drn":
        cesaro.save(mdp, tmp_path / f"m.{suffix}")
        assert cesaro.load(tmp_path / f"m.{suffix}").state_labels == ("a", "\\ud800", "b")


def test_memory_follows_the_transitions_when_one_state_has_most_actions():
    n, wide = 3000, 100_000
    state_ptr = np.append(0, wide + np.arange(n))
    pairs = np.arange(state_ptr[-1])
    tracemalloc.start()
    mdp = MDP.from_outcomes(state_ptr, pairs, pairs % n, np.ones(len(pairs)), pairs % 2)
    mdp = mdp.replace(action_labels=[f"a{it}" for it in range(wide)]).replace(start=1)
    pair_weights(mdp, {state: {"a0": 1} for state in range(n)})
    with pytest.raises(ModelError, match="use the values per pair"):
        mdp.table(mdp.reward)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * mdp.n_pairs < n * wide


def test_a_frame_of_rewards_or_a_mask_that_lacks_a_label_is_refused():
    swap = pd.DataFrame({"a": [0, 1], "b": [1, 0]}, ["a", "b"])
    P = {"x": swap, "y": swap}
    assert MDP(P, {"x": swap, "y": 0 * swap}, layout="pymdptoolbox").reward.tolist() == [1, 0, 1, 0]
    for R in {"x": swap}, {"x": swap, "y": swap[["a"]]}, {"x": swap, "y": swap[1:]}:
        with pytest.raises(ModelError, match=r"state a, action y\) is nan"):
            MDP(P, R, layout="pymdptoolbox")
    with pytest.raises(ModelError, match="a column per action"):
        MDP(P, P, layout="pymdptoolbox", available=pd.DataFrame({"y": [1, 1]}, ["a", "b"]))
