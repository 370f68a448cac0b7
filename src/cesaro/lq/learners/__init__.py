"""The learners for linear-quadratic systems, one file for each paper."""

from cesaro import learners
from cesaro._util.registry import Registry
from cesaro.errors import ModelError
from cesaro.lq.learners.base import ControlLearner
from cesaro.lq.learners.baselines import Initial, Oracle
from cesaro.lq.learners.certainty_equivalence import CertaintyEquivalence
from cesaro.lq.learners.lagrangian_relaxation import Optimism
from cesaro.lq.learners.thompson import Thompson

_BUILT_IN = CertaintyEquivalence, Thompson, Optimism, Initial, Oracle

LEARNERS: Registry[type[ControlLearner]] = Registry(
    "learner for a linear-quadratic system",
    {"default": CertaintyEquivalence, **{it.name: it for it in _BUILT_IN}},
    group="cesaro.learners",
)
"""The learners for systems, by name."""


def make(spec: str) -> ControlLearner:
    """A learner from its name, as in ``lq-optimism:scale=1`` or ``mine.py:Mine``."""
    if not isinstance(learner := learners.make(spec, registry=LEARNERS), ControlLearner):
        raise ModelError(f"{spec} is not a lq.ControlLearner, so it cannot control a system")
    return learner
