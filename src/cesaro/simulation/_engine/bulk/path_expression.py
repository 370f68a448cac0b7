"""A Markov chain's whole future as one random regular expression, by state elimination.

This is Kleene's construction of a path expression (Tarjan, 1981), with the probabilities of
Grassmann, Taksar and Heyman (1985). An edge j -> l of the chain's graph has a probability p(j, l)
and an expression e(j, l), which generates the steps taken along it. To eliminate a state i, let
``out`` be the sum of p(i, l) over l other than i. Each pair of edges j -> i -> l then gives

    the expression   e(j, i)  e(i, i)*  e(i, l),   with probability   p(j, i) p(i, l) / out,

where the star repeats its operand a geometric number of times, with mean ``p(i, i) / out``. If the
edge j -> l exists already, it becomes a random choice between the two expressions. Nothing is ever
subtracted, so the probabilities stay accurate however slowly the chain mixes.

The graph gets a source, which leads to the current state, and a sink. The last state of each closed
class has no way out, so it gets an edge to the sink that is too unlikely ever to be taken. When all
states are gone, one edge is left, from the source to the sink, and it generates the trajectory.
Transient states, several closed classes and periodic chains need no further care.
"""

import heapq
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import kernel, leaf
from cesaro.model import MDP

CHOICE, SEQUENCE, REPEAT, OUTCOME, EXACT, BERNOULLI, GAUSSIAN, VISIT, EMPTY = range(9)
"""The kinds of node. See `PathExpression`."""

KIND, FIRST, SECOND, END = range(4)
"""The columns of `PathExpression.nodes`."""

ANY_STEP = 0
"""The node that every step uses once, so that its count is the time."""

_NEVER = 1e-100
_REWARD_KINDS = {"exact": EXACT, "bernoulli": BERNOULLI, "gaussian": GAUSSIAN}
_TAIL, _HEAD, _NODE, _NEXT_OUT, _NEXT_IN = range(5)
_FIRST_OUT, _FIRST_IN, _N_OUT, _N_IN, _STATUS, _DEPTH = range(6)
_UNSEEN, _ALIVE, _ELIMINATED = range(3)
_N_NODES, _N_EDGES = range(2)


class OutcomeRows(NamedTuple):
    """A model's outcomes in CSR form, one row for each pair, and the kind of its reward nodes."""

    state_ptr: Ints
    indptr: Ints
    next_state: Ints
    probability: Floats
    reward: Floats
    scaled_reward: Floats
    reward_kind: int


class PathExpression(NamedTuple):
    """An expression as a directed acyclic graph. Operands come first, and the root is last.

    One use of a node does the following.

    - `CHOICE` uses `FIRST` with the probability `parameter`, and `SECOND` otherwise.
    - `SEQUENCE` uses `FIRST`, and then `SECOND`.
    - `REPEAT` uses `FIRST` a geometric number of times, with the mean `parameter`.
    - `OUTCOME` is one step, with the model's outcome number `SECOND`. It uses its reward, `FIRST`.
    - `EXACT`, `BERNOULLI` and `GAUSSIAN` draw a reward of the pair `SECOND`, whose scaled mean is
      `parameter`. Each uses the pair's `VISIT` node, `FIRST`.
    - `VISIT` counts a visit to the pair `SECOND`, and uses `ANY_STEP`.
    - `EMPTY` does nothing.

    Attributes:
        nodes: A row for each node. `END` is the state in which a use of the node ends.
        parameter: A number for each node.
        n_counters: The nodes that make up single steps, the *counters*, are the first so many.
    """

    nodes: Ints
    parameter: Floats
    n_counters: int


class _EliminationGraph(NamedTuple):
    """The expression so far, and the graph that remains.

    Each state has linked lists of its edges out and in. `table` is a hash table, with linear
    probing, from the two ends of an edge to the edge's number.
    """

    nodes: Ints
    parameter: Floats
    edges: Ints
    probability: Floats
    states: Ints
    table: Ints
    sizes: Ints


def outcome_rows(mdp: MDP, scaled_reward: Floats) -> OutcomeRows:
    """A model as `path_expression` reads it. Fixed types keep the kernels to one compilation."""
    indptr, next_state, probability, reward = mdp.outcomes
    integers = (np.array(it, np.int64) for it in (mdp.state_ptr, indptr, next_state))
    floats = (np.array(it, np.float64) for it in (probability, reward, scaled_reward))
    return OutcomeRows(*integers, *floats, _REWARD_KINDS[mdp.noise])  # type: ignore[call-arg,arg-type]


