"""Quotient MDPs: smaller models made by dropping pairs and merging sets of states into nodes.

Collapsing each maximal end component into one node (de Alfaro, 1997) leaves a model in which every
policy ends. A merged node gets an extra *stop* action, which leads to the absorbing node 0 and
stands for staying in the component for ever.
"""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import SparseRows, read_only_rows, unsigned
from cesaro._numerics.strong_components import SCCs, counting_sort
from cesaro._util.arrays import Bools, Floats, Ints, sizes_to_indptr
from cesaro.chains.chain import select_rows
from cesaro.compiling import leaf


def restrict(rows: SparseRows, allowed: Bools) -> SparseRows:
    """The model that has only the `allowed` pairs, of which each state needs at least one."""
    return select_rows(rows, np.flatnonzero(allowed), sizes_to_indptr(allowed)[rows.state_ptr])


class PairSelection(NamedTuple):
    """The pairs, the rewards and the policy that a quotient takes from the original model."""

    keep: Bools
    """Per pair: whether the quotient has it."""
    reward: Floats
    """Per pair: its reward."""
    offset: Floats
    """Per state: an amount to subtract from the rewards of its pairs."""
    pairs: Ints
    """Per state: the pair of a starting policy. A pair of another state means no preference."""


class Quotient(NamedTuple):
    """A quotient model, whose states are called nodes."""

    rows: SparseRows
    reward: Floats
    origin: Ints
    """Per row: the pair of the original model that it copies, or -1 for a stop action."""
    start: Ints
    """Per node: the starting policy's row, or the first row if the node can stop or has none."""


@leaf
def _rescale_exits(data: Floats, head: int, fill: int, outflow: float) -> None:
    """Multiply ``data[head:fill]`` by the power of two that brings its sum, `outflow`, near 1."""
    while 2 * outflow < 1:
        factor = 2**16 if 2**16 * outflow < 1 else 2
        outflow *= factor
        for entry in range(unsigned(head), unsigned(fill)):
            data[entry] *= factor


@leaf
def _build_quotient(
    rows: SparseRows, selection: PairSelection, node: Ints, stops: Bools, members: Ints, ends: Ints,
    out: SparseRows, reward: Floats, origin: Ints, start: Ints, rescale_exits: bool,
) -> int:  # fmt: skip
    """Fill `out`, `reward`, `origin` and `start` as `quotient` describes. Return the row count."""
    state_ptr, indptr, indices, data = rows
    row = fill = out.state_ptr[0] = out.indptr[0] = 0
    for own in range(len(stops)):
        start[own] = row
        if stops[own]:
            out.indices[fill], out.data[fill], origin[row], reward[row] = 0, 1, -1, 0
            row, fill = row + 1, fill + 1
            out.indptr[row] = fill
        for place in range(unsigned(ends[own]), unsigned(ends[own + 1])):
            state = unsigned(members[place])
            offset, played = selection.offset[state], -1 if stops[own] else selection.pairs[state]
            for pair in range(state_ptr[state], state_ptr[state + unsigned(1)]):
                if not selection.keep[unsigned(pair)]:
                    continue
                head, outflow, at = fill, 0, unsigned(pair)
                for entry in range(unsigned(indptr[at]), unsigned(indptr[at + unsigned(1)])):
                    target = node[unsigned(indices[entry])]
                    if target != own:
                        out.indices[unsigned(fill)], out.data[unsigned(fill)] = target, data[entry]
                        outflow += data[entry]
                        fill += 1
                if rescale_exits and outflow > 0:
                    _rescale_exits(out.data, head, fill, outflow)
                if fill == head and not stops[0]:
                    out.indices[fill], out.data[fill] = own, 1
                    fill += 1
                if fill > head:
                    origin[unsigned(row)] = pair
                    reward[unsigned(row)] = selection.reward[at] - offset
                    start[own] = row if pair == played else start[own]
                    row += 1
                    out.indptr[unsigned(row)] = fill
        out.state_ptr[own + 1] = row
    return row


