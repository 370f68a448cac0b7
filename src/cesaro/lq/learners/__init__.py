"""The learners for linear-quadratic systems, one file for each paper."""

from cesaro._util import options
from cesaro._util.registry import Registry
from cesaro.lq.learners.base import ControlLearner
from cesaro.lq.learners.baselines import Initial, Oracle
from cesaro.lq.learners.certainty_equivalence import CertaintyEquivalence
from cesaro.lq.learners.lagrangian_relaxation import Optimism
from cesaro.lq.learners.thompson import Thompson

_BUILT_IN = CertaintyEquivalence, Thompson, Optimism, Initial, Oracle

LEARNERS: Registry[type[ControlLearner]] = Registry(
    "learner for a linear-quadratic system",
    {"default": CertaintyEquivalence, **{it.name: it for it in _BUILT_IN}},
)
"""The learners for systems, by name."""


def make(spec: str) -> ControlLearner:
    """A learner from its name and options, such as ``lq-optimism:scale=1``."""
    name, given = options.split(spec)
    return options.call(name, LEARNERS.look_up(name), given)