def path_expression(
    rows: OutcomeRows, weights: Floats, start: int, max_nodes: int, expected_nodes: int = 0
) -> PathExpression | None:
    """The trajectory from `start` of the policy that plays each pair with these probabilities.

    Returns None if that needs room for more than `max_nodes`. `expected_nodes` only saves time.
    """
    capacity, scratch = 2 * expected_nodes + 256, np.empty(len(rows.state_ptr), np.int64)
    while True:
        capacity = min(capacity, max_nodes)
        graph = _EliminationGraph(
            nodes=np.empty((capacity, 4), np.int64),
            parameter=np.empty(capacity),
            edges=np.empty((2 * capacity, 5), np.int64),
            probability=np.empty(2 * capacity),
            states=np.zeros((len(rows.state_ptr) + 1, 6), np.int64),
            table=np.zeros(2 << capacity.bit_length(), np.int64),
            sizes=np.zeros(2, np.int64),
        )
        n_counters, size = _build(graph, rows, weights, start, scratch)
        if size:
            return PathExpression(graph.nodes[:size], graph.parameter[:size], n_counters)
        if capacity == max_nodes:
            return None
        capacity *= 4


@kernel
def _build(
    graph: _EliminationGraph, rows: OutcomeRows, weights: Floats, start: int, scratch: Ints
) -> tuple[int, int]:
    """Return the numbers of counters and of nodes, or zeros if the nodes do not fit.

    States are eliminated in order of Markowitz's cost, edges in times edges out, which keeps the
    expression small. A state's depth, the longest chain of eliminations next to it, adds to its
    cost, which keeps the expression shallow. The start goes last: the run is there now, so it
    probably returns often.
    """
    states, source = graph.states, len(graph.states) - 2
    n_reached = _add_counters(graph, rows, weights, start, scratch)
    n_counters, state = graph.sizes[_N_NODES], start
    if n_reached == 0 or 2 * n_counters > len(graph.nodes):
        return 0, 0
    for node in range(1, n_counters):
        if graph.nodes[node, KIND] == VISIT:
            state = graph.nodes[node, END]
        elif graph.nodes[node, KIND] in (OUTCOME, EMPTY):
            tail = source if graph.nodes[node, KIND] == EMPTY else state
            _add_edge(graph, tail, graph.nodes[node, END], node, graph.parameter[node])

    queue = [_priority(states, start, start)]
    for at in range(1, n_reached):
        heapq.heappush(queue, _priority(states, scratch[at], start))
    while queue:
        priority = heapq.heappop(queue)
        state = priority % len(states)
        if states[state, _STATUS] != _ALIVE or priority != _priority(states, state, start):
            continue
        n_in, n_out = states[state, _N_IN], states[state, _N_OUT]
        if graph.sizes[_N_NODES] + n_in * (2 * n_out + 3) + 2 > len(graph.nodes):
            return 0, 0
        _eliminate(graph, state, scratch)
        for first, following, end, degree in (
            (_FIRST_OUT, _NEXT_OUT, _HEAD, _N_IN),
            (_FIRST_IN, _NEXT_IN, _TAIL, _N_OUT),
        ):
            edge = states[state, first]
            while edge:
                neighbour = graph.edges[edge, end]
                if states[neighbour, _STATUS] == _ALIVE:
                    states[neighbour, degree] -= 1
                    depth = max(states[neighbour, _DEPTH], states[state, _DEPTH] + 1)
                    states[neighbour, _DEPTH] = depth
                    heapq.heappush(queue, _priority(states, neighbour, start))
                edge = graph.edges[edge, following]
    return n_counters, graph.sizes[_N_NODES]


@leaf
def _priority(states: Ints, state: int, start: int) -> int:
    """A state's cost and its number in one integer, to be taken lowest first."""
    cost = min(4 * states[state, _N_IN] * states[state, _N_OUT] + states[state, _DEPTH], 2**30)
    return int((2**31 if state == start else cost) * len(states) + state)


@leaf
def _add_counters(
    graph: _EliminationGraph, rows: OutcomeRows, weights: Floats, start: int, reached: Ints
) -> int:
    """Add the nodes of each step that can follow `start`, by breadth-first search.

    Return the number of states in `reached`, or 0 if the nodes do not fit. Until the edges are
    made, a `VISIT` node holds its state, and an `OUTCOME` node its probability.
    """
    _add_node(graph, EMPTY, 0, 0, start, 0.0)
    _add_node(graph, EMPTY, 0, 0, start, 1.0)
    reached[0], n_reached, n_done = start, 1, 0
    graph.states[start, _STATUS] = _ALIVE
    while n_done < n_reached:
        state = reached[n_done]
        n_done += 1
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            first, end = rows.indptr[pair], rows.indptr[pair + 1]
            if weights[pair] == 0:
                continue
            if graph.sizes[_N_NODES] + 2 * (end - first) + 1 > len(graph.nodes):
                return 0
            visit = reward = _add_node(graph, VISIT, ANY_STEP, pair, state, 0.0)
            for outcome in range(first, end):
                if outcome == first or rows.reward[outcome] != rows.reward[outcome - 1]:
                    mean = rows.scaled_reward[outcome]
                    reward = _add_node(graph, rows.reward_kind, visit, pair, state, mean)
                successor, chance = rows.next_state[outcome], rows.probability[outcome]
                if chance * weights[pair] > 0:
                    _add_node(graph, OUTCOME, reward, outcome, successor, chance * weights[pair])
                    if graph.states[successor, _STATUS] == _UNSEEN:
                        graph.states[successor, _STATUS] = _ALIVE
                        reached[n_reached] = successor
                        n_reached += 1
    return n_reached