def quotient(
    rows: SparseRows, selection: PairSelection, node: Ints, stops: Bools, precision: Precision,
    rescale_exits: bool = False,
) -> Quotient:  # fmt: skip
    """Merge the states that share a node. Self-loops are omitted from the rows.

    Args:
        rows: The model.
        selection: The pairs to keep, none of which may lead to a state that is left out.
        node: Each state's node. States with the node ``len(stops)`` are left out.
        stops: Which nodes get a stop action, as their first row. If any node does, pairs that
            never leave their node are dropped.
        precision: The arithmetic of `rows`.
        rescale_exits: Scale up the rows that seldom leave their node. This keeps the probabilities
            of ending in each place, and makes an exit of 1e-20 visible in the residual.
    """
    n, n_rows = len(stops), len(selection.keep) + len(stops)
    size, real = len(rows.data) + n, rows.data.dtype
    pointers = np.empty(n + 1, np.int64), np.empty(n_rows + 1, np.int64)
    out = SparseRows(*pointers, np.empty(size, np.int32), np.empty(size, real))
    reward, origin = np.empty(n_rows, real), np.empty(n_rows, np.int64)
    scratch, start = (np.empty(len(node), np.int64), np.zeros(n + 3, np.int64)), np.empty(n, int)
    counting_sort(node, *scratch)
    count = precision.run(_build_quotient)(
        rows, selection, node, stops, *scratch, out, reward, origin, start, rescale_exits
    )
    size = out.indptr[count]
    data, reward = precision.array(out.data[:size]), precision.array(reward[:count])
    parts = out.state_ptr, out.indptr[: count + 1], out.indices[:size], data
    return Quotient(read_only_rows(*parts), reward, origin[:count], start)


class Nodes(NamedTuple):
    """A numbering of the nodes of a quotient. Node 0 is the absorbing node, and holds no state."""

    node: Ints
    """The node of each state."""
    set_nodes: Ints
    """The node of each merged set of states. These nodes have a stop action."""
    size: int
    bounds: Ints | None
    """If known, the limits of consecutive blocks of nodes, none of which leads to a later one."""


@leaf
def _number_nodes(blocks: SCCs, merged: Ints, node: Ints, set_nodes: Ints, bounds: Ints) -> None:
    bounds[0], bounds[1], count = 0, 1, 1
    for block in range(len(blocks.closed)):
        for place in range(unsigned(blocks.bounds[block]), unsigned(blocks.bounds[block + 1])):
            state = unsigned(blocks.order[place])
            own = merged[state]
            if own >= 0 and set_nodes[own]:
                node[state] = set_nodes[own]
                continue
            if own >= 0:
                set_nodes[own] = count
            node[state], count = count, count + 1
        bounds[block + 2] = count


def merge(merged: Ints, n_sets: int, blocks: SCCs) -> Nodes:
    """Number the nodes in the order of the strongly connected components `blocks`.

    ``merged[s]`` is the set that state s belongs to, or -1 if s is a node by itself. Each set must
    lie within one strongly connected component.
    """
    node, set_nodes = np.empty_like(merged), np.zeros(n_sets, np.int64)
    bounds = np.empty(len(blocks.bounds) + 1, np.int64)
    _number_nodes(blocks, merged, node, set_nodes, bounds)
    return Nodes(node, set_nodes, bounds[-1], bounds)


class StoppingModel(NamedTuple):
    """A `Quotient` with stop actions, and the fields `node` and `bounds` of its `Nodes`."""

    rows: SparseRows
    reward: Floats
    origin: Ints
    start: Ints
    node: Ints
    bounds: Ints | None


def stopping_model(
    rows: SparseRows,
    selection: PairSelection,
    nodes: Nodes,
    precision: Precision,
    rescale_exits: bool = False,
) -> StoppingModel:
    """The quotient in which each merged set has a stop action of reward 0."""
    stops = np.zeros(nodes.size, np.bool_)
    stops[nodes.set_nodes] = stops[0] = True
    model = quotient(rows, selection, nodes.node, stops, precision, rescale_exits)
    return StoppingModel(*model, nodes.node, nodes.bounds)


def terminal_payoff_model(
    rows: SparseRows, keep: Bools, nodes: Nodes, payoff: Floats, precision: Precision
) -> StoppingModel:
    """The quotient whose only rewards are ``payoff[i]`` for stopping in the merged set i."""
    zero, n = precision.zeros(len(keep)), rows.n_states
    selection = PairSelection(keep, zero, zero[:n], np.zeros(n, np.int64))
    model = stopping_model(rows, selection, nodes, precision, rescale_exits=True)
    model.reward[model.start[nodes.set_nodes]] = payoff
    return model
