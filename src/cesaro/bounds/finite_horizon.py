"""Regret bounds at a finite horizon T, of Ortner (2020), and Jaksch, Ortner and Auer (2010).

    ortner:   regret of OSP   <= 10 ln(16 T^2 / delta) sqrt(t_mix S A T)
    ucrl2:    regret of UCRL2 <= 34 D S sqrt(A T ln(T / delta))
    minimax:  regret of any learner, on some model of this size, >= 0.015 sqrt(D S A T)

Each is for rewards in [0, 1], and is multiplied by the width of the reward range. D is the
diameter. Where states have different numbers of actions, S A is the number of pairs.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cesaro import planning
from cesaro._util import options
from cesaro._util.arrays import Floats
from cesaro._util.options import Count, Level, Positive
from cesaro.bounds.base import Bound
from cesaro.model import MDP, check_model

Delta = Level | Literal["1/T"]
"""A bound's chance of failing. ``"1/T"`` is one over the horizon."""


@dataclass(frozen=True, eq=False, repr=False)
class OrtnerBound(Bound):
    """Theorem 1: OSP's regret is at most ``10 ln(16 T^2 / delta) sqrt(t_mix S A T)``.

    Attributes:
        t_mix: The mixing time that the formula uses.
        mu_min: The least stationary mass, or a lower bound on it, which sets `min_horizon`.
        width: The width of the reward range, by which the formula is multiplied.
    """

    side = "upper"

    delta: Delta
    t_mix: float
    mu_min: float
    n_pairs: int
    width: float

    @property
    def title(self) -> str:
        return f"Ortner's upper bound for OSP, t_mix = {self.t_mix:g}"

    def _values(self, times: Floats) -> Floats:
        confidence = np.log(16 / _delta_at(self.delta, times)) + 2 * np.log(times)
        values: Floats = 10 * confidence * np.sqrt(self.t_mix * self.n_pairs * times)
        return self.width * values


@dataclass(frozen=True, eq=False, repr=False)
class PhaseBound(OrtnerBound):
    """Lemma 9: OSP has at most ``SA log_{4/3}(T / SA)`` phases, with probability 1 - delta / 4."""

    @property
    def title(self) -> str:
        return "Ortner's upper bound on OSP's phases"

    def _values(self, times: Floats) -> Floats:
        growth: Floats = np.log(np.maximum(times / self.n_pairs, 1))
        return self.n_pairs * growth / math.log(4 / 3)


def ortner(
    mdp: MDP, horizon: int | None = None, *, delta: Delta = 0.05, t_mix: Positive | None = None
) -> OrtnerBound:
    """Ortner's (2020) bound on the regret of exhaustive OSP, with probability 1 - `delta`.

    It needs a uniformly ergodic model, and ``T >= S^3 A (152 t_mix ln(16 T^2 / delta) /
    mu_min^2)^2``. Its proof also needs every policy to be irreducible.

    Args:
        mdp: The model.
        horizon: If given, `Bound.holds` also checks that this T meets that condition.
        delta: The chance that the bound fails. ``"1/T"`` is one over `horizon` or, if there is
            none, one over each time that `Bound.curve` is given.
        t_mix: OSP's option of that name. By default the model's own, or an upper bound on it.
    """
    return _ortner(OrtnerBound, mdp, horizon, delta, t_mix)


def osp_phases(
    mdp: MDP, horizon: int | None = None, *, delta: Delta = 0.05, t_mix: Positive | None = None
) -> OrtnerBound:
    """Ortner's bound on the number of OSP's phases, under the conditions of `ortner`."""
    return _ortner(PhaseBound, mdp, horizon, delta, t_mix)


def _ortner(
    kind: type[OrtnerBound], mdp: MDP, horizon: int | None, delta: Delta, given: float | None
) -> OrtnerBound:
    horizon = _checked_horizon(mdp, horizon)
    delta = _checked_delta(delta, horizon)
    given = options.check("t_mix", given, Positive | None)
    broken = _broken_assumptions(mdp, "uniformly ergodic", "ergodic")
    true = mdp.reduced.derived(planning.t_mix)
    t_mix = given or (true.upper if true.upper < math.inf else true.lower)
    if t_mix < true.lower < math.inf:
        broken += (f"t_mix is given as {t_mix:g}, but the model's is at least {true.lower:g}",)
    elif t_mix < true.upper and true.lower < math.inf:
        broken += (f"the model's t_mix is only known to be from {true.lower:g} to {true.upper:g}",)

    mu_min = mdp.derived(planning.mu_min).lower
    with np.errstate(divide="ignore", over="ignore"):
        factor = mdp.n_pairs * (152 * mdp.n_states * t_mix / np.float64(mu_min) ** 2) ** 2
        least = factor
        for _ in range(20):  # Each round gains more than a digit.
            least = max(least, 1)
            least = factor * (np.log(16 / _delta_at(delta, least)) + 2 * np.log(least)) ** 2
    width = float(np.ptp(mdp.reward_range))
    return kind(broken, float(np.ceil(least)), horizon, delta, t_mix, mu_min, mdp.n_pairs, width)


