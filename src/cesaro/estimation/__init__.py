"""What a log of observed transitions says about its MDP, and about any policy."""

from cesaro.estimation.empirical import Estimate, estimate
from cesaro.estimation.off_policy import Value

__all__ = ["Estimate", "Value", "estimate"]
