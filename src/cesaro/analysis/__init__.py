"""`analyze`: a model's optimal gain, bias, class, diameter and mixing times, in one report."""

from cesaro.analysis.analyze import analyze
from cesaro.analysis.reachable import reachable_part, reachable_states
from cesaro.analysis.result import Analysis, PolicyChain

__all__ = ["Analysis", "PolicyChain", "analyze", "reachable_part", "reachable_states"]