@dataclass(frozen=True, eq=False, repr=False)
class UCRL2Bound(Bound):
    """UCRL2's regret is at most ``34 D S sqrt(A T ln(T / delta))``, times the range's width."""

    side = "upper"

    delta: Delta
    diameter: float
    factor: float

    @property
    def title(self) -> str:
        return f"UCRL2's upper bound, D = {self.diameter:.4g}"

    def _values(self, times: Floats) -> Floats:
        return self.factor * np.sqrt(times * np.log(times / _delta_at(self.delta, times)))


def ucrl2(mdp: MDP, horizon: int | None = None, *, delta: Delta = 0.05) -> UCRL2Bound:
    """Jaksch, Ortner and Auer's (2010) Theorem 2, which holds with probability 1 - `delta`.

    It needs a communicating model. A single state, whose diameter is 0, counts as D = 1.
    `delta` may be ``"1/T"``, as in `ortner`.
    """
    horizon = _checked_horizon(mdp, horizon)
    delta = _checked_delta(delta, horizon)
    diameter = max(planning.diameter(mdp.reduced), 1.0)
    factor = 34 * diameter * math.sqrt(mdp.n_states * mdp.n_pairs) * (np.ptp(mdp.reward_range) or 1)
    broken = _broken_assumptions(mdp, "communicating")
    return UCRL2Bound(broken, 1, horizon, delta, diameter, float(factor))


@dataclass(frozen=True, eq=False, repr=False)
class MinimaxBound(Bound):
    """On *some* model of this size and diameter, the expected regret is ``factor sqrt(T)``."""

    side = "lower"

    diameter: float
    factor: float

    @property
    def title(self) -> str:
        return f"minimax rate of the worst such model, D = {self.diameter:.4g}"

    def _values(self, times: Floats) -> Floats:
        return self.factor * np.sqrt(times)


def minimax(
    mdp: MDP, horizon: int | None = None, *, form: Literal["published", "proved"] = "published"
) -> MinimaxBound:
    """Jaksch, Ortner and Auer's Theorem 5, for the models of this one's size and diameter.

    It is no bound for this very model, on which a learner may do far better. It needs S and A of
    10 or more, ``D >= 20 log_A S`` and ``T >= D S A``.

    Args:
        mdp: The model.
        horizon: If given, `Bound.holds` also checks that this T meets that condition.
        form: ``"published"`` is ``0.015 sqrt(D S A T)``. ``"proved"`` is the smaller value that
            the paper's construction gives, with D / 4, floor(S / 2) and floor((A - 1) / 2).
    """
    horizon = _checked_horizon(mdp, horizon)
    form = options.check("form", form, Literal["published", "proved"])
    diameter, n_states, n_actions = (
        planning.diameter(mdp.reduced),
        mdp.n_states,
        mdp.n_pairs / mdp.n_states,
    )
    broken = _broken_assumptions(mdp, "communicating")
    if min(n_states, n_actions) < 10:
        broken += (f"it needs 10 states and 10 actions, not {n_states} and {n_actions:.3g}",)
    elif diameter < (needed := 20 * math.log(n_states, n_actions)):
        broken += (f"it needs a diameter of {needed:.3g}, not {diameter:.3g}",)
    size = mdp.n_pairs if form == "published" else n_states // 2 * ((n_actions - 1) // 2) / 4
    scale = 0.015 * math.sqrt(size) * float(np.ptp(mdp.reward_range))
    factor = scale * math.sqrt(diameter) if scale else 0.0
    return MinimaxBound(broken, float(np.ceil(diameter * mdp.n_pairs)), horizon, diameter, factor)


def _checked_horizon(mdp: MDP, horizon: int | None) -> int | None:
    check_model(mdp)
    checked: int | None = options.check("horizon", horizon, Count | None)
    return checked


def _checked_delta(delta: Delta, horizon: int | None) -> Delta:
    if isinstance(delta, str) and delta == "1/T":
        return 1 / horizon if horizon else delta
    checked: float = options.check("delta", delta, Level)
    return checked


def _delta_at(delta: Delta, times: Floats | float) -> Floats | float:
    return 1 / times if isinstance(delta, str) else delta


def _broken_assumptions(mdp: MDP, *classes: str) -> tuple[str, ...]:
    """Why a theorem does not apply: the first of `classes` that fails, and unbounded rewards."""
    reasons = [next(filter(None, (planning.violation(mdp, kind) for kind in classes)), None)]
    reasons.append("the rewards are Gaussian, and so not bounded" if mdp.deviation else None)
    return tuple(filter(None, reasons))
