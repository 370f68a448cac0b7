"""Reading the policies that users give: actions by number or label, or their probabilities."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cesaro._util.arrays import Floats, Ints
from cesaro._util.exceptions import explain
from cesaro._util.labels import canonical, match
from cesaro.errors import ModelError, unknown
from cesaro.model import labelled
from cesaro.model.mdp import MDP, check_model
from cesaro.model.rows import clean_probabilities, normalize, numbers
from cesaro.model.typed_labels import Labels

AnyPolicy = ArrayLike | Mapping[Any, Any] | Callable[[Any], Any]


def policy_pairs(mdp: MDP, policy: AnyPolicy) -> Ints:
    """The pair that a deterministic policy plays in each state; undone by ``mdp.actions``."""
    chosen = _in_numbers(mdp, _tabulated(check_model(mdp), policy))
    if chosen.shape != (mdp.n_states,):
        raise ModelError(f"policy has shape {chosen.shape}, expected ({mdp.n_states},)")
    played = mdp.actions == chosen[mdp.pair_state]
    if np.count_nonzero(played) < mdp.n_states:
        state = int(np.logical_or.reduceat(played, mdp.state_ptr[:-1]).argmin())
        raise ModelError(f"state {mdp.state_label(state)} has no action {chosen[state]}")
    return np.flatnonzero(played)


def pair_weights(mdp: MDP, policy: AnyPolicy | None) -> Floats:
    """The probability with which a policy plays each pair, once in the pair's state.

    The policy may be left out when every state has a single action. In a model with durations its
    probabilities are per decision, and these are per step: longer actions weigh more.
    """
    check_model(mdp)
    if policy is None:
        if mdp.n_pairs > mdp.n_states:
            raise ModelError("a policy is needed, since some states have several actions")
        return np.ones(mdp.n_pairs)
    policy = _tabulated(mdp, policy)
    if _is_randomized_by_label(mdp, policy):
        given = labelled.pair_values("the policy", policy, mdp, fill=0)
    elif (table := _in_numbers(mdp, policy)).ndim < 2:
        return np.bincount(policy_pairs(mdp, table), minlength=mdp.n_pairs).astype(np.float64)
    else:
        given = _from_table(mdp, table)

    def describe(state: int) -> str:
        return f"the policy in state {mdp.state_label(state)}"

    weights = clean_probabilities(mdp.state_ptr, given, describe)
    normalize(mdp.state_ptr, weights, describe, "it should be a distribution", renormalize=False)
    if mdp.timing and mdp.timing.durations is not None:
        return within_states(mdp, weights * mdp.timing.durations)
    return weights


def policy_table(mdp: MDP, weights: Floats) -> Floats:
    """The probabilities ``table[state, action]`` of the policy that has these `pair_weights`."""
    if mdp.timing and mdp.timing.durations is not None:
        weights = within_states(mdp, weights / mdp.timing.durations)
    return mdp.table(weights, 0.0)


def within_states(mdp: MDP, masses: Floats) -> Floats:
    """Masses of pairs, scaled to sum to 1 in each state."""
    shares: Floats = masses / np.add.reduceat(masses, mdp.state_ptr[:-1])[mdp.pair_state]
    return shares


class _Chosen(list[Any]):
    """The label of each state's action, in order. Unlike a plain list, it holds no numbers."""


def _tabulated(mdp: MDP, policy: Any) -> Any:
    """A function as the list or dict of its values, and a result's frame as a Series.

    If a dict gives probabilities for some states, a single action stands for a probability of 1.
    """
    if labelled.is_pandas(policy) and {"state", "action"} <= set(getattr(policy, "columns", ())):
        if "probability" in policy:
            return policy.set_index(["state", "action"])["probability"]
        is_text = mdp.pair_names and not mdp.pair_names.typed
        actions = policy["action"].map(str) if is_text else policy["action"]
        return actions.set_axis(policy["state"].to_numpy())
    if callable(policy):
        chosen = _Chosen()
        try:
            for state in mdp.states:
                chosen.append(policy(state))
        except Exception as error:
            where = f"in state {mdp.state_label(len(chosen))}"
            raise ModelError(f"{where}, the policy raised {explain(error)}") from error
        if not any(issubclass(it, list | np.ndarray | Mapping) for it in set(map(type, chosen))):
            return chosen
        names = mdp.state_names
        policy = dict(zip(names if names and not names.typed else mdp.states, chosen, strict=True))
    if isinstance(policy, Mapping):
        policy = labelled.nested_by_state(policy, mdp.state_names)
    if isinstance(policy, Mapping) and any(isinstance(it, Mapping) for it in policy.values()):
        return {
            state: it if isinstance(it, list | np.ndarray | Mapping) else {it: 1}
            for state, it in policy.items()
        }
    return policy


def _is_randomized_by_label(mdp: MDP, policy: Any) -> bool:
    if isinstance(policy, Mapping):
        return any(isinstance(it, list | np.ndarray | Mapping) for it in policy.values())
    is_frame = labelled.is_pandas(policy) and policy.ndim == 2
    if is_frame or not labelled.is_pandas(policy):
        return bool(is_frame)
    first = labelled.with_text_keys(policy.iloc[:1], mdp.state_names, None)
    return labelled.is_by_pair(first, mdp.state_labels)


