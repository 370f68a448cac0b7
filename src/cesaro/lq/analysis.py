"""A system's optimal cost and controller, as one printable object."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cesaro._util import tables
from cesaro.lq.planning import Evaluation, Solution, evaluate, solve
from cesaro.lq.riccati import spectral_radius
from cesaro.lq.system import System


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """A system's solution, beside the controller that learners start from, if there is one."""

    system: System
    solution: Solution
    initial: Evaluation | None

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        system, best, initial = self.system, self.solution, self.initial
        return {
            "name": system.name,
            "kind": "linear-quadratic",
            "n_states": system.n_states,
            "n_inputs": system.n_inputs,
            "cost": best.cost,
            "controller": best.controller.tolist(),
            "bias": best.bias.tolist(),
            "curvature": best.curvature.tolist(),
            "covariance": best.covariance.tolist(),
            "open_loop_radius": spectral_radius(system.A),
            "closed_loop_radius": best.spectral_radius,
            "initial_controller": initial and initial.controller.tolist(),
            "initial_cost": initial and initial.cost,
            "initial_radius": initial and initial.spectral_radius,
        }

    def _tables(self) -> list[tables.Table]:
        system, best, initial = self.system, self.solution, self.initial
        rows: dict[str, tables.Cell] = {
            "Optimal average cost": f"{best.cost:.7g}",
            "Spectral radius, open loop": f"{spectral_radius(system.A):.6g}",
            "Spectral radius, optimal loop": f"{best.spectral_radius:.6g}",
            "Optimal controller K (u = Kx)": _shown(best.controller),
            "Bias P (x'Px)": _shown(best.bias),
            "Gap matrix R + B'PB": _shown(best.curvature),
            "Initial controller": "none is stated, so learners cannot run",
        }
        if initial:
            rows["Initial controller"] = _shown(initial.controller)
            rows["Its average cost"] = f"{initial.cost:.7g}"
            rows["Its spectral radius"] = f"{initial.spectral_radius:.6g}"
        n, m = system.B.shape
        title = f"{system.name}: linear-quadratic, x in R^{n}, u in R^{m}"
        return [tables.Table(title, list(rows.items()))]

    def __repr__(self) -> str:
        return tables.as_text(self._tables())

    def _repr_html_(self) -> str:
        return tables.as_html(self._tables())


def analyze(system: System) -> Analysis:
    """Solve a system, and evaluate its initial controller."""
    best, start = solve(system), system.initial_controller
    return Analysis(system, best, None if start is None else evaluate(system, start))


def _shown(matrix: Any) -> list[str]:
    cell = "{:z11.5g}".format
    shown = np.array2string(matrix, 200, threshold=64, formatter={"float_kind": cell})
    return [line.strip("[]").removeprefix(" [") for line in shown.splitlines()]
