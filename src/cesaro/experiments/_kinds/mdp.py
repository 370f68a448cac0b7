"""Experiments on finite MDPs."""

import math
import time
import warnings
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from cesaro import formats, planning
from cesaro.experiments._execution.task import Report, RunResult
from cesaro.experiments._kinds.base import Checked, ModelAdapter
from cesaro.experiments._storage.manifest import Schedule
from cesaro.learners import Learner
from cesaro.learners.registry import LEARNERS
from cesaro.model import MDP
from cesaro.simulation import Simulation, uses_bulk
from cesaro.simulation._engine.drivers import clone
from cesaro.simulation.feasibility import check_duration
from cesaro.simulation.run import step_note


def _bulk_progress(horizon: int) -> Callable[[float], float]:
    """A function from the steps t that a bulk run has played to the completed fraction of its work.

    The work is that of the episodes. With a doubling rule it grows as ln t. A run that proves slow
    may have a rule such as TSDE's, so its work is then extrapolated as t^b, with the exponent b
    measured over the last tenfold of steps.
    """
    began, history = time.thread_time(), deque[tuple[float, float]]()

    def fraction(steps: float) -> float:
        seconds = time.thread_time() - began
        if not history or steps > 2 * history[-1][0]:
            history.append((steps, seconds))
        while len(history) > 1 and 10 * history[1][0] <= steps:
            history.popleft()
        steps_before, seconds_before = history[0]
        if seconds < 1 or not seconds_before or not 0 < steps_before < steps:
            return math.log1p(steps) / math.log1p(horizon)
        exponent = math.log(seconds / seconds_before) / math.log(steps / steps_before)
        return math.pow(steps / horizon, min(exponent, 1))

    return fraction


class MDPAdapter(ModelAdapter):
    """An `MDP`, on which seed k is ``simulate(..., seed=k)``."""

    kind = "mdp"
    model_class = MDP
    learners = LEARNERS
    suffix = ".npz"
    revision = 1

    @property
    def labels(self) -> tuple[object, ...]:
        model = self.model
        typed = [
            at for at, it in enumerate((model.state_names, model.pair_names)) if it and it.typed
        ]
        return self.name, model.state_labels, model.pair_labels, model.grid_map, *typed

    @property
    def note(self) -> str:
        return step_note(self.model.time_step) if self.model.timing else ""

    def save(self, path: Path) -> None:
        with warnings.catch_warnings(action="ignore", category=formats.LossWarning):
            formats.save(self.model, path)  # A report needs only the text of the labels.

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(formats.read(path))

    def clone(self, learner: Any) -> Any:
        return clone(learner)

    def uses_bulk(self, learner: Any, horizon: int, bulk: bool | None) -> bool:
        return uses_bulk(self.model, learner, horizon, bulk)

    def least_seconds(self, learner: Any, horizon: int, bulk: bool) -> float:
        return check_duration(self.model, learner, horizon, bulk, record=False)

    def check(self, learner: Any, schedule: Schedule, bulk: bool | None, seed: int) -> Checked:
        self._solve()
        simulation = self._simulation(learner, schedule, bulk, seed)
        resolved = simulation.learner.resolved() if isinstance(learner, Learner) else {}
        return Checked(resolved, simulation.caveats())

    def run(
        self, learner: Any, schedule: Schedule, bulk: bool, seed: int, report: Report
    ) -> RunResult:
        fraction = _bulk_progress(schedule.horizon) if bulk else lambda it: it / schedule.horizon
        simulation = self._simulation(learner, schedule, bulk, seed)
        run = simulation.run(lambda steps: report(fraction(steps)))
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
        self.model.reduced.derived(planning.bias_optimal)

    def _simulation(
        self, learner: Any, schedule: Schedule, bulk: bool | None, seed: int
    ) -> Simulation:
        horizon, times, hidden = schedule.horizon, schedule.times, schedule.hide_horizon
        return Simulation(self.model, learner, horizon, seed, times, hide_horizon=hidden, bulk=bulk)
