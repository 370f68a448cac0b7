"""Grid worlds from ASCII maps, including the two-room and four-room benchmarks.

The two benchmarks are those of Bourel, Maillard and Talebi (2020), "Tightening exploration in
upper confidence reinforcement learning". A move goes as intended with probability `success`, to
each side with probability `sideways`, and nowhere with 1 - success - 2 sideways.
"""

import re
from pathlib import Path
from typing import Annotated, Unpack

import numpy as np
from pydantic import Field

from cesaro._util.files import read_text
from cesaro._util.options import Count, Finite, Probability
from cesaro.envs.assembly import assemble, check_size
from cesaro.envs.registry import builtin
from cesaro.errors import ModelError
from cesaro.model.mdp import MDP, Settings

_STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
# Each action's intended step, its two sideways steps, and no step.
_OUTCOMES_OF_ACTION = [(0, 2, 3, 4), (1, 2, 3, 4), (2, 0, 1, 4), (3, 0, 1, 4)]
_Side = Annotated[Count, Field(ge=5)]


@builtin
def grid(
    map: list[str] | str | Path | None = None,
    size: Annotated[Count, Field(ge=2)] | None = None,
    success: Probability = 0.7,
    sideways: Probability | None = None,
    goal_reward: Finite = 1.0,
    absorbing: bool = False,
    **settings: Unpack[Settings],
) -> MDP:
    """A grid world from an ASCII map, or an open square.

    Args:
        map: Rows of ``.`` (floor), ``#`` (wall), ``S`` (start), ``G`` (goal) and ``H`` (a hole,
            which leads back to the start), as a list, as text with line breaks or slashes
            between the rows, or as a ``.txt`` file. Without an S the start is the first floor
            cell, and without a G the goal is the last.
        size: The side of an open square, in place of a map: 5 by default.
        success: The chance that a move goes as intended. Walls and edges block.
        sideways: The chance of slipping to each side, by default a third of what `success`
            leaves. Otherwise the agent stays.
        goal_reward: What any action pays in a goal, before it leads back to the start.
        absorbing: Whether a goal instead keeps the agent, and pays at every step.
    """
    if map is not None and size is not None:
        raise ModelError("grid takes a map or a size, not both")
    rows = _open_floor(size or 5, size or 5) if map is None else _read_map(map)
    return _grid_model(rows, success, sideways, goal_reward, absorbing, settings)


@builtin
def two_rooms(
    size: _Side = 9,
    success: Probability = 0.7,
    sideways: Probability | None = None,
    goal_reward: Finite = 0.99,
    **settings: Unpack[Settings],
) -> MDP:
    """Two rooms joined by one door. The default is the published grid of 55 states.

    The grid is `size` cells wide and two fewer high. The other options are those of `grid`.
    """
    return _grid_model(_two_rooms(size), success, sideways, goal_reward, False, settings)


@builtin
def four_rooms(
    size: _Side = 5,
    success: Probability = 0.7,
    sideways: Probability | None = None,
    goal_reward: Finite = 0.99,
    **settings: Unpack[Settings],
) -> MDP:
    """Four rooms joined in a ring by doors. The default is the published grid of 20 states.

    The grid is `size` cells wide and high. The other options are those of `grid`.
    """
    rows, middle = _open_floor(size, size), size // 2
    doors = (middle - 1) // 2, (size + middle) // 2
    split = "." * middle + "#" + "." * (size - middle - 1)
    rows = [row if at in doors else split for at, row in enumerate(rows)]
    rows[middle] = "".join("." if at in doors else "#" for at in range(size))
    return _grid_model(rows, success, sideways, goal_reward, False, settings)


@builtin
def lecture_grid(
    size: _Side = 9,
    success: Probability = 0.9,
    absorbing: bool = False,
    **settings: Unpack[Settings],
) -> MDP:
    """Two rooms with the moves of Maillard's lecture: they succeed with 0.9, or else stay.

    The goal pays 1. If it is `absorbing`, every policy that reaches it has the optimal gain,
    and only the bias tells them apart.
    """
    return _grid_model(_two_rooms(size), success, 0.0, 1.0, absorbing, settings)


def _open_floor(height: int, width: int) -> list[str]:
    check_size(16 * height * width)
    return ["." * width] * height


def _two_rooms(size: int) -> list[str]:
    rows = _open_floor(size - 2, size)
    rows[len(rows) // 2] = "#" * (size // 2) + "." + "#" * (size - size // 2 - 1)
    return rows


def _read_map(ascii_map: list[str] | str | Path) -> list[str]:
    if isinstance(ascii_map, Path) or str(ascii_map).lower().endswith(".txt"):
        ascii_map = read_text(str(ascii_map))
    lines = re.split(r"[/\n]", ascii_map) if isinstance(ascii_map, str) else ascii_map
    rows = [line.strip().upper() for line in lines if line.strip()]
    for number, row in enumerate(rows, 1):
        if stray := re.search(r"[^.#SGH]", row):
            raise ModelError(f"row {number} of the map holds {stray[0]!r}; use . # S G and H")
        if len(row) != len(rows[0]):
            raise ModelError(
                f"row {number} of the map has {len(row)} cells, but row 1 has {len(rows[0])}"
            )
    if sum(row.count("S") for row in rows) > 1:
        raise ModelError("the map has more than one S")
    check_size(16 * sum(len(row) for row in rows))
    return rows


def _place_start_and_goal(text: str) -> str:
    """Put S on the first floor cell and G on the last, where the map lacks them."""
    if "S" not in text:
        text = text.replace(".", "S", 1)
    if "G" not in text:
        text = "G".join(text.rsplit(".", 1))
    if "S" not in text or "G" not in text:
        raise ModelError("the map has no room for a start and a goal")
    return text


def _grid_model(
    rows: list[str],
    success: float,
    sideways: float | None,
    goal_reward: float,
    absorbing: bool,
    settings: Settings,
) -> MDP:
    sideways = (1 - success) / 3 if sideways is None else sideways
    stay = 1 - success - 2 * sideways
    if stay < -1e-15:
        raise ModelError(f"success + 2 sideways is {1 - stay:g}, but should be at most 1")
    rows = _place_start_and_goal("\n".join(rows)).split("\n")
    cells = np.frombuffer("".join(rows).encode(), "S1").reshape(len(rows), -1)
    y, x = np.nonzero(cells != b"#")
    kind, here = cells[y, x], np.arange(len(y), dtype=np.int32)
    number = np.full((len(rows) + 2, len(rows[0]) + 2), -1, np.int32)
    number[y + 1, x + 1] = here
    steps = np.stack([number[y + 1 + dy, x + 1 + dx] for dy, dx in [*_STEPS.values(), (0, 0)]], 1)
    steps = np.where(steps < 0, here[:, None], steps)
    start, goal = int((kind == b"S").argmax()), kind == b"G"
    steps[kind == b"H"] = start
    steps[goal] = here[goal, None] if absorbing else start
    defaults = Settings(
        start=start,
        state_labels=[f"r{i}c{j}" for i, j in zip(y.tolist(), x.tolist(), strict=True)],
        action_labels=list(_STEPS),
        grid_map=rows,
    )
    probability = success, sideways, sideways, stay if stay > 1e-15 else 0
    reward = np.where(goal, goal_reward, 0)[:, None]
    return assemble(steps[:, _OUTCOMES_OF_ACTION], probability, reward, defaults | settings)
