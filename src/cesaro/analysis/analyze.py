"""`analyze`, which computes each quantity of an `Analysis` within a share of one budget."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, overload

from cesaro import chains, loading, planning
from cesaro._util import options
from cesaro._util.budget import Seconds
from cesaro.analysis.reachable import reachable_part
from cesaro.analysis.result import Analysis, PolicyChain
from cesaro.errors import ConvergenceError
from cesaro.model import MDP

if TYPE_CHECKING:
    from cesaro import lq

_Found = TypeVar("_Found")

_SHARE = 0.1
"""The share of the budget that each costly quantity gets. The diameter gets all of it."""

_TRANSITIONS_PER_SECOND = 150_000
"""`bias_optimal` is run on models of up to this many transitions for each second of the budget."""

_LONGEST_SEARCH = 60.0
"""The most seconds for a search over policies, which would use up any budget."""


@overload
def analyze(model: MDP, *, minimize: bool = ..., budget: float = ...) -> Analysis: ...
@overload
def analyze(model: "lq.System", *, minimize: bool = ..., budget: float = ...) -> "lq.Analysis": ...
@overload
def analyze(model: str | os.PathLike[str], *, minimize: bool = ..., budget: float = ...) -> Any: ...
def analyze(
    model: "MDP | lq.System | str | os.PathLike[str]",
    *,
    minimize: bool = False,
    budget: float = 3.0,
) -> "Analysis | lq.Analysis":
    """A model's optimal gain, bias, policy and gaps, with its class, diameter and mixing times.

    Print the result, or call `Analysis.to_dict` for JSON.

    Args:
        model: An MDP, a linear-quadratic system, or a name or file that `cesaro.load` takes. The
            other arguments do not apply to a linear-quadratic system.
        minimize: Whether the rewards are costs.
        budget: About how many seconds the diameter may take. Each other costly quantity gets a
            tenth. What does not fit is None, and is named in `Analysis.left_out`.
    """
    budget = options.check("budget", budget, Seconds)
    loaded = loading.load(model)
    if isinstance(loaded, MDP):
        return _analyze_mdp(loaded, minimize, budget)
    from cesaro import lq

    return lq.analyze(loaded)


def _attempt(left_out: dict[str, str], name: str, compute: Callable[[], _Found]) -> _Found | None:
    """The result of `compute`, or else None, with the reason noted in ``left_out[name]``."""
    try:
        return compute()
    except chains.BudgetError as error:
        left_out[name] = error.need
    except ConvergenceError as error:
        left_out[name] = str(error)
    return None


def _analyze_mdp(mdp: MDP, minimize: bool, budget: float) -> Analysis:
    left_out: dict[str, str] = {}
    solution = _solve(mdp, minimize, left_out, budget)
    classes = planning.classify(mdp)
    farthest = _attempt(left_out, "diameter", lambda: planning.farthest_pair(mdp, budget=budget))
    chain = _describe_chain(mdp.reduced, solution, left_out, budget * _SHARE)
    search = min(budget * _SHARE, _LONGEST_SEARCH)
    t_mix = planning.t_mix(mdp.reduced, budget=search)
    if chain.mixing_time is not None and chain.mixing_time > t_mix.lower:
        t_mix = planning.Bracket(chain.mixing_time, t_mix.upper, solution.policy)
    mu_min = None if classes["unichain"].holds is False else planning.mu_min(mdp, budget=search)
    for name, bracket in (("t_mix", t_mix), ("mu_min", mu_min)):
        if bracket and bracket.policy is None and not bracket.exact:
            left_out[name] = chains.BudgetError.need
    part = reachable_part(mdp)
    return Analysis(
        solution=solution,
        minimize=minimize,
        classes=classes,
        farthest=farthest,
        t_mix=t_mix,
        mu_min=mu_min,
        chain=chain,
        left_out=left_out,
        budget=budget,
        reachable=None if part is mdp else _analyze_mdp(part, minimize, budget),
    )


def _solve(mdp: MDP, minimize: bool, left_out: dict[str, str], budget: float) -> planning.Solution:
    """A bias-optimal solution. A large model keeps that of `solve`, if it has one closed class."""
    if len(mdp.data) > _TRANSITIONS_PER_SECOND * max(budget, 1):
        solution = planning.solve(mdp, minimize=minimize)
        if len(chains.induced_chain(mdp, solution.policy).closed_classes) == 1:
            left_out["bias_optimal"] = left_out["least_gap"] = chains.BudgetError.need
            return solution
    return planning.bias_optimal(mdp, minimize=minimize)


def _describe_chain(
    mdp: MDP, solution: planning.Solution, left_out: dict[str, str], budget: float
) -> PolicyChain:
    def attempt(name: str, compute: Callable[..., _Found], *more: float) -> _Found | None:
        return _attempt(left_out, name, lambda: compute(mdp, solution.policy, *more, budget=budget))

    chain = chains.induced_chain(mdp, solution.policy)
    one_step = attempt("contraction", chains.contraction_coefficient)
    first = attempt("first_contraction", chains.first_contraction)
    at_first = one_step if first == 1 else None
    if isinstance(first, int) and first > 1:
        at_first = attempt("contraction_at_first", chains.contraction_coefficient, first)
    return PolicyChain(
        periods=list(chain.periods),
        n_transient=len(chain.transient),
        mixing_time=attempt("mixing_time", chains.mixing_time),
        pseudo_spectral_gap=attempt("pseudo_spectral_gap", chains.pseudo_spectral_gap),
        contraction=one_step,
        first_contraction=first,
        contraction_at_first=at_first,
    )
