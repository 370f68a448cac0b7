"""Checking the assumptions of OSP's Theorem 1 on the true model, in a simulation."""

import math
from collections.abc import Sequence

import numpy as np

from cesaro import chains, planning
from cesaro.errors import ModelError
from cesaro.model import MDP
from cesaro.planning import Bracket

Policies = Sequence[Sequence[int]]

_FIRST_GUESSES = 7
"""A guess that grows with T reaches this within 1,000 steps, which are not worth a warning."""


def true_mixing_time(mdp: MDP, policies: Policies | None) -> int:
    """The largest mixing time of these policies, or of all; else a proven bound on it."""
    known = _bracket(mdp, policies)
    if math.isinf(known.lower):
        raise ModelError("osp has no finite t_mix on this model: some policy's chain never mixes")
    if math.isinf(known.upper):
        raise ModelError(
            f"osp's t_mix=model found no finite bound, only that it is {known.lower:,.6g} or more; "
            "give t_mix a number"
        )
    return int(known.upper)


def mixing_caveats(mdp: MDP, policies: Policies | None, t_mix: int | None) -> list[str]:
    """Why `t_mix` may be too small. None stands for a guess of ln T that grows with the run."""
    used, known = t_mix or _FIRST_GUESSES, None if policies else mdp.derived(_quick_bracket)
    if known is None or known.lower <= used < known.upper:
        known = _bracket(mdp, policies)
    if used >= known.upper:
        return []
    claim = f"t_mix is {t_mix}" if t_mix else "t_mix is guessed as ln T and grows slowly"
    if used < known.lower:
        return [f"{claim}, but some policy's mixing time is {known.lower:,.6g}"]
    ends = f"{known.lower:,.6g} to {known.upper:,.6g}"
    return [f"{claim}, and the model's is only known to be from {ends}"]


def transience_caveats(mdp: MDP, policies: Policies | None) -> list[str]:
    """A caveat if some policy has a transient state. Step (14) of Lemma 9 divides by its mass."""
    if policies is None:
        if not planning.verdict(mdp, "uniformly ergodic").holds:
            return []  # The class of the model already gives a caveat.
        reason = planning.violation(mdp, "ergodic")
    else:
        laws = (chains.stationary_laws(mdp, policy)[0] for policy in policies)
        number = next((number for number, law in enumerate(laws) if not law.all()), None)
        reason = None if number is None else f"policy {number} is not irreducible"
    return [f"Theorem 1 needs every policy to visit every state, but {reason}"] if reason else []


def policy_caveats(mdp: MDP, policies: Policies) -> list[str]:
    """A caveat if none of the given policies is optimal, since the regret is then linear."""
    best = float(np.max(mdp.derived(planning.bias_optimal).gain))
    given = max(float(chains.evaluate(mdp, policy).gain.min()) for policy in policies)
    if best - given <= 1e-9 * np.ptp(mdp.reward_range):
        return []
    return [f"none of the given policies is optimal: the best earns {given:.6g}, not {best:.6g}"]


def _bracket(mdp: MDP, policies: Policies | None) -> Bracket:
    if policies is None:
        return mdp.derived(planning.t_mix)
    try:
        slowest = max(chains.mixing_time(mdp, policy, budget=1.0) for policy in policies)
    except chains.BudgetError:
        return Bracket(1, math.inf, None)
    return Bracket(slowest, slowest, None)


def _quick_bracket(mdp: MDP) -> Bracket:
    """Loose bounds on the mixing time, which are quick to find and usually enough."""
    return planning.t_mix(mdp, budget=0.05)
