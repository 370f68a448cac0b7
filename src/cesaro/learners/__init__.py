"""The learners, and what is needed to write another."""

from cesaro.learners.base import ASSIST, EpisodicLearner, Learner, Plan, StepwiseLearner
from cesaro.learners.problem import Problem
from cesaro.learners.registry import LEARNERS, learner_class, make
from cesaro.learners.statistics import Statistics

__all__ = [
    "ASSIST",
    "LEARNERS",
    "EpisodicLearner",
    "Learner",
    "Plan",
    "Problem",
    "Statistics",
    "StepwiseLearner",
    "learner_class",
    "make",
]

_NAME_OF_CLASS = {path.rpartition(".")[2]: name for name, path in LEARNERS.items()}


def __getattr__(attribute: str) -> type[Learner]:
    if attribute not in _NAME_OF_CLASS:
        raise AttributeError(f"module 'cesaro.learners' has no attribute {attribute!r}")
    return learner_class(_NAME_OF_CLASS[attribute])


def __dir__() -> list[str]:
    return sorted([*__all__, *_NAME_OF_CLASS])
