"""Plots of a solved model: its bias, its gaps, a grid's policy, and value iteration's bounds."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike

from cesaro._util import text
from cesaro._util.arrays import Floats, Ints, row_indices
from cesaro.errors import ModelError
from cesaro.model import MDP, policy_pairs
from cesaro.plots.state_map import state_map
from cesaro.plots.style import PALETTE, axes

if TYPE_CHECKING:
    from cesaro.planning import Solution, ValueIteration

_DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
_MOST_MARKS = 60
_MOST_ARROWS = 40
_MOST_PIXELS = 250


def bias(solution: "Solution", ax: Axes | None = None) -> Axes:
    """Plot each state's optimal bias."""
    mdp, ax = _model_of(solution), axes(ax)
    if mdp.n_states <= _MOST_MARKS:
        ax.bar(range(mdp.n_states), solution.bias, color=PALETTE[0])
    else:
        ax.plot(solution.bias, ".", color=PALETTE[0], markersize=2, rasterized=True)
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set_ylabel("optimal bias")
    ax.set_title(f"{_short(mdp.name, 40)}: bias, of span {np.ptp(solution.bias):.4g}")
    _name_states(ax, mdp)
    return ax


def gaps(solution: "Solution", ax: Axes | None = None) -> Axes:
    """A heat map of the gap of each state and action. On a small model, dots mark the policy."""
    mdp, ax = _model_of(solution), axes(ax)
    n_actions, limit = int(mdp.actions.max()) + 1, _largest_ordinary_gap(solution)
    ax.set_facecolor("0.85")  # Where a state has no such action.
    image = ax.imshow(
        _gap_image(mdp, solution.pair_gaps.clip(-limit, 2 * limit), n_actions),
        cmap=colormaps["Blues"].with_extremes(over="black"),
        vmin=min(solution.pair_gaps.clip(-limit).min(), 0),
        vmax=limit,
        extent=(-0.5, mdp.n_states - 0.5, n_actions - 0.5, -0.5),
        aspect="auto",
        interpolation="nearest",
    )
    extend = "max" if solution.pair_gaps.max() > limit else "neither"
    ax.figure.colorbar(image, ax=ax, label="gap", extend=extend)
    ax.set_title(f"{_short(mdp.name, 40)}: gaps")
    if mdp.n_states <= _MOST_MARKS:
        ax.plot(solution.policy, "o", color=PALETTE[1], markersize=4)
        # These pairs lead to a worse gain, though their gaps are not positive.
        worse = (solution.pair_gaps <= 0) & ~solution.optimal_pairs
        ax.plot(mdp.pair_state[worse], mdp.actions[worse], "kx")
        key = "dots: the policy" + "; crosses: a worse gain" * bool(worse.any())
        ax.set_title(f"{ax.get_title()}\n({key})")
    _name_states(ax, mdp)
    names = dict(zip(mdp.actions.tolist(), mdp.pair_labels or (), strict=False))
    if mdp.pair_labels != tuple(map(names.get, mdp.actions.tolist())):
        names = {}  # The labels differ from state to state.
    _name_ticks(ax.yaxis, n_actions, lambda action: names.get(action, str(action)))
    ax.set_ylabel("action" if names else "action number")
    return ax


def _largest_ordinary_gap(solution: "Solution") -> float:
    """The top of the colour scale. It leaves out the gaps of actions that a penalty forbids."""
    sizes = np.abs(solution.pair_gaps)
    played = solution.mdp.reward[policy_pairs(solution.mdp, solution.policy)]
    scale = max(np.ptp(solution.bias), np.abs(played).max()) or sizes[sizes > 0].min(initial=np.inf)
    return float(sizes[sizes <= 1000 * scale].max()) or 1.0


def _gap_image(mdp: MDP, pair_gaps: Floats, n_actions: int) -> Floats:
    """``[action, state]``. With more states or actions than pixels, a cell holds a mean gap."""
    height, width = min(n_actions, _MOST_PIXELS), min(mdp.n_states, _MOST_PIXELS)
    row = mdp.actions.astype(np.int64) * height // n_actions
    cell = row * width + mdp.pair_state * width // mdp.n_states
    totals, counts = (np.bincount(cell, it, height * width) for it in (pair_gaps, None))
    return np.where(counts, totals / counts.clip(1), np.nan).reshape(height, width)


