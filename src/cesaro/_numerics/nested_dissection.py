"""Nested dissection (George and Liu, 1978): an elimination order for meshes, and GTH in that order.

On a grid or a network of queues, the rounds of `cesaro._numerics.gth` soon find only a few cheap
pivots each. Nested dissection fixes the whole order beforehand: it cuts the graph along a level of
a breadth-first search, orders each half in the same way, and puts the states of the cut last.
"""

from typing import Any

import numpy as np

from cesaro._numerics.gth import WORK_LEFT, Factorization, append_operation
from cesaro._numerics.sparse_rows import PolicyRows, unsigned
from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf

_SMALLEST_PART = 8


@leaf
def _swap(order: Ints, place: Ints, first: int, second: int) -> None:
    one, other = order[unsigned(first)], order[unsigned(second)]
    order[unsigned(first)], order[unsigned(second)] = other, one
    place[unsigned(one)], place[unsigned(other)] = second, first


@leaf
def _breadth_first(
    indptr: Ints, indices: Ints, order: Ints, place: Ints, low: int, high: int
) -> tuple[int, int, int]:
    """Reorder ``order[low:high]`` by a breadth-first search from its first state.

    Returns:
        The start and the end in `order` of the middle level, and the end of the states reached.
    """
    start, stop, tail, cut = low, low + 1, low + 1, (low, low + 1)
    while start < stop:
        if start <= (low + high) // 2:
            cut = start, stop
        for head in range(start, stop):
            state = unsigned(order[unsigned(head)])
            for entry in range(unsigned(indptr[state]), unsigned(indptr[state + unsigned(1)])):
                at = place[unsigned(indices[entry])]
                if tail <= at < high:
                    _swap(order, place, tail, at)
                    tail += 1
        start, stop = stop, tail
    return cut[0], cut[1], tail


@leaf
def _dissect(
    indptr: Ints, indices: Ints, order: Ints, place: Ints, size: int, stack: Ints
) -> float:
    """Reorder ``order[:size]`` by nested dissection. Return the sum of the cubed cut sizes."""
    stack[0], stack[1], top, work = 0, size, 2, 0.0
    while top:
        top -= 2
        low, high = stack[top], stack[top + 1]
        if high - low <= _SMALLEST_PART:
            continue
        start = stop = end = _breadth_first(indptr, indices, order, place, low, high)[2]
        if end == high:
            _swap(order, place, low, high - 1)
            start, stop, _ = _breadth_first(indptr, indices, order, place, low, high)
            for count in range(min(stop - start, high - stop)):
                _swap(order, place, start + count, high - 1 - count)
        work += float(stop - start) ** 3
        stack[top], stack[top + 1] = low, start
        stack[top + 2], stack[top + 3] = start, high - (stop - start)
        top += 4
    return work


def dissection_order(graph: Any) -> tuple[Ints, float]:
    """An elimination order for a SciPy sparse matrix, and an estimate of its multiply-adds.

    States with very many neighbours would spoil every cut, so they are eliminated last.
    """
    links = (graph + graph.T).tocsr()
    n, degree = links.shape[0], np.diff(links.indptr)
    hubs = degree > max(2 * np.sqrt(n), 8 * degree.mean())
    order, place = np.argsort(hubs, kind="stable"), np.empty(n, np.int64)
    place[order] = np.arange(n)
    pattern = links.indptr.astype(np.int64), links.indices.astype(np.int32)
    cuts = _dissect(*pattern, order, place, n - int(hubs.sum()), np.empty(2 * n + 4, np.int64))
    return order, 4 * cuts + float(hubs.sum()) ** 3


@leaf
def factorize_in_order(
    moves: PolicyRows,
    order: Ints,
    leak: float,
    ints: Ints,
    reals: Floats,
    factors: Factorization,
    counters: Ints,
) -> int:
    """GTH elimination, one row at a time in the given `order`.

    `ints` and `reals` are scratch arrays of zeros. Each finished row of the upper factor is stored
    at the back of `factors`, where its columns are positions in `order` until the final loop.

    Returns:
        The number of operations written to `factors`, or -1 if they do not fit, or if the work left
        in `counters` runs out.
    """
    place, ends, later, row, exits = ints[0], ints[1], ints[2], reals[0], reals[1]
    front, back = 0, len(factors.weight)
    ends[0] = back
    for here, state in enumerate(order):
        place[state] = here
    for here, state in enumerate(order):
        lowest, count, outflow = here, 0, leak if moves.end[state] > moves.begin[state] else 1
        if back - front < 2 * len(order) or counters[WORK_LEFT] < 0:
            return -1
        for entry in range(moves.begin[state], moves.end[state]):
            target = place[moves.indices[entry]]
            later[count], lowest = target, min(lowest, target)
            count += (row[target] == 0) & (target > here)
            row[target] += moves.data[entry]
        for earlier in range(lowest, here):
            weight = row[unsigned(earlier)]
            if weight > 0:
                row[earlier] = 0
                outflow += weight * exits[earlier]
                append_operation(factors, front, state, order[earlier], weight)
                front += 1
                counters[WORK_LEFT] -= ends[earlier] - ends[earlier + 1]
                for step in range(unsigned(ends[earlier + 1]), unsigned(ends[earlier])):
                    target, term = factors.source[step], weight * factors.weight[step]
                    if row[target] == 0 and target > here and term > 0:
                        later[count] = target
                        count += 1
                    row[target] += term
        pivot, row[here] = outflow, 0
        for target in later[:count]:
            pivot += row[target]
        exits[here] = outflow / pivot
        append_operation(factors, front, state, state, 1 / pivot)
        front += 1
        for target in later[:count]:
            back -= 1
            append_operation(factors, back, state, target, row[target] / pivot)
            row[target] = 0
        ends[here + 1] = back
    for step in range(back, len(factors.weight)):
        source = order[factors.source[step]]
        append_operation(factors, front, factors.target[step], source, factors.weight[step])
        front += 1
    return front
