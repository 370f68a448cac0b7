"""Reading the policies that users give: action numbers, labels, or a table of probabilities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cesaro._util.arrays import Floats, Ints
from cesaro.errors import ModelError, unknown
from cesaro.model.mdp import MDP, check_model
from cesaro.model.rows import clean_probabilities, normalize, numbers

AnyPolicy = ArrayLike | Mapping[Any, Any]


def policy_pairs(mdp: MDP, policy: AnyPolicy) -> Ints:
    """The pair that a deterministic policy plays in each state; undone by ``mdp.actions``."""
    chosen = _in_numbers(check_model(mdp), policy)
    if chosen.shape != (mdp.n_states,):
        raise ModelError(f"policy has shape {chosen.shape}, expected ({mdp.n_states},)")
    played = mdp.actions == chosen[mdp.pair_state]
    if np.count_nonzero(played) < mdp.n_states:
        state = int(np.logical_or.reduceat(played, mdp.state_ptr[:-1]).argmin())
        raise ModelError(f"state {mdp.state_label(state)} has no action {chosen[state]}")
    return np.flatnonzero(played)


def pair_weights(mdp: MDP, policy: AnyPolicy | None) -> Floats:
    """The probability with which a policy plays each pair, once in the pair's state.

    The policy may be left out when every state has a single action.
    """
    check_model(mdp)
    if policy is None:
        if mdp.n_pairs > mdp.n_states:
            raise ModelError("a policy is needed, since some states have several actions")
        return np.ones(mdp.n_pairs)
    given = _in_numbers(mdp, policy)
    if given.ndim < 2:
        return np.bincount(policy_pairs(mdp, given), minlength=mdp.n_pairs).astype(np.float64)
    width = int(mdp.actions.max()) + 1
    if given.ndim > 2 or len(given) != mdp.n_states or given.shape[1] < width:
        raise ModelError(f"policy has shape {given.shape}, expected {(mdp.n_states, width)}")
    stray = given != 0
    stray[mdp.pair_state, mdp.actions] = False
    if stray.any():
        state, action = np.argwhere(stray)[0]
        raise ModelError(f"state {mdp.state_label(state)} has no action {action}")

    def describe(state: int) -> str:
        return f"the policy in state {mdp.state_label(state)}"

    weights = clean_probabilities(mdp.state_ptr, given[mdp.pair_state, mdp.actions], describe)
    normalize(mdp.state_ptr, weights, describe, "it should be a distribution", renormalize=False)
    return weights


def _in_numbers(mdp: MDP, policy: Any) -> NDArray[Any]:
    """Read a list of action labels, or a dict from state labels to them, as action numbers."""
    if hasattr(policy, "policy"):
        raise ModelError(f"the policy is a {type(policy).__name__}; pass its .policy")
    if isinstance(policy, Mapping):
        chosen = {str(state): str(action) for state, action in policy.items()}
        states = [mdp.state_label(state) for state in range(mdp.n_states)]
        for stray in chosen.keys() - set(states):
            raise unknown("state", stray, states)
        if missing := [state for state in states if state not in chosen]:
            raise ModelError(f"the policy has no action for the state {missing[0]!r}")
        policy = [chosen[state] for state in states]
    listed = isinstance(policy, list | tuple) and len(policy) == mdp.n_states
    if not (listed and all(isinstance(action, str) for action in policy)):
        return numbers("policy", policy)
    pairs = []
    for state, action in enumerate(policy):
        first, end = mdp.state_ptr[state : state + 2]
        if action not in (own := [mdp.action_label(pair) for pair in range(first, end)]):
            raise unknown(f"action of the state {mdp.state_label(state)!r},", action, own)
        pairs.append(first + own.index(action))
    return mdp.actions[pairs]