@leaf
def _eliminate(graph: _EliminationGraph, state: int, exits: Ints) -> None:
    """Join each edge into a state with each edge out of it. `exits` is scratch space."""
    edges, states, probability = graph.edges, graph.states, graph.probability
    states[state, _STATUS] = _ELIMINATED
    n_exits, out, loop = 0, 0.0, 0
    edge = states[state, _FIRST_OUT]
    while edge:
        if edges[edge, _HEAD] == state:
            loop = edge
        elif states[edges[edge, _HEAD], _STATUS] != _ELIMINATED:
            exits[n_exits] = edge
            n_exits, out = n_exits + 1, out + probability[edge]
        edge = edges[edge, _NEXT_OUT]
    if out < _NEVER:
        exits[0] = _add_edge(graph, state, len(states) - 1, edges[loop, _NODE], _NEVER)
        n_exits, out = 1, probability[exits[0]]
    repeat = 0
    if loop:
        repeat = _add_node(graph, REPEAT, edges[loop, _NODE], 0, state, probability[loop] / out)

    entry = states[state, _FIRST_IN]
    while entry:
        tail, arrival = edges[entry, _TAIL], edges[entry, _NODE]
        if states[tail, _STATUS] != _ELIMINATED:
            if loop:
                arrival = _add_node(graph, SEQUENCE, arrival, repeat, state, 0.0)
            for at in range(n_exits):
                head, departure = edges[exits[at], _HEAD], edges[exits[at], _NODE]
                chance = probability[entry] * (probability[exits[at]] / out)
                if chance > 0:
                    passage = _add_node(graph, SEQUENCE, arrival, departure, head, 0.0)
                    _add_edge(graph, tail, head, passage, chance)
        entry = edges[entry, _NEXT_IN]


@leaf
def _add_edge(graph: _EliminationGraph, tail: int, head: int, node: int, chance: float) -> int:
    """Add an edge, or make the existing one a choice. Return its number, which is from 1."""
    edges, states, mask = graph.edges, graph.states, len(graph.table) - 1
    cell = (tail * 2654435761 + head * 1597334677) >> 8 & mask
    edge = graph.table[cell]
    while edge and (edges[edge, _TAIL] != tail or edges[edge, _HEAD] != head):
        cell = (cell + 1) & mask
        edge = graph.table[cell]
    if edge:
        other, before = edges[edge, _NODE], graph.probability[edge]
        # The rarer operand is first, since a probability near 1 would round its complement.
        rare, common = (node, other) if chance < before else (other, node)
        share = min(chance, before) / (chance + before)
        edges[edge, _NODE] = _add_node(graph, CHOICE, rare, common, head, share)
        graph.probability[edge] += chance
        return int(edge)
    graph.sizes[_N_EDGES] += 1
    graph.table[cell] = edge = graph.sizes[_N_EDGES]
    edges[edge, _TAIL], edges[edge, _HEAD], edges[edge, _NODE] = tail, head, node
    edges[edge, _NEXT_OUT], states[tail, _FIRST_OUT] = states[tail, _FIRST_OUT], edge
    edges[edge, _NEXT_IN], states[head, _FIRST_IN] = states[head, _FIRST_IN], edge
    graph.probability[edge] = chance
    states[tail, _N_OUT] += tail != head
    states[head, _N_IN] += tail != head
    return int(edge)


@leaf
def _add_node(
    graph: _EliminationGraph, kind: int, first: int, second: int, end: int, parameter: float
) -> int:
    """Append a node to the expression, and return its number."""
    node = graph.sizes[_N_NODES]
    graph.sizes[_N_NODES] += 1
    graph.nodes[node, KIND], graph.nodes[node, END] = kind, end
    graph.nodes[node, FIRST], graph.nodes[node, SECOND] = first, second
    graph.parameter[node] = parameter
    return int(node)
