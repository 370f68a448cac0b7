"""Maximal end components (de Alfaro, 1997; Baier and Katoen, 2008, algorithm 47).

An end component is a set of pairs that never lead outside their own states, and under which those
states are strongly connected. The algorithm splits the graph into strongly connected components,
called *blocks*, drops each pair that may leave its block, and repeats until nothing changes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cesaro._numerics.sparse_rows import sparse_rows, unsigned
from cesaro._numerics.strong_components import SCCs, allowed_indices, find_sccs, state_sccs
from cesaro._util.arrays import Bools, Ints, frozen
from cesaro.compiling import leaf


class EndComponents(NamedTuple):
    """The maximal end components of a model."""

    n_components: int
    component: Ints
    """The component of each state, or -1 if it is in none. Numbered by first state."""
    inside: Bools
    """Whether each pair belongs to its state's component, that is, cannot leave it."""


class Predecessors(NamedTuple):
    """The transitions into state s are those of ``pair[ptr[s]:ptr[s + 1]]``, self-loops aside."""

    ptr: Ints
    pair: NDArray[np.uint32]
    state: NDArray[np.uint32]


@leaf
def transpose(state_ptr: Ints, indptr: Ints, indices: Ints, into: Predecessors) -> None:
    """Fill `into` with the reversed transitions, by a counting sort."""
    ptr, n = into.ptr, len(state_ptr) - 1
    for state in range(n):
        for entry in range(unsigned(indptr[state_ptr[state]]), indptr[state_ptr[state + 1]]):
            target = indices[unsigned(entry)]
            ptr[unsigned(target + 2)] += target != state
    for state in range(n):
        ptr[state + 2] += ptr[state + 1]
    for state in range(n):
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            for entry in range(unsigned(indptr[pair]), unsigned(indptr[pair + 1])):
                if indices[entry] != state:
                    after = unsigned(indices[entry] + 1)
                    place = unsigned(ptr[after])
                    into.pair[place], into.state[place] = pair, state
                    ptr[after] += 1


def predecessors(state_ptr: Ints, indptr: Ints, indices: Ints) -> Predecessors:
    """For each state, the pairs of other states that may lead to it. The rows are read-only."""
    pair, state = np.empty((2, len(indices)), np.uint32)
    into = Predecessors(np.zeros(len(state_ptr) + 1, np.int64), pair, state)
    transpose(state_ptr, indptr, indices, into)
    return into


@leaf
def _drop_leaving_pairs(
    state_ptr: Ints, indptr: Ints, edges: Ints, label: Ints, inside: Bools, moving: Ints, cut: Bools
) -> int:
    """Drop from `inside` the pairs that may leave their block, and make their `edges` self-loops.

    `moving` receives, for each state, the number of its remaining pairs that can change the state.
    A state with none forms a block by itself from then on. The result is the number of blocks that
    are `cut`: those that lost an inner edge, and so may no longer be strongly connected.
    """
    count = 0
    for back in range(len(label)):
        state = len(label) - 1 - back
        block, kept = label[unsigned(state)], 0
        for pair in range(unsigned(state_ptr[unsigned(state)]), unsigned(state_ptr[state + 1])):
            if inside[pair]:
                leaves = moves = False
                entries = range(unsigned(indptr[pair]), unsigned(indptr[pair + unsigned(1)]))
                for entry in entries:
                    target, other = unsigned(edges[entry]), edges[entry] != state
                    away = label[target] != block
                    leaves |= away | (other & (moving[target] == 0))
                    moves |= other & ~away
                if leaves:
                    inside[pair] = False
                    count += moves & ~cut[unsigned(block)]
                    cut[unsigned(block)] |= moves
                    for entry in entries:
                        edges[entry] = state
                else:
                    kept += moves
        moving[unsigned(state)] = kept
    return count


@leaf
def _drop_backward(
    indptr: Ints, edges: Ints, into: Predecessors, inside: Bools, moving: Ints, stuck: Ints
) -> None:
    """Drop the pairs that lead to a state which cannot move, and so on backward."""
    count = 0
    for state in range(len(moving)):
        stuck[count] = state
        count += moving[state] == 0
    while count:
        count -= 1
        target = stuck[count]
        for place in range(unsigned(into.ptr[target]), unsigned(into.ptr[target + 1])):
            pair, state = into.pair[place], into.state[place]
            if inside[pair]:
                inside[pair] = False
                for entry in range(unsigned(indptr[pair]), unsigned(indptr[pair + 1])):
                    edges[entry] = state
                moving[state] -= 1
                stuck[count] = state
                count += moving[state] == 0


@leaf
def _number_components(
    state_ptr: Ints, label: Ints, inside: Bools, moving: Ints, component: Ints
) -> int:
    """Number the components by their first states. `moving` is overwritten as scratch."""
    for state in range(len(label)):
        component[state], moving[state] = -1 if moving[state] == 0 else label[state], -1
    count = 0
    for state in range(len(label)):
        block = component[state]
        if block >= 0:
            if moving[block] < 0:
                moving[block], count = count, count + 1
            component[state] = moving[block]
            continue
        stays = False
        for pair in range(unsigned(state_ptr[state]), unsigned(state_ptr[state + 1])):
            stays |= inside[pair]
        if stays:
            component[state], count = count, count + 1
    return count


def decompose(
    state_ptr: Ints,
    indptr: Ints,
    indices: Ints,
    allowed: Bools | None,
    blocks: SCCs | None = None,
) -> EndComponents:
    """`end_components` for read-only rows. `blocks` are their strong components, if known."""
    n, edges = len(state_ptr) - 1, allowed_indices(state_ptr, indptr, indices, allowed)
    inside = np.ones(len(indptr) - 1, np.bool_) if allowed is None else allowed.copy()
    graph, moving, into = frozen(edges.view()), np.ones(n, np.int64), None
    label = (blocks or state_sccs(state_ptr, indptr, graph)).label
    while _drop_leaving_pairs(
        state_ptr, indptr, edges, label, inside, moving, np.zeros(n, np.bool_)
    ):
        if np.count_nonzero(moving):
            into = into or predecessors(state_ptr, indptr, graph)
            _drop_backward(indptr, edges, into, inside, moving, np.empty(n + 1, np.int64))
        if not np.count_nonzero(moving):
            break
        ends = indptr[state_ptr]
        label = find_sccs(ends[:-1], np.where(moving, ends[1:], ends[:-1]), graph).label
    component = np.empty(n, np.int64)
    n_components = _number_components(state_ptr, label, inside, moving, component)
    return EndComponents(n_components, component, inside)


def end_components(
    state_ptr: Ints, indptr: Ints, indices: Ints, allowed: Bools | None = None
) -> EndComponents:
    """The maximal end components of CSR rows, one per pair, that use the allowed pairs only."""
    rows = sparse_rows(state_ptr, indptr, indices, np.empty(0))
    return decompose(*rows[:3], allowed)
