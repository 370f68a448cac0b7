"""Smaller models made from a model, by dropping pairs and by merging states into nodes."""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import SparseRows, read_only_rows, unsigned
from cesaro._numerics.strong_components import SCCs, counting_sort
from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.compiling import leaf


class PairSelection(NamedTuple):
    """What a smaller model takes over from a model."""

    keep: Bools
    """The pairs to keep."""
    reward: Floats
    """Per pair."""
    toll: Floats
    """Per state: what is taken off its pairs' rewards."""
    pairs: Ints
    """Per state: the pair that a policy plays. One that is not the state's own says nothing."""


class Quotient(NamedTuple):
    """A model on nodes."""

    rows: SparseRows
    reward: Floats
    origin: Ints
    """The pair that each row comes from, or -1 for a row that stops."""
    start: Ints
    """Per node: the policy's row. It is the first where the node may stop, or nothing is said."""


@leaf
def _rescale_exits(data: Floats, head: int, fill: int, outflow: float) -> None:
    """Scale a row by a power of two, so that it leaves its node about once a step."""
    while 2 * outflow < 1:
        factor = 2**16 if 2**16 * outflow < 1 else 2
        outflow *= factor
        for entry in range(unsigned(head), unsigned(fill)):
            data[entry] *= factor


@leaf
def _gather(
    rows: SparseRows, taken: PairSelection, node: Ints, stops: Bools, members: Ints, ends: Ints,
    out: SparseRows, reward: Floats, origin: Ints, start: Ints, hurried: bool,
) -> int:  # fmt: skip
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
            toll, played = taken.toll[state], -1 if stops[own] else taken.pairs[state]
            for pair in range(state_ptr[state], state_ptr[state + unsigned(1)]):
                if not taken.keep[unsigned(pair)]:
                    continue
                head, outflow, at = fill, 0, unsigned(pair)
                for entry in range(unsigned(indptr[at]), unsigned(indptr[at + unsigned(1)])):
                    target = node[unsigned(indices[entry])]
                    if target != own:
                        out.indices[unsigned(fill)], out.data[unsigned(fill)] = target, data[entry]
                        outflow += data[entry]
                        fill += 1
                if hurried and outflow > 0:
                    _rescale_exits(out.data, head, fill, outflow)
                if fill == head and not stops[0]:
                    out.indices[fill], out.data[fill] = own, 1
                    fill += 1
                if fill > head:
                    origin[unsigned(row)], reward[unsigned(row)] = pair, taken.reward[at] - toll
                    start[own] = row if pair == played else start[own]
                    row += 1
                    out.indptr[unsigned(row)] = fill
        out.state_ptr[own + 1] = row
    return row


def quotient(
    rows: SparseRows, taken: PairSelection, node: Ints, stops: Bools, precision: Precision,
    hurried: bool = False,
) -> Quotient:  # fmt: skip
    """Merge the states that share a node. Self-loops are left implicit.

    Args:
        rows: The model.
        taken: The pairs to keep, which may not lead to a state that is left out.
        node: Each state's node. States on the node ``len(stops)`` are left out.
        stops: Which nodes get a first row that goes to node 0. If some do, pairs that never
            leave their node are dropped.
        precision: The arithmetic of `rows`.
        hurried: Scale up the rows that seldom leave their node. Where only the end counts, this
            gives an exit of 1e-20 as much say as any other.
    """
    n, n_rows = len(stops), len(taken.keep) + len(stops)
    size, real = len(rows.data) + n, rows.data.dtype
    pointers = np.empty(n + 1, np.int64), np.empty(n_rows + 1, np.int64)
    out = SparseRows(*pointers, np.empty(size, np.int32), np.empty(size, real))
    reward, origin = np.empty(n_rows, real), np.empty(n_rows, np.int64)
    scratch, start = (np.empty(len(node), np.int64), np.zeros(n + 3, np.int64)), np.empty(n, int)
    counting_sort(node, *scratch)
    count = precision.run(_gather)(
        rows, taken, node, stops, *scratch, out, reward, origin, start, hurried
    )
    size = out.indptr[count]
    data, reward = precision.array(out.data[:size]), precision.array(reward[:count])
    parts = out.state_ptr, out.indptr[: count + 1], out.indices[:size], data
    return Quotient(read_only_rows(*parts), reward, origin[:count], start)


class Nodes(NamedTuple):
    """The states merged into nodes, some of which may stop by moving to node 0."""

    node: Ints
    """The node of each state."""
    stoppers: Ints
    """The node of each merged set."""
    size: int
    bounds: Ints | None
    """Runs of nodes that lead to no later run, if they are known."""


@leaf
def _place(blocks: SCCs, merged: Ints, node: Ints, stoppers: Ints, bounds: Ints) -> None:
    bounds[0], bounds[1], count = 0, 1, 1
    for block in range(len(blocks.closed)):
        for place in range(unsigned(blocks.bounds[block]), unsigned(blocks.bounds[block + 1])):
            state = unsigned(blocks.order[place])
            own = merged[state]
            if own >= 0 and stoppers[own]:
                node[state] = stoppers[own]
                continue
            if own >= 0:
                stoppers[own] = count
            node[state], count = count, count + 1
        bounds[block + 2] = count


def merge(merged: Ints, n_sets: int, blocks: SCCs) -> Nodes:
    """Nodes in the order of `blocks`. The states that `merged` does not mark -1 form sets.

    Each set must lie in one block.
    """
    node, stoppers = np.empty_like(merged), np.zeros(n_sets, np.int64)
    bounds = np.empty(len(blocks.bounds) + 1, np.int64)
    _place(blocks, merged, node, stoppers, bounds)
    return Nodes(node, stoppers, bounds[-1], bounds)


class StoppingModel(NamedTuple):
    """A `Quotient` on `Nodes`."""

    rows: SparseRows
    reward: Floats
    origin: Ints
    start: Ints
    node: Ints
    bounds: Ints | None


def stopping_model(
    rows: SparseRows,
    taken: PairSelection,
    nodes: Nodes,
    precision: Precision,
    hurried: bool = False,
) -> StoppingModel:
    """The model in which each merged set may stop, for nothing."""
    stops = np.zeros(nodes.size, np.bool_)
    stops[nodes.stoppers] = stops[0] = True
    model = quotient(rows, taken, nodes.node, stops, precision, hurried)
    return StoppingModel(*model, nodes.node, nodes.bounds)


def terminal_payoff_model(
    rows: SparseRows, keep: Bools, nodes: Nodes, payoff: Floats, precision: Precision
) -> StoppingModel:
    """The model in which nothing counts but the `payoff` of the merged set that stops."""
    zero, n = precision.zeros(len(keep)), rows.n_states
    taken = PairSelection(keep, zero, zero[:n], np.zeros(n, np.int64))
    model = stopping_model(rows, taken, nodes, precision, hurried=True)
    model.reward[model.start[nodes.stoppers]] = payoff
    return model
