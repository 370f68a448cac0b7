"""The counts of the longest prefix of a trajectory that stays within given limits.

The trajectory is one use of the root of a `PathExpression`. A *block* is k uses in a row of one
node. Its counts are drawn in one pass from the node down, at a cost that does not depend on k:

    n uses of       draw                            or, as the first n of N uses with known totals
    a choice        a binomial count of `FIRST`     a hypergeometric count
    a repeat        a negative binomial count       a beta-binomial count
    a Bernoulli     a binomial count of ones        a hypergeometric count
    a Gaussian      a normal sum and a chi-square   a Dirichlet split of the chi-square

The search holds one block that is known to break a limit, with its counts, the `pool`. It draws the
counts of a first `part` of the block, given the pool. If the part fits, it is played, and the rest
becomes the block; if not, the part becomes the block. A block of one use is replaced by the node's
operands. The search ends at the single step that breaks a limit. Nothing is drawn twice, and only
what lies after that step is dropped, so the prefix has exactly the distribution of stepping.

A node that the block uses more than 2^52 times has the count ``inf``. Nothing is drawn for such a
node, so its uses are still independent: they are sampled as from an infinite pool.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import kernel, leaf
from cesaro.simulation._engine.bulk.path_expression import (
    ANY_STEP,
    BERNOULLI,
    CHOICE,
    EMPTY,
    END,
    FIRST,
    GAUSSIAN,
    KIND,
    OUTCOME,
    REPEAT,
    SECOND,
    SEQUENCE,
    PathExpression,
)
from cesaro.simulation._engine.bulk.variates import (
    draw_beta_binomial,
    draw_binomial,
    draw_gamma,
    draw_hypergeometric,
    draw_negative_binomial,
    draw_normal,
)
from cesaro.simulation._engine.streams import Words, branch

USES, SUM, SQUARES = range(3)
"""The columns of a table of counts, which has a row for each node.

`SUM` counts the uses of `FIRST` by a choice or a repeat, or the ones of a Bernoulli reward. For a
Gaussian reward it sums standard normal noise, and `SQUARES` sums the noise's squares: about its
own mean in `pool` and `part`, and about 0 in `played`.
"""

FINISHED, PAUSED, AT_CHECKPOINT = range(3)
"""What `resume` returns."""

_NODE, _COPIES, _TRIES, _STATE, _N_ACTIVE, _WORK, _PART_NODE, _PART_COPIES = range(8)
"""The entries of `PrefixSearch.cursor`.

