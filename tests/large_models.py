"""Families of models that make the planner change its method."""

import numpy as np

import cesaro


def from_moves(n, actions, rewards):
    """Each action is a list of (next state, probability), with one entry per state or for all."""
    outcomes = [
        np.broadcast_arrays(np.arange(n) * len(actions) + action, target, probability, reward)
        for action, (moves, reward) in enumerate(zip(actions, rewards, strict=True))
        for target, probability in moves
    ]
    columns = (np.concatenate(column) for column in zip(*outcomes, strict=True))
    return cesaro.MDP.from_outcomes(np.arange(n + 1) * len(actions), *columns)


def birth_death(n, rates, rewards):
    states = np.arange(n)
    above, below = np.minimum(states + 1, n - 1), np.maximum(states - 1, 0)
    actions = [[(above, up), (below, down), (states, 1 - up - down)] for up, down in rates]
    return from_moves(n, actions, [1.0 * reward for reward in rewards])


def slippery_grid(side, reward="goal", holes=0.0, success=0.8):
    """Holes absorb, and then so does the goal, in the last cell."""
    rng, n = np.random.default_rng(0), side * side
    cells = np.array(np.divmod(np.arange(n), side))
    absorbs, goal = rng.random(n) < holes, 1.0 * (np.arange(n) == n - 1)
    absorbs[-1] = holes > 0
    steps = [(0, 1), (0, -1), (1, 0), (-1, 0)]
    moved = [
        np.ravel_multi_index(cells + np.array(step)[:, None], (side, side), "clip")
        for step in steps
    ]
    moved = [np.where(absorbs, np.arange(n), target) for target in moved]
    actions = [
        [
            (target, success if way == wish else (1 - success) / 3)
            for way, target in enumerate(moved)
        ]
        for wish in range(4)
    ]
    return from_moves(n, actions, [goal if reward == "goal" else rng.random(n) for _ in steps])


def random_rows(n, successors=4, actions=3, layers=1, stay=0.0, coupling=None):
    """With a coupling there are two blocks, of which the second pays more."""
    rng, states = np.random.default_rng(0), np.arange(n)
    size, leave = (n // 2, coupling) if coupling else (n, 0.0)

    def moves():
        weights = rng.dirichlet(np.ones(successors), n).T * (1 - stay - leave)
        first = states // size * size + (states + 1) % layers
        random = [(first + layers * rng.integers(size // layers, size=n), w) for w in weights]
        return [*random, (states, stay), ((states + size) % n, leave)]

    rewards = [rng.random(n) + states // size for _ in range(actions)]
    return from_moves(n, [moves() for _ in range(actions)], rewards)


def gamblers_ruin(n, win):
    """Stakes of 1 to 10. Both ends absorb, and the upper one pays 1."""
    states = np.arange(n)
    stakes = [np.minimum(np.minimum(states, n - 1 - states), most) for most in range(1, 11)]
    actions = [[(states + stake, win), (states - stake, 1 - win)] for stake in stakes]
    return from_moves(n, actions, [1.0 * (states == n - 1)] * 10)


def grid_moves(side):
    """The cell to the left of, below, to the right of and above each cell, or the cell itself."""
    cells = np.array(np.divmod(np.arange(side * side), side))
    steps = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
    return [np.ravel_multi_index(cells + step[:, None], (side, side), "clip") for step in steps]


def frozen_lake(side):
    """A move goes ahead or to either side. A tenth of the cells are holes, which absorb."""
    states = np.arange(side * side)
    absorbs = (np.random.default_rng(0).random(len(states)) < 0.1) | (states == states[-1])
    moved = [np.where(absorbs, states, target) for target in grid_moves(side)]
    actions = [[(moved[(wish + turn) % 4], 1 / 3) for turn in (-1, 0, 1)] for wish in range(4)]
    return from_moves(len(states), actions, [1.0 * (states == states[-1])] * 4)


def two_equal_corners(side, slip):
    """A slippery grid that pays 1 in the first cell and in the last."""
    n, moved = side * side, grid_moves(side)
    actions = [[(wish, 1 - slip), *((way, slip / 4) for way in moved)] for wish in moved]
    return from_moves(n, actions, [1.0 * np.isin(np.arange(n), [0, n - 1])] * 4)


def layers(n_layers, width, within):
    """Transient layers and then absorbing states. `within` of 3 successors share the layer."""
    rng, n = np.random.default_rng(0), (n_layers + 1) * width
    states, layer = np.arange(n), np.arange(n) // width

    def moves():
        ahead = [width * (layer + (k >= within)) + rng.integers(width, size=n) for k in range(3)]
        targets = np.where(layer < n_layers, ahead, states)
        return list(zip(targets, rng.dirichlet(np.ones(3), n).T, strict=True))

    return from_moves(n, [moves() for _ in range(3)], rng.random((3, n)))
