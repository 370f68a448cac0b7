"""Running a learner: on a model with `simulate`, or on live decisions with `Agent`."""

from cesaro.simulation.agent import Agent
from cesaro.simulation.checker import ContractReport, check_learner
from cesaro.simulation.feasibility import uses_bulk
from cesaro.simulation.run import Episode, Run, checkpoint_times
from cesaro.simulation.simulate import Simulation, simulate

__all__ = [
    "Agent",
    "ContractReport",
    "Episode",
    "Run",
    "Simulation",
    "check_learner",
    "checkpoint_times",
    "simulate",
    "uses_bulk",
]