They are the block's node and number of copies; how often those copies were cut; the state in which
the prefix ends; the length of `active`; the work so far; and the node and number of copies of a
part that fits, and is yet to be added to `played`.
"""

_LARGEST_COUNT = 2.0**52
_WORK_OF_DRAW, _WORK_BETWEEN_PAUSES = 8, 2**23
_INTERPOLATED_TRIES = 10


class PrefixSearch(NamedTuple):
    """The state of a search.

    Attributes:
        limit: For each counter of the expression, the most uses that the prefix may have.
        played: For each counter, the counts of the prefix so far.
        pool: For each node, the counts of the block that breaks a limit.
        part: For each node, the counts of the part that was drawn last.
        active: The nodes that the block may use, in order. Other rows of `pool` and `part` are
            stale, so a pass gets cheaper as the block shrinks.
        cursor: The search's single numbers.
        stream: The random stream. It branches at each decision, so that what is drawn inside a
            block depends on the block's place in the trajectory and on nothing else.
        bisects: Whether to cut blocks in half, whatever the limits. Searches that start alike then
            see one trajectory. Otherwise the cut is interpolated, which needs far fewer passes.
    """

    limit: Floats
    played: Floats
    pool: Floats
    part: Floats
    active: Ints
    cursor: Floats
    stream: Words
    bisects: bool

    @property
    def state(self) -> int:
        """The state in which the prefix so far ends."""
        return int(self.cursor[_STATE])

    @property
    def steps(self) -> int:
        """The length of the prefix so far."""
        return int(self.played[ANY_STEP, USES])

    @property
    def work(self) -> int:
        """The cost of the search so far, in units of roughly one step of a simulation."""
        return int(self.cursor[_WORK])


def start_search(
    expression: PathExpression, limit: Floats, state: int, stream: Words
) -> PrefixSearch:
    """A search of the whole trajectory, which starts in `state`. It advances `stream` in place."""
    size = len(expression.nodes)
    return PrefixSearch(
        limit=limit,
        played=np.zeros((expression.n_counters, 3)),
        pool=np.full((size, 3), inf),
        part=np.empty((size, 3)),
        active=np.arange(size),
        cursor=np.array([size - 1, 1, 0, state, size, 0, 0, 0], np.float64),
        stream=stream,
        bisects=False,
    )


def search_to_checkpoint(search: PrefixSearch, steps: int) -> PrefixSearch:
    """A search for the first `steps` steps of the trajectory of one that is `AT_CHECKPOINT`.

    It works on copies, so checkpoints change neither the run nor one another.
    """
    limit, stream = np.full(len(search.limit), inf), search.stream.copy()
    limit[ANY_STEP] = steps
    branch(stream, 2)
    cursor = np.array([*search.cursor[_PART_NODE:], 0, *search.cursor[_STATE:_WORK], 0, 0, 0])
    counts = search.played.copy(), search.part.copy(), np.empty_like(search.part)
    return PrefixSearch(limit, *counts, search.active.copy(), cursor, stream, True)


@kernel
def resume(expression: PathExpression, search: PrefixSearch, checkpoint: float) -> int:
    """Go on with a search, and return why it stopped.

    It is `AT_CHECKPOINT` before it plays a part that takes it past `checkpoint` steps, and `PAUSED`
    after a fraction of a second's work. Where it stops changes no number.
    """
    nodes, pool, part, cursor = expression.nodes, search.pool, search.part, search.cursor
    pause = cursor[_WORK] + _WORK_BETWEEN_PAUSES
    while cursor[_WORK] < pause:
        if cursor[_PART_COPIES]:
            _play_part(expression, search)
        node, copies = int(cursor[_NODE]), cursor[_COPIES]
        kind, steps = nodes[node, KIND], search.played[ANY_STEP, USES]
        if steps == search.limit[ANY_STEP] or (copies == 1 and kind == OUTCOME):
            return FINISHED
        if copies == 1 and kind != SEQUENCE and pool[node, USES] == 1:
            takes_first = kind == REPEAT or pool[node, SUM] == 1
            cursor[_NODE], cursor[_TRIES] = nodes[node, FIRST if takes_first else SECOND], 0
            cursor[_COPIES] = pool[node, SUM] if kind == REPEAT else 1.0
            continue

        # The block is cut into a part and a rest. A single choice or repeat that nothing was drawn
        # for yet is its own part: it leads to the sink, so it cannot fit.
        part_node, part_copies, rest_node, rest_copies = node, 1.0, node, 1.0
        if copies > 1:
            part_copies = _cut(search, copies)
            rest_copies = copies - part_copies
            cursor[_TRIES] += 1
        elif kind == SEQUENCE:
            part_node, rest_node, cursor[_TRIES] = nodes[node, FIRST], nodes[node, SECOND], 0
        _draw_part(expression, search, part_node, part_copies)
        fits = _fits(search)
        branch(search.stream, int(fits))
        if fits:
            cursor[_NODE], cursor[_COPIES] = rest_node, rest_copies
            cursor[_PART_NODE], cursor[_PART_COPIES] = part_node, part_copies
            if steps + part[ANY_STEP, USES] > checkpoint:
                return AT_CHECKPOINT
        else:
            cursor[_NODE], cursor[_COPIES] = part_node, part_copies
            _make_part_the_pool(search)
    return PAUSED


@leaf
def _fits(search: PrefixSearch) -> bool:
    """Whether the prefix stays within its limits if the part is added to it."""
    for node in search.active[: int(search.cursor[_N_ACTIVE])]:
        if node >= len(search.limit):
            break
        if search.played[node, USES] + search.part[node, USES] > search.limit[node]:
            return False
    return True


@leaf
def _make_part_the_pool(search: PrefixSearch) -> None:
    """Drop the rest of the block, which lies after the end of the prefix."""
    n_active = 0
    for node in search.active[: int(search.cursor[_N_ACTIVE])]:
        if search.part[node, USES]:
            search.active[n_active] = node
            n_active += 1
            for column in range(3):
                search.pool[node, column] = search.part[node, column]
    search.cursor[_N_ACTIVE] = n_active


@leaf
def _cut(search: PrefixSearch, copies: float) -> float:
    """How many of the block's copies to try next.

    Interpolation leaves a distance of about sqrt(n) to a limit that was n away. If a few copies
    hold most of the steps it is slow, so after some tries every other cut is in half.
    """
    if search.bisects:
        return float(np.floor(copies / 2))
    limit, played, pool = search.limit, search.played, search.pool
    tries, most = search.cursor[_TRIES], limit[ANY_STEP] - played[ANY_STEP, USES] + 1
    share = 1.0
    if tries >= _INTERPOLATED_TRIES and tries % 2:
        share = 1 / 2
    elif pool[ANY_STEP, USES] == inf:
        share = 1 / 64
    else:
        for counter in search.active[: int(search.cursor[_N_ACTIVE])]:
            if counter >= len(limit):
                break
            room = limit[counter] - played[counter, USES] + 0.5
            if room < share * pool[counter, USES]:
                share = room / pool[counter, USES]
    return float(max(min(np.floor(share * copies), copies - 1, most), 1.0))


@leaf
def _draw_part(expression: PathExpression, search: PrefixSearch, top: int, copies: float) -> None:
    """Draw the counts of the first `copies` uses of the node `top`, and take them from the pool."""
    nodes, pool, part, words = expression.nodes, search.pool, search.part, search.stream
    active, n_draws = search.active[: int(search.cursor[_N_ACTIVE])], 0
    for node in active:
        part[node, USES] = part[node, SUM] = part[node, SQUARES] = 0.0
    part[top, USES] = copies
    for node in active[::-1]:
        uses = part[node, USES]
        if uses == 0:
            continue
        kind, available = nodes[node, KIND], pool[node, USES]
        to_first = to_second = uses
        if uses > _LARGEST_COUNT:
            part[node, USES] = to_first = to_second = inf
        elif kind == GAUSSIAN:
            _draw_noise(pool, part, node, words)
            n_draws += 1
        elif kind in (CHOICE, BERNOULLI, REPEAT):
            parameter, total = expression.parameter[node], pool[node, SUM]
            if available == inf and kind == REPEAT:
                drawn = draw_negative_binomial(words, uses, parameter)
            elif available == inf:
                drawn = draw_binomial(words, uses, parameter)
            elif uses == available or total == 0:
                drawn = total
            elif kind == REPEAT:
                drawn = draw_beta_binomial(words, total, uses, available - uses)
            else:
                drawn = draw_hypergeometric(words, total, available, uses)
            part[node, SUM], pool[node, SUM] = drawn, total - drawn
            n_draws += uses < available and total != 0
            if kind != BERNOULLI:
                to_first, to_second = drawn, uses - drawn
        pool[node, USES] = available - uses
        if kind != EMPTY:
            part[nodes[node, FIRST], USES] += to_first
        if kind in (CHOICE, SEQUENCE):
            part[nodes[node, SECOND], USES] += to_second
    search.cursor[_WORK] += len(active) + _WORK_OF_DRAW * n_draws


@leaf
def _draw_noise(pool: Floats, part: Floats, node: int, words: Words) -> None:
    """Draw the sum and the squared deviations of n standard normals, the first of N in the pool.

    By Cochran's theorem, the pool's squared deviations add up three independent chi-squares:
    those of the part, those of the rest, and the squared contrast between their means. Given the
    sum, their shares have a Dirichlet distribution.
    """
    n, rest = part[node, USES], pool[node, USES] - part[node, USES]
    if rest == 0:
        part[node, SUM], part[node, SQUARES] = pool[node, SUM], pool[node, SQUARES]
        return
    contrast, inside = draw_normal(words), 2 * draw_gamma(words, (n - 1) / 2)
    if rest == inf:
        part[node, SUM], part[node, SQUARES] = sqrt(n) * contrast, inside
        return
    outside = 2 * draw_gamma(words, (rest - 1) / 2)
    scale = pool[node, SQUARES] / (inside + outside + contrast * contrast)
    deviation = sqrt(scale * n * rest / (n + rest))
    part[node, SUM] = pool[node, SUM] * n / (n + rest) + contrast * deviation
    pool[node, SUM] -= part[node, SUM]
    part[node, SQUARES], pool[node, SQUARES] = scale * inside, scale * outside


@leaf
def _play_part(expression: PathExpression, search: PrefixSearch) -> None:
    """Add the part to the prefix."""
    played, part = search.played, search.part
    for node in search.active[: int(search.cursor[_N_ACTIVE])]:
        if node >= expression.n_counters:
            break
        uses = part[node, USES]
        if uses:
            played[node, USES] += uses
            played[node, SUM] += part[node, SUM]
            played[node, SQUARES] += part[node, SQUARES] + part[node, SUM] * part[node, SUM] / uses
    search.cursor[_STATE] = expression.nodes[int(search.cursor[_PART_NODE]), END]
    search.cursor[_PART_COPIES] = 0
