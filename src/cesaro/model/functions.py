"""Functions of state and action that users give, such as costs: as code, a table or a dict."""

from typing import Any

import numpy as np

from cesaro._util.arrays import Floats
from cesaro._util.exceptions import explain
from cesaro.errors import ModelError
from cesaro.model import labelled
from cesaro.model.mdp import MDP, check_model
from cesaro.model.rows import numbers


def per_pair(mdp: MDP, function: Any, name: str = "the function") -> Floats:
    """One finite number for each pair.

    `function` is called with the labels of a state and an action. It may instead be a table
    ``[state, action]``, one number per pair or per state, or a dict, Series or frame by label.
    """
    check_model(mdp)
    if callable(function):
        values = _called(mdp, function, name)
    elif labelled.is_labelled(function, 0) and not labelled.is_plain_series(function):
        by_text = labelled.with_text_keys(function, mdp.state_names, mdp.pair_names)
        if len(labelled.blocks_of(name, by_text, mdp.state_labels)[0].keys) == 1:
            states = labelled.Axis("state", mdp.n_states, mdp.state_labels)
            values = labelled.state_values(name, by_text, states)[mdp.pair_state]
        else:
            fill = np.nan if labelled.is_pandas(function) and function.ndim == 2 else 0
            values = labelled.pair_values(name, function, mdp, fill)
    else:
        values = _from_array(mdp, numbers(name, function).astype(np.float64), name)
    for pair in np.flatnonzero(~np.isfinite(values))[:1]:
        lacking = " or missing" * bool(np.isnan(values[pair]) and not callable(function))
        raise ModelError(f"{name} is {values[pair]}{lacking} in {mdp.describe(pair)}")
    return values


def per_unit_time(mdp: MDP, amount: Any) -> Floats:
    """An `amount` that falls due once per decision, as a rate for each pair.

    In a model with durations, long-run means and constraints weigh a function by the time that
    each decision lasts. This divides by that time, so that they count each decision once.
    """
    values = per_pair(mdp, amount, "the amount")
    if mdp.timing is None:
        return values
    if mdp.timing.durations is None:
        raise ModelError("a model of rates has no separate decisions; multiply by the event's rate")
    return values / mdp.timing.durations


def _called(mdp: MDP, function: Any, name: str) -> Floats:
    values: list[float] = []
    states = mdp.states
    try:
        for state, action in zip(mdp.pair_state.tolist(), mdp.pair_actions, strict=True):
            values.append(float(function(states[state], action) + 0))  # Text is refused.
    except Exception as error:
        where = mdp.describe(len(values))
        raise ModelError(f"{name} gives no number in {where}: {explain(error)}") from error
    return np.array(values)


def _from_array(mdp: MDP, given: Floats, name: str) -> Floats:
    width = int(mdp.actions.max()) + 1
    if given.ndim == 2 and len(given) == mdp.n_states and given.shape[1] >= width:
        if given.shape[1] > width and mdp.pair_names and mdp.pair_names.has_numbers:
            raise ModelError(
                f"{name} has {given.shape[1]} columns, but they go by the actions' numbers, 0 to "
                f"{width - 1}, and not by their labels; give a function or a data frame instead"
            )
        return given[mdp.pair_state, mdp.actions]
    if given.shape == (mdp.n_pairs,):
        return given
    if given.shape == (mdp.n_states,):
        return given[mdp.pair_state]
    raise ModelError(
        f"{name} has shape {given.shape}, expected {(mdp.n_states, width)}; "
        "it may also be a function of the state and the action"
    )
