"""The compiled loops, regret accounting and `Agent`."""

from cesaro.simulation.agent import Agent
from cesaro.simulation.checker import ContractReport, check_learner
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
]
