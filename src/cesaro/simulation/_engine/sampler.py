"""Drawing one transition and its reward by the alias method (Walker, 1977; Vose, 1991).

An *outcome* of a pair is a next state with a mean reward. The pair's distribution over outcomes is
written as a uniform mixture of *cells*, each a distribution over two outcomes. A draw picks a cell
and compares one random number with the cell's threshold, so it takes constant time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro.compiling import kernel, leaf
from cesaro.learners.problem import Problem
from cesaro.model import MDP, NOISES
from cesaro.simulation._engine.generator_handle import (
    GeneratorHandle,
    GeneratorPointers,
    as_generator,
)
from cesaro.simulation._engine.streams import (
    Purpose,
    Words,
    draw_uniform,
    draw_word,
    generator,
    stream,
)

_EXACT, _BERNOULLI, _GAUSSIAN = map(NOISES.index, ("exact", "bernoulli", "gaussian"))
_HALF = np.uint64(32)


class AliasTables(NamedTuple):
    """A model as Walker's alias tables, with one run's stream.

    Each pair owns a power of two of equally likely cells, and each cell holds two outcomes. The
    low bits of one random word pick the cell, and its high bits pick between the two.

    Attributes:
        rows: Each pair's first cell in the low half, and its number of cells less 1 in the high.
        cells: Three words a cell: a threshold, the outcome below it, and the exclusive or that
            turns that into the outcome above it. An outcome holds its successor in the low half
            and its own number in the high.
        reward, scaled_reward: Each outcome's mean reward.
        noise: The index in `NOISES` of the rewards' distribution.
        parameter: The Gaussian deviation or the Beta concentration.
        low, high, width: The ends of the reward range, and the divisor that scales a reward.
        stream: The random stream of transitions and Bernoulli rewards.
    """

    rows: Words
    cells: Words
    reward: Floats
    scaled_reward: Floats
    noise: int
    parameter: float
    low: float
    high: float
    width: float
    stream: Words


def problem_of(mdp: MDP, horizon: int | None = None) -> Problem:
    """What a learner is told about a model."""
    return Problem(np.array(mdp.state_ptr), mdp.reward_range, horizon, mdp.deviation, mdp.actions)


class Sampler:
    """Draws a model's first states, transitions and rewards from the streams of one seed."""

    def __init__(self, mdp: MDP, seed: int) -> None:
        self.start = mdp.start
        self.tables = mdp.derived(_tables)._replace(stream=stream(seed, Purpose.TRANSITIONS))
        self._handle = None  # Without a generator, kernels compile without the continuous laws.
        if self.tables.noise not in (_EXACT, _BERNOULLI):
            self._handle = GeneratorHandle(generator(seed, Purpose.REWARD_NOISE))

    @property
    def noise(self) -> GeneratorPointers | None:
        """The generator of Gaussian or Beta rewards, or None if the model has neither."""
        return self._handle.pointers if self._handle else None

    def first_state(self) -> int:
        """Draw from the start distribution."""
        cumulative, draw = np.cumsum(self.start), draw_uniform(self.tables.stream)
        return int(cumulative.searchsorted(draw * cumulative[-1], "right"))

    def step(self, pair: int) -> tuple[int, float]:
        """Draw the successor and the reward of a pair."""
        _, next_state, reward, _ = draw_step(self.tables, self.noise, pair)
        return next_state, reward


