"""Linear-quadratic control: planning and regret with continuous states and inputs."""

from cesaro.lq.analysis import Analysis, analyze
from cesaro.lq.estimation import Ellipsoid, Moments, least_squares
from cesaro.lq.files import read, save
from cesaro.lq.learners import LEARNERS, make
from cesaro.lq.learners.base import ControlLearner, Plan, Problem
from cesaro.lq.learners.certainty_equivalence import CertaintyEquivalence
from cesaro.lq.learners.lagrangian_relaxation import Optimism
from cesaro.lq.learners.thompson import Thompson
from cesaro.lq.models import MODELS, laplacian, large_transient
from cesaro.lq.planning import Evaluation, Solution, evaluate, solve
from cesaro.lq.simulate import Run, Simulation, simulate
from cesaro.lq.system import System

__all__ = [
    "LEARNERS",
    "MODELS",
    "Analysis",
    "CertaintyEquivalence",
    "ControlLearner",
    "Ellipsoid",
    "Evaluation",
    "Moments",
    "Optimism",
    "Plan",
    "Problem",
    "Run",
    "Simulation",
    "Solution",
    "System",
    "Thompson",
    "analyze",
    "evaluate",
    "laplacian",
    "large_transient",
    "least_squares",
    "make",
    "read",
    "save",
    "simulate",
    "solve",
]