def policy_map(solution: "Solution", ax: Axes | None = None) -> Axes:
    """A grid's policy as arrows, over its bias. A large grid shows a sample of the arrows.

    A model whose states have two parts gets a map with a colour for each action.
    """
    mdp = _model_of(solution)
    if not mdp.grid_map:
        return state_map(mdp, policy_pairs(mdp, solution.policy), ax)
    ax = axes(ax)
    width = max(map(len, mdp.grid_map))
    cells = np.array([list(row.ljust(width, "#")) for row in mdp.grid_map])
    y, x = np.nonzero(cells != "#")
    field = np.full(cells.shape, np.nan)
    field[y, x] = solution.bias
    ax.set_facecolor("0.25")  # The walls.
    image = ax.imshow(field, cmap="summer", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="optimal bias")
    stride = -(-max(cells.shape) // _MOST_ARROWS)
    direction = _directions(mdp, policy_pairs(mdp, solution.policy), np.column_stack([x, y]))
    ends = np.isin(cells[y, x], ["G", "H"])
    drawn = (x % stride == 0) & (y % stride == 0) & ~ends & direction.any(axis=1)
    style: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "units": "xy", "pivot": "middle"}
    if drawn.any():
        arrows = x[drawn], y[drawn], *direction[drawn].T
        ax.quiver(*arrows, scale=1.8 / stride, width=0.05 * stride, headwidth=4, **style)
    size = float(np.clip(90 / max(cells.shape), 6, 14))
    for state in np.flatnonzero(ends | (cells[y, x] == "S"))[: _MOST_ARROWS**2]:
        corner = 0 if ends[state] else 0.32
        place = x[state] - corner, y[state] - corner
        letter = cells[y[state], x[state]]
        ax.text(*place, letter, size=size, weight="bold", ha="center", va="center")
    ax.set(xticks=[], yticks=[], title=f"{_short(mdp.name, 40)}: optimal policy")
    ax.spines[:].set_visible(False)
    return ax


def sandwich(run: "ValueIteration", ax: Axes | None = None, *, gain: ArrayLike = ()) -> Axes:
    """Plot value iteration's lower and upper bounds on the gain at each sweep, and any `gain`."""
    ax, sweeps = axes(ax), np.arange(1, run.sweeps + 1)
    ax.fill_between(sweeps, run.lower, run.upper, color=PALETTE[0], alpha=0.12, linewidth=0)
    marker = "o" if run.sweeps <= 30 else ""
    for bound, end, colour in ((run.upper, "max", PALETTE[1]), (run.lower, "min", PALETTE[0])):
        label = f"{end} of $Tu_n - u_n$"
        ax.plot(sweeps, bound, color=colour, marker=marker, markersize=3, label=label)
    if np.size(gain):
        least, most = float(np.min(gain)), float(np.max(gain))
        line: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 1}
        ax.axhline(most, label="optimal gain" + ", best and worst state" * (least < most), **line)
        if least < most:
            ax.axhline(least, **line)
    if run.sweeps > 100:
        ax.set_xscale("log")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    damped = f", damped by {run.damping:g}" * (run.damping < 1)
    ax.set_title(f"{_short(run.mdp.name, 30)}: value iteration{damped}")
    ax.set(xlabel=f"sweep (the bounds end {run.error:.2g} apart)", ylabel="gain")
    ax.legend(frameon=False)
    return ax


def _directions(mdp: MDP, pairs: Ints, places: Ints) -> Floats:
    """Unit arrows: the direction that an action's label names, or else its mean displacement."""
    moves = mdp.transitions[pairs]
    direction = np.zeros(places.shape)
    source = row_indices(moves.indptr)
    np.add.at(direction, source, moves.data[:, None] * (places[moves.indices] - places[source]))
    for state, pair in enumerate(pairs.tolist()):
        direction[state] = _DIRECTIONS.get(mdp.action_label(pair).lower(), direction[state])
    unit: Floats = direction / np.hypot(*direction.T).clip(1e-300)[:, None]
    return unit


def _short(label: str, most: int = 16) -> str:
    return text.figure(label if len(label) <= most else f"{label[: most - 3]}...")


def _name_ticks(axis: Any, count: int, name: Callable[[int], str]) -> None:
    def shown(tick: float, _: int) -> str:
        return _short(name(round(tick))) if 0 <= tick < count else ""

    if count <= 25:
        axis.set_ticks(range(count))
    else:
        axis.set_major_locator(MaxNLocator(8, integer=True))
    axis.set_major_formatter(FuncFormatter(shown))


def _name_states(ax: Axes, mdp: MDP) -> None:
    _name_ticks(ax.xaxis, mdp.n_states, mdp.state_label)
    if min(mdp.n_states, 25) * (1 + max(map(len, mdp.state_labels or [""]))) > 50:
        ax.tick_params(axis="x", labelrotation=90)
    ax.set_xlabel("state")


def _model_of(solution: "Solution") -> MDP:
    if not hasattr(solution, "pair_gaps"):
        raise ModelError(f"this draws what cesaro.solve returns, not {type(solution).__name__}")
    return solution.mdp
