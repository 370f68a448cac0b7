"""An analysis in words, and in the model's own labels."""

import math
from decimal import ROUND_CEILING, Context
from typing import TYPE_CHECKING

import numpy as np

from cesaro._util.tables import Section
from cesaro._util.text import counted
from cesaro.planning import Bracket

if TYPE_CHECKING:
    from cesaro.analysis.result import Analysis

_MOST_STATES = 30
_MOST_ACTIONS = 4


def sections(found: "Analysis") -> list[Section]:
    """Every table of the printed analysis."""
    mdp = found.mdp
    size = f"{counted(mdp.n_states, 'state')}, {counted(mdp.n_pairs, 'state-action pair')}"
    parts = [
        Section(f"{mdp.name}: {size}", _worth(found) + _hardness(found)),
        Section(f"Class: {found.kind}", _classes(found)),
        Section("The optimal policy's chain", _chain(found)),
        _states(found),
    ]
    if part := found.reachable:
        title = (
            f"From the start, {part.mdp.n_states:,} of the {mdp.n_states:,} states can be reached"
        )
        parts += [
            Section(title, _worth(part) + _hardness(part)),
            Section(f"Class of that part: {part.kind}", _classes(part)),
            Section("The optimal policy's chain on that part", _chain(part)),
        ]
    reasons = [[_NAMES[key], why] for key, why in found.left_out.items()]
    if part:
        reasons += [[f"{_NAMES[key]} of that part", why] for key, why in part.left_out.items()]
    if reasons:
        note = (
            f"The budget was {found.budget:g} s. For more, run cesaro analyze --budget SECONDS, "
            "or call analyze(mdp, budget=SECONDS)."
        )
        parts.append(Section("Left out", reasons, note=note))
    return parts


_NAMES = {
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


def _number(value: float | None) -> str:
    if value is None:
        return "left out"
    if isinstance(value, int) and value < 10**13:
        return str(value)
    # Ten decimals, as far as a float holds them; ten digits for the very small and very large.
    if 0.1 <= abs(value) < 1000:
        return f"{value:.10f}".rstrip("0").rstrip(".")
    return f"{value + 0.0:.10g}"


def _between(bracket: Bracket) -> str:
    if bracket.exact:
        return _number(bracket.lower)
    if math.isinf(bracket.upper):
        return f"at least {_number(bracket.lower)}"
    if not bracket.lower:
        return f"at most {_number(bracket.upper)}"
    return f"between {_number(bracket.lower)} and {_number(bracket.upper)}"


def _worth(found: "Analysis") -> list[list[str]]:
    low, high = _number(found.gain.min()), _number(found.gain.max())
    where = "in every state" if low == high else f"from the start; {low} to {high} by state"
    gain = f"{_number(found.start_gain)} {where} (error at most {_ceiling(found.solution.error)})"
    gap = found.least_gap
    least = "none is positive" if gap == math.inf else _number(gap)
    if gap is not None and gap < math.inf:
        least += f" ({found.mdp.describe(int(np.argmax(found.solution.pair_gaps == gap)))})"
    return [
        ["least average cost" if found.minimize else "optimal gain", gain],
        ["bias span", _number(found.span)],
        ["least gap", least],
    ]


def _ceiling(error: float) -> str:
    """A bound in one digit, rounded up so that it still holds."""
    return f"{Context(prec=1, rounding=ROUND_CEILING).create_decimal(error):g}"


def _hardness(found: "Analysis") -> list[list[str]]:
    diameter = _number(found.diameter)
    if found.farthest and found.mdp.n_states > 1:
        source, target = map(found.mdp.state_label, found.farthest[1:])
        diameter += f" (from state {source} to state {target})"
    rows = [["diameter", diameter], ["t_mix, over all policies", _between(found.t_mix)]]
    if found.mu_min:
        rows.append(["mu_min, over all policies", _between(found.mu_min)])
    return rows


def _classes(found: "Analysis") -> list[list[str]]:
    answers = {True: "yes", False: "no", None: "unknown"}
    return [
        [kind, answers[it.holds] + ("" if it.holds or kind == "multichain" else f": {it.reason}")]
        for kind, it in found.classes.items()
    ]


def _chain(found: "Analysis") -> list[list[str]]:
    chain = found.chain
    periods = ", ".join(map(str, sorted(set(chain.periods))[:10]))
    kind = "aperiodic" if periods == "1" else f"of period {periods}"
    transient = counted(chain.n_transient, "transient state")
    rows = [["closed classes", f"{len(chain.periods):,}, {kind}; {transient}"]]
    for key, value in vars(chain).items():
        if key in _NAMES and (value is not None or key in found.left_out):
            shown = _number(value)
            if key == "contraction_at_first" and shown == "1":
                shown = "just under 1"
            rows.append([_NAMES[key], shown])
    return rows


def _states(found: "Analysis") -> Section:
    mdp, gaps = found.mdp, found.solution.pair_gaps
    rows, optimal = [], found.solution.optimal_pairs
    sign = -1 if found.minimize else 1

    def verdict(pair: int) -> str:
        """An action that may lead to a worse gain is a mistake, whatever its gap."""
        entries = slice(mdp.indptr[pair], mdp.indptr[pair + 1])
        changes = found.gain[mdp.indices[entries]] - found.gain[mdp.pair_state[pair]]
        loses = sign * (mdp.data[entries] @ changes) < -2 * found.solution.error
        if not optimal[pair] and (loses or gaps[pair] <= 0):
            return f"{mdp.action_label(pair)} (worse gain)"
        return f"{mdp.action_label(pair)} {gaps[pair]:.4g}"

    for state in range(min(mdp.n_states, _MOST_STATES)):
        pairs = range(mdp.state_ptr[state], mdp.state_ptr[state + 1])
        played = next(pair for pair in pairs if mdp.actions[pair] == found.policy[state])
        others = sorted((pair for pair in pairs if pair != played), key=gaps.__getitem__)
        listed = list(map(verdict, others[:_MOST_ACTIONS]))
        rows.append(
            [
                mdp.state_label(state),
                mdp.action_label(played),
                _number(found.gain[state]),
                _number(found.bias[state]),
                ", ".join(listed + ["..."] * (len(others) > _MOST_ACTIONS)),
            ]
        )
    heads = ["state", "action", "cost" if found.minimize else "gain", "bias", "gaps of the others"]
    hidden = mdp.n_states - len(rows)
    note = f"... and {hidden:,} more, which --json and to_dict() list" if hidden else ""
    title = "A gain-optimal policy" if "bias_optimal" in found.left_out else "A bias-optimal policy"
    return Section(title, rows, heads, note)
