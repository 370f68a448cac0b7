"""Small models and logs of them, for the tests of estimation."""

import numpy as np
import pandas as pd

import cesaro


def draw_log(mdp, policy, rows, seed, noise=0.3):
    """Independent rows from the stationary law of a policy, with Gaussian noise on the rewards."""
    rng = np.random.default_rng(seed)
    share = (cesaro.stationary(mdp, policy)[:, None] * policy).ravel()
    pair = rng.choice(mdp.n_pairs, rows, p=share)
    cumulative = mdp.transitions.toarray().cumsum(axis=1)[pair, :-1]
    return pd.DataFrame(
        {
            "state": mdp.pair_state[pair],
            "action": mdp.actions[pair],
            "reward": mdp.reward[pair] + noise * rng.standard_normal(rows),
            "next_state": (rng.random((rows, 1)) >= cumulative).sum(axis=1),
        }
    )


def dense_model(n_states, spread, seed=0):
    """Three actions, whose rewards have the deviation `spread`, and the uniform policy."""
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.ones(n_states), (n_states, 3))
    return cesaro.MDP(P, spread * rng.standard_normal((n_states, 3))), np.full((n_states, 3), 1 / 3)


def gain(mdp, policy):
    return cesaro.evaluate(mdp, policy).gain[0]


def frame_of(rows, *extra):
    return pd.DataFrame(rows, columns=["state", "action", "reward", "next_state", *extra])
