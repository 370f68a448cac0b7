"""Experiments on finite MDPs."""

from pathlib import Path
from typing import Any, Self

from cesaro import formats, planning
from cesaro.experiments._execution.task import Report, RunResult
from cesaro.experiments._kinds.base import ModelAdapter
from cesaro.experiments._storage.manifest import Schedule
from cesaro.learners import Learner
from cesaro.learners.registry import LEARNERS
from cesaro.model import MDP
from cesaro.simulation import Simulation
from cesaro.simulation._engine.drivers import clone


class MDPAdapter(ModelAdapter):
    """An `MDP`, on which seed k is ``simulate(..., seed=k)``."""

    kind = "mdp"
    model_class = MDP
    learners = LEARNERS
    suffix = ".npz"
    revision = 1

    @property
    def labels(self) -> tuple[object, ...]:
        return self.name, self.model.state_labels, self.model.pair_labels, self.model.grid_map

    def save(self, path: Path) -> None:
        formats.save(self.model, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(formats.read(path))

    def clone(self, learner: Any) -> Any:
        return clone(learner)

    def check(
        self, learner: Any, schedule: Schedule, seed: int
    ) -> tuple[dict[str, Any], list[str]]:
        self._solve()
        simulation = self._simulation(learner, schedule, seed)
        resolved = simulation.learner.resolved() if isinstance(learner, Learner) else {}
        return resolved, simulation.caveats()

    def run(self, learner: Any, schedule: Schedule, seed: int, report: Report) -> RunResult:
        simulation = self._simulation(learner, schedule, seed)
        run = simulation.run(lambda steps: report(steps / schedule.horizon))
        return RunResult(seed, run.regret, run.pseudo_regret)

    def analysis(self) -> Any:
        from cesaro.analysis import analyze

        return analyze(self.model)

    def bound(self, name: str, horizon: int) -> Any:
        from cesaro.bounds import by_name

        return by_name(name, self.model, horizon)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._solve()

    def _solve(self) -> None:
        """Solve the model now, so that it does not count in the CPU time of its first run."""
        self.model.derived(planning.bias_optimal)

    def _simulation(self, learner: Any, schedule: Schedule, seed: int) -> Simulation:
        horizon, times, hidden = schedule.horizon, schedule.times, schedule.hide_horizon
        return Simulation(self.model, learner, horizon, seed, times, hide_horizon=hidden)