def _from_table(mdp: MDP, table: NDArray[Any]) -> NDArray[Any]:
    """The probability of each pair, from ``table[state, action]``."""
    width = int(mdp.actions.max()) + 1
    if table.ndim > 2 or len(table) != mdp.n_states or table.shape[1] < width:
        raise ModelError(f"policy has shape {table.shape}, expected {(mdp.n_states, width)}")
    stray = table != 0
    stray[mdp.pair_state, mdp.actions] = False
    if stray.any():
        state, action = np.argwhere(stray)[0]
        raise ModelError(f"state {mdp.state_label(state)} has no action {action}")
    return table[mdp.pair_state, mdp.actions]


def _in_numbers(mdp: MDP, policy: Any) -> NDArray[Any]:
    """A policy as an array. Action labels become numbers, and a dict or Series goes by state."""
    if hasattr(policy, "policy") and not labelled.is_pandas(policy):
        raise ModelError(f"the policy is a {type(policy).__name__}; pass its .policy")
    if _is_randomized_by_label(mdp, policy):
        raise ModelError("the policy should give one action for each state, not probabilities")
    is_dict, only_labels = isinstance(policy, Mapping), isinstance(policy, Mapping | _Chosen)
    if labelled.is_pandas(policy) and not labelled.is_plain_series(policy):
        _refuse_numbers_like_labels(mdp, policy)
    if is_dict or labelled.is_pandas(policy):
        policy = labelled.with_text_keys(policy, mdp.state_names, None)
        given = (policy, list(policy.values())) if is_dict else (policy.index, policy.tolist())
        policy = _by_state(mdp, *given)
    elif isinstance(policy, np.ndarray) and _holds_labels(mdp, policy):
        policy = policy.tolist()
    listed = isinstance(policy, list | tuple) and len(policy) == mdp.n_states
    if listed and mdp.pair_names and mdp.pair_names.typed:
        return _from_typed(mdp, mdp.pair_names, policy, may_be_numbers=not only_labels)
    if only_labels:
        policy = [
            str(int(it) if isinstance(it, bool) and not mdp.pair_names else it) for it in policy
        ]
    tuples = set(mdp.pair_labels or ()) if listed and isinstance(policy[0], tuple) else ()
    if not (listed and all(isinstance(it, str) or (tuples and str(it) in tuples) for it in policy)):
        return numbers("policy", policy)
    pairs, texts = [], mdp.pair_labels or tuple(map(str, mdp.actions.tolist()))
    for state, (first, end) in enumerate(pairwise(mdp.state_ptr.tolist())):
        action, own = policy[state], texts[first:end]
        if (index := own.index(action) if action in own else match([action], own)[0]) < 0:
            raise unknown(f"action of the state {mdp.state_label(state)!r},", action, own)
        pairs.append(first + index)
    return mdp.actions[pairs]


def _refuse_numbers_like_labels(mdp: MDP, series: Any) -> None:
    """Refuse numbers that are all labels of actions too, such as 1 where those are 1 and 2."""
    if not mdp.pair_names or mdp.pair_names.typed or series.dtype.kind not in "iuf":
        return
    given, named = set(map(canonical, series.unique())), set(mdp.pair_names)
    numbered = zip(mdp.pair_names, mdp.actions.tolist(), strict=True)
    if given <= named and any(it in given and it != str(number) for it, number in numbered):
        raise ModelError(
            "the policy's actions may be labels or numbers; give labels as text, with "
            ".astype(str), or numbers as an array in the order of the states"
        )


def _holds_labels(mdp: MDP, policy: NDArray[Any]) -> bool:
    """Whether an array holds text, objects, or typed labels that are no action's number."""
    if policy.dtype.kind in "UO":
        return True
    is_typed = policy.ndim == 1 and mdp.pair_names and mdp.pair_names.typed
    return bool(is_typed and not np.isin(policy, mdp.actions).all())


def _from_typed(mdp: MDP, names: Labels, policy: Any, may_be_numbers: bool) -> NDArray[Any]:
    """The numbers of a list of typed labels. A list of anything else may already hold numbers."""
    chosen = np.array(list(map(names.find, policy)))
    are_numbers = all(isinstance(it, Integral | list | np.ndarray) for it in policy)
    if may_be_numbers and are_numbers and chosen.min() < 0:
        return numbers("policy", policy)
    played = np.array(list(map(names.find, names.values))) == chosen[mdp.pair_state]
    for state in np.flatnonzero(~np.logical_or.reduceat(played, mdp.state_ptr[:-1]))[:1]:
        own = names[mdp.state_ptr[state] : mdp.state_ptr[state + 1]]
        raise unknown(f"action of the state {mdp.state_label(state)!r},", policy[state], own)
    return mdp.actions[np.flatnonzero(played)]


def _by_state(mdp: MDP, index: Any, actions: list[Any]) -> list[Any]:
    """The actions of a dict or Series with this index, in the order of the states."""
    states = labelled.Axis("state", mdp.n_states, mdp.state_labels)
    (state,) = states.positions("the policy", [labelled.keys_of("the policy", index)])
    counts = np.bincount(state, minlength=mdp.n_states)
    for wrong in np.flatnonzero(counts != 1)[:1]:
        amount = "two actions" if counts[wrong] else "no action"
        raise ModelError(f"the policy has {amount} for the state {mdp.state_label(wrong)!r}")
    return [actions[at] for at in np.argsort(state).tolist()]
