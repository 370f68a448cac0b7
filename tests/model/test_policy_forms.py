import pandas as pd
import pytest

import cesaro
from cesaro import ModelError

RIVER = cesaro.envs.riverswim(3)


@pytest.mark.parametrize(
    "policy", [["left", "right", "right"], {0: "left", "1": "right", 2: "right"}]
)
def test_a_policy_may_be_given_in_labels(policy):
    assert cesaro.model.policy_pairs(RIVER, policy).tolist() == [0, 3, 5]


def test_labels_that_look_like_numbers_are_labels():
    mdp = RIVER.replace(action_labels=["1", "2"])
    assert cesaro.model.policy_pairs(mdp, ["1", "1", "2"]).tolist() == [0, 2, 5]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (["left", "rihgt", "right"], "did you mean 'right'"),
        ({0: "left"}, "no action for the state '1'"),
        (cesaro.Plan([0, 0, 0]), "pass its .policy"),
    ],
)
def test_a_bad_policy_is_refused(policy, message):
    with pytest.raises(ModelError, match=message):
        cesaro.evaluate(RIVER, policy)


@pytest.mark.parametrize("name", ["solve", "evaluate", "diameter", "stationary", "mixing_time"])
def test_an_array_is_not_a_model(name):
    with pytest.raises(ModelError, match="not an MDP"):
        getattr(cesaro, name)([[0.5, 0.5], [0.5, 0.5]])


def test_actions_called_1_and_2_are_not_taken_for_their_numbers():
    mdp = cesaro.MDP([[[1], [1]]], [[10, 20]], state_labels=["only"], action_labels=[1, 2])
    assert cesaro.evaluate(mdp, pd.DataFrame({"state": ["only"], "action": [1]})).gain == 10
    with pytest.raises(cesaro.ModelError, match="may be labels or numbers"):
        cesaro.evaluate(mdp, pd.Series({"only": 1}))
    assert cesaro.evaluate(mdp, pd.Series({"only": 1}).astype(str)).gain == 10
