"""Randomized trials on many units over many seasons, and their rehearsal on a model."""

from cesaro.trials.changes import Change
from cesaro.trials.plans import Advice
from cesaro.trials.recommend import StateWarning
from cesaro.trials.record import Receipt
from cesaro.trials.rehearsal import rehearse
from cesaro.trials.rehearsal_results import Rehearsal
from cesaro.trials.sheets import CohortWarning
from cesaro.trials.status import Status
from cesaro.trials.summaries import ActionSummary, Cohort, Pending, SeasonSummary, StateSummary
from cesaro.trials.trial import Trial

__all__ = [
    "ActionSummary",
    "Advice",
    "Change",
    "Cohort",
    "CohortWarning",
    "Pending",
    "Receipt",
    "Rehearsal",
    "SeasonSummary",
    "StateSummary",
    "StateWarning",
    "Status",
    "Trial",
    "rehearse",
]
