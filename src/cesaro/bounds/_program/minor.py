"""The minor of a communicating MDP, and the polytope of its potentials."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from cesaro import planning
from cesaro._numerics.sparse_rows import sparse_rows
from cesaro._util.arrays import Floats, Ints, row_entries, sizes_to_indptr
from cesaro._util.budget import Budget, product_cost, sweep_cost
from cesaro.bounds.confusing_instances import Alternatives
from cesaro.bounds.tilting import ROUNDING, TiltedLaws
from cesaro.errors import ConvergenceError
from cesaro.planning.structure.hitting_times import optimal_hitting_costs

LOST_IN_ROUNDING = (
    "the lower bound is lost in rounding: the model's gaps, and the costs of travel between its "
    "states, span too many orders of magnitude"
)


class Cut(NamedTuple):
    """The constraint ``rates[pairs] @ divergences >= 1``, which comes from one confusing model.

    Attributes:
        potential: For each node of the `Minor`, how far the confusing model's bias is taken to lie
            above the true bias.
        pairs: Pairs of the minor: one for each node, or else only the single pair that is changed.
        divergences: For each of those pairs, the least KL divergence that makes it optimal for
            that bias. The package's docstring calls it k.
    """

    potential: Floats
    pairs: Ints
    divergences: Floats


class Minor:
    """The MDP with each end component of optimal pairs merged into a node, and without those pairs.

    Attributes:
        node: The node of each state. Node 0 is an end component of optimal pairs.
        pairs: The model's number of each pair of the minor. They are in order of their nodes.
        node_ptr, pair_node: Node n owns the pairs ``node_ptr[n]:node_ptr[n + 1]``.
        rows: The probabilities with which each pair leads to each node.
        drift: The sparse matrix with ``slacks = gaps + drift @ potential``. Rates satisfy the
            navigation constraints if ``rates @ drift = 0``.
    """

    def __init__(self, alternatives: Alternatives, budget: Budget) -> None:
        self.alternatives, self.budget = alternatives, budget
        mdp = alternatives.mdp
        n_components, node, optimal = planning.end_components(
            mdp.state_ptr, mdp.indptr, mdp.indices, alternatives.gaps == 0
        )
        self.n_nodes = n_components + int(np.count_nonzero(node < 0))
        node[node < 0] = np.arange(n_components, self.n_nodes)
        others = np.flatnonzero(~optimal)
        self.node, self.pairs = node, others[np.argsort(node[mdp.pair_state[others]], stable=True)]
        self.pair_node, self.gaps = node[mdp.pair_state[self.pairs]], alternatives.gaps[self.pairs]
        self.node_ptr = sizes_to_indptr(np.bincount(self.pair_node, minlength=self.n_nodes))
        matrix = mdp.transitions[self.pairs] @ _indicator(node, self.n_nodes)
        own_node = _indicator(self.pair_node, self.n_nodes)
        exits = matrix - matrix * own_node
        self.drift = (own_node * exits.sum(axis=1)[:, None] - exits).tocsr()
        self._drift_sizes = abs(self.drift)
        self.rows = sparse_rows(self.node_ptr, matrix.indptr, matrix.indices, matrix.data)
        self._pass_cost = sweep_cost(matrix.nnz + mdp.n_states)

    def slacks(self, potentials: Floats) -> Floats:
        """``[potential, pair]``. A slack that is negative, or within rounding of 0, is 0."""
        slacks = self.gaps + (self.drift @ potentials.T).T
        return np.where(slacks > self.rounding(potentials), slacks, 0)

    def rounding(self, potentials: Floats) -> Floats:
        """``[potential, pair]``, a generous bound on the rounding error of each slack."""
        terms: Floats = self.gaps + (self._drift_sizes @ np.abs(potentials).T).T
        return 1e-13 * terms

    def state_potentials(self, potentials: Floats) -> Floats:
        """The true bias plus the potential of each state's node."""
        return self.alternatives.bias + potentials[..., self.node]

    def divergences(
        self, potentials: Floats, slacks: Floats, pairs: Ints | slice = slice(None)
    ) -> TiltedLaws:
        """At each potential, the least KL divergence k that raises each pair by its slack."""
        self._spend(slacks, per_outcome=400)
        values = self.state_potentials(potentials)
        return self.alternatives.raise_by(self.pairs[pairs], values, slacks)

    def minorants(
        self, potentials: Floats, slacks: Floats, multipliers: Floats, pairs: slice = slice(None)
    ) -> Floats:
        """Lower bounds on `divergences`: ``KL + multiplier * (slack - rise)`` of the tilted laws.

        For a fixed multiplier, each is a minimum of affine functions of the potential, so concave.
        """
        self._spend(slacks, per_outcome=40)
        values = self.state_potentials(potentials)
        tilted = self.alternatives.tilt(self.pairs[pairs], values, multipliers)
        return tilted.divergence + multipliers * (slacks - tilted.rise)

    def _spend(self, slacks: Floats, per_outcome: int) -> None:
        """Count the work of tilting one law for each of these slacks."""
        mdp = self.alternatives.mdp
        outcomes = slacks.size * len(self.alternatives.laws.reward) / mdp.n_pairs
        entries = per_outcome * outcomes + 3 * len(slacks) * mdp.n_states
        self.budget.spend(5e-5 + sweep_cost(entries))

    def has_confusing_model(self) -> bool:
        """Whether the gain rises if every pair may take any law that its class allows.

        The best law of a pair has a single outcome, so this is Bellman and Ford's search for a
        cycle of positive weight among the nodes.
        """
        if self.alternatives.laws.deviation:
            return True
        potential, unlimited = np.zeros((1, self.n_nodes)), np.full((1, len(self.pairs)), np.inf)
        for _ in range(self.n_nodes + 1):
            self._spend(unlimited, per_outcome=10)
            values = self.state_potentials(potential)
            rises = self.alternatives.tilt(self.pairs, values, unlimited).rise
            surplus = rises - self.gaps - self.drift @ potential[0]
            surplus[surplus <= ROUNDING * rises + self.rounding(potential)] = 0
            if not surplus.any():
                return False
            potential = potential + np.maximum.reduceat(surplus, self.node_ptr[:-1], axis=1)
        return True

    def interior_point(self) -> Floats:
        """A potential at which every slack is positive: the bias for the rewards ``-gaps``."""
        self.budget.spend(100 * self._pass_cost)
        # A huge gap would set the scale of the planner's tolerance, and a smaller one serves too.
        gaps = np.minimum(self.gaps, 1e4 * self.gaps[self.gaps > 0].min())
        bias = planning.solve_rows(*self.rows, -gaps, 1e-14).bias
        potential: Floats = bias - bias[0]
        return potential

    def analytic_centre(self, potential: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Maximize ``weights @ log(slacks)`` by Newton's method, from an interior `potential`.

        Returns the maximizer, and the Cholesky factor of minus the Hessian over all nodes but 0.
        """
        free = self.drift[:, 1:]
        for _ in range(1000):
            self.budget.spend(5e-4 + 10 * self._pass_cost + product_cost(*[self.n_nodes] * 2) / 2)
            slacks = self.gaps + self.drift @ potential
            scaled = free * (np.sqrt(weights) / slacks)[:, None]
            try:
                factor = linalg.cholesky((scaled.T @ scaled).toarray())
            except (linalg.LinAlgError, ValueError):
                break
            gradient = (weights / slacks) @ free
            step = linalg.cho_solve((factor, False), gradient)
            if not slacks.min() > 0:
                break
            if gradient @ step <= 1e-8 * weights.min():
                return potential, factor
            # Each slack changes by this share. Take the best of a range of step lengths.
            change = free @ step / slacks
            lengths = np.append(1 / (1 + 2.0 ** np.arange(-6, 8)) / max(-change.min(), 1e-9), 1)
            lengths = lengths[lengths * change.min() > -1]
            length = lengths[(np.log1p(np.outer(lengths, change)) @ weights).argmax()]
            potential = potential + length * np.append(0, step)
        raise ConvergenceError(LOST_IN_ROUNDING)

    def corner(self, node: int, centre: Floats) -> tuple[Floats, Ints]:
        """The potential that is highest at `node` against the other nodes, and a route to `node`.

        It is minus the least expected sum of gaps on the way to the node. The route holds a pair of
        slack 0 for each other node. Costs are taken as the slacks at `centre`, which are positive.
        """
        slacks = self.gaps + self.drift @ centre
        unit = slacks.min()
        costs, route = optimal_hitting_costs(self.rows, slacks / unit, node, self.budget)
        costs[node] = 0
        potential = centre - unit * costs
        return potential - potential[0], route

    def tilted_transitions(self, pairs: Ints, tilted: TiltedLaws) -> Floats:
        """``[node, node]``, the dense transition matrix of one tilted pair for each node."""
        laws, n_nodes = self.alternatives.laws, self.n_nodes
        originals = self.pairs[pairs]
        row, entries = row_entries(laws.indptr[originals], laws.indptr[originals + 1])
        matrix = np.zeros((n_nodes, n_nodes))
        np.add.at(matrix, (row, self.node[laws.next_state[entries]]), tilted.probability[entries])
        matrix[np.arange(n_nodes), self.node[tilted.new_state[0]]] += tilted.new_mass[0]
        stochastic: Floats = matrix / matrix.sum(axis=1, keepdims=True)
        return stochastic


def _indicator(columns: Ints, n_columns: int) -> sparse.csr_array:
    """The sparse matrix with a 1 in the given column of each row."""
    parts = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
    return sparse.csr_array(parts, shape=(len(columns), n_columns))
