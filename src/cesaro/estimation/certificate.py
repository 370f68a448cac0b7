"""The certificate of `cesaro.certificates`, for the rows of a log."""

from dataclasses import replace

from cesaro.certificates import Certificate, certify
from cesaro.errors import ModelError
from cesaro.estimation.gaps import describe_missing
from cesaro.estimation.logs import labels_of
from cesaro.estimation.sample import AdjustedSample
from cesaro.estimation.unseen import unseen_states
from cesaro.learners import Problem
from cesaro.model import policy_pairs


def certify_log(
    sample: AdjustedSample, numbered: bool, delta: float, minimize: bool
) -> Certificate:
    """A log's certificate. Unless its states and actions are `numbered`, the policy is a Series."""
    if not sample.bounded:
        raise ModelError(
            "a certificate needs bounds on the rewards that could have been observed: pass "
            "reward_range=(low, high) to estimate"
        )
    if sample.effects:
        raise ModelError(
            "a certificate needs outcomes that depend on the state and the action alone, but this "
            "log's are grouped, as by season, unit or drift; improve() and value() allow for that"
        )
    if sample.lacks_rows:
        cause = describe_missing(sample, "break its bounds")
        raise ModelError(f"a certificate needs a whole log. {cause}")
    if minimize:
        low, high = sample.reward_range
        sample = replace(sample, reward=0 - sample.reward, reward_range=(0 - high, 0 - low))
    spaces, (low, high) = sample.spaces, sample.reward_range
    ends = low * sample.unit, high * sample.unit
    problem = Problem(spaces.state_ptr, ends, model_actions=spaces.actions)
    possible = (sample.state_visits > 0) | unseen_states(sample)
    found = certify(sample.statistics, problem, delta, possible)
    if not numbered:
        import pandas as pd

        states, actions = labels_of(spaces)
        chosen = [actions[pair] for pair in policy_pairs(spaces, found.policy)]
        policy = pd.Series(chosen, pd.Index(states, name="state"), name="action")
        found = replace(found, policy=policy)
    return found.in_costs() if minimize else found
