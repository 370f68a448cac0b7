"""Live decisions for many units that share a learner, and their rehearsal on a model."""

from cesaro.trials.recommend import StateWarning
from cesaro.trials.record import Receipt
from cesaro.trials.rehearsal import Rehearsal, rehearse
from cesaro.trials.status import Status
from cesaro.trials.trial import Trial

__all__ = ["Receipt", "Rehearsal", "StateWarning", "Status", "Trial", "rehearse"]
