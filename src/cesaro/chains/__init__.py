"""The Markov chain of one policy: classes, stationary law, gain and bias, mixing, contraction.

In the public names, a *kernel* is a transition matrix, as in Maillard's lecture.
"""

from cesaro._numerics.strong_components import strong_components
from cesaro._util.budget import BudgetError
from cesaro.chains.chain import Chain, induced_chain
from cesaro.chains.contraction import contraction_coefficient, first_contraction
from cesaro.chains.discounted import discounted_kernel, discounted_value
from cesaro.chains.evaluation import (
    Values,
    evaluate,
    hitting_times,
    limit_kernel,
    stationary,
    stationary_laws,
)
from cesaro.chains.finite_horizon import (
    average_kernel,
    average_value,
    cumulated_value,
    step_kernel,
)
from cesaro.chains.long_run import long_run_mean
from cesaro.chains.mixing import mixing_time
from cesaro.chains.spectral_gap import pseudo_spectral_gap

__all__ = [
    "BudgetError",
    "Chain",
    "Values",
    "average_kernel",
    "average_value",
    "contraction_coefficient",
    "cumulated_value",
    "discounted_kernel",
    "discounted_value",
    "evaluate",
    "first_contraction",
    "hitting_times",
    "induced_chain",
    "limit_kernel",
    "long_run_mean",
    "mixing_time",
    "pseudo_spectral_gap",
    "stationary",
    "stationary_laws",
    "step_kernel",
    "strong_components",
]
