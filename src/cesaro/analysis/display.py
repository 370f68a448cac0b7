"""The rows of a printed `Analysis`, in the model's own labels."""

import math
from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np

from cesaro._util.tables import Table, number
from cesaro._util.text import counted
from cesaro.model import MDP
from cesaro.planning import Bracket, Farthest, Solution, Verdict

_MOST_STATES = 30
_MOST_ACTIONS = 4

NAMES = {
    "bias_optimal": "bias-optimal choice among tied actions",
    "least_gap": "least gap",
    "diameter": "diameter",
    "t_mix": "search for t_mix",
    "mu_min": "search for mu_min",
    "mixing_time": "mixing time",
    "pseudo_spectral_gap": "pseudo-spectral gap",
    "contraction": "one-step contraction",
    "first_contraction": "first k that contracts",
    "contraction_at_first": "contraction at that k",
}
"""How each quantity that may be left out is called in print."""


def _number(value: float | None) -> str:
    if value is None:
        return "left out"
    # Ten decimals, as far as a float holds them; ten digits for the very small and very large.
    return number(value, 10 + len(str(int(abs(value)))) if 1 <= abs(value) < 1000 else 10)


def _between(bracket: Bracket) -> str:
    if bracket.exact:
        return _number(bracket.lower)
    if math.isinf(bracket.upper):
        return f"at least {_number(bracket.lower)}"
    if not bracket.lower:
        return f"at most {_number(bracket.upper)}"
    return f"between {_number(bracket.lower)} and {_number(bracket.upper)}"


def value_rows(
    solution: Solution, minimize: bool, gain: float, gap: float | None
) -> list[list[str]]:
    """The rows for the optimal `gain` from the start, the bias span, and the least `gap`."""
    low, high = _number(solution.gain.min()), _number(solution.gain.max())
    where, error = "in every state", solution.error
    if low != high:
        where = "from the start"
        error = float(solution.gain_errors[solution.mdp.start > 0].max())
    value = f"{_number(gain)} {where} (error at most {_rounded_up(error)})"
    value += f"; {low} to {high} by state" * (low != high)
    least = "none is positive" if gap == math.inf else _number(gap)
    if gap is not None and gap < math.inf:
        least += f" ({solution.mdp.describe(int(np.argmax(solution.pair_gaps == gap)))})"
    return [
        ["least average cost" if minimize else "optimal gain", value],
        ["bias span", _number(float(np.ptp(solution.bias)))],
        ["least gap", least],
    ]


def _rounded_up(error: float) -> str:
    """An error bound in one digit, rounded up so that it still holds."""
    return f"{Context(prec=1, rounding=ROUND_CEILING).create_decimal(error):g}"


def hardness_rows(
    mdp: MDP, farthest: Farthest | None, t_mix: Bracket, mu_min: Bracket | None
) -> list[list[str]]:
    """The rows for the diameter, t_mix and mu_min."""
    diameter = _number(farthest.time if farthest else None)
    if farthest and mdp.n_states > 1:
        source, target = map(mdp.state_label, farthest[1:])
        diameter += f" (from state {source} to state {target})"
    rows = [["diameter", diameter], ["t_mix, over all policies", _between(t_mix)]]
    if mu_min:
        rows.append(["mu_min, over all policies", _between(mu_min)])
    return rows


def units_note(mdp: MDP) -> str:
    """The units of a model with durations or rates."""
    if not mdp.timing:
        return ""
    gap = "unit of time" if mdp.timing.durations is None else "decision"
    return (
        f"The gain is per unit of time, a gap per {gap}, and the diameter in units of time. "
        f"Mixing, periods and contraction count steps of {mdp.time_step:.6g} units of time."
    )


def class_rows(classes: dict[str, Verdict]) -> list[list[str]]:
    """A row for each class of MDP, with the reason for each "no"."""
    answers = {True: "yes", False: "no", None: "unknown"}
    return [
        [kind, answers[it.holds] + ("" if it.holds or kind == "multichain" else f": {it.reason}")]
        for kind, it in classes.items()
    ]


def chain_rows(chain: dict[str, Any], left_out: dict[str, str]) -> list[list[str]]:
    """The rows for the optimal policy's chain, given the fields of its `PolicyChain`."""
    periods = ", ".join(map(str, sorted(set(chain["periods"]))[:10]))
    kind = "aperiodic" if periods == "1" else f"of period {periods}"
    transient = counted(chain["n_transient"], "transient state")
    rows = [["closed classes", f"{len(chain['periods']):,}, {kind}; {transient}"]]
    for key, value in chain.items():
        if key in NAMES and (value is not None or key in left_out):
            shown = _number(value)
            if key == "contraction_at_first" and shown == "1":
                shown = "just under 1"
            rows.append([NAMES[key], shown])
    return rows


def policy_table(solution: Solution, minimize: bool, bias_optimal: bool) -> Table:
    """The first states, each with its action, gain and bias, and the gaps of its other actions."""
    mdp, gaps = solution.mdp, solution.pair_gaps
    rows, optimal = [], solution.optimal_pairs
    sign = -1 if minimize else 1

    def describe(pair: int) -> str:
        """An action with its gap, or with a note if it may lead to states of a worse gain."""
        entries = slice(mdp.indptr[pair], mdp.indptr[pair + 1])
        here, there = mdp.pair_state[pair], mdp.indices[entries]
        changes = solution.gain[there] - solution.gain[here]
        errors = solution.gain_errors[there] + solution.gain_errors[here]
        loses = mdp.data[entries] @ (sign * changes + errors) < 0
        if not optimal[pair] and (loses or gaps[pair] <= 0):
            return f"{mdp.action_label(pair)} (worse gain)"
        return f"{mdp.action_label(pair)} {gaps[pair]:.4g}"

    for state in range(min(mdp.n_states, _MOST_STATES)):
        pairs = range(mdp.state_ptr[state], mdp.state_ptr[state + 1])
        played = next(pair for pair in pairs if mdp.actions[pair] == solution.policy[state])
        others = sorted((pair for pair in pairs if pair != played), key=gaps.__getitem__)
        listed = list(map(describe, others[:_MOST_ACTIONS]))
        values = _number(solution.gain[state]), _number(solution.bias[state])
        other_gaps = ", ".join(listed + ["..."] * (len(others) > _MOST_ACTIONS))
        rows.append([mdp.state_label(state), mdp.action_label(played), *values, other_gaps])
    heads = ["state", "action", "cost" if minimize else "gain", "bias", "gaps of the others"]
    hidden = mdp.n_states - len(rows)
    note = f"... and {hidden:,} more, which --json and to_dict() list" if hidden else ""
    title = "A bias-optimal policy" if bias_optimal else "A gain-optimal policy"
    return Table(title, rows, heads, note)
