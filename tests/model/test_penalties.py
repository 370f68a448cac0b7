import numpy as np
import pytest

import cesaro
from cesaro import MDP, ModelError, envs
from cesaro.model import penalty_caveat

P = np.array([[[0.5, 0.5], [1, 0]], [[0, 1], [0.2, 0.8]]])


@pytest.mark.parametrize("penalty", [-9999, -1e10, -1e30])
def test_the_advice_on_penalties_gives_the_masked_model(penalty):
    R = [[penalty, 0.1], [3, 1e5 * penalty]]
    mdp = MDP(P, R, action_labels=["wait", "water"])
    option, value = penalty_caveat(mdp).split()[-1].split("=")
    allowed = cesaro.load(mdp, **{option: value})
    assert allowed.fingerprint == MDP(P, R, available=[[0, 1], [1, 0]]).fingerprint
    assert (allowed.pair_labels, allowed.reward_range) == (("water", "wait"), (0.1, 3))
    with pytest.raises(ModelError, match="would swamp every reward"):
        cesaro.load(mdp, noise="bernoulli")


def test_ordinary_rewards_are_no_penalties():
    near_ties = MDP(P, [[-1, 0.3], [0.1 + 0.2, 0.3]])
    cliff = MDP(P, [[-100, -1], [-1, 0]])
    for mdp in near_ties, cliff, *(build() for build in envs.MODELS.values()):
        assert penalty_caveat(mdp) is None
