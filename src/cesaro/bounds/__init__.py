"""Upper and lower bounds on regret from the literature, evaluated for a given model."""

from cesaro._util.budget import BudgetError
from cesaro.bounds.asymptotic import AsymptoticBound, CriticalPair, burnetas_katehakis, lai_robbins
from cesaro.bounds.base import Bound
from cesaro.bounds.communicating import CommunicatingBound, boone_maillard
from cesaro.bounds.finite_horizon import (
    MinimaxBound,
    OrtnerBound,
    UCRL2Bound,
    minimax,
    ortner,
    osp_phases,
    ucrl2,
)
from cesaro.bounds.registry import BOUNDS, by_name

__all__ = [
    "BOUNDS",
    "AsymptoticBound",
    "Bound",
    "BudgetError",
    "CommunicatingBound",
    "CriticalPair",
    "MinimaxBound",
    "OrtnerBound",
    "UCRL2Bound",
    "boone_maillard",
    "burnetas_katehakis",
    "by_name",
    "lai_robbins",
    "minimax",
    "ortner",
    "osp_phases",
    "ucrl2",
]
