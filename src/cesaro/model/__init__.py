"""The immutable MDP: sparse rows per pair, labels, reward laws and validation."""

from cesaro.model.functions import per_pair, per_unit_time
from cesaro.model.mdp import MDP, check_model, check_steps
from cesaro.model.penalties import penalty_caveat
from cesaro.model.policies import pair_weights, policy_pairs
from cesaro.model.rewards import NOISES, check_range
from cesaro.model.rows import ROW_TOLERANCE, Outcomes

__all__ = [
    "MDP",
    "NOISES",
    "ROW_TOLERANCE",
    "Outcomes",
    "check_model",
    "check_range",
    "check_steps",
    "pair_weights",
    "penalty_caveat",
    "per_pair",
    "per_unit_time",
    "policy_pairs",
]
