"""Estimation from a log of transitions: the empirical MDP, policy values and safe improvement."""

from cesaro.estimation.estimator import Estimate, Value, estimate
from cesaro.estimation.improvement import Improvement

__all__ = ["Estimate", "Improvement", "Value", "estimate"]