@leaf
def draw_step(
    tables: AliasTables, noise: GeneratorPointers | None, pair: int
) -> tuple[int, int, float, float]:
    """Draw a pair's outcome, successor, reward and scaled reward."""
    word, row = draw_word(tables.stream), tables.rows[pair]
    cell = 3 * (np.int64(np.uint32(row)) + np.int64(word & (row >> _HALF)))
    above = np.uint64(0) - np.uint64(word >= tables.cells[cell])
    chosen = tables.cells[cell + 1] ^ (tables.cells[cell + 2] & above)
    outcome, next_state = int(np.int64(chosen >> _HALF)), int(np.int64(np.uint32(chosen)))

    reward, scaled = tables.reward[outcome], tables.scaled_reward[outcome]
    if tables.noise == _BERNOULLI:
        scaled = 1.0 * (draw_uniform(tables.stream) < scaled)
        reward = scaled * tables.high + (1 - scaled) * tables.low
    elif noise is not None:
        rng = as_generator(noise)
        if tables.noise == _GAUSSIAN:
            reward += tables.parameter * rng.standard_normal()
        elif 0 < scaled < 1:
            share = rng.beta(tables.parameter * scaled, tables.parameter * (1 - scaled))
            reward = min(tables.low + share * tables.width, tables.high)
        scaled = (reward - tables.low) / tables.width
    return outcome, next_state, reward, scaled


def _tables(mdp: MDP) -> AliasTables:
    """Build the alias tables of a model, with a placeholder for the stream."""
    outcomes, problem = mdp.outcomes, problem_of(mdp)
    sizes = 1 << np.ceil(np.log2(np.diff(outcomes.indptr))).astype(np.int64)
    cell_ptr = sizes_to_indptr(sizes)
    cells = np.empty(3 * cell_ptr[-1], np.uint64)
    scratch = np.empty(sizes.max()), np.empty(sizes.max(), np.int64)
    rows = outcomes.indptr, outcomes.next_state, outcomes.probability
    _fill_cells(*rows, cell_ptr, cells, *scratch)
    return AliasTables(
        rows=(cell_ptr[:-1] | (sizes - 1) << 32).astype(np.uint64),
        cells=cells,
        reward=np.array(outcomes.reward),
        scaled_reward=problem.scaled(outcomes.reward),
        noise=NOISES.index(mdp.noise),
        parameter=mdp.deviation or mdp.concentration or 0.0,
        low=mdp.reward_range[0],
        high=mdp.reward_range[1],
        width=problem.reward_width,
        stream=np.zeros(4, np.uint64),
    )


@kernel
def _fill_cells(
    indptr: Ints,
    next_state: Ints,
    probability: Floats,
    cell_ptr: Ints,
    cells: Words,
    mass: Floats,
    waiting: NDArray[np.int64],
) -> None:
    """Fill `cells` by Vose's algorithm: top up each cell of mass under 1 from one of mass over 1.

    `mass` and `waiting` are scratch arrays. `waiting` holds two stacks of cells: the light ones
    grow from its start, and the heavy ones from its end.
    """
    for pair in range(len(indptr) - 1):
        first, size = indptr[pair], cell_ptr[pair + 1] - cell_ptr[pair]
        n_outcomes, base = indptr[pair + 1] - first, 3 * cell_ptr[pair]
        n_light, heavy_at = 0, size
        for cell in range(size):
            outcome = first + min(cell, n_outcomes - 1)  # Even the padding names a true outcome.
            cells[base + 3 * cell] = 0
            cells[base + 3 * cell + 1] = outcome << 32 | next_state[outcome]
            cells[base + 3 * cell + 2] = 0
            mass[cell] = probability[outcome] * size if cell < n_outcomes else 0.0
            if mass[cell] < 1:
                waiting[n_light] = cell
                n_light += 1
            else:
                heavy_at -= 1
                waiting[heavy_at] = cell
        while n_light > 0 and heavy_at < size:
            light, heavy = waiting[n_light - 1], waiting[heavy_at]
            cells[base + 3 * light] = np.uint64(mass[light] * 2.0**64)
            cells[base + 3 * light + 2] = cells[base + 3 * light + 1] ^ cells[base + 3 * heavy + 1]
            mass[heavy] = max((mass[heavy] - 1) + mass[light], 0.0)
            if mass[heavy] < 1:
                waiting[n_light - 1] = heavy
                heavy_at += 1
            else:
                n_light -= 1
